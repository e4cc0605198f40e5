// Every unit against every target. One cell takes the Tab key, and the arrows move from it.

// Lightness runs over nearly its whole range. The text is black or white, whichever stands out more.
function shade(score) {
  const size = Math.abs(score) / 100, hue = score < 0 ? 50 : 255;
  const levels = [0.99 - 0.7 * size ** 1.3, 0.2 + 0.68 * size ** 1.3];
  const paper = levels.map((level) => `oklch(${level} ${0.11 * size ** 0.7} ${hue})`);
  const ink = levels.map((level) => (level > 0.566 ? "#000" : "#fff"));
  return `background: light-dark(${paper}); color: light-dark(${ink})`;
}

function heatMap() {
  const targets = data.targets[$("kind").value], scores = targets.scores[$("measure").value];
  const names = data.units.map((unit) => data.names[unit]);
  const sizes = scores.map((row) => row.map(Math.abs));
  const bests = sizes.map((row) => row.indexOf(Math.max(...row)));

  // A search narrows the targets if it names one, and otherwise the units.
  const wanted = $("search").value.trim().toLowerCase();
  const found = (all) => [...all.keys()].filter((index) => all[index].toLowerCase().includes(wanted));
  const byTarget = found(targets.names).length > 0;
  const rows = byTarget ? found(targets.names) : [...targets.names.keys()];
  const units = byTarget ? [...names.keys()] : found(names);
  const peak = names.map((_, unit) => Math.max(...rows.map((target) => sizes[target][unit])));
  units.sort((a, b) => peak[b] - peak[a]);
  if (!byTarget && units.length) rows.sort((a, b) => sizes[b][units[0]] - sizes[a][units[0]]);
  const order = byTarget ? [...new Set([...rows.map((target) => bests[target]), ...units])] : units;

  function cell(target, unit) {
    const score = scores[target][unit];
    const td = html("td", { style: shade(score ?? 0), tabindex: -1 }, score ?? "–");
    td.onfocus = td.choose = () => {
      const caption = html("h3", {}, `${names[unit]} (up) against ${targets.names[target]} (across)`);
      $("scatter").replaceChildren(caption, chart("dots", targets.values[target], data.codes[unit], 420, 320));
      $("heat").querySelector(".active")?.setAttribute("tabindex", -1);
      td.tabIndex = 0;
      activate(td, $("heat"));
    };
    return td;
  }
  function row(target) {
    const best = scores[target][bests[target]];
    const leader = html("small", {}, best ? `${names[bests[target]]}: ${best}` : "");
    const head = html("th", { scope: "row" }, html("div", {}, html("span", {}, targets.names[target]), leader));
    head.onclick = () => head.parentNode.cells[1 + order.indexOf(bests[target])].focus();
    return html("tr", {}, head, ...order.map((unit) => cell(target, unit)));
  }
  const heads = order.map((unit) => html("th", { scope: "col", title: names[unit] }, html("span", {}, names[unit])));
  const head = html("thead", {}, html("tr", {}, html("th", {}, "Target, and its best unit"), ...heads));
  $("heat").replaceChildren(...(order.length ? [head, html("tbody", {}, ...rows.map(row))] : []));
  $("nothing").hidden = order.length > 0;
  $("scatter").replaceChildren();
  $("heat").querySelector("td")?.choose();
}

function moveInHeatMap(event) {
  const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  if (!step) return;
  event.preventDefault();
  const { cellIndex, parentNode } = event.target;
  const next = $("heat").rows[parentNode.rowIndex + step[0]]?.cells[cellIndex + step[1]];
  if (next?.choose) next.focus();
}

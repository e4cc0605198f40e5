"use strict";
// Names come from users' files, so they only ever enter the page as text nodes.
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const short = (value) => String(Number(value.toPrecision(3)));

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function activate(element, among) {
  among.querySelector(".active")?.classList.remove("active");
  element.classList.add("active");
}

// Maps the range of `values` onto from..to, and offers round numbers inside it.
function scale(values, from, to) {
  const known = values.filter((value) => value !== null);
  const low = Math.min(...known), span = Math.max(...known) - low;
  const place = (value) => from + (span ? (value - low) / span : 0.5) * (to - from);
  const power = 10 ** Math.floor(Math.log10(span / 5));
  const step = power * [1, 2, 5, 10].find((factor) => span / (power * factor) <= 5);
  const steps = [0, 1, 2, 3, 4, 5].map((n) => (Math.ceil(low / step) + n) * step);
  place.ticks = span > 0 ? steps.filter((tick) => tick <= low + span) : known.slice(0, 1);
  return place;
}

// A path through the points, broken where one is absent; or, as `dots`, not joined at all.
function path(kind, xs, ys, x, y) {
  const known = (i) => xs[i] != null && ys[i] != null;
  const move = (i) => (kind !== "dots" && known(i - 1) ? "L" : "M");
  const d = xs.map((_, i) => (known(i) ? `${move(i)}${x(xs[i])} ${y(ys[i])}h0` : "")).join("");
  return svg("path", { class: kind, d });
}

function chart(kind, xs, ys, width, height) {
  const x = scale(xs, 48, width - 16), y = scale(ys, height - 24, 8);
  const label = (tick, attributes) => svg("text", attributes, String(Number(tick.toPrecision(6))));
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}` },
    ...y.ticks.map((tick) => svg("path", { class: "grid", d: `M44 ${y(tick)}H${width}` })),
    ...y.ticks.map((tick) => label(tick, { x: 40, y: y(tick) + 4, "text-anchor": "end" })),
    ...x.ticks.map((tick) => label(tick, { x: x(tick), y: height - 4, "text-anchor": "middle" })),
    path(kind, xs, ys, x, y),
  );
}

function sliders() {
  let last;
  for (const slider of data.sliders) {
    const name = data.names[slider.unit];
    const input = html("input", { type: "range", max: slider.values.length - 1, value: slider.start });
    const opens = slider.opens === null ? [] : [`opens ${(100 * slider.opens).toFixed(1)}%`];
    const about = html("small", {}, [...slider.factors, ...opens].join(" · "));
    const region = html("img", { src: slider.region, alt: "" });
    const row = html("label", {}, region, html("span", {}, name, about), input);
    input.oninput = input.onfocus = () => {
      if (last && last !== input) last.value = last.defaultValue;
      last = input;
      $("decoded").src = slider.pictures[input.value];
      $("region").src = slider.region;
      $("setting").textContent = `${name} = ${short(slider.values[input.value])}`;
      activate(row, $("sliders"));
    };
    $("sliders").append(row);
  }
  $("sliders").querySelector("input")?.oninput();
}

function heatMap() {
  const targets = data.targets[$("kind").value], scores = targets.scores[$("measure").value];
  const names = data.sliders.map((slider) => data.names[slider.unit]);
  const peak = names.map((_, unit) => Math.max(...scores.map((row) => Math.abs(row[unit]))));
  const bests = scores.map((row) => row.map(Math.abs)).map((row) => row.indexOf(Math.max(...row)));
  const order = [...new Set([...bests, ...[...names.keys()].sort((a, b) => peak[b] - peak[a])])];

  function cell(target, unit) {
    const score = scores[target][unit], size = Math.abs(score);
    const colour = `color-mix(in srgb, var(--${score < 0 ? "orange" : "blue"}) ${size ** 2 / 100}%, var(--card))`;
    const td = html("td", { style: `background: ${colour}`, class: size > 82 ? "strong" : "" }, size);
    td.onclick = () => {
      const caption = html("h3", {}, `${names[unit]} (up) against ${targets.names[target]} (across)`);
      $("scatter").replaceChildren(caption, chart("dots", targets.values[target], data.codes[unit], 420, 320));
      activate(td, $("heat"));
    };
    return td;
  }
  const heads = order.map((unit) => html("th", {}, html("span", {}, names[unit])));
  const rows = targets.names.map((name, target) =>
    html("tr", {}, html("th", {}, name), ...order.map((unit) => cell(target, unit))));
  $("heat").replaceChildren(html("thead", {}, html("tr", {}, html("th", {}), ...heads)), html("tbody", {}, ...rows));
  $("heat").querySelector("td").onclick();
}

function playback({ episode, steps: pictures, traces }) {
  // The traces show a window of `width` that follows the cursor along their whole `length`.
  const steps = [...pictures.keys()], width = 560, length = Math.max(width, 1.4 * steps.length);
  const x = scale(steps, 1, length - 1);
  let left = 0;
  for (const { unit, factor, code, truth, rising } of traces) {
    const ticks = steps.filter((step) => pictures[step][2].includes(unit)).map((step) => `M${x(step)} 68v7`);
    const shown = code.map((value, step) => (truth?.[step] === null ? null : value));
    const plot = svg(
      "svg",
      {},
      ...(truth ? [path("truth", steps, truth, x, rising ? scale(truth, 62, 4) : scale(truth, 4, 62))] : []),
      path("line", steps, shown, x, scale(shown, 62, 4)),
      svg("path", { class: "ticks", d: ticks.join("") }),
      svg("path", { class: "cursor" }),
    );
    plot.onclick = (event) =>
      show(Math.round(((left + (event.offsetX / plot.clientWidth) * width) / length) * steps.at(-1)));
    $("traces").append(html("h3", {}, data.names[unit], " ", html("small", {}, factor ?? "")), plot);
  }

  function show(step) {
    const [real, predicted, opened] = pictures[step];
    $("time").value = step;
    $("real").src = real;
    $("predicted").src = predicted;
    $("clock").textContent = `episode ${episode[step]}`;
    const chips = opened.map((unit) => html("span", {}, data.names[unit]));
    $("opened").replaceChildren(chips.length ? "Open gates:" : "No gate is open.", ...chips);
    left = Math.min(Math.max(x(step) - width / 2, 0), length - width);
    for (const plot of $("traces").querySelectorAll("svg")) {
      plot.setAttribute("viewBox", `${left} 0 ${width} 76`);
      plot.lastChild.setAttribute("d", `M${x(step)} 0v76`);
    }
  }
  let timer;
  $("play").onclick = () => {
    timer = timer ? clearInterval(timer) : setInterval(() => show(($("time").valueAsNumber + 1) % steps.length), 67);
    $("play").textContent = timer ? "Pause" : "Play";
  };
  $("time").oninput = () => show($("time").valueAsNumber);
  show(0);
}

sliders();
if ($("heat")) ($("kind").onchange = $("measure").onchange = heatMap)();
if (data.playback) playback(data.playback);
for (const [name, steps, values] of data.curves)
  $("curves").append(html("figure", {}, html("h3", {}, name), chart("line", steps, values, 280, 140)));

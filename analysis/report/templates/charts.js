// Elements and plots. Names come from users' files, so they only ever enter the page as text nodes.
const $ = (id) => document.getElementById(id);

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

function extent(values) {
  const known = values.filter((value) => value !== null);
  return known.length ? [Math.min(...known), Math.max(...known)] : [0, 0];
}

// Maps the range of `values` onto from..to.
function scale(values, from, to) {
  const [low, high] = extent(values);
  return (value) => from + (high > low ? (value - low) / (high - low) : 0.5) * (to - from);
}

// Up to `most` round numbers in the range of `values`, each with the digits that set it apart.
function ticks(values, most) {
  const [low, high] = extent(values), span = high - low;
  if (!span) return [{ value: low, text: String(low) }];
  const power = 10 ** Math.floor(Math.log10(span / most));
  const step = power * [1, 2, 5, 10].find((factor) => span / (power * factor) <= most);
  const decimals = Math.min(Math.max(-Math.floor(Math.log10(step) + 1e-9), 0), 100);
  const all = Array.from({ length: most + 1 }, (_, n) => (Math.ceil(low / step) + n) * step);
  return all.filter((value) => value <= high).map((value) => ({ value, text: String(Number(value.toFixed(decimals))) }));
}

// A path through the points, broken where one is absent and before each index in `breaks`.
function path(kind, xs, ys, x, y, breaks = []) {
  const known = (i) => xs[i] != null && ys[i] != null;
  const move = (i) => (kind !== "dots" && known(i - 1) && !breaks.includes(i) ? "L" : "M");
  const d = xs.map((_, i) => (known(i) ? `${move(i)}${x(xs[i])} ${y(ys[i])}h0` : "")).join("");
  return svg("path", { class: kind, d });
}

// The margins and the number of ticks follow the longest number, so that none is cut or overlaps.
function chart(kind, xs, ys, width, height) {
  const room = (marks) => 7.5 * Math.max(1, ...marks.map((tick) => tick.text.length));
  const up = ticks(ys, 5), long = room(ticks(xs, 5));
  const left = Math.max(room(up) + 10, long / 2), right = width - long / 2 - 2;
  const across = ticks(xs, Math.max(2, Math.min(5, Math.floor((right - left) / (long + 8)))));
  const x = scale(xs, left, right), y = scale(ys, height - 26, 8);
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}` },
    ...up.map(({ value }) => svg("path", { class: "grid", d: `M${left - 4} ${y(value)}H${width}` })),
    ...up.map(({ value, text }) => svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, text)),
    ...across.map(({ value, text }) => svg("text", { x: x(value), y: height - 5, "text-anchor": "middle" }, text)),
    path(kind, xs, ys, x, y),
  );
}

// An unseen episode: its pictures, the units' traces, and the strips that show when gates opened.
const marks = (steps, x, top, height) => steps.map((step) => `M${x(step)} ${top}v${height}`).join("");

function playback({ episode, frame, pictures, opened, traces, gates }) {
  const steps = [...pictures.keys()], last = steps.length - 1;
  const breaks = [...episode.keys()].filter((step) => step && episode[step] !== episode[step - 1]);
  const dividers = (x, height) =>
    svg("path", { class: "break", d: marks(breaks.map((step) => step - 0.5), x, 0, height) });

  // The traces show a window of `width` that follows the cursor along their whole `length`.
  const width = 560, length = Math.max(width, 1.4 * steps.length), x = scale(steps, 1, length - 1);
  let left = 0;
  for (const { unit, factor, code, truth, rising } of traces) {
    const truthScale = truth && (rising ? scale(truth, 62, 4) : scale(truth, 4, 62));
    const plot = svg(
      "svg",
      {},
      dividers(x, 76),
      ...(truth ? [path("truth", steps, truth, x, truthScale, breaks)] : []),
      path("line", steps, code, x, scale(code, 62, 4), breaks),
      svg("path", { class: "ticks", d: marks(steps.filter((step) => opened[step].includes(unit)), x, 68, 7) }),
      svg("path", { class: "cursor" }),
    );
    plot.onclick = (event) => show(Math.round(((left + across(event, plot) * width) / length) * last));
    $("traces").append(html("h3", {}, data.names[unit], " ", html("small", {}, factor ?? "")), plot);
  }

  const along = (step) => step + 0.5;
  for (const { unit, factor, opened, changed } of gates) {
    const strip = svg(
      "svg",
      { viewBox: `0 0 ${episode.length} 26`, preserveAspectRatio: "none" },
      svg("path", { class: "ticks", d: marks(opened, along, 2, factor ? 13 : 22) }),
      svg("path", { class: "changes", d: marks(changed, along, 17, 7) }),
      dividers(along, 26),
      svg("path", { class: "cursor" }),
    );
    strip.onclick = (event) => show(Math.floor(across(event, strip) * episode.length));
    const count = html("small", {}, `${opened.length} of ${episode.length}`);
    $("strips").append(html("span", {}, data.names[unit], " ", html("b", {}, factor ?? "")), strip, count);
  }

  function across(event, element) {
    const box = element.getBoundingClientRect();
    return (event.clientX - box.left) / box.width;
  }
  function show(wanted) {
    const step = Math.min(Math.max(wanted, 0), last), [real, predicted] = pictures[step];
    $("time").value = step;
    $("real").src = real;
    if (predicted) $("predicted").src = predicted;
    $("clock").textContent = `Episode ${episode[step]}, frame ${frame[step]}`;
    const chips = opened[step].map((unit) => html("span", {}, data.names[unit]));
    $("opened")?.replaceChildren(chips.length ? "Open gates:" : "No gate is open.", ...chips);
    left = Math.min(Math.max(x(step) - width / 2, 0), length - width);
    for (const plot of $("traces").querySelectorAll("svg")) {
      plot.setAttribute("viewBox", `${left} 0 ${width} 76`);
      plot.lastChild.setAttribute("d", marks([step], x, 0, 76));
    }
    for (const cursor of document.querySelectorAll("#strips .cursor")) cursor.setAttribute("d", marks([step], along, 0, 26));
  }

  let timer;
  function advance() {
    const step = ($("time").valueAsNumber + 1) % steps.length;
    show(step);
    timer = setTimeout(advance, step === last || breaks.includes(step + 1) ? 800 : 67); // It rests at an episode's end.
  }
  function pause() {
    timer = clearTimeout(timer);
    $("play").textContent = "Play";
  }
  $("play").onclick = () => {
    if (timer) return pause();
    $("play").textContent = "Pause";
    advance();
  };
  for (const [id, by] of [["back", -1], ["forward", 1]])
    $(id).onclick = () => {
      pause();
      show($("time").valueAsNumber + by);
    };
  $("time").oninput = () => show($("time").valueAsNumber);
  show(0);
}

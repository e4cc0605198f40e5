const data = JSON.parse($("data").textContent);

function sliders() {
  let last;
  for (const slider of data.sliders) {
    const name = data.names[slider.unit];
    const input = html("input", { type: "range", autocomplete: "off", max: slider.values.length - 1, value: slider.start });
    const opens = slider.opens === null ? [] : [`opens ${(100 * slider.opens).toFixed(1)}%`];
    const about = html("small", {}, [...slider.factors, ...opens].join(" · "));
    const region = html("img", { src: slider.region, alt: "" });
    const row = html("label", {}, region, html("span", {}, name, about), input);
    input.oninput = input.onfocus = () => {
      if (last && last !== input) last.value = last.defaultValue;
      last = input;
      $("decoded").src = slider.pictures[input.value];
      $("region").src = slider.region;
      $("setting").textContent = `${name} = ${slider.values[input.value]}`;
      activate(row, $("sliders"));
    };
    $("sliders").append(row);
  }
  $("sliders").querySelector("input")?.oninput();
}

if ($("sliders")) sliders();
if ($("heat")) {
  $("kind").onchange = $("measure").onchange = $("search").oninput = heatMap;
  $("heat").onkeydown = moveInHeatMap;
  heatMap();
}
if (data.playback) playback(data.playback);
for (const [name, steps, values] of data.curves)
  $("curves").append(html("figure", {}, html("h3", {}, name), chart("line", steps, values, 280, 140)));

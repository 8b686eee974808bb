// What the charts of a series and of an incident are made of.
// plotly reads strings as markup, so it is only ever given numbers, times and colours.

/** `onZoom` gets a range of time, and `onPoint` the time under the pointer; either gets null for none. */
function plot(box, traces, layout, onZoom, onPoint) {
  const isNew = !box.on;
  Plotly.react(box, traces, layout, { displayModeBar: false, showTips: false, doubleClick: false, showAxisDragHandles: false });
  if (!isNew) return;
  box.on("plotly_relayout", (change) => {
    const ends = [change["xaxis.range[0]"], change["xaxis.range[1]"]];
    if (ends.every(Boolean)) onZoom(ends.map(unstamp));
  });
  box.on("plotly_doubleclick", () => onZoom(null));
  let isFinger = false;  // What it has tapped stays when it is lifted.
  box.addEventListener("pointerover", ({ pointerType }) => { isFinger = pointerType === "touch"; });
  box.on("plotly_hover", ({ points: [{ data, pointIndex }] }) => onPoint(unstamp(data.x[pointIndex])));
  box.on("plotly_unhover", () => isFinger || onPoint(null));
}

function onNewLook(box, redraw) {
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  matchMedia("print").addEventListener("change", redraw);
  new ResizeObserver(redraw).observe(box);
}

/** Returns a function that says whether a drag is going on, which drawing would break off. */
function watchDrags(box, onStart) {
  let dragging = false;
  box.addEventListener("pointerdown", () => { dragging = true; onStart(); }, true);
  // plotly would take a swipe for a zoom. Left to the browser, it scrolls, and a tap moves the pointer.
  box.addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true, passive: true });
  for (const name of ["pointerup", "pointercancel"]) {
    addEventListener(name, () => setTimeout(() => { dragging = false; }), true);
  }
  return () => dragging;
}

function palette(box) {
  const style = getComputedStyle(box);
  return (name, opacity = 1) => {
    const channels = style.getPropertyValue(`--${name}`).match(/\w\w/g).map((hex) => parseInt(hex, 16));
    return `rgba(${channels},${opacity})`;
  };
}

function plainLayout(box, colour) {
  return {
    width: box.clientWidth,
    height: box.clientHeight,
    paper_bgcolor: colour("card", 0),
    plot_bgcolor: colour("card", 0),
    font: { family: getComputedStyle(box).fontFamily, size: 11.5, color: colour("soft") },
    showlegend: false,
    hovermode: "x",
    hoverdistance: -1,
  };
}

function plainAxis(colour) {
  return { gridcolor: colour("line", 0.8), zeroline: false, fixedrange: true, ticklabelstandoff: 6 };
}

function timeAxis(colour, range) {
  return { ...plainAxis(colour), type: "date", range: range.map(stamp), fixedrange: false, showgrid: false,
    tickangle: 0, showspikes: true, spikemode: "across", spikethickness: -1, spikedash: "solid",
    spikecolor: colour("soft") };
}

function lineTrace(x, y, line, more) {
  return y && { x, y, line, mode: "lines", hoverinfo: "skip", ...more };
}

/** The first row and the one after the last, of each run of rows that `holds`. */
function* stretches(time, holds) {
  for (let from = 0, to = 0; from < time.length; from = ++to) {
    while (to < time.length && holds(to)) to++;
    if (to > from) yield [from, to];
  }
}

/** The band, the expected value, the value, and its anomalous points. */
function valueTraces({ time, value, expected, lower, upper, score, threshold }, colour) {
  const x = time.map(stamp), band = { x: [], y: [] };
  for (const [from, to] of stretches(time, (row) => lower && lower[row] !== null && upper[row] !== null)) {
    const along = x.slice(from, to);
    band.x = band.x.concat(along, along.toReversed(), null);
    band.y = band.y.concat(upper.slice(from, to), lower.slice(from, to).reverse(), null);
  }
  const over = threshold ? [...x.keys()].filter((row) =>
    score[row] > threshold[row] && (value[row] > upper[row] || value[row] < lower[row])) : [];
  return [
    { ...band, mode: "none", fill: "toself", fillcolor: colour("accent", 0.15), hoverinfo: "skip" },
    lineTrace(x, expected, { color: colour("soft", 0.7), width: 1, dash: "dot" }),
    lineTrace(x, value, { color: colour("accent"), width: 1.4 },
      { hoverinfo: "none", mode: x.length < 60 ? "lines+markers" : "lines", marker: { size: 4 } }),
    { x: over.map((row) => x[row]), y: over.map((row) => value[row]), mode: "markers", hoverinfo: "skip",
      marker: { color: colour("critical"), size: 4.5 } },
  ].filter(Boolean);
}

/** The height that these curves need within a range of time. */
function fit(times, [from, to], curves) {
  let [low, high] = [Infinity, -Infinity];
  times.forEach((time, row) => {
    for (const curve of time < from || time > to ? [] : curves) {
      if (curve && curve[row] !== null) [low, high] = [Math.min(low, curve[row]), Math.max(high, curve[row])];
    }
  });
  if (low > high) return [0, 1];
  const room = (high - low) * 0.06 || Math.abs(high) * 0.1 || 1;
  return [low - room, high + room];
}

/** Reads the curves at one point, with enough digits to tell the edges of its band apart. */
function reader(data, row) {
  const width = (data.upper?.[row] ?? 0) - (data.lower?.[row] ?? 0);
  const finer = width > 0 ? Math.ceil(Math.log10(Math.abs(data.upper[row]) / width || 1)) : 0;
  return (name) => number(data[name][row], Math.min(15, Math.max(4, finer + 2)));
}

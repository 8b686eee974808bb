// One channel of one series: its values in their band, the score below, and events across both.
// plotly reads strings as markup, so it is only ever given numbers, times and colours.

class Chart {
  #box = byId("chart");
  #data = null;
  #marks = [];
  #zoom = null;  // One that ends at Infinity follows the newest point.
  #recent;  // Whether the view without a zoom is of the newest points alone.
  #pointed = null;
  #dragging = false;

  constructor(isLive, onTouch) {
    this.#recent = isLive;
    byId("recent").hidden = !isLive;
    this.#box.addEventListener("pointerdown", () => { this.#dragging = true; onTouch(); }, true);
    for (const name of ["pointerup", "pointercancel"]) {
      addEventListener(name, () => setTimeout(() => { this.#dragging = false; }), true);
    }
    this.#box.addEventListener("dblclick", () => this.zoom(null));
    this.#box.addEventListener("keydown", (event) => { if (this.#press(event)) onTouch(); });
    for (const id of ["recent", "all"]) {
      byId(id).addEventListener("click", () => { this.#recent = id === "recent"; this.zoom(null); });
    }
    this.zoom(null);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.#box);
  }

  show(data, marks) {
    [this.#data, this.#marks] = [data, marks];
    if (!this.#dragging) this.draw();
  }

  zoom(range) {
    this.#zoom = range;
    byId("recent").ariaPressed = !range && this.#recent;
    byId("all").ariaPressed = !range && !this.#recent;
    this.draw();
  }

  /** Zooms to an event and some of what surrounds it. Says whether the data reach that far. */
  frame({ start, end }) {
    const { time } = this.#data, [first, last] = this.#extent();
    end ??= last;
    if (end < first || start > last) return false;
    const from = time.findIndex((each) => each >= start), to = time.findLastIndex((each) => each <= end);
    const margin = Math.max(60, to - from);
    this.zoom([time[from - margin] ?? first, time[to + margin] ?? Infinity]);
    return true;
  }

  draw() {
    if (!this.#data?.time.length) return;
    this.#legend();
    if (!window.Plotly || !this.#box.clientWidth) return;
    const style = getComputedStyle(this.#box);
    const colour = (name, opacity = 1) => {
      const channels = style.getPropertyValue(`--${name}`).match(/\w\w/g).map((hex) => parseInt(hex, 16));
      return `rgba(${channels},${opacity})`;
    };
    const range = this.#view(), isNew = !this.#box.on;
    const layout = this.#layout(colour, range, style.fontFamily);
    const heights = { y: layout.yaxis.range, y2: layout.yaxis2.range };
    const traces = [...this.#shades(colour, range, heights), ...this.#curves(colour)];
    const options = { displayModeBar: false, showTips: false, doubleClick: false, showAxisDragHandles: false };
    Plotly.react(this.#box, traces, layout, options);
    if (!isNew) return;
    this.#box.on("plotly_relayout", (change) => {
      const ends = [change["xaxis.range[0]"], change["xaxis.range[1]"]];
      if (ends.every(Boolean)) this.zoom(ends.map(unstamp));
    });
    this.#box.on("plotly_doubleclick", () => this.zoom(null));
    this.#box.on("plotly_hover", ({ points }) => this.#point(this.#data.time[points[0].pointIndex]));
    this.#box.on("plotly_unhover", () => this.#point(null));
  }

  #point(time) {
    this.#pointed = time;
    this.#legend();
  }

  #press(event) {
    const moves = { "+": [0.25, -0.25], "=": [0.25, -0.25], "-": [-0.5, 0.5], "0": null,
      ArrowLeft: [-0.25, -0.25], ArrowRight: [0.25, 0.25] };
    if (!Object.hasOwn(moves, event.key) || event.ctrlKey || event.metaKey || event.altKey) return false;
    event.preventDefault();
    this.zoom(moves[event.key] && this.#moved(moves[event.key]));
    return true;
  }

  #moved(shares) {
    const [first, last] = this.#extent(), [from, to] = this.#view();
    const [early, late] = shares.map((share) => share * (to - from));
    const width = Math.max(to + late - from - early, 10);
    const start = Math.max(first, Math.min(from + early, last - width));
    return [start, Math.min(start + width, last)];
  }

  /** The recent points are as many as there is room to tell apart, and reach back to the newest event. */
  #view() {
    const { time } = this.#data, [first, last] = this.#extent();
    if (this.#zoom) return this.#zoom.map((end) => (end === Infinity ? last : end));
    if (!this.#recent) return [first, last];
    const event = time.findLastIndex((each) => each <= (this.#marks.at(-1)?.start ?? -Infinity));
    const from = Math.min(time.length - Math.round(this.#box.clientWidth * 0.6), event < 0 ? Infinity : event - 60);
    return [from > 0 ? time[from] : first, last];
  }

  /** An open silence has no points, so it is given some room after the last one. */
  #extent() {
    const { time } = this.#data, [first, last] = [time[0], time.at(-1)];
    if (first === last) return [first - 1000, last + 1000];
    const silent = this.#marks.some((mark) => mark.kind === "no_data" && mark.end === null);
    return [first, last + (last - first) * (silent ? 0.04 : 0.003)];
  }

  #curves(colour) {
    const { time, value, expected, lower, upper, score, threshold } = this.#data, x = time.map(stamp);
    const line = (y, line, more) => y && { x, y, line, mode: "lines", hoverinfo: "skip", ...more };
    const band = { x: [], y: [] };
    for (let from = 0, to = 0; lower && from < x.length; from = ++to) {
      while (to < x.length && lower[to] !== null && upper[to] !== null) to++;
      if (to === from) continue;
      const along = x.slice(from, to);
      band.x = band.x.concat(along, along.toReversed(), null);
      band.y = band.y.concat(upper.slice(from, to), lower.slice(from, to).reverse(), null);
    }
    const over = threshold ? [...x.keys()].filter((row) =>
      score[row] > threshold[row] && (value[row] > upper[row] || value[row] < lower[row])) : [];
    return [
      { ...band, mode: "none", fill: "toself", fillcolor: colour("accent", 0.15), hoverinfo: "skip" },
      line(expected, { color: colour("soft", 0.7), width: 1, dash: "dot" }),
      line(value, { color: colour("accent"), width: 1.4 },
        { hoverinfo: "none", mode: x.length < 60 ? "lines+markers" : "lines", marker: { size: 4 } }),
      { x: over.map((row) => x[row]), y: over.map((row) => value[row]), mode: "markers", hoverinfo: "skip",
        marker: { color: colour("critical"), size: 4.5 } },
      line(score, { color: colour("score"), width: 1.1 },
        { yaxis: "y2", hoverinfo: "none", fill: "tozeroy", fillcolor: colour("score", 0.13) }),
      line(threshold, { color: colour("critical", 0.8), width: 1, dash: "4px,4px" }, { yaxis: "y2" }),
    ].filter(Boolean);
  }

  /** As filled traces, since plotly's shapes are slow by the hundred. A brief event is widened to be seen. */
  #shades(colour, [from, to], heights) {
    const least = (to - from) * 3 / this.#box.clientWidth;
    return ["muted", "warning", "critical"].flatMap((tone) => {
      const marks = this.#marks.filter((mark) => (mark.kind === "no_data" ? "muted" : mark.severity) === tone);
      const x = marks.flatMap(({ kind, start, end }) => {
        // A silence is timed by the wall clock, which the series' own may differ from.
        if (kind === "no_data" && end === null) start = this.#data.time.at(-1);
        const [left, right] = [start - least, (end ?? Math.max(to, start)) + least].map(stamp);
        return [left, left, right, right, null];
      });
      const look = { mode: "none", fill: "toself", fillcolor: colour(tone, 0.15), hoverinfo: "skip" };
      return Object.entries(marks.length ? heights : {}).map(([yaxis, [low, high]]) =>
        ({ x, y: marks.flatMap(() => [low, high, high, low, null]), yaxis, ...look }));
    });
  }

  #layout(colour, range, family) {
    const { value, lower, upper, score, threshold } = this.#data;
    const axis = { gridcolor: colour("line", 0.8), zeroline: false, fixedrange: true, ticklabelstandoff: 6 };
    const scores = threshold ? { range: [0, 1.04], tickvals: [0, 0.5, 1], showgrid: false } : { range: this.#fit(range, [score]) };
    return {
      width: this.#box.clientWidth,
      height: this.#box.clientHeight,
      margin: { l: 48, r: 6, t: 8, b: 38 },
      paper_bgcolor: colour("card", 0),
      plot_bgcolor: colour("card", 0),
      font: { family, size: 11.5, color: colour("soft") },
      showlegend: false,
      shapes: [{ type: "rect", xref: "paper", yref: "paper", x0: 0, x1: 1, y0: 0, y1: 0.19, layer: "below",
        fillcolor: colour("score", 0.05), line: { width: 0 } }],
      hovermode: "x",
      hoverdistance: -1,
      xaxis: { ...axis, type: "date", anchor: "y2", range: range.map(stamp), fixedrange: false, showgrid: false,
        tickangle: 0, showspikes: true, spikemode: "across", spikethickness: -1, spikedash: "solid",
        spikecolor: colour("soft") },
      yaxis: { ...axis, domain: [0.25, 1], range: this.#fit(range, [value, lower, upper]), automargin: true },
      yaxis2: { ...axis, domain: [0, 0.19], nticks: 3, ...scores },
    };
  }

  /** The height that these curves need within a range of time. */
  #fit([from, to], curves) {
    let [low, high] = [Infinity, -Infinity];
    this.#data.time.forEach((time, row) => {
      for (const curve of time < from || time > to ? [] : curves) {
        if (curve && curve[row] !== null) [low, high] = [Math.min(low, curve[row]), Math.max(high, curve[row])];
      }
    });
    if (low > high) return [0, 1];
    const room = (high - low) * 0.06 || Math.abs(high) * 0.1 || 1;
    return [low - room, high + room];
  }

  /** The numbers of the point under the pointer, or else of the last one in view. */
  #legend() {
    const data = this.#data, until = this.#pointed ?? this.#zoom?.[1] ?? Infinity;
    const row = Math.max(0, data.time.findLastIndex((time) => time <= until));
    const width = (data.upper?.[row] ?? 0) - (data.lower?.[row] ?? 0);
    const finer = width > 0 ? Math.ceil(Math.log10(Math.abs(data.upper[row]) / width || 1)) : 0;
    const read = (name) => number(data[name][row], Math.min(15, Math.max(4, finer + 2)));
    const key = (name, text) => el(`span.key.${name}`, name, el("b", text || "none"));
    fill(byId("legend"),
      el("span", moment(data.time[row])),
      key("value", read("value")),
      data.expected && key("expected", read("expected")),
      data.lower && key("band", read("lower") && `${read("lower")} to ${read("upper")}`),
      ["score", "threshold"].map((name) => data[name] && key(name, data[name][row]?.toFixed(2))));
  }
}

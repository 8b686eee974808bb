// One channel of one series: its values in their band, the score below, and events across both.

class Chart {
  #box = byId("chart");
  #data = null;
  #marks = [];
  #zoom = null;  // One that ends at Infinity follows the newest point.
  #recent;  // Whether the view without a zoom is of the newest points alone.
  #pointed = null;
  #isDragged;
  #isLive;
  #onTouch;

  constructor(isLive, onTouch) {
    [this.#recent, this.#isLive, this.#onTouch] = [isLive, isLive, onTouch];
    byId("recent").hidden = !isLive;
    this.#isDragged = watchDrags(this.#box, onTouch);
    this.#box.addEventListener("dblclick", () => this.#zoomByHand(null));
    this.#box.addEventListener("keydown", (event) => { if (this.#press(event)) onTouch(); });
    for (const id of ["recent", "all"]) {
      byId(id).addEventListener("click", () => { this.#recent = id === "recent"; this.#zoomByHand(null); });
    }
    this.zoom(null);
    onNewLook(this.#box, () => this.draw());
  }

  show(data, marks) {
    [this.#data, this.#marks] = [data, marks];
    if (!this.#isDragged()) this.draw();
  }

  /** The view as part of an address: nothing, "all", or two times of which the second may be missing. */
  get view() {
    if (this.#zoom) return this.#zoom.map((end) => (end === Infinity ? "" : Math.round(end))).join("_");
    return this.#isLive && !this.#recent ? "all" : null;
  }

  set view(text) {
    const ends = text?.match(/^(-?\d{1,15})_(-?\d{1,15})?$/);
    this.#recent = this.#isLive && text !== "all";
    this.zoom(ends ? [Number(ends[1]), Number(ends[2] ?? Infinity)] : null);
  }

  #zoomByHand(range) {
    this.zoom(range);
    this.#onTouch();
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
    const colour = palette(this.#box), range = this.#range(), layout = this.#layout(colour, range);
    const heights = { y: layout.yaxis.range, y2: layout.yaxis2.range };
    const traces = [...this.#shades(colour, range, heights), ...this.#curves(colour)];
    if (!plot(this.#box, traces, layout, (range) => this.#zoomByHand(range))) return;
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
    const [first, last] = this.#extent(), [from, to] = this.#range();
    const [early, late] = shares.map((share) => share * (to - from));
    const width = Math.max(to + late - from - early, 10);
    const start = Math.max(first, Math.min(from + early, last - width));
    return [start, Math.min(start + width, last)];
  }

  /** The recent points are as many as there is room to tell apart, and reach back to the newest event. */
  #range() {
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
    const { time, score, threshold } = this.#data, x = time.map(stamp);
    return [
      ...valueTraces(this.#data, colour),
      lineTrace(x, score, { color: colour("score"), width: 1.1 },
        { yaxis: "y2", hoverinfo: "none", fill: "tozeroy", fillcolor: colour("score", 0.13) }),
      lineTrace(x, threshold, { color: colour("critical", 0.8), width: 1, dash: "4px,4px" }, { yaxis: "y2" }),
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

  #layout(colour, range) {
    const { time, value, lower, upper, score, threshold } = this.#data, axis = plainAxis(colour);
    const scores = threshold ? { range: [0, 1.04], tickvals: [0, 0.5, 1], showgrid: false } : { range: fit(time, range, [score]) };
    return {
      ...plainLayout(this.#box, colour),
      margin: { l: 48, r: 6, t: 8, b: 38 },
      shapes: [{ type: "rect", xref: "paper", yref: "paper", x0: 0, x1: 1, y0: 0, y1: 0.19, layer: "below",
        fillcolor: colour("score", 0.05), line: { width: 0 } }],
      xaxis: { ...timeAxis(colour, range), anchor: "y2" },
      yaxis: { ...axis, domain: [0.25, 1], range: fit(time, range, [value, lower, upper]), automargin: true },
      yaxis2: { ...axis, domain: [0, 0.19], nticks: 3, ...scores },
    };
  }

  /** The numbers of the point under the pointer, or else of the last one in view. */
  #legend() {
    const data = this.#data, until = this.#pointed ?? this.#zoom?.[1] ?? Infinity;
    const row = Math.max(0, data.time.findLastIndex((time) => time <= until));
    const read = reader(data, row);
    const key = (name, text) => el(`span.key.${name}`, name, el("b", text || "none"));
    fill(byId("legend"),
      el("span", moment(data.time[row])),
      key("value", read("value")),
      data.expected && key("expected", read("expected")),
      data.lower && key("band", read("lower") && `${read("lower")} to ${read("upper")}`),
      ["score", "threshold"].map((name) => data[name] && key(name, data[name][row]?.toFixed(2))));
  }
}

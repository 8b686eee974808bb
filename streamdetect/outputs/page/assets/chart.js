// One channel of one series: its values in their band, the score below, and events across both.

class Chart {
  #box = byId("chart");
  #data = null;
  #channel = "";
  #marks = [];
  #event = null;  // Without a view of the user's own, the chart shows this one.
  #view = null;  // As in the address: "recent", "all", or a range.
  #pointed = null;
  #isDragged;
  #isLive;
  #onView;

  constructor(isLive, onView) {
    [this.#isLive, this.#onView] = [isLive, onView];
    byId("recent").hidden = !isLive;
    this.#isDragged = watchDrags(this.#box, () => onView(this.#view));
    this.#box.addEventListener("dblclick", () => this.#choose(this.#usual));
    this.#box.addEventListener("keydown", (event) => {
      if (!event.ctrlKey && !event.metaKey && !event.altKey && this.#press(event.key)) event.preventDefault();
    });
    for (const id of ["recent", "all"]) byId(id).addEventListener("click", () => this.#choose(id));
    byId("moves").addEventListener("click", ({ target }) => this.#press(target.value));
    onNewLook(this.#box, () => this.draw());
  }

  /** Says whether the points reach as far as the event, if there is one. */
  show(data, channel, marks, event, view) {
    const { time } = data, isReached = !event || !time.length || (event.end ?? Infinity) >= time[0];
    [this.#data, this.#channel, this.#marks, this.#event, this.#view] = [data, channel, marks, isReached ? event : null, view];
    if (!this.#isDragged()) this.draw();
    return isReached;
  }

  forgetPoint() {
    this.#pointed = null;
  }

  get #usual() {
    return this.#isLive ? "recent" : "all";
  }

  #choose(view) {
    this.#view = view === this.#usual && !this.#event ? null : view;
    this.#onView(this.#view);
    this.draw();
  }

  draw() {
    if (!this.#data?.time.length) return;
    this.#legend();
    for (const id of ["recent", "all"]) byId(id).ariaPressed = id === (this.#view ?? (this.#event ? null : this.#usual));
    if (!window.Plotly || !this.#box.clientWidth) return;
    const colour = palette(this.#box), range = this.#range(), layout = this.#layout(colour, range);
    const heights = { y: layout.yaxis.range, y2: layout.yaxis2.range };
    const traces = [...this.#shades(colour, range, heights), ...this.#curves(colour)];
    plot(this.#box, traces, layout, (zoom) => this.#choose(rangeText(zoom) ?? this.#usual), (time) => this.#point(time));
  }

  #point(time) {
    this.#pointed = time;
    this.#legend();
  }

  #press(key) {
    const moves = { "+": () => this.#closer(), "=": () => this.#closer(), "-": () => this.#moved(-0.5, 0.5),
      ArrowLeft: () => this.#moved(-0.25, -0.25), ArrowRight: () => this.#moved(0.25, 0.25), "0": () => null };
    if (!Object.hasOwn(moves, key)) return false;
    this.#choose(rangeText(moves[key]()) ?? this.#usual);
    return true;
  }

  /** Half of the points that are in view: the newest if they are among them, or else the middle ones. */
  #closer() {
    const { time } = this.#data, range = this.#range();
    const from = time.findIndex((each) => each >= range[0]), to = time.findLastIndex((each) => each <= range[1]);
    const quarter = from < 0 ? 0 : Math.floor((to - from) / 4);
    if (quarter < 1) return this.#wish();
    return to === time.length - 1 ? [time[from + 2 * quarter], Infinity] : [time[from + quarter], time[to - quarter]];
  }

  /** Each end moves by a share of the width. */
  #moved(early, late) {
    const { time } = this.#data, [from, to] = this.#range(), width = (to - from) * (1 + late - early);
    const start = Math.max(time[0], Math.min(from + early * (to - from), time.at(-1) - width));
    return [start, start + width < time.at(-1) ? start + width : Infinity];
  }

  #wish() {
    const { time } = this.#data;
    if (this.#view === null && this.#event) return this.#around(this.#event);
    if (this.#view === "all" || !this.#isLive) return rangeOf(this.#view) ?? [time[0], Infinity];
    // The recent points are as many as there is room to tell apart, and reach back to the newest event.
    const event = time.findLastIndex((each) => each <= (this.#marks.at(-1)?.start ?? -Infinity));
    const from = Math.min(time.length - Math.round(this.#box.clientWidth * 0.6), event < 0 ? Infinity : event - 60);
    return rangeOf(this.#view) ?? [time[Math.max(from, 0)], Infinity];
  }

  /** An open event is followed. A closed one leaves room for the points to come, so its view stands still. */
  #around({ start, end }) {
    const { time } = this.#data;
    const from = time.findLastIndex((each) => each <= start), to = time.findLastIndex((each) => each <= (end ?? Infinity));
    const margin = end === null ? 60 : Math.max(60, to - from), after = Math.round(margin / 2);
    const expected = this.#isLive && to > 0 ? time[to] + after * Math.min(...steps(time.slice(Math.max(to - 2, 0), to + 1))) : Infinity;
    return [time[Math.max(from - margin, 0)], end === null ? Infinity : time[to + after] ?? expected];
  }

  /** An open silence has no points, so it is given some room after the last one. */
  #range() {
    const [from, to] = this.#wish(), last = this.#data.time.at(-1);
    if (to !== Infinity) return [from, to];
    if (from >= last) return [last - 1000, last + 1000];
    const silent = this.#marks.some((mark) => mark.kind === "no_data" && mark.end === null);
    return [from, last + (last - from) * (silent ? 0.08 : 0.005)];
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
    const { time, score } = this.#data, least = (to - from) * 3 / this.#box.clientWidth;
    const shade = (name, yaxis, fillcolor, spans) => {
      const [low, high] = heights[yaxis];
      const x = spans.flatMap(([start, end]) => [...[start, start, end, end].map(stamp), null]);
      const y = spans.flatMap(() => [low, high, high, low, null]);
      return spans.length && { name, x, y, yaxis, fillcolor, mode: "none", fill: "toself", hoverinfo: "skip" };
    };
    // A silence is timed by the wall clock, which the series' own may differ from.
    const span = ({ kind, start, end }) =>
      [(kind === "no_data" && end === null ? time.at(-1) : start) - least, (end ?? Math.max(to, start)) + least];
    // The score is of all channels together. The values are shaded only where this one is to blame.
    const isOwn = ({ channels }) => !channels.length || channels.includes(this.#channel);
    const events = ["muted", "warning", "critical"].flatMap((tone) => {
      const marks = this.#marks.filter((mark) => (mark.kind === "no_data" ? "muted" : mark.severity) === tone);
      return [["y", marks.filter(isOwn)], ["y2", marks]].map(([yaxis, some]) => shade("event", yaxis, colour(tone, 0.15), some.map(span)));
    });
    const unjudged = [...stretches(time, (row) => score[row] === null)].map(([first, after]) => [time[first], time[after] ?? time.at(-1)]);
    const hatching = { fillpattern: { shape: "/", size: 7, solidity: 0.12, fgcolor: colour("muted"), fgopacity: 0.35 } };
    return [...Object.keys(heights).map((yaxis) => shade("not judged", yaxis, colour("card", 0), unjudged))
      .map((trace) => trace && { ...trace, ...hatching }), ...events].filter(Boolean);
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
    const data = this.#data, [from, to] = this.#wish();
    const until = Math.min(Math.max(this.#pointed ?? to, from), to);
    const row = Math.max(0, data.time.findLastIndex((time) => Math.floor(time) <= until));
    const read = reader(data, row);
    const key = (name, text) => el(`span.key.${name}`, name, el("b", text || "none"));
    fill(byId("legend"),
      el("span", `${moment(data.time[row])} UTC`),
      key("value", read("value")),
      data.expected && key("expected", read("expected")),
      data.lower && key("band", read("lower") && `${read("lower")} to ${read("upper")}`),
      ["score", "threshold"].map((name) => data[name] && key(name, data[name][row]?.toFixed(2))),
      data.time.some((time, place) => data.score[place] === null && time >= from && time <= to) && el("span.key.unjudged", "not judged"));
  }
}

function steps(time) {
  return time.slice(1).map((each, row) => each - time[row]);
}

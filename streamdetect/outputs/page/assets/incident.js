// One incident: its leading series, one below the other, on one time axis.

const AXIS = 40, LEAST_PLOT = 84, MOST_PLOT = 240, NO_PLOT = 44;  // Heights in pixels.
const CONTEXT = 90;  // Points that are shown on either side of an incident.

class IncidentView {
  #box = byId("stack");
  #incident = null;
  #members = [];
  #zoom = null;
  #pointed = null;
  #isDragged;
  #onChoice;

  /** `onChoice` gets what has changed in the address. */
  constructor(onChoice) {
    this.#onChoice = onChoice;
    this.#isDragged = watchDrags(this.#box, () => onChoice({}));
    this.#box.addEventListener("dblclick", () => this.#zoomTo(null));
    byId("whole").addEventListener("click", () => this.#zoomTo(null));
    onNewLook(this.#box, () => this.draw());
  }

  show({ incident, members, note, commands }, view) {
    if (incident?.id !== this.#incident?.id) this.#pointed = null;
    [this.#incident, this.#members] = [incident, members];
    this.#zoom = rangeOf(view)?.every(Number.isFinite) ? rangeOf(view) : null;
    fill(byId("summary"), incident?.summary ?? "This incident is not here");
    fill(byId("facts"), incident ? facts(incident, members.length) : el("span", note));
    fill(byId("commands"), commandList(commands));
    document.title = `${visible(incident?.summary ?? "Incident").slice(0, 120)} · streamdetect`;
    if (!this.#isDragged()) this.draw();
  }

  draw() {
    const drawn = this.#members.filter(hasPoints), top = drawn.length ? AXIS : 0;
    this.#captions();
    const captions = byId("members").querySelectorAll(".caption");
    const tall = Math.max(LEAST_PLOT, Math.min(MOST_PLOT, Math.round(innerHeight * 0.42 / drawn.length)));
    const heights = this.#members.map((member, place) => captions[place].offsetHeight + (hasPoints(member) ? tall : NO_PLOT));
    // Through the object model, since the policy forbids style attributes.
    byId("members").style.gridTemplateRows = heights.map((height) => `${height}px`).join(" ");
    byId("members").style.paddingTop = `${top}px`;
    this.#box.hidden = !drawn.length;
    byId("whole").hidden = !this.#zoom;
    if (!drawn.length || !window.Plotly || !this.#box.clientWidth) return;

    const colour = palette(this.#box), range = this.#zoom ?? this.#extent(drawn);
    const whole = heights.reduce((sum, height) => sum + height), { start, end, severity } = this.#incident;
    const least = (range[1] - range[0]) * 2 / this.#box.clientWidth;
    const [x0, x1] = [start - least, (end ?? Math.max(start, range[1])) + least].map(stamp);
    const layout = {
      ...plainLayout(this.#box, colour),
      margin: { l: 56, r: 6, t: AXIS, b: 0 },
      xaxis: { ...timeAxis(colour, range), anchor: "free", position: 1, side: "top" },
      shapes: [],
    };
    let above = 0;
    const traces = this.#members.flatMap((member, place) => {
      above += heights[place];
      if (!hasPoints(member)) return [];
      const { time, value, lower, upper } = member.chart, suffix = layout.shapes.length ? layout.shapes.length + 1 : "";
      const domain = [whole - above + 6, whole - above + tall].map((pixels) => pixels / whole);
      layout[`yaxis${suffix}`] = { ...plainAxis(colour), domain, nticks: 4, anchor: "x", automargin: true,
        range: fit(time, range, [value, lower, upper]) };
      layout.shapes.push({ type: "rect", yref: "paper", x0, x1, y0: domain[0], y1: domain[1], layer: "below",
        fillcolor: colour(member.kind === "no_data" ? "muted" : severity, 0.13), line: { width: 0 } });
      return valueTraces(member.chart, colour).map((trace) => ({ ...trace, yaxis: `y${suffix}` }));
    });
    plot(this.#box, traces, layout, (zoom) => this.#zoomTo(zoom), (time) => this.#point(time));
  }

  #zoomTo(range) {
    this.#zoom = range;
    this.#onChoice({ view: rangeText(range) });
    this.draw();
  }

  #point(time) {
    this.#pointed = time;
    this.#captions();
  }

  /** The incident and what surrounds it. Silent series have no points within it. */
  #extent(drawn) {
    const { start, end, until } = this.#incident;
    let [from, to] = [start, end ?? until];
    for (const { chart: { time } } of drawn) {
      const first = time.findLastIndex((each) => each <= start), last = time.findLastIndex((each) => each <= (end ?? Infinity));
      const context = Math.max(CONTEXT, last - first);
      from = Math.min(from, time[Math.max(0, first - context)]);
      to = Math.max(to, time[last + Math.round(context / 2)] ?? time.at(-1));
    }
    return [from, to + ((to - from) * 0.01 || 1000)];
  }

  #captions() {
    fill(byId("members"), this.#members.map((member) => {
      const { series, channel, event, summary, why, note } = member;
      return el("li", { "data-key": `${series} ${channel}` },
        el("div.caption",
          el("a.text", { href: link({ series, channel, event }), title: visible(series).slice(0, 1000) }, el("bdi", summary)),
          hasPoints(member) && el("small", this.#reading(member.chart)),
          whyLine(why)),
        !hasPoints(member) && el("p", note));
    }));
  }

  /** The value under the pointer, or else the last one. */
  #reading(chart) {
    const row = chart.time.findLastIndex((time) => time <= (this.#pointed ?? this.#incident.end ?? Infinity));
    return row < 0 ? "" : `${reader(chart, row)("value")} at ${moment(chart.time[row])} UTC`;
  }
}

function hasPoints({ chart }) {
  return Boolean(chart?.time.length);
}

function facts({ severity, start, end, lasted, scope, series_count: count }, leading) {
  return [
    el(`span.pill.${end === null ? severity : "muted"}`, end === null ? severity : `${severity}, closed`),
    ...scope.map((label) => el("bdi.label", label)),
    el("span", `${end === null ? "Since" : "From"} ${moment(start)} UTC${lasted === "open" ? "" : `, ${lasted}`}`),
    el("span", `${count.toLocaleString("en")} series${count > leading ? ` in all, led by these ${leading}` : ""}`),
  ];
}

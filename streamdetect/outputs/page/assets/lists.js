// The lists of incidents, series and events.

const LONG_SUMMARY = 80;  // What tells such a one from the next may be cut off, so its scope is added.

/** A list at the side is one stop for Tab, so that the chart is near. The arrow keys move within it. */
function oneStop(anchors) {
  const stop = anchors.find((anchor) => anchor.getAttribute("aria-current") === "true") ?? anchors[0];
  for (const anchor of anchors) anchor.tabIndex = anchor === stop ? 0 : -1;
  return anchors.map((anchor) => el("li", { "data-key": anchor.getAttribute("href") }, anchor));
}

function incidentList({ total, marks, empty }, current) {
  return [
    el("h2", "Incidents", total > 0 && el("span", total.toLocaleString("en"))),
    empty && el("p.empty", empty),
    el("ul", { tabindex: -1 }, oneStop(marks.map(({ id, severity, start, end, lasted, summary, scope }) =>
      el(`a.${end === null ? severity : "muted"}`, { href: link({ incident: id }), "aria-current": id === current },
        el("span.text", summary),
        el("small", [severity, `${moment(start)} UTC`, lasted, ...(summary.length > LONG_SUMMARY ? scope : [])].join(" · ")))))),
    total > marks.length && el("p.foot", `${marks.length.toLocaleString("en")} of them are listed.`),
  ];
}

function seriesList({ entries, is_complete: isComplete }, query, current) {
  const isMiss = !entries.length && query !== "";
  if (isMiss) entries = [{ id: query, state: "ask why", tone: "muted", figure: null, channel: null }];
  const labels = tellingLabels(entries.map(({ id }) => id));
  const anchors = entries.map(({ id, state, tone, figure, channel }, place) => {
    const parts = channel === null ? labels[place] : [channel, ...labels[place]];
    return el(`a.${tone}`, { href: link({ series: id, channel }), title: visible(id).slice(0, 1000), "aria-current": id === current },
      el("b.text", el("bdi", parted(id).name.slice(0, 200))), figure !== null && el("span.side", number(figure)),
      parts.length > 0 && el("small.text", el("bdi", parts.join(", ").slice(0, 200))), el("small.side", state));
  });
  return [isMiss && isComplete && el("li.empty", "No series here matches."), ...oneStop(anchors)];
}

/** Each column's heading, and what it sorts by, the least first. Equal rows keep the source's order. */
const COLUMNS = {
  Severity: ({ kind, severity }) => (kind === "no_data" ? 2 : Number(severity !== "critical")),
  Series: ({ series }) => series,
  Start: ({ start }) => start,
  Length: ({ start, until }) => start - until,
  Strength: ({ kind, score }) => (kind === "no_data" ? Infinity : -score),
};

class EventTables {
  #box;
  #tables = [];
  #isRecord = false;
  #orders = new Map();  // By title.

  constructor(box) {
    this.#box = box;
    box.addEventListener("click", ({ target }) => {
      if (!target.matches("button")) return;
      const title = target.closest("section").dataset.key, { column, sign } = this.#order(title);
      this.#orders.set(title, { column: target.value, sign: target.value === column ? -sign : 1 });
      this.show(this.#tables, this.#isRecord);
    });
  }

  /** A record, as a report is, begins in the order of time, with a link to its strongest row. */
  show(tables, isRecord) {
    [this.#tables, this.#isRecord] = [tables, isRecord];
    fill(this.#box, tables.map((table) => this.#table(table)));
  }

  #order(title) {
    return this.#orders.get(title) ?? { column: this.#isRecord ? "Start" : null, sign: 1 };
  }

  #table({ title, total, marks, empty }) {
    const { column, sign } = this.#order(title), keyOf = COLUMNS[column] ?? (() => 0);
    const sorted = marks.toSorted((a, b) => sign * ((keyOf(a) > keyOf(b)) - (keyOf(a) < keyOf(b))));
    const headings = Object.keys(COLUMNS).map((name) =>
      el("button", { type: "button", value: name, title: `Sort by ${name.toLowerCase()}`, "aria-pressed": name === column }, name));
    return el("section.card", { "aria-label": title, "data-key": title },
      el("h2", title, total !== null && el("span", total.toLocaleString("en")),
        this.#isRecord && marks.length > 1 && el("a", { href: eventLink(marks[0]) }, "Go to the strongest")),
      marks.length > 1 && el("div.headings", { "data-key": "headings" }, headings),
      total ? el("ul", { "data-key": "rows", tabindex: -1 }, sorted.map(eventRow)) : el("p.empty", empty),
      total > marks.length && el("p.foot", `${marks.length.toLocaleString("en")} of them are listed.`));
  }
}

function eventLink({ id, series, channels: [channel = null] }) {
  return link({ series, channel, event: id });
}

function eventRow(mark) {
  const { id, kind, severity, start, lasted, score, summary, why } = mark;
  return el("li", { "data-key": id },
    el("a.event", { href: eventLink(mark) },
      el(`span.pill.${severity}`, { no_data: "no data", interval: "interval" }[kind] ?? severity),
      el("span.said", summary, why.length > 0 && el("small", why.join("; "))),
      el("small", `${moment(start)} UTC`), el("small", lasted),
      el("small", kind === "no_data" ? "" : `${kind === "interval" ? "peak +" : "score "}${score.toFixed(2)}`)));
}

// The interface. Its `source` answers overview(), search(query), series(id, channel) and incident(id).

class App {
  #source;
  #chart;
  #incidentView;
  #incidents = null;
  #incident = null;  // It is shown in place of a series.
  #series = null;
  #channel = null;
  #event = null;  // To zoom to, once its series is drawn.
  #chosen = false;  // Until the user chooses what to see, the source does.
  #alerting = false;
  #channels = [];
  #listed = 0;
  #found = "";  // The search that the list answers.
  #turn = 0;

  constructor(source) {
    this.#source = source;
    this.#chart = new Chart(source.isLive, () => this.#pin());
    this.#incidentView = new IncidentView(() => this.#pin());
    this.#readAddress();
    addEventListener("popstate", () => { this.#readAddress(); this.refresh(); });
    addEventListener("click", (event) => this.#click(event));
    addEventListener("keydown", (event) => this.#press(event));
    let typing;
    byId("search").addEventListener("input", () => {
      clearTimeout(typing);
      typing = setTimeout(() => this.#attempt(this.#search()), 120);
    });
    byId("channel").addEventListener("change", ({ target }) => {
      this.#channel = this.#channels[target.selectedIndex];
      this.#pin();
      this.#attempt(this.#detail());
    });
  }

  refresh() {
    return this.#attempt(this.#overview().then(() => Promise.all([this.#detail(), this.#search()])));
  }

  redraw() {
    this.#chart.draw();
    this.#incidentView.draw();
  }

  async #attempt(work) {
    const trouble = await work.then(() => "", (error) => this.#source.explain(error));
    fill(byId("trouble"), trouble);
    byId("trouble").hidden = !trouble;
    document.body.classList.toggle("stale", Boolean(trouble));
    if (trouble) fill(byId("badge"), el("span.pill.critical", "unreachable"));
  }

  #readAddress() {
    const query = new URLSearchParams(location.search);
    this.#chart.view = query.get("view");
    [this.#series, this.#channel, this.#event] = ["series", "channel", "event"].map((name) => query.get(name));
    this.#incident = this.#series === null ? query.get("incident") : null;
    this.#chosen = this.#series !== null || this.#incident !== null;
    this.#alerting = false;
  }

  #pin() {
    this.#chosen = true;
    this.#event = null;
    const shown = { series: this.#series, channel: this.#channel, view: this.#chart.view };
    history.replaceState(null, "", link(this.#incident === null ? shown : { incident: this.#incident }));
  }

  #click(event) {
    const anchor = event.target.closest("main a");
    if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    history[anchor.href === location.href ? "replaceState" : "pushState"](null, "", anchor.href);
    this.#readAddress();
    this.#attempt(Promise.all([this.#detail(), this.#search()]))
      .then(() => byId(this.#incident === null ? "name" : "summary").scrollIntoView({ block: "nearest" }));
  }

  async #press(event) {
    const search = byId("search"), stops = [search, ...byId("list").querySelectorAll("a")];
    const place = stops.indexOf(event.target), step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "/" && place !== 0) {
      event.preventDefault();
      search.select();
      search.focus();
    } else if (step && place >= 0) {
      event.preventDefault();
      stops[place + step]?.focus();
    } else if (event.key === "Enter" && place === 0) {
      await this.#attempt(this.#search());
      if (this.#found === search.value) byId("list").querySelector("a")?.click();
    }
  }

  async #overview() {
    const { badge, tone, subtitle, notices, tiles, tables, incidents, featured } = await this.#source.overview();
    fill(byId("badge"), el(`span.pill.${tone}`, badge));
    fill(byId("subtitle"), subtitle);
    fill(byId("notices"), notices.map((notice) => el("p.notice", notice)));
    fill(byId("tiles"), tiles.map(({ label, figure, detail, tone }) =>
      el(`div.card.${tone}`, el("dt", label), el("dd.figure", figure), el("dd", detail))));
    fill(byId("tables"), tables.map(eventTable));
    this.#listed = tables[0].total;
    this.#incidents = incidents;
    // What is still alerting stays, but a series gives way to an incident.
    if (this.#chosen || (this.#alerting && (this.#incident !== null || !incidents?.featured))) return;
    this.#incident = incidents?.featured ?? null;
    this.#series = this.#incident === null ? featured : null;
  }

  async #search() {
    const query = byId("search").value;
    const { total, entries } = await this.#source.search(query);
    if (query !== byId("search").value) return;
    this.#found = query;
    const labels = tellingLabels(entries.map(({ id }) => id));
    const rows = entries.map((entry, place) => seriesRow(entry, labels[place], entry.id === this.#series));
    if (!total && query.trim()) {
      const ask = { id: query.trim(), state: "ask why", tone: "muted", figure: null };
      rows.push(el("li.empty", "No series here matches."), seriesRow(ask, parted(ask.id).labels, ask.id === this.#series));
    }
    fill(byId("list"), rows);
    const more = total > entries.length ? `The first ${entries.length} of ` : "";
    fill(byId("found"), `${more}${total.toLocaleString("en")} series`);
  }

  async #detail() {
    const turn = ++this.#turn, id = this.#series;
    byId("incidents").hidden = !this.#incidents;
    if (this.#incidents) fill(byId("incidents"), incidentList(this.#incidents, this.#incident));
    if (this.#incident !== null) return this.#showIncident(turn);
    if (id === null) return this.#showNothing();
    const { verdict, channels, channel, chart, marks } = await this.#source.series(id, this.#channel);
    if (turn !== this.#turn) return;
    this.#switchTo("detail");
    const { name, labels } = parted(id), notes = [...verdict.notes];
    document.title = `${visible(id).slice(0, 120)} · streamdetect`;
    fill(byId("name"), el("bdi", name), labels.map((label) => el("bdi.label", label)));
    fill(byId("verdict"), el(`span.pill.${verdict.tone}`, verdict.state), el("p", verdict.sentence));
    fill(byId("blank"), "There are no points to draw.");
    this.#showChannels(channels, channel);
    this.#showFigure(chart.time.length > 0);
    this.#showOwn(marks);
    this.#alerting = marks.some((mark) => mark.end === null);
    this.#chart.show(chart, marks);
    const wanted = marks.find((mark) => mark.id === this.#event);
    if (wanted && chart.time.length && !this.#chart.frame(wanted)) {
      notes.unshift("The chosen event is older than the points that are kept.");
    } else if (this.#event !== null && !wanted) {
      notes.unshift("The chosen event is not among those that are kept.");
    } else if (wanted?.end !== null) {  // An open one is followed until it closes.
      this.#event = null;
    }
    fill(byId("notes"), notes.map((note) => el("li", note)));
  }

  async #showIncident(turn) {
    const detail = await this.#source.incident(this.#incident);
    if (turn !== this.#turn) return;
    this.#switchTo("incident");
    this.#showOwn([]);
    this.#alerting = detail.incident?.end === null;
    this.#incidentView.show(detail);
  }

  #switchTo(shown) {
    for (const id of ["incident", "detail"]) byId(id).hidden = id !== shown;
  }

  /** A report's table is long, so the series' own rows are repeated above it. */
  #showOwn(marks) {
    const isUseful = !this.#source.isLive && marks.length > 0 && marks.length < this.#listed;
    const inOrder = marks.toSorted((a, b) => a.start - b.start);
    fill(byId("own"), isUseful && eventTable({ title: "In this series", total: marks.length, marks: inOrder }));
  }

  #showChannels(channels, channel) {
    this.#channels = channels;
    if (this.#chosen && channel) this.#channel = channel;
    byId("picker").hidden = !channels.some(Boolean);
    fill(byId("channel"), channels.map((name) => el("option", name.slice(0, 200) || "value")));
    if (byId("channel").selectedIndex !== channels.indexOf(channel)) {
      byId("channel").selectedIndex = channels.indexOf(channel);
    }
  }

  #showNothing() {
    this.#switchTo("detail");
    fill(byId("name"), "No series yet");
    fill(byId("blank"), this.#source.nothing);
    for (const id of ["verdict", "notes"]) fill(byId(id));
    this.#showChannels([], "");
    this.#showFigure(false);
  }

  #showFigure(drawn) {
    byId("figure").hidden = byId("views").hidden = !drawn;
    byId("blank").hidden = drawn;
  }
}

function link(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value !== null);
  return `?${given.map(([name, value]) => `${name}=${encodeURIComponent(value)}`).join("&")}`;
}

function seriesRow({ id, state, tone, figure }, labels, isCurrent) {
  const { name } = parted(id);
  return el("li", { "data-key": id },
    el(`a.${tone}`, { href: link({ series: id }), title: visible(id).slice(0, 1000), "aria-current": isCurrent },
      el("b.clip", el("bdi", name.slice(0, 200))), figure !== null && el("span.side", number(figure)),
      labels.length > 0 && el("small.clip", el("bdi", labels.join(", ").slice(0, 200))), el("small.side", state)));
}

function eventTable({ title, total, marks, empty }) {
  return el("section.card", { "aria-label": title },
    el("h2", title, el("span", total.toLocaleString("en"))),
    total ? el("ul", marks.map(eventRow)) : el("p.empty", empty),
    total > marks.length && el("p.foot", `${marks.length.toLocaleString("en")} of them are listed.`));
}

function eventRow({ id, series, channel, kind, severity, start, lasted, score, summary }) {
  return el("li", { "data-key": id },
    el("a.event", { href: link({ series, channel, event: id }) },
      el(`span.pill.${severity}`, { no_data: "no data", interval: "interval" }[kind] ?? severity),
      el("span.text", summary),
      el("small", moment(start)), el("small", lasted), el("small", kind === "no_data" ? "" : `${kind === "interval" ? "peak +" : "score "}${score.toFixed(2)}`)));
}

// The interface. Its `source` answers overview(), search(query) and series(id, channel).

class App {
  #source;
  #chart;
  #series = null;
  #channel = null;
  #event = null;  // To zoom to, once its series is drawn.
  #chosen = false;  // Until the user chooses a series, the source does.
  #alerting = false;
  #channels = [];
  #listed = 0;
  #turns = { search: 0, series: 0 };

  constructor(source) {
    this.#source = source;
    this.#chart = new Chart(source.isLive, () => this.#pin());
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
    if (query.get("series") !== this.#series) this.#chart.zoom(null);
    [this.#series, this.#channel, this.#event] = ["series", "channel", "event"].map((name) => query.get(name));
    this.#chosen = this.#series !== null;
  }

  #pin() {
    this.#chosen = true;
    history.replaceState(null, "", link({ series: this.#series, channel: this.#channel }));
  }

  #click(event) {
    const anchor = event.target.closest("main a");
    if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    history[anchor.href === location.href ? "replaceState" : "pushState"](null, "", anchor.href);
    this.#readAddress();
    this.#attempt(Promise.all([this.#detail(), this.#search()]));
    byId("detail").scrollIntoView({ block: "nearest" });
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
      byId("list").querySelector("a")?.click();
    }
  }

  async #overview() {
    const { badge, tone, subtitle, notices, tiles, tables, featured } = await this.#source.overview();
    fill(byId("badge"), el(`span.pill.${tone}`, badge));
    fill(byId("subtitle"), subtitle);
    fill(byId("notices"), notices.map((notice) => el("p.notice", notice)));
    fill(byId("tiles"), tiles.map(({ label, figure, detail, tone }) =>
      el(`div.card.${tone}`, el("dt", label), el("dd.figure", figure), el("dd", detail))));
    fill(byId("tables"), tables.map(eventTable));
    this.#listed = tables[0].total;
    if (!this.#chosen && !this.#alerting) this.#series = featured;
  }

  async #search() {
    const turn = ++this.#turns.search, query = byId("search").value;
    const { total, entries } = await this.#source.search(query);
    if (turn !== this.#turns.search) return;
    const rows = entries.map((entry) => seriesRow(entry, entry.id === this.#series));
    if (!total && query.trim()) {
      const ask = { id: query.trim(), state: "ask why", tone: "muted", figure: null };
      rows.push(el("li.empty", "No series here matches."), seriesRow(ask, ask.id === this.#series));
    }
    fill(byId("list"), rows);
    const more = total > entries.length ? `The first ${entries.length} of ` : "";
    fill(byId("found"), `${more}${total.toLocaleString("en")} series`);
  }

  async #detail() {
    const turn = ++this.#turns.series, id = this.#series;
    if (id === null) return this.#showNothing();
    const { verdict, channels, channel, chart, marks } = await this.#source.series(id, this.#channel);
    if (turn !== this.#turns.series) return;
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
    } else {
      this.#event = null;
    }
    fill(byId("notes"), notes.map((note) => el("li", note)));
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

function seriesRow({ id, state, tone, figure }, isCurrent) {
  const { name, labels } = parted(id);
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
      el("small", moment(start)), el("small", lasted), el("small", `score ${score.toFixed(2)}`)));
}

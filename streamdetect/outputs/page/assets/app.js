// The interface. Its `source` answers overview(), search(query), series(id, channel) and incident(id).

class App {
  #source;
  #seriesView;
  #incidentView;
  #tables = new EventTables(byId("tables"));
  #overview = null;
  #wanted;  // What the address asks for: an incident, or a series with its channel and event; and a view.
  #shown = "";  // The link to what is on the screen,
  #channel = null;  // and the channel that the source has picked for it.
  #chosen = false;  // Until the user chooses what to see, the source does.
  #alerting = false;
  #found = null;  // The search that the list answers.
  #turn = 0;

  constructor(source) {
    this.#source = source;
    this.#seriesView = new SeriesView(source.isLive, (changes) => this.#choose(changes));
    this.#incidentView = new IncidentView((changes) => this.#choose(changes));
    this.#readAddress();
    addEventListener("popstate", () => { this.#readAddress(); this.refresh(); });
    addEventListener("click", (event) => this.#click(event));
    addEventListener("keydown", (event) => this.#press(event));
    let typing;
    byId("search").addEventListener("input", () => {
      clearTimeout(typing);
      typing = setTimeout(() => this.#attempt(this.#search()), 120);
    });
  }

  refresh() {
    return this.#attempt(this.#showOverview().then(() => Promise.all([this.#showWanted(), this.#search()])));
  }

  redraw() {
    this.#seriesView.draw();
    this.#incidentView.draw();
  }

  async #attempt(work) {
    const trouble = await work.then(() => "", (error) => this.#source.explain(error));
    fill(byId("trouble"), trouble);
    byId("trouble").hidden = !trouble;
    document.body.classList.toggle("stale", Boolean(trouble));
    if (!trouble) return;
    fill(byId("badge"), el("span.pill.critical", "unreachable"));
    if (this.#shown !== this.#target) this.#showBlank("It cannot be shown until the daemon answers.");
  }

  get #target() {
    return link({ ...this.#wanted, event: null, view: null });
  }

  #readAddress() {
    const query = new URLSearchParams(location.search);
    this.#wanted = Object.fromEntries(["series", "channel", "event", "incident", "view"].map((name) => [name, query.get(name)]));
    if (this.#wanted.series !== null) this.#wanted.incident = null;
    this.#chosen = this.#wanted.series !== null || this.#wanted.incident !== null;
    this.#alerting = false;
  }

  /** The user has touched what is shown, so it stays, and the address leads back to it. */
  #choose(changes) {
    if (this.#shown === this.#target) this.#keepChannel();
    this.#chosen = true;
    Object.assign(this.#wanted, changes);
    history.replaceState(null, "", link(this.#wanted));
    if (this.#shown !== this.#target) this.#attempt(this.#showWanted());
  }

  #keepChannel() {
    this.#wanted.channel ??= this.#channel;
    this.#shown = this.#target;
  }

  #click(event) {
    const anchor = event.target.closest("main a");
    if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    history[anchor.href === location.href ? "replaceState" : "pushState"](null, "", anchor.href);
    this.#readAddress();
    this.#attempt(Promise.all([this.#showWanted(), this.#search()]))
      .then(() => byId(byId("incident").hidden ? "name" : "summary").scrollIntoView({ block: "nearest" }));
  }

  async #press(event) {
    const search = byId("search"), isSearching = event.target === search;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const list = event.target.closest("aside, #incidents, #events ul");
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "/" && !isSearching) {
      event.preventDefault();
      search.select();
      search.focus();
    } else if (step && list) {
      const stops = [...list.querySelectorAll("input, a")];
      event.preventDefault();
      stops[stops.indexOf(event.target) + step]?.focus();
    } else if (event.key === "Enter" && isSearching) {
      const query = search.value;
      await this.#attempt(this.#search());
      if (this.#found === query && search.value === query) byId("list").querySelector("a")?.click();
    }
  }

  async #showOverview() {
    const { badge, tone, subtitle, notices, tiles, tables, incidents, answers, featured } = this.#overview = await this.#source.overview();
    fill(byId("badge"), el(`span.pill.${tone}`, badge));
    fill(byId("subtitle"), subtitle);
    fill(byId("notices"), notices.map((notice) => el("p.notice", notice)));
    fill(byId("tiles"), tiles.map(({ label, figure, detail, tone }) =>
      el(`div.card.${tone}`, el("dt", label), el("dd.figure", figure), el("dd", detail))));
    this.#tables.show(tables, !this.#source.isLive);
    byId("answered").hidden = !answers?.total;
    fill(byId("answered"), answers && answerList(answers));
    // What is still alerting stays, but a series gives way to an incident.
    if (this.#chosen || (this.#alerting && (this.#wanted.incident !== null || !incidents?.featured))) return;
    this.#wanted.incident = incidents?.featured ?? null;
    this.#wanted.series = this.#wanted.incident === null ? featured : null;
  }

  async #search() {
    const query = byId("search").value;
    const found = await this.#source.search(query);
    if (query !== byId("search").value) return;
    this.#found = query;
    fill(byId("list"), seriesList(found, query.trim(), this.#wanted.series));
    const { total, entries, is_complete: isComplete } = found;
    const more = total > entries.length ? `The first ${entries.length} of ` : "";
    fill(byId("found"), total || isComplete ? `${more}${total.toLocaleString("en")} series` : "Not known yet.");
  }

  async #showWanted() {
    const turn = ++this.#turn, { series, channel, incident } = this.#wanted, { incidents, tables, nothing } = this.#overview ?? {};
    byId("incidents").hidden = !incidents;
    if (incidents) fill(byId("incidents"), incidentList(incidents, incident));
    if (series === null && incident === null) return this.#showBlank(nothing);
    document.body.classList.toggle("loading", this.#shown !== this.#target);
    const detail = await (series === null ? this.#source.incident(incident) : this.#source.series(series, channel));
    if (turn !== this.#turn) return;
    if (series === null) {
      this.#switchTo("incident");
      this.#seriesView.forget();
      this.#alerting = detail.incident?.end === null;
      return this.#incidentView.show(detail, this.#wanted.view);
    }
    const [blamed] = detail.marks.find(({ id }) => id === this.#wanted.event)?.channels ?? [];
    if (channel === null && blamed !== undefined && blamed !== detail.channel) return this.#choose({ channel: blamed });
    this.#switchTo("detail", detail.channel || null);
    this.#alerting = detail.marks.some((mark) => mark.end === null);
    this.#seriesView.show(detail, this.#wanted, tables?.[0].total);
  }

  #showBlank(sentence) {
    const { series, incident } = this.#wanted;
    this.#switchTo("detail");
    this.#seriesView.showBlank(series ?? (incident === null ? "No series yet" : "Incident"), sentence);
  }

  #switchTo(section, channel = null) {
    for (const id of ["incident", "detail"]) byId(id).hidden = id !== section;
    document.body.classList.remove("loading");
    [this.#shown, this.#channel] = [this.#target, channel];
    if (this.#chosen) this.#keepChannel();
  }
}

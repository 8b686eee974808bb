// One series: why it alerts or does not, the chart of one channel, and the event in question.

class SeriesView {
  #chart;
  #own = new EventTables(byId("own"));
  #isLive;
  #series = null;
  #channels = [];

  /** `onChoice` gets what has changed in the address. */
  constructor(isLive, onChoice) {
    this.#isLive = isLive;
    this.#chart = new Chart(isLive, (view) => onChoice({ view }));
    byId("channel").addEventListener("change", ({ target }) => onChoice({ channel: this.#channels[target.selectedIndex] }));
  }

  /** `listed` is how many events the table below has. */
  show({ verdict, channels, channel, chart, marks }, { series, event, view }, listed) {
    const chosen = marks.find(({ id }) => id === event), notes = [...verdict.notes];
    const inQuestion = chosen ?? (this.#isLive ? marks.findLast(({ end }) => end === null) : marks[0]);
    if (series !== this.#series) this.#chart.forgetPoint();
    this.#series = series;
    this.#showName(series, channels, channel, chart.time.length > 0);
    fill(byId("verdict"), el(`span.pill.${verdict.tone}`, verdict.state), el("p", verdict.sentence));
    fill(byId("blank"), "There are no points to draw.");
    const isNews = chosen && (this.#isLive ? chosen.end !== null : chosen !== marks[0]);
    fill(byId("reasons"), isNews && el("p", el("b", "The chosen event: "), `${chosen.summary}.`), whyLine(inQuestion?.why));
    fill(byId("answers"), commandList(inQuestion?.commands));
    if (!this.#chart.show(chart, channel, marks, chosen, view)) notes.unshift("The chosen event is older than the points that are kept.");
    if (event !== null && !chosen) notes.unshift("The chosen event is not among those that are kept.");
    fill(byId("notes"), notes.map((note) => el("li", note)));
    // A report's table is long, so the series' own rows are repeated above it.
    const isUseful = !this.#isLive && marks.length > 0 && marks.length < listed;
    this.#own.show(isUseful ? [{ title: "In this series", total: marks.length, marks }] : [], true);
  }

  showBlank(title, sentence) {
    this.#showName(title, [], "", false);
    fill(byId("blank"), sentence);
    for (const id of ["verdict", "reasons", "answers", "notes"]) fill(byId(id));
  }

  forget() {
    this.#own.show([]);
  }

  draw() {
    this.#chart.draw();
  }

  #showName(series, channels, channel, isDrawn) {
    const { name, labels } = parted(series), picker = byId("channel");
    document.title = `${visible(series).slice(0, 120)} · streamdetect`;
    fill(byId("name"), el("bdi", name), labels.map((label) => el("bdi.label", label)));
    this.#channels = channels;
    byId("picker").hidden = !channels.some(Boolean);
    fill(picker, channels.map((each) => el("option", each.slice(0, 200) || "value")));
    if (picker.selectedIndex !== channels.indexOf(channel)) picker.selectedIndex = channels.indexOf(channel);
    byId("figure").hidden = byId("views").hidden = !isDrawn;
    byId("blank").hidden = isDrawn;
  }
}

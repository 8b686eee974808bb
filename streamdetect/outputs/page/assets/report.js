// The report: answers from the data in the file.

const { overview, series: included } = JSON.parse(byId("data").textContent);
const bySeries = new Map(included.map((each) => [each.entry.id, each]));
const ABSENT = {
  verdict: { state: "left out", tone: "muted", sentence: "This report has no chart of this series.", notes: [] },
  charts: [],
  marks: [],
};

new App({
  isLive: false,
  overview: async () => overview,
  async search(query) {
    const plain = (text) => text.toLowerCase().replaceAll('"', ""), words = plain(query).split(/[\s{},]+/);
    const entries = included.map(({ entry }) => entry)
      .filter(({ id }) => words.every((word) => plain(id).includes(word)));
    return { total: entries.length, entries };
  },
  async series(id, wish) {
    const { verdict, charts, marks } = bySeries.get(id) ?? ABSENT;
    const [channel, chart] = charts.find(([name]) => name === wish) ?? charts[0] ?? ["", { time: [] }];
    return { verdict, channels: charts.map(([name]) => name).sort(), channel, chart, marks };
  },
  nothing: "No point was scored, so there is nothing to draw.",
  explain(error) {
    reportError(error);
    return `This report cannot be shown: ${error.message}`;
  },
}).refresh();

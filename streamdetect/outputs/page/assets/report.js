// The report: answers from the data in the file.

const { overview, series: included, incidents } = JSON.parse(byId("data").textContent);
const bySeries = new Map(included.map((each) => [each.entry.id, each]));
const ABSENT = {
  verdict: { state: "left out", tone: "muted", sentence: "This report has no series with this id: it is mistyped, or none of its points was scored, or there was no room for it.", notes: [] },
  charts: [],
  marks: [],
};

new App({
  isLive: false,
  overview: async () => overview,
  async search(query) {
    const plain = (text) => text.toLowerCase().replaceAll('"', ""), words = query.split(/[\s{},]+/);
    const holds = (id, word) => (/=".*"$/.test(word) ? id.toLowerCase().includes(word.toLowerCase()) : plain(id).includes(plain(word)));
    const entries = included.map(({ entry }) => entry)
      .filter(({ id }) => words.every((word, place) => (word === "on" && place > 0) || holds(id, word)));
    return { total: entries.length, entries };
  },
  async series(id, wish) {
    const { verdict, charts, marks } = bySeries.get(id) ?? ABSENT;
    const [channel, chart] = charts.find(([name]) => name === wish) ?? charts[0] ?? ["", { time: [] }];
    return { verdict, channels: charts.map(([name]) => name).sort(), channel, chart, marks };
  },
  async incident(id) {
    const detail = incidents.find((each) => each.incident.id === id);
    const drawn = (member) => ({
      ...member,
      chart: bySeries.get(member.series)?.charts.find(([name]) => name === member.channel)?.[1],
    });
    if (!detail) return { incident: null, members: [], note: "This report has no incident with this id." };
    return { ...detail, members: detail.members.map(drawn) };
  },
  nothing: "No point was scored, so there is nothing to draw.",
  explain(error) {
    reportError(error);
    return `This report cannot be shown: ${error.message}`;
  },
}).refresh();

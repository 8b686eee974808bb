// The report: answers from the data in the file.

const { overview, series: included, incidents, absent, patterns } = JSON.parse(byId("data").textContent);
const bySeries = new Map(included.map((each) => [each.id, each]));
const MOST_FOUND = 200;

/** As the daemon's own search does. */
function find(query) {
  const [label, separator] = [patterns.label, patterns.separator].map((pattern) => new RegExp(pattern));
  const words = query.toLowerCase().replace(new RegExp(patterns.filler, "g"), " ").match(new RegExp(patterns.word, "g")) ?? [];
  const parts = words.join(" ").split(separator).filter(Boolean), plain = (text) => text.replaceAll('"', "");
  return included.flatMap(({ id, verdict: { state, tone }, charts }) => {
    const channels = charts.map(([name]) => name), text = [id, ...channels].join(" ").toLowerCase(), own = text.split(separator);
    if (!words.every((word) => (label.test(word) ? text.includes(word) : plain(text).includes(plain(word))))) return [];
    const channel = channels.find((name) => words.includes(name.toLowerCase())) ?? null;
    return { id, state, tone, figure: null, channel, rank: id === query ? -1 : parts.filter((part) => !own.includes(part)).length };
  }).sort((a, b) => a.rank - b.rank);
}

new App({
  isLive: false,
  overview: async () => overview,
  async search(query) {
    const entries = find(query.trim());
    return { total: entries.length, entries: entries.slice(0, MOST_FOUND), is_complete: true };
  },
  async series(id, wish) {
    const { verdict, charts, marks } = bySeries.get(id) ?? { verdict: absent, charts: [], marks: [] };
    const channels = charts.map(([name]) => name), channel = wish ?? channels[0] ?? "";
    const chart = charts.find(([name]) => name === channel)?.[1];
    const missing = !chart && charts.length ? [`This report has no chart of the channel ${channel}.`] : [];
    return { verdict: { ...verdict, notes: [...missing, ...verdict.notes] }, channels: channels.sort(), channel, chart: chart ?? { time: [] }, marks };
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
  explain(error) {
    reportError(error);
    return `This report cannot be shown: ${error.message}`;
  },
}).refresh();

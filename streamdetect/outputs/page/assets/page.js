// The live page: asks the daemon, again and again.

const PAUSE = 2000, PATIENCE = 10000;
// Relative to wherever a proxy has put the page, with or without a slash at the end.
const base = location.origin + location.pathname.replace(/\/?$/, "/");
let heard = null;

class Unreachable extends Error {}

async function ask(path, parameters = {}) {
  try {
    const answer = await fetch(base + path + link(parameters), { signal: AbortSignal.timeout(PATIENCE) });
    if (!answer.ok) throw new Error(`status ${answer.status}`);
    const body = await answer.json();
    heard = Date.now();
    return body;
  } catch (error) {
    throw new Unreachable(error.message);
  }
}

const app = new App({
  isLive: true,
  overview: () => ask("api/overview"),
  search: (q) => ask("api/search", { q }),
  series: (series, channel) => ask("api/series", { series, channel }),
  incident: (id) => ask("api/incident", { id }),
  explain(error) {
    if (!(error instanceof Unreachable)) reportError(error);
    const shown = heard ? ` What you see is from ${moment(heard)} UTC.` : "";
    return `The daemon is unreachable (${error.message}).${shown} Trying again…`;
  },
});

/** After the first answers, so that they need not wait for it; and again if that failed. */
function loadPlotly() {
  if (byId("plotly") || !heard) return;
  const script = el("script", { id: "plotly", src: `${base}plotly.js` });
  script.addEventListener("load", () => app.redraw());
  script.addEventListener("error", () => script.remove());
  document.head.append(script);
}

async function keepFresh() {
  if (!document.hidden || !heard) await app.refresh();
  loadPlotly();
  setTimeout(keepFresh, document.hidden ? PAUSE / 4 : PAUSE);
}

byId("links").append(el("a", { href: `${base}metrics` }, "Metrics"));
keepFresh();

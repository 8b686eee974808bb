// What stands beside an event or an incident: its evidence, and the commands that answer it.

const PURPOSES = { fine: "It was fine", real: "It was real", silence: "Silence it" };

function whyLine(why) {
  return why?.length > 0 && el("p.why", el("b", "Why this alert? "), `${why.join("; ")}.`);
}

function commandLine(purpose, command) {
  return el("div.command", { "data-key": command },
    el("span", purpose), el("code", command),
    el("button", { type: "button", "aria-label": `Copy the command: ${purpose}` }, "Copy"));
}

function commandList(commands) {
  const offered = Object.entries(PURPOSES).filter(([name]) => commands?.[name]);
  return [...offered.map(([name, purpose]) => commandLine(purpose, commands[name])), commands?.note && el("p", commands.note)];
}

function answerList({ total, rows }) {
  return [
    el("h2", "Silences and feedback", el("span", total.toLocaleString("en"))),
    el("ul", { tabindex: -1 }, rows.map(({ state, text, command }) =>
      el("li", { "data-key": command },
        el("p.said", el("span.pill.info", state), text), commandLine(state === "silenced" ? "End it" : "Undo it", command)))),
    total > rows.length && el("p.foot", `${rows.length} of them are listed.`),
  ];
}

// Not navigator.clipboard, which a page without HTTPS has only on localhost. The selection shows what was copied.
addEventListener("click", ({ target }) => {
  if (!target.matches(".command button")) return;
  getSelection().selectAllChildren(target.previousElementSibling);
  document.execCommand("copy");
});

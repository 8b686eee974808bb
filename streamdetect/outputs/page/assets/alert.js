// What stands beside an event or an incident: its evidence, and the commands that answer it.

const PURPOSES = { fine: "It was fine", real: "It was real", silence: "Silence it" };

function whyLine(why) {
  return why?.length > 0 && el("p.why", el("b", "Why this alert? "), `${why.join("; ")}.`);
}

function commandList(commands) {
  if (!commands) return [];
  return [
    ...Object.entries(PURPOSES).filter(([name]) => commands[name]).map(([name, purpose]) =>
      el("div.command", { "data-key": commands[name] },
        el("span", purpose), el("code", commands[name]),
        el("button", { type: "button", "aria-label": `Copy the command: ${purpose}` }, "Copy"))),
    commands.note && el("p", commands.note),
  ];
}

// Not navigator.clipboard, which a page without HTTPS has only on localhost. The selection shows what was copied.
addEventListener("click", ({ target }) => {
  if (!target.matches(".command button")) return;
  getSelection().selectAllChildren(target.previousElementSibling);
  document.execCommand("copy");
});

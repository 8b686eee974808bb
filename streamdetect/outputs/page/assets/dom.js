// Builds elements, and updates them in place. Text only ever enters the document here, as text nodes.

const byId = (id) => document.getElementById(id);

/** `el("a.event", {href}, "text", child)`. */
function el(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const part of parts.flat()) {
    if (typeof part === "string" || part instanceof Node) element.append(asNode(part));
    else for (const [name, value] of Object.entries(part || {})) element.setAttribute(name, value);
  }
  return element;
}

function asNode(part) {
  return typeof part === "string" ? document.createTextNode(visible(part)) : part;
}

/** Gives `parent` these children. Nodes that are there already stay, with their focus, selection and scrolling. */
function fill(parent, ...children) {
  const keyOf = (node, place) => node.dataset?.key ?? place;
  const present = new Map([...parent.childNodes].map((node, place) => [keyOf(node, place), node]));
  const focused = document.activeElement, row = parent.contains(focused) && focused.closest("li[data-key]");
  const wanted = children.flat().filter(Boolean).map(asNode).map((node, place) => {
    const old = present.get(keyOf(node, place));
    present.delete(keyOf(node, place));
    return old?.nodeName === node.nodeName ? patched(old, node) : node;
  });
  const kept = new Set(wanted);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  wanted.forEach((node, place) => {
    if (parent.childNodes[place] !== node) parent.insertBefore(node, parent.childNodes[place] ?? null);
  });
  if (focused === document.activeElement) return;
  // A row that has left, as an event does when it closes, hands the focus to its new place or to another row.
  const moved = row && parent.querySelector(`li[data-key="${CSS.escape(row.dataset.key)}"] a`);
  const other = row && document.activeElement === document.body && parent.querySelector("li a");
  (focused.isConnected ? focused : moved || other || null)?.focus({ preventScroll: true });
}

function patched(old, node) {
  if (old.isEqualNode(node)) return old;
  if (old instanceof Text) {
    old.data = node.data;
    return old;
  }
  for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes) old.setAttribute(name, value);
  fill(old, [...node.childNodes]);
  return old;
}

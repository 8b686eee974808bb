// Names, numbers and times as people read them.

/** Spells out the characters that would hide, or turn around the text beside them. */
function visible(text) {
  return text.replace(/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu, (char) =>
    "\u200c\u200d".includes(char) ? char : `\\u${char.codePointAt(0).toString(16).padStart(4, "0")}`);
}

/** A series id as its name and its labels. One that does not parse is all name. */
function parted(id) {
  const brace = id.indexOf("{");
  const pairs = [...id.slice(brace + 1).matchAll(/((?:[^=]|=(?!"))*)="((?:[^"\\]|\\.)*)"(?:,|\}$)/gsy)];
  const whole = pairs.reduce((length, [pair]) => length + pair.length, brace + 1) === id.length;
  if (brace < 1 || !pairs.length || !whole) return { name: id, labels: [] };
  const labels = pairs.map(([, key, value]) => `${key}=${value.replace(/\\(["\\])/g, "$1")}`);
  return { name: id.slice(0, brace), labels };
}

/** Each id's labels, with those first that tell it from the most other ids of its name. */
function tellingLabels(ids) {
  const all = ids.map(parted), counts = new Map(), key = (name, label) => `${name}{${label}`;
  for (const { name, labels } of all) {
    for (const label of labels) counts.set(key(name, label), (counts.get(key(name, label)) ?? 0) + 1);
  }
  return all.map(({ name, labels }) => labels.toSorted((a, b) => counts.get(key(name, a)) - counts.get(key(name, b))));
}

function link(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value !== null);
  return `?${given.map(([name, value]) => `${name}=${encodeURIComponent(value)}`).join("&")}`;
}

/** A range of time in an address. One that ends at Infinity follows the newest point. */
function rangeText(range) {
  return range && range.map((end) => (end === Infinity ? "" : Math.round(end))).join("_");
}

function rangeOf(text) {
  const ends = text?.match(/^(-?\d{1,15})_(-?\d{1,15})?$/);
  return ends ? [Number(ends[1]), Number(ends[2] ?? Infinity)] : null;
}

function number(value, digits = 4) {
  if (value === null || value === undefined) return "";
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return value.toExponential(digits - 1);
  const precision = size < 10 ** digits ? { maximumSignificantDigits: digits } : { maximumFractionDigits: 0 };
  return value.toLocaleString("en", precision);
}

/** In UTC, to the millisecond. plotly takes a time with no zone as it stands. */
function stamp(time) {
  return new Date(time).toISOString().slice(0, -1).replace("T", " ");
}

function unstamp(text) {
  const [day, clock = "00:00"] = text.split(" ");
  return Date.parse(`${day}T${clock.includes(":") ? clock : `${clock}:00`}Z`);
}

function moment(time) {
  return stamp(time).slice(0, 19);
}

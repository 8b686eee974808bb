"""Prometheus' exposition format, OpenMetrics, and what `promtool tsdb dump` prints."""

import re
from collections.abc import Mapping
from functools import partial

from streamdetect.inputs.formats.limits import MAX_SERIES_TEXT, check_label_count, check_line_count
from streamdetect.inputs.formats.messages import COMMENTS, Record, UnreadableError, quote
from streamdetect.inputs.formats.rows import Rows
from streamdetect.inputs.formats.times import read_time
from streamdetect.inputs.formats.values import read_number, sorted_labels
from streamdetect.types.points import Kind

TYPE = re.compile(
    r'(?m)^# TYPE "?([^\s"]++)"? (counter|gauge|histogram|gaugehistogram|summary|untyped|unknown)\b'
)

_QUOTED = r'"(?:[^"\\]++|\\.)*+"'
_PAIR = re.compile(rf"(?:([\w.:]++|{_QUOTED})\s*+=\s*+)?({_QUOTED})\s*+(?:,\s*+|$)")
_HEAD = r'([\w:.]*+)(?:[ \t]*+\{((?:[^"{}\n]++|"(?:[^"\\\n]++|\\.)*+")*+)\})?'
_LINE = re.compile(
    rf"({_HEAD})[ \t]++(\S++)(?:[ \t]++([^\s#]++))?(?:[ \t]++#.*+)?"
)  # An exemplar may follow.
_OPENING = re.compile(
    rb"\s*+# (HELP|TYPE) [\w:]++ |" + COMMENTS + _HEAD.encode() + rb"(?<=\})[ \t]++[-+.\dNI]"
)


def recognises(data: bytes) -> object:
    return _OPENING.match(data)


def kind_of(name: str, types: Mapping[str, str]) -> Kind:
    """`types` is by family, as `# TYPE` lines and a server's metadata give them."""
    family, _, suffix = name.rpartition("_")
    if types.get(name) in ("gauge", "summary") or types.get(family) == "gaugehistogram":
        return Kind.GAUGE  # A summary's own name has its quantiles.
    is_part = suffix in ("total", "count", "sum", "bucket")
    if types.get(name) == "counter" or (is_part and types.get(family) in ("counter", "histogram", "summary")):
        return Kind.COUNTER
    return Kind.UNTYPED


def read_lines(data: bytes, record: Record, rows: Rows) -> None:
    check_line_count(data)
    text = data.decode()
    rows.read_each(text.split("\n"), partial(_read_line, dict(TYPE.findall(text))), record)


def _read_line(types: dict[str, str], line: str, record: Record, rows: Rows) -> None:
    if not (line := line.strip()) or line[0] == "#":
        return
    if not (found := _LINE.fullmatch(line)) or found.end(1) > 2 * MAX_SERIES_TEXT:
        raise _bad_line(line)
    head, name, matchers, value, stamp = found.groups()
    time, number = read_time(stamp, record), read_number(value)
    if name.endswith("_created") and number > 1e9:
        return  # When a counter began, which measures nothing.
    key = TYPE, head, kind_of(name, types)
    if (source := rows.known.get(key)) is None or (types and not name):
        labels = _labels(matchers or "", line)
        own = labels.pop("__name__", "")
        kind = kind_of(name or own, types)
        source = rows.learn((TYPE, head, kind), name or own, sorted_labels(labels.items()), kind)
    rows.add(source, time, number)


def _labels(text: str, line: str) -> dict[str, str]:
    """prometheus-client's parser goes character by character, and would stall on a large message."""
    labels, at, text = {}, 0, text.strip()
    while at < len(text):
        if not (pair := _PAIR.match(text, at)):
            raise _bad_line(line)
        labels[_unquote(pair[1] or "__name__")], at = _unquote(pair[2]), pair.end()
        check_label_count(len(labels) - 1)
    return labels


def _unquote(text: str) -> str:
    parts = text[1:-1].split("\\\\") if text[0] == '"' else [text]
    return "\\".join(part.replace("\\n", "\n").replace('\\"', '"') for part in parts)


def _bad_line(line: str) -> UnreadableError:
    return UnreadableError(
        "bad_line", f"""{quote(line)} is not a sample; write `name{{key="text"}} 1.5 timestamp`"""
    )

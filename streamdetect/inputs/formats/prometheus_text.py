"""Prometheus' exposition format, OpenMetrics, and what `promtool tsdb dump` prints."""

import re
from collections.abc import Mapping
from functools import partial

from streamdetect.inputs.formats.limits import MAX_SERIES_TEXT, check_line_count
from streamdetect.inputs.formats.messages import COMMENTS, Record, UnreadableError, quote
from streamdetect.inputs.formats.rows import Rows
from streamdetect.inputs.formats.times import read_time
from streamdetect.inputs.formats.values import read_number, sorted_labels
from streamdetect.types.points import Kind

TYPE = re.compile(
    r'(?m)^# TYPE "?([^\s"]++)"? (counter|gauge|histogram|gaugehistogram|summary|untyped|unknown)\b'
)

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
        from prometheus_client.parser import parse_labels

        try:
            labels = parse_labels(matchers or "")
        except (ValueError, IndexError):
            raise _bad_line(line) from None
        own = labels.pop("__name__", "")
        kind = kind_of(name or own, types)
        source = rows.learn((TYPE, head, kind), name or own, sorted_labels(labels.items()), kind)
    rows.add(source, time, number)


def _bad_line(line: str) -> UnreadableError:
    return UnreadableError(
        "bad_line", f"""{quote(line)} is not a sample; write `name{{key="text"}} 1.5 timestamp`"""
    )

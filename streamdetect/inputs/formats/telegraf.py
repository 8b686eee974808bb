"""Telegraf's line protocol and JSON. Each field is a series of its own."""

import re
from collections.abc import Hashable
from itertools import islice
from typing import Any

import msgspec

from streamdetect.inputs.formats.limits import MAX_LABELS, MAX_POINTS, check_line_count, check_points
from streamdetect.inputs.formats.messages import COMMENTS, FIRST_WORD, Record, UnreadableError, quote
from streamdetect.inputs.formats.rows import Rows
from streamdetect.inputs.formats.times import read_time
from streamdetect.inputs.formats.values import read_number, sorted_labels
from streamdetect.types.points import Kind, Labels

# Possessive throughout, so that no input makes these backtrack.
# Telegraf escapes no backslash. One that ends a tag's value, as in C:\, shows by the bare `key=` after it.
_NAME = r"(?:[^\\ ,\n]++|\\[ ,]?+)++"
_KEY = r"(?:[^\\ ,=\n]++|\\[ ,=]?+)++"
_TEXT = r"(?:[^\\ ,\n]++|\\(?:[ ,](?![^\\ ,=\n]++=))?+)++"
_HEAD = rf"{_NAME}(?:,{_KEY}={_TEXT})*+"
_VALUE = r'"(?:[^\\"]++|\\[\s\S])*+"|[^ ,"\r\n]++'
_FIELD = re.compile(f"({_KEY})=({_VALUE})")
_LINE = re.compile(rf"({_HEAD}) ++((?:{_KEY}=(?:{_VALUE}),?+)++)(?: ++(-?\d++))?+[ \r]*+$", re.MULTILINE)
_NO_POINT = re.compile(r"\s++|#.*+")
_PARTS = re.compile(f"({_NAME})((?:,{_KEY}={_TEXT})*+)")
_TAG = re.compile(f",({_KEY})=({_TEXT})")
_ESCAPE = re.compile(r"\\([ ,=])")

_KEYS = frozenset({"name", "fields", "tags", "timestamp"})

recognises_lines = re.compile(
    FIRST_WORD + rb"(?:[^\\\s=]++|\\.)++=|" + COMMENTS + f"{_HEAD} ++{_KEY}=".encode()
).match

_BOOLEANS = dict.fromkeys(("t", "T", "true", "True", "TRUE"), 1.0)
_BOOLEANS |= dict.fromkeys(("f", "F", "false", "False", "FALSE"), 0.0)
_TYPED_FIELDS = {"counter": Kind.COUNTER, "gauge": Kind.GAUGE}  # As its Prometheus input writes them.


class _Metric(msgspec.Struct, gc=False):
    name: str
    fields: dict[str, Any]
    tags: dict[str, str] = {}
    timestamp: Any = None


def recognises_json(document: dict[str, Any]) -> bool:
    if len(document) == 1 and type(batch := document.get("metrics")) is list:
        return all(type(each) is dict and "fields" in each for each in batch[:1])
    return "fields" in document and "name" in document and document.keys() <= _KEYS


def read_json(document: Any, record: Record, rows: Rows) -> None:
    if type(document) is dict and type(document.get("metrics")) is list:
        rows.read_each(document["metrics"], _read_metric, record)
    else:
        _read_metric(document, record, rows)


def _read_metric(document: object, record: Record, rows: Rows) -> None:
    metric = msgspec.convert(document, _Metric)
    time = read_time(metric.timestamp, record)
    head, labels = (metric.name, *metric.tags.items()), None
    for field, value in metric.fields.items():
        if type(value) is not str:
            source = rows.known.get((head, field))
            if source is None:
                labels = labels or sorted_labels(metric.tags.items())
                source = _learn(rows, (head, field), metric.name, labels, field)
            rows.add(source, time, float(value) if type(value) is bool else read_number(value))


def read_lines(data: bytes, record: Record, rows: Rows) -> None:
    check_line_count(data)
    text = data.decode()
    rows.read_each(_split_lines(text) if '"' in text else text.strip().split("\n"), _read_line, record)


def _split_lines(text: str) -> list[str]:
    """A quoted string can hold a line break. After a bad line there is no telling where strings are."""
    lines, start = [], 0
    while line := _NO_POINT.match(text, start) or _LINE.match(text, start):
        lines.append(line[0])
        start = line.end() + text.startswith("\n", line.end())
    return lines + text[start:].split("\n") if start < len(text) else lines


def _read_line(line: str, record: Record, rows: Rows) -> None:
    if len(line) > MAX_POINTS:
        check_points(line.count("=") - MAX_LABELS)
    parts = line.split(" ", 3)
    if len(parts) == 3 and parts[2].isdigit() and "\\" not in line and '"' not in line and line[0] != "#":
        head, stamp = parts[0], parts[2]
        fields = [field.split("=") for field in parts[1].split(",")]
    elif not (line := line.strip()) or line[0] == "#":
        return
    elif found := _LINE.fullmatch(line):
        head, stamp, fields = found[1], found[3], _FIELD.findall(found[2])
    else:
        raise _bad_line(line)
    time = read_time(stamp, record)
    try:
        numbers = [(field, _number(value)) for field, value in fields if value[:1] != '"']
    except (ValueError, KeyError):
        raise _bad_line(line) from None
    named = None
    for field, number in numbers:
        source = rows.known.get((head, field))
        if source is None:
            named = named or _parse_head(head)
            source = _learn(rows, (head, field), *named, _unescape(field))
        rows.add(source, time, number)


def _number(text: str) -> float:
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    return float(text[:-1] if text[-1:] in "iu" else text)


def _parse_head(head: str) -> tuple[str, Labels]:
    if not (parts := _PARTS.fullmatch(head)):
        raise _bad_line(head)
    tags = islice(_TAG.finditer(parts[2]), MAX_LABELS + 1)
    return re.sub(r"\\([ ,])", r"\1", parts[1]), sorted_labels(
        [(_unescape(tag[1]), _unescape(tag[2])) for tag in tags]
    )


def _unescape(text: str) -> str:
    return _ESCAPE.sub(r"\1", text) if "\\" in text else text


def _learn(rows: Rows, key: Hashable, measurement: str, labels: Labels, field: str) -> int:
    name = field if measurement == "prometheus" else f"{measurement}_{field}"
    return rows.learn(key, name, labels, _TYPED_FIELDS.get(field, Kind.UNTYPED))


def _bad_line(line: str) -> UnreadableError:
    return UnreadableError(
        "bad_line", f"{quote(line)} is not line protocol; write `measurement,tag=text field=1.5 timestamp`"
    )

"""Our own JSON points."""

from contextlib import suppress
from typing import Any

import msgspec

from streamdetect.inputs.formats.advice import is_label_field, is_time_field
from streamdetect.inputs.formats.limits import MAX_TEXT
from streamdetect.inputs.formats.messages import Record, UnreadableError, quote, schema_id_in_header
from streamdetect.inputs.formats.rows import BAD_INPUT, Rows
from streamdetect.inputs.formats.times import read_time
from streamdetect.inputs.formats.values import read_number, sorted_labels
from streamdetect.types.points import MAX_CHANNELS, Kind

KEYS = frozenset({"series", "labels", "timestamp", "value", "values", "type"})
KINDS = {kind.name.lower(): kind for kind in Kind}


class _Point(msgspec.Struct, gc=False):
    series: str | int | None = None
    labels: dict[str, Any] | None = None
    timestamp: Any = None
    value: Any = msgspec.UNSET
    values: dict[str, Any] | None = None
    type: Any = None


class _UsualPoint(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    series: str
    value: float
    labels: dict[str, str] = {}
    timestamp: int | float | str | None = None


class _Template(_UsualPoint, forbid_unknown_fields=True, gc=False):
    type: str = ""


_UNSTATED = Kind.UNSTATED
_decode_usual = msgspec.json.Decoder(_UsualPoint).decode
_decode_template = msgspec.json.Decoder(_Template).decode


def read_usual(data: bytes, record: Record, rows: Rows) -> bool:
    """A short cut for the commonest message: one well-formed value of a known series."""
    if record.headers and schema_id_in_header(record):
        return False
    try:
        point = _decode_usual(data)
        source = rows.known[point.series, "", _UNSTATED, *point.labels.items()]
        rows.time.append(read_time(point.timestamp, record))
    except (ValueError, KeyError, UnreadableError):
        return False
    rows.index.append(source)
    rows.value.append(point.value)
    return True


def learn_template(template: bytes, rows: Rows) -> int:
    """The series of a usual message, or -1."""
    try:
        point = _decode_template(template)
        rows.start_message(len(template))
        labels, kind = sorted_labels(point.labels.items()), KINDS.get(point.type, _UNSTATED)
        return rows.learn(template, point.series, labels, kind)
    except BAD_INPUT:
        return -1


def recognises(document: dict[str, Any]) -> bool:
    """Whether it is our point, with no further field that may hold its name, a label or its time."""
    if "value" not in document and not isinstance(document.get("values"), dict):
        return False
    for key in document.keys() - KEYS:
        if "timestamp" not in document and is_time_field(key):
            return False
        if "labels" not in document and is_label_field(key):
            return False
        if "series" not in document and isinstance(document[key], str | dict):
            return False
    return True


def read(document: object, record: Record, rows: Rows) -> None:
    point = msgspec.convert(document, _Point)
    if point.values is not None and point.value not in (None, msgspec.UNSET):
        raise UnreadableError("bad_field", "the point has both `value` and `values`; keep one")
    if not point.values and point.value is msgspec.UNSET:
        raise UnreadableError("no_value", "the point has no value; give it `value` or `values`")
    name = default_name(record) if point.series in (None, "") else str(point.series)
    time = read_time(point.timestamp, record)
    kind = KINDS.get(point.type, Kind.UNSTATED) if isinstance(point.type, str) else Kind.UNSTATED
    if point.values:
        add_channels(rows, name, point.labels or {}, time, point.values, kind)
    else:
        rows.add(rows.source(name, point.labels or {}, kind), time, read_number(point.value))


def add_channels(
    rows: Rows, name: str, labels: dict[str, Any], time: int, values: dict[str, Any], kind: Kind
) -> None:
    """Adds all channels of a point, or none."""
    if len(values) > MAX_CHANNELS:
        raise UnreadableError(
            "too_many_channels",
            f"{quote(name)} has {len(values):,} channels, over the limit of {MAX_CHANNELS}; split the series",
        )
    numbers = [read_number(value) for value in values.values()]
    sources = [rows.source(name, labels, kind, channel) for channel in values]
    rows.further += range(len(rows.time) + 1, len(rows.time) + len(sources))
    rows.index += sources
    rows.value += numbers
    rows.time += [time] * len(sources)


def default_name(record: Record) -> str:
    if not record.key:
        return record.topic
    with suppress(UnicodeError):
        if record.key[0]:  # A zero begins an Avro or an integer key.
            return record.key[: 4 * MAX_TEXT + 4].decode()  # Enough to be refused as too long.
    raise UnreadableError("no_name", "the point names no series, and the message's key is not text; name it")

"""Our own JSON points."""

from collections.abc import Hashable
from typing import Any

import msgspec

from streamdetect.adapters.formats.messages import Record, UnreadableError, quote
from streamdetect.adapters.formats.rows import Rows, read_number, sorted_labels
from streamdetect.adapters.formats.times import read_time
from streamdetect.domain.points import MAX_CHANNELS, Kind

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


_UNSTATED = Kind.UNSTATED
_decode_usual = msgspec.json.Decoder(_UsualPoint).decode


def read_usual(data: bytes, record: Record, rows: Rows) -> bool:
    """A short cut for the commonest message: one well-formed value of a known series."""
    try:
        point = _decode_usual(data)
        source = rows.known[point.series, "", _UNSTATED, *point.labels.items()]
        rows.time.append(read_time(point.timestamp, record))
    except (ValueError, KeyError, UnreadableError):
        return False
    rows.index.append(source)
    rows.value.append(point.value)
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
    add_point(rows, name, point.labels or {}, time, point.values or {"": point.value}, kind)


def add_point(
    rows: Rows, name: str, labels: dict[str, Any], time: int, values: dict[str, Any], kind: Kind
) -> None:
    """Adds all channels of a point, or none."""
    if len(values) > MAX_CHANNELS:
        raise UnreadableError(
            "too_many_channels",
            f"{quote(name)} has {len(values):,} channels, over the limit of {MAX_CHANNELS}; split the series",
        )
    # Only text makes a sound key: 1, 1.0 and true are equal in Python, and a list has no hash.
    pairs = tuple(labels.items())
    for value in labels.values():
        if type(value) is not str:
            pairs = sorted_labels(pairs)
            break
    sources, numbers = [], []
    for channel, value in values.items():
        numbers.append(value if type(value) is float else read_number(value))
        key: Hashable = (name, channel, kind, *pairs)
        source = rows.known.get(key)
        if source is None:
            source = rows.learn(key, name, sorted_labels(pairs), kind, channel)
        sources.append(source)
    if len(sources) > 1:
        rows.further += range(len(rows.time) + 1, len(rows.time) + len(sources))
    rows.index += sources
    rows.value += numbers
    rows.time += [time] * len(sources)


def default_name(record: Record) -> str:
    try:
        return record.key.decode() if record.key else record.topic
    except UnicodeError:
        raise UnreadableError(
            "no_name", "the point names no series, and the message's key is not text; name the series"
        ) from None

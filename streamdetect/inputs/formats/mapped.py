"""Any JSON or Avro record, read by the user's mapping."""

from itertools import islice
from operator import itemgetter
from typing import Any

from streamdetect.config.input import Mapping
from streamdetect.inputs.formats import connect
from streamdetect.inputs.formats.messages import Record, UnreadableError, quote
from streamdetect.inputs.formats.native import add_channels, default_name
from streamdetect.inputs.formats.rows import Rows
from streamdetect.inputs.formats.times import read_time
from streamdetect.inputs.formats.values import as_text, read_number
from streamdetect.types.points import Kind

_MISSING: Any = object()
_UNSTATED = Kind.UNSTATED


class MappedReader:
    def __init__(self, mapping: Mapping) -> None:
        self._mapping = mapping
        self._numbers = (mapping.value,) if mapping.value else mapping.values
        self._value = mapping.value
        naming = [mapping.series, *mapping.labels] if mapping.series else mapping.labels
        is_usual = mapping.value and mapping.timestamp and (mapping.series or mapping.name)
        self._fields = itemgetter(mapping.value, mapping.timestamp, *naming) if is_usual else None

    def recognises(self, document: dict[str, Any]) -> bool:
        return self._value in document or any(_find(document, path) is not _MISSING for path in self._numbers)

    def read(self, document: Any, record: Record, rows: Rows) -> None:
        """A flat record of a known series takes a short cut."""
        try:
            found = self._fields(document) if self._fields else ()
            source = rows.known.get(key := (None, found[2:]))
        except (KeyError, TypeError):
            found, source = (), None
        if source is not None and found and type(found[0]) is float:
            rows.time.append(read_time(found[1], record))
            rows.index.append(source)
            rows.value.append(found[0])
            return
        self._read_any(document, record, rows)
        if found and source is None and all(type(text) is str for text in found[2:]):
            rows.also_known_as(key)

    def _read_any(self, document: Any, record: Record, rows: Rows) -> None:
        mapping = self._mapping
        if mapping.series:
            name = _require(document, mapping.series, "series")
            if type(name) is not str:
                name = "" if name is None else as_text(name)
        else:
            name = mapping.name or connect.unwrap_key(default_name(record))
        time = read_time(mapping.timestamp and _require(document, mapping.timestamp, "timestamp"), record)
        labels: dict[str, Any] = {}
        for path in mapping.labels:
            found = document[path] if path in document else _find(document, path)
            if type(found) is dict:
                for key, text in found.items():
                    labels[f"{path}.{key}" if key in labels or key in mapping.labels else key] = text
            elif found is not _MISSING:
                labels[path] = found
        if mapping.value:
            value = _require(document, mapping.value, "value")
            number = value if type(value) is float else read_number(_flag_as_number(value))
            rows.add(rows.source(name, labels, _UNSTATED), time, number)
        else:
            add_channels(rows, name, labels, time, self._channels(document), _UNSTATED)

    def _channels(self, document: Any) -> dict[str, Any]:
        channels: dict[str, Any] = {}
        for path in self._numbers:
            found = _find(document, path)
            if type(found) is dict:
                channels |= {f"{path}.{key}": _flag_as_number(value) for key, value in found.items()}
            elif found is not _MISSING:
                channels[path] = _flag_as_number(found)
        if not channels:
            raise _missing(document, self._numbers[0], "values")
        return channels


def _flag_as_number(value: object) -> object:
    return float(value) if type(value) is bool else value


def _find(node: Any, path: str) -> Any:
    """A dot in the path can be part of a key, as in `host.name`, or step into an object or a list."""
    if type(node) is dict:
        if path in node:
            return node[path]
        dot = -1
        while (dot := path.find(".", dot + 1)) >= 0:
            if path[:dot] in node and (found := _find(node[path[:dot]], path[dot + 1 :])) is not _MISSING:
                return found
    elif type(node) is list:
        place, _, rest = path.partition(".")
        if place.isdecimal() and int(place) < len(node):
            return _find(node[int(place)], rest) if rest else node[int(place)]
    return _MISSING


def _require(document: Any, path: str, setting: str) -> Any:
    found = document[path] if path in document else _find(document, path)
    if found is _MISSING:
        raise _missing(document, path, setting)
    return found


def _missing(document: Any, path: str, setting: str) -> UnreadableError:
    present = list(islice(document, 7))
    return UnreadableError(
        "missing_field",
        f"the message has no field {path!r}, only {quote(present)}; check input.mapping.{setting}",
    )

"""Any JSON or Avro record, read by the user's mapping."""

from collections.abc import Iterator
from itertools import islice
from operator import itemgetter
from typing import Any

from streamdetect.config.input import Mapping
from streamdetect.inputs.formats import connect
from streamdetect.inputs.formats.limits import MAX_POINTS
from streamdetect.inputs.formats.messages import Record, UnreadableError, quote
from streamdetect.inputs.formats.native import add_channels, default_name
from streamdetect.inputs.formats.rows import Rows
from streamdetect.inputs.formats.times import read_time
from streamdetect.inputs.formats.values import as_text, leaves, read_number
from streamdetect.types.points import Kind

Place = tuple[str | int, ...]

_MISSING: Any = object()
_UNSTATED = Kind.UNSTATED


class MappedReader:
    def __init__(self, mapping: Mapping) -> None:
        self._mapping = mapping
        self._numbers = (mapping.value,) if mapping.value else mapping.values
        self._value = mapping.value
        self._steps = self._numbers[0].split(".*")[
            :-1
        ]  # The ways to the lists and objects that `*` runs through.
        naming = [mapping.series, *mapping.labels] if mapping.series else mapping.labels
        is_usual = mapping.value and mapping.timestamp and (mapping.series or mapping.name)
        self._fields = itemgetter(mapping.value, mapping.timestamp, *naming) if is_usual else None

    def recognises(self, document: dict[str, Any]) -> bool:
        if self._value in document:
            return True
        return any(_find(document, path.partition(".*")[0]) is not _MISSING for path in self._numbers)

    def read(self, document: Any, record: Record, rows: Rows) -> None:
        """A flat record of a known series takes a short cut."""
        if self._steps:
            if (outer := _find(document, self._steps[0])) is _MISSING or type(outer) not in (list, dict):
                raise _missing(document, self._steps[0], "value")
            places = list(islice(_places(document, self._steps), 4 * MAX_POINTS + 4))
            return rows.read_each(
                places, lambda place, *_: self._read_any(document, record, rows, place), record
            )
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

    def _read_any(self, document: Any, record: Record, rows: Rows, place: Place = ()) -> None:
        """`place` has a key for each `*`."""
        mapping = self._mapping
        if mapping.series:
            name = _require(document, mapping.series, "series", place)
            if type(name) is not str:
                name = "" if name is None else as_text(name)
        else:
            name = mapping.name or connect.unwrap_key(default_name(record))
        time = read_time(
            mapping.timestamp and _require(document, mapping.timestamp, "timestamp", place), record
        )
        # Where nothing else tells the elements apart, their place does.
        told = (
            max(path.count(".*") for path in (mapping.series or "", mapping.timestamp or "", *mapping.labels))
            if place
            else 0
        )
        labels: dict[str, Any] = {
            self._steps[at].lstrip(".") or f"level_{at}": key
            for at, key in enumerate(place)
            if at >= told or type(key) is str
        }
        for path in mapping.labels:
            found = document[path] if path in document else _find(document, path, place)
            if type(found) is dict:
                for key, text in found.items():
                    labels[f"{path}.{key}" if key in labels or key in mapping.labels else key] = text
            elif found is not _MISSING:
                labels[_inner(path)] = found
        if mapping.value:
            value = _require(document, mapping.value, "value", place)
            number = value if type(value) is float else read_number(_flag_as_number(value))
            rows.add(rows.source(name, labels, _UNSTATED), time, number)
        else:
            add_channels(rows, name, labels, time, self._channels(document, place), _UNSTATED)

    def _channels(self, document: Any, place: Place) -> dict[str, Any]:
        channels: dict[str, Any] = {}
        for path in self._numbers:
            found = _find(document, path, place)
            if type(found) in (dict, list):
                inner = islice(leaves(found, _inner(path) + ".", into_lists=True), MAX_POINTS)
                channels |= {key: _flag_as_number(value) for key, value in inner}
            elif found is not _MISSING:
                channels[_inner(path)] = _flag_as_number(found)
        if not channels:
            raise _missing(document, self._numbers[0], "values")
        return channels


def _flag_as_number(value: object) -> object:
    return float(value) if type(value) is bool else value


def _inner(path: str) -> str:
    return path.rpartition(".*.")[2].removesuffix(".*")


def _places(node: Any, steps: list[str]) -> Iterator[Place]:
    if not steps:
        yield ()
        return
    found = _find(node, path) if (path := steps[0].removeprefix(".")) else node
    for key in found if type(found) is dict else range(len(found)) if type(found) is list else ():
        yield from ((key, *rest) for rest in _places(found[key], steps[1:]))


def _find(node: Any, path: str, place: Place = ()) -> Any:
    """A dot in the path can be part of a key, as in `host.name`, or step into an object or a list."""
    if place and ".*" in path:
        outer, _, rest = path.partition(".*")
        found, key = _find(node, outer) if outer else node, place[0]
        has_it = (
            key in found
            if type(found) is dict
            else type(found) is list and type(key) is int and key < len(found)
        )
        if not has_it or not rest:
            return found[key] if has_it else _MISSING
        return _find(found[key], rest if rest.startswith(".*") else rest[1:], place[1:])
    if type(node) is dict:
        if path in node:
            return node[path]
        dot = -1
        while (dot := path.find(".", dot + 1)) >= 0:
            if path[:dot] in node and (found := _find(node[path[:dot]], path[dot + 1 :])) is not _MISSING:
                return found
    elif type(node) is list:
        step, _, rest = path.partition(".")
        if step.isdecimal() and int(step) < len(node):
            return _find(node[int(step)], rest) if rest else node[int(step)]
    return _MISSING


def _require(document: Any, path: str, setting: str, place: Place) -> Any:
    found = document[path] if path in document else _find(document, path, place)
    if found is _MISSING:
        raise _missing(document, path, setting)
    return found


def _missing(document: Any, path: str, setting: str) -> UnreadableError:
    present = list(islice(document, 7))
    return UnreadableError(
        "missing_field",
        f"the message has no field {path!r}, only {quote(present)}; check input.mapping.{setting}",
    )

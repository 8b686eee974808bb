"""A short cut for OTLP messages whose series are all known.

It reads an outline of the message, in which resources, scopes and attributes stay bytes. Those bytes are
the key of a series, and become one only after the full walk has read them without a problem.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from streamdetect.inputs.formats.messages import Record, UnreadableError, schema_id_in_header
from streamdetect.inputs.formats.otlp import Encoding, Walk
from streamdetect.inputs.formats.rows import SURELY_FEW, Rows

_LONGEST = 256 * 2**10


@dataclass(frozen=True, slots=True)
class KnownSeries:
    outline: Callable[[bytes], Sequence[Any]]  # A message's resources; none if it is not plainly OTLP.
    as_key: Callable[[Any], Hashable]
    encoding: Encoding

    def read(self, data: bytes, record: Record, rows: Rows) -> bool:
        found = self._walk(data, record)
        sources: list[Any] = [*map(rows.known.get, found.keys)]
        if not sources or None in sources:
            return False
        rows.index += sources
        rows.time += found.times
        rows.value += found.values
        return True

    def remember(self, data: bytes, record: Record, rows: Rows) -> None:
        """To be called when the full walk has just read `data`."""
        rows.alias(self._walk(data, record).keys, len(data))
        rows.short_cut = self.read

    def _walk(self, data: bytes, record: Record) -> "_Outline":
        """Finds no keys where the full walk might have something to say."""
        found = _Outline(self.encoding, self.as_key)
        try:
            if len(data) <= _LONGEST and not (record.headers and schema_id_in_header(record)):
                found.read_each(self.outline(data), found.resource, record)
        except UnreadableError:
            found.keys = []
        if len(found.keys) > SURELY_FEW:
            found.keys = []
        return found


class _Outline(Walk):
    """The walk with keys for series. It stands in for its own `Rows`, and ends at the first problem."""

    def __init__(self, encoding: Encoding, as_key: Callable[[Any], Hashable]) -> None:
        self._which, self._has_sum, self._as_key = encoding.which, encoding.has_sum, as_key
        self.keys: list[Hashable] = []
        self.times: list[int] = []
        self.values: list[float] = []

    def read_each(self, parts: Sequence[Any], read: Callable[..., None], record: Record) -> None:
        if not parts:
            raise UnreadableError("no_value", "a part of the OTLP message is empty")
        for part in parts[:]:
            read(part, record, self)

    def add(self, key: Hashable, time: int, value: float) -> None:
        self.keys.append(key)
        self.times.append(time)
        self.values.append(value)

    def _enter_resource(self, resource: Any, rows: Rows) -> None:
        self._host = self._as_key(resource)

    def _enter_scope(self, scope: Any, rows: Rows) -> None:
        self._library = self._as_key(scope)

    def _source(self, name: str, point: Any, rows: Rows) -> Any:
        return self._host, self._library, name, self._kind, self._as_key(point.attributes)

"""A short cut for OTLP messages whose series are all known.

It reads an outline of the message, in which resources, scopes and attributes stay bytes. Those bytes are
the key of a series, and become one only after the full walk has read them without a problem.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from math import nan
from typing import Any

from streamdetect.inputs.formats.messages import Record, UnreadableError, schema_id_in_header
from streamdetect.inputs.formats.otlp import NO_RECORDED_VALUE, kind_of
from streamdetect.inputs.formats.rows import SURELY_FEW, Rows
from streamdetect.inputs.formats.times import read_nanos
from streamdetect.inputs.formats.values import read_number

_LONGEST = 256 * 2**10


@dataclass(frozen=True, slots=True)
class KnownSeries:
    outline: Callable[[bytes], Sequence[Any]]  # A message's resources; none if it is not plainly OTLP.
    as_key: Callable[[Any], Hashable]
    which: Callable[[Any, str], str | None]
    has_sum: Callable[[Any], bool]

    def read(self, data: bytes, record: Record, rows: Rows) -> bool:
        keys, times, values = self._columns(data, record)
        sources: list[Any] = [*map(rows.known.get, keys)]
        if not sources or None in sources:
            return False
        rows.index += sources
        rows.time += times
        rows.value += values
        return True

    def remember(self, data: bytes, record: Record, rows: Rows) -> None:
        """To be called when the full walk has just read `data`."""
        rows.alias(self._columns(data, record)[0], len(data))
        rows.short_cut = self.read

    def _columns(self, data: bytes, record: Record) -> tuple[list[Hashable], list[int], list[float]]:
        """Empty where the full walk might have something to say, as about a part that holds no point."""
        as_key, which = self.as_key, self.which
        keys: list[Hashable] = []
        times, values = [], []
        if len(data) > _LONGEST or (record.headers and schema_id_in_header(record)):
            return _NOTHING
        try:
            for resource in self.outline(data):
                host = as_key(resource.resource)
                for scope in resource.scope_metrics[:] or _give_up():
                    library = as_key(scope.scope)
                    for metric in scope.metrics[:] or _give_up():
                        shape = which(metric, "data") or _give_up()
                        content = getattr(metric, shape)
                        name, kind = metric.name, kind_of(shape, content)
                        for point in content.data_points[:] or _give_up():
                            key = (host, library, name, kind, as_key(point.attributes))
                            time = read_nanos(point.time_unix_nano, record)
                            absent = point.flags & NO_RECORDED_VALUE
                            times.append(time)
                            if shape == "gauge" or shape == "sum":
                                field = which(point, "value") or _give_up()
                                keys.append(key)
                                values.append(nan if absent else read_number(getattr(point, field)))
                                continue
                            keys.append((key, "count"))
                            values.append(nan if absent else read_number(point.count))
                            if shape == "summary" or self.has_sum(point):
                                keys.append((key, "sum"))
                                times.append(time)
                                values.append(nan if absent else read_number(point.sum or 0))
        except UnreadableError:
            return _NOTHING
        return (keys, times, values) if len(keys) <= SURELY_FEW else _NOTHING


_NOTHING: tuple[list[Hashable], list[int], list[float]] = [], [], []


def _give_up() -> Any:
    raise UnreadableError("no_value", "a part of the OTLP message is empty")

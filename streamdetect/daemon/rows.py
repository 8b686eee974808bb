"""Points on their way from the input to the points topic, and back into a Batch."""

from collections.abc import Callable, Iterator, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamdetect.daemon.records import Points, pack
from streamdetect.types.points import Batch, Kind, Labels, Source

_ROWS_PER_RECORD = 16_384
_BYTES_PER_RECORD = 768 << 10
_MOST_REMEMBERED = 500_000
_HASH_BYTES = 16
_NO_HASHES = bytes(_HASH_BYTES)

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class Rows(NamedTuple):
    """Columns with a row for each value. Within a lane, rows are in the order of their offsets."""

    lane: NDArray[np.int64]  # Which input partition.
    offset: NDArray[np.int64]
    place: NDArray[np.int64]  # Which row of its message.
    sent: NDArray[np.int64]  # Kafka's timestamp.
    series: NDArray[np.uint64]  # A hash, which also chooses the partition.
    source: NDArray[np.uint64]  # A hash.
    name: NDArray[np.object_]  # The source, as `name_source` writes it.
    time: NDArray[np.int64]
    value: NDArray[np.float64]
    first: NDArray[np.bool_]

    @property
    def size(self) -> int:
        return len(self.time)

    def take(self, rows: slice | NDArray[Any]) -> "Rows":
        if isinstance(rows, np.ndarray) and rows.dtype == np.bool_:
            rows = np.flatnonzero(rows)  # Once, and not for each column.
        return Rows._make(column[rows] for column in self)

    @staticmethod
    def join(pieces: Sequence["Rows"]) -> "Rows":
        return pieces[0] if len(pieces) == 1 else Rows._make(map(np.concatenate, zip(*pieces, strict=True)))


def rows_by_number(numbers: NDArray[np.integer], count: int) -> list[NDArray[np.intp]]:
    """The rows that hold 0, those that hold 1, and so on, in a time that does not grow with `count`."""
    small = numbers.astype(np.min_scalar_type(count))  # Up to 16 bits, numpy sorts by radix.
    return np.split(np.argsort(small, kind="stable"), np.bincount(small, minlength=count).cumsum()[:-1])


def places_in_runs(keys: NDArray[np.int64]) -> NDArray[np.int64]:
    """Number each run of equal keys from 0."""
    row = np.arange(len(keys))
    return row - np.maximum.accumulate(np.where(np.diff(keys, prepend=-1) != 0, row, 0))


class Memo(dict[_Key, _Value]):
    """Results by argument. A hit runs no Python code."""

    def __init__(self, compute: Callable[[_Key], _Value]) -> None:
        self._compute = compute
        self._older: dict[_Key, _Value] = {}
        self._computed = 0

    def __missing__(self, key: _Key) -> _Value:
        if len(self) >= _MOST_REMEMBERED:
            self._older = {}
            self.clear()
        if (value := self._older.pop(key, None)) is None:
            value = self._compute(key)
            self._computed += 1
        self[key] = value
        return value

    def age(self) -> None:
        """Call now and then. Keys that have gone are forgotten as new ones come; the others cost nothing."""
        if 4 * self._computed > len(self):
            self._older, self._computed = self.copy(), 0
            self.clear()


def name_source(source: Source) -> bytes:
    """The hash of the series, the hash of the source, and the source itself."""
    encoded = msgspec.msgpack.encode((source.name, source.labels, source.channel, source.kind))
    series = blake2b(source.series.encode(), digest_size=8).digest()
    return series + blake2b(encoded, digest_size=8).digest() + encoded


def hashes_of(names: list[bytes]) -> NDArray[np.uint64]:
    """A row for each name: its series' hash and its own."""
    return np.array(names, dtype=f"S{_HASH_BYTES}").view("<u8").reshape(-1, 2)


_SOURCE_FIELDS = msgspec.msgpack.Decoder(tuple[str, Labels, str, Kind])


def read_source(name: bytes) -> Source:
    return Source(*_SOURCE_FIELDS.decode(name[_HASH_BYTES:]))


def pack_rows(rows: Rows, now: int, publish_from: int | None, first_start: int) -> Iterator[bytes]:
    """Records that each fit a Kafka message, and that part no point's channels."""
    if rows.size <= _ROWS_PER_RECORD:
        examples, index = _first_of_each(rows.source)
        columns = index.astype("<i4"), rows.time.astype("<i8"), rows.value.astype("<f8"), rows.first
        # No reader needs the hashes, and they would be half of a record in which each series comes once.
        names = [_NO_HASHES + name[_HASH_BYTES:] for name in rows.name[examples].tolist()]
        places, times, values, firsts = (column.tobytes() for column in columns)
        points = Points(now, publish_from, names, places, times, values, firsts)
        if (old := (rows.sent >= 0) & (rows.sent < first_start // 1000)).any():
            points.first_start = first_start
            has_new = np.bincount(index[~old], minlength=len(names))
            points.history = np.flatnonzero(has_new == 0).astype("<i4").tobytes()
        packed = pack(points)
        if len(packed) <= _BYTES_PER_RECORD or not rows.first[1:].any():
            yield packed
            return
    starts = np.flatnonzero(rows.first)
    middle = starts[len(starts) // 2]
    yield from pack_rows(rows.take(slice(middle)), now, publish_from, first_start)
    yield from pack_rows(rows.take(slice(middle, None)), now, publish_from, first_start)


def _first_of_each(keys: NDArray[np.uint64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first row of each key, in order of arrival, and each row's place among those."""
    distinct, group = np.unique(keys, return_inverse=True)
    firsts = np.full(len(distinct), len(keys))
    np.minimum.at(firsts, group, np.arange(len(keys)))
    is_first = np.zeros(len(keys), np.bool_)
    is_first[firsts] = True
    return np.flatnonzero(is_first), (is_first.cumsum() - 1)[firsts[group]]


def to_batch(points: Points, sources: Memo[bytes, Source]) -> Batch:
    # Copies, because the kernels are compiled for writable arrays.
    return Batch(
        list(map(sources.__getitem__, points.sources)),
        np.frombuffer(points.index, "<i4").astype(np.int64),
        np.frombuffer(points.time, "<i8").astype(np.int64),
        np.frombuffer(points.value, "<f8").astype(np.float64),
        np.frombuffer(points.first, np.bool_).copy(),
    )

"""Points on their way from the input to the points topic, and back into a Batch."""

from collections.abc import Callable, Iterator, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamdetect.daemon.records import Points, pack
from streamdetect.domain.points import Batch, Kind, Labels, Source

_ROWS_PER_RECORD = 16_384
_BYTES_PER_RECORD = 768 << 10
_MOST_REMEMBERED = 500_000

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
        return Rows._make(column[rows] for column in self)

    @staticmethod
    def join(pieces: Sequence["Rows"]) -> "Rows":
        return pieces[0] if len(pieces) == 1 else Rows._make(map(np.concatenate, zip(*pieces, strict=True)))


def places_in_runs(keys: NDArray[np.int64]) -> NDArray[np.int64]:
    """Number each run of equal keys from 0."""
    row = np.arange(len(keys))
    return row - np.maximum.accumulate(np.where(np.diff(keys, prepend=-1) != 0, row, 0))


class Memo(dict[_Key, _Value]):
    """Results by argument. A hit runs no Python code."""

    def __init__(self, compute: Callable[[_Key], _Value]) -> None:
        self._compute = compute

    def __missing__(self, key: _Key) -> _Value:
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        self[key] = value = self._compute(key)
        return value


def name_source(source: Source) -> bytes:
    """The hash of the series, the hash of the source, and the source itself."""
    encoded = msgspec.msgpack.encode((source.name, source.labels, source.channel, source.kind))
    series = blake2b(source.series.encode(), digest_size=8).digest()
    return series + blake2b(encoded, digest_size=8).digest() + encoded


def hashes_of(names: list[bytes]) -> NDArray[np.uint64]:
    """A row for each name: its series' hash and its own."""
    return np.array(names, dtype="S16").view("<u8").reshape(-1, 2)


_SOURCE_FIELDS = msgspec.msgpack.Decoder(tuple[str, Labels, str, Kind])


def read_source(name: bytes) -> Source:
    return Source(*_SOURCE_FIELDS.decode(name[16:]))


def pack_rows(rows: Rows, now: int, publish_from: int | None, first_start: int) -> Iterator[bytes]:
    """Records that each fit a Kafka message, and that part no point's channels."""
    if rows.size <= _ROWS_PER_RECORD:
        _, examples, index = np.unique(rows.source, return_index=True, return_inverse=True)
        columns = index.astype("<i4"), rows.time.astype("<i8"), rows.value.astype("<f8"), rows.first
        names: list[Any] = rows.name[examples].tolist()
        places, times, values, firsts = (column.tobytes() for column in columns)
        points = Points(now, publish_from, names, places, times, values, firsts)
        if (old := (rows.sent >= 0) & (rows.sent < first_start // 1000)).any():
            points.first_start = first_start
            points.history = np.setdiff1d(index, index[~old]).astype("<i4").tobytes()
        packed = pack(points)
        if len(packed) <= _BYTES_PER_RECORD or not rows.first[1:].any():
            yield packed
            return
    starts = np.flatnonzero(rows.first)
    middle = starts[len(starts) // 2]
    yield from pack_rows(rows.take(slice(middle)), now, publish_from, first_start)
    yield from pack_rows(rows.take(slice(middle, None)), now, publish_from, first_start)


def to_batch(points: Points, sources: Memo[bytes, Source]) -> Batch:
    # Copies, because the kernels are compiled for writable arrays.
    return Batch(
        list(map(sources.__getitem__, points.sources)),
        np.frombuffer(points.index, "<i4").astype(np.int64),
        np.frombuffer(points.time, "<i8").astype(np.int64),
        np.frombuffer(points.value, "<f8").astype(np.float64),
        np.frombuffer(points.first, np.bool_).copy(),
    )

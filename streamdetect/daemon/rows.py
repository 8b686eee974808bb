"""Points on their way from the input to the points topic, and back into a Batch."""

from collections.abc import Callable, Iterator, Sequence
from hashlib import blake2b
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from streamdetect.daemon.records import Columns, Input, pack
from streamdetect.inputs.spans import first_of_each
from streamdetect.types.points import MAX_CHANNELS, Batch, Kind, Labels, Source

_ROWS_PER_RECORD = 16_384
_BYTES_PER_RECORD = 768 << 10
_MOST_REMEMBERED = 500_000
_HASH_BYTES = 16
_STORED = "<i8", "<f8", "?", "<i8", "<i8", "<i8"  # The leading columns of `Rows`.

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class Rows(NamedTuple):
    """Columns with a row for each value. Those of one input partition are in the order of their offsets."""

    time: NDArray[np.int64]
    value: NDArray[np.float64]
    first: NDArray[np.bool_]
    partition: NDArray[np.int64]  # A hash of the input partition.
    sent: NDArray[np.int64]  # Kafka's timestamp.
    clock: NDArray[np.int64]  # About the same, but in order, as `pacing.py` gives it.
    series: NDArray[np.uint64]  # The hash of its home, which is mostly its id.
    source: NDArray[np.uint64]  # A hash.
    name: NDArray[np.object_]  # The source: as `name_source` writes it, or in a shard the Source itself.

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


def hash_of(home: str) -> int:
    """It picks the shard, so another would part series from their models."""
    return int.from_bytes(blake2b(home.encode(), digest_size=8).digest(), "little")


def encode_source(source: Source) -> bytes:
    return msgspec.msgpack.encode((source.name, source.labels, source.channel, source.kind))


def name_source(source: Source, home: str) -> bytes:
    """The hash of its home, its own hash, and the source itself."""
    encoded = encode_source(source)
    return hash_of(home).to_bytes(8, "little") + blake2b(encoded, digest_size=8).digest() + encoded


def hashes_of(names: list[bytes]) -> NDArray[np.uint64]:
    """A row for each name: its home's hash and its own."""
    return np.array(names, dtype=f"S{_HASH_BYTES}").view("<u8").reshape(-1, 2)


_SOURCE_FIELDS = msgspec.msgpack.Decoder(tuple[str, Labels, str, Kind])


def read_source(encoded: bytes) -> Source:
    return Source(*_SOURCE_FIELDS.decode(encoded))


def without_hashes(name: bytes) -> bytes:
    return name[_HASH_BYTES:]


def to_columns(rows: Rows, encode: Callable[[Any], bytes] = without_hashes) -> Columns:
    examples, index = first_of_each(rows.source)
    arrays = (column.astype(kind, copy=False).tobytes() for column, kind in zip(rows, _STORED, strict=False))
    return Columns(list(map(encode, rows.name[examples].tolist())), index.astype("<i4").tobytes(), *arrays)


def to_batch(columns: Columns, sources: Memo[bytes, Source]) -> Batch:
    # Copies, because the kernels are compiled for writable arrays.
    return Batch(
        list(map(sources.__getitem__, columns.sources)),
        np.frombuffer(columns.index, "<i4").astype(np.int64),
        np.frombuffer(columns.time, "<i8").astype(np.int64),
        np.frombuffer(columns.value, "<f8").astype(np.float64),
        np.frombuffer(columns.first, np.bool_).copy(),
    )


def to_rows(columns: Columns, batch: Batch, series: NDArray[np.uint64]) -> Rows:
    source = np.fromiter(map(hash, batch.sources), np.int64).view(np.uint64)[batch.index]
    partition, sent, clock = (
        np.frombuffer(column, "<i8") for column in (columns.partition, columns.sent, columns.clock)
    )
    name = np.fromiter(batch.sources, object, len(batch.sources))[batch.index]
    return Rows(batch.time, batch.value, batch.first, partition, sent, clock, series, source, name)


def batch_of(rows: Rows) -> Batch:
    examples, index = first_of_each(rows.source)
    return Batch(rows.name[examples].tolist(), index, rows.time, rows.value, rows.first)


def slices(rows: Rows, most: int = _ROWS_PER_RECORD) -> Iterator[Rows]:
    """Pieces of about this many rows, which part no point's channels."""
    if rows.size <= most:
        return iter([rows] * bool(rows.size))
    starts = np.flatnonzero(rows.first)
    cuts = np.unique(starts[np.searchsorted(starts, np.arange(0, rows.size, most), "right") - 1]).tolist()
    return (rows.take(slice(start, end)) for start, end in pairwise([*cuts, rows.size]))


def pack_rows(rows: Rows, envelope: Input) -> Iterator[bytes]:
    """Records that each fit a Kafka message. The last carries the envelope's progress."""
    pieces = list(slices(rows))[::-1]
    while pieces:
        piece = pieces.pop()
        packed = pack(
            replace(envelope, columns=to_columns(piece), progress=None if pieces else envelope.progress)
        )
        if len(packed) <= _BYTES_PER_RECORD or not piece.first[1:].any():
            yield packed
        else:
            starts = np.flatnonzero(piece.first)
            middle = starts[len(starts) // 2]
            pieces += piece.take(slice(middle, None)), piece.take(slice(middle))


def oversized(rows: Rows, longest_name: int) -> Iterator[slice]:
    """The points that would not fit a record even alone."""
    if longest_name * MAX_CHANNELS > _BYTES_PER_RECORD:
        for start, end in pairwise([*np.flatnonzero(rows.first).tolist(), rows.size]):
            point = slice(start, end)
            might = (end - start) * longest_name > _BYTES_PER_RECORD
            if might and len(pack(to_columns(rows.take(point)))) > _BYTES_PER_RECORD:
                yield point

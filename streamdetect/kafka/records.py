"""Records as they were fetched: one buffer, and a table of places. A record becomes an object on request."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, chain
from typing import Any

import numpy as np
from kafka.record.util import decode_varint
from numpy.typing import NDArray

from streamdetect.kafka.fields import HEADERS, TIMESTAMP, VALUE
from streamdetect.kafka.port import Partition, Record, Stored

_MOST_HEADERS = 1_000


class Records(Sequence[Record]):
    """Of one partition. `fields.py` has the rows of the table."""

    def __init__(self, partition: Partition, data: bytes, table: NDArray[np.int64]) -> None:
        self.partition, self.data, self.table = partition, data, table

    def __len__(self) -> int:
        return len(self.table.T)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice | np.ndarray):
            return Records(self.partition, self.data, self.table[:, place])
        return self._record(*self.table[:, place].tolist())

    def __iter__(self) -> Iterator[Record]:
        return map(self._record, *self.table.tolist())

    def _record(
        self, offset: int, time: int, key: int, key_end: int, value: int, end: int, at: int
    ) -> Stored:
        data, (topic, number) = self.data, self.partition
        return Stored(
            topic,
            number,
            offset,
            time,
            None if key < 0 else data[key:key_end],
            None if value < 0 else data[value:end],
            _headers(data, at) if at else (),
        )


class Polled(Sequence[Record]):
    """The records of several partitions, one after another."""

    def __init__(self, pieces: Sequence[Sequence[Record]]) -> None:
        self._pieces, self._starts = pieces, [0, *accumulate(map(len, pieces))]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, place: Any) -> Any:
        piece = bisect_right(self._starts, place) - 1
        return self._pieces[piece][place - self._starts[piece]]

    def __iter__(self) -> Iterator[Record]:
        return chain.from_iterable(self._pieces)

    def timestamps(self) -> NDArray[np.int64]:
        columns = [
            piece.table[TIMESTAMP] if isinstance(piece, Records) else [each.timestamp for each in piece]
            for piece in self._pieces
        ]
        return np.concatenate(columns)

    def with_header(self, name: str) -> NDArray[np.bool_]:
        found = np.zeros(len(self), np.bool_)
        for start, piece in zip(self._starts, self._pieces, strict=False):
            if not isinstance(piece, Records) or (piece.table[HEADERS].any() and name.encode() in piece.data):
                found[start : start + len(piece)] = [name in dict(each.headers) for each in piece]
        return found

    def values(self) -> tuple[bytes, NDArray[np.int64], NDArray[np.int64]]:
        """One buffer, and where each value starts and ends. That is nowhere if it was not fetched as one."""
        places, buffers, size = np.zeros((2, len(self)), np.int64), [], 0
        for start, piece in zip(self._starts, self._pieces, strict=False):
            if isinstance(piece, Records):
                places[:, start : start + len(piece)] = piece.table[VALUE:HEADERS] + size
                buffers.append(piece.data)
                size += len(piece.data)
        return b"".join(buffers), places[0], places[1]


def _headers(data: bytes, at: int) -> list[tuple[str, bytes]]:
    texts = []
    with suppress(IndexError, ValueError):  # Not every broker checks them.
        count, at = decode_varint(data, at)
        for _ in range(2 * min(count, _MOST_HEADERS)):
            length, at = decode_varint(data, at)
            texts.append(data[at : (at := at + max(length, 0))])
    return [(texts[n].decode(errors="replace"), texts[n + 1]) for n in range(0, len(texts) - 1, 2)]

"""Many short texts as places in one buffer, so that none of them costs a Python object."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamdetect.detector.jit import kernel
from streamdetect.types.recorded import Floats, Integers

# A smaller file is read without the kernels, so that a first try does not wait for the compiler.
WORTHWHILE_BYTES = 1_000_000

_SEED = hash(b"spans")  # Differs between processes, so that no input can be made to collide.
_MIX = 0x2545F4914F6CDD1D
_MINUS, _ZERO = b"-0"
_EXACT_DIGITS = 15


@dataclass(frozen=True, slots=True)
class Spans:
    data: bytes
    starts: Integers
    ends: Integers

    @staticmethod
    def of(texts: Sequence[bytes]) -> "Spans":
        edges = np.cumsum([0, *map(len, texts)])
        return Spans(b"".join(texts), edges[:-1], edges[1:])

    @staticmethod
    def split(data: bytes, marks: bytes) -> "Spans":
        """The texts that end in one of these bytes."""
        codes = np.frombuffer(data, np.uint8)
        ends = np.flatnonzero(reduce(np.logical_or, (codes == mark for mark in marks)))
        return Spans(data, np.append(0, ends + 1)[:-1], ends)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Spans":
        return Spans(self.data, self.starts[rows], self.ends[rows])

    def tolist(self) -> list[bytes]:
        return [*map(self.data.__getitem__, map(slice, self.starts.tolist(), self.ends.tolist()))]

    def joined(self, mark: bytes) -> bytes:
        """With one byte between each two."""
        out = np.full(int((self.ends - self.starts).sum()) + len(self), ord(mark), np.uint8)
        _join(*self.arrays(), out)
        return out[:-1].tobytes()

    def coded(self) -> tuple["Spans", Integers]:
        """The different texts in order of arrival, and each one's place among them."""
        firsts, codes = _coded(self.data, *self.arrays()[1:])
        return self[firsts], codes

    def decimals(self, mark: str = ".") -> Floats:
        """NaN for all but the likes of -12.5, with up to 15 digits. Those are exact after one division."""
        out = np.full(len(self), np.nan)
        _read_decimals(*self.arrays(), ord(mark), out)
        return out

    def arrays(self) -> tuple[NDArray[np.uint8], Integers, Integers]:
        """In one layout, so that a kernel is compiled once."""
        starts, ends = np.ascontiguousarray(self.starts), np.ascontiguousarray(self.ends)
        return np.frombuffer(self.data, np.uint8), starts, ends


def first_of_each(keys: NDArray[np.uint64]) -> tuple[Integers, Integers]:
    """The first row of each key, in order of arrival, and each row's place among those."""
    starts = np.arange(0, keys.nbytes, 8)
    return _coded(keys.tobytes(), starts, starts + 8)


def _coded(data: bytes, starts: Integers, ends: Integers) -> tuple[Integers, Integers]:
    words = np.ndarray(len(data) + 2, "<i8", data + bytes(9), strides=(1,))  # One from every byte on.
    table = np.zeros(2 << len(starts).bit_length(), np.int32)
    codes, firsts = np.empty_like(starts), np.empty_like(starts)
    return firsts[: _code(words, starts, ends, _SEED, table, codes, firsts)], codes


@kernel
def _join(data: NDArray[np.uint8], starts: Integers, ends: Integers, out: NDArray[np.uint8]) -> None:
    size = 0
    for row in range(starts.size):
        for at in range(starts[row], ends[row]):
            out[size] = data[at]
            size += 1
        size += 1


@kernel
def _read_decimals(data: NDArray[np.uint8], starts: Integers, ends: Integers, mark: int, out: Floats) -> None:
    for row in range(starts.size):
        is_negative = starts[row] < ends[row] and data[starts[row]] == _MINUS
        start, end = starts[row] + is_negative, ends[row]
        digits, scale, has_mark = 0, 1, False
        for at in range(start, min(end, start + _EXACT_DIGITS + 1)):
            digit = int(data[at]) - _ZERO
            if (
                0 <= digit <= 9
                and (digits or has_mark or at == start)
                and at - start < _EXACT_DIGITS + has_mark
            ):
                digits, scale = 10 * digits + digit, scale * (10 if has_mark else 1)
            elif data[at] == mark and start < at < end - 1 and not has_mark:
                has_mark = True
            else:
                break
            if at == end - 1 and (digits or not is_negative):
                out[row] = (-digits if is_negative else digits) / scale


@kernel
def _code(
    words: Integers,
    starts: Integers,
    ends: Integers,
    seed: int,
    table: Any,
    codes: Integers,
    firsts: Integers,
) -> int:
    """A hash table with open addressing, whose slots hold a code plus 1. Returns the number of codes."""
    count = 0
    for row in range(starts.size):
        start, length = starts[row], ends[row] - starts[row]
        whole, mask = length & ~7, (1 << 8 * (length & 7)) - 1
        tail = words[start + whole] & mask
        slot = (seed ^ tail) * _MIX + length
        for at in range(start, start + whole, 8):
            slot = (slot ^ (slot >> 32) ^ words[at]) * _MIX
        slot = (slot ^ (slot >> 32)) * _MIX >> 32
        while True:
            slot = (slot + 1) & (table.size - 1)
            if not table[slot]:
                firsts[count] = row
                count += 1
                table[slot] = count
                break
            other, end = starts[firsts[table[slot] - 1]], ends[firsts[table[slot] - 1]]
            if end - other == length and words[other + whole] & mask == tail:
                at = 0
                while at < whole and words[start + at] == words[other + at]:
                    at += 8
                if at == whole:
                    break
        codes[row] = table[slot] - 1
    return count

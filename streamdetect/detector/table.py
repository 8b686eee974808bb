"""A growing array of records whose slots are handed out and taken back."""

import numpy as np
from numpy.typing import NDArray

from streamdetect.detector.jit import Records
from streamdetect.detector.packing import pack_raw, unpack


def grow(array: Records, size: int) -> None:
    """Make room for `size` entries, in place: a copy would briefly need twice the memory.

    The array may move, so no view of it may be held across this call.
    """
    if size > array.size:
        array.resize(max(size, array.size + array.size // 512), refcheck=False)


def raw(records: Records) -> NDArray[np.uint8]:
    """A row of bytes for each record. numpy copies nested records field by field, and these far faster."""
    return records.view(np.uint8).reshape(-1, records.itemsize)


class Table:
    def __init__(self, dtype: np.dtype[np.void]) -> None:
        self.records: Records = np.zeros(0, dtype)
        self._free: list[int] = []
        self._end = 0

    def __len__(self) -> int:
        return self._end - len(self._free)

    def add(self) -> int:
        """The slot of a zeroed record."""
        if self._free:
            return self._free.pop()
        self._end += 1
        grow(self.records, self._end)
        return self._end - 1

    def save(self, slots: NDArray[np.int64]) -> bytes:
        return pack_raw(raw(self.records)[slots].tobytes(), self.records.dtype)

    def load(self, slots: NDArray[np.int64], saved: bytes) -> None:
        raw(self.records)[slots] = raw(unpack(saved, self.records.dtype))

    def remove(self, slot: int) -> None:
        raw(self.records)[slot] = 0
        self._free.append(slot)

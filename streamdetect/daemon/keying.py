"""Learns whether each series keeps to one input partition, so that its points need not wait for others.

A key alone proves nothing, since it may be random. Only a shard sees a series' points from all instances.
"""

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamdetect.types.times import SECOND

DOUBT = 600 * SECOND  # Also longer than producers take to hear of new partitions.

_SLOTS = 1 << 15
_ENOUGH_REPEATS = 32


class Keying(msgspec.Struct):
    # In each slot, half of a series' hash and the hash of its last partition.
    table: bytearray = msgspec.field(default_factory=lambda: bytearray(8 * _SLOTS))
    repeats: int = 0
    doubted_at: int = 0

    def observe(self, series: NDArray[np.uint64], partitions: NDArray[np.int64], now: int) -> None:
        """Takes a row for each point."""
        table = np.frombuffer(self.table, "<u4").reshape(_SLOTS, 2)
        slots, tags = (series >> np.uint64(49)).astype(np.intp), (series >> np.uint64(16)).astype(np.uint32)
        new = table[slots, 0] != tags
        table[slots[new], 0], table[slots[new], 1] = tags[new], partitions[new]
        if (moved := (table[slots, 0] == tags) & (table[slots, 1] != partitions)).any():
            table[slots[moved], 1], self.doubted_at = partitions[moved], now
        if self.repeats < _ENOUGH_REPEATS:
            self.repeats += len(series) - len(np.unique(series[new]))

    def holds(self, now: int) -> bool:
        return self.repeats >= _ENOUGH_REPEATS and abs(now - self.doubted_at) > DOUBT

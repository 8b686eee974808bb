"""Learns whether each series keeps to one input partition, so that its points need not wait for others.

A key alone proves nothing, since it may be random. A series that always has the same one does.
"""

import numpy as np
from numpy.typing import NDArray

_SLOTS = 1 << 18
_ENOUGH_REPEATS = 32
_DOUBT_SECONDS = 600  # Also longer than producers take to hear of new partitions.


class Keying:
    def __init__(self) -> None:
        self._series = np.zeros(_SLOTS, np.uint64)
        self._routes = np.zeros(_SLOTS, np.int64)
        self._repeats: int | None = None  # None until a point has come.
        self._doubted_until = 0.0

    def doubt(self, now: float) -> None:
        self._doubted_until = now + _DOUBT_SECONDS

    def observe(
        self, series: NDArray[np.uint64], routes: NDArray[np.int64], messages: int, now: float
    ) -> None:
        """`routes` has a hash of the key and the partition of each row."""
        slots = (series >> np.uint64(40)).astype(np.int64) % _SLOTS
        new = self._series[slots] != series
        self._series[slots[new]], self._routes[slots[new]] = series[new], routes[new]
        if np.any((self._series[slots] == series) & (self._routes[slots] != routes)):
            self.doubt(now)
        if len(series) and (repeats := self._repeats or 0) < _ENOUGH_REPEATS:
            self._repeats = repeats + max(0, messages - len(np.unique(series[new])))

    def holds(self, now: float) -> bool:
        return (self._repeats is None or self._repeats >= _ENOUGH_REPEATS) and now >= self._doubted_until

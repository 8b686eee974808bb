"""Tells apart the two passes of the local hour that repeats when clocks go back."""

import numpy as np
from numpy.typing import NDArray

from streamdetect.types.times import HOUR


class RepeatedHours:
    """A series is in its second pass once its times, in file order, have turned back."""

    def __init__(self) -> None:
        self._passes: dict[int, tuple[int, int, bool]] = {}  # First time, last time, whether it has turned.

    def unfold(self, times: NDArray[np.int64], early: NDArray[np.int64], series: NDArray[np.uint64]) -> None:
        """`times` takes each repeated time for its second pass, and `early` for its first."""
        repeated = np.flatnonzero(times - early == HOUR)
        direction = -1 if np.sign(np.diff(times)).sum() < 0 else 1
        for row in repeated.tolist():
            time, key = direction * int(times[row]), int(series[row])
            first, last, turned = self._passes.get(key, (time - 2 * HOUR, 0, False))
            if abs(time - first) > HOUR:
                first, turned = time, False
            else:
                turned = turned or time < last or time == first
            self._passes[key] = first, time, turned
            if turned == (direction < 0):
                times[row] = early[row]

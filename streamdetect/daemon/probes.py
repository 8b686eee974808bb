"""What was on the input, and when. Waiting and no_data are measured against this, never the present."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamdetect.types.times import SECOND

Offsets = NDArray[np.int64]  # One for each partition of a share.

_MOST = 256
_BLOCKED_AFTER = 10 * SECOND


class Probe(NamedTuple):
    time: int  # Taken before the broker was asked.
    readable: Offsets  # Up to the first transaction that was open.
    ends: Offsets


class Probes:
    def __init__(self) -> None:
        self._probes: list[Probe] = []

    @property
    def latest(self) -> Probe | None:
        return self._probes[-1] if self._probes else None

    def add(self, probe: Probe) -> None:
        if len(self._probes) >= _MOST:
            del self._probes[1 : _MOST // 2 : 2]  # The older they are, the fewer are needed.
        self._probes.append(probe)

    def read_through(self, offsets: Offsets) -> int:
        """The latest time at which all that could be read comes before these offsets, or 0."""
        return next((each.time for each in reversed(self._probes) if (each.readable <= offsets).all()), 0)

    def complete_through(self, offsets: Offsets) -> int:
        """The same for all records, those behind an open transaction included."""
        return next((each.time for each in reversed(self._probes) if (each.ends <= offsets).all()), 0)

    def around(self, place: int, offset: int) -> tuple[int, Probe | None]:
        """For one partition: the time through which it is read, and the first probe that saw more."""
        ahead = None
        for probe in reversed(self._probes):
            if probe.readable[place] <= offset:
                return probe.time, ahead
            ahead = probe
        return 0, ahead

    def blocked(self) -> list[int]:
        """The partitions on which one transaction has been open for long."""
        if not (latest := self.latest):
            return []
        old = next(
            (each for each in reversed(self._probes) if each.time < latest.time - _BLOCKED_AFTER), None
        )
        return np.flatnonzero(latest.readable < old.ends).tolist() if old else []

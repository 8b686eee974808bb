"""What was on the input, and when. Waiting and silence are measured against this, never the present."""

from typing import NamedTuple

import numpy as np

from streamdetect.daemon.merge import Offsets

_MOST = 256


class Probe(NamedTuple):
    time: int  # Taken before the broker was asked.
    ends: Offsets


class Probes:
    def __init__(self, lanes: int) -> None:
        self._probes: list[Probe] = []
        self._nothing = np.zeros(lanes, np.int64)

    @property
    def latest(self) -> Probe | None:
        return self._probes[-1] if self._probes else None

    def add(self, probe: Probe) -> None:
        if len(self._probes) >= _MOST:
            del self._probes[1 : _MOST // 2 : 2]  # The older they are, the fewer are needed.
        self._probes.append(probe)

    def reached(self, offsets: Offsets) -> int | None:
        """The latest time whose records all come before these offsets."""
        return next((time for time, ends in reversed(self._probes) if (ends <= offsets).all()), None)

    def ends_at(self, time: int) -> Offsets:
        """All records before these offsets were on the broker at this time."""
        return next((probe.ends for probe in reversed(self._probes) if probe.time <= time), self._nothing)

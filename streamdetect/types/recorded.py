"""Whole series, and the stretches found in them."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]


class Channel(NamedTuple):
    """Finite values in time order; at least one. A lone value has the name ""."""

    name: str
    time: Integers
    value: Floats


@dataclass(frozen=True)
class Recorded:
    series: str
    channels: list[Channel]

    @property
    def start(self) -> int:
        return min(int(channel.time[0]) for channel in self.channels)

    @property
    def end(self) -> int:
        return max(int(channel.time[-1]) for channel in self.channels)


class Interval(NamedTuple):
    """Both ends are included."""

    start: int
    end: int
    score: float = 0.0

"""What a method makes of one series."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamdetect.domain.recorded import Floats, Integers, Interval
from streamdetect.hindsight.intervals import merge

COLUMNS = ("value", "scaled", "reconstruction", "error", "critic", "score")


class Trace(NamedTuple):
    """One channel, step by step."""

    channel: str
    time: Integers
    columns: dict[str, Floats]  # Those of COLUMNS that the method has.
    found: list[Interval]  # By step.


@dataclass(frozen=True)
class Analysis:
    series: str
    traces: list[Trace]

    @property
    def intervals(self) -> list[Interval]:
        """By time; those of all channels, joined where they overlap."""
        return merge(
            Interval(int(trace.time[first]), int(trace.time[last]), score)
            for trace in self.traces
            for first, last, score in trace.found
        )


def column(trace: Trace, name: str) -> Floats:
    return trace.columns.get(name, np.full(trace.time.size, np.nan))

"""What a method makes of one series."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from streamdetect.hindsight.intervals import merge
from streamdetect.types.errors import StreamdetectError
from streamdetect.types.recorded import Channel, Floats, Integers, Interval, Recorded

_log = logging.getLogger(__name__)

COLUMNS = ("value", "scaled", "reconstruction", "error", "critic", "score")

_Part = TypeVar("_Part", Recorded, Channel)
_Result = TypeVar("_Result")


class TooShortError(StreamdetectError):
    """There are too few rows to train on or to analyse."""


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


def where_possible(work: Callable[[_Part], _Result], parts: Iterable[_Part]) -> list[_Result]:
    """A series or channel with too few rows is passed over with a warning, unless all are."""
    results, refusals = [], []
    for part in parts:
        try:
            results.append(work(part))
        except TooShortError as error:
            name = repr(part.series) if isinstance(part, Recorded) else f"the channel {part.name!r}"
            refusals.append((name, error))
    if refusals and not results:
        raise refusals[0][1]
    for name, cause in refusals:
        _log.warning("Passed over %s: %s", name, cause)
    return results

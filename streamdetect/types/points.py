"""Points as the engine takes them: columns of numbers, with the names kept on the side."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from itertools import chain
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

Labels = tuple[tuple[str, str], ...]

MAX_CHANNELS = 256
CURVES = ("value", "expected", "lower", "upper", "score", "threshold")  # The numbers of `Scores`.

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})


class Kind(IntEnum):
    """What the producer says that a value means."""

    UNSTATED = 0  # A counter if its name says so, else a gauge.
    GAUGE = 1  # A level, or an amount per interval: scored as it is.
    COUNTER = 2  # A running total that can reset: scored as a rate.
    UNTYPED = 3  # From a producer that mixes counters and gauges unmarked: its values decide.
    CHANGE = 4  # To be added to a level.
    HITS = 5  # A message for each thing that happened: added up by the minute.


class Source(msgspec.Struct, frozen=True, cache_hash=True):
    """One channel of one series. `labels` is sorted by key; a lone value has the channel ""."""

    name: str
    labels: Labels = ()
    channel: str = ""
    kind: Kind = Kind.UNSTATED

    @property
    def series(self) -> str:
        """The series id, as Prometheus writes it."""
        if not self.labels:
            return self.name
        pairs = ",".join(f'{key}="{value.translate(_ESCAPES)}"' for key, value in self.labels)
        return f"{self.name}{{{pairs}}}"


@dataclass(frozen=True, slots=True)
class Batch:
    """Values in arrival order, a row each. The channels of one point are adjacent rows."""

    sources: Sequence[Source]  # May hold repeats and unused entries.
    index: NDArray[np.int64]  # Each row's place in `sources`.
    time: NDArray[np.int64]  # Microseconds since 1970.
    value: NDArray[np.float64]  # NaN and infinities are skipped and counted by the engine.
    first: NDArray[np.bool_]  # False where a row is a further channel of the point before it.

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice | NDArray[np.int64] | NDArray[np.bool_]) -> "Batch":
        """Select rows. The selection must not part the channels of a point."""
        return Batch(self.sources, self.index[rows], self.time[rows], self.value[rows], self.first[rows])


@dataclass(frozen=True, slots=True)
class Scores:
    """How the engine saw each scored point, grouped by series. NaN means still warming up.

    For a series with several channels, the numbers are those of its most unusual channel.
    """

    series: list[str]
    channel: list[str]
    time: NDArray[np.int64]
    value: NDArray[np.float64]
    expected: NDArray[np.float64]
    lower: NDArray[np.float64]
    upper: NDArray[np.float64]
    score: NDArray[np.float64]
    threshold: NDArray[np.float64]
    open: NDArray[np.bool_]
    lead: NDArray[np.bool_]  # Where all channels have a row: which is the most unusual of its point.

    @staticmethod
    def join(pieces: Sequence["Scores"]) -> "Scores":
        columns: list[Any] = [[], [], np.zeros(0, np.int64), *[np.zeros(0)] * 6, *[np.zeros(0, bool)] * 2]
        for place, column in enumerate(fields(Scores)):
            parts = [columns[place], *(getattr(piece, column.name) for piece in pieces)]
            columns[place] = list(chain(*parts)) if place < 2 else np.concatenate(parts)
        return Scores(*columns)

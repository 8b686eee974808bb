"""Which reports are kept, so that neither a large fleet nor a storm makes the evidence large.

Each shard keeps somewhat more than its share, and the correlator then keeps the best of all. Both go by
weight and key alone, so the result does not depend on how the series are spread over shards.
"""

import math
from collections.abc import Iterator

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamdetect.detector.jit import Records
from streamdetect.incidents.evidence import ANSWERED, ENDED, KEYS, LEVEL, RETURNED, SIGNAL, SILENT
from streamdetect.incidents.signals import LEAST_WEIGHT, YOUNG_AGES
from streamdetect.types.times import SECOND

SAMPLE = 8192  # The most series in the census.
MOST_SIGNALS = 1024  # In a second.
MOST_CHANGES = 16_384  # Of no_data in a minute, and as many reports on young series.
_SECONDS_KEPT = 128


def by_second(times: Records) -> Iterator[tuple[int, int, int]]:
    """Each second of ascending times, with its first place and that after its last."""
    seconds = times // SECOND
    starts = np.flatnonzero(np.diff(seconds, prepend=seconds[:1] - 1))
    return zip(seconds[starts].tolist(), starts.tolist(), [*starts[1:].tolist(), times.size], strict=False)


class Quota(msgspec.Struct):
    """Lets the best reports of each second pass, although they may come in several calls."""

    counts: dict[int, int] = {}
    best: dict[int, list[int]] = {}  # Of a second that is over its limit.
    spent: dict[int, int] = {}  # For each second, what passed earlier in its minute.

    def admit(self, times: Records, ranks: Records, limit: int, by_minute: bool) -> NDArray[np.bool_]:
        """`times` ascend, and a low rank is good. With `by_minute`, a full minute takes no more seconds."""
        passes = np.ones(times.size, bool)
        for second, start, end in by_second(times):
            if second not in self.counts:
                self._begin(second, limit)
            self.counts[second] += end - start
            if by_minute and self.spent[second] >= limit:
                passes[start:end] = False
            elif self.counts[second] > limit:
                best = np.sort(np.append(np.array(self.best.get(second, []), np.int64), ranks[start:end]))[
                    :limit
                ]
                passes[start:end], self.best = ranks[start:end] <= best[-1], {second: best.tolist()}
        return passes

    def _begin(self, second: int, limit: int) -> None:
        last = next(reversed(self.counts), None)
        same_minute = last is not None and last // 60 == second // 60
        self.spent[second] = self.spent[last] + min(self.counts[last], limit) if last and same_minute else 0
        self.counts[second] = 0
        if len(self.counts) > _SECONDS_KEPT:
            oldest = next(iter(self.counts))
            del self.counts[oldest], self.spent[oldest]


class Thinner(msgspec.Struct):
    signals: Quota = msgspec.field(default_factory=Quota)
    no_data: Quota = msgspec.field(default_factory=Quota)
    young: Quota = msgspec.field(default_factory=Quota)

    def within_quota(self, reports: Records, shards: int = 1) -> NDArray[np.bool_]:
        """`reports` are in time order."""
        kind, key, time = reports["kind"], reports["key"], reports["time"]
        passes: NDArray[np.bool_] = (kind == RETURNED) | (reports["reason"] >= ANSWERED)
        if (own := np.flatnonzero(((kind == SIGNAL) | (kind == ENDED)) & ~passes)).size:
            weight = np.where(kind[own] == ENDED, 4.0, reports["weight"][own])
            ranks = (key[own] >> 16) - ((16 * weight).astype(np.int64) << 46)
            passes[own] = self.signals.admit(time[own], ranks, _share(MOST_SIGNALS, shards), False)
        young = (kind == LEVEL) & (reports["age"] <= YOUNG_AGES[-1])
        for quota, chosen in ((self.no_data, kind == SILENT), (self.young, young)):
            if (own := np.flatnonzero(chosen)).size:
                passes[own] = quota.admit(time[own], key[own], _share(MOST_CHANGES, shards), True)
        return passes


def least_weight(series: float) -> float:
    """The more series there are, the more of them reach any weight by chance."""
    return LEAST_WEIGHT + 0.4 * math.log10(max(series / SAMPLE, 1.0))


def sample_cutoff(series: int) -> int:
    """A key that is surely above the census' own, for a fleet of about so many series."""
    return min(KEYS, KEYS * 3 * SAMPLE // max(2 * series, 1))


def _share(limit: int, shards: int) -> int:
    """A fault's series spread evenly over the shards, so twice a shard's part is enough."""
    return min(limit, 2 * limit // shards + 64)

"""Thins a channel's points to a budget, piece by piece, keeping its extremes and the detail around events."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamdetect.types.recorded import Floats, Integers

Rows: TypeAlias = NDArray[Any]  # With the fields time, value and score, and any others.

_KEPT_A_BUCKET = 3  # The lowest value, the highest, and the highest score.
_NARROWEST, _WIDEST = 8, 150  # Rows on either side of a moment.


class Thinner:
    """Pass all rows to `locate`, and then all to `add`, in the same order."""

    def __init__(self, total: int, budget: int, moments: Sequence[int]) -> None:
        """The earlier of `moments` matter more."""
        self._total, self._budget = total, budget
        self._moments = np.array(moments[: budget // (4 * _NARROWEST)], np.int64)
        self._centres = np.zeros(self._moments.size, np.int64)
        self._edges: Integers | None = None
        self._places = np.zeros(0, np.int64)
        self._rows: Rows | None = None
        self._seen = 0

    def locate(self, rows: Rows) -> None:
        self._centres += np.searchsorted(np.sort(rows["time"]), self._moments)

    def add(self, rows: Rows) -> None:
        if self._edges is None:
            self._edges = self._cut()
        places = np.concatenate([self._places, self._seen + np.arange(rows.size)])
        self._seen += rows.size
        rows = rows if self._rows is None else np.concatenate([self._rows, rows])
        starts = np.unique(np.searchsorted(places, self._edges[self._edges <= places[-1]]))
        peaks = [_highest(curve, starts) for curve in (rows["value"], -rows["value"], rows["score"])]
        kept = np.unique(np.concatenate(peaks))
        self._places, self._rows = places[kept], rows[kept]

    def result(self) -> Rows:
        assert self._rows is not None
        return self._rows[np.argsort(self._rows["time"], kind="stable")]

    def _cut(self) -> Integers:
        """Where buckets begin. Each row of the detail is a bucket, as are the first and the last."""
        if self._total <= self._budget:
            return np.arange(self._total)
        reach = min(_WIDEST, self._budget // (4 * max(self._centres.size, 1)))
        near = np.add.outer(self._centres, np.arange(-reach, reach)).ravel()
        detail = np.unique(np.concatenate([near, [0, self._total - 1]]).clip(0, self._total - 1))
        stretches = int(np.count_nonzero(np.diff(detail) > 1))
        buckets = max((self._budget - detail.size) // _KEPT_A_BUCKET - stretches, 1)
        even = np.arange(buckets) * self._total // buckets
        return np.unique(np.concatenate([even, detail, detail + 1]))


def _highest(curve: Floats, starts: Integers) -> Integers:
    """For each bucket, the first row that holds its maximum."""
    curve = np.where(np.isnan(curve), -np.inf, curve)
    peaks = np.repeat(np.maximum.reduceat(curve, starts), np.diff(starts, append=curve.size))
    hits = np.flatnonzero(curve == peaks)
    return hits[np.searchsorted(hits, starts)]

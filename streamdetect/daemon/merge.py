"""Puts the points of each series back in time order, when they come from several input partitions.

A partition ("lane") need not be in time order: it may hold one series after another, from different
years. So no clock is compared across series. Instead, a row leaves once it is *ripe*, which means that
any earlier point of its series has been read by now, and once no such point is still unripe. A lane
that runs ahead therefore fills up with rows that cannot leave, and is paused until the others catch up.
"""

import numpy as np
from numpy.typing import NDArray

from streamdetect.daemon.rows import Rows, places_in_runs, rows_by_number

Offsets = NDArray[np.int64]  # One for each lane.

_ROWS = 600_000
_LEAST_ROWS_PER_LANE = 2_000
_NEVER = np.iinfo(np.int64).max
_SLOTS = 1 << 18
_ENOUGH_REPEATS = 32
_DOUBT_SECONDS = 600


class Merge:
    def __init__(self, lanes: int) -> None:
        self._pieces: list[Rows] = []
        self._room = max(_ROWS // max(lanes, 1), _LEAST_ROWS_PER_LANE)
        self.counts = np.zeros(lanes, np.int64)

    @property
    def full(self) -> NDArray[np.bool_]:
        return self.counts >= self._room

    def add(self, rows: Rows) -> None:
        if rows.size:
            self._pieces.append(rows)
            self.counts += np.bincount(rows.lane, minlength=len(self.counts))

    def held(self) -> Rows | None:
        if len(self._pieces) > 1:
            self._pieces = [Rows.join(self._pieces)]
        return self._pieces[0] if self._pieces else None

    def lows(self, positions: Offsets) -> Offsets:
        """The first offset of each lane that has not left in full."""
        lows = positions.copy()
        for rows in self._pieces:
            np.minimum.at(lows, rows.lane, rows.offset)
        return lows

    def release(self, ripe_before: Offsets, overdue_before: Offsets) -> Rows | None:
        """Overdue rows leave in any case: a timestamp years ahead would wait for ever."""
        rows = self.held()
        if rows is None:
            return None
        ripe = rows.offset < ripe_before[rows.lane]
        if not ripe.any():
            return None
        spread = _Spread(rows)
        return self._remove(rows, spread.unblocked(ripe) | (rows.offset < overdue_before[rows.lane]), spread)

    def make_room(self, unread: Offsets) -> Rows | None:
        """In a backlog, with each lane either full or read to its end: older rows count as ripe."""
        rows = self.held()
        assert rows is not None
        spread, full = _Spread(rows), self.full
        lanes = [rows.offset[own] for own in rows_by_number(rows.lane, len(self.counts))]
        # At first in step with what each lane has left, which keeps lanes together that share few series.
        left = unread + np.array([offsets[-1] - offsets[0] + 1 if len(offsets) else 0 for offsets in lanes])
        shares = [left / left.max() / 2, *(np.full(len(lanes), 1 - 0.5**power) for power in range(1, 6))]
        for share in shares:
            wanted = (share * np.maximum(self.counts, self._room)).astype(np.int64)
            cut = np.array([o[n] if n < len(o) else _NEVER for o, n in zip(lanes, wanted, strict=True)])
            leaving = spread.unblocked(rows.offset < cut[rows.lane])
            if np.count_nonzero(leaving & full[rows.lane]) >= self._room // 8:
                return self._remove(rows, leaving, spread)
        return self._remove(rows, np.ones(rows.size, np.bool_), spread)

    def _remove(self, rows: Rows, leaving: NDArray[np.bool_], spread: "_Spread") -> Rows | None:
        if not leaving.any():
            return None
        self._pieces = []
        self.counts[:] = 0
        self.add(rows.take(~leaving))
        # A series that keeps to one lane keeps its order, so a late point is late whatever the timing.
        mixed = np.flatnonzero(leaving & spread.rows)
        mixed = mixed[np.lexsort((rows.sent[mixed], rows.time[mixed]))]
        return rows.take(np.concatenate([np.flatnonzero(leaving & ~spread.rows), mixed]))


class _Spread:
    """Which rows belong to a series that is in more than one lane."""

    def __init__(self, rows: Rows) -> None:
        distinct, self._series = np.unique(rows.series, return_inverse=True)
        self._time, self._lane, self._first, self._count = rows.time, rows.lane, rows.first, len(distinct)
        some_lane = np.empty(self._count, np.int64)
        some_lane[self._series] = rows.lane
        spread = np.zeros(self._count, np.bool_)
        spread[self._series[rows.lane != some_lane[self._series]]] = True
        self.rows = spread[self._series]

    def unblocked(self, ripe: NDArray[np.bool_]) -> NDArray[np.bool_]:
        if not self.rows.any():
            return ripe
        earliest_unripe = np.full(self._count, _NEVER)
        # Only a series' next two rows in each lane count: with all, one dated 1970 would block the rest.
        unripe = np.flatnonzero(self.rows & ~ripe & self._first)
        groups = self._lane[unripe] * self._count + self._series[unripe]
        order = np.argsort(groups.astype(np.min_scalar_type(groups.max(initial=0))), kind="stable")
        blocking = unripe[order][places_in_runs(groups[order]) < 2]
        np.minimum.at(earliest_unripe, self._series[blocking], self._time[blocking])
        return ripe & (self._time < earliest_unripe[self._series])


class Keying:
    """Learns whether each series keeps to one lane, so that nothing needs to wait.

    A key alone proves nothing, since it may be random.
    """

    def __init__(self) -> None:
        self._series = np.zeros(_SLOTS, np.uint64)
        self._lane = np.zeros(_SLOTS, np.int64)
        self._repeats = 0
        self._doubted_until = 0.0

    def observe(self, rows: Rows, unkeyed: bool, now: float) -> None:
        if unkeyed:
            self._doubted_until = now + _DOUBT_SECONDS
        if unkeyed or not rows.size:
            return
        slots = (rows.series >> np.uint64(40)).astype(np.int64) % _SLOTS
        new = self._series[slots] != rows.series
        self._series[slots[new]], self._lane[slots[new]] = rows.series[new], rows.lane[new]
        if np.any((self._series[slots] == rows.series) & (self._lane[slots] != rows.lane)):
            self._doubted_until = now + _DOUBT_SECONDS
        if self._repeats < _ENOUGH_REPEATS:
            self._repeats += max(0, int(np.count_nonzero(rows.place == 0)) - len(np.unique(rows.series[new])))

    def holds(self, now: float) -> bool:
        return self._repeats >= _ENOUGH_REPEATS and now >= self._doubted_until

"""Puts the points of each series back in time order, when they come from several input partitions.

A row is *ripe* once all earlier points of its series should have come: when every partition has been read
to a while after it was sent. Times of points are compared within a series only, so the input may hold one
series after another, from different years. All of this follows from the shard's records, as a replay must.
"""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamdetect.config import Config
from streamdetect.daemon.records import Input, Merging, Progress, pack, unpack
from streamdetect.daemon.rows import (
    Memo,
    Rows,
    batch_of,
    encode_source,
    hash_of,
    places_in_runs,
    read_source,
    slices,
    to_batch,
    to_columns,
    to_rows,
)
from streamdetect.engine.routing import homes
from streamdetect.inputs.spans import first_of_each
from streamdetect.types.points import Batch, Source
from streamdetect.types.times import SECOND

_LEAST_STEP = SECOND
_LIVE = 5 * SECOND
_MARGIN_ROWS = 600_000  # Of all shards. In a backlog the partitions' clocks are only roughly in step.
_MOST_ROWS = 2_000_000  # One shard may get all that the instances read ahead.
_NEVER = np.iinfo(np.int64).max
_MERGING = msgspec.msgpack.Decoder(Merging)


class _Arrival(NamedTuple):
    """A second's records whose rows may still be held."""

    offset: int
    first: int


class Merge:
    def __init__(self, config: Config, shards: int, saved: bytes | None = None) -> None:
        home = homes(config)
        self.sources = Memo(read_source)
        self.homes: Memo[Source, int] = Memo(lambda source: hash_of(home(source)))
        self.size = 0
        self._state = Merging() if saved is None else unpack(saved, _MERGING)
        self._margin = _MARGIN_ROWS // shards
        self._pieces: list[Rows] = []
        self._oldest = _NEVER
        self._arrivals: deque[_Arrival] = deque()
        if held := self._state.held:
            batch = to_batch(held, self.sources)
            self._hold(to_rows(held, batch, self._series_of(batch)))
        self._state.held = None

    @property
    def read_through(self) -> int:
        """All that could be read at this time has left, or 0."""
        return self._state.through[0]

    @property
    def complete_through(self) -> int:
        """All that was on the input at this time has left, or 0."""
        return self._state.through[1]

    @property
    def passed_on_through(self) -> int:
        """All that was on the input at this time has come, or 0."""
        return min((share.complete_through for share in self._state.shares.values()), default=0)

    @property
    def held_from(self) -> int | None:
        """About the first record with rows that have not left."""
        return self._arrivals[0].offset if self._arrivals else None

    def save(self) -> bytes:
        held = None
        if self._pieces:
            held = to_columns(Rows.join(self._pieces), encode_source)
        return pack(msgspec.structs.replace(self._state, held=held))

    def add(self, record: Input, offset: int) -> Iterator[tuple[Batch, NDArray[np.int64]]]:
        """The points that can be scored now, with their Kafka timestamps."""
        columns, group = record.columns, self._slowest(record.progress)
        batch, keying = to_batch(columns, self.sources) if columns.sources else None, self._state.keying
        series = np.zeros(0, np.uint64)
        if batch and (record.wait is not None or self._pieces):
            series = self._series_of(batch)
            partitions = np.frombuffer(columns.partition, "<i8")
            keying.observe(series[batch.first], partitions[batch.first], record.now)
        is_live = bool(group and group.keyed and record.now - group.read_through < _LIVE)
        is_live = is_live and keying.holds(record.now)
        if (record.wait is None or is_live) and not self._pieces:
            if batch:
                yield batch, np.frombuffer(columns.sent, "<i8")
        else:
            if batch:
                self._hold(to_rows(columns, batch, series))
                if not self._arrivals or record.now > self._arrivals[-1].first + SECOND:
                    self._arrivals.append(_Arrival(offset, record.now))
            ripe_before = group.read_through - (record.wait or 0) if group else 0
            if leaving := self._release(_NEVER if is_live else ripe_before, group.clock if group else 0):
                yield from ((batch_of(rows), rows.sent) for rows in slices(leaving))
        if group:
            self._note_completeness(record, group)
        left_before = (group.read_through - (record.wait or 0) if group else 0) if self._pieces else _NEVER
        while self._arrivals and self._arrivals[0].first + SECOND < left_before:
            self._arrivals.popleft()

    def _series_of(self, batch: Batch) -> NDArray[np.uint64]:
        return np.fromiter(map(self.homes.__getitem__, batch.sources), np.uint64)[batch.index]

    def _slowest(self, progress: Progress | None) -> Progress | None:
        """That of the whole group, once each member has told its own."""
        if not progress:
            return None
        shares = self._state.shares
        if any(share.group != progress.group for share in shares.values()):
            shares.clear()
        shares[progress.place] = progress
        if len(shares) < progress.members:
            return None
        fields = ("clock", "read_through", "complete_through", "keyed")
        least = {name: min(getattr(share, name) for share in shares.values()) for name in fields}
        return msgspec.structs.replace(progress, **least)

    def _note_completeness(self, record: Input, group: Progress) -> None:
        """What the instances call complete counts here once the rows that came before it have left."""
        state, through = self._state, (group.read_through, group.complete_through)
        if not self._pieces:
            state.promised = through, 0
        if state.promised and state.promised[1] < group.read_through - (record.wait or 0):
            # Each step costs a look at every series.
            if abs(state.promised[0][0] - self.read_through) >= _LEAST_STEP:
                state.through = state.promised[0]
            state.promised = None
        state.promised = state.promised or (through, record.now)

    def _hold(self, rows: Rows) -> None:
        if rows.size:
            self._pieces.append(rows)
            self.size += rows.size
            self._oldest = min(self._oldest, int(rows.clock.min()))

    def _release(self, ripe_before: int, slowest: int) -> Rows | None:
        crowded = self.size >= max(self._state.try_at, 3 * self._margin // 2)
        if not (crowded or self._oldest < ripe_before):
            return None
        rows = Rows.join(self._pieces)
        self._pieces, self.size, self._oldest = [], 0, _NEVER  # Frees them before the sort needs room.
        surplus = max(int(np.sum(rows.clock < slowest)) - self._margin, rows.size - _MOST_ROWS)
        if surplus > 0:
            ripe_before = max(ripe_before, int(np.partition(rows.clock, surplus - 1)[surplus - 1]) + 1)
        leaving = _in_order(rows, rows.clock < ripe_before)
        staying = np.ones(rows.size, np.bool_)
        staying[leaving] = False
        self._hold(rows.take(staying))
        self._state.try_at = self.size + self._margin // 2
        return rows.take(leaving) if len(leaving) else None


def _in_order(rows: Rows, ripe: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The rows that leave, by time. A series that keeps to one partition keeps its order, as in a stream."""
    distinct, series = first_of_each(rows.series)
    some_partition = np.empty(len(distinct), np.int64)
    some_partition[series] = rows.partition
    is_spread = np.zeros(len(distinct), np.bool_)
    is_spread[series[rows.partition != some_partition[series]]] = True
    small = series.astype(np.min_scalar_type(len(distinct)))  # It sorts by radix.
    if not is_spread.any():  # So the rows that stay need no sorting.
        last_ripe, own = np.full(len(distinct), -1), np.flatnonzero(ripe)
        last_ripe[series[own]] = own
        own = np.flatnonzero(np.arange(rows.size) <= last_ripe[series])
        return own[np.argsort(_latest_so_far(rows.time[own], small[own]), kind="stable")]
    spread = is_spread[series]
    order = np.lexsort((rows.sent * spread, np.where(spread, rows.time, _latest_so_far(rows.time, small))))
    # Of each series as many leave as are ripe, but its earliest. So one dated years ahead takes none along.
    by_series = order[np.argsort(small[order], kind="stable")]
    ripe_counts, leaves = np.bincount(series[ripe], minlength=len(distinct)), np.empty_like(ripe)
    leaves[by_series] = places_in_runs(series[by_series]) < ripe_counts[series[by_series]]
    leaves = leaves[np.flatnonzero(rows.first)[rows.first.cumsum() - 1]]
    return order.compress(leaves[order])


def _latest_so_far(times: NDArray[np.int64], series: NDArray[np.integer]) -> NDArray[np.int64]:
    """For each row, the latest time of its series up to it."""
    order = np.argsort(series, kind="stable")
    if not np.any((np.diff(times[order]) < 0) & (np.diff(series[order]) == 0)):
        return times
    distinct, ranks = np.unique(times[order], return_inverse=True)
    floors, latest = series[order].astype(np.int64) * len(distinct), np.empty_like(times)
    latest[order] = distinct[np.maximum.accumulate(floors + ranks) - floors]
    return latest

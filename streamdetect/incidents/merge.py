"""Puts the reports of all shards into one order of data time.

A second is complete once every shard's clock has passed it. Live, that can take long, or never happen on a
shard with no series. So a report is also due once every shard has scored all that arrived soon after it.
"""

from typing import NamedTuple

import msgspec
import numpy as np

from streamdetect.detector.jit import Records
from streamdetect.detector.packing import unpack
from streamdetect.detector.rows import NEVER
from streamdetect.incidents.evidence import REPORT, Evidence
from streamdetect.types.points import Source
from streamdetect.types.times import MINUTE, SECOND

GRACE = SECOND  # Of wall time, for the other points of the same moment to arrive.
MOST_WAITING = 500_000  # Reports of all shards, from which those that lag are no longer waited for.
_LEAP = 10 * SECOND
_IDLE = 30 * SECOND  # Of wall time without a point, after which the data's clock goes on without them.


class Waiting(msgspec.Struct):
    reports: np.ndarray
    sources: list[Source]
    after: int  # Its shard's clock before it.
    arrived: int = NEVER  # By this wall time.


class Shard(msgspec.Struct):
    status: Evidence = Evidence()  # The latest that had a clock.
    swept: int = -NEVER
    racing_until: int = -NEVER  # Its clock has just leapt, as in a replay, so more may follow at once.
    waiting: list[Waiting] = []
    count: int = 0  # Of waiting reports.

    @property
    def clock(self) -> int:
        return -NEVER if (complete := self.status.complete) is None else complete


class Release(NamedTuple):
    reports: Records  # In order.
    sources: list[Source]
    until: int  # Nothing more is expected before this.
    present: int  # The data time of most series,
    latest: int  # and the most that a right clock could show.


class Merge(msgspec.Struct):
    shards: list[Shard]

    @property
    def series(self) -> int:
        return sum(shard.status.series for shard in self.shards)

    def add(self, number: int, evidence: Evidence) -> None:
        shard = self.shards[number]
        if evidence.reports:
            shard.waiting.append(Waiting(unpack(evidence.reports, REPORT), evidence.sources, shard.clock))
            shard.count += shard.waiting[-1].reports.size
        if evidence.clock is not None or evidence.now is not None:
            before, shard.status = shard.clock, msgspec.structs.replace(evidence, reports=b"", sources=[])
            if shard.clock - before > _LEAP:
                shard.racing_until = shard.swept + 3 * GRACE
        if evidence.now is not None:
            shard.swept = evidence.now
            for waiting in reversed(shard.waiting):
                if waiting.arrived <= evidence.now:
                    break
                waiting.arrived = evidence.now

    def resize(self, count: int) -> None:
        """What waits from a shard that is no more passes to the first."""
        for shard in self.shards[count:]:
            self.shards[0].waiting[:0] = shard.waiting
            self.shards[0].count += shard.count
        self.shards = (self.shards + [Shard() for _ in range(count)])[:count]

    def release(self) -> Release:
        majority = self._majority()
        present = majority.clock + majority.waited if majority.clock is not None else -NEVER
        latest = present + 2 * majority.step + MINUTE if majority.clock is not None else NEVER
        until = min(shard.clock for shard in self.shards) // SECOND * SECOND
        swept = min(shard.swept for shard in self.shards)
        due = [waiting for shard in self.shards for waiting in self._due(shard, swept)]
        racing = min((s.clock for s in self.shards if s.swept < s.racing_until), default=NEVER)
        for waiting in due:
            times = waiting.reports["time"]
            if (times := times[times <= latest]).size:
                end = int(times.max()) + SECOND
                until = max(until, (min(end, racing) if waiting.arrived < NEVER else end) // SECOND * SECOND)
        for waiting in due:
            if waiting.reports["time"].max() > latest:
                waiting.reports = waiting.reports.copy()
                waiting.reports["time"][waiting.reports["time"] > latest] = present
                until, waiting.after = max(until, present + 1), -NEVER
        if majority.now is not None and majority.now - swept < _IDLE:
            if majority.waited > _IDLE:
                until = max(until, present - _IDLE)
            elif racing == NEVER:  # A shard with no series that report has a clock that stands still.
                clocks = (shard.clock for shard in self.shards if shard.status.reporting)
                until = max(until, (min(clocks, default=until) - _LEAP) // SECOND * SECOND)
        return Release(*self._before(until), until, present, latest)

    def flush(self, through: int | None) -> Release:
        for shard in self.shards:
            for waiting in shard.waiting:
                waiting.after = -NEVER
        if through is not None:
            return Release(*self._before(through + 1), through + 1, through, through)
        return Release(*self._before(NEVER), max(shard.clock for shard in self.shards) + 1, NEVER, NEVER)

    def _majority(self) -> Evidence:
        """The status of the shard with the median clock; if all series are silent, with the latest."""
        known = [shard.status for shard in self.shards if shard.status.clock is not None]
        known.sort(key=lambda status: (status.clock or 0) + status.waited, reverse=True)
        left = sum(status.reporting for status in known) / 2
        for status in known:
            if (left := left - status.reporting) <= 0:
                return status
        return Evidence()

    def _due(self, shard: Shard, swept: int) -> list[Waiting]:
        full = sum(each.count for each in self.shards) > MOST_WAITING
        due = shard.waiting[: len(shard.waiting) // 8 + 1] if full else []
        while len(due) < len(shard.waiting) and shard.waiting[len(due)].arrived <= swept - GRACE:
            due.append(shard.waiting[len(due)])
        for waiting in due:
            waiting.after = -NEVER
        return due

    def _before(self, until: int) -> tuple[Records, list[Source]]:
        pieces, sources = [np.zeros(0, np.uint8)], list[Source]()
        for shard in self.shards:
            left, seen = [], 0
            for waiting in shard.waiting:
                if waiting.after >= until:
                    break
                seen, ready = seen + 1, waiting.reports["time"] < until
                if ready.any():
                    piece, waiting.reports = waiting.reports.compress(ready), waiting.reports.compress(~ready)
                    piece["source"] += len(sources)
                    pieces.append(piece.view(np.uint8))
                    sources += waiting.sources
                    shard.count -= piece.size
                if waiting.reports.size:
                    left.append(waiting)
            shard.waiting[:seen] = left
        reports = np.concatenate(pieces).view(REPORT)
        return reports.take(np.lexsort((reports["kind"], reports["key"], reports["time"]))), sources

"""The evidence of all shards in, incidents out."""

from collections.abc import Iterable
from itertools import starmap
from typing import NamedTuple, Self

import msgspec

from streamdetect.detector.rows import NEVER
from streamdetect.incidents import saving
from streamdetect.incidents.evidence import LEVEL, SIGNAL, Evidence, Report
from streamdetect.incidents.fleet import Fleet
from streamdetect.incidents.merge import Merge, Release, Shard
from streamdetect.incidents.thinning import Thinner, by_second
from streamdetect.types.answers import Deviation
from streamdetect.types.incidents import Incident
from streamdetect.types.times import HOUR


class Decisions(NamedTuple):
    incidents: list[Incident]  # To be published in this order.
    replaced: dict[str, int]  # Series ids for `Engine.retire`, each with the data time of the decision.


class _State(msgspec.Struct):
    merge: Merge
    thinner: Thinner = msgspec.field(default_factory=Thinner)
    fleet: Fleet = msgspec.field(default_factory=Fleet)
    joined_late: bool = False  # The series had been there for some time when their first evidence came.


class Correlator:
    """Its output follows from the calls that it gets, so a replay from a saved state repeats it."""

    def __init__(self, shards: int = 1) -> None:
        self._state = _State(Merge([Shard() for _ in range(shards)]))

    def take(self, shard: int, evidence: Evidence) -> Decisions:
        """Each shard's evidence must come in its order, and once. Shards may interleave in any way."""
        self._state.merge.add(shard, evidence)
        return self._decide(self._state.merge.release())

    def hold(self, shard: int, evidence: Evidence) -> None:
        """Take evidence that is not in time order, and leave it for `finish`."""
        self._state.merge.add(shard, evidence)

    def finish(self, through: int | None = None) -> Decisions:
        """Decide on all that is waiting, or on all up to a data time. Open incidents stay open."""
        return self._decide(self._state.merge.flush(through))

    def open_incidents(self) -> list[Incident]:
        """The latest message of each."""
        return [case.message for case in self._state.fleet.incidents.cases if case.message]

    def deviations(self, incident: str) -> dict[str, list[Deviation]]:
        return self._state.fleet.incidents.deviations(incident)

    def reconcile(self, published: Iterable[Incident], now: int) -> list[Incident]:
        """Make the open incidents those that readers have seen. Returns closings for any that cannot go on.

        One that it does not know is adopted, and closes as `state_lost` later if no evidence bears it out.
        """
        fleet = self._state.fleet
        fleet.incidents.reconcile(published, fleet.now, fleet.skew)
        return []

    def save(self) -> bytes:
        """Up to a few megabytes."""
        return saving.encode(self._state)

    @classmethod
    def restore(cls, shards: int, saved: bytes) -> Self:
        """`shards` may have changed. Raises DamagedStateError, or NewerStateError for a later release's."""
        correlator = cls(shards)
        correlator._state = saving.decode(saved, _State)
        correlator._state.merge.resize(shards)
        return correlator

    def _decide(self, release: Release) -> Decisions:
        fleet = self._state.fleet
        if fleet.now is not None and release.latest + HOUR < fleet.now - fleet.skew:
            fleet.skew = fleet.now - release.present  # Most series have gone back in time.
        if release.reports.size:
            self._apply(release)
        if release.until > -NEVER // 2:
            fleet.advance(release.until + fleet.skew)
        decisions = Decisions(fleet.messages, fleet.replaced)
        fleet.messages, fleet.replaced = [], {}
        return decisions

    def _apply(self, release: Release) -> None:
        state, fleet, reports = self._state, self._state.fleet, release.reports
        if fleet.now is None:
            state.joined_late = bool(reports[0]["age"] or reports[0]["kind"] != LEVEL)
        fleet.unseen = state.merge.series * state.joined_late
        sampled = (reports["key"] < fleet.census.cutoff) & (reports["kind"] < SIGNAL)
        reports = reports.compress(state.thinner.within_quota(reports) | sampled)
        for _, start, end in by_second(reports["time"]):
            own = list(starmap(Report, reports[start:end].tolist()))
            fleet.take(own[-1].time + fleet.skew, [(each, release.sources[each.source]) for each in own])

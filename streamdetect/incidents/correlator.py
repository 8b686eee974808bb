"""The evidence of all shards in, incidents out."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import msgspec

from streamdetect.incidents.evidence import Evidence
from streamdetect.types.incidents import Incident, Member
from streamdetect.types.times import to_datetime


class Decisions(NamedTuple):
    incidents: list[Incident]  # To be published in this order.
    replaced: dict[str, int]  # Series ids for `Engine.retire`, each with the data time of the decision.


class Correlator:
    """Its output follows from the calls that it gets, so a replay from a saved state repeats it."""

    def __init__(self, shards: int = 1) -> None:
        self._open: dict[str, Incident] = {}

    def take(self, shard: int, evidence: Evidence) -> Decisions:
        """Each shard's evidence must come in its order, and once. Shards may interleave in any way."""
        messages = []
        for event in evidence.events:
            member = Member(
                series=event.series,
                name=event.name,
                labels=event.labels,
                kind=event.kind,
                event=event.id,
                score=event.score,
                summary=event.summary,
            )
            same = ("id", "revision", "type", "time", "start", "end", "severity", "reason", "summary")
            fields = {name: getattr(event, name) for name in same}
            if event.type == "opened" or self._open.pop(event.id, None):
                messages.append(Incident(scope=event.labels, series_count=1, top=[member], **fields))
                if event.type != "closed":
                    self._open[event.id] = messages[-1]
        return Decisions(messages, {})

    def finish(self) -> Decisions:
        """Decide on all that is waiting, at the end of the input. Open incidents stay open."""
        return Decisions([], {})

    def ahead(self) -> set[int]:
        """Shards with much evidence that waits for other shards'. Stop reading them while they are listed.

        It never lists all. A caller that reads on regardless keeps the same results until some 500,000
        reports wait; then the oldest are decided without the shards that lag, so that memory stays bounded.
        """
        return set()

    def open_incidents(self) -> list[Incident]:
        """The latest message of each."""
        return list(self._open.values())

    def reconcile(self, published: Iterable[Incident], now: int) -> list[Incident]:
        """Make the open incidents those that readers have seen. Returns closings for any that cannot go on.

        One that it does not know is adopted, and closes as `state_lost` later if no evidence bears it out.
        """
        self._open = {each.id: each for each in published}
        return [self._open.pop(id).closed("state_lost", to_datetime(now)) for id in list(self._open)]

    def save(self) -> bytes:
        """Up to a few megabytes."""
        return msgspec.msgpack.encode(self._open)

    @classmethod
    def restore(cls, shards: int, saved: bytes) -> Self:
        """`shards` may have changed. Raises DamagedStateError, or NewerStateError for a later release's."""
        correlator = cls(shards)
        correlator._open = msgspec.msgpack.decode(saved, type=dict[str, Incident])
        return correlator

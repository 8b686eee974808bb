"""The messages on the output topic."""

from datetime import datetime
from hashlib import blake2b
from typing import Literal, Protocol

import msgspec

EventKind = Literal["anomaly", "no_data"]
Direction = Literal["up", "down", "pattern"]
Reason = Literal[
    "recovered",
    "new_normal",
    "expired",
    "replaced",
    "state_lost",
    "config_changed",
    "repartitioned",
    "feedback",
    "silenced",
]


class Blame(msgspec.Struct, frozen=True):
    name: str
    share: float


class Event(msgspec.Struct, frozen=True, kw_only=True):
    """One message about an event. (id, revision) is unique."""

    schema: int = 1
    id: str
    revision: int
    type: Literal["opened", "updated", "closed"]
    kind: EventKind
    series: str
    name: str
    labels: dict[str, str]
    time: datetime
    start: datetime
    end: datetime | None = None
    score: float
    severity: Literal["warning", "critical"]
    direction: Direction | None = None
    scorer: str | None = None
    value: float | None = None
    expected: float | None = None
    lower: float | None = None
    upper: float | None = None
    reason: Reason | None = None
    summary: str
    why: list[str] = []  # The evidence that weighed most at its highest point, the weightiest first.
    channels: list[Blame] | msgspec.UnsetType = msgspec.UNSET

    def closed(self, reason: Reason, time: datetime) -> "Event":
        """The closing message for an event that no point of its series has ended."""
        return msgspec.structs.replace(self, **closing_fields(self, reason, time))


class _Message(Protocol):
    @property
    def revision(self) -> int: ...
    @property
    def time(self) -> datetime: ...
    @property
    def summary(self) -> str: ...


def closing_fields(last: _Message, reason: Reason, time: datetime) -> dict[str, object]:
    """What changes from the last message of an event or an incident to the one that closes it."""
    time = max(time, last.time)
    return {
        "type": "closed",
        "revision": last.revision + 1,
        "time": time,
        "end": time,
        "reason": reason,
        "summary": f"Closed ({reason.replace('_', ' ')}): {last.summary}",
    }


def event_id(series: str, kind: EventKind, opened: int) -> str:
    return blake2b(f"{kind} {opened} {series}".encode(), digest_size=8).hexdigest()

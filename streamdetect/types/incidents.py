"""The messages on the incidents topic."""

from datetime import datetime
from typing import Literal

import msgspec

from streamdetect.types.events import EventKind, Reason, closing_fields


class Member(msgspec.Struct, frozen=True, kw_only=True):
    """A series that takes part in an incident. `event` is None if it has no event of its own."""

    series: str
    name: str
    labels: dict[str, str]
    kind: EventKind
    event: str | None
    score: float
    summary: str


class Incident(msgspec.Struct, frozen=True, kw_only=True):
    """One message about an incident. (id, revision) is unique."""

    schema: int = 1
    id: str
    revision: int
    type: Literal["opened", "updated", "closed"]
    time: datetime
    start: datetime
    end: datetime | None = None
    severity: Literal["warning", "critical"]
    scope: dict[str, str]
    series_count: int
    reason: Reason | None = None
    top: list[Member]  # One to ten, the likeliest cause first.
    summary: str

    def closed(self, reason: Reason, time: datetime) -> "Incident":
        """The closing message for an incident that no evidence has ended."""
        return msgspec.structs.replace(self, **closing_fields(self, reason, time))

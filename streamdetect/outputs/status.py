"""How one instance is doing, as a copy that the web server's threads can read."""

import time
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Protocol

from streamdetect.config import Config
from streamdetect.engine.facts import SeriesFacts
from streamdetect.types.answers import Feedback, Silence
from streamdetect.types.events import Event
from streamdetect.types.incidents import Incident
from streamdetect.types.points import Scores, Source

_STUCK_SECONDS = 300


@dataclass(frozen=True)
class Status:
    phase: str
    partitions: Sequence[int] = ()
    of_partitions: int = 0
    inputs: Sequence[str] | None = None  # The topics that exist, once that is known.
    series: Counter[str] = field(default_factory=Counter)
    warm_up: float = 0.0
    unread: int = 0
    unscored: int = 0
    held: int = 0  # Values that wait for earlier ones.
    blocked: Sequence[str] = ()  # Input partitions that are unreadable past an open transaction.
    behind: float | None = None
    open_events: Sequence[Event] = ()  # As committed.
    recent_events: Sequence[Event] = ()  # The last closings of each partition.
    runs_incidents: bool = False  # One instance of a group does, and only it has the next two.
    open_incidents: Sequence[Incident] = ()
    recent_incidents: Sequence[Incident] = ()
    silences: Sequence[Silence] = ()  # Those that are on.
    feedback: Sequence[Feedback] = ()  # All that stands, without its deviations.
    answers_problem: str | None = None  # Why feedback and silences cannot be read.
    inherited: Container[str] = ()  # Ids of those that came with a partition, from its earlier owner.
    taken: float = field(default_factory=time.monotonic)

    @property
    def alive(self) -> bool:
        """Whether the loop still turns. A restart would not bring a broker back."""
        return time.monotonic() - self.taken < _STUCK_SECONDS

    @property
    def ready(self) -> bool:
        return self.phase == "running" and self.alive

    @property
    def condition(self) -> str:
        """The phase, unless the loop has stopped renewing it."""
        return self.phase if self.alive else "stuck"

    def summary(self) -> str:
        facts = [f"{self.series['watched']:,} series watched"]
        if self.series["warming"]:
            facts.append(f"{self.series['warming']:,} warming up ({self.warm_up:.0%} of the way)")
        if self.series["silent"]:
            facts.append(f"{self.series['silent']:,} silent")
        facts.append(f"{len(self.open_events):,} events open")
        if self.silences:
            facts.append(f"silences on: {len(self.silences):,}")
        if self.unread:
            facts.append(f"{self.unread:,} messages behind")
        return ", ".join(facts)


class StateReader(Protocol):
    """The running daemon, as any thread may see it. Series go by their ids, and answers are copies."""

    @property
    def status(self) -> Status: ...

    @property
    def config(self) -> Config: ...

    def series(self) -> dict[str, Source]:
        """All that this instance knows. It is the same object until the set changes; do not change it."""

    def facts(self, series: str) -> SeriesFacts | None: ...

    def was_dead(self, series: str, pause: timedelta) -> bool:
        """Whether it had been silent for this long at the group's first start, and still is."""

    def recent_points(self, series: str, channel: str = "") -> Scores:
        """The recent points of one channel, oldest first."""

    def latest(self, ids: Iterable[str]) -> Scores:
        """The newest point of each channel of these series."""

    def partition_of(self, series: str) -> int | None:
        """Where the series belongs, on this instance or another; None until the topics are known."""

"""An incident as the correlator holds it. A finding is a case that nobody has been told of yet."""

from collections.abc import Iterable

import msgspec
import numpy as np

from streamdetect.incidents.census import Census, Label
from streamdetect.incidents.evidence import SILENT, Report
from streamdetect.types.answers import Deviation
from streamdetect.types.events import Reason
from streamdetect.types.incidents import Incident
from streamdetect.types.points import Source
from streamdetect.types.times import DAY, EARLIEST, HOUR, LATEST, MINUTE

SEVERAL = 3  # So many hosts or services that fail together have one cause.
MOST_MEMBERS = 2048  # Besides those of the census, from which the rest are estimated.
_LONGEST_NO_DATA = 30 * DAY  # In case its end is never reported.


def calm(step: int) -> int:
    """For so long after its last alarm, an incident may still spread or come back."""
    return max(6 * step, min(30 * MINUTE, 300 * step))


def patience(step: int) -> int:
    """A series with an open event reports well within this, unless its reports were thinned out."""
    return max(HOUR, 64 * step)


def _extent(report: Report) -> tuple[bool, bool, float]:
    return (
        report.time_left > 0,
        report.novel,
        abs(report.value - report.expected) if report.novel else report.size,
    )


class Affected(msgspec.Struct, gc=False):
    source: Source
    peak: Report  # Its report that was furthest out.
    start: int
    last: int  # When it was last seen to be off.
    usual: float  # What was expected of it at the start.
    until: int = 0  # It keeps the incident open so long.
    weight: float = 0.0  # The highest so far, as is the next.
    lasting: float = 0.0
    event: int = 0
    critical: bool = False
    over: bool = False
    novel_until: int = 0  # A level far from its past counts so long, with or without an event.
    left: bool = False  # For another incident.
    reason: Reason = "recovered"

    @classmethod
    def of(cls, report: Report, source: Source, now: int) -> "Affected":
        member = cls(source, report, now - report.lasted, now, report.expected, now)
        member.note(report, source, now)
        return member

    @property
    def silent(self) -> bool:
        return self.peak.kind == SILENT

    @property
    def symptom(self) -> tuple[str, int]:
        return self.source.name, 0 if self.silent else self.peak.side

    def deviation(self, is_open: bool) -> Deviation:
        """A shard knows better if it still remembers the event."""
        peak, lasted = (
            self.peak,
            max((self.until if self.silent and self.reason == "recovered" else self.last) - self.start, 0),
        )
        distance = float(np.nan_to_num(peak.value - peak.expected))
        return Deviation(
            self.source.series,
            self.source.channel,
            "no_data" if self.silent else "anomaly",
            f"{self.event:016x}" if self.event else None,
            min(max(peak.time - peak.lasted, EARLIEST), LATEST),
            lasted,
            ongoing=is_open and not self.over,
            usual=float(np.nan_to_num(self.usual)),
            up=max(distance, 0.0),
            down=max(-distance, 0.0),
            time_left=peak.time_left,
            score=peak.score,
        )

    def leave(self, now: int) -> None:
        self.left, self.until = True, min(self.until, now)

    def note(self, report: Report, source: Source, now: int) -> None:
        if _extent(report) > _extent(self.peak):
            self.peak, self.source = report, source
        self.weight, self.lasting = max(self.weight, report.weight), max(self.lasting, report.lasting)
        self.event, self.critical = report.event or self.event, self.critical or report.critical
        self.over, self.last = report.over, self.last if report.over else now
        if report.novel:
            self.novel_until = now + DAY
        elif 2 * abs(report.value - self.usual) < abs(self.peak.value - self.usual):
            self.novel_until = 0
        if report.kind == SILENT:
            self.until, self.reason = now + _LONGEST_NO_DATA, "expired"
        elif report.open or report.novel:
            self.until = max(now + patience(report.step), self.novel_until)
            self.reason = "recovered" if report.open or not report.weight else "new_normal"


class Case(msgspec.Struct, dict=True):
    members: dict[int, Affected] = {}
    places: set[Label] = set()  # The labels under which its findings were made.
    entities: set[Label] = set()  # Up to SEVERAL of its hosts, pods or services.
    symptoms: dict[tuple[str, int], float] = {}  # The highest weight of each name and side.
    step: int = 0
    start: int = 0
    lead: int = 0  # The heaviest member.
    silent_since: int | None = None
    grew: int = 0  # When the last finding joined.
    alarming_until: int = 0
    due: int = 0  # When to see whether it has ended.
    message: Incident | None = None  # The latest.
    mass: float = 0.0  # Of its members' weights,
    announce_at: int = 0
    reviewed_mass: float = 0.0  # and that when its message was last reconsidered.
    adopted: bool = False  # It was published before state was lost, and has had no evidence since.

    @classmethod
    def of(cls, members: Iterable[Affected], places: Iterable[Label], census: Census, now: int) -> "Case":
        case = cls(places=set(places), start=now, grew=now, alarming_until=now, due=now)
        for member in sorted(members, key=lambda each: -each.weight):
            case.add(member, census)
        return case

    @property
    def leader(self) -> Affected:
        return self.members[self.lead]

    @property
    def weight(self) -> float:
        return sum(member.weight for member in self.members.values())

    @property
    def is_wide(self) -> bool:
        return len(self.entities) >= SEVERAL

    def deviations(self, is_open: bool) -> list[Deviation]:
        return [member.deviation(is_open) for member in self.members.values() if not member.left]

    def is_old_no_data(self, now: int) -> bool:
        settled = max(self.alarming_until, self.grew + calm(self.step))
        return bool(self.message and self.silent_since is not None and now > settled)

    def add(self, member: Affected, census: Census) -> None:
        if not self.is_wide:
            self.entities.add(census.entity(member.source))
        if old := self.members.get(member.peak.key):
            self.mass -= old.weight
            member.start = member.start if member.silent else min(member.start, old.start)
        self.members[member.peak.key] = member
        if 2 * member.weight >= max(self.symptoms.values(), default=0.0):  # A slight one may be chance.
            self.start = min(self.start, member.start)
        if member.silent and self.silent_since is None:
            self.silent_since = member.start
        self._weigh(member, 0.0, 0.0)

    def note(self, report: Report, source: Source, now: int) -> None:
        member = self.members[report.key]
        before, marks = (member.weight, member.lasting), (member.critical, member.event)
        member.note(report, source, now)
        self._weigh(member, *before)
        self.adopted = False
        if member.critical > marks[0]:
            self.reviewed_mass = 0.0

    def _weigh(self, member: Affected, weight: float, lasting: float) -> None:
        self.mass += member.weight - weight + (member.lasting - lasting) / 8
        self.symptoms[member.symptom] = max(self.symptoms.get(member.symptom, 0.0), member.weight)
        if self.lead not in self.members or member.weight > self.leader.weight:
            self.lead, self.step = member.peak.key, member.peak.step

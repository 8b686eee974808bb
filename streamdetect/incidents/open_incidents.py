"""The open incidents: findings join or begin one, and it is announced, updated and closed."""

from collections.abc import Iterable, Iterator

import msgspec

from streamdetect.detector.rows import NEVER
from streamdetect.incidents import linking, wording
from streamdetect.incidents.cases import MOST_MEMBERS, Affected, Case, calm, patience
from streamdetect.incidents.census import ANYWHERE, Census
from streamdetect.incidents.evidence import SIGNAL, SILENT, Report, series_key
from streamdetect.incidents.groups import LASTING_FLOOR, Groups
from streamdetect.incidents.linking import Link
from streamdetect.types.answers import Deviation
from streamdetect.types.events import Reason
from streamdetect.types.incidents import Incident
from streamdetect.types.points import Source
from streamdetect.types.times import DAY, MINUTE, to_micros

# Beyond so many, old ones of no_data close. Without any, a finding joins the newest:
# nobody could tell them apart.
MOST_OPEN = 100
_MOST_CLOSED_MEMBERS = 10_000
_GROWTH = 1.2  # Of an incident's weight, after which its message is reconsidered.


class OpenIncidents(msgspec.Struct, dict=True):
    cases: list[Case] = []  # The oldest first.
    before: dict[
        int, tuple[float, int]
    ] = {}  # Of lasting members of closed ones: the old level, and until when.

    closed: dict[str, list[Deviation]] = {}  # Of the members of the latest ones, for feedback.

    def __post_init__(self) -> None:
        self.case_of = {
            key: case for case in self.cases for key, member in case.members.items() if not member.left
        }

    @property
    def due(self) -> int:
        return min((case.due if case.message else case.announce_at for case in self.cases), default=NEVER)

    def follow(self, report: Report, source: Source, now: int) -> bool:
        """Whether a signal is more of what an incident already has from that series."""
        case = self.case_of.get(report.key)
        if not case or (member := case.members[report.key]).silent:
            return False
        if now > max(member.until, case.alarming_until):
            return False
        # A series with a small part in one incident can have a fault of its own.
        grown = report.weight > 2 * member.weight + 2 or (report.novel and member.weight < report.weight / 2)
        if grown and member.until <= now and not case.adopted:
            return False
        case.note(report, source, now)
        return True

    def end(self, key: int, reason: Reason, now: int, no_data: bool) -> None:
        """A member's event has closed. What ends by a pause or return waits a little for what follows."""
        case = self.case_of.get(key)
        if case and (member := case.members[key]).until > now and (no_data or not member.silent):
            member.until = now if no_data else max(now, member.novel_until)
            member.reason, case.adopted = reason, False
            if reason == "expired" and not no_data:
                member.until += 2 * max(member.peak.step, MINUTE)
            case.due = min(case.due, now)

    def dismiss(self, key: int, reason: Reason, now: int) -> None:
        """A member was called fine, or silenced. Without its leader, only others' events hold an incident."""
        if case := self.case_of.get(key):
            member = case.members[key]
            member.until, member.novel_until, member.reason = min(member.until, now), 0, reason
            if case.leader.reason == reason:
                case.alarming_until = min(case.alarming_until, now)
            case.adopted, case.due = False, min(case.due, now)

    def deviations(self, incident: str) -> dict[str, list[Deviation]]:
        """Those of the members of the open and the recent incidents whose ids begin so."""
        still_open = {
            case.message.id: case.deviations(is_open=True)
            for case in self.cases
            if case.message and case.message.id.startswith(incident)
        }
        return {id: own for id, own in self.closed.items() if id.startswith(incident)} | still_open

    def home(
        self, finding: Case, groups: Groups, census: Census, now: int, few: bool
    ) -> tuple[Link, Case | None]:
        """The newest incident that a finding belongs to; else whether it may yet belong to one."""
        best = Link.NONE
        for case in reversed(self.cases):
            if few:
                link = linking.related(finding, case, census, now)
            else:
                link = linking.link(finding, case, groups, census, now)
            if link == Link.SAME:
                return link, case
            best = max(best, link)
        return best, None

    def add(
        self, finding: Case, case: Case | None, groups: Groups, census: Census, grows: bool = True
    ) -> None:
        """To `case`, or as a new incident."""
        if not case:
            if sum(not each.is_old_no_data(finding.grew) for each in self.cases) < MOST_OPEN:
                self.cases.append(Case(start=finding.start, due=finding.due, announce_at=finding.announce_at))
            case = self.cases[-1]
        if grows:
            case.places |= finding.places if len(case.places) < MOST_MEMBERS else set()
            case.grew, case.alarming_until = finding.grew, max(case.alarming_until, finding.alarming_until)
        case.adopted = False
        if finding.silent_since is not None:
            case.reviewed_mass = 0.0
        for member in finding.members.values():
            key = member.peak.key
            if member.left:  # It went to another incident while its own waited to be announced.
                if key not in case.members:
                    case.add(member, census)
                continue
            groups.claim(key)
            room = len(case.members) < MOST_MEMBERS or key < census.cutoff or key in case.members
            if room or (member.silent and not case.leader.silent) or member.weight > case.leader.weight:
                if (other := self.case_of.get(key)) and other is not case:
                    other.members[key].leave(member.last)
                    other.due = min(other.due, member.last)
                case.add(member, census)
                self.case_of[key] = case

    def announce(self, groups: Groups, census: Census, now: int, skew: int, few: bool) -> Iterator[Incident]:
        """Findings of one moment may only have come to look alike as they grew, so they are placed again."""
        if len(new := [case for case in self.cases if not case.message and case.announce_at <= now]) > 1:
            new.sort(key=lambda case: -case.mass)
            self.cases = [case for case in self.cases if case.message or case.announce_at > now]
            for case in new:
                self._release(case)
                self.add(case, self.home(case, groups, census, now, few)[1], groups, census)
        for case in self.cases:
            grown = case.mass > _GROWTH * case.reviewed_mass and not case.adopted
            if grown if case.message else now >= case.announce_at:
                case.reviewed_mass, last = case.mass, case.message
                message = wording.describe(case, census, now, skew)
                if not last or _gist(message) != _gist(last):
                    case.message = message
                    yield message

    def close(self, census: Census, now: int, skew: int) -> Iterator[Incident]:
        for case in [case for case in self.cases if case.due <= now and case.message]:
            case.due = max(case.alarming_until, *(member.until for member in case.members.values()))
            if case.due <= now:
                self._forget(case, now)
                yield wording.closing(case, census, now, skew)
        if (excess := len(self.cases) - MOST_OPEN) > 0:
            for case in [case for case in self.cases if case.is_old_no_data(now)][:excess]:
                for member in case.members.values():
                    member.reason = "expired"
                self._forget(case, now)
                yield wording.closing(case, census, now, skew)

    def reconcile(self, published: Iterable[Incident], now: int | None, skew: int) -> None:
        """`now` is None before any evidence; `begin` must follow then."""
        seen = {incident.id: incident for incident in published}
        for case in self.cases:
            case.message = seen.pop(case.message.id, None) if case.message else None
        for case in [case for case in self.cases if case.adopted and not case.message]:
            self._forget(case, now or 0)
        for incident in seen.values():
            self.cases.append(_adopted(incident, skew))
        self.__post_init__()
        if now is not None:
            self.begin(now)

    def begin(self, now: int) -> None:
        """Give the adopted incidents their time to be borne out."""
        for case in self.cases:
            if case.adopted:
                case.grew, case.due = now, now
                case.alarming_until = now + calm(case.step)
                for member in case.members.values():
                    member.until = now
                    member.note(member.peak, member.source, now)

    def _release(self, case: Case) -> None:
        for key in case.members:
            if self.case_of.get(key) is case:
                del self.case_of[key]

    def _forget(self, case: Case, now: int) -> None:
        self.cases = [each for each in self.cases if each is not case]
        self._release(case)
        for key, member in case.members.items():
            if member.lasting > LASTING_FLOOR and not member.silent:
                self.before.setdefault(key, (member.usual, now + 7 * DAY))
        kept = [item for item in self.before.items() if item[1][1] > now]
        self.before = dict(kept[-MOST_MEMBERS:])
        if case.message:
            self.closed[case.message.id] = case.deviations(is_open=False)
            while sum(map(len, self.closed.values())) > _MOST_CLOSED_MEMBERS and len(self.closed) > 1:
                del self.closed[next(iter(self.closed))]


def _gist(incident: Incident) -> tuple[object, ...]:
    return incident.scope, incident.severity, incident.top[0].series, len(incident.top).bit_length()


def _adopted(incident: Incident, skew: int) -> Case:
    start, members = to_micros(incident.start) + skew, []
    for each in incident.top:
        silent, key = each.kind == "no_data", series_key(each.series)
        report = Report(SILENT if silent else SIGNAL, start, key, step=MINUTE, weight=1.0, open=not silent)
        source = Source(each.name, tuple(sorted(each.labels.items())))
        members.append(Affected(source, report, start, start, 0.0, start + patience(MINUTE), 1.0))
    case = Case.of(members, incident.scope.items() or [ANYWHERE], Census(), start)
    case.message, case.adopted, case.reviewed_mass = incident, True, case.mass
    return case

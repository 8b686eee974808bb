"""What the reports of one moment mean for the fleet: every finding is made here."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from streamdetect.incidents.cases import Affected, Case, calm
from streamdetect.incidents.census import ANYWHERE, Census, Entry, Label
from streamdetect.incidents.evidence import ENDED, LEVEL, REASONS, SIGNAL, SILENT, Report
from streamdetect.incidents.groups import Alarm, Groups, Signal, floor
from streamdetect.incidents.newcomers import OLDER, Newcomers, Usual
from streamdetect.incidents.open_incidents import OpenIncidents
from streamdetect.incidents.signals import YOUNG_AGES
from streamdetect.incidents.silences import Silences
from streamdetect.incidents.thinning import least_weight
from streamdetect.types.incidents import Incident
from streamdetect.types.points import Source
from streamdetect.types.times import HOUR, MINUTE

FEW = 12  # Among so few series there is little to add up, and each event pages.
_PLAIN = 4.0  # The weight of a silence, or of a series that is much worse than its peers.
_TIDY_EVERY = 10 * MINUTE


class Fleet(msgspec.Struct, dict=True):
    census: Census = msgspec.field(default_factory=Census)
    groups: Groups = msgspec.field(default_factory=Groups)
    newcomers: Newcomers = msgspec.field(default_factory=Newcomers)
    silences: Silences = msgspec.field(default_factory=Silences)
    incidents: OpenIncidents = msgspec.field(default_factory=OpenIncidents)
    now: int | None = None  # On a steady clock, which never goes back,
    skew: int = 0  # and is this far ahead of data time.
    began: int = 0
    tidied: int = 0
    unseen: int = 0  # If the series were there before the census: how many the shards say they have.

    def __post_init__(self) -> None:
        self.messages: list[Incident] = []
        self.replaced: dict[str, int] = {}

    @property
    def few(self) -> bool:
        return max(self.census.total + len(self.silences.silent), self.unseen) <= FEW

    def advance(self, until: int) -> None:
        """Decide what falls due before this time, each thing at its own."""
        while self.now is not None and (due := min(self.incidents.due, self.silences.due)) < until:
            now = self.now = max(self.now, due)
            if self.silences.due <= now:
                self._decide_silences(now)
            self._publish(now)

    def take(self, time: int, reports: Iterable[tuple[Report, Source]]) -> None:
        """The reports of one second, the last of them at `time`. Late ones count as of now."""
        self.advance(time)
        if self.now is None:
            self.now = self.began = self.tidied = time
            self.incidents.begin(time)
        now = self.now = max(self.now, time)
        self._tidy(now)
        least, signals, young = least_weight(self.census.total), [], []
        for report, source in reports:
            if report.kind == LEVEL:
                if self._note_level(report, source, now):
                    young.append((report, source))
            elif report.kind == SIGNAL:
                if (report.weight >= least or report.open) and not self._is_back(report, now):
                    signal = Signal(report, source, now + report.hold * report.step - report.step // 2)
                    signal.claimed = self.incidents.follow(report, source, now)
                    self.groups.put(signal)
                    signals.append(signal)
            elif report.kind == SILENT:
                self.groups.remove(report.key)
                self.silences.add(replace(report, weight=_PLAIN), source, self.census, now)
            else:
                self._note_end(report, now)
        if signals:
            for alarm in self.groups.alarms(self.census):
                self._on_alarm(alarm, now)
            self._judge_alone(signals, now)
        if young:
            self._judge_by_peers(young, now)
        if self.incidents.cases:
            self._publish(now)

    def _publish(self, now: int) -> None:
        self.messages += self.incidents.announce(self.groups, self.census, now, self.skew, self.few)
        self.messages += self.incidents.close(self.census, now, self.skew)

    def _tidy(self, now: int) -> None:
        self.groups.advance(now)
        if now - self.tidied >= _TIDY_EVERY:
            self.newcomers.tidy(now)
            self.silences.tidy(now)
            if now // HOUR > self.tidied // HOUR:
                self.census.tidy(now, len(self.silences.silent))
            self.tidied = now

    def _is_back(self, report: Report, now: int) -> bool:
        """A series that has got used to an incident is surprised by its end, which must not page."""
        usual, until = self.incidents.before.get(report.key, (0.0, 0))
        return now < until and not self.few and 3 * abs(report.value - usual) < abs(report.expected - usual)

    def _note_level(self, report: Report, source: Source, now: int) -> bool:
        """True for a newcomer."""
        if not (entry := self.census.entries.get(report.key)):
            known = self.newcomers.young.get(report.key)
            entry = Entry(source, known.born if known else now - report.age * report.step, now, report.step)
            self.census.add(report.key, entry)
        entry.seen, entry.step = now, report.step if report.age else HOUR
        entry.levels[source.channel] = report.level, report.spread
        if report.age > YOUNG_AGES[-1] or now - entry.born > 2 * YOUNG_AGES[-1] * entry.step:
            return False
        if report.age and entry.born - self.began < OLDER * report.step:  # The fleet is only starting.
            self.census.began = max(self.census.began, entry.born)
            self.newcomers.young.pop(report.key, None)
            return False
        if entry.born == self.began:
            return False
        if report.key not in self.newcomers.young:
            self.silences.expect_successor(now)
        self.newcomers.note(report, source, entry.born)
        return True

    def _note_end(self, report: Report, now: int) -> None:
        reason = REASONS[report.reason]
        if report.kind != ENDED and (silent := self.silences.remove(report.key)) and reason == "recovered":
            silent.entry.seen = now
            self.census.add(report.key, silent.entry)
            if (case := self.incidents.case_of.get(report.key)) and not self.few:
                case.alarming_until = max(case.alarming_until, now + 3 * silent.entry.step)
        self.incidents.end(report.key, reason, now, silence=report.kind != ENDED)

    def _on_alarm(self, alarm: Alarm, now: int) -> None:
        """What no incident has claimed is a finding if it is enough alone, and else may join the claimant."""
        group, incidents = alarm.group, self.incidents
        if self.few and len(group.signals) < 3:
            return
        if group.free > alarm.threshold or group.free == group.total:
            if members := self._notable(alarm, now):
                self._place(Case.of(members, [alarm.label], self.census, now), now, lingers=True)
            return
        claimed = (signal.report for signal in group.signals.values() if signal.claimed)
        loudest = max(claimed, key=lambda report: (report.weight, report.key))
        if not (case := incidents.case_of.get(loudest.key)):
            return
        if 2 * group.free < group.total and not self.few:
            case.alarming_until = max(case.alarming_until, now + calm(case.step))
        here = alarm.label in case.places and not case.is_wide and now <= case.grew + calm(case.step)
        if group.free and (here or (alarm.key[:2] in case.symptoms and 2 * group.free > alarm.threshold)):
            incidents.join(case, self._notable(alarm, now), self.groups, self.census)

    def _notable(self, alarm: Alarm, now: int) -> list[Affected]:
        """A slight drift counts only where many of its name drift alike, as a large group always has some."""

        def counts(signal: Signal) -> bool:
            size = self.census.size((signal.source.name, alarm.label))
            alike = self.groups.alike(signal, alarm.label)
            return signal.report.weight >= 1 or 2 * alike.total > min(floor(size, self.census), size / 2)

        free = (signal for _, signal in sorted(alarm.group.signals.items()) if not signal.claimed)
        return [Affected.of(signal.report, signal.source, now) for signal in free if counts(signal)]

    def _judge_alone(self, signals: list[Signal], now: int) -> None:
        few = self.few
        for signal in signals:
            report = signal.report
            certain = report.open and (few or report.time_left > 0)
            if not ((not few and self.groups.lasts(signal)) or certain):
                continue
            if not signal.claimed:
                member = Affected.of(report, signal.source, now)
                self._place(
                    Case.of([member], [self.census.entity(signal.source)], self.census, now), now, not certain
                )
            elif not certain and (case := self.incidents.case_of.get(report.key)):
                case.alarming_until = max(case.alarming_until, signal.until + 2 * report.step)

    def _judge_by_peers(self, young: list[tuple[Report, Source]], now: int) -> None:
        found: dict[Label, list[Affected]] = defaultdict(list)
        self.newcomers.peers.clear()
        for report, source in young:
            usual, case = (
                self.newcomers.worse(report, source, self.census),
                self.incidents.case_of.get(report.key),
            )
            if usual and not case:
                found[self.census.entity(source)].append(_above_peers(report, source, usual, now))
            elif case and _is_like_peers(case.members[report.key], report, source):
                self.incidents.end(report.key, "recovered", now, silence=False)
        for entity, members in sorted(found.items(), key=lambda item: -len(item[1])):
            self._place(Case.of(members, [entity], self.census, now), now, lingers=False)

    def _decide_silences(self, now: int) -> None:
        self.groups.advance(now)
        for key in self.silences.replaced(self.newcomers, self.census, now):
            if silent := self.silences.remove(key):
                self.replaced[silent.entry.source.series] = now - self.skew
                self.incidents.end(key, "replaced", now, silence=True)
        silent_series, places = self.silences.outage(self.census, self.groups.crowd, self.few)
        for members in _by_start(
            Affected.of(replace(each.report, lasted=now - each.entry.seen), each.entry.source, now)
            for each in silent_series
        ):
            own = places & {ANYWHERE, *(label for member in members for label in member.source.labels)}
            self._place(Case.of(members, own, self.census, now), now, lingers=False)

    def _place(self, finding: Case, now: int, lingers: bool) -> None:
        """A finding that lingers comes from sums, which will raise it again if it has to wait."""
        if lingers and not self.few:
            finding.alarming_until = now + calm(finding.step)
        self.incidents.place(finding, self.groups, self.census, now, self.few, wait=lingers)


def _above_peers(report: Report, source: Source, usual: Usual, now: int) -> Affected:
    size = (report.value - usual.middle) / (usual.spread + report.value / 100)
    peak = replace(
        report,
        expected=usual.middle,
        lower=max(usual.low - 3 * usual.spread, 0.0),
        upper=usual.high + 3 * usual.spread,
        lasted=report.age * report.step,
        weight=_PLAIN,
        size=size,
        score=1 - 2 ** -math.sqrt(size / 3),
        critical=report.value > 4 * usual.high,
    )
    member = Affected.of(peak, source, now)
    # As long as a lasting step takes to become a series' new normal.
    member.until, member.reason = now + max(256 * report.step, HOUR), "new_normal"
    return member


def _is_like_peers(member: Affected, report: Report, source: Source) -> bool:
    return member.peak.kind == LEVEL and source == member.source and report.value < member.peak.upper


def _by_start(members: Iterable[Affected]) -> Iterator[list[Affected]]:
    """Series that fell silent within two points of each other."""
    together: list[Affected] = []
    for member in sorted(members, key=lambda each: (each.start, each.peak.key)):
        if together and member.start - together[-1].start > 2 * max(member.peak.step, together[-1].peak.step):
            yield together
            together = []
        together.append(member)
    if together:
        yield together

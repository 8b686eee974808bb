"""Makes findings of signals and of young series, and hands them to the open incidents."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

from msgspec.structs import replace

from streamdetect.incidents import linking
from streamdetect.incidents.cases import Affected, Case, calm
from streamdetect.incidents.census import Census, Label
from streamdetect.incidents.evidence import LEVEL, Report
from streamdetect.incidents.groups import Alarm, Groups, Signal, floor
from streamdetect.incidents.linking import Link
from streamdetect.incidents.newcomers import Newcomers, Usual
from streamdetect.incidents.open_incidents import OpenIncidents
from streamdetect.types.points import Source
from streamdetect.types.times import HOUR, SECOND

PLAIN = 4.0  # The weight of no_data, or of a series that is much worse than its peers.
_SETTLE = 8 * SECOND  # In an application, effects can show a few seconds before their cause.
_MOSTLY = 0.8  # Of a finding's weight.


class Urgency(IntEnum):
    JOINS = 0  # Too weak to open an incident.
    RECURS = 1  # Its sums will raise it again, so it can wait while it may be part of another incident.
    CERTAIN = 2


@dataclass
class Finder:
    """For one moment."""

    incidents: OpenIncidents
    groups: Groups
    census: Census
    now: int
    few: bool

    def in_signals(self, signals: list[Signal]) -> None:
        """`signals` are this moment's."""
        for alarm in self.groups.alarms(self.census):
            if not self.few or len(alarm.group.signals) >= 3:
                self._in_group(alarm)
        for signal in signals:
            report = signal.report
            certain = report.open and (self.few or report.time_left > 0 or report.real)
            if not ((not self.few and self.groups.lasts(signal, self.census)) or certain):
                continue
            # An earlier point of the same moment may have begun its incident.
            if not (signal.claimed or self.incidents.follow(report, signal.source, self.now)):
                members = [self._member(signal), *(() if self.few else self._beside(signal))]
                urgency = Urgency.CERTAIN if certain else Urgency.RECURS
                self.place(members, [self.census.entity(signal.source)], urgency)
            elif not certain and (case := self.incidents.case_of.get(report.key)):
                case.alarming_until = max(case.alarming_until, signal.until + 2 * report.step)
        if any(not case.message for case in self.incidents.cases) and not self.few:
            self._gather()

    def among_peers(self, young: list[tuple[Report, Source]], newcomers: Newcomers) -> None:
        found: dict[Label, list[Affected]] = defaultdict(list)
        newcomers.peers.clear()
        for report, source in young:
            if case := self.incidents.case_of.get(report.key):
                member = case.members[report.key]
                if member.peak.kind == LEVEL and source == member.source and report.value < member.peak.upper:
                    self.incidents.end(report.key, "recovered", self.now, no_data=False)
            elif usual := newcomers.worse(report, source, self.census):
                found[self.census.entity(source)].append(_above_peers(report, source, usual, self.now))
        for entity, members in sorted(found.items(), key=lambda item: -len(item[1])):
            self.place(members, [entity], Urgency.CERTAIN)

    def place(self, members: list[Affected], places: Iterable[Label], urgency: Urgency) -> None:
        finding = Case.of(members, places, self.census, self.now)
        if urgency == Urgency.RECURS and not self.few:
            finding.alarming_until = self.now + calm(finding.step)
            if finding.step < _SETTLE and linking.is_small(finding, self.census):
                finding.announce_at = self.now + min(_SETTLE, 8 * finding.step)
        link, home = self.incidents.home(finding, self.groups, self.census, self.now, self.few)
        if not home and (urgency == Urgency.JOINS or (urgency == Urgency.RECURS and link == Link.UNSURE)):
            return
        self.incidents.add(finding, home, self.groups, self.census, grows=urgency != Urgency.JOINS)

    def _in_group(self, alarm: Alarm) -> None:
        """What no incident has claimed can open one if it is enough alone, and else may join one."""
        group = alarm.group
        if 2 * group.free < group.total and not self.few:
            claimed = (signal.report for signal in group.signals.values() if signal.claimed)
            loudest = max(claimed, key=lambda report: (report.weight, report.key))
            if case := self.incidents.case_of.get(loudest.key):
                case.alarming_until = max(case.alarming_until, self.now + calm(case.step))
        if not group.free or not (members := self._notable(alarm)):
            return
        lead = max(members, key=lambda member: member.weight)
        entity, most = self.census.entity(lead.source), _MOSTLY * sum(member.weight for member in members)
        alone = sum(member.weight for member in members if entity in member.source.labels) >= most
        # A name's own group knows better how restless it is, and so do those of a large fleet's hosts.
        one_name = not alarm.key[1] and sum(m.weight for m in members if m.symptom == lead.symptom) >= most
        scattered = not (alarm.key[1] or alone or self.census.values[entity[0]] <= linking.SMALL)
        if group.free > alarm.threshold and not (one_name or scattered):
            self.place(members, [entity if alone else alarm.label], Urgency.RECURS)
        elif alarm.label == entity or (2 * group.free > alarm.threshold and not (alone or scattered)):
            self.place(members, [alarm.label], Urgency.JOINS)

    def _notable(self, alarm: Alarm) -> list[Affected]:
        """A slight drift counts only where many of its name drift alike, as a large group always has some."""

        def counts(signal: Signal) -> bool:
            size = self.census.size((signal.source.name, alarm.label))
            alike = self.groups.alike(signal, alarm.label)
            return 2 * alike.total > min(floor(size, self.census), size / 2)

        free = (signal for _, signal in sorted(alarm.group.signals.items()) if not signal.claimed)
        return [self._member(signal) for signal in free if signal.report.weight >= 1 or counts(signal)]

    def _beside(self, signal: Signal) -> list[Affected]:
        """The other series of its host that are clearly off."""
        entity = self.census.entity(signal.source)
        group = self.groups.groups.get(("", 0, *entity)) if entity[0] else None
        others = sorted(group.signals.items()) if group else []
        return [self._member(each) for _, each in others if each is not signal and _is_clear(each)]

    def _gather(self) -> None:
        """The cause of a new incident may be a service that is off, but not yet far enough to page."""
        entities: dict[Label, list[Affected]] = defaultdict(list)
        for _, signal in sorted(self.groups.signals.items()):
            entity = self.census.entity(signal.source)
            if _is_clear(signal) and self.census.values[entity[0]] <= linking.SMALL:
                entities[entity].append(self._member(signal))
        for entity, members in entities.items():
            self.place(members, [entity], Urgency.JOINS)

    def _member(self, signal: Signal) -> Affected:
        return Affected.of(signal.report, signal.source, self.now)


def _is_clear(signal: Signal) -> bool:
    return signal.report.weight >= linking.CLEAR and not signal.claimed


def _above_peers(report: Report, source: Source, usual: Usual, now: int) -> Affected:
    size = (report.value - usual.middle) / (usual.spread + report.value / 100)
    peak = replace(
        report,
        expected=usual.middle,
        lower=max(usual.low - 3 * usual.spread, 0.0),
        upper=usual.high + 3 * usual.spread,
        lasted=report.age * report.step,
        weight=PLAIN,
        size=size,
        score=1 - 2 ** -math.sqrt(size / 3),
        critical=report.value > 4 * usual.high,
    )
    member = Affected.of(peak, source, now)
    # As long as a lasting step takes to become a series' new normal.
    member.until, member.reason = now + max(256 * report.step, HOUR), "new_normal"
    return member

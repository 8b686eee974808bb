"""All that the correlator knows of the fleet, and how the reports of each second change it."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from streamdetect.incidents.cases import Affected
from streamdetect.incidents.census import ANYWHERE, Census, Entry
from streamdetect.incidents.evidence import ANSWERED, ENDED, LEVEL, REASONS, SIGNAL, SILENT, Report
from streamdetect.incidents.findings import PLAIN, Finder, Urgency
from streamdetect.incidents.groups import Groups, Signal
from streamdetect.incidents.newcomers import OLDER, Newcomers
from streamdetect.incidents.no_data import NoData
from streamdetect.incidents.open_incidents import OpenIncidents
from streamdetect.incidents.signals import YOUNG_AGES
from streamdetect.incidents.thinning import least_weight
from streamdetect.types.incidents import Incident
from streamdetect.types.points import Source
from streamdetect.types.times import HOUR, MINUTE

FEW = 12  # Among so few series there is little to add up, and each event pages.
_TIDY_EVERY = 10 * MINUTE


class Fleet(msgspec.Struct, dict=True):
    census: Census = msgspec.field(default_factory=Census)
    groups: Groups = msgspec.field(default_factory=Groups)
    newcomers: Newcomers = msgspec.field(default_factory=Newcomers)
    no_data: NoData = msgspec.field(default_factory=NoData)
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
        return max(self.census.total + len(self.no_data.silent), self.unseen) <= FEW

    def advance(self, until: int) -> None:
        """Decide what falls due before this time, each thing at its own."""
        while self.now is not None and (due := min(self.incidents.due, self.no_data.due)) < until:
            now = self.now = max(self.now, due)
            if self.no_data.due <= now:
                self._decide_no_data(now)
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
                self.newcomers.discount(report, now)
                if (report.weight >= least or report.open) and not self._is_back(report, now):
                    signal = Signal(report, source, now + report.hold * report.step - report.step // 2)
                    signal.claimed = self.incidents.follow(report, source, now)
                    self.groups.put(signal)
                    signals.append(signal)
            elif report.kind == SILENT:
                self.groups.remove(report.key)
                self.no_data.add(replace(report, weight=PLAIN), source, self.census, now)
            else:
                self._note_end(report, now)
        if signals:
            self._finder(now).in_signals(signals)
        if young:
            self._finder(now).among_peers(young, self.newcomers)
        if self.incidents.cases:
            self._publish(now)

    def _finder(self, now: int) -> Finder:
        return Finder(self.incidents, self.groups, self.census, now, self.few)

    def _publish(self, now: int) -> None:
        self.messages += self.incidents.announce(self.groups, self.census, now, self.skew, self.few)
        self.messages += self.incidents.close(self.census, now, self.skew)

    def _tidy(self, now: int) -> None:
        self.groups.advance(now)
        if now - self.tidied >= _TIDY_EVERY:
            self.newcomers.tidy(now)
            self.no_data.tidy(now)
            if now // HOUR > self.tidied // HOUR:
                self.census.tidy(now, len(self.no_data.silent))
            self.tidied = now

    def _is_back(self, report: Report, now: int) -> bool:
        """A series that has got used to an incident is surprised by its end, which must not page."""
        usual, until = self.incidents.before.get(report.key, (0.0, 0))
        return (
            now < until
            and not (self.few or report.real)
            and 3 * abs(report.value - usual) < abs(report.expected - usual)
        )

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
            self.no_data.expect_successor(now)
        self.newcomers.note(report, source, entry.born)
        return True

    def _note_end(self, report: Report, now: int) -> None:
        reason = REASONS[report.reason]
        if report.kind != ENDED and (silent := self.no_data.remove(report.key)) and reason == "recovered":
            silent.entry.seen = now
            self.census.add(report.key, silent.entry)
            if (case := self.incidents.case_of.get(report.key)) and not self.few:
                case.alarming_until = max(case.alarming_until, now + 3 * silent.entry.step)
        if report.reason >= ANSWERED:
            self.groups.remove(report.key)
            self.incidents.dismiss(report.key, reason, now)
        else:
            self.incidents.end(report.key, reason, now, no_data=report.kind != ENDED)

    def _decide_no_data(self, now: int) -> None:
        self.groups.advance(now)
        for key in self.no_data.replaced(self.newcomers, self.census, now):
            if silent := self.no_data.remove(key):
                self.replaced[silent.entry.source.series] = now - self.skew
                self.incidents.end(key, "replaced", now, no_data=True)
        silent_series, places = self.no_data.outage(self.census, self.groups.crowd, self.few)
        for members in _by_start(
            Affected.of(replace(each.report, lasted=now - each.entry.seen), each.entry.source, now)
            for each in silent_series
        ):
            own = places & {ANYWHERE, *(label for member in members for label in member.source.labels)}
            self._finder(now).place(members, own, Urgency.CERTAIN)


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

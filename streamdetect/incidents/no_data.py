"""Silent series: those that were replaced, and those that make up a whole host, zone or metric."""

from collections import Counter, defaultdict

import msgspec

from streamdetect.detector.rows import NEVER
from streamdetect.incidents.census import ANYWHERE, Census, Entry, Label, Part, parts_of
from streamdetect.incidents.evidence import Report
from streamdetect.incidents.groups import MARGIN
from streamdetect.incidents.newcomers import Newcomers, overlap
from streamdetect.incidents.restlessness import Restlessness
from streamdetect.incidents.thinning import MOST_CHANGES
from streamdetect.types.points import Source
from streamdetect.types.times import DAY, MINUTE

_SEVERAL = 3


class Silent(msgspec.Struct, gc=False):
    entry: Entry  # Its `seen` is the last point.
    report: Report
    reported: bool = False  # It is in an incident.


class NoData(msgspec.Struct):
    silent: dict[int, Silent] = {}
    recent: dict[int, None] = {}  # Those for which a successor, or the rest of their host, may still come.
    retired: dict[Label, int] = {}  # Such as the name of a replaced pod, with when to forget it.
    due: int = NEVER  # When to decide on them.

    def add(self, report: Report, source: Source, census: Census, now: int) -> None:
        entry = census.remove(report.key)
        if not entry and len(self.silent) >= 2 * MOST_CHANGES:
            return
        since = now - report.lasted
        entry = entry or Entry(source, since - report.age * report.step, since, report.step)
        entry.seen, entry.levels[source.channel] = since, (report.level, report.spread)
        entry.range = report.lower, report.upper
        entry.awaited = max(since + overlap(entry.step), now)  # A silence may have hidden both for hours.
        self.silent[report.key], self.recent[report.key] = Silent(entry, report), None
        # The series of one host are seldom all due in the same second.
        self.due = min(self.due, now + min(report.step, MINUTE) * bool(census.entries))

    def remove(self, key: int) -> Silent | None:
        self.recent.pop(key, None)
        return self.silent.pop(key, None)

    def expect_successor(self, now: int) -> None:
        if self.recent:
            self.due = min(self.due, now + MINUTE)

    def tidy(self, now: int) -> None:
        self.retired = {label: until for label, until in self.retired.items() if until > now}
        entries = ((key, self.silent[key].entry) for key in self.recent)
        self.recent = {key: None for key, entry in entries if now - entry.awaited <= overlap(entry.step)}

    def replaced(self, newcomers: Newcomers, census: Census, now: int) -> list[int]:
        """Those with a successor, and all others of the same pod or process."""
        self.due = NEVER
        entries = {key: self.silent[key].entry for key in self.recent}
        counts = Counter(label for entry in entries.values() for label in entry.source.labels)
        found: set[int] = set()
        for key, labels in newcomers.succeed(entries, census):
            found.add(key)
            if labels and len(self.retired) < MOST_CHANGES:
                own = min(labels, key=lambda label: counts[label] + census.size((None, label)))
                self.retired[own] = now + DAY // 4
        young = [key for key, each in newcomers.young.items() if each.means]
        if min(len(entries), len(young)) >= MOST_CHANGES // 2:
            # Not all were reported, so they cannot be matched one by one. The census has fair counts.
            born, gone = (sum(key < census.cutoff for key in keys) for keys in (young, entries))
            if 2 * born >= gone:
                return list(entries)
        retired = self.retired.keys()
        return [
            key
            for key, entry in entries.items()
            if key in found or not retired.isdisjoint(entry.source.labels)
        ]

    def outage(self, census: Census, usual: Restlessness, few: bool) -> tuple[list[Silent], set[Label]]:
        """The series and the labels of each part of the fleet that is mostly silent, unless that is usual."""
        parts: dict[Part, list[int]] = defaultdict(list)
        for key in self.recent:
            for part in parts_of(self.silent[key].entry.source):
                parts[part].append(key)
        kinds: dict[str, dict[int, None]] = defaultdict(dict)
        places: dict[str, set[Label]] = defaultdict(set)
        for (name, label), keys in parts.items():
            # One series is all there is of its name on its host, and a sample can miss a host's others.
            doubtful = (name is not None and label[0]) or census.rate < 1
            if few or len(keys) >= max(census.size((name, label)), _SEVERAL if doubtful else 1):
                kinds[label[0]].update((key, None) for key in keys if not self.silent[key].reported)
                # A label that most of the reporting series carry too says no more than ANYWHERE.
                if name is None and (label == ANYWHERE or 2 * census.size((None, label)) <= census.total):
                    places[label[0]].add(label)
        found: dict[int, None] = {}
        where: set[Label] = set()
        for kind, own in kinds.items():
            usual.note(("no_data", 0, kind, ""), len(own))
            if own and (few or len(own) > MARGIN * usual.usual.get(("no_data", 0, kind, ""), 0.0)):
                found |= own
                where |= places[kind]
        for key in found:
            self.silent[key].reported = True
        return [self.silent[key] for key in found], where

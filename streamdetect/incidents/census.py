"""A fair sample of the series that are reporting, which is all of them in a fleet of modest size.

It says how many series carry a label, healthy ones included. Each renews its entry with its level, so a
census that was lost fills up again by itself.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TypeAlias

import msgspec

from streamdetect.incidents.evidence import KEYS
from streamdetect.incidents.signals import LEVEL_EVERY
from streamdetect.incidents.thinning import SAMPLE
from streamdetect.types.points import Source
from streamdetect.types.times import HOUR

Label: TypeAlias = tuple[str, str]
ANYWHERE: Label = ("", "")  # What all series carry.
Part: TypeAlias = tuple[str | None, Label]  # The series of one name, or with None of all, that carry a label.


class Entry(msgspec.Struct, gc=False):
    source: Source
    born: int
    seen: int
    step: int
    levels: dict[str, tuple[float, float]] = {}  # Each channel's level and spread.
    range: tuple[float, float] = (0.0, 0.0)  # Of its first channel's level; known once it is silent.
    awaited: int = 0  # Once it is silent: until when a successor may start.


def parts_of(source: Source) -> Iterator[Part]:
    for label in (ANYWHERE, *source.labels):
        yield None, label
        yield source.name, label


class Census(msgspec.Struct, dict=True):
    cutoff: int = KEYS  # The sample is the series with a lower key.
    entries: dict[int, Entry] = {}
    first_seen: dict[Label, int] = {}
    began: int = 0  # Labels that were first seen by this time have always been there.

    def __post_init__(self) -> None:
        self.members: dict[Part, dict[int, Entry]] = defaultdict(dict)
        self.values: Counter[str] = Counter()  # How many a label's key has.
        for key, entry in self.entries.items():
            self._index(key, entry)

    @property
    def rate(self) -> float:
        return self.cutoff / KEYS

    @property
    def total(self) -> float:
        return len(self.entries) / self.rate

    def sampled(self, part: Part) -> dict[int, Entry]:
        return self.members.get(part) or {}

    def size(self, part: Part) -> float:
        return len(self.members.get(part, ())) / self.rate

    def entity(self, source: Source) -> Label:
        """The label that says best which thing a series is about: the one whose key has the most values."""
        return max(source.labels, key=lambda label: self.values[label[0]], default=ANYWHERE)

    def add(self, key: int, entry: Entry) -> None:
        if key >= self.cutoff or key in self.entries:
            return
        self.entries[key] = entry
        self._index(key, entry)
        for label in entry.source.labels:
            self.first_seen[label] = min(self.first_seen.get(label, entry.born), entry.born)
        if len(self.entries) > SAMPLE:
            self.cutoff //= 2
            for beyond in [each for each in self.entries if each >= self.cutoff]:
                self.remove(beyond)

    def remove(self, key: int) -> Entry | None:
        if entry := self.entries.pop(key, None):
            for part in parts_of(entry.source):
                del self.members[part][key]
                if not self.members[part]:
                    del self.members[part]
                    if part[0] is None:
                        self.values[part[1][0]] -= 1
                        self.first_seen.pop(part[1], None)
        return entry

    def tidy(self, now: int, silent: int) -> None:
        """Drop series that are gone without a word, and widen a sample that has become small."""
        for key, entry in list(self.entries.items()):
            if now - entry.seen > max(3 * LEVEL_EVERY * entry.step, HOUR):
                self.remove(key)
        if len(self.entries) + silent < SAMPLE // 4:
            self.cutoff = min(2 * self.cutoff, KEYS)

    def _index(self, key: int, entry: Entry) -> None:
        for part in parts_of(entry.source):
            if part[0] is None and part not in self.members:
                self.values[part[1][0]] += 1
            self.members[part][key] = entry

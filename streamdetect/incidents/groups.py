"""Adds up the signals of series that share a label, and says which sums are too high to be usual."""

import math
from heapq import heapify, heappop, heappush
from typing import NamedTuple

import msgspec

from streamdetect.incidents.census import ANYWHERE, Census, Label
from streamdetect.incidents.evidence import Report
from streamdetect.incidents.restlessness import Key, Restlessness
from streamdetect.types.points import Source
from streamdetect.types.times import MINUTE

FLOOR = 7.0  # The least sum that pages: about two clear events, or a dozen slight drifts.
ALIKE = 0.5  # What each signal adds to the sum of a group of one name.
BY_CHANCE = 0.05  # What each series of a group adds to that.
LASTING_FLOOR = 16.0  # The same for the lasting weight of one series.
MARGIN = 2.3  # Over a group's usual peak.
ALIKE_MARGIN = 1.6  # For a group of one name, whose series often wander together.
LASTING_MARGIN = 3.0  # For one series, as the length of a deviation varies widely.
_TENFOLD = 4.0  # What a tenfold fleet, with as many more groups, adds to the floor of one name.
_WANDERS = 0.9  # Of the floor: a usual peak that independent series do not reach.
_CLEAR_MEAN = 1.25  # The mean weight that such series need.


class Signal(msgspec.Struct, gc=False):
    """A series' latest report, for as long as its weight counts."""

    report: Report
    source: Source
    until: int
    claimed: bool = False  # By an incident.


class Group:
    """The signals with one label: of one name and side, or with side 0 of all."""

    __slots__ = ("free", "signals", "total")

    def __init__(self) -> None:
        self.signals: dict[int, Signal] = {}
        self.total = self.free = 0.0  # `free` is what no incident has claimed.


class Alarm(NamedTuple):
    size: float  # Of the group, in series.
    key: Key
    group: Group
    threshold: float

    @property
    def label(self) -> Label:
        return self.key[2:]


class Groups(msgspec.Struct, dict=True):
    signals: dict[int, Signal] = {}
    own: Restlessness = msgspec.field(default_factory=Restlessness)
    crowd: Restlessness = msgspec.field(default_factory=Restlessness)

    def __post_init__(self) -> None:
        self.groups: dict[Key, Group] = {}
        self._keys: dict[int, list[Key]] = {}
        self._risen: set[Key] = set()
        self._ends = [(signal.until, key) for key, signal in self.signals.items()]
        heapify(self._ends)
        for signal in self.signals.values():
            self._count(signal)
        self._risen.clear()

    def advance(self, now: int) -> None:
        self.own.advance(now)
        self.crowd.advance(now)
        while self._ends and self._ends[0][0] <= now:
            until, key = heappop(self._ends)
            if key in self.signals and self.signals[key].until == until:
                self.remove(key)

    def put(self, signal: Signal) -> None:
        self.remove(signal.report.key)
        if signal.report.weight:
            self.signals[signal.report.key] = signal
            heappush(self._ends, (signal.until, signal.report.key))
            self._count(signal)

    def remove(self, series: int) -> None:
        if signal := self.signals.pop(series, None):
            weight = signal.report.weight
            free = 0.0 if signal.claimed else weight
            for key in self._keys.pop(series):
                group = self.groups[key]
                if len(group.signals) == 1:
                    del self.groups[key]
                else:
                    del group.signals[series]
                    group.total -= weight
                    group.free -= free

    def claim(self, series: int) -> None:
        if (signal := self.signals.get(series)) and not signal.claimed:
            signal.claimed = True
            for key in self._keys[series]:
                self.groups[key].free -= signal.report.weight

    def alarms(self, census: Census) -> list[Alarm]:
        """Among the groups that had news since the last call: the smallest first, and then the loudest."""
        found = []
        for key in sorted(self._risen):
            if (group := self.groups.get(key)) and len(group.signals) > 1:
                size = census.size((key[0] if key[1] else None, key[2:]))
                if key[1]:
                    threshold = self._alike_threshold(key, group, size, census)
                else:
                    kind = ("", 0, key[2], "")
                    threshold = self._threshold(
                        key, kind, group.total, group.free, floor(size, census), MARGIN
                    )
                if group.total > threshold:
                    found.append(Alarm(max(size, len(group.signals)), key, group, threshold))
        self._risen.clear()
        return sorted(found, key=lambda alarm: (not alarm.key[2], alarm.size, -alarm.group.total))

    def lasts(self, signal: Signal, census: Census) -> bool:
        """Whether one series has been so far off for so long that it needs no other."""
        report = signal.report
        far = report.size > 9 and report.upper > report.lower
        if report.over or not (report.open or report.novel or far):
            return False
        outside = not report.lower <= report.value <= report.upper
        if outside and abs(report.value - report.expected) < abs(report.expected) / 10 and not report.novel:
            return False
        key, kind = (signal.source.name, 2, "", ""), ("", 2, "", "")
        free = 0.0 if signal.claimed else report.lasting
        # Close points tell much the same, and nobody is woken for a few seconds of one series.
        least = LASTING_FLOOR * min(max(math.sqrt(MINUTE / report.step), 1.0), 3.0)
        # With no others of its name, nothing says that its trouble is its own.
        margin = LASTING_MARGIN * (1 if census.size((signal.source.name, ANYWHERE)) > 3 else 3)
        return report.lasting > self._threshold(key, kind, report.lasting, free, least, margin)

    def _alike_threshold(self, key: Key, group: Group, size: float, census: Census) -> float:
        """That many series of one name move the same way says more than their weights do.

        But where they often wander together, they are as good as one, and each must be clearly off.
        """
        gain, name = 1 + ALIKE * len(group.signals) / group.total, (key[0], 3, "", "")
        score, free = gain * group.total, gain * group.free
        least = floor(size, census)
        self.own.note(name, free / least)
        least += _TENFOLD * math.log10(max(len(census.entries) / 200, 1.0))
        if self.own.usual.get(name, 0.0) > _WANDERS:
            least = max(least, gain * _CLEAR_MEAN * size * census.rate)
        return self._threshold(key, ("alike", 0, key[2], ""), score, free, least, ALIKE_MARGIN) / gain

    def _threshold(
        self, key: Key, kind: Key, score: float, free: float, least: float, margin: float
    ) -> float:
        """Also learns from `score`. With many groups of a kind, one of them is often high by chance."""
        own = max(least, margin * self.own.usual.get(key, 0.0))
        if 2 * score > least:
            # An incident counts in the block in which it began, or a long one would become usual.
            if 2 * free > score or key in self.own.blocks[-1]:
                self.own.note(key, score)
            self.crowd.note(kind, free / own)
        return own * max(1.0, margin * self.crowd.usual.get(kind, 0.0))

    def alike(self, signal: Signal, label: Label = ANYWHERE) -> Group:
        """The group of this signal's name and side."""
        return self.groups.get((signal.source.name, signal.report.side, *label)) or Group()

    def _count(self, signal: Signal) -> None:
        name, side, series, weight = (
            signal.source.name,
            signal.report.side,
            signal.report.key,
            signal.report.weight,
        )
        keys = self._keys[series] = [("", 0, "", ""), (name, side, "", "")]
        for label, value in signal.source.labels:
            keys += ("", 0, label, value), (name, side, label, value)
        free, groups = 0.0 if signal.claimed else weight, self.groups
        for key in keys:
            if (group := groups.get(key)) is None:
                group = groups[key] = Group()
            group.signals[series] = signal
            group.total += weight
            group.free += free
            if 2 * group.total + len(group.signals) > FLOOR:
                self._risen.add(key)


def floor(size: float, census: Census) -> float:
    """A large fleet reports only larger weights, which chance gives less often."""
    return FLOOR + BY_CHANCE * size * census.rate

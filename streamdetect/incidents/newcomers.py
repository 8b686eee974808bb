"""New series: which silent ones they replace, and whether they are much worse than their peers."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from statistics import median
from typing import NamedTuple

import msgspec

from streamdetect.incidents.census import ANYWHERE, Census, Entry, Label, Part
from streamdetect.incidents.evidence import Report
from streamdetect.incidents.signals import YOUNG_AGES
from streamdetect.incidents.thinning import MOST_CHANGES
from streamdetect.types.points import Labels, Source
from streamdetect.types.times import DAY, MINUTE

OLDER = 16  # Points by which a peer is older. Series that start together cannot be judged by each other.
FEWEST_PEERS = 4
WORSE = 1.75  # Times the peers' median,
BEYOND = 1.3  # and times the highest of them,
NOISE = 4.0  # and so many spreads above that.
ALIKE = 3.0  # The highest of true peers is within this factor of the lowest.
_TRIES = 64  # Newcomers that are compared with a silent series, for each of its labels.
_MOST_PEERS = 256
_LEARNS = 3 * DAY  # By then a series knows its daily pattern.


def overlap(step: int) -> int:
    """How long before or after a series' last point its successor may start."""
    return max(20 * MINUTE, 12 * step)


class Usual(NamedTuple):
    """The levels of some series."""

    low: float
    middle: float
    high: float
    spread: float


class Newcomer(msgspec.Struct, gc=False):
    source: Source
    born: int
    step: int
    means: dict[str, list[float]] = {}  # Each channel's last three.
    before: dict[str, Usual] | None = None  # The channels of the series that it replaces.


class Newcomers(msgspec.Struct, dict=True):
    young: dict[int, Newcomer] = {}
    ranges: dict[int, tuple[float, float, int]] = {}  # The levels that its predecessors had, and until when.

    def __post_init__(self) -> None:
        self.peers: dict[tuple[str, str, Labels, tuple[str, ...]], Usual | None] = {}  # For one moment.

    def note(self, report: Report, source: Source, born: int) -> None:
        if report.key not in self.young:
            if len(self.young) >= 2 * MOST_CHANGES:
                return
            self.young[report.key] = Newcomer(source, born, report.step)
        newcomer = self.young[report.key]
        newcomer.step = report.step
        if report.age:
            newcomer.means[source.channel] = [*newcomer.means.get(source.channel, [])[-2:], report.value]

    def discount(self, report: Report, now: int) -> None:
        """A series that has not seen a whole day is surprised as it drifts to levels that are usual."""
        low, high, until = self.ranges.get(report.key, (0.0, 0.0, 0))
        abrupt = report.lasted <= 2 * report.step and report.weight >= 3
        if now < until and abs(report.value - (low + high) / 2) < 0.75 * (high - low) and not abrupt:
            report.weight = report.lasting = 0.0

    def tidy(self, now: int) -> None:
        self.ranges = {key: each for key, each in self.ranges.items() if now < each[2]}
        self.young = {
            key: each
            for key, each in self.young.items()
            if now - each.born <= overlap(each.step) + YOUNG_AGES[-1] * each.step
        }

    def worse(self, report: Report, source: Source, census: Census) -> Usual | None:
        """The peers' levels, if the series has been far above them in its last three reports."""
        newcomer = self.young.get(report.key)
        # More of what runs out, such as free space, is no fault.
        if not newcomer or len(means := newcomer.means.get(source.channel, [])) < 3 or report.limit == 0:
            return None
        usual = (newcomer.before or {}).get(source.channel) or self._peers(newcomer, source, census)
        if not usual or usual.low < 0:
            return None
        noise = max(usual.spread, report.spread / 2)
        limit = max(WORSE * usual.middle, BEYOND * usual.high, usual.high + NOISE * noise, 1e-100)
        return usual if min(means) > limit else None

    def succeed(self, silent: Mapping[int, Entry], census: Census) -> Iterator[tuple[int, list[Label]]]:
        """The silent series that have a successor, each with its labels for which that has new values.

        A successor differs in new values alone, or also in a few old ones, as a pod on another node does.
        """
        names = {entry.source.name for entry in silent.values()}
        waiting: dict[Part, dict[int, Newcomer]] = defaultdict(dict)
        kept: dict[int, Labels] = {}
        crowds: Counter[Part] = Counter()
        for key, newcomer in self.young.items():
            if newcomer.source.name in names and key not in silent:
                kept[key] = _old_labels(newcomer, census)
                for label in kept[key] or [ANYWHERE]:
                    crowds[newcomer.source.name, label] += 1
                    if newcomer.before is None:
                        waiting[newcomer.source.name, label][key] = newcomer
        left, families = dict(silent), defaultdict[tuple[str, Labels], list[tuple[int, int]]](list)
        for exact in (True, False):
            for key, entry in list(left.items()):
                if (found := _successor(entry, waiting, kept, None if exact else crowds)) is not None:
                    name = left.pop(key).source.name
                    for label in kept[found] or [ANYWHERE]:
                        del waiting[name, label][found]
                    shared = tuple(label for label in kept[found] if label in entry.source.labels)
                    families[name, shared].append((key, found))
                    old = dict(kept[found])
                    yield key, [label for label in entry.source.labels if label[0] not in old]
        for pairs in families.values():
            before = _usual_by_channel([silent[key] for key, _ in pairs])
            ranges = [self._range(key, silent[key]) for key, _ in pairs]
            low, high = median(each[0] for each in ranges), median(each[1] for each in ranges)
            for _, key in pairs:
                self.young[key].before = before
                if len(self.ranges) < 2 * MOST_CHANGES and len(before) == 1:
                    self.ranges[key] = low, high, self.young[key].born + _LEARNS
        yield from _scaled_down(left, {family: len(pairs) for family, pairs in families.items()})

    def _range(self, key: int, entry: Entry) -> tuple[float, float]:
        """With what it took over itself, a little narrower, so that a bad release fades."""
        low, high, _ = self.ranges.pop(key, (*entry.range, 0))
        fading = (high - low) / 16
        return min(low + fading, entry.range[0]), max(high - fading, entry.range[1])

    def _peers(self, newcomer: Newcomer, source: Source, census: Census) -> Usual | None:
        old = _old_labels(newcomer, census)
        new = tuple(label[0] for label in source.labels if label not in old)
        family = source.name, source.channel, old, new
        if family not in self.peers:
            self.peers[family] = _like_peers(*family, newcomer.born - OLDER * newcomer.step, census)
        return self.peers[family]


def _old_labels(newcomer: Newcomer, census: Census) -> Labels:
    """Those that other series carried well before it came."""
    before = newcomer.born - overlap(newcomer.step)
    return tuple(
        label
        for label in newcomer.source.labels
        if (seen := census.first_seen.get(label)) is not None and (seen < before or seen <= census.began)
    )


def _successor(
    entry: Entry,
    waiting: Mapping[Part, dict[int, Newcomer]],
    kept: Mapping[int, Labels],
    crowds: Mapping[Part, int] | None,
) -> int | None:
    """Given `crowds`, the number of newcomers with each label, a successor may differ in old labels too."""
    name, labels = entry.source.name, entry.source.labels
    keys, best, most = [key for key, _ in labels], None, -1
    pools = sorted(
        (waiting[name, label] for label in (*labels, ANYWHERE) if (name, label) in waiting), key=len
    )
    for key, newcomer in chain.from_iterable(islice(pool.items(), _TRIES) for pool in pools):
        in_time = entry.seen - overlap(entry.step) <= newcomer.born <= entry.awaited
        if not in_time or newcomer.born - entry.born < OLDER * entry.step:
            continue
        if [each for each, _ in newcomer.source.labels] != keys:
            continue
        shared = [label for label in kept[key] if label in labels]
        differing = len(kept[key]) - len(shared)
        if not differing:
            return key
        if crowds and len(shared) + any(crowds[name, label] > 1 for label in shared) > differing:
            best, most = (key, len(shared)) if len(shared) > most else (best, most)
    return best


def _scaled_down(
    left: Mapping[int, Entry], replaced: dict[tuple[str, Labels], int]
) -> Iterator[tuple[int, list[Label]]]:
    """A deploy of three series or more may start as few as half as many as it stops."""
    room: dict[str, Counter[Labels]] = defaultdict(Counter)
    for (name, shared), count in replaced.items():
        if count >= 3:
            room[name][shared] = count
    for key, entry in left.items():
        for shared, count in islice(room[entry.source.name].items(), _TRIES):
            if count and set(shared) <= set(entry.source.labels):
                room[entry.source.name][shared] -= 1
                yield key, [label for label in entry.source.labels if label not in shared]
                break


def _like_peers(
    name: str, channel: str, old: Labels, new: tuple[str, ...], born_by: int, census: Census
) -> Usual | None:
    """Older series that differ only in what tells one of them from the next, if they run at about one level.

    If too few share all the old labels, one of those is left out: that which leaves the closest levels.
    """
    choices = [[old], [old[:i] + old[i + 1 :] for i in range(len(old)) if len(old) > 1]]
    for options in choices if new else ():
        found = []
        for labels in options:
            pool = min((census.sampled((name, label)) for label in (ANYWHERE, *labels)), key=len)
            matching = (
                entry
                for entry in pool.values()
                if entry.born <= born_by
                and channel in entry.levels
                and set(labels) <= set(entry.source.labels)
            )
            peers = list(islice(matching, _MOST_PEERS))
            # A new service is not like the other services, as a new host is like the other hosts.
            distinct = min(len({dict(peer.source.labels).get(key) for peer in peers}) for key in new)
            if len(peers) >= FEWEST_PEERS and 2 * distinct > len(peers):
                found.append(_usual_by_channel(peers)[channel])
        if found:
            usual = min(found, key=_width)
            return usual if _width(usual) <= ALIKE else None
    return None


def _width(usual: Usual) -> float:
    low = usual.low + usual.spread
    return usual.high / low if low > 0 else math.inf


def _usual_by_channel(entries: list[Entry]) -> dict[str, Usual]:
    """A tenth at either end is left out, as some peers may be faulty themselves."""
    channels: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for entry in entries:
        for channel, level in entry.levels.items():
            channels[channel].append(level)
    usual = {}
    for channel, pairs in channels.items():
        levels, odd = sorted(level for level, _ in pairs), len(pairs) // 10
        usual[channel] = Usual(
            levels[odd], median(levels), levels[-1 - odd], median(each for _, each in pairs)
        )
    return usual

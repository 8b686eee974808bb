"""Takes `input.drop_labels` off a series, and tells a process that restarted from one that runs beside it."""

from collections.abc import Container, Iterable, Iterator
from itertools import pairwise

import msgspec
import numpy as np

from streamdetect.config.input import remaining_labels
from streamdetect.types.points import Batch, Labels, Source
from streamdetect.types.times import HOUR, MINUTE

NUMBER_LABEL = "process.number"  # On the second and later of the processes that run at once.

_UNKNOWN_STEP = MINUTE
_MOST_WAITING = 32  # Points of one process.
_MOST_REPLACED = 64
_HANDOVER = 10 * MINUTE  # The longest that an old process runs on beside its successor.
_MOST_REMEMBERED = 500_000

Point = tuple[int, list[tuple[Source, float]]]
_Row = tuple[Source, int, float, bool]  # As in a batch.
FamilyKey = tuple[str, Labels]  # A name, and the labels that remain.
Resolved = tuple[Batch, tuple[str, int] | None]  # With a series that has ended after these points, and when.


class _Place(msgspec.Struct):
    """One series, and the process that feeds it. A process is known by its dropped labels."""

    process: Labels | None  # None while the place is empty.
    since: int
    newest: int
    step: int = 0

    def hear(self, time: int) -> None:
        if time > self.newest:
            self.step, self.newest = time - self.newest, time

    def is_overdue(self, now: int) -> bool:
        return 2 * (now - self.newest) > 3 * (self.step or _UNKNOWN_STEP)


class Family(msgspec.Struct):
    """The series that differ in dropped labels alone. This is the state to save."""

    places: list[_Place] = []
    waiting: dict[Labels, list[Point]] = {}
    replaced: dict[Labels, int] = {}  # With the time at which each was last heard.
    is_idle: bool = False


class Processes:
    def __init__(self, drop_labels: tuple[str, ...]) -> None:
        self.families: dict[FamilyKey, Family] = {}
        self._vacated: tuple[str, int] | None = None
        self._drop_labels = drop_labels
        self._split: dict[Source, tuple[Labels, Labels]] = {}
        self._plain: set[Source] = set()
        self._placed: dict[Source, tuple[Family, _Place, Labels, Source]] = {}  # Only for speed.

    def resolve(self, batch: Batch, unknown: Iterable[Source]) -> Iterator[Resolved]:
        """The same points under their series' ids. A new process's first points may come in a later batch.

        `unknown` are its sources that are not in the index. Only they can have a label to drop.
        """
        if not any(map(self.drops_from, unknown)):
            yield batch, None
            return
        sources = list(map(batch.sources.__getitem__, batch.index.tolist()))
        times, values, starts = (
            batch.time.tolist(),
            batch.value.tolist(),
            np.flatnonzero(batch.first).tolist(),
        )
        given: list[_Row] = []
        for start, end in pairwise([*starts, len(batch)]):
            time = times[start]
            if end == start + 1 and (renamed := self._carries_on(sources[start], time)):
                given.append((renamed, time, values[start], True))
                continue
            given += _rows(self._take((time, list(zip(sources[start:end], values[start:end], strict=True)))))
            if self._vacated:
                vacated, self._vacated = self._vacated, None
                yield _batch(given), vacated
                given = []
        yield _batch(given), None

    def _carries_on(self, source: Source, time: int) -> Source | None:
        """What `_take` would give for a source that has its place in a family where nothing is changing."""
        if not (found := self._placed.get(source)):
            return None if self.drops_from(source) else source
        family, place, process, renamed = found
        is_first = place is family.places[0]
        if family.waiting or place.process != process or not (is_first or time - place.since >= _HANDOVER):
            return None
        family.is_idle = False
        place.hear(time)
        return renamed

    def finish(self) -> Iterator[Resolved]:
        """The points that still wait, at the end of a file."""
        if points := [p for key, family in self.families.items() for p in self._settle(key, family, 2**62)]:
            yield _batch(list(_rows(points))), None

    def drops_from(self, source: Source) -> bool:
        return bool(source.labels and self._parts(source)[1])

    def all_labels(self, source: Source) -> Labels:
        """Those that the process behind a series sends."""
        key, number = _family_of(source)
        places = self.families[key].places if key in self.families else []
        process = places[number].process if 0 <= number < len(places) else None
        return tuple(sorted(key[1] + process)) if process else source.labels

    def place(self, source: Source, newest: int, step: int) -> tuple[Labels, bool]:
        """The labels for a stored series, and whether they were this very process's already."""
        kept, process = self._parts(source)
        if not process:
            return kept, True
        places, own = (
            self.families.setdefault((source.name, kept), Family()).places,
            _Place(process, 0, newest, step),
        )
        same = [n for n, p in enumerate(places) if p.process == process]
        in_turn = [
            n
            for n, p in enumerate(places)
            if p.process and (p.is_overdue(newest) or own.is_overdue(p.newest))
        ]
        number = (*same, *in_turn, *(n for n, p in enumerate(places) if not p.process), len(places))[0]
        if number == len(places) or not places[number].process or newest > places[number].newest:
            places[number : number + 1], self._placed = [own], {}
        return _labels(kept, number), bool(same)

    def forget(self, source: Source) -> None:
        """Forget the family of a series."""
        self.families.pop(_family_of(source)[0], None)
        self._placed = {}

    def tidy(self, known: Container[str]) -> None:
        """Forget the families that have no `known` series, and have not been heard since the last call."""
        for key, family in list(self.families.items()):
            ids = (Source(key[0], _labels(key[1], number)).series for number in range(len(family.places)))
            if family.is_idle and not any(series in known for series in ids):
                del self.families[key]
            family.is_idle = True
        self._split, self._plain, self._placed = {}, set(), {}

    def _parts(self, source: Source) -> tuple[Labels, Labels]:
        if source in self._plain:
            return source.labels, ()
        if source not in self._split:
            if len(self._split) + len(self._plain) > _MOST_REMEMBERED:
                self._split, self._plain, self._placed = {}, set(), {}
            kept = remaining_labels(source.labels, self._drop_labels)
            if len(kept) == len(source.labels):
                self._plain.add(source)
                return kept, ()
            self._split[source] = kept, tuple(pair for pair in source.labels if pair not in kept)
        return self._split[source]

    def _take(self, point: Point) -> Iterator[Point]:
        time, ((source, _), *_) = point
        kept, process = self._parts(source)
        if not process:
            yield point
            return
        key = source.name, kept
        family = self.families.get(key) or self.families.setdefault(key, Family())
        places, family.is_idle = family.places, False
        number = next((number for number, place in enumerate(places) if place.process == process), None)
        if number is None:
            family.waiting.setdefault(process, []).append(point)
        else:
            for lower, old in enumerate(places[:number] if time - places[number].since < _HANDOVER else ()):
                if old.process and old.since < places[number].since and old.is_overdue(time):
                    # A rolling restart: the successor started before the old process ended.
                    self._vacated = Source(source.name, _labels(kept, number)).series, time
                    places[number].process, number = None, lower
                    _replace(family, old, process, time)
                    break
            yield (given := _give(places[number], _labels(kept, number), point))
            self._placed[source] = family, places[number], process, given[1][0][0]
        if family.waiting:
            yield from self._settle(key, family, time)

    def _settle(self, key: FamilyKey, family: Family, now: int) -> Iterator[Point]:
        places = family.places
        for process, points in list(family.waiting.items()):
            began = points[0][0]
            is_back = began - family.replaced.get(process, -(2**62)) < HOUR  # So it had not ended after all.
            unheard = [n for n, p in enumerate(places) if p.process and p.newest < began and not is_back]
            if overdue := [n for n in unheard if places[n].is_overdue(now)]:
                number = max(overdue, key=lambda n: len({*process}.intersection(places[n].process or ())))
                _replace(family, places[number], process, began)
            elif not unheard or len(points) >= _MOST_WAITING:
                number = next((n for n, place in enumerate(places) if not place.process), len(places))
                places[number : number + 1] = [_Place(process, began, began)]
            else:
                continue
            for point in family.waiting.pop(process):
                yield _give(places[number], _labels(key[1], number), point)


def _replace(family: Family, place: _Place, process: Labels, time: int) -> None:
    family.replaced[place.process or ()] = place.newest
    if len(family.replaced) > _MOST_REPLACED:
        del family.replaced[next(iter(family.replaced))]
    place.process, place.since, place.newest = process, time, time


def _family_of(source: Source) -> tuple[FamilyKey, int]:
    """Undoes `_labels`."""
    number = dict(source.labels).get(NUMBER_LABEL, "1")
    kept = tuple(pair for pair in source.labels if pair[0] != NUMBER_LABEL)
    return (source.name, kept), int(number[:9]) - 1 if number.isdecimal() else -1


def _labels(kept: Labels, number: int) -> Labels:
    return tuple(sorted((*kept, (NUMBER_LABEL, str(number + 1))))) if number else kept


def _give(place: _Place, labels: Labels, point: Point) -> Point:
    time, values = point
    place.hear(time)
    return time, [(Source(s.name, labels, s.channel, s.kind), value) for s, value in values]


def _rows(points: Iterable[Point]) -> Iterator[_Row]:
    for time, values in points:
        yield from ((source, time, value, at == 0) for at, (source, value) in enumerate(values))


def _batch(rows: list[_Row]) -> Batch:
    sources, times, values, first = zip(*rows, strict=True) if rows else ((), (), (), ())
    columns = np.array(times, np.int64), np.array(values, np.float64), np.array(first, bool)
    return Batch(sources, np.arange(len(rows)), *columns)

"""Orders several files, so that a series that is in more than one loses no point."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from streamdetect.inputs.tables.files.overlap import labelled
from streamdetect.inputs.tables.files.spool import Recording, Spool

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class _File:
    recording: Recording
    series: frozenset[str]
    times: list[int]  # Sorted.

    def quantile(self, share: float) -> int:
        return self.times[round(share * (len(self.times) - 1))]

    def covers(self, other: "_File") -> bool:
        """Whether it runs through the middle of the other. A stray timestamp does not decide that."""
        return self.quantile(0.05) <= other.quantile(0.5) <= self.quantile(0.95)


def arrange(spool: Spool, recordings: Sequence[Recording]) -> list[list[Recording]]:
    """Groups of files to read as one, in the order to read them. Unrelated files keep their order."""
    if len(recordings) == 1:
        return [[one] for one in recordings if one.points]
    files = [
        _File(one, frozenset(source.series for source in one.sources), sorted(one.times))
        for one in recordings
        if one.points
    ]
    files = [one for family in _families(files) for one in _tell_apart(spool, family)]
    groups: list[list[Recording]] = []
    for family in _families(files):
        reached = None
        for file in sorted(family, key=lambda file: file.times[0]):
            if reached is None or file.times[0] >= reached:
                groups.append([])
            groups[-1].append(file.recording)
            reached = max(file.times[-1], file.times[0] if reached is None else reached)
    return groups


def _families(files: Sequence[_File]) -> list[list[_File]]:
    """Files that are linked by the series they share."""
    holders = defaultdict(list)
    for file in files:
        for series in file.series:
            holders[series].append(file)
    families, seen = [], set()
    for file in files:
        if file not in seen:
            seen.add(file)
            families.append(family := [file])
            for member in family:
                for series in member.series:
                    kin = [other for other in holders.pop(series, ()) if other not in seen]
                    seen.update(kin)
                    family += kin
    place = {file: place for place, file in enumerate(files)}
    return [sorted(family, key=place.__getitem__) for family in families]


def _tell_apart(spool: Spool, family: list[_File]) -> list[_File]:
    """Files that give one name for the same period hold different series: label those with their file."""
    clashes: dict[_File, set[str]] = defaultdict(set)
    for one, other in combinations(family, 2):
        if (one.covers(other) or other.covers(one)) and (shared := one.series & other.series):
            if not clashes:
                paths = one.recording.path, other.recording.path
                _log.warning(
                    "%r and %r hold %r for the same period; adding a label `file`", *paths, min(shared)
                )
            clashes[one] |= shared
            clashes[other] |= shared
    told_apart = []
    for file in family:
        places = file.recording.sources
        for source, place in places.items() if file in clashes else ():
            if source.series in clashes[file]:
                spool.sources[place] = labelled(source, "file", file.recording.path)
        series = frozenset(spool.sources[place].series for place in places.values())
        told_apart.append(_File(file.recording, series, file.times))
    return told_apart

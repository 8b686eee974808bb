"""Judges, on a sample of the rows, whether a column tells series apart."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamdetect.types.recorded import Integers

_SAMPLE_CELLS = 300_000
_STRETCH_BITS = 32  # In microseconds, about an hour.
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # Odd, so that different stretches stay different.
_FEWEST_ROWS = 10  # Of each series; with fewer, a measurement can look like a name by chance.
_MOST_COLUMNS = 4


class Sample:
    """All rows of some stretches of time. That finds the same ones however the table is sorted."""

    def __init__(self) -> None:
        self.times = np.empty(0, np.int64)
        self.columns: dict[int, NDArray[Any]] = {}

    def add(self, times: Integers, columns: Mapping[int, NDArray[Any]]) -> None:
        if not columns.keys() <= self.columns.keys():
            self.times, self.columns = times[:0], {key: cells[:0] for key, cells in columns.items()}
        room, new = _SAMPLE_CELLS // (len(columns) + 5), np.arange(len(times))
        if len(self.times) >= room:
            ranks, last = _rank(times), _rank(self.times[-1:])
            if not (new := new[(ranks < last) | ((ranks == last) & (times <= self.times[-1]))]).size:
                return
        joined = np.concatenate([self.times, times[new]])
        kept = np.lexsort((joined, _rank(joined)))[:room]
        self.times = joined[kept]
        self.columns = {
            key: np.concatenate([self.columns[key], cells[new]])[kept] for key, cells in columns.items()
        }

    def _groups(self, keys: list[int], timed: bool = False) -> Integers:
        groups = _codes(self.times) if timed else np.zeros(len(self.times), np.int64)
        for key in keys:
            groups = _pairs(groups, _codes(self.columns[key]))
        return groups

    def repeats(self, keys: list[int]) -> int:
        """The rows that have the time and the keys of an earlier one."""
        return len(self.times) - _count(self._groups(keys, timed=True))

    def parts_moments(self, keys: list[int], column: int) -> float:
        """The share of moments (the same time and keys) at which the column has several values."""
        moments = self._groups(keys, timed=True)
        firsts = np.unique(_pairs(moments, _codes(self.columns[column])), return_index=True)[1]
        return float((np.bincount(moments[firsts]) > 1).sum()) / max(_count(moments), 1)

    def alternates(self, keys: list[int], column: int) -> bool:
        """Whether its values take turns from row to row, as series do and phases do not."""
        cells = self.columns[column][np.lexsort((self.times, self._groups(keys)))]
        return bool((cells[1:] != cells[:-1]).sum() >= max(0.2 * len(cells), _FEWEST_ROWS))

    def hidden_labels(self, key: int, candidates: list[int], most_columns: int) -> list[int]:
        """The columns of whole numbers that give a few lasting series, each with one row a time."""
        rows, shared = len(self.times), self.repeats([key])
        if shared < max(0.05 * rows, _FEWEST_ROWS):
            return []
        most = min(2 * np.bincount(_codes(self.times)).max(), rows // _FEWEST_ROWS)
        whole = [each for each in candidates if (self.columns[each] == np.rint(self.columns[each])).all()]
        keys = [key]
        while len(keys) <= min(most_columns, _MOST_COLUMNS):
            few = [each for each in whole if each not in keys and _count(self._groups([*keys, each])) <= most]
            if not (left := {each: self.repeats([*keys, each]) for each in few}):
                break
            keys.append(min(left, key=left.__getitem__))
            if left[keys[-1]] <= 0.02 * shared:
                return keys[1:]
        return []


def _rank(times: Integers) -> NDArray[np.uint64]:
    return (times >> _STRETCH_BITS).view(np.uint64) * _SCRAMBLE


def _codes(cells: NDArray[np.generic]) -> Integers:
    return np.unique(cells, return_inverse=True)[1]


def _pairs(one: Integers, other: Integers) -> Integers:
    return _codes(one * len(one) + other)


def _count(codes: Integers) -> int:
    return int(codes.max(initial=-1)) + 1

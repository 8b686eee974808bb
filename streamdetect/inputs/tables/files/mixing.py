"""Finds number columns that really tell series apart, such as a `host` of 1 and 2."""

import logging

import numpy as np
from numpy.typing import NDArray

from streamdetect.inputs.tables.files.header import word
from streamdetect.types.recorded import Floats, Integers

_log = logging.getLogger(__name__)

_SAMPLE_CELLS = 300_000
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # Odd, so that different times stay different.
_FEWEST_ROWS = 10  # Of each series; with fewer, a measurement can look like a name by chance.
_MOST_COLUMNS = 4


class Mixing:
    """Keeps all rows of a sample of the times. That finds the same ones however the rows are sorted."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self._room = _SAMPLE_CELLS // (len(names) + 2)
        self._times, self._series = np.empty(0, np.uint64), np.empty(0, np.int64)
        self._values = np.empty((0, len(names)))
        self._judged = 0

    def add(self, series: Integers, times: Integers, values: Floats) -> None:
        if len(self.names) < 2:
            return
        scrambled = times.view(np.uint64) * _SCRAMBLE
        new = scrambled <= self._times[-1] if len(self._times) == self._room else slice(None)
        if not scrambled[new].size:
            return
        scrambled = np.concatenate([self._times, scrambled[new]])
        kept = np.argsort(scrambled, kind="stable")[: self._room]
        self._times, self._series = scrambled[kept], np.concatenate([self._series, series[new]])[kept]
        self._values = np.concatenate([self._values, values[new]])[kept]

    @property
    def has_doubled(self) -> bool:
        return len(self._times) > 2 * self._judged

    def hidden_labels(self) -> list[str]:
        """The columns of whole numbers that give a few lasting series, each with one row a time."""
        rows = self._judged = len(self._times)
        moments, series = _codes(self._times), _codes(self._series)
        shared = rows - _count(_pairs(moments, series))
        if shared < max(0.05 * rows, _FEWEST_ROWS):
            return []
        most = min(2 * np.bincount(moments).max(), rows // _FEWEST_ROWS)
        choices = {
            name: _codes(column)
            for name, column in zip(self.names, self._values.T, strict=True)
            if word(name) != "value" and (column == np.rint(column)).all()
        }
        labels: list[str] = []
        while len(labels) < min(len(self.names) - 1, _MOST_COLUMNS):
            splits = {name: _pairs(series, codes) for name, codes in choices.items() if name not in labels}
            left = {
                name: rows - _count(_pairs(moments, split))
                for name, split in splits.items()
                if _count(split) <= most
            }
            if not left:
                break
            labels.append(best := min(left, key=left.__getitem__))
            if left[best] <= 0.02 * shared:
                return labels
            series = splits[best]
        return []

    def warn_of_shared_times(self, setting: str) -> None:
        if _count(_pairs(_codes(self._times), _codes(self._series))) < 0.75 * len(self._times):
            _log.warning(
                "Many rows share a series and a time; if a number column tells series apart, name it in %s",
                setting,
            )


def _codes(cells: NDArray[np.generic]) -> Integers:
    return np.unique(cells, return_inverse=True)[1]


def _pairs(one: Integers, other: Integers) -> Integers:
    return _codes(one * len(one) + other)


def _count(codes: Integers) -> int:
    return int(codes.max(initial=-1)) + 1

"""Alert F1 and the NAB score. Both count only the row on which an alert opened."""

from dataclasses import dataclass

import numpy as np

from benchmarks.quality.data import Series

EARLY, LATE = 2, 8  # Rows before and after an incident in which an alert still catches it.


@dataclass(frozen=True)
class Quality:
    caught: int
    incidents: int
    alerts: int
    nab: float

    @property
    def f1(self) -> float:
        return 2 * self.caught / max(self.incidents + self.alerts, 1)


def measure(corpus: list[Series], alerts: list[np.ndarray]) -> Quality:
    caught = total = count = earned = 0
    for series, rows in zip(corpus, alerts, strict=True):
        ungraded = probation(series)
        rows = rows[rows >= ungraded]
        spans = [span for span in incidents(series.windows) if span[1] >= ungraded]
        caught += sum(np.any((first - EARLY <= rows) & (rows <= last + LATE)) for first, last in spans)
        total, count = total + len(spans), count + rows.size
        earned += _nab_earnings(series.windows, rows, ungraded)
    windows = sum(len(series.windows) for series in corpus)
    return Quality(int(caught), total, count, 100 * (earned + windows) / max(2 * windows, 1))


def probation(series: Series) -> int:
    """NAB's: the rows at the start that are not graded."""
    return min(int(0.15 * len(series.times)), 750)


def incidents(windows: list[tuple[int, int]]) -> list[list[int]]:
    """Labelled stretches up to ten rows apart are one incident."""
    spans = []
    for first, last in windows:
        if not spans or first > spans[-1][1] + 10:
            spans.append([first, last])
        spans[-1][1] = max(spans[-1][1], last)
    return spans


def _sigmoid(position):
    """NAB's weight for an alert, from a window's start at -1 through its end at 0."""
    return np.where(position > 3, -1.0, -np.tanh(2.5 * position))


def _nab_earnings(windows: list[tuple[int, int]], rows: np.ndarray, ungraded: int) -> float:
    """The standard profile: up to 1 for a window's first alert, -1 for a miss, to -0.11 for a false one."""
    earned, weights = 0.0, np.full(rows.size, -1.0)
    for first, last in windows:
        after = rows > last
        weights[after] = _sigmoid((rows[after] - last) / max(last - first, 1))
    for first, last in windows:
        if last >= ungraded:
            within = (first <= rows) & (rows <= last)
            weights[within] = 0
            position = (rows[within].min() - last - 1) / (last - first + 1) if within.any() else None
            earned += -1 if position is None else _sigmoid(position) / _sigmoid(-1)
    return float(earned + 0.11 * weights.sum())

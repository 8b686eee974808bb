"""Labelled series for training: made-up ones with faults put in, and real ones in other forms."""

from dataclasses import dataclass

import numpy as np

from benchmarks.quality.data import Series
from benchmarks.quality.measures import EARLY, LATE, incidents, probation
from streamdetect.detector.constants import CALM_POINTS, LONG, SETTLING
from streamdetect.types.times import HOUR
from training import faults, normal
from training.normal import between


@dataclass(frozen=True)
class Lesson:
    times: np.ndarray
    values: np.ndarray
    wanted: list[tuple[int, int]]  # For each incident, the first and last row on which its event may open.
    normal: np.ndarray  # The rows on which an event would be false.
    partner: np.ndarray | None = None  # A second channel, which is not judged.


def made_up(seed: int, kinds: dict = normal.KINDS) -> Lesson:
    """`kinds` says how often each kind of series is drawn."""
    random = np.random.default_rng([seed, 1])
    made = random.choice(list(kinds), p=np.array([*kinds.values()]) / sum(kinds.values()))(random)
    size, family = made.values.size, faults.FAMILIES[made.faults]
    is_normal, wanted = np.arange(size) >= made.learned, []
    is_normal &= np.convolve(made.unsure * np.ones(size), np.ones(CALM_POINTS))[:size] == 0
    at = made.learned + int(between(random, 120 if made.faults == "daily" else 370, 3000))
    if made.faults in ("plain", "constant") and random.random() < 0.3:
        young = int(between(random, 44, 200))
        made.values[young] += (
            random.choice([-1, 1]) * between(random, 12, random.choice([50, 1e6])) * made.sigma[0]
        )
        wanted, is_normal[young : young + CALM_POINTS], at = [(young, young)], False, at + young
    if made.faults in ("plain", "constant") and random.random() < 0.2:  # They must not become normal.
        height = random.choice([-1, 1, 1]) * between(random, 50, 3000) * made.sigma[0]
        for row in (at := at + np.cumsum(random.integers(40, between(random, 150, 1500), 6)))[at < size - 1][
            :5
        ]:
            made.values[row] += height
            wanted, is_normal[row : row + CALM_POINTS] = [*wanted, (row, row)], False
        at = at[-1] + 500
    hour = HOUR // (made.times[1] - made.times[0])
    while family and at < size - 150 and len(wanted) < 4:
        fault = random.choice(family)
        if not (found := fault(random, made, at)):
            at += int(random.integers(20, 200))
            continue
        deadline, lasts = found
        lasts = max(lasts, hour + SETTLING) if lasts >= LONG else lasts
        wanted, is_normal[at : at + lasts + CALM_POINTS] = [*wanted, (at, at + deadline)], False
        if fault in faults.LASTING:  # After one of these, only a spike is sure to show.
            family = (faults.spike,)
        at += lasts + 3 * made.period * (made.faults == "cycle") + int(between(random, 300, 4000))
    return Lesson(made.times, made.values, wanted, is_normal, made.partner)


def as_labelled(series: Series) -> Lesson:
    size, wanted = len(series.times), []
    is_normal = np.arange(size) >= min(probation(series), 150)
    for first, last in incidents(series.windows):
        is_normal[max(first - EARLY, 0) : last + LATE + 1] = False
        wanted += [(first - EARLY, last + LATE)] * (last >= probation(series))
    return Lesson(series.times, series.values[:, 0], wanted, is_normal)


def varied(series: Series, seed: int) -> Lesson:
    """A stretch of a real series, begun later, perhaps at a slower step, and perhaps upside down."""
    random, whole = np.random.default_rng([seed, 2]), as_labelled(series)
    size = whole.values.size
    factor = int(random.choice([each for each in (1, 1, 2, 5) if size // each >= 700] or [1]))
    length = min(size * 3 // 4 // factor, int(between(random, 1500, 12_000)))
    start = int(random.integers(size - length * factor))

    def cut(column):
        return column[start : start + length * factor].reshape(length, factor)

    values = cut(whole.values).mean(axis=1)
    if random.random() < 0.2:
        values = np.nanmax(values) + np.nanmin(values) - values
    wanted = [((first - start) // factor, (last - start) // factor) for first, last in whole.wanted]
    is_normal = cut(whole.normal).all(axis=1) & (np.arange(length) >= 100)
    return Lesson(
        cut(whole.times)[:, -1],
        values,
        [each for each in wanted if each[0] >= 200 and each[1] < length],
        is_normal,
    )

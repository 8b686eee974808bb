"""From scores to intervals: thresholds, padding, pruning and merging. Places are indices into the scores."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial

import numpy as np

from streamdetect.config.tadgan import ThresholdConfig
from streamdetect.hindsight.preparation import runs_of
from streamdetect.types.errors import UsageError
from streamdetect.types.recorded import Floats, Interval

_SEARCH_TOLERANCE = 1e-4
_SEARCH_EVALUATIONS = 200


def find_intervals(scores: Floats, config: ThresholdConfig, usual_portion: float = 1) -> list[Interval]:
    if np.isnan(scores).any():
        raise UsageError(
            "some scores are undefined, as the series is too short; lower analyze.score.score_window"
        )
    if not scores.size:
        return []
    if config.inverse:
        scores = scores.max() - scores
    if config.kind == "constant":
        return above_constant(scores, config.level)
    size = config.window_size or math.ceil(scores.size * (config.window_portion or usual_portion))
    step = config.window_step or math.ceil(size * config.step_portion)
    found: list[Interval] = []
    for start in range(0, min(scores.size, max(scores.size - size, 0) + step), step):
        window = scores[start : start + size]
        for view in (window, 2 * window.mean() - window) if config.lower else (window,):
            found += (Interval(start + a, start + b, score) for a, b, score in _in_window(view, config))
    return merge(found)


def above_constant(scores: Floats, level: float) -> list[Interval]:
    """Each stretch above the level, through the first step after it."""
    firsts, lasts = runs_of(scores > level)
    ends = np.minimum(lasts + 1, scores.size - 1)
    pairs = zip(firsts.tolist(), ends.tolist(), strict=True)
    return [Interval(first, end, float(scores[first : end + 1].mean())) for first, end in pairs]


def fixed_threshold(scores: Floats, sigmas: float = 4) -> float:
    return float(scores.mean() + sigmas * scores.std())


def dynamic_threshold(scores: Floats, z_range: tuple[int, int]) -> float:
    """The threshold whose few, compact excesses most calm the rest (Hundman et al., 2018)."""
    cost = cache(partial(threshold_cost, scores))
    best = min((_search(cost, float(start)) for start in range(*z_range)), key=cost)
    return fixed_threshold(scores, best if math.isfinite(cost(best)) else z_range[0])


def threshold_cost(scores: Floats, sigmas: float) -> float:
    mean, spread = scores.mean(), scores.std()
    above = scores > mean + sigmas * spread
    if not above.any():
        return math.inf
    if above.all():
        return 0.0
    rest = scores[~above]
    relief = (mean - rest.mean()) / mean + (spread - rest.std()) / spread
    return float(-relief / (above.sum() + len(runs_of(above)[0]) ** 2))


def padded_runs(scores: Floats, threshold: float, padding: int) -> tuple[list[Interval], float]:
    """The stretches within `padding` of a score above the threshold, with their peaks; and the rest's."""
    above = np.concatenate([[0], np.cumsum(scores > threshold)])
    places = np.arange(scores.size)
    marked = above[np.minimum(places + padding + 1, scores.size)] > above[np.maximum(places - padding, 0)]
    pairs = zip(*(ends.tolist() for ends in runs_of(marked)), strict=True)
    runs = [Interval(first, last, float(scores[first : last + 1].max())) for first, last in pairs]
    return runs, 0.0 if marked.all() else float(scores[~marked].max())


def prune(runs: list[Interval], rest: float, min_percent: float) -> list[Interval]:
    """The highest runs, down to the last that stands `min_percent` above the next, or above the rest."""
    runs = sorted(runs, key=lambda run: -run.score)
    while runs and runs[-1].score and (runs[-1].score - rest) / runs[-1].score < min_percent:
        rest = runs.pop().score
    return runs


def merge(runs: Iterable[Interval]) -> list[Interval]:
    """Join runs that overlap or touch. The score is their mean, weighted by length."""
    groups: list[list[Interval]] = []
    reach = -math.inf
    for run in sorted(runs):
        if run.start > reach + 1:
            groups.append([])
        groups[-1].append(run)
        reach = max(reach, run.end)
    merged = []
    for group in groups:
        starts, ends, scores = np.array(group).T
        score = np.average(scores, weights=ends - starts if (ends > starts).any() else None)
        merged.append(Interval(group[0].start, int(ends.max()), float(score)))
    return merged


def _in_window(scores: Floats, config: ThresholdConfig) -> Iterator[Interval]:
    if config.kind == "fixed":
        threshold = fixed_threshold(scores, config.sigmas)
    else:
        threshold = dynamic_threshold(scores, config.z_range)
    for run in prune(*padded_runs(scores, threshold, config.padding), config.min_percent):
        yield run._replace(score=(run.score - threshold) / fixed_threshold(scores, 1))


def _search(cost: Callable[[float], float], start: float) -> float:
    """Nelder and Mead's search in one dimension. The cost is a step function, so another would differ."""
    best, worst = sorted((start, 1.05 * start or 0.00025), key=cost)
    evaluations = 2
    while evaluations < _SEARCH_EVALUATIONS:
        if abs(best - worst) <= _SEARCH_TOLERANCE and abs(cost(best) - cost(worst)) <= _SEARCH_TOLERANCE:
            break
        reflected, halfway = 2 * best - worst, (best + worst) / 2
        evaluations += 2
        if cost(reflected) < cost(best):
            worst = min(reflected, 3 * best - 2 * worst, key=cost)
        elif cost(reflected) < cost(worst) and cost(outside := 1.5 * best - 0.5 * worst) <= cost(reflected):
            worst = outside
        else:
            evaluations += cost(reflected) < cost(worst) or cost(halfway) >= cost(worst)
            worst = halfway
        best, worst = sorted((best, worst), key=cost)
    return best

"""From a model's outputs on overlapping windows to one score a step."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from streamdetect.config.tadgan import ScoreConfig
from streamdetect.hindsight.forecast import forecast_error
from streamdetect.types.recorded import Floats

_CELLS_AT_ONCE = 1 << 17


class Scored(NamedTuple):
    reconstruction: Floats
    error: Floats
    critic: Floats
    score: Floats


def score_steps(values: Floats, rebuilt: Floats, critic: Floats, config: ScoreConfig) -> Scored:
    """All arguments have one value a step."""
    error = ERRORS[config.error](values, rebuilt, config.score_window)
    length = min(config.error_smoothing, values.size)
    doubt = critic_score(critic, min(config.critic_smoothing, values.size))
    if config.combine == "forecast":
        error, unforeseen = _bell(error, length), _bell(forecast_error(values), length)
        weight = config.lambda_forecast
        return Scored(rebuilt, error, doubt, weight * _excess(unforeseen) + (1 - weight) * _excess(error))
    error = smooth(error, length)
    unusual = 1 + _excess(error)
    combined = {
        "mult": doubt * unusual,
        "sum": (1 - config.lambda_rec) * (doubt - 1) + config.lambda_rec * (unusual - 1),
        "rec": unusual,
    }
    return Scored(rebuilt, error, doubt, combined[config.combine])


def unroll(windows: NDArray[Any], quantile: float = 0.5) -> Floats:
    """For each step, a quantile of the values that the windows covering it give it."""
    return np.concatenate([np.quantile(block, quantile, axis=1) for block in _covering(windows)])


def critic_per_step(critic: NDArray[Any], window_size: int) -> Floats:
    """For each step, the most typical of the critic's values for the windows covering it."""
    spread = np.broadcast_to(critic[:, None], (len(critic), window_size))
    return np.concatenate([_densest(block) for block in _covering(spread)])


def critic_score(values: Floats, smoothing: int) -> Floats:
    low, high = np.quantile(values, [0.25, 0.75])
    middle = values[(low <= values) & (values <= high)]
    centre = middle.mean() if middle.size else values.mean()
    return smooth(1 + _in_sigmas(np.abs(values - centre), values), smoothing)


def point_error(values: Floats, rebuilt: Floats, score_window: int = 1) -> Floats:
    return np.abs(values - rebuilt)


def area_error(values: Floats, rebuilt: Floats, score_window: int = 10) -> Floats:
    difference = values - rebuilt
    first, end = _centred(values.size, score_window)
    area = _sums(difference, first, end) - (difference[first] + difference[end - 1]) / 2
    return np.where(end - first >= score_window // 2, np.abs(area), np.nan)


def dtw_error(values: Floats, rebuilt: Floats, score_window: int = 10) -> Floats:
    """The warping distance over the trailing steps. As in Orion, it is 0 near both ends of the series."""
    half = score_window // 2
    length, count = 2 * half + 1, values.size - 2 * half - 1
    out = np.zeros(max(values.size, half))
    if count > 0:
        ours, theirs = (sliding_window_view(np.pad(each, (half, 0)), length) for each in (values, rebuilt))
        for start in range(0, count, chunk := _CELLS_AT_ONCE // length):
            end = min(start + chunk, count)
            out[half + start : half + end] = _warping_distance(ours[start:end].T, theirs[start:end].T)
    return out


ERRORS: dict[str, Callable[[Floats, Floats, int], Floats]] = {
    "point": point_error,
    "area": area_error,
    "dtw": dtw_error,
}


def smooth(values: Floats, length: int) -> Floats:
    """The mean over a centred window; NaN where less than half of the window is known."""
    known, (first, end) = ~np.isnan(values), _centred(values.size, length)
    count = _sums(known.astype(np.float64), first, end)
    total = _sums(np.where(known, values, 0), first, end)
    return np.where(count >= max(1, length // 2), total / np.maximum(count, 1), np.nan)


def _bell(values: Floats, length: int) -> Floats:
    """Three moving means in a row. Steps beyond the ends count as average, so the ends are no noisier."""
    deviations, window = values - values.mean(), _centred(values.size, length)
    for _ in range(3):
        deviations = _sums(deviations, *window) / length
    smoothed: Floats = deviations + values.mean()
    return smoothed


def _excess(error: Floats) -> Floats:
    excess: Floats = np.maximum(0, _in_sigmas(error - np.nanmean(error), error))
    return excess


def _covering(windows: NDArray[Any]) -> Iterator[Floats]:
    """Blocks of steps, in order: a row for each step, and in it a value for each window, newest first."""
    count, size = windows.shape
    step, deepest = 0, min(count, size)
    while step < count + size - 1:
        depth = min(step + 1, deepest, count + size - 1 - step)
        is_full = depth == deepest
        end = min(step + max(1, _CELLS_AT_ONCE // depth**2), max(count, size)) if is_full else step + 1
        steps = np.arange(step, end)[:, None]
        covering = np.minimum(steps, count - 1) - np.arange(depth)
        yield windows[covering, steps - covering].astype(np.float64)
        step = end


def _densest(rows: Floats) -> Floats:
    """Each row's value of highest Gaussian kernel density, at Scott's bandwidth."""
    if (count := rows.shape[1]) <= 2:
        return rows[:, 0]
    width = rows.std(axis=1, ddof=1, keepdims=True) * count**-0.2 * np.sqrt(2)
    scaled = rows / np.where(width > 0, width, 1)
    closeness = np.square(scaled[:, :, None] - scaled[:, None, :])
    density = np.exp(np.negative(closeness, out=closeness), out=closeness).sum(axis=2)
    densest: Floats = rows[np.arange(len(rows)), density.argmax(axis=1)]
    return densest


def _warping_distance(ours: Floats, theirs: Floats) -> Floats:
    """Between each column of one and the same column of the other."""
    above = np.full((len(ours) + 1, ours.shape[1]), np.inf)
    above[0] = 0
    for value in ours:
        row = np.full_like(above, np.inf)
        for j, other in enumerate(theirs):
            row[j + 1] = (value - other) ** 2 + np.minimum(np.minimum(above[j], above[j + 1]), row[j])
        above = row
    distance: Floats = np.sqrt(above[-1])
    return distance


def _centred(count: int, length: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    first = np.arange(count) - length // 2
    return np.maximum(first, 0), np.minimum(first + length, count)


def _sums(values: Floats, first: NDArray[np.int64], end: NDArray[np.int64]) -> Floats:
    running = np.concatenate([[0], np.cumsum(values)])
    sums: Floats = running[end] - running[first]
    return sums


def _in_sigmas(deviations: Floats, population: Floats) -> Floats:
    """A spread that is only rounding error means no deviation."""
    spread = np.nanstd(population)
    return deviations / spread if spread > 1e-9 * np.nanmax(np.abs(population)) else deviations * 0

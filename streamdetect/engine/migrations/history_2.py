"""The recent past of a format 2 model, as values to replay.

The ring holds the real ones since its last gap. What it lacks is drawn like the noise around the forecast.
"""

import math
from functools import cache

import numpy as np

from streamdetect.detector.constants import RECENT, RING, WARM_UP
from streamdetect.detector.jit import Record, Records
from streamdetect.engine.migrations import layouts_2 as old
from streamdetect.engine.migrations import seasons_2

PER_SPREAD = math.sqrt(math.pi / 2)  # A standard deviation over a mean distance, in Gaussian noise.
_STRAIGHT = 4  # Points in a row without a bend that noise would not give.


def history(saved: Record, age: int, step: int) -> tuple[Records, int]:
    """Distances from the anchor, oldest first and a step apart, and how many of the newest are the ring's."""
    ring = saved["ring"]
    real = min(int(ring["count"]), age)
    values = ring["values"].take(ring["newest"] + np.arange(real)[::-1], mode="wrap").astype(np.float64)
    if age < WARM_UP:
        return values, real
    size, held = min(age, RING), _held(saved, values)
    if real == size and not held.any():
        return values, real
    forecast, noise = _forecast(saved, size, step)
    forecast[size - real :] = values
    drawn = np.concatenate([np.ones(size - real, bool), held])
    forecast[drawn] = _as_counts(saved, (forecast + noise)[drawn])
    return forecast, real


def _held(saved: Record, values: Records) -> Records:
    """Where the ring has the forecast in place of an incident. Such calm would make noise look wild."""
    held, spread = np.zeros(values.size, bool), saved["lines"]["spread"][old.TREND]
    if values.size > _STRAIGHT + 2:
        steps = np.diff(values)
        straight = np.abs(np.diff(steps)) < min(spread, saved["schedule"]["usual_jump"]) / 1000
        straight &= steps[1:] != 0  # A series may really stand still,
        if repeats(saved):  # and counts may rise evenly.
            straight &= np.abs(steps[1:]) < saved["memory"]["grain"] / 2
        runs = np.convolve(straight, np.ones(_STRAIGHT), "valid") == _STRAIGHT
        held = np.convolve(runs, np.ones(_STRAIGHT + 2)) > 0
    if saved["incident"]["shifted"]:
        held[-saved["incident"]["points"] :] = True
    return held


def repeats(saved: Record) -> bool:
    """Whether a value often equals the one before, as in counts."""
    return bool(saved["memory"]["since_tie"] < old.TIES_WITHIN)


def _forecast(saved: Record, size: int, step: int) -> tuple[Records, Records]:
    """The better of the trend and the day, looking back, and noise of its size and smoothness."""
    trend, day, ago = saved["lines"][old.TREND], saved["lines"][old.DAY], np.arange(size)[::-1]
    line, forecast, habit = trend, np.zeros(size), saved["threshold"]
    likeness = habit["product"] / (habit["square"] + 1e-300)
    if day["judged"] >= old.READY and day["error"] < trend["error"] and not math.isnan(day["pattern"]):
        line, forecast = day, seasons_2.daily_pattern(saved, ago * step)
        likeness = min(likeness, 1 - (saved["schedule"]["usual_jump"] / (day["spread"] + 1e-150)) ** 2)
    # A slope that noise could have given, or that is part of a cycle, must not be followed far.
    steady = abs(line["slope"]) * line["points"] > RECENT * line["spread"]
    forecast += line["level"] - steady * line["slope"] * ago
    likeness = min(max(likeness, 0.0), 0.99)
    weights = likeness ** np.arange(RING // 2)
    first = saved["channel"] % RING  # Channels must not seem to move together.
    noise = np.convolve(_noise()[first : first + size + weights.size - 1], weights, "valid")
    return forecast, noise * (PER_SPREAD * line["spread"] * math.sqrt(1 - likeness**2))


def _as_counts(saved: Record, values: Records) -> Records:
    grain, known = saved["memory"]["grain"], saved["previous"]
    return known + np.rint((values - known) / grain) * grain if grain and repeats(saved) else values


@cache
def _noise() -> Records:
    return np.random.RandomState(0).normal(size=3 * RING)  # Its stream is the same in every numpy.

"""Five forecasts. Each is a pattern, plus a least-squares line through what the pattern leaves."""

import math

import numpy as np

from streamdetect.detector.constants import BETTER, CLIP, LONG, QUICK, RECENT, SEED_POINTS
from streamdetect.detector.jit import Record, Records, helper
from streamdetect.detector.numerics import clip

TREND, CYCLE, PARTNER, DAY, WEEK = range(5)
COUNT = WEEK + 1

LINE = np.dtype(
    [
        ("pattern", "f8"),  # For the coming point; NaN if there is none.
        ("level", "f8"),
        ("slope", "f8"),
        ("variance", "f8"),  # Of the residuals, with outliers clipped.
        ("error", "f8"),  # Their mean size, with ordinary spikes in full: a cycle may foresee those.
        ("points", "i4"),
        ("judged", "i4"),  # Points behind `variance` and `error`.
    ]
)


@helper
def forecast(line: Record) -> float:
    return float(line["pattern"] + line["level"] + line["slope"])


@helper
def is_ready(line: Record) -> bool:
    return bool(line["judged"] >= 2 * RECENT and not math.isnan(line["pattern"]))


@helper
def best(lines: Records, season: int) -> int:
    """The simplest forecast, unless another is clearly better. `season` is DAY or WEEK."""
    chosen = TREND
    for which in range(CYCLE, COUNT):
        better = is_ready(lines[which]) and lines[which]["error"] < BETTER * lines[chosen]["error"]
        if better and (which < DAY or which == season):
            chosen = which
    return chosen


@helper
def follow(
    line: Record, value: float, span: int, noise: tuple[float, float], floor: float, widest: float
) -> None:
    """Learn a point. The line's memory stops growing at `span` points.

    `noise` is this point's noise over the usual, and its weight. No noise is below `floor`, and no residual
    above `widest`.
    """
    residual, (scale, weight) = value - forecast(line), noise
    n = line["points"] = min(line["points"] + 1, span)
    if n > QUICK:
        line["judged"] = min(line["judged"] + 1, LONG)
        share, residual = 1 / line["judged"], clip(residual, widest)
        line["error"] += share * (abs(residual) - line["error"])
        if line["judged"] > RECENT:
            residual = clip(residual, CLIP * (scale * math.sqrt(line["variance"]) + floor))
        line["variance"] += share * ((residual / scale) ** 2 + 1e-300 - line["variance"])
    pull = weight * residual / (n * (n + 1.0))
    line["level"] += line["slope"] + pull * (4 * n - 2)
    line["slope"] = line["slope"] + 6 * pull if n > 1 else 0.0


@helper
def coast(line: Record, points: float) -> None:
    """Let points pass. A slope that noise could have given is dropped, as it would lead astray."""
    if line["slope"] ** 2 * float(line["points"]) ** 3 < 12 * CLIP**2 * line["variance"]:
        line["slope"] = 0.0
    line["level"] += points * line["slope"]


@helper
def pin(line: Record, value: float) -> None:
    """Move the line to `value`, and loosen it; what is known of its errors stays."""
    if not math.isnan(line["pattern"]):
        line["level"] += value - forecast(line)
    loosen(line)


@helper
def loosen(line: Record) -> None:
    line["points"] = min(line["points"], SEED_POINTS)


@helper
def forget(line: Record) -> None:
    line["points"] = line["judged"] = 0

"""When steady growth or decline will reach a limit."""

import math

import numpy as np

from streamdetect.detector.constants import CLIP, LIMIT_HORIZON, LONG, QUICK, RETURN, SETTLING, SHIFT, STEADY
from streamdetect.detector.forecast import lines
from streamdetect.detector.jit import Record, subroutine

APPROACH = np.dtype(
    [
        ("line", lines.LINE),
        ("side", "i4"),  # The way of an approach that is being reported, or 0.
        ("behind", "i4"),  # Points in a row that have not kept up with it.
        ("steps", "f8"),  # The mean distance of a residual from the one before.
        ("residual", "f8"),
    ]
)


@subroutine
def time_left(approach: Record, value: float, limit: float, step: int, floor: float, only: int) -> float:
    """Learn a value, and give the time until it reaches `limit`: infinite unless that is soon and sure.

    `only` is the one side that counts, or 0. The line spans two horizons, so that the rising half of a daily
    cycle does not pass for growth; until it spans one, the values must lie on it as closely as on each other,
    and have come most of the way.
    """
    line, side = approach["line"], approach["side"]
    residual, noise = value - lines.forecast(line), math.sqrt(line["variance"]) + floor
    if side and side * (limit - value) < CLIP * noise:  # It has arrived, and can grow no further.
        approach["behind"], line["level"] = 0, value
        return 0.0
    approach["behind"] = approach["behind"] + 1 if side * residual < -CLIP * noise else 0
    lines.follow(line, value, max(LONG, 2 * LIMIT_HORIZON // step), (1.0, 1.0), floor, math.inf)
    moved, approach["residual"] = min(abs(residual - approach["residual"]), CLIP * noise), residual
    approach["steps"] += (moved - approach["steps"]) / min(line["points"], LONG)

    left, way = (limit - line["level"]) / (line["slope"] + 1e-300) * step, 1 if line["slope"] > 0 else -1
    span, growth = line["points"] * step, abs(line["slope"]) * line["points"]
    straight = span >= LIMIT_HORIZON or (
        noise < SHIFT * (approach["steps"] + floor) and left <= RETURN * span
    )
    steady = line["points"] >= LONG - SETTLING and growth > STEADY * noise
    lost = approach["behind"] >= QUICK or SHIFT * growth < STEADY * noise
    if side and (lost or way != side or left > 2 * LIMIT_HORIZON):
        approach["side"] = 0
    elif steady and straight and 0 < left <= LIMIT_HORIZON and only != -way:
        approach["side"] = way
    return max(float(left), 0.0) if approach["side"] else math.inf

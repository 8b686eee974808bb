"""When steady growth or decline will reach a limit."""

import math

import numpy as np

from streamdetect.detector.constants import CLIP, LIMIT_HORIZON, LONG, SETTLING, STEADY
from streamdetect.detector.forecast import lines
from streamdetect.detector.jit import Record, helper

APPROACH = np.dtype([("line", lines.LINE), ("side", "i8")])  # `side` is the way of a reported approach.


@helper
def time_left(approach: Record, value: float, limit: float, step: int, floor: float) -> float:
    """Learn a value, and give the time until it reaches `limit`: infinite unless that is soon and sure.

    The line spans two horizons, so that the rising half of a daily cycle does not pass for growth.
    """
    line = approach["line"]
    lines.follow(line, value, max(LONG, 2 * LIMIT_HORIZON // step), 1.0, floor, math.inf)
    noise = math.sqrt(line["variance"]) + floor
    if approach["side"] and approach["side"] * (limit - value) < CLIP * noise:
        return max(0.0, (limit - value) / line["slope"] * step) if line["slope"] else 0.0
    left = (limit - (value if approach["side"] else line["level"])) / (line["slope"] + 1e-300) * step
    steady = line["points"] >= LONG - SETTLING and abs(line["slope"]) * line["points"] > STEADY * noise
    if approach["side"] and not 0 <= left <= 2 * LIMIT_HORIZON:
        approach["side"] = 0
        lines.forget(line)
    elif steady and 0 < left <= LIMIT_HORIZON:
        approach["side"] = 1 if line["slope"] > 0 else -1
    return float(left) if approach["side"] else math.inf

"""In a series with several channels, each is also forecast from the one that moves most like it."""

import math

import numpy as np

from streamdetect.detector import peaks
from streamdetect.detector.constants import ALIKE, BETTER, CLIP, GATE, LONG, QUICK, WARM_UP
from streamdetect.detector.forecast import cycle, lines
from streamdetect.detector.jit import Record, Records, helper, subroutine

PAIRING = np.dtype(
    [
        ("name_hash", "i8"),  # The partner's; 0 is none.
        ("gain", "f8"),
        ("value", "f8"),
        ("apart", "i4"),  # Points in a row that were far from the partner's forecast.
        ("wait", "i4"),  # Points until the rings hold none of those, and can be compared again.
    ]
)


@helper
def likeness(ring: Record, other: Record) -> tuple[float, float]:
    """The squared correlation of two rings' newest values, and the slope of the first on the second."""
    count = min(ring["count"], other["count"], LONG)
    if count < WARM_UP:
        return 0.0, 0.0
    x = y = xx = yy = xy = 0.0
    for lag in range(1, count + 1):
        own, its = cycle.back(ring, lag) - cycle.back(ring, 1), cycle.back(other, lag) - cycle.back(other, 1)
        y, x = y + own, x + its
        yy, xx, xy = yy + own * own, xx + its * its, xy + own * its
    yy, xx, xy = yy - y * y / count, xx - x * x / count, xy - x * y / count
    return (xy / xx * xy / yy, xy / xx) if xx > 0 and yy > 0 else (0.0, 0.0)


@helper
def ask(forecaster: Record, point: Records, slots: Records, models: Records) -> None:
    """Set the partner's pattern from the rows of one `point`, whose models are in `slots`."""
    pairing, line = forecaster["pairing"], forecaster["lines"][lines.PARTNER]
    line["pattern"] = math.nan
    for i in range(point.size if pairing["name_hash"] else 0):
        if point[i]["name_hash"] == pairing["name_hash"] and slots[i] >= 0:
            pairing["value"] = point[i]["value"] - models[slots[i]]["forecaster"]["anchor"]
            # Beyond its range it is in trouble itself, and the two would excuse each other.
            if peaks.covers(models[slots[i]]["peaks"], pairing["value"], GATE):
                line["pattern"] = pairing["gain"] * pairing["value"]


@helper
def follow(forecaster: Record, value: float, floor: float) -> float:
    """Learn and give the distance from the partner's forecast; 0 unless that is far better than the trend."""
    pairing, line = forecaster["pairing"], forecaster["lines"][lines.PARTNER]
    size = 0.0
    if lines.is_ready(line) and CLIP * line["error"] < forecaster["lines"][lines.TREND]["error"]:
        size = abs(value - lines.forecast(line)) / (math.sqrt(line["variance"]) + floor)
    pairing["apart"] = pairing["apart"] + 1 if size > CLIP else 0
    pairing["wait"] = LONG if pairing["apart"] >= QUICK else max(pairing["wait"] - 1, 0)
    return size


@subroutine
def choose(forecaster: Record, own: int, point: Records, slots: Records, models: Records) -> None:
    """`own` is the forecaster's row in `point`."""
    pairing, line = forecaster["pairing"], forecaster["lines"][lines.PARTNER]
    if pairing["wait"]:
        return
    name_hash, gain, least = 0, 0.0, 1 - ALIKE
    for i in range(point.size):
        if i != own and slots[i] >= 0:
            alike, slope = likeness(forecaster["ring"], models[slots[i]]["forecaster"]["ring"])
            left = (1 - alike) * (BETTER**4 if point[i]["name_hash"] == pairing["name_hash"] else 1.0)
            if left < least:
                name_hash, gain, least = point[i]["name_hash"], slope, left
    if name_hash == pairing["name_hash"]:
        line["level"] -= (gain - pairing["gain"]) * pairing["value"]
    else:
        lines.forget(line)
    pairing["name_hash"], pairing["gain"] = name_hash, gain

"""Turns a lane's raw readings into the values to score: counters become rates."""

import math

import numpy as np

from streamdetect.detector.jit import Record, helper
from streamdetect.types.times import SECOND

GAUGE, COUNTER, CHANGE, LIKELY_COUNTER, LIKELY_GAUGE = range(5)
RISES_OF_A_COUNTER = 32

LANE = np.dtype(
    [
        ("time", "i8"),
        ("reading", "f8"),
        ("total", "f8"),  # A counter's reading at `time`, or the sum of all changes.
        ("age", "i8"),
        ("channel", "i8"),
        ("falls", "f4"),  # Recent ones, fading.
        ("rises", "i4"),
        ("series", "i4"),
        ("life", "i4"),  # Rises when the lane starts afresh, or turns out to be of another kind.
        ("series_life", "i4"),
        ("numbered_life", "i4"),
        ("bucket", "i4"),
        ("declared", "i1"),
        ("kind", "i1"),
        ("blamed", "?"),  # It has led the open event.
        ("signed", "?"),  # It has had a value below 0.
    ],
    align=True,
)


@helper
def is_rate(lane: Record) -> bool:
    return bool(lane["kind"] == COUNTER or lane["kind"] == LIKELY_COUNTER)


@helper
def reconsider(lane: Record, reading: float) -> bool:
    """Let the values overrule a kind that was only guessed. True if the kind changed."""
    fell, reset = reading < lane["reading"], reading < 0.5 * lane["reading"]
    if lane["kind"] == LIKELY_COUNTER:
        lane["falls"] = 0.97 * lane["falls"] + (0 if not fell else 1 if reset else 2)
        if lane["falls"] > 2.5 or reading < 0:
            lane["kind"] = GAUGE
            return True
    elif lane["kind"] == LIKELY_GAUGE:
        lane["rises"] = 0 if fell else lane["rises"] + (reading > lane["reading"])
        if (fell and not reset) or reading < 0:
            lane["kind"] = GAUGE
        elif lane["rises"] >= RISES_OF_A_COUNTER:
            lane["kind"], lane["total"] = LIKELY_COUNTER, lane["reading"]
            return True
    return False


@helper
def begin(lane: Record, series_life: int) -> None:
    lane["life"] += 1
    lane["series_life"], lane["kind"] = series_life, lane["declared"]
    lane["falls"] = lane["rises"] = 0
    lane["reading"] = lane["total"] = np.nan


@helper
def convert(lane: Record, time: int, reading: float, longest: int) -> float:
    """The value to score. A counter has no rate at a reset, nor across no time or more than `longest`."""
    elapsed = time - lane["time"]
    lane["time"], lane["reading"] = time, reading
    if lane["kind"] == CHANGE:
        lane["total"] = reading if math.isnan(lane["total"]) else lane["total"] + reading
        return float(lane["total"])
    if not is_rate(lane):
        return reading
    if elapsed == 0 and not math.isnan(lane["total"]):
        return np.nan
    growth, lane["total"] = reading - lane["total"], reading
    return _rounded(growth * SECOND / elapsed) if growth >= 0 and 0 < elapsed <= longest else np.nan


@helper
def _rounded(rate: float) -> float:
    """Seven digits: beyond them, a difference of two large totals is only their rounding error."""
    if not 1e-290 < rate < 1e290:
        return rate
    unit = 10.0 ** float(6 - math.floor(math.log10(rate)))
    return float(np.rint(rate * unit) / unit)

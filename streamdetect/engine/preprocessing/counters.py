"""Turns a channel's raw readings into the values to score: counters become rates."""

import math

import numpy as np

from streamdetect.detector.jit import Record, helper
from streamdetect.types.times import SECOND

GAUGE, COUNTER, CHANGE, LIKELY_COUNTER, LIKELY_GAUGE = range(5)
RISES_OF_A_COUNTER = 32

CHANNEL = np.dtype(
    [
        ("time", "i8"),
        ("reading", "f8"),
        ("total", "f8"),  # A counter's reading at `time`, or the sum of all changes.
        ("limit", "f8"),  # From the name or a rule, as is the next; NaN for none.
        ("ceiling", "f8"),
        ("lowest", "f8"),  # Of the values so far.
        ("highest", "f8"),
        ("surprise", "f8"),  # Of its last few points.
        ("age", "i8"),
        ("name_hash", "i8"),
        ("falls", "f4"),  # Recent ones, fading.
        ("rises", "i4"),
        ("series", "i4"),
        ("life", "i4"),  # Rises when the channel starts afresh, or turns out to be of another kind.
        ("series_life", "i4"),
        ("numbered_life", "i4"),
        ("bucket", "i4"),
        ("declared", "i1"),
        ("kind", "i1"),
        ("blamed", "?"),  # It has led the open event.
    ],
    align=True,
)


@helper
def is_rate(channel: Record) -> bool:
    return bool(channel["kind"] == COUNTER or channel["kind"] == LIKELY_COUNTER)


@helper
def reconsider(channel: Record, reading: float) -> bool:
    """Let the values overrule a kind that was only guessed. True if the kind changed."""
    fell, reset = reading < channel["reading"], reading < 0.5 * channel["reading"]
    if channel["kind"] == LIKELY_COUNTER:
        channel["falls"] = 0.97 * channel["falls"] + (0 if not fell else 1 if reset else 2)
        if channel["falls"] > 2.5 or reading < 0:
            channel["kind"] = GAUGE
            return True
    elif channel["kind"] == LIKELY_GAUGE:
        channel["rises"] = 0 if fell else channel["rises"] + (reading > channel["reading"])
        if (fell and not reset) or reading < 0:
            channel["kind"] = GAUGE
        elif channel["rises"] >= RISES_OF_A_COUNTER:
            channel["kind"], channel["total"] = LIKELY_COUNTER, channel["reading"]
            return True
    return False


@helper
def begin(channel: Record, series_life: int) -> None:
    channel["life"] += 1
    channel["series_life"], channel["kind"] = series_life, channel["declared"]
    channel["falls"] = channel["rises"] = 0
    channel["reading"] = channel["total"] = np.nan


@helper
def convert(channel: Record, time: int, reading: float, longest: int) -> float:
    """The value to score. A counter has no rate at a reset, nor across no time or more than `longest`."""
    elapsed = time - channel["time"]
    channel["time"], channel["reading"] = time, reading
    if channel["kind"] == CHANGE:
        channel["total"] = reading if math.isnan(channel["total"]) else channel["total"] + reading
        return float(channel["total"])
    if not is_rate(channel):
        return reading
    if elapsed == 0 and not math.isnan(channel["total"]):
        return np.nan
    growth, channel["total"] = reading - channel["total"], reading
    return _rounded(growth * SECOND / elapsed) if growth >= 0 and 0 < elapsed <= longest else np.nan


@helper
def _rounded(rate: float) -> float:
    """Seven digits: beyond them, a difference of two large totals is only their rounding error."""
    if not 1e-290 < rate < 1e290:
        return rate
    unit = 10.0 ** float(6 - math.floor(math.log10(rate)))
    return float(np.rint(rate * unit) / unit)

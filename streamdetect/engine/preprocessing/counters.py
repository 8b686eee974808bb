"""Turns a channel's raw readings into the values to score: counters become rates."""

import math

import numpy as np

from streamdetect.detector.jit import Record, helper
from streamdetect.detector.rows import LEAPS
from streamdetect.engine.preprocessing.ranges import RANGE
from streamdetect.types.times import SECOND

GAUGE, COUNTER, CHANGE, LIKELY_COUNTER, LIKELY_GAUGE = range(5)
NEVER_A_GAUGE, RARELY_A_GAUGE, OFTEN_A_GAUGE = range(3)  # By its name.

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
        ("leaps", LEAPS),
        ("range", RANGE),
        ("rates", RANGE),
        ("gap_times", "i8", (2,)),  # The ends of a counter's latest gap, which late readings narrow.
        ("gap_totals", "f8", (2,)),
        ("series", "i4"),
        ("life", "i4"),  # Rises when the channel starts afresh, or turns out to be of another kind.
        ("series_life", "i4"),
        ("numbered_life", "i4"),
        ("bucket", "i4"),
        ("declared", "i1"),
        ("kind", "i1"),
        ("blamed", "?"),  # It has led the open event.
        # For `kinds`:
        ("doubt", "i1"),
        ("proven", "?"),  # It has long behaved as a counter.
        ("looping", "i2"),  # Points for which it still counts as restarting again and again.
        ("falls", "f4"),  # Recent ones, fading.
        ("rises", "i4"),
        ("held", "i4"),  # Points at the present reading.
        ("watched", "i8"),  # Points as a counter,
        ("unbroken", "i8"),  # and those since the last fall.
        ("growth", "f8"),  # The usual rise from point to point.
        ("origin", "f8"),  # The first reading.
        ("level", "f8"),  # The last at which it stood.
        ("fell_from", "f8"),
    ],
    align=True,
)


@helper
def is_rate(channel: Record) -> bool:
    return bool(channel["kind"] == COUNTER or channel["kind"] == LIKELY_COUNTER)


@helper
def begin(channel: Record, series_life: int, reading: float) -> None:
    channel["life"] += 1
    channel["series_life"], channel["kind"] = series_life, channel["declared"]
    channel["falls"] = channel["rises"] = channel["held"] = channel["watched"] = channel["unbroken"] = 0
    channel["looping"] = channel["growth"] = channel["level"] = channel["range"]["points"] = 0
    channel["proven"], channel["origin"], channel["rates"]["points"] = False, reading, 0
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
    return _rounded(growth / (elapsed / SECOND)) if growth >= 0 and 0 < elapsed <= longest else np.nan


@helper
def _rounded(rate: float) -> float:
    """Seven digits: beyond them, a difference of two large totals is only their rounding error."""
    if not 1e-290 < rate < 1e290:
        return rate
    unit = 10.0 ** float(6 - math.floor(math.log10(rate)))
    return float(np.rint(rate * unit) / unit)

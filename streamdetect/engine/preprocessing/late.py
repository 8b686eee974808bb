"""A late reading is scored as if it were the newest, so only if it is unlike all that came around it."""

import numpy as np

from streamdetect.detector.jit import Record, helper
from streamdetect.engine.preprocessing import counters, extremes, ranges
from streamdetect.types.times import SECOND

_MARGIN = 0.25  # Of the range of the latest values.


@helper
def note_gap(channel: Record, time: int, reading: float, step: int) -> None:
    """Call with each reading that is in order, before `convert`. Late ones will fall in a gap."""
    if counters.is_rate(channel) and 2 * (time - channel["time"]) > 3 * step:
        channel["gap_times"][0], channel["gap_totals"][0] = channel["time"], channel["total"]
        channel["gap_times"][1], channel["gap_totals"][1] = time, reading


@helper
def note_rate(channel: Record, time: int, rate: float) -> None:
    rates = channel["rates"]
    if channel["gap_times"][1] == time and rates["points"] and ranges.is_beyond(rates, rate, 1.0):
        channel["gap_times"][1] = 0  # What happened in the gap shows without the late readings.
    ranges.note(rates, time, rate)


@helper
def value(channel: Record, time: int, reading: float, step: int) -> float:
    """The value to score, or NaN."""
    if channel["kind"] == counters.CHANGE:
        return np.nan
    if not counters.is_rate(channel):
        return _if_unusual(channel["range"], reading)
    times, totals = channel["gap_times"], channel["gap_totals"]
    if not (times[0] < time < times[1] and totals[0] <= reading <= totals[1]):
        return np.nan
    # A rate over a small part of a step is mostly noise.
    long_enough = 2 * (time - times[0]) >= step
    rate = (reading - totals[0]) * SECOND / (time - times[0])
    found = _if_unusual(channel["rates"], rate) if long_enough else np.nan
    times[0], totals[0] = time, reading
    if np.isnan(found) and step <= 2 * (times[1] - time) <= 3 * step:  # It was the last that was missing.
        return _if_unusual(channel["rates"], (totals[1] - reading) * SECOND / (times[1] - time))
    return found


@helper
def _if_unusual(seen: Record, reading: float) -> float:
    if not (seen["points"] and ranges.is_beyond(seen, reading, _MARGIN)):
        return np.nan
    ranges.note(seen, seen["start"], reading)  # So that it is not scored again if it is sent again.
    return extremes.compress(reading)

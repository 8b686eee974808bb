"""The range of a channel's latest readings, by which a point is judged whose timestamp is of no use."""

import numpy as np

from streamdetect.detector.jit import Record, helper
from streamdetect.engine.preprocessing.clocks import LATENESS

BLOCK = 32  # Points. A block also lasts at least as long as a point may be late.

# Of the open block and of the one before.
RANGE = np.dtype([("low", "f8", (2,)), ("high", "f8", (2,)), ("start", "i8"), ("points", "i8")], align=True)


@helper
def note(seen: Record, time: int, reading: float) -> None:
    low, high = seen["low"], seen["high"]
    if seen["points"] == 0 or (seen["points"] >= BLOCK and time - seen["start"] >= LATENESS):
        low[1], high[1] = (low[0], high[0]) if seen["points"] else (reading, reading)
        low[0] = high[0] = reading
        seen["start"], seen["points"] = time, 0
    low[0], high[0] = min(low[0], reading), max(high[0], reading)
    seen["points"] += 1


@helper
def is_beyond(seen: Record, reading: float, widths: float) -> bool:
    """Whether a reading lies outside the range by more than so many times its width."""
    low, high = min(seen["low"][0], seen["low"][1]), max(seen["high"][0], seen["high"][1])
    return bool(max(reading - high, low - reading) > widths * (high - low))

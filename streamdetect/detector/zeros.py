"""A fall to 0 is an outage even in a quiet hour, where it is only a small step."""

import numpy as np

from streamdetect.detector.constants import CLIP, LONG, QUICK, WARM_UP
from streamdetect.detector.jit import Record, helper
from streamdetect.types.times import DAY

ZEROS = np.dtype(
    [
        ("count", "i8"),  # In a row.
        ("squares", "f8"),  # Of their residuals, where those are more than noise.
        ("last", "i8"),  # The age at the end of the last run of zeros,
        ("last_odd", "i8"),  # and of the last that was a stop.
    ]
)


@helper
def has_stopped(zeros: Record, value: float, residual: float, age: int, step: int) -> bool:
    """True where a run of zeros becomes more than noise explains, or the first of a series that has none."""
    if value > 0:
        zeros["last"] = age if zeros["count"] else zeros["last"]
        zeros["last_odd"] = age if zeros["squares"] > CLIP**2 else zeros["last_odd"]
        zeros["count"] = zeros["squares"] = 0
        return False
    before, long = zeros["squares"], max(LONG, 2 * DAY // step)  # Zeros may come every night.
    zeros["count"] += 1
    zeros["squares"] += residual**2 if residual < -1 else 0.0
    unlikely = before <= CLIP**2 < zeros["squares"] and zeros["last_odd"] <= max(age - long, 0)
    unheard_of = (
        zeros["count"] == QUICK and residual < -1 / 2 and zeros["last"] <= max(age - long, 0) and age > LONG
    )
    return bool((unlikely or unheard_of) and age >= WARM_UP)

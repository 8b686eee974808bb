"""In a series with several channels, each is also guessed from the one that moves most like it."""

import numpy as np

from streamdetect.detector.jit import Record, helper
from streamdetect.detector.model import cycle

COMPARED = 256
ALIKE = 0.64  # The least squared correlation.

PAIRING = np.dtype([("channel", "i8"), ("gain", "f8"), ("value", "f8")])  # The partner's; channel 0 is none.


@helper
def likeness(ring: Record, other: Record) -> tuple[float, float]:
    """The squared correlation of two rings' newest values, and the slope of the first on the second."""
    count = min(ring["count"], other["count"], COMPARED)
    if count < 32:
        return 0.0, 0.0
    x = y = xx = yy = xy = 0.0
    for lag in range(1, count + 1):
        own, its = cycle.back(ring, lag) - cycle.back(ring, 1), cycle.back(other, lag) - cycle.back(other, 1)
        y, x = y + own, x + its
        yy, xx, xy = yy + own * own, xx + its * its, xy + own * its
    yy, xx, xy = yy - y * y / count, xx - x * x / count, xy - x * y / count
    return (xy / xx * xy / yy, xy / xx) if xx > 0 and yy > 0 else (0.0, 0.0)

"""Brings values that would overflow the models' float32 sums within their reach, keeping their order."""

import math
import sys

import numpy as np

from streamdetect.detector.jit import Records, helper

PLAIN = 1e32  # Up to here, values stay as they are. The largest double becomes 7.4 times this.
_SCALE = 100.0
_LARGEST = sys.float_info.max


@helper
def compress(value: float) -> float:
    if not abs(value) > PLAIN:
        return value
    return math.copysign(PLAIN * (1 + math.log(min(abs(value), _LARGEST) / PLAIN) / _SCALE), value)


def expand(value: float) -> float:
    """Undoes `compress`, to ten digits."""
    if not abs(value) > PLAIN:
        return value
    factor = math.exp(min((abs(value) / PLAIN - 1) * _SCALE, 700))
    return math.copysign(min(float(f"{PLAIN * factor:.10g}"), _LARGEST), value)


def expanded(values: Records) -> Records:
    """A copy, with `expand` applied."""
    copy = values.copy()
    for i in (np.abs(copy) > PLAIN).nonzero()[0].tolist():
        copy[i] = expand(float(copy[i]))
    return copy

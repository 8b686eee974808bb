"""Small arithmetic that several stages share."""

import numpy as np

from streamdetect.detector.jit import helper


@helper
def clip(value: float, limit: float) -> float:
    return max(-limit, min(value, limit))


@helper
def median(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@helper
def to_bfloat(value: float) -> int:
    """The upper half of a float32: its whole range and two digits, in two bytes."""
    return int((np.float32(value).view(np.int32) + 0x8000) >> 16)


@helper
def from_bfloat(bits: int) -> float:
    return float(np.int32(np.int32(bits) << 16).view(np.float32))


@helper
def rough_log2(value: float) -> float:
    """Exact at powers of two and straight between them: quick, rising, and the same on every machine."""
    return float(np.float32(value).view(np.int32)) / 2**23 - 127

"""The ring buffer of recent values, and the search for a cycle in it."""

import numpy as np

from streamdetect.detector.jit import Record, Records, helper

LENGTH = 640
SHORTEST, LONGEST = 8, 320  # Lags that are tried. A shorter cycle is found as one of its multiples.
COMPARED = 256
DIP = 0.5  # At a cycle's lag, values differ by less than this share of what they do at some shorter lag.

RING = np.dtype([("newest", "i4"), ("count", "i4"), ("lag", "i4"), ("values", "f4", (LENGTH,))])


@helper
def push(ring: Record, value: float) -> None:
    ring["newest"] = (ring["newest"] or LENGTH) - 1
    ring["values"][ring["newest"]] = value
    ring["count"] = min(ring["count"] + 1, LENGTH)


@helper
def clear(ring: Record) -> None:
    ring["count"] = ring["lag"] = 0


@helper
def skip(ring: Record, steps: float) -> None:
    """Keep the cycle's phase across a gap of `steps`, or give it up if the gap is no whole number of them."""
    if ring["lag"] and 0 < steps < LENGTH and abs(steps - round(steps)) < 0.05:
        for _ in range(round(steps) - 1):
            push(ring, pattern(ring))
    else:
        clear(ring)


@helper
def back(ring: Record, lag: int) -> float:
    """The value `lag` points before the coming one."""
    place = ring["newest"] + lag - 1
    return float(ring["values"][place - LENGTH if place >= LENGTH else place])


@helper
def pattern(ring: Record) -> float:
    """The median of the last three cycles, or the mean of as many as the ring holds."""
    lag = ring["lag"]
    a = back(ring, lag)
    if 2 * lag > ring["count"]:
        return a
    b = back(ring, 2 * lag)
    if 3 * lag > ring["count"]:
        return (a + b) / 2
    return max(min(a, b), min(max(a, b), back(ring, 3 * lag)))


@helper
def find_lag(ring: Record, values: Records, distances: Records) -> int:
    """The lag at which the ring best repeats itself, or 0. `values` and `distances` are scratch space."""
    count = ring["count"]
    lags = min(LONGEST, count * 2 // 3)
    if count < 64:
        return 0
    for i in range(count):
        values[i] = back(ring, i + 1)
    distances[:lags] = 0
    for i in range(min(COMPARED, count - lags)):
        value, earlier = values[i], values[i:]
        for lag in range(lags):  # Innermost, so that it compiles to vector instructions.
            distances[lag] += abs(value - earlier[lag])
    best, least, widest = 0, np.inf, 0.0
    for lag in range(1, lags - 1):
        widest = max(widest, distances[lag])
        # Short lags, and the one in use, win unless another is clearly better.
        cost = distances[lag] * (1 + 0.1 * lag / LONGEST) * (0.85 if lag == ring["lag"] else 1.0)
        if lag >= SHORTEST and distances[lag] < DIP * widest and cost < least:
            best, least = lag, cost
    return best if best < lags - 3 else 0  # At the edge, the real dip may lie further out.

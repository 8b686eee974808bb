"""The ring buffer of recent values, and the search for a cycle in it."""

import numpy as np

from streamdetect.detector.constants import BETTER, CYCLE_DIP, FLOOR, LONG, QUICK, RECENT, RING, SEED_POINTS
from streamdetect.detector.jit import Record, Records, helper, subroutine
from streamdetect.detector.numerics import median

LONGEST = RING // 2
SEED_ROOM = 2 * SEED_POINTS  # A model's first values, as doubles, borrow the places that fill last.
RING_BUFFER = np.dtype([("values", "f4", (RING,)), ("newest", "i4"), ("count", "i4"), ("lag", "i4")])


@helper
def push(ring: Record, value: float) -> None:
    ring["newest"] = (ring["newest"] or RING) - 1
    ring["values"][ring["newest"]] = value
    ring["count"] = min(ring["count"] + 1, RING)


@helper
def clear(ring: Record) -> None:
    ring["count"] = ring["lag"] = 0


@subroutine
def skip(ring: Record, steps: float) -> None:
    """Keep the cycle's phase across a gap of `steps`, or give it up if the gap is no whole number of them."""
    if ring["lag"] and 0 < steps < RING and abs(steps - round(steps)) < FLOOR:
        for _ in range(round(steps) - 1):
            push(ring, pattern(ring))
    else:
        clear(ring)


@helper
def back(ring: Record, lag: int) -> float:
    """The value `lag` points before the coming one."""
    place = ring["newest"] + lag - 1
    return float(ring["values"][place - RING if place >= RING else place])


@helper
def pattern(ring: Record) -> float:
    """The median of the last three cycles. With only two in the ring, the last value gives the third."""
    lag = ring["lag"]
    a = back(ring, lag)
    if 2 * lag > ring["count"]:
        return a
    b = back(ring, 2 * lag)
    if 3 * lag <= ring["count"]:
        return median(a, b, back(ring, 3 * lag))
    rise = median(a - back(ring, lag + 1), b - back(ring, min(2 * lag + 1, ring["count"])), 0.0)
    return median(a, b, back(ring, 1) + rise)


@subroutine
def find_lag(ring: Record, values: Records, distances: Records) -> int:
    """The lag at which the ring best repeats itself, or 0. `values` and `distances` are scratch space.

    A cycle shorter than RECENT is found as one of its multiples.
    """
    count = ring["count"]
    lags = min(LONGEST, count * 2 // 3)
    if lags < QUICK * RECENT:
        return 0
    for i in range(count):
        values[i] = back(ring, i + 1)
    distances[:lags] = 0
    compared = min(LONG, count - lags)
    for i in range(0, compared - 3, 4):  # Four a pass, as `distances` would otherwise be stored for each.
        a, b, c, d = values[i:], values[i + 1 :], values[i + 2 :], values[i + 3 :]
        w, x, y, z = a[0], b[0], c[0], d[0]
        for lag in range(lags):  # Innermost, so that it compiles to vector instructions.
            total = distances[lag] + abs(w - a[lag]) + abs(x - b[lag])
            distances[lag] = total + abs(y - c[lag]) + abs(z - d[lag])
    for i in range(compared - compared % 4, compared):
        value, earlier = values[i], values[i:]
        for lag in range(lags):
            distances[lag] += abs(value - earlier[lag])
    best, least, widest = 0, np.inf, 0.0
    for lag in range(1, lags - 1):
        widest = max(widest, distances[lag])
        # Short lags, and those near the one in use, win unless another is clearly better.
        cost = distances[lag] * (1 + (1 - BETTER) * lag / LONGEST)
        if abs(lag - ring["lag"]) <= FLOOR * ring["lag"]:
            cost *= BETTER**2 if lag == ring["lag"] else BETTER**2 / (1 - FLOOR)
        if 3 * lag > count and 0 < 3 * best < 2 * lag:  # It takes three cycles to outvote an incident.
            cost /= CYCLE_DIP
        if lag >= RECENT and distances[lag] < CYCLE_DIP * widest and cost < least:
            best, least = lag, cost
    return best if best < lags - QUICK else 0  # At the edge, the real dip may lie further out.

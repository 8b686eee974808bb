"""Tells old points that are sent again from a clock that was set back, by a bit for each recent point."""

import numpy as np

from streamdetect.detector.jit import Record, helper, subroutine

BITS = 2048
GENERATION = 600  # Points. It sets a quarter of the bits, so about half of all new points show as new.
_PRIME = 1_000_003

SENT = np.dtype(
    [
        ("count", "i4"),
        ("first", "i4"),  # The mark of the series' first point.
        # Of the present run of late points:
        ("digest", "i4"),
        ("changes", "i4"),
        ("from_first", "?"),
        ("has_new", "?"),
        ("bits", "u1", (BITS // 8, 2)),  # The open generation and the one before.
    ],
    align=True,
)


@helper
def digest(so_far: int, reading_bits: int) -> int:
    return (so_far * 31 + reading_bits % _PRIME) % _PRIME


@helper
def _mark(time: int, readings: int) -> int:
    return (readings * 2_654_435_761 + time % _PRIME * 40_503) % _PRIME


@helper
def note(sent: Record, time: int, readings: int, is_first: bool) -> None:
    """`readings` is the digest of the point's values."""
    mark, bits = _mark(time, readings), sent["bits"]
    if is_first:
        sent["first"] = mark
    if sent["count"] == GENERATION:
        for i in range(BITS // 8):
            bits[i, 1], bits[i, 0] = bits[i, 0], 0
        sent["count"] = 0
    bits[mark % BITS // 8, 0] |= 1 << int(mark % 8)
    sent["count"] += 1


@subroutine
def is_resent(sent: Record, time: int, readings: int, run: int) -> bool:
    """Call with each point of a run of late ones. `run` is how many there are so far."""
    mark = _mark(time, readings)
    if run == 1:
        sent["from_first"], sent["has_new"], sent["changes"] = mark == sent["first"], False, 0
    sent["changes"] += run == 1 or readings != sent["digest"]
    both = sent["bits"][mark % BITS // 8, 0] | sent["bits"][mark % BITS // 8, 1]
    sent["has_new"] |= (both >> int(mark % 8)) & 1 == 0
    sent["digest"] = readings
    # Values that seldom change would match under a clock that was set back too.
    return bool((sent["from_first"] or not sent["has_new"]) and 4 * sent["changes"] >= 3 * run)

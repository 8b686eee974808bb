"""What is usual for each feature: its peak in each recent block of points, and a few ranks among those.

Blocks start short and double as the memory fills. A whole shift is one block, so it moves the ranks by one.
"""

import numpy as np

from streamdetect.detector.constants import (
    BLOCK_POINTS,
    BLOCK_TIME,
    BLOCKS,
    FLOOR,
    GATE,
    QUICK,
    RECENT,
    SHIFT,
)
from streamdetect.detector.features import COUNT, LEVEL, RESIDUAL, SEASONAL, SIDED, SMOOTHNESS
from streamdetect.detector.jit import Record, Records, helper, subroutine
from streamdetect.types.times import DAY

TOP, THIRD, QUARTILE, MEDIAN = range(4)
_ZERO = np.float32(0)  # Added to a value, it keeps LLVM from masked stores, which are many times slower.

PEAKS = np.dtype(
    [
        ("count", "i4"),
        ("length", "i4"),  # Of a block.
        ("filled", "i4"),
        ("centre", "f4"),  # Of the level, whose ranks are distances from it.
        ("opened", "i8"),  # When the open block began.
        ("open", "f4", (COUNT,)),
        ("per_gate", "f4", (COUNT,)),  # 0 for a feature with too few peaks.
        ("ranks", "f4", (4, COUNT)),  # Above 0, so that a feature can be divided by them.
        ("blocks", "f4", (BLOCKS, COUNT)),
        ("lasted", "f4", (BLOCKS,)),  # The time that each block spans.
    ],
    align=True,
)
SORTED = np.dtype(("f4", (2, (BLOCKS // 2 + 1) * COUNT)))  # The blocks at even places, and those at odd ones.


@helper
def begin(peaks: Record, time: int) -> None:
    peaks["length"], peaks["opened"] = QUICK, time
    peaks["open"][:] = -np.inf


@helper
def note(peaks: Record, features: Records) -> None:
    peaks["filled"] += 1
    highest = peaks["open"]
    for feature in range(COUNT):
        highest[feature] = features[feature] if features[feature] > highest[feature] else highest[feature]


@subroutine
def close_block(peaks: Record, time: int, step: int, age: int) -> None:
    """In a slow series, blocks outgrow a day only with its age, or old incidents would linger for months."""
    blocks, lasted = peaks["blocks"], peaks["lasted"]
    if peaks["count"] == BLOCKS:
        merge = 2 * peaks["length"] <= max(
            min(BLOCK_POINTS, max(DAY / step, age / BLOCKS)), BLOCK_TIME / step
        )
        peaks["count"], peaks["length"] = BLOCKS // 2 if merge else BLOCKS - 1, peaks["length"] * (1 + merge)
        for i in range(peaks["count"]):
            first, second = (2 * i, 2 * i + 1) if merge else (i + 1, i + 1)
            lasted[i] = lasted[first] + merge * lasted[second]
            for feature in range(COUNT):
                blocks[i, feature] = max(blocks[first, feature], blocks[second, feature])
    for feature in range(COUNT):
        blocks[peaks["count"], feature] = peaks["open"][feature]
    lasted[peaks["count"]], peaks["opened"] = time - peaks["opened"], time
    peaks["count"] += 1
    peaks["open"][:], peaks["filled"] = -np.inf, 0


@subroutine
def rank(peaks: Record, tiny: float, scratch: Records) -> None:
    """Find the ranks. No size is below `tiny`. `scratch` has the type SORTED."""
    ranks, blocks, size = peaks["ranks"], peaks["blocks"], peaks["count"]
    for block in range(size + 1):
        place = scratch[block % 2, block // 2 * COUNT :]
        for feature in range(COUNT):
            place[feature] = blocks[block, feature] if block < size else -np.inf
    even, odd = scratch[0], scratch[1]
    for _ in range((size + 1) // 2):  # An odd-even sort of all features at once, which runs on vectors.
        _order(even, odd, size // 2 * COUNT)
        _order(odd, even[COUNT:], (size - 1) // 2 * COUNT)
    peaks["centre"] = (_nth(scratch, size // 2, LEVEL) - _nth(scratch, size // 2, SIDED + LEVEL)) / 2
    for feature in range(COUNT):
        count = size
        if _nth(scratch, size // 2, feature) == -np.inf or blocks[0, feature] == -np.inf:
            while count and _nth(scratch, count - 1, feature) == -np.inf:
                count -= 1
        peaks["per_gate"][feature] = count >= RECENT // 2
        centre = peaks["centre"] * ((feature == LEVEL) - (feature == SIDED + LEVEL))
        ranks[TOP, feature] = max(_nth(scratch, 0, feature) - centre, 0.0)
        ranks[THIRD, feature] = max(_nth(scratch, min(2, count // 4), feature) - centre, 0.0)
        ranks[QUARTILE, feature] = max(_nth(scratch, count // 4, feature) - centre, 0.0)
        ranks[MEDIAN, feature] = max(_nth(scratch, count // 2, feature) - centre, 0.0)
    for feature in range(COUNT):
        mirror = (feature + SIDED) % (2 * SIDED) if feature < 2 * SIDED else feature
        unitless = feature >= SMOOTHNESS or (feature < 2 * SIDED and feature % SIDED >= RESIDUAL)
        least = FLOOR if unitless else tiny
        even[feature] = FLOOR * max(ranks[THIRD, feature], ranks[THIRD, mirror]) + least
    for feature in range(COUNT):
        for which in range(4):
            ranks[which, feature] += even[feature]
        peaks["per_gate"][feature] /= GATE * ranks[QUARTILE, feature]


@helper
def _order(higher: Records, lower: Records, count: int) -> None:
    for i in range(count):
        a, b = higher[i], lower[i]
        higher[i], lower[i] = max(a, b) + _ZERO, min(a, b) + _ZERO


@helper
def _nth(ordered: Records, place: int, feature: int) -> float:
    return ordered[place % 2, place // 2 * COUNT + feature]  # type: ignore[no-any-return]


@helper
def forget_residuals(peaks: Record) -> None:
    for feature in range(RESIDUAL, SEASONAL):
        for block in range(peaks["count"]):
            peaks["blocks"][block, feature] = peaks["blocks"][block, SIDED + feature] = -np.inf


@helper
def memory(peaks: Record, time: int) -> float:
    """How far back from `time` the peaks go."""
    total = float(time - peaks["opened"])
    for block in range(peaks["count"]):
        total += peaks["lasted"][block]
    return total


@helper
def either_side(peaks: Record, which: int, feature: int) -> float:
    return float(max(peaks["ranks"][which, feature], peaks["ranks"][which, SIDED + feature]))


@helper
def level_range(peaks: Record) -> float:
    return float(peaks["ranks"][THIRD, LEVEL] + peaks["ranks"][THIRD, SIDED + LEVEL])


@helper
def covers(peaks: Record, value: float, leeway: float) -> bool:
    """Whether a value lies among those remembered, with their range widened by a factor."""
    top, distance = peaks["ranks"][TOP], (value - peaks["centre"]) / leeway
    return bool(-top[SIDED + LEVEL] <= distance <= top[LEVEL])


@helper
def is_usual(peaks: Record, value: float) -> bool:
    """Whether it is among the remembered values, leaving out those of past incidents."""
    usual, distance = peaks["ranks"][QUARTILE], (value - peaks["centre"]) / SHIFT
    return covers(peaks, value, 1.0) and bool(-usual[SIDED + LEVEL] <= distance <= usual[LEVEL])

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
from streamdetect.detector.jit import Record, Records, helper
from streamdetect.types.times import DAY

TOP, THIRD, QUARTILE, MEDIAN = range(4)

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
SORTED = np.dtype(("f4", (BLOCKS // 2 + 2, COUNT)))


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


@helper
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


@helper
def rank(peaks: Record, tiny: float, highest: Records) -> None:
    """Find the ranks. No size is below `tiny`. `highest` is scratch space of the type SORTED."""
    kept, ranks = peaks["count"] // 2 + 1, peaks["ranks"]
    highest[:] = -np.inf
    highest[0][:] = np.inf
    for block in range(peaks["count"]):
        new = peaks["blocks"][block]
        for place in range(min(block + 1, kept), 0, -1):
            above, here = highest[place - 1], highest[place]
            for feature in range(COUNT):  # Innermost, so that it compiles to vector instructions.
                lesser = above[feature] if above[feature] < new[feature] else new[feature]
                here[feature] = here[feature] if here[feature] > lesser else lesser
    peaks["centre"] = (highest[kept, LEVEL] - highest[kept, SIDED + LEVEL]) / 2
    for feature in range(COUNT):
        count = peaks["count"]
        if highest[kept, feature] == -np.inf or peaks["blocks"][0, feature] == -np.inf:
            count = 0
            for block in range(peaks["count"]):
                count += peaks["blocks"][block, feature] > -np.inf
        peaks["per_gate"][feature] = count >= RECENT // 2
        centre = peaks["centre"] * ((feature == LEVEL) - (feature == SIDED + LEVEL))
        for which, place in enumerate((0, min(2, count // 4), count // 4, count // 2)):
            ranks[which, feature] = max(highest[place + 1, feature] - centre, 0.0)
    for feature in range(COUNT):
        mirror = (feature + SIDED) % (2 * SIDED) if feature < 2 * SIDED else feature
        unitless = feature >= SMOOTHNESS or (feature < 2 * SIDED and feature % SIDED >= RESIDUAL)
        least = FLOOR if unitless else tiny
        highest[0, feature] = FLOOR * max(ranks[THIRD, feature], ranks[THIRD, mirror]) + least
    for feature in range(COUNT):
        for which in range(4):
            ranks[which, feature] += highest[0, feature]
        peaks["per_gate"][feature] /= GATE * ranks[QUARTILE, feature]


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
def may_be_usual(peaks: Record, value: float, strict: bool) -> bool:
    """Whether it is among the remembered values; if `strict`, leaving out those of past incidents."""
    usual, distance = peaks["ranks"][QUARTILE], (value - peaks["centre"]) / SHIFT
    return covers(peaks, value, 1.0) and bool(not strict or -usual[SIDED + LEVEL] <= distance <= usual[LEVEL])

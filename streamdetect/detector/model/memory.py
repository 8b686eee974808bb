"""The sliding window that the forest is grown on: each view's peak in each recent block of points.

Blocks start short and double as the memory fills. A whole incident is one block, so it reaches few trees.
"""

import numpy as np

from streamdetect.detector.jit import Record, Records, helper
from streamdetect.detector.model.views import COUNT, JUMP
from streamdetect.types.times import HOUR, MINUTE

BLOCKS = 48
BLOCK_POINTS = 128  # A block grows to about this many points,
BLOCK_MINUTES = 60  # or to these minutes if that is more, so that the memory spans a day and a night.
BLOCK_HOURS = 14.0  # In a slow series it stays this short, as old incidents would linger for months,
LIFE_SHARE = 110.0  # until that is less than one part in this many of the series' life.

MEMORY = np.dtype(
    [
        ("reach", "f8", (COUNT,)),
        ("scale", "f8", (COUNT,)),  # Weight over reach; reach.py sets both.
        ("mean", "f8"),
        ("mean_points", "f8"),
        ("centre", "f8"),  # The mean at the last refit.
        ("stillness", "f8"),  # The usual low of the roughness,
        ("hush", "f8"),  # and a roughness that is as good as none.
        ("grain", "f8"),
        ("since_tie", "i8"),  # Points since two in a row were equal, as counts often are.
        ("points", "i8"),
        ("count", "i4"),
        ("block_points", "i4"),
        ("filled", "i4"),
        ("record", "f4", (2,)),  # Of the level, up and down.
        ("open", "f4", (COUNT,)),
        ("peaks", "f4", (BLOCKS, COUNT)),
    ],
    align=True,
)


@helper
def begin(memory: Record) -> None:
    memory["block_points"] = 2
    discard_block(memory)
    suspend(memory)


@helper
def suspend(memory: Record) -> None:
    """Hold no opinion until the next refit."""
    memory["reach"][:], memory["scale"][:] = np.inf, 0.0


@helper
def note_value(memory: Record, value: float, step: float) -> None:
    """`step` is the distance from the last value; NaN in an incident."""
    memory["mean_points"] = min(memory["mean_points"] + 1, memory["block_points"] * BLOCKS / 2)
    memory["mean"] += (value - memory["mean"]) / memory["mean_points"]
    memory["since_tie"] = memory["since_tie"] + 1 if step else 0
    if step > 0:
        memory["grain"] = min(step, memory["grain"] * 1.02) if memory["grain"] else step


@helper
def note_views(memory: Record, seen: Records) -> None:
    memory["points"] += 1
    memory["filled"] += 1
    peaks = memory["open"]
    for side in range(2):
        memory["record"][side] = seen[side] if seen[side] > memory["record"][side] else memory["record"][side]
    for view in range(COUNT):
        peaks[view] = seen[view] if seen[view] > peaks[view] else peaks[view]


@helper
def forget_levels(memory: Record) -> None:
    """Make all blocks look as if they had been on the present level."""
    peaks = memory["peaks"]
    for side in range(2):
        level = memory["mean"] * (1 - 2 * side)
        for block in range(memory["count"]):
            peaks[block, side] = level + peaks[block, JUMP + side]


@helper
def discard_block(memory: Record) -> None:
    memory["open"][:], memory["filled"] = -np.inf, 0


@helper
def close_block(memory: Record, step: int, copies: int) -> None:
    peaks = memory["peaks"]
    longest = max(BLOCK_POINTS, BLOCK_MINUTES * MINUTE / step)
    longest = min(longest, max(BLOCK_HOURS * HOUR / step, memory["points"] / LIFE_SHARE))
    for _ in range(copies):
        if memory["count"] == BLOCKS:
            merge = memory["block_points"] <= 0.7 * longest
            memory["count"] = BLOCKS // 2 if merge else BLOCKS - 1
            memory["block_points"] *= 1 + merge
            for i in range(memory["count"]):
                for view in range(COUNT):
                    peaks[i, view] = (
                        max(peaks[2 * i, view], peaks[2 * i + 1, view]) if merge else peaks[i + 1, view]
                    )
        for view in range(COUNT):
            peaks[memory["count"], view] = memory["open"][view]
        memory["count"] += 1
    discard_block(memory)

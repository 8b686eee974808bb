"""The sliding window that the forest is grown on: each view's peak in each recent block of points.

Blocks start short and double as the memory fills. A whole incident is one block, so it reaches few trees.
"""

import numpy as np

from streamdetect.domain.times import HOUR, MINUTE
from streamdetect.kernels.jit import Record, Records, helper
from streamdetect.kernels.model import views
from streamdetect.kernels.model.views import COUNT, JUMP, LEVEL, ROUGHER, STILLER
from streamdetect.kernels.rows import insert_sorted

BLOCKS = 48
BLOCK_POINTS = 128  # A block grows to about this many points,
BLOCK_HOURS = 14.0  # but to no more than these hours,
BLOCK_MINUTES = 60  # and no less than these minutes, so that the memory spans a day and a night.
FEWEST_BLOCKS = 6  # Before a view has a reach.

REACH = 0.83  # A view's reach is this quantile of its peaks.
# Floors under a reach, as shares of:
OTHER_SIDE = 0.29  # the reach on its other side,
WHOLE_RANGE = 0.043  # the range of the values,
GRAIN = 2.6  # the smallest step of a series of counts,
AVERAGED_GRAIN = 0.28  # the same for an average.
GUESS_FLOOR = 0.25  # A view that rests on a guess has this share of the floor from the range,
GUESS_TAIL = 0.8  # and weighs less by this power of the length of its tail: a good guess has a short one.
RECORD = 0.075  # A record beats the last one by this share of the range.
FREAK = 15.0  # A lone peak of this many times the next one teaches nothing.

MEMORY = np.dtype(
    [
        ("reach", "f8", (COUNT,)),
        ("scale", "f8", (COUNT,)),  # Weight over reach.
        ("mean", "f8"),
        ("mean_points", "f8"),
        ("centre", "f8"),  # The mean at the last refit.
        ("stillness", "f8"),  # The usual low of the roughness,
        ("hush", "f8"),  # and a roughness that is as good as none.
        ("grain", "f8"),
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
    memory["mean_points"] = min(memory["mean_points"] + 1, memory["block_points"] * BLOCKS / 2)
    memory["mean"] += (value - memory["mean"]) / memory["mean_points"]
    if step:
        memory["grain"] = min(step, memory["grain"] * 1.02) if memory["grain"] else step


@helper
def note_views(memory: Record, seen: Records) -> None:
    memory["filled"] += 1
    peaks = memory["open"]
    for side in range(2):
        memory["record"][side] = seen[side] if seen[side] > memory["record"][side] else memory["record"][side]
    for view in range(COUNT):
        peaks[view] = seen[view] if seen[view] > peaks[view] else peaks[view]


@helper
def discard_block(memory: Record) -> None:
    memory["open"][:], memory["filled"] = -np.inf, 0


@helper
def close_block(memory: Record, step: int, copies: int) -> None:
    peaks = memory["peaks"]
    longest = max(min(BLOCK_POINTS, BLOCK_HOURS * HOUR / step), BLOCK_MINUTES * MINUTE / step)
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


@helper
def size(memory: Record, view: int, seen: float) -> float:
    """A view as a distance from the ordinary."""
    if view == LEVEL or view == LEVEL + 1:
        return float(seen - memory["centre"] if view == LEVEL else seen + memory["centre"])
    if view == STILLER:
        return float((memory["stillness"] + memory["hush"]) / (memory["hush"] - seen))
    return seen


@helper
def is_record(memory: Record, seen: Records, point: Records) -> bool:
    """Whether the value is clearly beyond all that is remembered. `point` says whether it was foreseen."""
    records = memory["record"]
    margin = RECORD * (records[0] + records[1])
    return bool(
        (point[0] > 1 and seen[0] > records[0] + margin) or (point[1] > 1 and seen[1] > records[1] + margin)
    )


@helper
def measure(memory: Record, tiny: float, ordered: Records) -> None:
    """Find each view's reach and scale."""
    reach, scale = memory["reach"], memory["scale"]
    memory["centre"] = memory["mean"]
    for view in range(COUNT):
        count = 0
        for block in range(memory["count"]):
            if memory["peaks"][block, view] > -np.inf:
                insert_sorted(ordered, count, memory["peaks"][block, view])
                count += 1
        if view < JUMP and count:
            top, second = ordered[count - 1], ordered[max(count - 2, 0)]
            freak = size(memory, view, top) > FREAK * size(memory, view, second) > 0
            memory["record"][view] = max(second if freak else top, memory["open"][view])
        if count < FEWEST_BLOCKS:
            reach[view] = np.inf
            continue
        if view == STILLER:
            memory["stillness"], memory["hush"] = -ordered[count // 2], 0.05 * reach[ROUGHER]
        reach[view] = max(
            size(memory, view, ordered[round(REACH * (count - 1))]), 1.0 if view == STILLER else tiny
        )
        tail = size(memory, view, ordered[int(0.85 * (count - 1))]) / max(
            size(memory, view, ordered[count // 2]), tiny
        )
        scale[view] = views.WEIGHTS[view] * (
            min(max(tail, 1.0), 3.0) ** -GUESS_TAIL if views.GUESSED[view] else 1.0
        )
    for view in range(0, ROUGHER, 2):
        up, down = reach[view], reach[view + 1]
        reach[view], reach[view + 1] = max(up, OTHER_SIDE * down), max(down, OTHER_SIDE * up)
    for side in range(2):
        reach[LEVEL + side] = max(reach[LEVEL + side], 0.7 * reach[JUMP + side])
    floor, jump = WHOLE_RANGE * (reach[LEVEL] + reach[LEVEL + 1]), max(reach[JUMP], reach[JUMP + 1])
    for view in range(COUNT):
        if view != STILLER:
            grain = memory["grain"] * (AVERAGED_GRAIN if views.AVERAGED[view] else GRAIN)
            reach[view] = max(
                reach[view], floor * (GUESS_FLOOR if views.GUESSED[view] else 1.0), 0.05 * jump, grain
            )
        scale[view] /= reach[view]


@helper
def sample(memory: Record, samples: Records) -> None:
    """The blocks in units of reach, for the forest. All that is within reach is alike, at 1."""
    peaks = memory["peaks"]
    for view in range(COUNT):
        highest, second = 0, 1.0
        for block in range(memory["count"]):
            peak = 0.0
            if peaks[block, view] > -np.inf:
                peak = size(memory, view, peaks[block, view])
                if view < JUMP:  # On a new level, the old blocks would leave no room for noise.
                    peak = max(peak, 0.7 * peaks[block, view + JUMP])
            samples[block, view] = min(max(peak / memory["reach"][view], 1.0), 1e12)
            if block:
                second = max(second, min(samples[block, view], samples[highest, view]))
                highest = block if samples[block, view] > samples[highest, view] else highest
        if samples[highest, view] > FREAK * second:
            samples[highest, view] = second

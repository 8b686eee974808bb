"""Each view's reach: how far it usually goes. The forest sees all views in units of it."""

import numpy as np

from streamdetect.detector.jit import Record, Records, helper
from streamdetect.detector.model import views
from streamdetect.detector.model.views import COUNT, JUMP, LEVEL, ROUGHER, STILLER
from streamdetect.detector.rows import insert_sorted

REACH = 0.83  # A reach is this quantile of the view's peaks,
FEWEST_BLOCKS = 6  # once there are so many.
GUESS_TAIL = 0.8  # A view that rests on a guess weighs less by this power of the length of its tail.
HUSH = 0.05  # Roughness below this share of its reach is as good as none.
RECORD = 0.075  # A record beats the last one by this share of the range.
LONE = 1.6  # A value that went this many times further than any other does not hold the record.
FREAK = 15.0  # A lone peak of this many times the next one teaches nothing.

# Floors under a reach, so that a trifle in a very even series is no incident. As shares of:
OTHER_SIDE = 0.29  # the reach on the view's other side;
WHOLE_RANGE = 0.043  # the range of the values (less for a guess, which can be far finer than that);
GRAIN = 3.1  # the smallest step of a series of counts;
AVERAGED_GRAIN = 0.28  # the same, for an average.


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
            freak = size(memory, view, top) > LONE * size(memory, view, second) > 0
            memory["record"][view] = max(second if freak else top, memory["open"][view])
        if count < FEWEST_BLOCKS:
            reach[view] = np.inf
            continue
        if view == STILLER:
            memory["stillness"], memory["hush"] = -ordered[count // 2], HUSH * reach[ROUGHER]
        usual = size(memory, view, ordered[round(REACH * (count - 1))])
        reach[view], scale[view] = max(usual, 1.0 if view == STILLER else tiny), views.WEIGHTS[view]
        if views.GUESSED[view]:
            tail = ordered[int(0.85 * (count - 1))] / max(ordered[count // 2], tiny)
            scale[view] *= min(max(tail, 1.0), 3.0) ** -GUESS_TAIL
    _raise_to_floors(memory)
    for view in range(COUNT):
        scale[view] /= reach[view]


@helper
def _raise_to_floors(memory: Record) -> None:
    reach = memory["reach"]
    for view in range(0, ROUGHER, 2):
        up, down = reach[view], reach[view + 1]
        reach[view], reach[view + 1] = max(up, OTHER_SIDE * down), max(down, OTHER_SIDE * up)
    for side in range(2):
        reach[LEVEL + side] = max(reach[LEVEL + side], 0.7 * reach[JUMP + side])
    grain = memory["grain"] if memory["since_tie"] < 100 else 0.0
    floor, jump = WHOLE_RANGE * (reach[LEVEL] + reach[LEVEL + 1]), max(reach[JUMP], reach[JUMP + 1])
    for view in range(COUNT):
        if view != STILLER:
            least = min(floor / 4, jump / 2) if views.GUESSED[view] else floor
            steps = grain * (AVERAGED_GRAIN if views.AVERAGED[view] else GRAIN)
            reach[view] = max(reach[view], least, 0.05 * jump, steps)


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

"""A range-aware isolation forest on a sliding sample of windows.

A plain tree gives a value far beyond its samples the path of the largest of them. Here each node keeps the
range of its feature, and a value at distance d outside a range of width w is isolated there with probability
d / (d + w). Trees are complete: node n has the children 2n and 2n + 1, and the root is node 1. Each feature
is scaled so that its samples span 0 to 255, which makes a node four bytes.
"""

import math

import numpy as np

from streamdetect.detector.constants import SAMPLES
from streamdetect.detector.features import DIMENSIONS
from streamdetect.detector.jit import Record, Records, helper, subroutine
from streamdetect.detector.numerics import clip, from_bfloat, to_bfloat

FEATURE, LOW, CUT, HIGH = range(4)

SAMPLE = np.dtype(
    [
        ("low", "f4", (DIMENSIONS,)),
        ("per_unit", "f4", (DIMENSIONS,)),
        ("usual_path", "f4"),  # 0 before the first fit.
        ("waited", "i4"),  # Points since the last window was kept.
        ("kept", "i8"),
        ("random", "u8", (1,)),
        ("windows", "i2", (SAMPLES, DIMENSIONS)),  # As bfloat16.
    ],
    align=True,
)


def tree_dtype(max_depth: int) -> np.dtype[np.void]:
    return np.dtype([("nodes", "u1", (2**max_depth, 4)), ("leaves", "u1", (2**max_depth,))])  # Their sizes.


@helper
def draw(random: Records) -> float:
    """A uniform number from [0, 1). The generator's whole state is random[0], so it can be saved."""
    random[0] = random[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return float(np.int64(random[0] >> np.uint64(11))) / 2.0**53


@helper
def usual_path(samples: int) -> float:
    """The mean number of cuts that isolate one of so many samples."""
    if samples <= 2:
        return 1.0 if samples == 2 else 0.0
    return 2 * (math.log(samples - 1) + np.euler_gamma) - 2 * (samples - 1) / samples


USUAL_PATHS = np.array([usual_path(samples) for samples in range(SAMPLES + 1)], np.float32)


@helper
def keep(sample: Record, window: Records, span: int) -> None:
    """Take in windows evenly, so that the sample covers the last `span` points."""
    sample["waited"] += 1
    if sample["waited"] * SAMPLES >= span:
        for feature in range(DIMENSIONS):
            sample["windows"][sample["kept"] % SAMPLES, feature] = to_bfloat(window[feature])
        sample["kept"], sample["waited"] = sample["kept"] + 1, 0


@subroutine
def refit(trees: Records, sample: Record, sample_frac: float, tiny: float, scratch: Record) -> None:
    count, scaled, order = min(sample["kept"], SAMPLES), scratch["scaled"], scratch["order"]
    if count < 2:
        return
    for feature in range(DIMENSIONS):
        low = high = from_bfloat(sample["windows"][0, feature])
        for i in range(count):
            value = from_bfloat(sample["windows"][i, feature])
            low, high = min(low, value), max(high, value)
        per_unit = 255 / max(high - low, 255 * tiny)
        sample["low"][feature], sample["per_unit"][feature] = low, per_unit
        for i in range(count):
            scaled[feature, i] = int((from_bfloat(sample["windows"][i, feature]) - low) * per_unit + 0.5)
    size = min(count, max(2, round(sample_frac * count)))
    sample["usual_path"] = USUAL_PATHS[size]
    for i in range(count):
        order[i] = i
    for number in range(trees.size):
        for i in range(size):
            other = i + int(draw(sample["random"]) * (count - i))
            order[i], order[other] = order[other], order[i]
        grow(trees[number], scaled, order[:size], sample["random"], scratch["ends"])


@helper
def grow(tree: Record, scaled: Records, order: Records, random: Records, ends: Records) -> None:
    """Grow a tree on the columns `order` of `scaled`. `ends` is scratch space, two numbers a node."""
    nodes, leaves = tree["nodes"], tree["leaves"]
    ends[1, 0], ends[1, 1] = 0, order.size
    for node in range(1, leaves.size):
        start, end, chance = ends[node, 0], ends[node, 1], draw(random) * DIMENSIONS
        feature, low, high = int(chance), 255, 0
        values = scaled[feature]
        for i in range(start, end):
            low, high = min(low, values[order[i]]), max(high, values[order[i]])
        low = min(low, high)
        cut, middle = low + int((chance - feature) * (high - low)), start
        for i in range(start, end):
            row = order[i]
            order[i], order[middle] = order[middle], row  # No branch: it could not be predicted.
            middle += values[row] <= cut
        nodes[node, FEATURE], nodes[node, LOW], nodes[node, HIGH] = feature, low, high
        nodes[node, CUT] = cut if low < high else 255
        ends[2 * node, 0], ends[2 * node, 1] = start, middle
        ends[2 * node + 1, 0], ends[2 * node + 1, 1] = middle, end
    for leaf in range(leaves.size):
        leaves[leaf] = ends[leaves.size + leaf, 1] - ends[leaves.size + leaf, 0]


@helper
def path(tree: Record, point: Records) -> float:
    """The expected number of cuts that isolate a scaled point."""
    nodes, leaves = tree["nodes"], tree["leaves"]
    node, cuts, remains = np.uint64(1), np.float32(0), np.float32(1)  # Unsigned, an index needs no check.
    while node < np.uint64(leaves.size):
        value, low, high = (
            point[nodes[node, FEATURE]],
            np.int32(nodes[node, LOW]),
            np.int32(nodes[node, HIGH]),
        )
        cuts += remains
        remains *= np.float32(high - low + 1) / np.float32(max(value, high) - min(value, low) + 1)
        node += node + np.uint64(value > nodes[node, CUT])
    return float(cuts + remains * USUAL_PATHS[leaves[node - np.uint64(leaves.size)]])


@helper
def isolation(trees: Records, sample: Record, window: Records, point: Records) -> float:
    """The usual path over this window's: about 1 for an ordinary one. `point` is scratch space."""
    if not sample["usual_path"]:
        return 1.0
    for feature in range(DIMENSIONS):
        scaled = (window[feature] - np.float64(sample["low"][feature])) * sample["per_unit"][feature] + 0.5
        point[feature] = math.floor(clip(scaled, 2**20))
    total = 0.0
    for number in range(trees.size):
        total += path(trees[number], point)
    return float(sample["usual_path"] * trees.size / total)

"""How easily the forest isolates a window."""

import math

from streamdetect.detector import forest
from streamdetect.detector.jit import Record, Records, helper
from streamdetect.detector.model import views

SPREAD = 1.9  # Trees take from sample_frac over this to sample_frac times this of the blocks.
PATH = 0.19  # Weight of a short path, beside that of lying beyond the tree's samples.
AGREEMENT = 0.23  # Weight of the views after the most extreme one.
BOTH = 0.66  # More for agreement between a view of one point and an average.
LOUDEST = 3.0  # No tree's vote goes far above this,
UNDAMPED = 0.03  # though a larger incident still scores higher.


@helper
def refit(trees: Records, samples: Records, sample_frac: float, random: Records, scratch: Record) -> None:
    """Small trees rarely hold a past incident, so they notice its return; large ones know what is old."""
    count = len(samples)
    for block in range(count):
        scratch["order"][block] = block
    for number in range(trees.size):
        share = sample_frac * SPREAD ** (2 * number / (trees.size - 1) - 1)
        size = min(count, max(2, round(share * count)))
        forest.grow(trees[number], samples, size, random, scratch["order"], scratch["spans"])


@helper
def isolation(trees: Records, point: Records) -> float:
    """The trees' mean of minus the logarithm of the point's relative path length.

    A plain tree cannot tell a value far beyond its samples from the largest of them. Here a value at r
    times the largest is cut off at the root with probability 1 - 1/r, which shortens its path by r.
    """
    total = 0.0
    for number in range(trees.size):
        tree, point_ratio, average_ratio, all_views = trees[number], 1.0, 1.0, 1.0
        for view in range(point.size):
            if point[view] > tree["highest"][view]:
                ratio = point[view] / tree["highest"][view]
                all_views *= min(ratio, 1e4)
                if views.AVERAGED[view]:
                    average_ratio = max(average_ratio, ratio)
                else:
                    point_ratio = max(point_ratio, ratio)
        most = max(point_ratio, average_ratio)
        if most > 1:
            beyond = math.log(most)
            others, both = max(0.0, math.log(all_views) - beyond), math.log(min(point_ratio, average_ratio))
            beyond += AGREEMENT * others + BOTH * both
            total += LOUDEST * beyond / (LOUDEST + beyond) + UNDAMPED * beyond
        total -= PATH * math.log(forest.path(tree, point))
    return total / trees.size

"""The classic isolation forest, on all sliding windows of a whole series.

Node n has the children 2n and 2n + 1; the root is node 1.
"""

import numpy as np

from streamdetect.detector.forest import draw, usual_path
from streamdetect.detector.jit import Record, Records, helper, kernel

LEAF = -1


def tree_dtype(max_depth: int) -> np.dtype[np.void]:
    nodes = 2 ** (max_depth + 1)
    return np.dtype(
        [
            ("cut", "f4", (nodes,)),  # In a leaf: the path length, as a share of the usual one.
            ("feature", "i2", (nodes,)),
        ],
        align=True,
    )


@helper
def grow(tree: Record, samples: Records, size: int, random: Records, order: Records, spans: Records) -> None:
    """Grow a tree on `size` random rows of `samples`.

    `order` holds each row's number once, in any order; `spans` is scratch space, two numbers a node.
    """
    cuts, features = tree["cut"], tree["feature"]
    for i in range(size):
        other = i + int(draw(random) * (len(samples) - i))
        order[i], order[other] = order[other], order[i]
    spans[1, 0], spans[1, 1] = 0, size
    features[0], depth, usual = 0, -1, 1 + usual_path(size)
    for node in range(1, cuts.size):
        depth += node & (node - 1) == 0
        features[node], cuts[node] = LEAF, 0
        if features[node // 2] == LEAF:
            continue
        start, end = spans[node, 0], spans[node, 1]
        middle = (
            _split(tree, node, samples, order[start:end], random) + start if 2 * node < cuts.size else start
        )
        if middle == start:
            cuts[node] = (1 + depth + usual_path(end - start)) / usual
        else:
            spans[2 * node, 0], spans[2 * node, 1] = start, middle
            spans[2 * node + 1, 0], spans[2 * node + 1, 1] = middle, end


@helper
def _split(tree: Record, node: int, samples: Records, rows: Records, random: Records) -> int:
    """Cut a random feature at a random place. Returns how many rows go left, or 0 for no cut."""
    for _ in range(4 if rows.size > 1 else 0):  # A feature may be the same in all of these rows.
        feature = int(draw(random) * samples.shape[1])
        low = high = samples[rows[0], feature]
        for i in range(1, rows.size):
            low, high = min(low, samples[rows[i], feature]), max(high, samples[rows[i], feature])
        if low == high:
            continue
        cut, left = np.float32(low + draw(random) * (high - low)), 0
        for i in range(rows.size):
            goes_left = samples[rows[i], feature] <= cut
            other = left if goes_left else i  # No branch: it could not be predicted.
            rows[i], rows[other] = rows[other], rows[i]
            left += goes_left
        if left < rows.size:
            tree["feature"][node], tree["cut"][node] = feature, cut
            return left
    return 0


@helper
def path(tree: Record, point: Records) -> float:
    """The length of a point's path as a share of the usual one: short for a point that stands alone."""
    node = 1
    while tree["feature"][node] != LEAF:
        node = 2 * node + (point[tree["feature"][node]] > tree["cut"][node])
    return float(tree["cut"][node])


@kernel
def mean_paths(windows: Records, tree: Records, trees: int, size: int, seed: int) -> Records:
    """Each window's mean path as a share of the usual one. Each tree is grown in `tree`, used and dropped."""
    random, order = np.full(1, seed, np.uint64), np.arange(len(windows))
    spans, total = np.zeros((tree[0]["cut"].size, 2), np.int64), np.zeros(len(windows))
    for _ in range(trees):
        grow(tree[0], windows, size, random, order, spans)
        for i in range(total.size):
            total[i] += path(tree[0], windows[i])
    return total / trees

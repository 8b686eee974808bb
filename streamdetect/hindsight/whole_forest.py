"""The classic isolation forest, on all sliding windows of a whole series."""

import numpy as np

from streamdetect.detector.forest import grow, path
from streamdetect.detector.jit import Records, kernel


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

"""Gives each peer the threshold and cool-down that suit it best on a set, chosen with the labels."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.quality.data import Series
from benchmarks.quality.measures import measure

COOL_DOWNS = (10, 30, 100, 300)  # Points without a high score before the next alert.
SHARES = np.geomspace(3e-5, 0.05, 40)  # Of all points, above the threshold.


def best(corpus: list[Series], peer: Callable) -> tuple[float, float]:
    """The best alert F1 and the best NAB score, each under its own setting."""
    # The peers cannot take an empty cell, so they get the value before it.
    results, scores = [], [peer(pd.DataFrame(series.values).ffill().bfill().to_numpy()) for series in corpus]
    for threshold in np.unique(np.quantile(np.concatenate(scores), 1 - SHARES)):
        high = [np.flatnonzero(own >= threshold) for own in scores]
        for cool_down in COOL_DOWNS:
            results.append(
                measure(corpus, [rows[np.diff(rows, prepend=-np.inf) > cool_down] for rows in high])
            )
    return max(result.f1 for result in results), max(result.nab for result in results)

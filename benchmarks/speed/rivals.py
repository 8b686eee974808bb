"""The peers' points a second of CPU, a model for each column of `values`."""

from collections.abc import Callable

import numpy as np
from river.anomaly import HalfSpaceTrees

from benchmarks.peers import random_cut_forest, scikit_learn_forest
from benchmarks.speed.fleet import LIMITS, Fleet
from benchmarks.speed.run import Run, cpu_seconds

RANDOM_CUT_FOREST = "Random Cut Forest (`krcf`)"


def _half_space_trees(values: np.ndarray) -> None:
    """Its quickest use: one feature, with known limits in place of a scaler."""
    model = HalfSpaceTrees(limits={"value": LIMITS}, seed=1)
    for value in values[:, 0].tolist():
        point = {"value": value}
        model.score_one(point)
        model.learn_one(point)


PEERS: dict[str, Callable[[np.ndarray], object]] = {
    RANDOM_CUT_FOREST: random_cut_forest,
    "river HalfSpaceTrees": _half_space_trees,
    "scikit-learn IsolationForest": scikit_learn_forest,
}


def rate(peer: str, values: np.ndarray) -> float:
    PEERS[peer](values[:600, :1])  # Imports.
    return values.size / sum(cpu_seconds(PEERS[peer], column[:, None]) for column in values.T)


def bare_forest(run: Run) -> float:
    """Random Cut Forest's rate with nothing to read, which whole commands are held against."""
    values = Fleet(100, run.seed).advance(run.size(10_000, 700))[1][:, :3]
    return run.median(lambda: rate(RANDOM_CUT_FOREST, values))

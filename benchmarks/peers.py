"""Other detectors. Each takes values, a column for each channel, and gives a score for each point."""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

SHINGLE = 4


def rolling_z_score(values):
    table = pd.DataFrame(values)
    past = table.shift().rolling(1440, min_periods=30)
    return ((table - past.mean()).abs() / (past.std() + 1e-9)).max(axis=1).fillna(0).to_numpy()


def random_cut_forest(values):
    from krcf import RandomCutForest

    options = {"dimensions": values.shape[1], "shingle_size": SHINGLE, "num_trees": 50, "random_seed": 1}
    forest = RandomCutForest({**options, "parallel_execution_enabled": False})
    scores = np.zeros(len(values))
    for row, point in enumerate(values.tolist()):
        scores[row] = forest.score(point) if forest.is_output_ready() else 0.0
        forest.update(point)
    return scores


def half_space_trees(values):
    from river import anomaly, preprocessing

    model = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=1)
    scores = np.zeros(len(values))
    for row, window in enumerate(_windows(values, SHINGLE).tolist(), SHINGLE - 1):
        point = dict(enumerate(window))
        scores[row] = model.score_one(point)
        model.learn_one(point)
    return scores


def scikit_learn_forest(values):
    """On raw windows of 25 points; every 512 points it is refitted on the last 2,048."""
    from sklearn.ensemble import IsolationForest

    windows, scores = _windows(values, 25), np.zeros(len(values))
    for start in [128, *range(512, len(windows), 512)]:
        forest = IsolationForest(n_estimators=50, random_state=1).fit(windows[max(0, start - 2048) : start])
        end = (start // 512 + 1) * 512
        scores[start + 24 : end + 24] = -forest.score_samples(windows[start:end])
    return scores


def _windows(values, size):
    return sliding_window_view(values, size, axis=0).reshape(len(values) - size + 1, -1)


PEERS = {
    "Rolling z-score": rolling_z_score,
    "Random Cut Forest": random_cut_forest,
    "river HalfSpaceTrees": half_space_trees,
    "scikit-learn forest": scikit_learn_forest,
}

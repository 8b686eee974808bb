import doctest
import pickle

import numpy as np
import pandas as pd
import pytest
from river import anomaly, checks, compose, datasets, preprocessing

from streamdetect import Detector, RiverForest, UsageError
from streamdetect.library import river_forest
from tests.points import noise


class Sensors:
    """Stands in for CreditCard, which river's checks would download."""

    def take(self, count):
        values = np.random.default_rng(0).normal(size=(count, 6))
        faulty = np.isin(np.arange(count), (541, 623))
        values[faulty, 2] += 12
        return iter(
            [
                (dict(zip("abcdef", row, strict=True)), y)
                for row, y in zip(values.tolist(), faulty, strict=True)
            ]
        )


def scores_of(model, points):
    scores = []
    for x in points:
        scores.append(model.score_one(x))
        model.learn_one(x)
    return scores


def spiky():
    values = noise(700)
    values[600] += 40
    return [{"x": value} for value in values.tolist()]


def test_rivers_own_checks_pass_and_none_is_skipped(monkeypatch):
    monkeypatch.setattr(datasets, "CreditCard", Sensors)
    assert not RiverForest()._unit_test_skips()
    checks.check_estimator(RiverForest())
    assert doctest.testmod(river_forest) == (0, 3)


def test_scores_are_those_of_the_detector():
    detector, model = Detector(keep_scores=True, forest={"window_size": 32}), RiverForest(window_size=32)
    detector.update_many("x", 60 * np.arange(700), [x["x"] for x in spiky()])
    assert model.warming_up
    scores = scores_of(model, spiky())
    np.testing.assert_allclose(scores, np.nan_to_num(detector.take_scores().score), atol=1e-12)
    assert not model.warming_up and scores[600] > 0.5 > max(scores[:600])


def test_a_row_of_a_frame_is_a_point():
    rows = [row for _, row in pd.DataFrame(spiky()).iterrows()]
    assert scores_of(RiverForest(), rows) == scores_of(RiverForest(), spiky())


def test_scoring_changes_nothing():
    probed, plain = RiverForest(), RiverForest()
    for x in spiky():
        probed.score_one({"x": 1e6, "new": 1})
        probed.learn_one(x)
        plain.learn_one(x)
    assert pickle.dumps(probed) == pickle.dumps(plain)


def test_a_pickled_model_goes_on_alike_and_a_clone_starts_afresh():
    points, model = [x | {"y": 1} if step > 420 else x for step, x in enumerate(spiky())], RiverForest("5m")
    scores_of(model, points[:400])
    assert model.clone().warming_up and model.clone().interval == "5m"
    assert scores_of(pickle.loads(pickle.dumps(model)), points[400:]) == scores_of(model, points[400:])


@pytest.mark.parametrize(
    "wrap",
    [
        lambda forest: compose.Select("x") | preprocessing.StandardScaler() | forest,
        lambda forest: anomaly.ThresholdFilter(compose.Select("x") | forest, 0.5),
        lambda forest: (
            compose.Select("x") | anomaly.QuantileFilter(forest, 0.99, protect_anomaly_detector=False)
        ),
    ],
)
def test_it_works_in_pipelines_and_filters(wrap):
    scores = scores_of(wrap(RiverForest()), [x | {"host": "a"} for x in spiky()])
    assert np.argmax(scores) == 600 and scores[600] > 0.5 > max(scores[:600])


def test_gaps_are_passed_over_and_mistakes_are_named():
    points = spiky()
    points[300:304] = {}, {"x": None}, {"x": np.nan}, {"x": np.inf}
    scores = scores_of(RiverForest(), points)
    assert scores[300:304] == [0] * 4 and np.argmax(scores) == 600
    model = RiverForest()
    with pytest.raises(UsageError, match="'host': the value 'web-1' is not a number"):
        model.learn_one({"host": "web-1"})
    assert pickle.dumps(model) == pickle.dumps(RiverForest())
    with pytest.raises(UsageError, match="n_trees"):
        RiverForest(n_trees=0)
    with pytest.raises(UsageError, match=r"interval.*not a duration"):
        RiverForest(60)

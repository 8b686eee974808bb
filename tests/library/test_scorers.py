"""One contract for every scorer, and what is particular to river's."""

from typing import get_args

import numpy as np
import pytest

from streamdetect import Detector, UsageError, hindsight
from streamdetect.config.detector import RiverModel
from streamdetect.detector import river_scorer
from streamdetect.engine.core import Engine
from tests.points import by_time, minutes, noise, of_type, rows, series
from tests.tadgan.conftest import TINY, wave

RIVER = get_args(RiverModel)
QUICK = [model for model in RIVER if model != "LocalOutlierFactor"]
COUNT, FAULT = 560, 500


def with_river(model, rule=(), **parameters):
    return Detector(river={"model": model, **parameters}, rules=[{"scorers": ["river"], **dict(rule)}]).config


@pytest.fixture(scope="module", params=["forest", "tadgan", *RIVER])
def config(request, tmp_path_factory):
    """One scorer alone."""
    if request.param in RIVER:
        return with_river(request.param, **{"n_neighbors": 2} if request.param not in QUICK else {})
    if request.param == "forest":
        return Detector(rules=[{"scorers": ["forest"]}]).config
    hindsight.fit(wave(), out=(path := tmp_path_factory.mktemp("model") / "wave.onnx"), **TINY)
    return Detector(tadgan={"model": path}, rules=[{"scorers": ["tadgan"]}]).config


def faulty():
    values = wave(COUNT, seed=1).value.to_numpy(copy=True)
    values[FAULT : FAULT + 8] += 150
    return values


def columns(scores, name="cpu"):
    own = np.array(scores.series) == name
    return np.column_stack([scores.score, scores.expected, scores.lower, scores.upper])[own]


@pytest.fixture(scope="module")
def undisturbed(config):
    events, scores = Engine(config).score(series(faulty()))
    return events, columns(scores)


def test_a_fault_is_one_event_and_warm_up_has_no_score(config, undisturbed):
    events, seen = undisturbed
    (opened,) = of_type(events)
    assert FAULT <= rows([opened])[0] < FAULT + 8 and opened.scorer == config.rules[0].scorers[0]
    first = np.isfinite(seen[:, 0]).argmax()
    score, expected, lower, upper = seen[first:].T
    assert 40 < first <= 256 and ((score >= 0) & (score <= 1)).all()
    assert ((lower <= expected) & (expected <= upper)).all()


def test_scores_depend_on_no_later_point_other_series_cut_or_restart(config, undisturbed):
    batch = by_time(series(faulty()), series(noise(100), minutes(400)[300:], "other"))
    engine, events, seen = Engine(config), [], []
    for cut in np.split(np.arange(len(batch)), [1, 2, 200, 256, 257, 420, 100 + FAULT + 3]):
        new, scores = engine.score(batch[cut])
        events, seen = events + new, [*seen, columns(scores)]
        engine = Engine.restore(config, engine.snapshot())
    np.testing.assert_array_equal(np.concatenate(seen), undisturbed[1])
    assert [event for event in events if event.series == "cpu"] == undisturbed[0]


@pytest.mark.parametrize("swept", [False, True])
def test_a_series_that_expired_leaves_nothing_behind(config, undisturbed, swept):
    engine, weeks = Engine(config), 4 * 7 * 86_400 * 10**6
    now = int(minutes(1)[0])  # Without the wall's clock, a leap of weeks may be the series' own being set.
    engine.step(series(noise(300, level=-1e4), minutes(300) - weeks), now - weeks)
    if swept:
        engine.sweep(now)
    _, scores = engine.score(series(faulty()[:300]), now)
    np.testing.assert_array_equal(columns(scores), undisturbed[1][:300])


@pytest.mark.filterwarnings("error")
def test_extreme_values_give_sound_scores(config):
    values = np.r_[faulty()[:200], np.zeros(60), [9e32, -9e32, 5e-324, 0] * 10]
    score = Engine(config).score(series(values))[1].score
    assert np.isfinite(score).any() and not ((score < 0) | (score > 1)).any()


@pytest.mark.parametrize("model", QUICK)
def test_river_is_quiet_on_noise_of_any_size_and_shape(model):
    steps, random = np.arange(1_200), np.random.default_rng(7)
    shapes = {
        "tiny": 1e-9 * noise(1_200, 11),
        "huge": 1e12 + 1e6 * noise(1_200, 12),
        "counts": random.poisson(3, 1_200),
        "trend": steps + noise(1_200, 13),
        "cycle": 20 * np.sin(steps / 46) + noise(1_200, 14),
        "constant": np.zeros(1_200),
    }
    calm = by_time(*(series(values, name=name) for name, values in shapes.items()))
    engine = Engine(with_river(model))
    assert len(of_type(engine.step(calm))) <= 1
    spikes = [
        series([values[-1] + 10 * (np.ptp(np.diff(values)) or 1)], minutes(1_201)[-1:], name)
        for name, values in shapes.items()
    ]
    small = {"huge", "trend", "constant"}  # Beside their level, or beside nothing but zeros.
    assert {(e.series, e.direction, e.severity) for e in engine.step(by_time(*spikes))} == {
        (name, "up", "warning" if name in small else "critical") for name in shapes
    }


@pytest.mark.parametrize(
    ("end", "hold", "reasons"), [(460, False, ["recovered"]), (900, False, ["new_normal"]), (900, True, [])]
)
def test_with_river_a_step_is_one_event(end, hold, reasons):
    values = noise(900)
    values[400:end] -= 30
    events = Engine(with_river("HalfSpaceTrees", {"hold_level_shift": hold})).step(series(values))
    assert rows(of_type(events)) == [400]
    assert [event.reason for event in of_type(events, "closed")] == reasons


def test_river_builds_no_model_on_restore_and_its_values_suit_another_detector(monkeypatch):
    engine, built, build = Engine(with_river("LODA")), [], river_scorer.RiverModel
    engine.step(by_time(series(noise(300)), series(noise(300), name="idle")))
    monkeypatch.setattr(
        river_scorer, "RiverModel", lambda *given: built.append(given[0].model) or build(*given)
    )
    engine = Engine.restore(with_river("OneClassSVM"), engine.snapshot())
    assert built == []
    (opened,) = engine.step(series([50, 99], minutes(302)[300:]))
    assert built == ["OneClassSVM"] and opened.value == 99


def test_another_model_drops_the_parameters_of_the_old_one():
    detector = Detector(river={"model": "LODA", "n_bins": 5, "history": 300})
    detector.reconfigure(river={"model": "OneClassSVM"})
    assert detector.config == Detector(river={"model": "OneClassSVM", "history": 300}).config


def test_river_starts_afresh_on_a_series_that_a_rule_has_hidden_from_it():
    detector, values = Detector(river={"model": "GaussianScorer"}), noise(1_500) + np.arange(1_500) / 10
    events = []
    for scorer, part in zip(("river", "forest", "river"), np.split(np.arange(1_500), 3), strict=True):
        events += detector.reconfigure(rules=[{"scorers": [scorer]}])
        events += detector.update_many("cpu", minutes(1_500)[part], values[part])
    assert events == []
    assert detector.update("cpu", minutes(1_501)[-1], 0)[0].scorer == "river"


def test_an_incident_that_both_scorers_see_is_one_event():
    values = noise(900)
    values[600:660] = 0
    events = Detector(river={"model": "HalfSpaceTrees"}).update_many("cpu", minutes(900), values)
    assert [event.type for event in events] == ["opened", "closed"] and rows(events[:1]) == [600]


def test_rules_choose_the_series_that_river_sees():
    rules = [{"match": {"name": "chosen"}, "scorers": ["river"]}, {"scorers": ["forest"]}]
    engine = Engine(Detector(river={"model": "HalfSpaceTrees"}, rules=rules).config)
    events = engine.step(by_time(series(faulty(), name="chosen"), series(faulty())))
    assert [(event.series, event.scorer) for event in of_type(events)] == [
        ("chosen", "river"),
        ("cpu", "forest"),
    ]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"model": "os.system"}, "should be 'HalfSpaceTrees', 'LODA'"),
        ({"model": "LODA", "n_trees": 5}, "n_trees is a parameter of HalfSpaceTrees, not of LODA"),
        ({"model": "HalfSpaceTrees", "height": 40}, "river.height"),
        ({"model": "HalfSpaceTrees", "hieght": 4}, "did you mean detector.river.height"),
    ],
)
def test_rivers_parameters_are_checked_with_the_config(given, message):
    with pytest.raises(UsageError, match=message):
        Detector(river=given)

"""What the whole model promises, on series whose truth is known. None of it rests on an exact score."""

from itertools import compress, pairwise

import numpy as np
import pytest

from streamdetect.config.detector import DetectorConfig
from streamdetect.detector import evidence, zeros
from streamdetect.detector.constants import LONG, NEW_NORMAL_AFTER, OUTAGE_LASTS, QUICK, RECENT, SETTLING
from streamdetect.detector.forest_scorer import ForestScorer
from streamdetect.detector.model import MODEL
from streamdetect.detector.packing import unpack
from streamdetect.engine.core import Engine
from streamdetect.types.times import DAY, HOUR, MINUTE
from tests.detector.common import judged, record, rows_of
from tests.points import START, engine, noise, series

STEP = 5 * MINUTE
PER_DAY = DAY // STEP
POINTS = np.arange(6 * PER_DAY)
HISTORIES = {
    "noise": lambda random: random.normal(50, 1, POINTS.size),
    "cycle": lambda random: random.normal(50 + 10 * np.sin(POINTS * 2 * np.pi / 37), 1),
    "day": lambda random: random.normal(1, 0.03, POINTS.size) * (50 + 30 * np.sin(POINTS * np.pi / 144)),
    "counts": lambda random: random.poisson(4, POINTS.size),
    "wander": lambda random: 100 + random.normal(0, 0.5, POINTS.size).cumsum(),
    "heavy tails": lambda random: random.lognormal(2, 0.7, POINTS.size),
    "job": lambda random: random.normal(50 + 30 * (POINTS % 12 < 2), 1),
    "shifted": lambda random: random.normal(50 + 15 * (POINTS % 500 > 400), 1),
}


@pytest.mark.parametrize("kind", HISTORIES)
def test_more_deviation_never_gives_a_lower_score(kind):
    values, detector = HISTORIES[kind](np.random.default_rng(0)), engine()
    times, start, falls, rose = START + POINTS * STEP, 0, [], False
    distances = np.r_[0.01, np.geomspace(0.1, 30, 14), 1000] * values.std()
    for end in (60, 450, 717, 910, 1453, 1706):
        detector.step(series(values[start:end], times[start:end]))
        parts, start = detector.snapshot(), end

        def seen(value, parts=parts, time=times[end], config=detector.config):
            return Engine.restore(config, parts).score(series([value], [time]))[1]

        expected = seen(values[end]).expected[0]
        for side in (-1, 1):
            # A value that lands on the level before a step is expected there, and so deviates less.
            judgements = [seen(expected + side * distance) for distance in distances]
            scores = np.array([each.score[0] for each in judgements if each.expected[0] == expected])
            rose |= scores[-1] > scores[0]
            for i in np.flatnonzero(~(np.diff(scores) >= -1e-6)):
                falls.append(f"point {end}, {side * distances[i + 1]:+.3g}: {scores[i : i + 2]}")
    assert rose
    assert not falls, "\n".join(falls)


@pytest.mark.parametrize("kind", HISTORIES)
def test_more_deviation_lowers_no_rising_evidence_and_moves_no_context(kind):
    """With this, any classifier that is monotone in the rising evidence keeps the promise above."""
    values, scorer = HISTORIES[kind](np.random.default_rng(0)), ForestScorer(DetectorConfig())
    rows, faults, compared = rows_of(values, STEP), set(), 0
    rising = np.isin(evidence.NAMES, evidence.RISING)
    for start, end in pairwise((0, 300, 1001, 1706)):
        scorer.score(rows[start:end])
        saved, row = scorer.save([0]), rows[end : end + 1].copy()
        expected = scorer.score(row)["expected"][0]
        for side in (-1, 1):
            weighed = np.full((30, evidence.SIZE), np.nan, np.float32)
            for i, distance in enumerate(np.geomspace(0.1, 100, len(weighed)) * values.std()):
                scorer.load([0], saved, DetectorConfig())
                row["value"] = expected + side * distance
                scorer.score(row, weighed[i : i + 1])
            changes = np.diff(weighed[~np.isnan(weighed[:, 0])], axis=0)
            wrong = np.where(rising, changes < -1e-4, np.abs(changes) > 1e-4).any(axis=0)
            faults |= {(end, side, name) for name in compress(evidence.NAMES, wrong)}
            compared += len(changes)
        scorer.load([0], saved, DetectorConfig())
    assert compared > 30
    assert not faults


def test_verdicts_do_not_depend_on_where_batches_end():
    values = np.column_stack([HISTORIES[kind](np.random.default_rng(0)) for kind in ("cycle", "shifted")])
    scorer = ForestScorer(DetectorConfig())
    pieces = [scorer.score(rows) for rows in np.split(rows_of(values), [2, 8, 10, 100, 900, 902])]
    whole = judged(values)
    for name in whole.dtype.names:
        np.testing.assert_array_equal(np.concatenate(pieces)[name], whole[name])


def with_job(period, runs):
    """A job in the middle of each period, and the place at which the last one starts."""
    length = period // MINUTE
    running = (np.arange(runs * length) - length // 2) % length < 5
    return noise(running.size) + 40 * running, runs * length - length // 2


@pytest.mark.parametrize(("period", "runs"), [(HOUR, 60), (DAY, 8)])
def test_a_job_is_news_only_off_its_time_or_size_or_when_it_is_missing(period, runs):
    values, start = with_job(period, runs)

    def surprise(delay, size):
        changed = values.copy()
        changed[start : start + 5] -= 40
        changed[start + delay : start + delay + 5] += size
        return judged(changed)["surprise"][start - 5 :].max()

    assert surprise(0, 40) < 1
    assert surprise(0, 400) > 1
    assert surprise(0, 0) > 1
    if period == DAY:
        assert surprise(10, 40) < 1
        values[start + 300 : start + 305] += 40
        assert judged(values)["surprise"][start + 300 : start + 305].max() > 1


@pytest.mark.parametrize("by", [-15, 15])
def test_a_shift_is_away_while_it_lasts_and_teaches_nothing(by):
    values = noise(1400)
    values[1000:1100] += by
    verdicts = judged(values)
    assert verdicts["away"][1000 + QUICK : 1100].all()
    assert not verdicts["away"][:1000].any()
    assert not verdicts["away"][1100 + RECENT :].any()
    assert not (verdicts["outage"] | verdicts["adopted"]).any()
    assert verdicts["expected"][1000:] == pytest.approx(50, abs=1.5)


def test_one_spike_is_no_shift():
    values = noise(1100)
    values[1000] += 1000
    assert not judged(values)["away"][1000 + QUICK + 1 :].any()


@pytest.mark.parametrize("step", [MINUTE // 6, MINUTE])
@pytest.mark.parametrize(("factor", "patience"), [(1.5, NEW_NORMAL_AFTER), (0.05, OUTAGE_LASTS)])
def test_a_lasting_shift_becomes_normal_and_an_outage_only_much_later(step, factor, patience):
    wait = max(LONG, patience // step)
    values = noise(1500 + wait)
    values[1000:] *= factor
    verdicts = judged(values, step)
    (adopted,) = np.flatnonzero(verdicts["adopted"])
    assert wait <= adopted - 1000 <= wait + SETTLING + RECENT
    assert verdicts["away"][1000 + QUICK : adopted].all()
    assert verdicts["outage"].any() == (patience == OUTAGE_LASTS)
    assert verdicts["expected"][-1] == pytest.approx(50 * factor, rel=0.05)


@pytest.mark.parametrize("history", [1000, 2000, 5000])
@pytest.mark.parametrize("factor", [1.5, 0.05])
def test_a_shift_that_a_rule_holds_never_becomes_normal(history, factor):
    values = noise(history + 3 * DAY // MINUTE)
    values[history:] *= factor
    assert judged(values, hold=True)["away"][history + QUICK :].all()


@pytest.mark.parametrize("start", [400, 600, 1000])
def test_partners_that_jump_together_do_not_excuse_each_other(start):
    load = noise(1100) + 20 * np.sin(np.arange(1100) * np.pi / 24)
    load[start:] += 90
    verdicts = judged(np.column_stack([load, noise(1100, 1) - load]), HOUR // 2)
    assert verdicts["surprise"].reshape(-1, 2)[start : start + RECENT].max() > 1


def stops(values, deviation):
    state = record(zeros.ZEROS)
    residuals = (values - np.median(values)) / deviation
    points = enumerate(zip(values.tolist(), residuals.tolist(), strict=True))
    return [age for age, (value, residual) in points if zeros.has_stopped(state, value, residual, age, HOUR)]


@pytest.mark.parametrize("deviation", [0.1, 1.0, 3.0])
def test_a_first_run_of_zeros_is_a_stop_however_noisy_the_series(deviation):
    found = stops(np.r_[np.full(4 * LONG, 3.0), np.zeros(50)], deviation)
    assert found
    assert 4 * LONG <= min(found) <= max(found) < 4 * LONG + RECENT


def test_zeros_that_are_a_habit_are_no_stop():
    assert stops(np.random.default_rng(0).poisson(1, 5000).astype(float), 1.0) == []
    assert [age for age in stops(np.tile([9.0] * 40 + [0.0] * 5, 50), 1.0) if age > LONG] == []


def reloaded(rows, **settings):
    old, new = ForestScorer(DetectorConfig()), ForestScorer(DetectorConfig.model_validate(settings))
    old.score(rows)
    new.load([0], old.save([0]), DetectorConfig())
    return old, new


def test_a_forest_of_a_new_shape_is_grown_from_the_remembered_windows():
    rows = rows_of(np.append(noise(1000), 500))
    old, new = reloaded(rows[:-1], forest={"n_trees": 20, "max_depth": 3, "sample_frac": 1})
    before, after = (unpack(scorer.save([0])["models"], MODEL)[0] for scorer in (old, new))
    trees = unpack(new.save([0])["forests"])[0]["trees"]
    assert trees["leaves"].sum(axis=1).tolist() == [len(before["sample"]["windows"])] * 20
    assert len({tree.tobytes() for tree in trees}) == 20
    np.testing.assert_array_equal(after["sample"]["windows"], before["sample"]["windows"])
    assert new.score(rows[-1:])["expected"] == old.score(rows[-1:])["expected"]


def test_another_time_zone_forgets_the_seasons_and_nothing_else():
    values = noise(6 * 1440) + 20 * np.sin(np.arange(6 * 1440) * np.pi / 720)
    values[700::1440] += 30
    scorers = reloaded(rows_of(values), timezone="Asia/Tokyo")
    before, after = (unpack(scorer.save([0])["models"], MODEL)[0] for scorer in scorers)

    def by_the_clock(ahead):
        hours = ahead["noise"]["hours"]
        return [np.isfinite(ahead["levels"]).any(), ahead["visited"].any(), np.ptp(hours) > 0]

    assert all(by_the_clock(before["forecaster"]))
    assert not any(by_the_clock(after["forecaster"]))
    assert after["forecaster"]["lines"][0] == before["forecaster"]["lines"][0]
    for part in ("peaks", "sample"):
        assert after[part].tobytes() == before[part].tobytes()

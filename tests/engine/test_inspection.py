"""What the page and the metrics can ask of an engine."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdetect.engine.core import Engine
from streamdetect.engine.recent_points import MOST_LONG
from streamdetect.engine.rings import LONG, SHORT
from streamdetect.types.times import DAY, HOUR, MINUTE
from tests.points import START, by_time, engine, minutes, noise, of_type, series


def crowded():
    """An engine whose long rings are all taken."""
    detector = engine()
    detector.step(by_time(*(series(noise(SHORT + 5), host=str(n)) for n in range(MOST_LONG))))
    return detector


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 900), min_size=1, max_size=4), st.booleans())
def test_recent_points_are_the_end_of_the_scores(sizes, restart):
    values = noise(sum(sizes), level=1e9)
    values[600:640] = 0
    batch, detector, pieces = series(values), engine(), []
    for rows in np.split(np.arange(len(batch)), np.cumsum(sizes)[:-1]):
        pieces.append(detector.score(batch[rows])[1])
        detector = Engine.restore(detector.config, detector.snapshot()) if restart else detector
    recent, scores = detector.inspector.recent_points("cpu"), pieces[0].join(pieces)
    for column in ("time", "value", "expected", "open", "threshold"):
        np.testing.assert_array_equal(getattr(recent, column), getattr(scores, column)[-LONG:])
    for column in ("lower", "upper", "score"):
        np.testing.assert_allclose(
            getattr(recent, column), getattr(scores, column)[-LONG:], rtol=0, atol=1e-4
        )


def test_an_event_earns_a_long_ring_in_a_crowd():
    detector, values = crowded(), noise(700)
    quiet = series(values.copy(), name="quiet")
    values[600] += 30
    for row in range(700):
        detector.step(by_time(series(values)[row : row + 1], quiet[row : row + 1]))
    assert detector.inspector.recent_points("cpu").value.tolist() == values[601 - SHORT :].tolist()
    assert len(detector.inspector.recent_points("quiet").time) == SHORT
    assert len(detector.inspector.recent_points('cpu{host="0"}').time) == SHORT


def test_asking_for_recent_points_keeps_more_of_them():
    detector, batch = crowded(), series(noise(200))
    detector.step(batch[:100])
    detector.inspector.recent_points("cpu")
    detector.step(batch[100:])
    assert detector.inspector.recent_points("cpu").time.tolist() == batch.time[100 - SHORT :].tolist()


def test_a_new_series_does_not_inherit_recent_points():
    detector = engine()
    detector.step(series(noise(100)))
    detector.sweep(START + 30 * DAY)
    detector.step(series([1.0, 2.0], name="other"))
    assert detector.inspector.recent_points("other").value.tolist() == [1, 2]
    assert detector.inspector.recent_points("cpu").series == []


def test_each_channel_has_its_own_row():
    values = np.column_stack([noise(700, 1), noise(700, 2, level=-500)])
    values[650, 1] += 50
    batch, detector = series(values, channels=["a", "b"]), engine()
    every, leads = detector.score(batch, every_channel=True)[1], engine().score(batch)[1]
    assert every.value.tolist() == values.ravel().tolist()
    assert every.value[every.lead].tolist() == leads.value.tolist()
    assert detector.inspector.recent_points("cpu", "b").value.tolist() == values[:, 1].tolist()
    latest = detector.inspector.latest(["cpu", "unknown"])
    assert (latest.channel, latest.value.tolist()) == (["a", "b"], values[-1].tolist())


@pytest.mark.parametrize("step", [MINUTE, HOUR])
def test_the_points_needed_are_those_that_end_the_warm_up(step):
    batch, detector = series(noise(300), START + np.arange(300) * step), engine()
    detector.step(batch[:20])
    needed = detector.inspector.facts("cpu", START).points_needed
    detector.step(batch[20 : needed - 1])
    assert detector.inspector.facts("cpu", START).state == "warming"
    detector.step(batch[needed - 1 : needed])
    facts = detector.inspector.facts("cpu", START)
    assert (facts.state, facts.points, facts.step, facts.rule_number) == ("watched", needed, step, None)


def test_facts_name_what_holds_a_series_back():
    rules = [
        {"match": {"name": "debug"}, "ignore": True},
        {"match": {"name": "muted"}, "maintenance": [{"start": "01:00", "end": "03:00"}]},
    ]
    detector = engine(rules=rules, series={"max_per_partition": 2})
    detector.step(series([1, 2, np.nan, 3, 3, 2.5, 5], minutes(100)[[95, 96, 97, 98, 98, 96, 99]]))
    for name in ("debug", "muted", "extra"):
        detector.step(series(noise(100), name=name))
    detector = Engine.restore(detector.config, detector.snapshot())
    for name in ("debug", "extra"):
        detector.step(series([1.0], name=name))
    facts = {name: detector.inspector.facts(name, START) for name in detector.inspector.series()}
    assert facts["cpu"].skipped == {"not_a_number": 1, "repeat": 1, "late": 1}
    assert (facts["debug"].state, facts["debug"].rule_number) == ("ignored", 1)
    assert (facts["muted"].in_maintenance, facts["muted"].skipped) == (True, {"maintenance": 40})
    assert facts["extra"].state == "over_limit"
    assert detector.inspector.facts("unknown", START) is None


def test_only_so_many_ignored_series_are_remembered():
    detector = engine(rules=[{"ignore": True}], series={"max_per_partition": 10})
    for _ in range(2):
        detector.step(by_time(*(series([1.0, 2.0], host=str(n)) for n in range(25))))
    assert 0 < len(detector.inspector.series()) <= 10
    assert detector.skipped == {"ignored": 100}


def test_the_band_of_a_count_stops_at_zero():
    counts = np.random.default_rng(0).exponential(2, 900).round()
    counts[800] = 200
    events, scores = engine().score(series(counts))
    assert np.nanmin(scores.lower) == 0
    assert of_type(events)[-1].lower >= 0
    assert np.nanmin(engine().score(series(counts - 1))[1].lower) < -1

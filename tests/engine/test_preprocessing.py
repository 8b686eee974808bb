"""Bad points are skipped and counted, and counters become rates."""

import numpy as np
import pytest

from streamdetect.types.points import Kind
from streamdetect.types.times import DAY, HOUR, MINUTE
from tests.points import START, by_time, detect, engine, minutes, noise, of_type, rows, series


def spiked(count=1200):
    values = noise(count)
    values[900] += 20
    return values


CLEAN = spiked(), minutes(1200)


@pytest.mark.parametrize(
    ("row", "value", "time", "cause"),
    [
        (500, np.nan, START + 500 * MINUTE - 1, "not_a_number"),
        (500, np.inf, START + 500 * MINUTE - 1, "not_a_number"),
        (0, -np.inf, START - MINUTE, "not_a_number"),
        (500, CLEAN[0][499], CLEAN[1][499], "repeat"),
        (500, 999.0, START + 400 * MINUTE, "late"),
        (500, 999.0, 0, "late"),
        (500, 999.0, START + 3000 * DAY, "stray_time"),
        (1, 999.0, START + 3000 * DAY, "stray_time"),
        (1200, 999.0, START + 3000 * DAY, "stray_time"),
        (0, 999.0, 0, None),
        (0, 999.0, START + 3000 * DAY, None),
    ],
)
def test_one_bad_point_changes_no_event(row, value, time, cause):
    detector = engine()
    events = detector.step(series(np.insert(CLEAN[0], row, value), np.insert(CLEAN[1], row, time)))
    assert events + detector.finish() == detect(series(*CLEAN))
    assert rows(of_type(events)) == [900]
    assert detector.skipped == ({cause: 1} if cause else {})


def test_missing_points_do_not_put_a_cycle_out_of_step():
    values = noise(3000) + 40 * np.sin(np.arange(3000) * 2 * np.pi / 17)
    values[[1000, 1500, 1501, 2000]] = np.nan
    values[2500] += 15
    assert rows(of_type(detect(series(values)))) == [2500]


def test_different_values_under_one_timestamp_are_all_scored():
    detector = engine()
    events = detector.step(series(spiked(), np.repeat(minutes(400), 3)))
    assert detector.points == 1200
    assert rows(of_type(events)) == [300]


@pytest.mark.parametrize("ahead", [10 * MINUTE, HOUR, DAY])
@pytest.mark.parametrize("name", ["cpu", "requests_total"])
def test_a_clock_that_ran_ahead_once_does_not_make_later_points_late(ahead, name):
    values, times = np.cumsum(spiked()) if name != "cpu" else spiked(), minutes(1200)
    times[500] += ahead
    detector = engine()
    assert rows(of_type(detector.step(series(values, times, name), now=START))) == [900]
    assert not detector.skipped


@pytest.mark.parametrize("ahead", [DAY, 3000 * DAY])
def test_a_stray_timestamp_silences_no_other_series(ahead):
    batch = by_time(series(noise(900), host="a"), series(noise(900, 1), host="b"))
    batch.time[1000] += ahead
    detector, events = engine(), []
    for piece in (batch[:1001], batch[1001:]):
        events += detector.step(piece) + detector.sweep()
    assert [event for event in events if event.labels["host"] == "b"] == []


def counter(tenfold_at=None):
    growth = np.random.default_rng(0).poisson(600, 2000)
    if tenfold_at:
        growth[tenfold_at : tenfold_at + 20] *= 10
    total = np.cumsum(growth)
    for reset in (400, 1000):
        total[reset:] -= total[reset] - 70
    return total


@pytest.mark.parametrize(
    ("name", "kind", "rules"),
    [
        ("requests_total", Kind.UNSTATED, []),
        ("latency_count", Kind.UNTYPED, []),
        ("latency_sum", Kind.UNSTATED, []),
        ("requests", Kind.COUNTER, []),
        ("net_bytes_recv", Kind.UNTYPED, []),
        ("requests", Kind.GAUGE, [{"type": "counter"}]),
    ],
)
def test_a_counter_is_scored_as_a_rate(name, kind, rules):
    assert detect(series(counter(), name=name, kind=kind), rules=rules) == []
    (event,) = of_type(detect(series(counter(1500), name=name, kind=kind), rules=rules))
    assert rows([event]) == [1500]
    assert (event.value, event.expected) == (pytest.approx(100, rel=0.05), pytest.approx(10, rel=0.05))
    assert "/s" in event.summary


def test_a_counter_that_grows_by_the_same_fraction_is_quiet():
    assert detect(series(np.cumsum(np.full(100_000, 0.1)), name="seconds_total")) == []


@pytest.mark.parametrize(
    ("name", "kind", "rules"),
    [
        ("thread_count", Kind.UNSTATED, []),
        ("processes_total", Kind.UNTYPED, []),
        ("queue_total", Kind.GAUGE, []),
        ("queue", Kind.COUNTER, [{"type": "gauge"}]),
    ],
)
def test_a_gauge_is_scored_as_it_is_whatever_its_name(name, kind, rules):
    (event,) = of_type(detect(series(spiked(), name=name, kind=kind), rules=rules))
    assert event.value == spiked()[900]


def test_a_gauge_that_moves_from_0_to_1_is_no_counter():
    (event,) = of_type(detect(series(np.arange(1500) >= 700, name="failed", kind=Kind.UNTYPED)))
    assert (rows([event]), event.value) == ([700], 1)


def test_changes_add_up_to_a_level():
    _, scores = engine().score(series([5, 2, -3], kind=Kind.CHANGE))
    assert scores.value.tolist() == [5, 7, 4]


def test_a_monthly_series_is_not_taken_for_stray_points():
    detector = engine()
    detector.step(series(noise(50), START + np.arange(50) * 730 * HOUR))
    assert (detector.points, detector.skipped) == (50, {})

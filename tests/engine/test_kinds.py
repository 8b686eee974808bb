"""Neither a wrong guess that a gauge is a counter, nor resets, nor a junk reading blinds a series."""

from itertools import pairwise

import numpy as np
import pytest

from streamdetect.config import Config
from streamdetect.engine.core import Engine
from streamdetect.hindsight.recordings import record
from streamdetect.types.points import Kind
from streamdetect.types.times import HOUR, MINUTE, SECOND
from tests.points import START, detect, engine, noise, of_type, rows, series


def falling(level, to, rises=()):
    values = np.full(1000, float(level))
    for row in rises:
        values[:row] -= 1
    values[700:] = to
    return values


@pytest.mark.parametrize("step", [10_000, 15 * SECOND, HOUR])
@pytest.mark.parametrize(
    ("name", "level", "to", "rises"),
    [
        ("ready_count", 10, 0, ()),
        ("ready_count", 12, 9, (100, 300)),
        ("ready_count", 8, 1, range(50, 600, 100)),
        ("workers_total", 40, 0, ()),
        ("workers_total", 40, 3, (200,)),
        ("capacity_sum", 4e9, 3e9, ()),
        ("balance_total", 5, -5, ()),
    ],
)
def test_a_gauge_named_like_a_counter_alerts_on_its_fall(name, level, to, rises, step):
    times = START + np.arange(1000) * step
    events = of_type(detect(series(falling(level, to, rises), times, name)))
    (event,) = [event for event, row in zip(events, rows(events, times), strict=True) if row >= 700]
    assert (rows([event], times), event.value, event.direction) == ([700], to, "down")
    assert event.expected == pytest.approx(level)
    assert "/s" not in event.summary


@pytest.mark.parametrize(
    "settings",
    [{"rules": [{"aggregate": {"interval": "2m"}}]}, {"detector": {"river": {"model": "GaussianScorer"}}}],
)
def test_it_does_so_in_buckets_and_beside_other_scorers(settings):
    (event,) = of_type(detect(series(falling(10, 0), name="ready_count"), **settings))
    assert (event.value, event.expected) == (0, pytest.approx(10))


def test_it_does_so_as_one_of_several_channels():
    values = np.column_stack([noise(1000), falling(10, 0), falling(7, 7)])
    (event,) = of_type(detect(series(values, channels=["load", "ready_count", "nodes_total"])))
    assert (rows([event]), event.channels[0].name) == ([700], "ready_count")


def test_hindsight_sees_the_level_before_the_fall():
    (recorded,) = record([[series(falling(10, 0), name="ready_count")]], Config())
    assert recorded.channels[0].value.tolist() == falling(10, 0)[1:].tolist()


@pytest.mark.parametrize(
    ("name", "kind", "values"),
    [
        ("latency_bucket", Kind.UNSTATED, falling(10, 0)),
        ("ready_count", Kind.COUNTER, falling(10, 0)),
        ("errors_total", Kind.UNSTATED, falling(2, 0, (20, 40))),
    ],
)
def test_the_reset_of_an_idle_counter_is_no_event(name, kind, values):
    assert detect(series(values, name=name, kind=kind)) == []


def test_an_idle_counter_that_was_taken_for_a_gauge_becomes_a_counter_again():
    growth = np.random.default_rng(0).poisson(600, 1000)
    growth[900] *= 10
    events = of_type(detect(series(np.r_[np.full(100, 50), 0, np.cumsum(growth)], name="requests_total")))
    assert (rows(events)[-1], "/s" in events[-1].summary) == (1001, True)


def crash_loop(rate, every, seed=0):
    """From row 1000 to row 1200."""
    growth = np.random.default_rng(seed).poisson(rate, 1600)
    totals = np.cumsum(growth)
    for row in range(1000, 1200, every):
        totals[row:] -= totals[row] - growth[row]
    return totals


@pytest.mark.parametrize("step", [SECOND, MINUTE, HOUR])
@pytest.mark.parametrize(("rate", "every"), [(600, 1), (600, 2), (600, 3), (3, 5), (1e6, 10)])
@pytest.mark.parametrize(
    ("name", "kind"), [("sent_total", Kind.UNSTATED), ("sent", Kind.COUNTER), ("sent", Kind.UNTYPED)]
)
def test_a_counter_that_starts_to_reset_every_few_points_is_one_event(name, kind, rate, every, step):
    times = START + np.arange(1600) * step
    events = detect(series(crash_loop(rate, every), times, name, kind))
    (opened,), (closed,) = of_type(events), of_type(events, "closed")
    assert 1000 <= rows([opened], times)[0] <= 1020
    assert rows([closed], times)[0] >= 1190
    assert rows([closed], times)[0] <= 1300 or every == 1  # Then its rates were off too, and are unlearned.
    assert opened.direction == "down"


@pytest.mark.parametrize("resets", [(1000, 1003), range(700, 1600, 40)])
def test_two_quick_resets_or_many_far_apart_are_none(resets):
    totals = np.cumsum(np.random.default_rng(0).poisson(600, 1600))
    for row in resets:
        totals[row:] -= totals[row] - 100
    assert detect(series(totals, name="sent_total")) == []


@pytest.mark.parametrize("junk", [0, -1, 7, 2**32 - 1])
@pytest.mark.parametrize("row", [10, 100, 600])
def test_one_junk_reading_leaves_a_counter_a_counter(junk, row):
    totals = np.cumsum(np.random.default_rng(0).poisson(600, 1000))
    clean = engine().score(series(totals, name="sent_total"))[1]
    totals[row] = junk
    events, scores = engine().score(series(totals, name="sent_total"))
    assert scores.value[-300:].tolist() == clean.value[-300:].tolist()
    assert rows(of_type(events)) == [row] * (row > 10 and junk > 1e9)  # Row 10 is in the warm-up.


@pytest.mark.parametrize("values", [np.r_[falling(10, 0), np.zeros(200)], crash_loop(600, 3)])
def test_cuts_and_snapshots_change_nothing(values):
    batch, detector, events = series(values, name="ready_count"), engine(), []
    for start, end in pairwise([0, *range(698, 703), *range(999, 1012), len(batch)]):
        events += detector.step(batch[start:end])
        detector = Engine.restore(Config(), detector.snapshot())
    assert events == detect(batch) != []

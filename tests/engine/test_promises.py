"""Causal and deterministic: a series' events follow from its own points and the config alone."""

from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdetect.config import Config
from streamdetect.detector import scoring, tracker
from streamdetect.engine.core import Engine, compile_kernels
from streamdetect.engine.preprocessing import admission
from streamdetect.types.points import Batch
from streamdetect.types.times import MINUTE, to_micros
from tests.points import by_time, detect, joined, minutes, noise, of_type, series

quickly = settings(max_examples=25, deadline=None, derandomize=True)
CONFIG = Config(rules=[{"match": {"name": "bucketed"}, "aggregate": {"interval": "2m", "method": "median"}}])
POINTS = 2500


def troubled(seed):
    values = noise(POINTS, seed) + 10 * np.sin(np.arange(POINTS) / 5) * (seed % 2)
    values[700 + seed] += 60
    values[1100:1180] = 0
    values[1700:] += 40
    values[[300, 901]] = np.nan
    return values


@cache
def fleet():
    return (
        series(troubled(0), host="a"),
        series(troubled(1), host="b"),
        series(np.nancumsum(np.abs(troubled(2))), name="requests_total"),
        series(troubled(4), name="bucketed"),
        series(np.column_stack([troubled(3), 2 * troubled(3) + noise(POINTS)]), name="pump", channels="xy"),
    )


@cache
def undisturbed():
    events = anomalies(Engine(CONFIG).step(by_time(*fleet())))
    assert len({event.series for event in of_type(events)}) == len(fleet())
    return events


def anomalies(events):
    return sorted((event for event in events if event.kind == "anomaly"), key=lambda event: event.series)


def pieces(batch, cuts):
    starts = np.flatnonzero(batch.first)
    edges = [0, *sorted(starts[cut % starts.size] for cut in cuts), len(batch)]
    return [batch[start:end] for start, end in pairwise(edges)]


cuts = st.lists(st.integers(0, 10**6), max_size=30)


@quickly
@given(cuts)
def test_any_cut_into_batches_gives_the_same_events(cuts):
    engine = Engine(CONFIG)
    assert (
        anomalies(e for piece in pieces(by_time(*fleet()), cuts) for e in engine.step(piece)) == undisturbed()
    )


def test_one_point_at_a_time_gives_the_same_events():
    engine, batch = Engine(CONFIG), fleet()[0]
    events = [event for i in range(POINTS) for event in engine.step(batch[i : i + 1])]
    assert events == [event for event in undisturbed() if event.series == 'cpu{host="a"}']


@quickly
@given(st.integers(0, 2**32))
def test_any_interleaving_of_series_gives_the_same_events(seed):
    random = np.random.default_rng(seed)
    turns = [
        np.repeat(np.sort(random.random(POINTS) ** random.uniform(0.2, 5)), len(b.sources)) for b in fleet()
    ]
    batch = joined(*fleet())[np.argsort(np.concatenate(turns), kind="stable")]
    assert anomalies(Engine(CONFIG).step(batch)) == undisturbed()


@quickly
@given(st.integers(0, POINTS - 1))
def test_any_prefix_gives_the_events_up_to_its_end(end):
    batch, last = by_time(*fleet()), minutes(POINTS)[end]
    events = Engine(CONFIG).step(batch[batch.time <= last])
    assert anomalies(events) == [event for event in undisturbed() if to_micros(event.time) <= last]


@quickly
@given(st.lists(st.integers(0, 10**6), max_size=5))
def test_a_snapshot_at_any_moment_changes_nothing(cuts):
    engine, events = Engine(CONFIG), []
    for piece in pieces(by_time(*fleet()), cuts):
        events += engine.step(piece)
        published, engine = engine.open_events(), Engine.restore(CONFIG, engine.snapshot())
        assert engine.reconcile(published, 0) == []
    assert anomalies(events) == undisturbed()


def test_wall_time_does_not_matter():
    assert anomalies(Engine(CONFIG).step(by_time(*fleet()), now=123 * MINUTE)) == undisturbed()


def test_an_event_opens_once_closes_once_and_is_never_backdated():
    messages = {}
    for event in undisturbed():
        messages.setdefault(event.id, []).append(event)
    for story in messages.values():
        types = [event.type for event in story]
        assert types in (
            ["opened"],
            ["opened", "closed"],
            ["opened", "updated"],
            ["opened", "updated", "closed"],
        )
        assert [event.revision for event in story] == list(range(1, len(story) + 1))
        assert [event.time for event in story] == sorted(event.time for event in story)
        assert [event.score for event in story] == sorted(event.score for event in story)
        assert all(0.5 <= event.score <= 1 and event.start <= event.time for event in story)
        assert all((event.end is None) == (event.type != "closed") for event in story)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(0, 999), st.floats()), max_size=20),
    st.lists(st.tuples(st.integers(0, 999), st.integers(-6 * 10**16, 2 * 10**17)), max_size=5),
    st.sampled_from(["cpu", "requests_total", "bucketed"]),
    st.sampled_from([0.0, 1.0]),
)
def test_no_input_breaks_the_engine_or_gives_an_event_that_is_not_finite(odd_values, odd_times, name, sigma):
    values, times = noise(1000) * sigma, minutes(1000)
    for column, changes in ((values, odd_values), (times, odd_times)):
        for row, odd in changes:
            column[row] = odd
    for event in anomalies(detect(series(values, times, name), rules=CONFIG.rules)):
        assert np.isfinite([event.score, event.value, event.expected, event.lower, event.upper]).all()


@pytest.mark.parametrize("kernel", [admission.admit, scoring.score, tracker.track])
def test_nothing_is_compiled_after_the_start(kernel):
    compile_kernels(CONFIG)
    known, batch = len(kernel.signatures), by_time(*fleet())
    Engine(CONFIG).step(
        Batch(batch.sources, batch.index[::2], batch.time[::2], batch.value[::2], batch.first[::2]), 5
    )
    assert len(kernel.signatures) == known


@pytest.mark.parametrize("huge", [1e30, 1e35, 1e308, -1e308])
@pytest.mark.parametrize("name", ["cpu", "bucketed", "requests_total"])
def test_a_huge_value_is_an_event_and_leaves_the_model_whole(name, huge):
    values = noise(2000)
    values[1600:1604] += 15
    if name == "requests_total":
        values, huge = np.cumsum(values), abs(huge)
    values[800:802] = huge
    first, second = of_type(detect(series(values, name=name), rules=CONFIG.rules))
    assert first.value == pytest.approx(huge / 60 if name == "requests_total" else huge)
    assert abs(to_micros(second.time) - minutes(2000)[1602]) <= 2 * MINUTE


@quickly
@given(st.lists(st.integers(0, 40), max_size=6))
def test_a_model_that_is_made_late_is_the_one_that_would_have_been(cuts):
    batch, engine = fleet()[4][:200], Engine(CONFIG)
    scores = [engine.score(piece, every_channel=True)[1].upper for piece in pieces(batch, cuts)]
    whole = Engine(CONFIG).score(batch, every_channel=True)[1].upper
    np.testing.assert_array_equal(np.concatenate(scores), whole)
    assert np.isfinite(whole[-1])


@pytest.mark.parametrize("seed", [*range(9), 25, 43, 49])
def test_any_calls_in_any_order_give_whole_events_and_survive_snapshots(seed):
    random, count = np.random.default_rng(seed), 600
    rules = [
        {"match": {"name": "sent_total"}, "aggregate": {"by": []}},
        {"match": {"name": "bucketed"}, "aggregate": {"interval": "2m"}, "gaps_as_zero": True},
    ]
    config = Config(rules=rules, series={"max_per_partition": int(random.choice([6, 100]))})
    batches = []
    for name in ("cpu", "sent_total", "bucketed"):
        for pid in range(3):
            values = noise(count, pid) * random.choice([1, 9, 1e306], count, p=[0.985, 0.013, 0.002])
            times = minutes(count) + random.choice(
                [0, -MINUTE - 1, 9000 * MINUTE], count, p=[0.98, 0.018, 0.002]
            )
            whole = series(
                np.cumsum(values % 1e9) if name == "sent_total" else values,
                times,
                name,
                **{"process.pid": str(pid)},
            )
            first = int(random.integers(400)) * pid // 2
            batches.append((whole, np.arange(first, min(first + random.integers(5, 900), count))))
    turns = np.concatenate([own for _, own in batches])
    batch = joined(*(whole[own] for whole, own in batches))[np.argsort(turns, kind="stable")]
    turns, engines, stories = np.sort(turns), [Engine(config), Engine(config)], [[], []]
    for start in range(300, count, 10):
        now, past, action = int(minutes(count)[start]), random.integers(300), random.integers(8)
        for engine, story in zip(engines, stories, strict=True):
            if action < 3:
                story += engine.teach(batch[(turns >= past * action // 2) & (turns < past + 100)], now)
            elif action == 3:
                closings, parts = engine.hand_over(lambda home: home != "cpu", now)
                story += closings + [event for _, part in parts for event in engine.take_over(part)]
            story += engine.step(batch[(turns >= start) & (turns < start + 10)], now) + engine.sweep(now)
        engines[1] = Engine.restore(config, engines[1].snapshot())
    assert stories[0] == stories[1]
    revisions = {}
    for event in stories[0]:
        assert event.revision == revisions.get(event.id, 0) + 1
        revisions[event.id] = event.revision
    assert {event.id for event in engines[0].open_events()} == revisions.keys() - {
        e.id for e in stories[0] if e.type == "closed"
    }

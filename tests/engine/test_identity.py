"""Labels that name a process's run, and series that move between engines."""

import numpy as np
import pytest

from streamdetect.config import Config
from streamdetect.engine.core import Engine
from streamdetect.engine.routing import homes
from streamdetect.types.points import Kind, Source
from streamdetect.types.times import MINUTE, SECOND
from tests.points import START, by_time, detect, engine, joined, minutes, noise, of_type, rows, series

KEEP_ALL = {"drop_labels": []}
SECOND_ID = 'cpu{process.number="2"}'


def process(pid, values, times=None, **labels):
    return series(values, times, **{"process.pid": str(pid)}, **labels)


def spiked(level=50.0):
    values = noise(400, level=level)
    values[320] += 30
    return values


@pytest.mark.parametrize(
    ("runs", "fed"),
    [
        ([(0, 600, 60), (600, 1200, 60)], {"cpu": [0] * 10 + [1] * 10}),
        ([(0, 600, 60), (0, 600, 60)], {"cpu": [0] * 10, SECOND_ID: [1] * 10}),
        ([(0, 1200, 60), (307, 900, 10)], {"cpu": [0] * 20, SECOND_ID: [1] * 60}),
        ([(0, 2400, 60), (1, 1200, 60), (1230, 2400, 60)], {"cpu": [0] * 40, SECOND_ID: [1] * 20 + [2] * 20}),
        ([(0, 1200, 60), (1090, 2400, 60)], {"cpu": [0] * 20 + [1] * 19, SECOND_ID: [1] * 3}),
        ([(10 * i, 10 * i + 1) for i in range(50)], {"cpu": list(range(50))}),
    ],
)
@pytest.mark.parametrize("size", [3, 1000])
def test_a_restart_goes_on_with_the_series_and_a_second_process_gets_its_own(runs, fed, size):
    times = [START + np.arange(*run) * SECOND for run in runs]
    batch = by_time(*(process(pid, np.full(own.size, pid), own) for pid, own in enumerate(times)))
    detector, seen = engine(), {}
    for start in range(0, len(batch), size):
        scores = detector.score(batch[start : start + size])[1]
        for name, value in zip(scores.series, scores.value, strict=True):
            seen.setdefault(name, []).append(value)
        detector = Engine.restore(detector.config, detector.snapshot())
    waiting = len(batch) - sum(map(len, seen.values()))
    detector.finish()
    assert detector.points == waiting
    assert seen == {name: values[: len(values) - waiting] for name, values in fed.items()}


def test_a_spike_just_after_a_restart_is_an_event():
    values, times = spiked(), minutes(400)
    batch = joined(process(1, values[:315], times[:315]), process(2, values[315:], times[315:]))
    assert detect(batch) == detect(series(values))


def test_sources_that_differ_in_kind_are_one_channel():
    values = np.cumsum(spiked())
    batch = joined(series(values, kind=Kind.COUNTER)[:300], series(values, kind=Kind.UNTYPED)[300:])
    assert detect(batch) == detect(series(values, kind=Kind.COUNTER))


def test_stored_series_keep_their_models_and_events_under_their_new_ids():
    old, outage = engine(input=KEEP_ALL), noise(400)
    outage[290:330] = 0
    fleet = by_time(process(1, noise(100)), process(2, outage)[100:], process(3, spiked(500)))
    (opened,) = of_type(old.step(fleet[fleet.time < minutes(400)[300]]))
    new = Engine.restore(Config(), old.snapshot())
    assert set(new.inspector.series()) == {"cpu", SECOND_ID}
    assert new.reconcile([opened], START) == []
    events = new.step(fleet[fleet.time >= minutes(400)[300]])
    assert rows(of_type(events)) == [320]
    assert [event.reason for event in events if event.id == opened.id] == ["recovered"]
    new.reconfigure(old.config, START)
    assert set(new.inspector.series()) == {'cpu{process.pid="2"}', 'cpu{process.pid="3"}'}
    assert new.census()["watched"] == 2


@pytest.mark.parametrize("early", [0, 5])
def test_siblings_from_two_shards_meet_in_a_third(early):
    runs, now, home = [process(1, spiked()), process(2, spiked(500))], START + 300 * MINUTE, engine()
    home.step(by_time(*(run[300 : 300 + early] for run in reversed(runs))), now)
    for run in runs:
        old = engine(input=KEEP_ALL)
        old.step(run[:300], now)
        shard = Engine.restore(Config(), old.snapshot())
        closings, ((key, part),) = shard.hand_over(lambda _: False, now)
        assert (closings, key, shard.inspector.series()) == ([], "cpu", {})
        assert home.take_over(part) == home.take_over(part) == []
    events = home.sweep(now) + home.step(by_time(*(run[300 + early :] for run in runs)), now)
    assert rows(of_type(events)) == [320, 320]
    assert {event.kind for event in events} == {"anomaly"}


def test_a_new_sum_moves_its_members_and_closes_their_events():
    config = Config(rules=[{"match": {"name": "cpu"}, "aggregate": {"by": ["zone"]}}])
    old, home, member = engine(), Engine(config), series(spiked(), zone="a", host="1")
    (opened,) = old.step(joined(member[:321], series(noise(100), name="other")), START)
    old.reconfigure(config, START)
    (closing,), ((key, part),) = old.hand_over(lambda key: key == "other", START)
    assert (closing.id, closing.reason) == (opened.id, "repartitioned")
    assert key == homes(config)(Source("cpu:sum", (("zone", "a"),)))
    home.take_over(part)
    home.step(member[321:], START)
    home.take_over(part)
    assert home.inspector.facts(opened.series, START).points == 400

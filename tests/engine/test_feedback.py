"""What follows from calling an event fine or real."""

import copy

import numpy as np
import pytest

from streamdetect import Detector, UsageError
from streamdetect.config import Config
from streamdetect.engine.core import Engine
from streamdetect.types.answers import Deviation, Feedback
from streamdetect.types.times import MINUTE
from tests.points import by_time, detect, engine, minutes, noise, of_type, rows, series

SHAPES = {
    "spike": lambda size: np.full(2, 30.0 * size),
    "plateau": lambda size: np.full(40, 15.0 * size),
    "dip": lambda size: np.full(20, -12.0 * size),
    "ramp": lambda size: np.linspace(8, 40 * size, 25),
    "noise": lambda size: np.random.default_rng(5).normal(0, 8 * size, 40),
}


def with_changes(changes, count=4000, seed=0):
    values = noise(count, seed)
    for at, change in changes.items():
        values[at : at + len(change)] += change
    return values


def answered(batch, at, verdict, kind="anomaly", **config):
    """The events after row `at`, before which the first event gets a verdict."""
    detector, cut = engine(**config), int(np.searchsorted(batch.time, minutes(at + 1)[-1]))
    first = of_type(detector.step(batch[:cut]) + detector.sweep(), kind=kind)[0]
    closings, _ = detector.feedback(Feedback(first.id, verdict, deviations=[Deviation.of(first)]))
    detector = Engine.restore(detector.config, detector.snapshot())
    return closings + detector.step(batch[cut:]) + detector.finish()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(3))
def test_fine_keeps_the_like_quiet_and_lets_worse_alert(shape, seed):
    change = SHAPES[shape]
    batch = series(with_changes({800: change(1), 2000: change(1.2), 3200: change(3.5)}, seed=seed))
    assert [row // 400 for row in rows(of_type(detect(batch)))] == [2, 5, 8]
    assert [row // 400 for row in rows(of_type(answered(batch, 1500, "fine")))] == [8]


@pytest.mark.parametrize(
    "later",
    [np.full(2, -25.0), np.full(200, 30.0), np.full(200, 12.0)],
    ids=["other side", "far longer", "smaller and far longer"],
)
def test_a_fine_spike_excuses_nothing_else(later):
    batch = series(with_changes({800: SHAPES["spike"](1), 2000: later}))
    (row,) = rows(of_type(answered(batch, 815, "fine")))
    assert 2000 <= row < 2020


def test_a_fine_dip_does_not_excuse_an_outage_or_a_stuck_sensor():
    values = with_changes({800: np.full(20, -35.0)})
    values[2000:2020], values[3000:3100] = 0, 50.2
    assert [row // 200 for row in rows(of_type(answered(series(values), 1500, "fine")))] == [10, 15]


def test_a_spike_called_fine_while_it_went_on_excuses_no_lasting_step():
    batch = series(with_changes({800: np.full(4, 30.0), 2000: np.full(2000, 30.0)}))
    (row,) = rows(of_type(answered(batch, 802, "fine")))
    assert 2000 <= row < 2020


def test_a_fine_dip_that_touched_zero_does_not_excuse_staying_there():
    values = np.random.default_rng(0).poisson(40, 3000).astype(float)
    values[800:830], values[810], values[2000:2030] = 8, 0, 0
    (row,) = rows(of_type(answered(series(values), 1500, "fine")))
    assert 2000 <= row < 2010


def test_fine_is_for_one_channel_of_one_series():
    spike = SHAPES["spike"](1)
    a, b = with_changes({800: spike, 2000: spike}), with_changes({3000: spike}, seed=1)
    batch = by_time(
        series(np.c_[a, b], channels=["a", "b"]), series(with_changes({2000: spike}), name="other")
    )
    events = of_type(answered(batch, 1500, "fine"))
    assert sorted(zip(rows(events), (each.name for each in events), strict=True)) == [
        (2000, "other"),
        (3000, "cpu"),
    ]


def test_fine_closes_a_step_that_goes_on_and_a_further_step_alerts():
    batch = series(with_changes({800: np.full(3200, 15.0), 900: np.full(3100, 30.0)}))
    closing, opening, *_ = answered(batch, 830, "fine")
    assert (closing.type, closing.reason, opening.type) == ("closed", "feedback", "opened")
    assert rows([closing, opening]) == [829, 900]
    assert len(answered(series(with_changes({800: np.full(3200, 15.0)})), 830, "fine")) == 1


def test_a_fine_disk_alerts_again_with_half_the_time_left():
    values = np.minimum(noise(6000) / 20 + np.arange(6000) * 0.015, 100)
    (opened,) = rows(of_type(detect(batch := series(values + 12, name="disk_used_percent"))))
    (again,) = rows(of_type(answered(batch, opened + 20, "fine")))
    assert 500 < again - opened < 1000


@pytest.mark.parametrize("given", [830, 1080, 1500], ids=["early", "while it settles", "after it closed"])
def test_a_real_step_is_open_until_it_is_over(given):
    batch = series(with_changes({800: np.full(2200, 15.0)}))
    assert [each.reason for each in of_type(detect(batch), "closed")][:1] == ["new_normal"]
    events = answered(batch, given, "real")
    (closing,) = of_type(events, "closed")
    assert closing.reason == "recovered" and 3000 < rows([closing])[0] < 3150
    assert rows(of_type(events)) == [1500] * (given == 1500)


def test_real_leaves_other_steps_to_become_normal():
    batch = series(with_changes({800: np.full(40, 15.0), 2000: np.full(2000, -15.0)}))
    assert [each.reason for each in of_type(answered(batch, 1500, "real"), "closed")] == ["new_normal"]


@pytest.mark.parametrize("apart", [1440, 150], ids=["daily", "often"])
def test_a_real_spike_never_becomes_a_habit(apart):
    starts = list(range(800, 800 + 9 * apart, apart))
    batch = series(with_changes({at: np.full(3, 12.0) for at in starts}, starts[-1] + 200))
    assert len(of_type(detect(batch))) < 7
    assert rows(of_type(answered(batch, 880, "real"))) == starts[1:]


def test_a_real_stuck_sensor_never_becomes_a_habit():
    starts, values = range(800, 4000, 400), noise(4000)
    for at in starts:
        values[at : at + 40] = 50.2
    assert len(of_type(detect(series(values)))) < 6
    events = of_type(answered(series(values), 1000, "real"))
    assert [row // 50 * 50 for row in rows(events)] == list(starts[1:])


def pausing(pauses, count=4000):
    kept = np.ones(count, bool)
    for at, length in pauses.items():
        kept[at : at + length] = False
    return by_time(series(noise(count))[kept], series(noise(count, 1), name="steady"))


def test_a_fine_pause_excuses_one_as_long_and_not_a_far_longer_one():
    batch = pausing({800: 30, 2000: 35, 3000: 200})
    assert rows(of_type(detect(batch), kind="no_data")) == [804, 2004, 3004]
    (row,) = rows(of_type(answered(batch, 1500, "fine", "no_data"), kind="no_data"))
    assert 3030 < row < 3060


def test_a_series_that_is_fine_to_have_ended_stays_quiet_after_a_restart():
    detector, batch = engine(), pausing({800: 4000})
    (opened,) = detector.step(batch[:1700]) + detector.sweep()
    (closing,), _ = detector.feedback(Feedback(opened.id, "fine", deviations=[Deviation.of(opened)]))
    assert (closing.id, closing.reason) == (opened.id, "feedback")
    assert detector.reconcile([], 0) + detector.step(batch[1700:2000]) + detector.sweep() == []
    detector.feedback(Feedback(opened.id, "undo"))
    (again,) = detector.sweep()
    assert again.type == "opened" and again.id != opened.id


def test_a_real_pause_never_becomes_a_habit():
    starts = range(800, 2400, 200)
    batch = pausing(dict.fromkeys(starts, 30))
    assert len(of_type(detect(batch), kind="no_data")) < 7
    assert rows(of_type(answered(batch, 900, "real", "no_data"), kind="no_data")) == [
        at + 4 for at in starts[1:]
    ]


@pytest.mark.parametrize("seed", range(6))
def test_what_was_given_live_gives_the_same_from_a_schedule_in_any_batches(seed):
    random = np.random.default_rng(seed)

    def faulty(name):
        starts = range(600, 3600, 300)
        changes = {
            at: np.full(random.choice([2, 30, 400]), random.choice([15, 18, -15, 60])) for at in starts
        }
        return series(with_changes(changes, seed=seed), name=name)

    batch, live, events, given = by_time(faulty("a"), faulty("b")), engine(), [], []
    for start in range(0, len(batch), 74):
        events += live.step(batch[start : start + 74])
        if events and random.random() < 0.15:
            event = events[-random.integers(1, min(len(events), 4) + 1)]
            verdict = ["fine", "fine", "real", "undo"][random.integers(4)]
            closings, feedback = live.feedback(Feedback(event.id, verdict, deviations=[Deviation.of(event)]))
            events, given = events + closings, [*given, feedback]
            live = Engine.restore(Config(), live.snapshot())
    later, size = engine(), int(random.choice([333, 8000]))
    later.schedule(given)
    again = [e for start in range(0, len(batch), size) for e in later.step(batch[start : start + size])]
    assert sorted(again + later.finish(), key=lambda e: e.series) == sorted(events, key=lambda e: e.series)
    assert events != detect(batch)


def test_a_detector_takes_feedback_on_an_incident_and_keeps_it_when_saved(tmp_path):
    change = SHAPES["plateau"](1)
    values = {f"m{n}": with_changes({800: change, 2000: change} if n < 4 else {}, 2200, n) for n in range(20)}

    def feed(detector, start, end):
        events = []
        for at in range(start, end, 10):
            names, times = np.repeat(list(values), 10), np.tile(minutes(at + 10)[at:], len(values))
            hosts = np.repeat([f"web-{n // 4}" for n in range(20)], 10)
            own = np.concatenate([each[at : at + 10] for each in values.values()])
            order = np.argsort(times, kind="stable")
            events += detector.update_many(names[order], times[order], own[order], {"host": hosts[order]})
        return events, detector.take_incidents()

    detector = Detector(keep_incidents=True)
    incident = feed(detector, 0, 820)[1][-1]
    with pytest.raises(UsageError, match="no recent event or incident has the id 0123abcd"):
        detector.feedback("0123abcd", "fine")
    assert [each.reason for each in detector.feedback(incident.id[:8], "fine")] == ["feedback"] * 4
    assert [(each.id, each.reason) for each in detector.take_incidents()] == [(incident.id, "feedback")]
    detector.save(tmp_path / "state")
    detector = Detector.load(tmp_path / "state", keep_incidents=True)
    undone = copy.deepcopy(detector)
    assert feed(detector, 820, 2200) == ([], [])
    feed(undone, 820, 1500)
    undone.feedback(incident, "undo")
    assert feed(undone, 1500, 2200)[1][0].time.timestamp() * 1e6 < minutes(2001)[-1] + 5 * MINUTE

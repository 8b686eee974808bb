"""A bad clock never blinds a series, nor silences another."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdetect.config import Config
from streamdetect.engine.core import Engine
from streamdetect.types.events import event_id
from streamdetect.types.times import DAY, HOUR, MINUTE, SECOND, to_micros
from tests.points import START, by_time, detect, engine, joined, noise, of_type, series

YEAR = 365 * DAY
STEPS = [10_000, SECOND, 15 * SECOND, 5 * MINUTE, HOUR]
BAD = 700  # The first row with a bad timestamp.


def for_a_while(count, offset):
    def spoil(times):
        times[BAD : BAD + count] += offset
        return BAD + count

    return spoil


def for_good(offset):
    def spoil(times):
        times[BAD:] += offset
        return BAD

    return spoil


def zeroed(times):
    times[BAD : BAD + 5] = 0
    return BAD + 5


def scattered(times):
    times[BAD : BAD + 4] += [9 * HOUR, 2 * YEAR, -START, 20 * HOUR]
    return BAD + 4


# Each spoils the times, and returns the row from which the clock is steady again.
FAULTS = {
    "3 hours ahead": for_a_while(3, 3 * HOUR),
    "10 a day ahead": for_a_while(10, DAY),
    "40 a day ahead": for_a_while(40, DAY),
    "3 years ahead": for_a_while(3, 9 * YEAR),
    "40 years ahead": for_a_while(40, 9 * YEAR),
    "zero": zeroed,
    "running in 1970": for_a_while(40, -START),
    "scattered": scattered,
    "back 40 s": for_good(-40 * SECOND),
    "back an hour": for_good(-HOUR),
    "back a day": for_good(-DAY),
    "back years": for_good(-3 * YEAR),
    "ahead years": for_good(3 * YEAR),
}


def faulty(fault, step, name="cpu"):
    """A series with a spike on the tenth point of a steady clock, and the spike's time."""
    times, values = START + np.arange(900) * step, noise(900)
    spike = FAULTS[fault](times) + 9
    values[spike] += 50
    return series(np.cumsum(values) if name.endswith("_total") else values, times, name), times[spike]


@pytest.mark.parametrize("name", ["cpu", "requests_total"])
@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("fault", FAULTS)
def test_the_model_is_kept_and_scores_within_ten_points(fault, step, name):
    batch, spike = faulty(fault, step, name)
    events, scores = engine().score(batch)
    assert (scores.score > scores.threshold)[scores.time == spike].any()
    assert {event.reason for event in of_type(events, "closed")} <= {"recovered"}
    # A clock that is off by a few steps passes for jitter, and that does change a counter's rate.
    if name == "cpu" or np.abs(np.diff(batch.time) - step).max() > 5 * step:
        (event,) = of_type(events)
        assert spike == to_micros(event.start) <= to_micros(event.time) <= spike + MINUTE


@pytest.mark.parametrize("step", [SECOND, 5 * MINUTE])
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("live", [False, True])
def test_no_other_series_falls_silent(fault, step, live):
    bad, good = faulty(fault, step)[0], START + np.arange(900) * step
    twin = series(bad.value, bad.time, "memory")  # Of the same host.
    batch = joined(bad, twin, series(noise(900, 1), good, "other"))[np.arange(2700).reshape(3, -1).T.ravel()]
    detector, events = engine(), []
    for start, end in pairwise([0, *range(3 * BAD - 3, 3 * BAD + 300), 2700]):
        now = int(good[(end - 1) // 3]) if live else None
        events += detector.step(batch[start:end], now) + detector.sweep(now)
    assert [event for event in events if event.series == "other" or (live and event.kind == "no_data")] == []


@pytest.mark.parametrize("fault", ["3 hours ahead", "10 a day ahead", "3 years ahead", "zero", "scattered"])
def test_in_a_sorted_file_they_silence_nothing_and_hide_nothing(fault):
    bad, spike = faulty(fault, SECOND)
    events = detect(by_time(bad, series(noise(900, 1), START + np.arange(900) * SECOND, "other")))
    assert [event for event in events if event.series == "other"] == []
    assert [to_micros(event.time) for event in of_type(events)] == [spike]


def test_a_new_series_with_a_bad_clock_silences_no_other():
    detector, steady = engine(), series(noise(200))
    detector.step(steady[:100])
    detector = Engine.restore(Config(), detector.snapshot())
    events = detector.step(series(noise(5), steady.time[:5] + YEAR, "new")) + detector.sweep()
    assert events + detector.step(steady[100:]) == []


def test_an_open_event_outlives_a_clock_that_is_set_back():
    values, times = noise(900), START + np.arange(900) * MINUTE
    values[BAD - 20 : BAD + 30] = 0
    times[BAD:] -= DAY
    opened, closed = detect(series(values, times))
    assert (closed.id, closed.reason) == (opened.id, "recovered")
    assert opened.start <= closed.end <= closed.time >= opened.time


def test_scores_and_charts_show_the_timestamps_as_they_were_sent():
    batch, detector = faulty("back an hour", SECOND)[0], engine()
    _, scores = detector.score(batch)
    assert scores.time.tolist() == np.delete(batch.time, slice(BAD, BAD + 7)).tolist()
    assert detector.inspector.recent_points("cpu").time.tolist() == scores.time.tolist()
    assert detector.skipped == {"late": 7}


def test_buckets_keep_their_edges():
    batch = faulty("back 40 s", SECOND)[0]
    _, scores = engine(rules=[{"aggregate": {"interval": "15s"}}]).score(batch)
    assert scores.time.size >= 58
    assert not np.any(scores.time % (15 * SECOND))


@pytest.mark.parametrize("step", [SECOND, 15 * SECOND, MINUTE])
@pytest.mark.parametrize(("late", "opens"), [(1, True), (MINUTE, True), (MINUTE + 1, False)])
def test_a_late_point_opens_an_event_within_a_minute_and_is_counted_beyond(step, late, opens):
    times = START + np.arange(800) * step
    newest, detector = times[BAD - 1], engine()
    events = detector.step(series(np.insert(noise(800), BAD, 62), np.insert(times, BAD, newest - late)))
    assert [(event.value, to_micros(event.time)) for event in of_type(events)] == [(62, newest)] * opens
    assert [to_micros(event.start) for event in of_type(events)] == [newest - late] * opens
    assert [event.id for event in of_type(events)] == [event_id("cpu", "anomaly", newest - late)] * opens
    assert [event.end for event in of_type(events, "closed")] == [event.start for event in of_type(events)]
    assert detector.skipped == ({} if opens else {"late": 1})


def delayed(batch, points, by):
    """These points come `by` points later than they should."""
    turns = np.cumsum(batch.first) - 1.0
    return batch[np.argsort(turns + np.isin(turns, points) * (by + 0.5), kind="stable")]


@pytest.mark.parametrize("change", [12, -12])
@pytest.mark.parametrize(("step", "by"), [(SECOND, 6), (SECOND, 52), (5 * SECOND, 3), (5 * MINUTE, 0)])
@pytest.mark.parametrize("held", [range(1), range(-3, 4), range(-6, 1), range(-7, 0)])
@pytest.mark.parametrize("shape", ["gauge", "counter", "channels"])
def test_a_delayed_spike_or_dip_is_reported(shape, held, step, by, change):
    values, times = noise(800), START + np.arange(800) * step
    values[BAD] += change
    batch = {
        "gauge": series(values, times),
        "counter": series(np.cumsum(values), times, "sent_total"),
        "channels": series(np.column_stack([noise(800, 1), values, noise(800, 2)]), times, channels="abc"),
    }[shape]
    event, *more = of_type(engine().step(delayed(batch, BAD + np.array(held), by), START))
    assert len(more) <= (shape == "counter" and by > 30)  # The rate over the gap may have had its own event.
    assert event.direction == ("up" if change > 0 else "down")
    assert abs(to_micros(event.start) - times[BAD]) <= 8 * step


def test_late_points_of_a_cycle_are_not_judged_by_the_newest_phase():
    values = noise(2000) + 40 * np.sin(np.arange(2000) * 2 * np.pi / 20)
    order = np.arange(2000)
    for row in range(BAD, 1900, 97):
        order[row : row + 11] = np.roll(order[row : row + 11], -1)
    assert of_type(detect(series(values, START + np.arange(2000) * SECOND)[order])) == []


@pytest.mark.parametrize("name", ["cpu", "sent_total"])
@pytest.mark.parametrize("overlap", [10, 100, 600, 3000])
def test_old_points_that_are_sent_again_are_no_new_clock(name, overlap):
    values = noise(3500)
    values[[2950, 3300]] += 30
    batch, detector = series(np.cumsum(values) if name != "cpu" else values, name=name), engine()
    assert detector.step(batch[:3000]) + detector.step(batch[3000 - overlap :]) == detect(batch)
    assert detector.skipped == {"late": overlap - 1, "repeat": 1}


@pytest.mark.parametrize("values", [np.ones(900), np.random.default_rng(0).poisson(0.2, 900)])
def test_a_series_that_seldom_changes_can_be_set_back_too(values):
    detector, times = engine(), START + (np.arange(900) - 60 * (np.arange(900) >= BAD)) * MINUTE
    detector.step(series(values, times))
    assert detector.skipped == {"late": 7}


def test_a_late_total_that_fits_no_gap_has_no_rate():
    times, totals = START + np.arange(800) * SECOND, np.cumsum(noise(800))
    assert (
        detect(series(np.insert(totals, BAD, 0), np.insert(times, BAD, times[BAD - 5]), "sent_total")) == []
    )


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.sampled_from([*FAULTS]), st.lists(st.integers(BAD - 2, BAD + 60), max_size=6))
def test_cuts_and_snapshots_change_nothing(fault, cuts):
    batch, detector, events = faulty(fault, 15 * SECOND)[0], engine(), []
    for start, end in pairwise([0, *sorted(cuts), len(batch)]):
        events += detector.step(batch[start:end], START)
        detector = Engine.restore(Config(), detector.snapshot())
    assert events == [event for event in detect(batch) if event.kind == "anomaly"]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 299), st.integers(1, 40), st.integers(-START, START)), max_size=5))
def test_the_clock_of_the_rows_never_goes_back(faults):
    times = START + np.arange(300) * MINUTE
    for row, count, offset in faults:
        times[row : row + count] = START + np.arange(300)[row : row + count] * MINUTE + offset
    state, batch = engine()._state, series(noise(300), times)
    channels, unknown = state.index.look_up(batch)
    state.index.enrol(batch, channels, unknown)
    rows, _ = state.preprocessor.admit(batch, channels, None)
    assert np.all((np.diff(rows["time"]) >= 0) | (rows["age"][1:] == 0))
    assert np.array_equal(rows["time"] - rows["skew"], times[rows["origin"]])

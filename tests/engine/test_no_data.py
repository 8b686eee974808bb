"""no_data events, and series that come and go."""

import tracemalloc

import numpy as np
import pytest

from streamdetect.engine.core import Engine
from streamdetect.engine.recent_points import MOST_LONG
from streamdetect.types.points import Batch, Source
from streamdetect.types.times import DAY, HOUR, MINUTE, SECOND, to_micros
from tests.points import START, by_time, detect, engine, joined, minutes, noise, of_type, rows, series


def silences(events):
    return [(event.type, event.reason) for event in events if event.kind == "no_data"]


@pytest.mark.parametrize("step", [10_000, SECOND, MINUTE, HOUR])
@pytest.mark.parametrize("alone", [True, False])
def test_a_regular_series_that_pauses_gives_one_event(step, alone):
    times = START + np.arange(900) * step + np.random.default_rng(0).integers(-step // 5, step // 5, 900)
    paused = series(noise(860), np.delete(times, slice(700, 740)), host="a")
    events = detect(paused if alone else by_time(paused, series(noise(900, 1), times, host="b")))
    assert silences(events) == [("opened", None), ("closed", "recovered")]
    assert 703 <= rows(events, times)[0] <= 707
    assert rows(events, times)[1] == 740
    assert events[0].id == events[1].id


def test_a_series_that_ends_before_its_file_is_silent_and_then_expires():
    events = detect(by_time(series(noise(700), host="a"), series(np.zeros(12_000), host="b")))
    assert silences(events) == [("opened", None), ("closed", "expired")]
    assert rows(events) == [704, 699 + 7 * 1440]


def test_each_file_has_its_own_clock():
    detector = engine()
    events = detector.step(series(noise(700), host="a")) + detector.finish()
    events += detector.step(series(noise(700), minutes(700) + 400 * DAY, host="b")) + detector.finish()
    assert events == []


@pytest.mark.parametrize("seed", range(10))
def test_a_series_that_reports_now_and_then_is_never_silent(seed):
    times = START + np.cumsum(np.random.default_rng(seed).exponential(MINUTE, 3000)).astype(np.int64)
    assert silences(detect(series(noise(3000), times))) == []


def test_a_pause_that_keeps_coming_back_is_a_habit():
    times = minutes(14 * 1440)
    times = times[times % DAY < 10 * HOUR]
    assert len(of_type(detect(series(np.zeros(times.size), times)), kind="no_data")) == 2


def test_live_silence_follows_arrival_not_the_timestamps():
    detector, batch, events = engine(), series(noise(100)), []
    for i in range(100):
        now = int(batch.time[i]) + 20 * MINUTE
        events += detector.step(batch[i : i + 1], now) + detector.sweep(now + 50 * SECOND)
    assert events == []
    (event,) = detector.sweep(now + 6 * MINUTE)
    assert (event.kind, to_micros(event.start)) == ("no_data", now)
    assert event.summary == "cpu has sent nothing for 6 min"
    assert detector.sweep(now + HOUR) == []
    assert detector.census()["silent"] == 1


def test_a_backlog_with_gaps_and_our_own_outage_are_no_silence():
    detector, now = engine(), START + 30 * DAY
    assert detector.step(series(noise(200), np.delete(minutes(300), slice(100, 200))), now) == []
    detector.excuse_no_data(now + HOUR)
    assert detector.sweep(now + HOUR + 4 * MINUTE) == []
    assert len(detector.sweep(now + HOUR + 6 * MINUTE)) == 1


def test_a_fast_series_gets_half_a_minute_live():
    detector = engine()
    detector.step(series(noise(100), START + np.arange(100) * 10_000), START)
    assert detector.sweep(START + 29 * SECOND) == []
    assert len(detector.sweep(START + 31 * SECOND)) == 1


def test_a_series_that_returns_after_expiry_starts_afresh_whether_or_not_it_was_swept():
    values = noise(1600)
    values[690:700] += 30
    values[700:] += 500
    values[1400] += 30
    times = minutes(1600) + (np.arange(1600) >= 700) * 30 * DAY
    events = [event for event in detect(series(values, times)) if event.kind == "anomaly"]
    assert rows(of_type(events), times) == [690, 1400]
    assert [event.reason for event in of_type(events, "closed")] == ["expired", "recovered"]


def flood(count, start=0):
    sources = [Source("request", (("id", str(start + i)),)) for i in range(count)]
    return Batch(sources, np.arange(count), np.full(count, START), np.ones(count), np.ones(count, bool))


def test_a_flood_of_label_sets_evicts_no_steady_series_and_costs_no_models():
    values = noise(1000)
    values[900] += 20
    steady, detector = series(values), engine(series={"max_per_partition": 20_000})
    events = detector.step(steady[:600], START)
    for wave in range(5):
        events += detector.step(flood(10_000, wave * 10_000), START)
    events += detector.step(joined(steady[600:], series(noise(300), name="new")), START)
    assert events == detect(steady)
    assert detector.census() == {"warming": 19_998, "watched": 2, "silent": 0}
    assert sum(map(len, detector.snapshot())) < 100 * 20_000


def test_series_past_the_limit_are_refused_and_counted():
    detector = engine(series={"max_per_partition": 2})
    for host in "abc":
        detector.step(series(noise(300), host=host))
    assert (detector.census()["watched"], detector.skipped) == (2, {"series_limit": 300})


def test_an_expired_series_makes_room_and_leaves_nothing_behind():
    detector = engine(series={"max_per_partition": 1, "expire_after": "1h"})
    detector.step(series(noise(800) * 1e6, host="old"), START)
    detector.sweep(START + 2 * HOUR)
    values = noise(800)
    values[700] += 20
    assert detector.step(series(values), START + 2 * HOUR) == detect(series(values))


def test_regular_restarts_do_not_keep_a_dead_series_alive():
    detector = engine()
    detector.step(series(noise(10)), START)
    for day in range(1, 9):
        detector.excuse_no_data(START + day * DAY)
        detector.sweep(START + day * DAY)
    assert sum(detector.census().values()) == 0


def test_a_series_takes_at_most_20_kb():
    detector, warm = engine(), series(noise(300))
    detector.step(warm)
    tracemalloc.start()
    for other in range(MOST_LONG):  # Long rings are a fixed cost.
        detector.step(series(warm.value, other=str(other)))
    before = tracemalloc.get_traced_memory()[0]
    for host in range(500):
        detector.step(series(warm.value, host=str(host)))
    used = tracemalloc.get_traced_memory()[0] - before
    tracemalloc.stop()
    assert 12_000 < used / 500 <= 20_000


@pytest.mark.parametrize("step", [10_000, SECOND, MINUTE, HOUR])
@pytest.mark.parametrize("lengths", [(60, 60, 80), (60, 60, 60), (90, 70, 20, 40)])
def test_outages_at_other_times_of_day_are_no_habit(step, lengths):
    gone = np.concatenate([300 + 200 * n + np.arange(length) for n, length in enumerate(lengths)])
    times = START + np.delete(np.arange(1200), gone) * step
    assert len(of_type(detect(series(np.zeros(times.size), times)), kind="no_data")) == len(lengths)


def test_nights_off_do_not_excuse_an_outage_by_day():
    times = minutes(14 * 1440)
    outage = (times >= START + 9 * DAY + 4 * HOUR) & (times < START + 9 * DAY + 5 * HOUR)
    times = times[(times % DAY < 10 * HOUR) & ~outage]
    events = of_type(detect(series(np.zeros(times.size), times)), kind="no_data")
    assert rows(events[2:]) == [9 * 1440 + 244]


def test_nights_and_weekends_off_are_both_habits():
    times = START + np.arange(42 * 288) * 5 * MINUTE
    times = times[(times % DAY < 10 * HOUR) & ((times - START) % (7 * DAY) < 5 * DAY)]
    events = of_type(detect(series(np.zeros(times.size), times)), kind="no_data")
    assert max(rows(events)) < 14 * 1440


@pytest.mark.parametrize(("on", "events"), [(50, 2), (400, 5)])
def test_bursts_are_a_habit_at_any_time_of_day(on, events):
    seconds = np.flatnonzero(np.arange(30_000) % 1000 < on)
    assert len(silences(detect(series(np.zeros(seconds.size), START + seconds * SECOND)))) == 2 * events


def test_a_producer_that_sends_in_batches_is_waited_for_but_not_through_its_outages():
    detector, events = engine(), []
    for turn in range(200):
        now = START + (turn + 1) * 2 * MINUTE
        events += detector.sweep(now - 1)
        if turn % 50 < 40:
            events += detector.step(series(np.zeros(12), now - np.arange(12, 0, -1) * 10 * SECOND), now)
    assert [row // 2 for row in rows(of_type(events, kind="no_data"))] == [41, 91, 141, 191]


def live(detector, batch, sweeps=True):
    """Each point arrives at its own time."""
    events = []
    for time in np.unique(batch.time).tolist():
        events += detector.sweep(time - 1) if sweeps else []
        events += detector.step(batch[batch.time == time], time)
    return events


@pytest.mark.parametrize(("missing", "reported"), [(60, True), (20, False)])
def test_a_live_silence_that_no_sweep_saw_is_reported_on_the_return(missing, reported):
    batch = series(
        noise(110), START + np.delete(np.arange(110 + missing), range(100, 100 + missing)) * SECOND
    )
    unswept, swept = live(engine(), batch, sweeps=False), live(engine(), batch)
    assert silences(unswept) == [("opened", None), ("closed", "recovered")] * reported
    assert [(e.id, e.revision, e.start, e.end) for e in unswept] == [
        (e.id, e.revision, e.start, e.end) for e in swept
    ]


@pytest.mark.parametrize("excuse", ["delayed", "excused", "maintenance"])
def test_a_return_reports_no_silence_that_has_an_excuse(excuse):
    rules = [{"maintenance": [{"start": "01:40", "end": "02:30"}]}] * (excuse == "maintenance")
    detector, back = engine(rules=rules), START + 152 * MINUTE
    live(detector, series(noise(100)))
    if excuse == "excused":
        detector.excuse_no_data(back - MINUTE)
    assert detector.step(series([50], [START + 100 * MINUTE if excuse == "delayed" else back]), back) == []


@pytest.mark.parametrize("returns", [None, "well", "unwell"])
@pytest.mark.parametrize("timing", ["regular", "irregular", "off"])
def test_an_anomaly_closes_when_its_series_falls_silent(timing, returns):
    gaps = (
        np.random.default_rng(0).exponential(MINUTE, 400) if timing == "irregular" else np.full(400, MINUTE)
    )
    times, values = START + np.cumsum(gaps).astype(np.int64) + (np.arange(400) >= 320) * 3 * HOUR, noise(400)
    values[310 : 335 if returns == "unwell" else 320] = 0
    ending = series(values, times)[: 400 if returns else 320]
    batch = by_time(ending, series(np.ones(160), START + np.arange(160) * 4 * MINUTE, "other"))
    rules = [{"no_data": "off"}] * (timing == "off")

    def story(events):
        return [event for event in events if event.kind == "anomaly"]

    events = story(live(engine(rules=rules), batch))
    assert events == story(detect(batch, rules=rules))
    first, *_ = of_type(events, "closed")
    assert (first.id, first.reason, to_micros(first.end)) == (events[0].id, "expired", times[319])
    assert 5 * MINUTE <= to_micros(first.time) - times[319] <= (30 if timing == "irregular" else 5) * MINUTE
    assert len(of_type(events)) == 1 + (returns == "unwell")
    if returns:  # In a backlog, only the timestamps show the pause.
        assert events == story(engine(rules=rules).step(batch, START))


def brief(count, points=5):
    sources = [Source("job", (("id", str(i)),)) for i in range(count)]
    times = START + np.repeat(np.arange(points), count) * 10 * SECOND
    return Batch(
        sources, np.tile(np.arange(count), points), times, noise(times.size), np.ones(times.size, bool)
    )


def test_series_that_soon_end_cost_little_and_go_after_an_hour():
    detector, batch = engine(), brief(3000)
    detector.step(series(noise(30)), START)
    tracemalloc.start()
    detector.step(batch, START)
    used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert used / 3000 < 4000
    assert detector.sweep(START + 59 * MINUTE) == []
    assert sum(detector.census().values()) == 3001
    assert detector.sweep(START + 61 * MINUTE) == []
    assert list(detector.inspector.series()) == ["cpu"]


@pytest.mark.parametrize("run", [1, 5, 60])
def test_a_daily_series_is_not_forgotten_between_its_runs(run):
    times = START + (np.arange(60 if run == 1 else 12)[:, None] * DAY + np.arange(run) * 10 * SECOND).ravel()
    batch, detector = series(noise(times.size), times), engine()
    for day in range(times.size // run):
        detector.step(batch[day * run : (day + 1) * run], START + day * DAY)
        detector.sweep(START + (day + 1) * DAY - 1)
        detector = Engine.restore(detector.config, detector.snapshot())
    unswept = engine()
    unswept.step(batch)
    learned = [each.inspector.facts("cpu", START).points for each in (detector, unswept)]
    assert learned == [times.size - 5 * (run == 5)] * 2


def test_at_the_limit_series_that_have_ended_make_room_and_then_silent_ones():
    detector = engine(series={"max_per_partition": 12})
    detector.step(joined(brief(10), series(noise(100), host="dead"), series(noise(100), host="live")), START)

    def arrive(minute, *names):
        now = START + minute * MINUTE
        detector.step(series([50], [START + (100 + minute) * MINUTE], host="live"), now)
        detector.sweep(now)
        return detector.step(joined(*(series(noise(50), name=name) for name in names)), now)

    assert arrive(6, *"abcdefghij") == []
    assert (detector.census()["silent"], detector.skipped) == (1, {"evicted": 10})
    (closing,) = arrive(7, "k", "l")
    assert (closing.series, closing.reason) == ('cpu{host="dead"}', "expired")
    assert detector.skipped == {"evicted": 11, "series_limit": 50}

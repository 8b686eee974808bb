"""What the messages of one incident say: how severe it is, how long it lasts, and which channel it is on."""

import numpy as np
import pytest

from streamdetect.types.times import DAY, HOUR, MINUTE, SECOND, to_micros
from tests.points import START, detect, engine, noise, of_type, rows, series

SEEDS = range(1000, 1005)


def every(step, span):
    return START + np.arange(span // step) * step


def critical(events):
    return [event for event in events if event.severity == "critical"]


@pytest.mark.parametrize("constant", [0.004, 10, 3e9])
def test_only_a_large_change_in_a_constant_is_critical(constant):
    values = np.full(1500, float(constant))
    values[900] *= 1.001
    values[1300] *= 50
    assert {event.value for event in critical(detect(series(values)))} == {values[1300]}


@pytest.mark.parametrize("step", [SECOND, 15 * SECOND, MINUTE, HOUR])
def test_the_first_error_on_a_counter_is_not_critical(step):
    total = np.repeat([0, 1], [1500, 500])
    assert not critical(detect(series(total, every(step, total.size * step), name="errors_total")))


@pytest.mark.parametrize("seed", SEEDS)
def test_an_incident_reads_the_same_at_every_step(seed):
    began, lasted = START + 3 * DAY + 14 * HOUR, 20 * MINUTE
    minutes = {}
    for step in (SECOND, 10 * SECOND, MINUTE, 5 * MINUTE):
        times = every(step, began + 4 * HOUR - START)
        values = noise(times.size, seed) + 15 * np.sin(2 * np.pi * (times % DAY) / DAY)
        values[(times >= began) & (times < began + lasted)] += 30
        events = [e for e in detect(series(values, times)) if to_micros(e.start) >= began - HOUR]
        assert len(of_type(events)) == 1, step
        (closed,) = of_type(events, "closed")
        assert closed.reason == "recovered", step
        minutes[step] = [(to_micros(at) - began) / MINUTE for at in (closed.start, closed.end, closed.time)]
    assert (np.ptp(list(minutes.values()), axis=0) <= [5, 5, 35]).all(), minutes


@pytest.mark.parametrize("seed", SEEDS)
def test_an_empty_day_is_reported_among_widely_varying_ones_and_no_band_is_negative(seed):
    loaded = np.random.default_rng(seed).lognormal(np.log(10_000), 0.2, 210).round()
    loaded[180] = 0
    times = every(DAY, loaded.size * DAY)
    events, scores = engine().score(series(loaded, times, name="rows_loaded"))
    assert 180 in rows(of_type(events), times)
    assert np.nanmin(scores.lower) >= 0


@pytest.mark.parametrize("step", [15 * SECOND, MINUTE, 5 * MINUTE, HOUR])
def test_a_target_that_stays_down_keeps_its_event_open(step):
    up = np.repeat([1, 0], [1000, DAY // step])
    times = every(step, up.size * step)
    events = detect(series(up, times, name="up"))
    assert rows(of_type(events), times) == [1000]
    assert not of_type(events, "closed")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("hours", [4, 20])
def test_hours_of_tenfold_latency_are_one_event_that_ends_when_they_do(seed, hours):
    step = 15 * SECOND
    began, ended = 6000, 6000 + hours * HOUR // step
    latency = np.random.default_rng(seed).lognormal(np.log(0.25), 0.1, ended + 2 * HOUR // step)
    latency[began:ended] *= 10
    times = every(step, latency.size * step)
    events = [e for e in detect(series(latency, times, name="latency")) if rows([e], times)[0] >= began]
    assert len(of_type(events)) == 1
    (closed,) = of_type(events, "closed")
    assert closed.reason == "recovered"
    assert rows([closed], times)[0] >= ended


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("names", [["cpu", "memory"], ["memory", "cpu"]])
def test_each_message_has_the_numbers_and_the_summary_of_the_channel_it_blames_first(seed, names):
    levels = {"cpu": 50, "memory": 4000}  # Far apart, so that a number shows whose it is.
    values = {name: noise(1300, seed + level, level) for name, level in levels.items()}
    values["cpu"][1000] += 20
    values["memory"][1004:1012] *= 200
    events = detect(series(np.column_stack([values[name] for name in names]), name="host", channels=names))
    for event in events:
        blamed = event.channels[0].name
        assert event.value in values[blamed]
        assert event.expected == pytest.approx(levels[blamed], rel=0.2)
        assert event.lower <= event.expected <= event.upper
        assert event.summary.startswith(f"{blamed} of host ")
    assert [event.channels[0].name for event in events if rows([event])[0] >= 1000][:1] == ["cpu"]
    assert (events[-1].type, events[-1].channels[0].name) == ("closed", "memory")

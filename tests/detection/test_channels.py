"""Series with several channels."""

import numpy as np
import pytest

from benchmarks.quality import ours, pumps
from tests.points import detect, of_type, rows, series

SEEDS = range(1000, 1012)


def plant(seed, others, count=3000):
    """Pressure and flow follow one wandering load; the other channels are noise."""
    random = np.random.default_rng(seed)
    load = np.convolve(random.normal(size=count + 39), np.hanning(40), "valid")
    load = load / load.std() if seed % 2 else np.sin(np.arange(count) / random.uniform(5, 60))
    values = random.normal(size=(count, 2 + others))
    values[:, :2] += np.outer(load, [20, -15]) + 100
    return values, ["pressure", "flow", *(f"sensor{i}" for i in range(others))]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("others", [0, 3, 20])
def test_two_channels_that_come_apart_within_their_ranges(seed, others, request):
    if seed == 1003 and others:
        reason = "a second event: after a long lull in one, and for a record of the load in the other"
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    values, names = plant(seed, others)
    at = 700 + seed % 4 * 500
    at += np.argmin(np.abs(values[at : at + 200, 1] - 100))  # No jump gives it away.
    anyway = of_type(detect(series(values, channels=names)))  # A wandering load can break a record early on.
    values[at : at + 150, 1] = 200 - values[at : at + 150, 1]
    (event,) = (event for event in of_type(detect(series(values, channels=names))) if event not in anyway)
    assert at <= rows([event])[0] < at + 150
    assert {blame.name for blame in event.channels[:2]} == {"pressure", "flow"}


@pytest.mark.parametrize(("seed", "others"), [(1, 1), (0, 6), (0, 36)])
def test_one_channel_among_many_is_blamed_for_its_own_spike(seed, others):
    values, names = plant(seed, others)
    values[2000, 2] += 15
    opened, closed = detect(series(values, channels=names))[-2:]
    assert (rows([opened]), opened.channels[0].name, opened.value) == ([2000], "sensor0", values[2000, 2])
    assert opened.channels[0].share > 0.8
    assert opened.summary.startswith("sensor0 of cpu is ")
    assert (closed.reason, closed.channels) == ("recovered", opened.channels)


def test_many_quiet_channels_give_no_more_false_alerts_than_one():
    values = np.random.default_rng(0).normal(size=(50_000, 20))
    assert len(of_type(detect(series(values, channels=[f"c{i}" for i in range(20)])))) <= 1


def test_a_channel_with_holes_or_that_joins_late_does_not_stop_the_others():
    values, names = plant(0, 2)
    values[::7, 3] = values[:1500, 1] = np.nan
    values[2500, 2] += 15
    assert rows(of_type(detect(series(values, channels=names)))) == [2500]


def test_one_channel_that_stays_far_out_is_heard_among_many_restless_ones():
    values = np.random.default_rng(0).lognormal(0, 1, (2200, 64))
    values[2000:2050, 5] = 1e5
    event = of_type(detect(series(values, channels=[f"c{i}" for i in range(64)])))[-1]
    assert 2000 <= rows([event])[0] < 2050
    assert event.channels[0].name == "c5"


def test_the_faults_of_pumps_are_caught_and_their_drifts_are_not():
    found = ours.quality([pumps.run(seed) for seed in range(1000, 1060)])
    assert found.f1 > 0.5  # Random Cut Forest stays below this.
    assert found.alerts - found.caught <= 6

"""What a person on call expects, under the default config, over many seeds, sizes, units and steps."""

import numpy as np
import pytest

from streamdetect.types.times import MINUTE, SECOND
from tests.detection import scenarios
from tests.detection.scenarios import Maker, fault_of
from tests.points import START, detect, engine, minutes, noise, of_type, rows, series

SEEDS = range(1000, 1040)


@pytest.mark.parametrize("scenario", scenarios.MUST_ALERT + scenarios.MUST_STAY_QUIET)
def test_behaviour(scenario):
    """A random draw can make an incident too faint, or noise too loud, so a few seeds may fail."""
    faults = {seed: found for seed in SEEDS if (found := fault_of(scenario(Maker(seed))))}
    assert len(faults) <= len(SEEDS) // 10, faults


@pytest.mark.parametrize("name", scenarios.NOISES)
@pytest.mark.parametrize("step", [SECOND, MINUTE, 60 * MINUTE])
def test_false_alert_rates_on_noise(name, step):
    draw, most = scenarios.NOISES[name]
    times = START + np.arange(100_000) * step
    counts = [
        len(of_type(detect(series(draw(np.random.default_rng(seed), 100_000), times)))) for seed in SEEDS[:5]
    ]
    assert np.mean(counts) <= most


@pytest.mark.parametrize("seed", SEEDS[:10])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_spike_is_described_rightly(seed, sign):
    values = noise(900, seed)
    values[700] = 50 + 8 * sign
    (event,) = of_type(detect(series(values)))
    assert (event.direction, event.value, event.scorer) == (
        "up" if sign > 0 else "down",
        values[700],
        "forest",
    )
    assert event.expected == pytest.approx(50, abs=0.6)
    assert 45.5 < event.lower < 48.2
    assert 51.8 < event.upper < 54.5
    assert event.summary.startswith(f"cpu is {50 + 8 * sign}, {'above' if sign > 0 else 'below'} its usual 4")


def test_a_stuck_sensor_has_the_direction_pattern():
    values = noise(900)
    values[700:] = 50
    assert [event.direction for event in of_type(detect(series(values)))] == ["pattern"]


def test_a_spike_is_caught_after_256_points():
    values = noise(400)
    values[256] += 30
    assert rows(of_type(detect(series(values)))) == [256]


@pytest.mark.parametrize(
    "pattern",
    [
        lambda i: 0 * i,
        lambda i: 0.5 * i,
        lambda i: 30 * np.sin(2 * np.pi * i / 37),
        lambda i: 30 * np.sin(2 * np.pi * i / 1440),
        lambda i: 30 * np.sin(2 * np.pi * i / 1440) + 0.01 * i,
    ],
)
def test_the_band_follows_the_pattern_without_lag(pattern):
    truth = pattern(np.arange(15_000))
    _, scores = engine().score(series(truth + noise(15_000, level=0), minutes(15_000)))
    settled = slice(8000, None)
    assert np.abs(scores.expected - truth)[settled].mean() < 0.7
    assert ((scores.lower <= scores.value) & (scores.value <= scores.upper))[settled].mean() > 0.99
    assert np.median((scores.upper - scores.lower)[settled]) < 9


@pytest.mark.parametrize("change", [lambda x: x * 1e-9, lambda x: x * 1e12, lambda x: x + 1e9])
def test_unit_and_offset_do_not_matter(change):
    same = total = 0
    for seed in SEEDS[:8]:
        # Limits and outages are tied to 0 and 100.
        for scenario in scenarios.must_alert.MUST_ALERT:
            make = Maker(seed)
            make.sigma, make.level = 1.0, 50.0
            case = scenario(make)
            if case.channels:
                continue
            plain, changed = (
                {e.id for e in detect(series(v, case.times))} for v in (case.values, change(case.values))
            )
            same, total = same + len(plain & changed), total + len(plain | changed)
    assert same >= 0.95 * total > 100


@pytest.mark.parametrize("first", [slice(3, 4), slice(0, 10), slice(0, 700)])
def test_huge_first_values_do_not_blind_the_series(first):
    values = noise(9000)
    values[first] = 1e9
    values[8500] += 100
    assert rows(of_type(detect(series(values))))[-1:] == [8500]


@pytest.mark.parametrize("length", [1, 200])
def test_a_long_forgotten_level_does_not_excuse_an_outage(length):
    values = noise(9000, level=100)
    values[:600] -= 100
    values[8000 : 8000 + length] = 0
    opened, closed = (of_type(detect(series(values)), type)[-1] for type in ("opened", "closed"))
    assert (rows([opened]), opened.direction, closed.reason) == ([8000], "down", "recovered")


def test_the_end_of_an_outage_that_became_normal_is_no_second_event():
    values = noise(2500, level=100)
    values[700:1300] -= 100
    assert rows(of_type(detect(series(values)))) == [700]


def test_a_missing_job_says_what_was_due():
    values, minute = noise(7 * 1440), np.arange(7 * 1440)
    values += 60 * ((minute % 1440 // 30 == 4) & (minute // 1440 != 5))
    event = of_type(detect(series(values)))[-1]
    assert 5 * 1440 + 120 <= rows([event])[0] <= 5 * 1440 + 180  # It may start late.
    assert (event.direction, event.expected) == ("down", pytest.approx(110, abs=5))
    assert event.value < event.lower


@pytest.mark.parametrize("step", [6, 30])
@pytest.mark.parametrize("spike", [8, -8])
def test_a_spike_is_caught_soon_after_a_new_normal(step, spike):
    caught = 0
    for seed in SEEDS:
        values = noise(2000, seed)
        values[1500:] += step
        values[1900] = 50 + step + spike
        caught += rows(of_type(detect(series(values))))[1:] == [1900]
    assert caught >= 0.85 * len(SEEDS)


def test_a_climb_that_has_become_the_new_normal_is_no_second_event():
    repeated = 0
    for seed in SEEDS:
        values = noise(10_200, seed)
        values[9000:] += np.arange(1200) / 20
        repeated += sum(row >= 9000 for row in rows(of_type(detect(series(values))))) > 1
    assert repeated <= 2


@pytest.mark.parametrize("slope", [1e2, 1e3, 1e4, 1e6])
def test_a_steep_ramp_is_watched_all_along_and_its_stall_is_an_event(slope):
    values = noise(6000) + slope * np.minimum(np.arange(6000), 5000)
    events, scores = engine().score(series(values))
    assert not np.isnan(scores.score[256:5000]).any()
    assert 5000 < rows(of_type(events))[0] < 5010

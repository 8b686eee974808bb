"""An outage opens an event and keeps it open, whatever the series has just been through."""

import numpy as np
import pytest

from streamdetect import Detector
from streamdetect.types.times import MINUTE, SECOND
from tests.points import START, detect, noise, of_type, rows, series

TIMES = START + np.arange(14_400) * MINUTE


def assert_open_from(values, at, name="requests", within=5):
    """For the 20 hours that follow."""
    events = detect(series(values[: at + 1_200], TIMES[: at + 1_200], name))
    assert rows(of_type(events), TIMES)[-1] <= at + within
    assert (events[-1].type != "closed", events[-1].severity) == (True, "critical")


@pytest.mark.parametrize(
    ("step", "at", "level"),
    [(350, 1_600, 10), (350, 1_600, 5), (170, 1_600, 5), (700, 2_900, 5), (30, 1_286, 0)],
)
def test_after_a_step_that_became_normal(step, at, level):
    values = noise(4_200)
    values[1_000:] += step
    values[at:] = level + noise(4_200 - at, 1, level=0) * (level > 0)
    assert_open_from(values, at)


@pytest.mark.parametrize("minute", [85, 100, 132, 155, 175])
def test_near_a_nightly_job(minute):
    values, at = noise(14_400, level=20), 7 * 1_440 + minute
    values[np.isin(np.arange(14_400) % 1_440, range(120, 150))] += 50
    values[at:] = 2 + noise(14_400 - at, 1, level=0) / 5
    assert_open_from(values, at)


def test_after_one_negative_reading():
    values = noise(4_000)
    values[500], values[2_500:] = -1, 0
    assert_open_from(values, 2_500)


def test_in_a_young_series():
    values = noise(2_000)
    values[200:] = 0
    assert_open_from(values, 200)


def test_a_disk_that_fills_suddenly():
    values = np.minimum(50 + noise(5_000, level=0) / 20 + np.maximum(np.arange(5_000) - 3_000, 0), 100)
    assert_open_from(values, 3_000, "disk_used_percent")


def test_a_channel_that_stops_reporting_has_not_recovered():
    values = {name: noise(3_000, seed) for seed, name in enumerate("abc")}
    values["a"][2_000:], values["a"][2_100:2_200] = 0, np.nan
    events = Detector().update_many("pump", TIMES[:3_000] // SECOND, values)
    assert [event.type for event in events if event.type != "updated"] == ["opened"]

"""What follows the warning that a limit is near, and what must not be taken for growth."""

import numpy as np
import pytest

from streamdetect.types.times import MINUTE
from tests.points import START, detect, noise, of_type, rows, series

TIMES = START + np.arange(9000) * 5 * MINUTE


def disk(count=2000):
    """At 92 on row 800, and full on row 1,000."""
    return np.minimum(60 + 0.04 * np.arange(count) + noise(count, level=0) / 20, 100)


def events_of(values, name="disk_used_percent", **config):
    return detect(series(values, TIMES[: len(values)], name), **config)


@pytest.mark.parametrize("sensitivity", [0, 0.5, 1])
def test_it_opens_a_day_ahead_turns_critical_and_stays_open_when_full(sensitivity):
    events = [e for e in events_of(disk(), detector={"sensitivity": sensitivity}) if "reach" in e.summary]
    assert [(event.type, event.severity) for event in events] == [
        ("opened", "warning"),
        ("updated", "critical"),
    ]
    assert rows(events, TIMES) == [pytest.approx(712, abs=5), pytest.approx(898, abs=5)]


@pytest.mark.parametrize("level", [60, 92])
def test_a_clean_up_or_a_halt_closes_it_and_is_no_incident(level):
    values = disk()
    values[800:] = level + noise(1200, 1, level=0) / 20
    opened, closed = events_of(values)
    assert (opened.type, closed.type, closed.severity) == ("opened", "closed", "warning")
    assert 800 < rows([closed], TIMES)[0] < 860


def test_one_bad_reading_does_not_cancel_it():
    values = disk()
    values[800] = 1
    events = events_of(values)
    assert (len(of_type(events)), of_type(events, "closed")) == (1, [])


def test_the_rising_half_of_a_daily_cycle_is_no_growth():
    values = 40 - 25 * np.cos(2 * np.pi * np.arange(8640) / 288) + noise(8640, level=0)
    assert [event.summary for event in events_of(values, "cpu_percent") if "reach" in event.summary] == []


def test_a_percentage_that_falls_towards_100_nears_no_limit():
    assert events_of(130 - 0.02 * np.arange(2000) + noise(2000, level=0) / 20, "cpu_percent") == []


@pytest.mark.parametrize("level", [0, 70])
def test_a_value_that_stands_still_becomes_the_new_normal_once(level):
    values = noise(9000)
    values[3000:] = level
    events = events_of(values, "load")
    assert [event.reason for event in events if event.type != "updated"] == [None, "new_normal"]
    assert rows(events, TIMES)[-1] < 3000 + 288 + 100


@pytest.mark.parametrize("seconds", [10, 60])
@pytest.mark.parametrize("phase", range(0, 24, 3))
def test_nor_is_the_first_morning_of_a_fast_series(seconds, phase):
    hours = np.arange(2 * 86_400 // seconds) * seconds / 3600
    values = 35 + 24 * np.sin(2 * np.pi * (hours + phase) / 24) + noise(hours.size, phase, level=0)
    events = detect(series(values, START + np.arange(hours.size) * seconds * 10**6, "cpu_percent"))
    assert [event.summary for event in events if "reach" in event.summary] == []

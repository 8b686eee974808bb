"""Limits ahead: what a name says, and the rule key `limit`."""

import math

import numpy as np
import pytest
from numpy.testing import assert_equal

from streamdetect.config import Config
from streamdetect.config.rules import Rule
from streamdetect.engine.limits import limit_and_ceiling
from streamdetect.types.points import Source
from tests.points import detect, engine, minutes, noise, of_type, rows, series

NONE = math.nan
FULL = 4000  # The row at which `filling` would reach 100.
DAY = 1440


def filling(name):
    return series(20 + 80 * np.arange(3600) / FULL + 0.05 * noise(3600, level=0), name=name)


@pytest.mark.parametrize(
    ("name", "channel", "limit", "ceiling"),
    [
        ("queue_depth", "", NONE, NONE),
        ("disk_used_percent", "", 100, 100),
        ("disk.used.pct", "", 100, 100),
        ("DiskUsedPercentage", "", 100, 100),
        ("DISK_USED_PCT", "", 100, 100),
        ("CPUPercent", "", 100, 100),
        ("Disk used (%)", "", 100, 100),
        ("disk", "used_percent", 100, 100),
        ("node_filesystem_avail_bytes", "", 0, NONE),
        ("MemAvailable", "", 0, NONE),
        ("quota_remaining", "", 0, NONE),
        ("days_left", "", 0, NONE),
        ("disk", "free", 0, NONE),
        ("disk_free_percent", "", 0, 100),
        ("cpu_idle_percent", "", NONE, 100),
        ("cache_hit_pct", "", NONE, 100),
        ("availability_percent", "", NONE, 100),
        ("backup_percent", "complete", NONE, 100),
        ("latency_percentile", "", NONE, NONE),
        ("freezer_leftovers", "", NONE, NONE),
    ],
)
def test_whole_words_of_the_name_and_channel_give_the_limit(name, channel, limit, ceiling):
    assert_equal(limit_and_ceiling(Source(name, (), channel), Rule()), (limit, ceiling))


def test_labels_give_no_limit():
    source = Source("requests", (("plan", "free"), ("unit", "percent")))
    assert_equal(limit_and_ceiling(source, Rule()), (NONE, NONE))


@pytest.mark.parametrize(
    ("written", "limit"), [(90, 90), ("90.5", 90.5), (0, 0), (-5, -5), ("off", NONE), (False, NONE)]
)
def test_a_rule_replaces_the_limit_but_not_the_ceiling(written, limit):
    """YAML reads a bare `off` as False."""
    assert_equal(limit_and_ceiling(Source("used_percent"), Rule(limit=written)), (limit, 100))


@pytest.mark.parametrize("written", ["full", "90%", "", math.nan, math.inf, [90], True])
def test_a_limit_is_a_finite_number_or_off(written):
    with pytest.raises(ValueError, match=r"rules\.0\.limit"):
        Config(rules=[{"limit": written}])


@pytest.mark.parametrize(
    ("name", "rule", "limit", "reached"),
    [
        ("used_percent", {}, 100, FULL),
        ("used", {"limit": 100}, 100, FULL),
        ("used_percent", {"limit": 95}, 95, 3750),
    ],
)
def test_a_limit_is_reported_a_day_ahead(name, rule, limit, reached):
    (event,) = of_type(detect(filling(name), rules=[rule]))
    assert f"will reach {limit} in 24 h" in event.summary
    assert rows([event]) == [pytest.approx(reached - DAY, abs=30)]


@pytest.mark.parametrize(
    ("name", "rule"), [("used", {}), ("used_percent", {"limit": "off"}), ("used_percent", {"limit": 0})]
)
def test_growth_towards_no_limit_is_no_event(name, rule):
    assert detect(filling(name), rules=[rule]) == []


def reloaded(before, after, at):
    """The events from row `at` on, where the limit changes."""
    detector, batch = engine(rules=[{"limit": before}]), filling("used")
    detector.step(batch[:at])
    closings = detector.reconfigure(Config(rules=[{"limit": after}]), int(minutes(at)[-1]))
    assert detector.census()["watched"] == 1
    return closings + detector.step(batch[at:])


@pytest.mark.parametrize("before", [None, "off", 1000])
def test_a_reload_brings_a_limit_into_force(before):
    (event,) = of_type(reloaded(before, 100, at=2000))
    # Without a limit no line was learned, and one in its first day must have come most of the way.
    assert f"will reach 100 in {24 if before == 1000 else 9} h" in event.summary


@pytest.mark.parametrize("after", [None, "off", 1000])
def test_a_reload_that_lifts_the_limit_ends_its_event(after):
    (event,) = reloaded(100, after, at=3000)
    assert event.type == "closed"
    assert rows([event])[0] < 3060


def test_a_lifted_limit_leaves_the_series_as_alert_as_one_that_never_had_it():
    batch = filling("used")
    batch.value[3300:3500] -= 30

    def story(before):
        detector = engine(rules=[{"limit": before}])
        detector.step(batch[:3000])
        detector.reconfigure(Config(rules=[{"limit": "off"}]), int(minutes(3000)[-1]))
        detector.step(batch[3000:3200])
        events = detector.step(batch[3200:])
        return [(event.type, event.reason) for event in events], rows(events)

    assert story(100) == story("off")

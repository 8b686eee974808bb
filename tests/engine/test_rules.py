import numpy as np
import pytest

from streamdetect.types.times import MINUTE, SECOND
from tests.points import START, by_time, detect, engine, minutes, noise, of_type, rows, series


def incidents():
    """A spike up at 700, one down at 1400, and 30 points far up at 2100."""
    values = noise(2500)
    values[700] += 12
    values[1400] -= 20
    values[2100:2130] += 40
    return values


@pytest.mark.parametrize(
    ("rule", "opened"),
    [
        ({}, [700, 1400, 2100]),
        ({"ignore": True}, []),
        ({"direction": "up"}, [700, 2100]),
        ({"direction": "down"}, [1400]),
        ({"min_deviation": 16}, [1400, 2100]),
        ({"min_relative_deviation": 0.6}, [2100]),
        ({"min_duration": "10m"}, [2110]),
        ({"min_duration": "1h"}, []),
        ({"maintenance": [{"start": "11:00", "end": "12:00", "days": ["mon"]}]}, [1400, 2100]),
        ({"maintenance": [{"start": "23:00", "end": "11:50"}]}, []),
        ({"maintenance": [{"start": "2026-01-05T23:00", "end": "2026-01-06T00:00"}]}, [700, 2100]),
        (
            {"maintenance": [{"start": "2026-01-06T01:00+02:00", "end": "2026-01-06T02:00+02:00"}]},
            [700, 2100],
        ),
    ],
)
def test_a_rule_narrows_what_opens_an_event(rule, opened):
    assert rows(of_type(detect(series(incidents()), rules=[rule]))) == opened


def test_the_first_rule_that_matches_name_and_labels_wins():
    rules = [
        {"match": {"name": "c?u", "labels": {"host": "web-*"}}, "direction": "down"},
        {"match": {"name": "cpu"}, "ignore": True},
    ]
    detector = engine(rules=rules)
    fleet = series(incidents(), host="web-1"), series(incidents(), host="db"), series(incidents(), name="mem")
    opened = [event.series for event in of_type(detector.step(by_time(*fleet)))]
    assert opened == ["mem", 'cpu{host="web-1"}', "mem", "mem"]
    assert detector.skipped == {"ignored": 2500}


def test_more_sensitivity_gives_more_events():
    batch = series(np.random.default_rng(0).lognormal(0, 1, 100_000))
    counts = [len(of_type(detect(batch, detector={"sensitivity": s}))) for s in (0, 0.25, 0.5, 0.75, 1)]
    assert counts == sorted(set(counts))
    assert len(of_type(detect(batch, rules=[{"sensitivity": 1}]))) == counts[-1]


@pytest.mark.parametrize("seed", range(4))
def test_a_held_level_shift_stays_open_until_the_old_level_is_back(seed):
    values = noise(8000, seed)
    values[700:7000] += 15
    events = detect(series(values), rules=[{"hold_level_shift": True}])
    assert rows(of_type(events)) == [700]
    (closed,) = of_type(events, "closed")
    assert closed.reason == "recovered"
    assert 7000 < rows([closed])[0] < 7060


def test_an_event_that_grows_worse_is_updated():
    values = noise(1000)
    values[700], values[705] = 58, 500
    events = detect(series(values))
    assert [(event.type, event.severity) for event in events] == [
        ("opened", "warning"),
        ("updated", "critical"),
        ("closed", "critical"),
    ]
    assert events[1].value == events[2].value == 500


@pytest.mark.parametrize("method", ["mean", "median", "min", "max", "sum", "count"])
def test_aggregation_matches_numpy(method):
    times = START + np.sort(np.random.default_rng(0).integers(0, 50 * MINUTE, 3000))
    values = noise(3000)
    _, scores = engine(rules=[{"aggregate": {"interval": "1m", "method": method}}]).score(
        series(values, times)
    )
    reduce = len if method == "count" else getattr(np, method)
    assert scores.time.tolist() == minutes(49).tolist()
    assert scores.value == pytest.approx([reduce(values[(times - START) // MINUTE == m]) for m in range(49)])


def test_the_median_of_a_large_bucket_is_that_of_an_even_sample():
    times = START + np.arange(6001) * 10_000
    rule = {"aggregate": {"interval": "1m", "method": "median"}}
    _, scores = engine(rules=[rule]).score(series(np.arange(6001), times))
    assert scores.value == pytest.approx([3000], abs=32)


def test_an_aggregated_event_is_dated_by_the_point_that_closed_its_bucket():
    values = noise(6000)
    values[4800:4806] += 30
    times = START + np.arange(6000) * 10 * SECOND
    (event,) = of_type(detect(series(values, times), rules=[{"aggregate": {"interval": "1m"}}]))
    assert (event.time - event.start).total_seconds() == 60
    assert rows([event]) == [801]


@pytest.mark.parametrize("aggregate", [None, {"interval": "1m", "method": "sum"}])
def test_gaps_count_as_zero_for_every_channel(aggregate):
    times = np.delete(minutes(30), [20, 21, 22])
    batch = series(np.full((27, 2), 5), times, channels="ab")
    _, scores = engine(rules=[{"gaps_as_zero": True, "aggregate": aggregate}]).score(batch)
    assert scores.time[:29].tolist() == minutes(29).tolist()
    assert scores.value[:29].tolist() == [5] * 20 + [0] * 3 + [5] * 6


@pytest.mark.parametrize(
    ("rule", "opened"),
    [
        ({}, [704]),
        ({"no_data": "off"}, []),
        ({"no_data": "20m"}, [719]),
        ({"no_data": "2h"}, []),
        ({"maintenance": [{"start": "11:30", "end": "12:40"}]}, []),
        ({"maintenance": [{"start": "11:30", "end": "12:00"}]}, [725]),
    ],
)
def test_a_rule_sets_when_silence_counts(rule, opened):
    batch = series(noise(840), np.delete(minutes(900), slice(700, 760)))
    assert rows(of_type(detect(batch, rules=[rule]), kind="no_data")) == opened


def test_maintenance_follows_the_time_zone_and_is_not_learned():
    values = noise(2000)
    values[600:660] = 0
    values[800] = 0
    config = {
        "detector": {"timezone": "Europe/Berlin"},
        "rules": [{"maintenance": [{"start": "11:00", "end": "12:00"}]}],
    }
    detector = engine(**config)
    (event,) = of_type(detector.step(series(values)))
    assert (rows([event]), detector.skipped) == ([800], {"maintenance": 60})
    assert event.lower > 45


def test_equal_points_at_one_time_all_count_in_a_bucket():
    rule = {"aggregate": {"interval": "1m", "method": "count"}}
    _, scores = engine(rules=[rule]).score(series(np.ones(30), np.repeat(minutes(3), 10)))
    assert scores.value.tolist() == [10, 10]


def test_times_of_day_as_people_write_them():
    assert (
        rows(
            of_type(detect(series(incidents()), rules=[{"maintenance": [{"start": "9:00", "end": "24:00"}]}]))
        )
        == []
    )
    with pytest.raises(ValueError, match="write 14:00"):
        engine(rules=[{"maintenance": [{"start": "1400", "end": "1600"}]}])

"""The kernels around the scorer, against lists. `admit` and `by_series` have twins in tests/engine."""

import statistics
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamdetect.detector.rows import AUTO, NEVER, POLICY, ROW, VERDICT, number
from streamdetect.detector.tracker import OUTCOME
from streamdetect.engine import rings
from streamdetect.engine.preprocessing import buckets, pauses, timing
from streamdetect.engine.preprocessing.clocks import LATENESS
from streamdetect.engine.preprocessing.counters import CHANNEL
from streamdetect.types.times import DAY, HOUR, MINUTE, SECOND
from tests.detector.common import quickly, record, rows_of, seeds
from tests.points import START

REDUCERS = {
    "mean": statistics.mean,
    "median": statistics.median,
    "min": min,
    "max": max,
    "sum": sum,
    "count": len,
}


@quickly
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 5).map(lambda n: n == 0)), max_size=60))
def test_a_row_is_as_old_as_the_rows_before_it_in_its_channels_life(moves):
    keys = [(slot, 1 + moves[: i + 1].count((slot, True))) for i, (slot, _) in enumerate(moves)]
    rows, channels = np.zeros(len(keys), ROW), np.zeros(3, CHANNEL)
    rows["channel"], rows["life"] = np.reshape(keys, (-1, 2)).T
    channels["name_hash"], channels["limit"] = [7, 8, 9], [10, 20, 30]
    for batch in np.array_split(rows, 2):
        number(batch, channels)
    expected = [(keys[:i].count(key), 7 + key[0], 10 + 10 * key[0], 1) for i, key in enumerate(keys)]
    assert rows[["age", "name_hash", "limit", "step"]].tolist() == expected


class Buckets:
    """One channel, aggregated to the minute."""

    def __init__(self, method, zeros):
        policy = record(POLICY, interval=MINUTE, method=buckets.METHODS.index(method), gaps_as_zero=zeros)
        channels = np.array([record(CHANNEL, life=1)])
        self.state = np.zeros(1, timing.TIMING), channels, np.zeros(1, buckets.BUCKET), np.array([policy])

    def feed(self, rows):
        """The minute and the value of each row given. There is so little room that it must often stop."""
        out, late, given = np.zeros(buckets.MOST_ZEROS + 2, ROW), np.zeros(rows.size, bool), []
        while rows.size:
            taken, count = buckets.regularise(rows, *self.state, late, out)
            given += zip((out["time"][:count] - START) // MINUTE, out["value"][:count], strict=True)
            rows = rows[taken:]
        return given


@pytest.mark.parametrize("method", buckets.METHODS)
@quickly
@given(
    st.lists(st.tuples(st.sampled_from([1, 9, 60, 200, -70]), st.integers(-9, 9)), min_size=1), st.booleans()
)
def test_buckets_match_grouping_by_the_minute(method, points, zeros):
    seconds, values = np.cumsum([gap for gap, _ in points]), [value for _, value in points]
    groups = defaultdict(list)
    for minute, value in zip(seconds // 60, values, strict=True):
        if minute >= max(groups, default=minute):
            groups[minute].append(value)
    ended = [minute for minute in range(min(groups), max(groups)) if zeros or minute in groups]
    expected = [(minute, REDUCERS[method](groups[minute]) if minute in groups else 0) for minute in ended]
    assert Buckets(method, zeros).feed(rows_of(values, time=START + seconds * SECOND, life=1)) == expected


def test_the_median_of_a_crowded_bucket_is_that_of_an_even_sample():
    values = np.arange(5001)
    given = Buckets("median", False).feed(rows_of(values, MINUTE // 5000, life=1))
    assert given == [(0, pytest.approx(2500, abs=2 * values.size / buckets.KEPT))]


@quickly
@given(st.integers(0, 59), st.integers(0, 400), st.booleans())
def test_a_silent_channel_is_overdue_once_no_late_point_could_join_its_bucket(second, waited, zeros):
    channel, newest = Buckets("sum", zeros), START + second * SECOND
    channel.feed(rows_of([5], time=newest, life=1))
    channel.state[0]["newest"] = newest
    rows, due = rows_of([np.nan]), np.zeros(1, bool)
    count = buckets.find_overdue(*channel.state, np.array([waited * SECOND]), rows, due)
    ended = [minute for minute in range(9) if (minute + 1) * MINUTE + LATENESS <= (second + waited) * SECOND]
    expected = [(minute, 0 if minute else 5) for minute in ended if zeros]
    assert count == bool(expected)
    assert channel.feed(rows[due]) == expected


def test_timeouts_follow_each_series_rule_and_regularity():
    timings, policies = np.zeros(4, timing.TIMING), np.zeros(3, POLICY)
    policies["no_data"] = AUTO, HOUR, NEVER
    timings["rule"], timings["regular"], timings["step"] = [0, 0, 1, 2], [True, False, False, True], MINUTE
    timing.renew_timeouts(timings, policies)
    assert timings["timeout"].tolist() == [pauses.SILENT_STEPS * MINUTE, NEVER, HOUR, NEVER]


def test_only_a_slow_series_may_idle_for_longer_than_configured():
    timings = np.zeros(4, timing.TIMING)
    timings["step"] = 0, MINUTE, HOUR, DAY
    assert [timing.idle_limit(each, DAY) for each in timings] == [DAY, DAY, DAY, 20 * DAY]


@quickly
@given(seeds, st.integers(1, 2 * rings.LONG))
def test_a_short_and_a_long_ring_hold_the_newest_points_since_a_restart(seed, count):
    random = np.random.default_rng(seed)
    rows, restart = rows_of(random.normal(size=(count, 2)), skew=HOUR), random.integers(count)
    rows["age"][2 * restart :] -= restart
    verdicts, outcomes = np.zeros(2 * count, VERDICT), np.zeros(count, OUTCOME)
    verdicts["expected"], verdicts["lower"], verdicts["upper"] = 10, 9, 12
    outcomes["surprise"], outcomes["threshold"], outcomes["open"] = random.integers(9, size=(3, count))
    short, long = np.zeros(2, rings.RING), np.zeros(2, rings.LONG_RING)
    short["long"] = 0, 2
    rings.record(rows, verdicts, outcomes, short, long)
    assert short["written"].tolist() == [count - restart] * 2
    for channel, marks in enumerate([short[0]["marks"], long[1]["marks"]]):
        expected = [
            (row["time"] - HOUR, row["value"], 10, 1, 2, point["surprise"], point["threshold"], point["open"])
            for row, point in zip(rows[channel::2], outcomes, strict=True)
        ][restart:][-marks.size :]
        assert np.roll(marks, restart - count)[-len(expected) :].tolist() == expected

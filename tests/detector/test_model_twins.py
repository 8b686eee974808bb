"""The parts of a channel's model, each against numpy or pandas."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdetect.detector.model import cycle, lines, memory, partner, seasons, views
from streamdetect.types.times import DAY, HOUR, MINUTE

quickly = settings(max_examples=25, deadline=None, derandomize=True)
seeds = st.integers(0, 2**32)


def record(dtype):
    return np.zeros(1, dtype)[0]


def ring_of(values):
    ring = record(cycle.RING)
    for value in values:
        cycle.push(ring, float(value))
    return ring


@quickly
@given(st.integers(1, 2000), st.integers(1, cycle.LONGEST))
def test_the_ring_matches_a_list(count, lag):
    values = np.random.default_rng(count).integers(1000, size=count)
    ring, held = ring_of(values), values[::-1][: cycle.LENGTH]
    assert [cycle.back(ring, i + 1) for i in range(held.size)] == held.tolist()
    if lag <= count:
        ring["lag"] = lag
        assert cycle.pattern(ring) == np.median(held[lag - 1 :: lag][:3])


@quickly
@given(st.integers(2, 300), seeds)
def test_the_lag_is_a_multiple_of_the_period_and_noise_has_none(period, seed):
    random = np.random.default_rng(seed)
    scratch = np.zeros(cycle.LENGTH, np.float32), np.zeros(cycle.LONGEST, np.float32)
    lag = cycle.find_lag(ring_of(np.resize(random.normal(size=period), 900)), *scratch)
    assert lag > 0
    assert lag % period == 0
    assert cycle.find_lag(ring_of(random.normal(size=900)), *scratch) == 0


@quickly
@given(seeds, st.integers(3, 200))
def test_a_line_is_the_least_squares_line(seed, count):
    values = np.random.default_rng(seed).uniform(-1, 1, count) + 0.3 * np.arange(count)
    line = record(lines.LINE)
    for value in values:
        lines.follow(line, value)
    assert lines.guess(line) == pytest.approx(
        np.polyval(np.polyfit(np.arange(count), values, 1), count), abs=0.02
    )


@quickly
@given(seeds, st.integers(32, 700))
def test_likeness_matches_numpy(seed, count):
    x, noise = np.random.default_rng(seed).normal(size=(2, count)).astype(np.float32)
    y, last = noise - 2 * x, slice(-partner.COMPARED, None)
    expected = np.corrcoef(x[last], y[last])[0, 1] ** 2, np.polyfit(x[last], y[last], 1)[0]
    assert partner.likeness(ring_of(y), ring_of(x)) == pytest.approx(expected, rel=1e-3)


@quickly
@given(seeds, st.integers(3, 6))
def test_a_season_holds_the_median_of_its_last_three_visits(seed, days):
    values = np.random.default_rng(seed).normal(size=(days, 144, 2)).astype(np.float32)
    season, store = record(seasons.SEASON), record(seasons.BINS)
    seasons.fit_to_step(season, store, seasons.DAILY, 0, 5 * MINUTE)
    for i, value in enumerate([*values.ravel().tolist(), *[0.0] * 21]):
        if seasons.is_due(season, i * 5 * MINUTE):
            seasons.enter(season, store, seasons.DAILY, i * 5 * MINUTE, True)
        seasons.add(season, value, abs(value))
    around = values[-3:, 9:12]
    assert seasons.pattern(season, days * DAY + 105 * MINUTE) == pytest.approx(
        np.median(around[:, 1].mean(1)), abs=1e-6
    )
    assert (
        season["usual_range"]
        == np.median(around.max(2), axis=0).max() - np.median(around.min(2), axis=0).min()
    )
    assert season["usual_swing"] == np.median(np.abs(around).max(2), axis=0).max()


@quickly
@given(seeds, st.sampled_from([100, 1500, 9000]))
def test_the_memory_holds_the_peaks_of_the_newest_blocks(seed, count):
    seen = np.random.default_rng(seed).normal(size=(count, views.COUNT)).astype(np.float32).astype(float)
    kept, blocks, start = record(memory.MEMORY), [], 0
    memory.begin(kept)
    for end, row in enumerate(seen, 1):
        memory.note_views(kept, row)
        if kept["filled"] >= kept["block_points"]:
            before = kept["block_points"]
            memory.close_block(kept, HOUR, 1)
            if kept["block_points"] > before:
                blocks = [np.vstack(pair) for pair in zip(blocks[::2], blocks[1::2], strict=True)]
            blocks, start = [*blocks, seen[start:end]][-memory.BLOCKS :], end
    assert kept["peaks"][: kept["count"]].tolist() == [block.max(axis=0).tolist() for block in blocks]


@quickly
@given(seeds)
def test_views_match_pandas_moving_averages(seed):
    values = pd.Series([0.0, *np.random.default_rng(seed).normal(size=200)])
    window, seen = record(views.WINDOW), np.zeros(views.COUNT)
    views.rest(window, 0.0, 10**6)
    for value in values[1:]:
        seen[:] = value
        views.describe(window, seen, np.full(views.COUNT, np.inf), 39)

    def average(series, rate):
        return series.ewm(alpha=rate, adjust=False).mean().iloc[-1]

    steps = values.diff().abs().fillna(0)
    expected = {
        views.JUMP: values.iloc[-1] - average(values[:-1], views.MID),
        views.SWELL: average(values, views.QUICK) - average(values, views.SLOW),
        views.TIDE + 1: average(values, views.SLOWEST) - average(values, views.SLOW),
        views.DRIFT: average(values, 0.05),
        views.ROUGHER: average(steps, 0.05),
        views.STILLER: -average(steps, 0.15),
        views.CYCLE_RUN: average(values.abs(), views.RUN_RATE),
    }
    assert {view: seen[view] for view in expected} == pytest.approx(expected)

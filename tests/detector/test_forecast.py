"""The parts of the forecast, each against numpy or a series whose truth is known."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamdetect.detector.constants import BETTER, CLIP, LIMIT_HORIZON, LONG, RECENT, RING, WARM_UP
from streamdetect.detector.forecast import cycle, limit, lines, noise, partner, seasons
from streamdetect.detector.jit import kernel
from streamdetect.types.times import DAY, HOUR, MINUTE
from tests.detector.common import judged, quickly, record, seeds

time_left = kernel(limit.time_left)
find_lag = kernel(cycle.find_lag)


def line_through(values, span=10**6, floor=1e9):
    """The default floor is so high that nothing is clipped."""
    line = record(lines.LINE)
    for value in values:
        lines.follow(line, float(value), span, (1.0, 1.0), floor, math.inf)
    return line


def ring_of(values, lag=0):
    ring = record(cycle.RING_BUFFER, lag=lag)
    for value in values:
        cycle.push(ring, float(value))
    return ring


@quickly
@given(seeds, st.integers(2, 200))
def test_a_line_is_the_least_squares_line(seed, count):
    values = np.random.default_rng(seed).normal(size=count) + 0.3 * np.arange(count) + 7
    line, fit = line_through(values), np.polyfit(np.arange(count), values, 1)
    assert (line["slope"], lines.forecast(line)) == pytest.approx((fit[0], np.polyval(fit, count)))


def test_a_line_forgets_what_lies_far_beyond_its_span():
    assert lines.forecast(line_through(np.r_[np.zeros(500), np.arange(500)], span=30)) == pytest.approx(500)


@quickly
@given(seeds)
def test_a_line_learns_its_noise_and_an_outlier_teaches_it_little(seed):
    values = np.random.default_rng(seed).normal(0, 3, 4 * LONG)
    calm, hit = line_through(values, LONG, 0.0), line_through([*values, 1e9], LONG, 0.0)
    assert math.sqrt(calm["variance"]) == pytest.approx(3, rel=0.15)
    assert lines.forecast(hit) == pytest.approx(lines.forecast(calm), abs=0.5)
    assert hit["variance"] < 1.2 * calm["variance"]


@pytest.mark.parametrize("slope", [0.0, 0.05])
def test_a_coasting_line_keeps_only_a_real_slope(slope):
    line = line_through(np.random.default_rng(0).normal(size=LONG) + slope * np.arange(LONG))
    before = lines.forecast(line)
    for _ in range(1000):
        lines.coast(line, 1.0)
    assert lines.forecast(line) - before == pytest.approx(1000 * slope, rel=0.1, abs=0.01)


def test_the_trend_gives_way_only_to_a_ready_and_clearly_better_line():
    def best(rival, error, judged=LONG):
        forecasts = np.zeros(lines.COUNT, lines.LINE)
        forecasts["error"], forecasts["judged"] = 1.0, judged
        forecasts["error"][rival] = error
        return lines.best(forecasts, lines.DAY)

    assert [best(rival, 0.1) for rival in (lines.CYCLE, lines.DAY)] == [lines.CYCLE, lines.DAY]
    assert best(lines.CYCLE, (1 + BETTER) / 2) == lines.TREND
    assert best(lines.CYCLE, 0.1, judged=1) == lines.TREND
    assert best(lines.WEEK, 0.1) == lines.TREND


@quickly
@given(st.integers(1, 3 * RING), st.integers(1, RING // 3))
def test_the_ring_matches_a_list(count, lag):
    values = np.random.default_rng(count).integers(1000, size=count)
    ring, held = ring_of(values, lag), values[::-1][:RING]
    assert [cycle.back(ring, i + 1) for i in range(ring["count"])] == held.tolist()
    if 3 * lag <= count:
        assert cycle.pattern(ring) == np.median(held[lag - 1 :: lag][:3])


@quickly
@given(st.integers(2, cycle.LONGEST - RECENT), seeds)
def test_the_lag_is_a_multiple_of_the_period_and_noise_has_none(period, seed):
    random = np.random.default_rng(seed)
    scratch = np.zeros(RING, np.float32), np.zeros(cycle.LONGEST, np.float32)
    shape = np.resize(random.permutation(period), 900) + random.normal(0, 0.01, 900)
    lag = find_lag(ring_of(shape), *scratch)
    assert lag > 0
    assert lag % period == 0
    assert find_lag(ring_of(random.normal(size=900)), *scratch) == 0


@quickly
@given(st.integers(RECENT, 100), st.integers(2, 300))
def test_a_gap_of_whole_steps_keeps_the_phase_and_another_drops_the_cycle(period, steps):
    ring = ring_of(np.arange(400) % period, period)
    cycle.skip(ring, float(steps))
    assert cycle.pattern(ring) == (399 + steps) % period
    cycle.skip(ring, steps + 0.5)
    assert ring["lag"] == 0


@quickly
@given(seeds, st.integers(WARM_UP, 2 * RING))
def test_likeness_matches_numpy(seed, count):
    x, error = np.random.default_rng(seed).normal(100, 1, (2, count)).astype(np.float32).astype(float)
    y, last = error - 2 * x, slice(-LONG, None)
    expected = np.corrcoef(x[last], y[last])[0, 1] ** 2, np.polyfit(x[last], y[last], 1)[0]
    assert partner.likeness(ring_of(y), ring_of(x)) == pytest.approx(expected, rel=1e-3)
    assert partner.likeness(ring_of(y), ring_of(np.ones(count))) == (0, 0)


def test_a_channel_is_forecast_from_the_one_that_moves_like_it():
    stranger, driver, error = np.random.default_rng(0).normal(size=(3, 1500))
    values = 100 + np.column_stack([stranger, driver, 0.1 * error - 3 * driver])
    misses = (judged(values)["expected"].reshape(-1, 3) - values)[-500:].std(axis=0)
    assert misses[2] < 0.15
    assert misses[0] > 0.9  # Nothing foretells it, least of all its own value.


def day_after(values, step):
    """The daily pattern for each of `values`, from those before it."""
    season, levels, patterns = record(seasons.SEASON), np.full(seasons.LEVELS.shape, np.nan, "f4"), []
    seasons.fit_to_step(season, seasons.DAILY, 0, step)
    for i, value in enumerate(values):
        if seasons.is_due(season, i * step):
            if season["points"]:
                seasons.remember(season, levels, seasons.DAILY)
            seasons.enter(season, seasons.DAILY, i * step)
            seasons.recall(season, levels, seasons.DAILY, i > 0)
        patterns.append(seasons.pattern(season, i * step))
        season["points"] += 1
        season["sum"] += value
    return np.array(patterns)


@quickly
@given(seeds, st.integers(4, 7))
def test_a_season_is_the_median_of_its_last_three_visits(seed, days):
    values = np.random.default_rng(seed).normal(size=(days, 24))
    patterns = day_after(values.ravel(), HOUR).reshape(days, 24)
    assert np.isnan(patterns[0]).all()
    assert patterns[-1] == pytest.approx(np.median(values[-4:-1], axis=0), abs=1e-5)


def test_a_season_has_no_steps_between_its_bins():
    values = np.sin(np.arange(2 * 1440) * 2 * np.pi / 1440)
    assert day_after(values, MINUTE)[1460:] == pytest.approx(values[1460:], abs=0.004)


@pytest.mark.parametrize("period", [DAY, 7 * DAY])
def test_any_shape_that_keeps_to_the_clock_is_foreseen(period):
    """An hour is missing in each day, at a moving place, so that counting points would not do."""
    random, count = np.random.default_rng(0), period // HOUR
    hours = np.arange(7 * 168)
    shape = 100 + 20 * np.sin(hours * np.pi / 12) - 15 * (hours % count >= 120)
    truth = shape[kept := hours % 25 > 0]
    times = hours[kept] * HOUR
    verdicts = judged(truth + random.normal(size=truth.size), HOUR, time=times, local=times)
    assert np.abs(verdicts["expected"] - truth)[-168:].mean() < 1.5


def learned_noise(deviation, levels, signed=False):
    random, state, step = np.random.default_rng(0), record(noise.NOISE), 5 * MINUTE
    noise.begin(state, 100.0)
    for age in range(20 * DAY // step):
        level, local = float(random.choice(levels)), age * step
        residual = random.normal(0, deviation(level, local % DAY // HOUR)) / noise.scale(state, level, local)
        noise.learn(state, level, local, step, age, residual, signed)
        if (local + step) % DAY == 0:
            noise.end_day(state)
    return state


def test_the_noise_follows_the_hour():
    state = learned_noise(lambda _, hour: 2.0 if hour >= 12 else 0.5, [100])
    assert noise.scale(state, 100.0, 18 * HOUR) / noise.scale(state, 100.0, 6 * HOUR) == pytest.approx(
        4, rel=0.3
    )


@pytest.mark.parametrize(("power", "signed", "ratio"), [(1, False, 3), (0, False, 1), (1, True, 1)])
def test_the_noise_follows_the_level_only_where_it_does(power, signed, ratio):
    state = learned_noise(lambda level, _: (level / 100) ** power, [50, 150], signed)
    assert noise.scale(state, 150.0, 0) / noise.scale(state, 50.0, 0) == pytest.approx(ratio, rel=0.25)


def after_steps(values):
    state = record(noise.NOISE)
    for age, step in enumerate(np.abs(np.diff(values))):
        noise.note_step(state, float(step), age)
    return state


@quickly
@given(seeds)
def test_only_values_that_repeat_have_a_floor_and_it_is_below_their_grain(seed):
    random = np.random.default_rng(seed)
    assert 0.5 / CLIP / 2 < noise.floor(after_steps(0.5 * random.poisson(0.1, 500))) < 0.5
    assert noise.floor(after_steps(random.normal(size=500))) < 1e-9


def test_standing_still_is_stuck_unless_it_is_a_habit():
    moving, still = np.random.default_rng(0).normal(size=500), np.zeros(60)
    assert noise.stuckness(after_steps(np.r_[moving, still[:3]])) < 1
    assert noise.stuckness(after_steps(np.r_[moving, still])) > 1
    assert noise.stuckness(after_steps(np.r_[moving, still, moving, still, moving, still])) < 1


def times_left(values, bound, step=5 * MINUTE):
    approach = record(limit.APPROACH)
    return np.array([time_left(approach, float(value), bound, step, 1e-9, 0) for value in values])


@quickly
@given(seeds, st.sampled_from([-1, 1]))
def test_the_time_to_a_limit_is_given_from_one_horizon_ahead(seed, side):
    values = 0.05 * np.arange(1900) + np.random.default_rng(seed).normal(0, 0.1, 1900)
    left, truth = times_left(side * values, side * 100.0), (2000 - np.arange(1900)) * 5 * MINUTE
    assert np.isinf(left[truth > 1.1 * LIMIT_HORIZON]).all()
    soon = truth < 0.9 * LIMIT_HORIZON
    assert left[soon] == pytest.approx(truth[soon], rel=0.1)


def test_noise_a_daily_cycle_and_a_retreat_reach_no_limit():
    points, error = np.arange(3000), np.random.default_rng(0).normal(size=3000)
    for values in (95 + error, 70 + 25 * np.sin(points * np.pi / 144) + error, 95 - 0.02 * points + error):
        assert np.isinf(times_left(values, 100.0)).all()

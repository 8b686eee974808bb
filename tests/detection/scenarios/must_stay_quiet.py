"""Series that must give no event, or none that is critical."""

import numpy as np

from streamdetect.types.times import DAY, HOUR, MINUTE, SECOND
from tests.detection.scenarios.maker import MONDAY, WEEK, weekend


def warm_up_on_noise(make):
    return make.case(make.pick(make.random.normal(size=1000), make.random.uniform(-2, 2, 1000)))


def warm_up_on_counts(make):
    # Short, since counts are allowed a few events in the long run.
    return make.case(make.random.poisson(make.pick(0.2, 2, 10, 50), 300), scaled=False)


def _cycle(make, size):
    phase = np.arange(size) / make.random.uniform(10, 200) + make.random.random()
    return make.pick(3, 10, 20, 100) * np.sin(2 * np.pi * phase)


def warm_up_on_a_cycle(make):
    return make.case(make.random.normal(size=2500) + _cycle(make, 2500))


def warm_up_on_a_trend(make):
    # It starts high enough that a decline stays far from 0.
    trend = make.pick(0.01, 0.1, 1, 30) * (10_000 + make.sign * np.arange(2500))
    return make.case(make.random.normal(size=2500) + trend + _cycle(make, 2500) * make.pick(0, 0, 1))


def rounding_jitter(make):
    jitter = make.random.integers(-3, 4, make.usual) * (
        make.random.random(make.usual) < make.random.choice([0, 0.002, 1])
    )
    return make.case(0.3 * make.sigma * (1 + jitter * 2.2e-16), scaled=False)


def trifle_in_a_constant(make):
    values, at = np.full(make.usual + 700, 37.3 * make.sigma), make.usual
    values[at : at + make.pick(1, 10, 700)] *= 1 + 0.001 * make.sign
    return make.case(values, scaled=False, any_events=True, severity="warning")


def first_error(make):
    values = np.zeros(make.usual + 300)
    values[make.usual] = 1
    return make.case(values, scaled=False, any_events=True, name="errors", severity="warning")


def steady_growth(make):
    noise = make.noise(2000) * make.random.choice([0, 1, 1])
    return make.case(noise + np.arange(noise.size) * make.random.choice([0.01, 0.1, 1, 30]))


def daily_cycle(make):
    times, hours, values = make.days(16)
    return make.case(values + make.daily(hours), times=times, judged_from=make.row(2))


def office_hours_across_a_clock_change(make):
    change = 1_774_746_000 * SECOND  # In Berlin, on 2026-03-29.
    make.start = change - 12 * DAY
    times, hours, values = make.days(18)
    hours = (hours + 1 + (times >= change)) % 24
    values += ((hours >= 9) & (hours < 17)) * make.random.choice([10, 50])
    return make.case(values, times=times, judged_from=make.row(3), timezone="Europe/Berlin")


def quiet_weekends(make):
    make.start = MONDAY
    times, hours, values = make.days(36, (MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR))
    busy = (hours >= 9) & (hours < 17) if make.sign > 0 else 1.5 - np.cos(2 * np.pi * hours / 24)
    values += busy * np.where(weekend(times), 0.2, 1) * make.random.choice([10, 40])
    return make.case(values, times=times, judged_from=make.row(19))


def nightly_job(make):
    times, hours, values = make.days(14)
    values += make.daily(hours) * (make.sign > 0) + make.job(times, DAY, 3 * HOUR)
    return make.case(values, times=times, judged_from=make.row(3))


def drifting_nightly_job(make):
    _, hours, values = make.days(14, (30 * SECOND, MINUTE, 5 * MINUTE, 10 * MINUTE))
    values += make.daily(hours) * (make.sign > 0)
    hour, height, leeway = make.random.integers(1, 6), make.pick(15, 50, 500), 20 * MINUTE // make.step
    length = max(1, make.pick(1, 3, 10, 30) * MINUTE // make.step)
    for day in range(14):
        start = make.row(day, hour) + make.random.integers(-leeway, leeway + 1)
        values[start : start + length] += height
    return make.case(values, judged_from=make.row(4))


def hourly_job(make):
    make.step = make.pick(2 * SECOND, 10 * SECOND, 15 * SECOND, MINUTE, 5 * MINUTE, 15 * MINUTE)
    times = make.times(min(make.row(3), 20_000))
    values = make.random.normal(size=times.size) + make.job(times, HOUR, 15 * MINUTE)
    return make.case(values, judged_from=make.row(hours=3))


def weekly_job(make):
    times, hours, values = make.days(42, (MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR))
    first_run = make.start + int(make.random.integers(7 * 24 - 4)) * HOUR
    values += make.daily(hours) * (make.sign > 0) + make.job(times, WEEK, first_run)
    return make.case(values, judged_from=make.row(21))


def irregular_steps(make):
    values = make.noise(1000)
    gaps = (
        make.random.exponential(make.step, values.size)
        if make.sign > 0
        else make.random.uniform(0.6, 1.4, values.size) * make.step
    )
    return make.case(values, times=make.start + np.cumsum(gaps.astype(np.int64) + 1))


def gap_in_a_daily_cycle(make):
    times, hours, values = make.days(9)
    values += make.daily(hours)
    times = times + (make.random.uniform(-0.2, 0.2, times.size) * make.step).astype(np.int64)
    start = make.row(make.random.choice([3, 6]), make.random.integers(24))
    gap = slice(start, start + make.row(hours=make.random.choice([3, 7, 12, 30])))
    return make.case(np.delete(values, gap), times=np.delete(times, gap), judged_from=make.row(2))


MUST_STAY_QUIET = (
    warm_up_on_noise, warm_up_on_counts, warm_up_on_a_cycle, warm_up_on_a_trend, rounding_jitter,
    trifle_in_a_constant, first_error, steady_growth, daily_cycle, office_hours_across_a_clock_change,
    quiet_weekends, nightly_job, drifting_nightly_job, hourly_job, weekly_job, irregular_steps,
    gap_in_a_daily_cycle,
)  # fmt: skip

# Each with the most events that 100,000 points may give.
NOISES = {
    "gaussian": (lambda random, size: random.normal(50, 2, size), 2),
    "poisson 0.2": (lambda random, size: random.poisson(0.2, size) * 1.0, 5),
    "poisson 2": (lambda random, size: random.poisson(2, size) * 1.0, 5),
    "poisson 50": (lambda random, size: random.poisson(50, size) * 1.0, 5),
    "log-normal": (lambda random, size: random.lognormal(0, 1, size), 20),
}

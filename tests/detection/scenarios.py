"""Made-up series for each behaviour that a person on call expects, with the events that each must give."""

from dataclasses import dataclass, field

import numpy as np

from streamdetect.types.times import DAY, HOUR, MINUTE, SECOND
from tests.points import START as MONDAY
from tests.points import detect, of_type, rows, series

STEPS = (10_000, SECOND, 10 * SECOND, 15 * SECOND, MINUTE, 5 * MINUTE, 30 * MINUTE, HOUR)


@dataclass
class Case:
    times: np.ndarray
    values: np.ndarray
    opens: list = field(default_factory=list)  # For each event, the first and last row on which it may open.
    judged_from: int = 0
    closes: tuple | None = None  # The first event's earliest and latest closing row, and its reason.
    timezone: str = "UTC"


class Maker:
    """Draws a level, a unit, a sampling step and a length of history from its seed."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.step = STEPS[seed % len(STEPS)]
        self.usual = (600, 750, 1300, 3000, 9000)[seed % 5] + int(self.random.integers(100)) * (seed % 2)
        self.sigma = 10.0 ** self.random.integers(-3, 5)
        self.level = self.sigma * self.random.choice([0, 20, 100, 5000])
        self.sign = self.random.choice([-1, 1])
        self.start = MONDAY + int(self.random.integers(7 * 24)) * HOUR

    def noise(self, after):
        return self.random.normal(size=self.usual + after)

    def case(self, sigmas, *opens, times=None, scaled=True, **more):
        times = self.start + np.arange(len(sigmas)) * self.step if times is None else times
        return Case(times, self.level + self.sigma * sigmas if scaled else sigmas * 1.0, list(opens), **more)

    def days(self, count, steps=(10 * SECOND, MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR)):
        """Times from a midnight on, their hours of the day, and noise."""
        self.step = int(self.random.choice(steps))
        self.start -= self.start % DAY
        times = self.start + np.arange(count * DAY // self.step) * self.step
        return times, times % DAY / HOUR, self.random.normal(size=times.size)

    def row(self, days=0, hours=0):
        return int((days * DAY + hours * HOUR) // self.step)


def plateau(make):
    values = np.sin(np.linspace(0, 200, 1000))
    values[400:425] = 0
    return make.case(values, (400, 424), scaled=False, closes=(425, 520, "recovered"))


def _broken_cycle(make, breakage):
    period = int(make.random.choice([10, 13, 24, 37, 50, 100, 144, 200]))
    height = make.random.choice([10, 20, 100])
    at = -(-make.usual // period) * period
    phase = 2 * np.pi * np.arange(at + period + 900) / period
    values = np.sin(phase)
    values[at : at + period] = breakage(phase[at : at + period])
    return make.case(
        height * values + make.random.normal(size=values.size),
        (at, at + period + 5),
        closes=(at, at + period + 120, "recovered"),
    )


def flattened_cycle(make):
    return _broken_cycle(make, lambda phase: 0)


def inverted_cycle(make):
    return _broken_cycle(make, lambda phase: -np.sin(phase))


def hurried_cycle(make):
    return _broken_cycle(make, lambda phase: np.sin(2 * phase))


def spike(make):
    values, at = make.noise(400), make.usual
    values[at] = 8 * make.sign
    return make.case(values, (at, at), closes=(at + 1, at + 60, "recovered"))


def spike_on_a_pattern(make):
    values, at = make.noise(1000), make.usual + 600
    values[at] = 12 * make.sign
    steps, period = np.arange(values.size), make.random.choice([12, 31, 60, 0])
    pattern = make.random.choice([5, 15, 40]) * np.sin(2 * np.pi * steps / period) if period else steps / 10
    return make.case(values + pattern, (at, at))


def outage(make):
    values, at = make.noise(900) + make.random.choice([10, 20, 100]), make.usual
    values[at : at + 200] = 0
    return make.case(
        values * make.sigma, (at, at + 2), scaled=False, closes=(at + 200, at + 300, "recovered")
    )


def lasting_step(make):
    values, at = make.noise(1400), make.usual
    values[at:] += 6 * make.sign
    values[at + 1000] = 6 * make.sign + 8 * make.random.choice([-1, 1])
    return make.case(values, (at, at + 5), (at + 1000, at + 1000), closes=(at + 200, at + 600, "new_normal"))


def same_incident_twice(make):
    values, at, length = make.noise(1600), make.usual, int(make.random.choice([1, 20, 100, 200]))
    for start in (at, at + 1000):
        values[start : start + length] += 10 * make.sign
    return make.case(values, (at, at + 2), (at + 1000, at + 1002))


def same_spike_twice(make):
    values, at = make.noise(1300), make.usual
    values[[at, at + 1000]] = 8 * make.sign
    return make.case(values, (at, at), (at + 1000, at + 1000))


def huge_spike_then_small(make):
    values, at = make.noise(800), make.usual
    values[at], values[at + 500] = 10_000, 8
    return make.case(values, (at, at), (at + 500, at + 500), closes=(at + 1, at + 60, "recovered"))


def _daily(make, hours):
    return make.random.choice([8, 20, 60]) * -np.cos(2 * np.pi * (hours - 2) / 24)


def daytime_value_at_night(make):
    times, hours, values = make.days(30, (30 * MINUTE, HOUR)) if make.step >= 30 * MINUTE else make.days(10)
    pattern = _daily(make, hours)
    at, length = times.size - make.row(2, -2), make.row(hours=make.random.choice([0, 1, 2])) or 1
    pattern[at : at + length] = pattern.max() * 0.8
    return make.case(values + pattern, (at, at + 2), times=times, judged_from=make.row(2))


def _job(make, times, values, every, start):
    length = max(make.step, int(make.random.choice([1, 3, 10, 30])) * every // 1440)
    running = (times - start) % every < length
    return values + running * make.random.choice([15, 50, 500]), running


def missed_nightly_job(make):
    days = 30 if make.step >= 30 * MINUTE else 10
    times, _, noise = make.days(days, (30 * MINUTE, HOUR) if days > 10 else (10 * SECOND, MINUTE, 5 * MINUTE))
    values, _ = _job(make, times, noise, DAY, 2 * HOUR)
    night = slice(make.row(days - 3), make.row(days - 2))
    values[night] = noise[night]
    at = make.row(days - 3, 2)
    return make.case(values, (at, at + make.row(hours=1) + 2), times=times, judged_from=make.row(3))


def louder_noise(make):
    values, at = make.noise(1200), make.usual
    values[at:] *= 4
    return make.case(values, (at, at + 40))


def stuck_sensor(make):
    values, at = make.noise(1200), make.usual
    values[at : at + int(make.random.choice([60, 200, 1200]))] = values[at - 1] / 2
    return make.case(values, (at, at + 40))


def slow_climb(make):
    values, at = make.noise(1200), make.usual
    values[at:] += np.arange(1200) / 20
    return make.case(values, (at, at + 200))


def constant_then_off(make):
    values, at = np.full(make.usual + 700, 37.3 * make.sigma), make.usual
    values[at : at + int(make.random.choice([1, 10, 700]))] *= 1 + 0.1 * make.sign
    return make.case(values, (at, at), scaled=False)


def zeros_then_burst(make):
    values, at = np.zeros(make.usual + 700), make.usual
    values[at : at + 10] = make.random.poisson(20, 10) * make.sigma
    return make.case(values, (at, at), scaled=False)


def rare_counts_then_many(make):
    values, at = make.random.poisson(make.random.choice([0.1, 0.3, 0.6]), make.usual + 300), make.usual
    values[at] = 30
    return make.case(values, (at, at), scaled=False)


def rounding_jitter(make):
    jitter = make.random.integers(-3, 4, make.usual) * (
        make.random.random(make.usual) < make.random.choice([0, 0.002, 1])
    )
    return make.case(0.3 * make.sigma * (1 + jitter * 2.2e-16), scaled=False)


def steady_growth(make):
    noise = make.noise(2000) * make.random.choice([0, 1, 1])
    return make.case(noise + np.arange(noise.size) * make.random.choice([0.01, 0.1, 1, 30]))


def daily_cycle(make):
    times, hours, values = make.days(16)
    return make.case(values + _daily(make, hours), times=times, judged_from=make.row(2))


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
    values += busy * np.where((times - MONDAY) // DAY % 7 < 5, 1, 0.2) * make.random.choice([10, 40])
    return make.case(values, times=times, judged_from=make.row(19))


def nightly_job(make):
    times, hours, values = make.days(14)
    values, _ = _job(make, times, values + _daily(make, hours) * (make.sign > 0), DAY, 3 * HOUR)
    return make.case(values, times=times, judged_from=make.row(3))


def hourly_job(make):
    times, _, values = make.days(3, (2 * SECOND, 10 * SECOND, 15 * SECOND, MINUTE, 5 * MINUTE, 15 * MINUTE))
    values, _ = _job(make, times[:20_000], values[:20_000], HOUR, 15 * MINUTE)
    return make.case(values, times=times[:20_000], judged_from=make.row(hours=3))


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
    values += _daily(make, hours)
    times = times + (make.random.uniform(-0.2, 0.2, times.size) * make.step).astype(np.int64)
    start = make.row(make.random.choice([3, 6]), make.random.integers(24))
    gap = slice(start, start + make.row(hours=make.random.choice([3, 7, 12, 30])))
    return make.case(np.delete(values, gap), times=np.delete(times, gap), judged_from=make.row(2))


MUST_ALERT = (
    plateau, flattened_cycle, inverted_cycle, hurried_cycle, spike, spike_on_a_pattern, outage, lasting_step,
    same_incident_twice, huge_spike_then_small, daytime_value_at_night, missed_nightly_job, louder_noise,
    stuck_sensor, slow_climb, same_spike_twice, constant_then_off, zeros_then_burst, rare_counts_then_many,
)  # fmt: skip
MUST_STAY_QUIET = (
    rounding_jitter, steady_growth, daily_cycle, office_hours_across_a_clock_change, quiet_weekends,
    nightly_job, hourly_job, irregular_steps, gap_in_a_daily_cycle,
)  # fmt: skip

# Each with the most events that 100,000 points may give.
NOISES = {
    "gaussian": (lambda random, size: random.normal(50, 2, size), 2),
    "poisson 0.2": (lambda random, size: random.poisson(0.2, size) * 1.0, 5),
    "poisson 2": (lambda random, size: random.poisson(2, size) * 1.0, 5),
    "poisson 50": (lambda random, size: random.poisson(50, size) * 1.0, 5),
    "log-normal": (lambda random, size: random.lognormal(0, 1, size), 20),
}


def fault(case, opened, closed):
    """What is wrong with events that opened on the rows `opened` and closed as (row, reason), if anything."""
    judged = [row for row in opened if row >= case.judged_from]
    on_time = all(first <= row <= last for row, (first, last) in zip(judged, case.opens, strict=False))
    if len(judged) != len(case.opens) or not on_time:
        return f"opened on {judged}, not {case.opens}"
    if case.closes:
        first, last, reason = case.closes
        if not closed or not first <= closed[0][0] <= last or closed[0][1] != reason:
            return f"closed {closed}, not {case.closes}"
    return None


def fault_of(case):
    events = detect(series(case.values, case.times), detector={"timezone": case.timezone})
    closed = of_type(events, "closed")
    closings = list(zip(rows(closed, case.times), (event.reason for event in closed), strict=True))
    return fault(case, rows(of_type(events), case.times), closings)

"""Made-up series in which nothing is wrong, though much may look it. Each kind draws its own parameters."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from streamdetect.types.times import DAY, HOUR, MINUTE, SECOND

STEPS = np.array([0.01, 1, 1, 10, 15, 60, 60, 60, 300, 300, 900, 3600, 3600, 86400]) * SECOND
FAST_STEPS = STEPS[STEPS <= 5 * MINUTE]  # Where a point sums up an hour, a burst in it is news.
MONDAY = 1_767_571_200 * SECOND


@dataclass
class Normal:
    times: np.ndarray
    pattern: np.ndarray  # What could be foreseen.
    values: np.ndarray
    sigma: np.ndarray  # At each point, an eighth of a spike that anyone would call an incident.
    faults: str  # The family of faults that suits it.
    learned: int = 0  # Before this row, an event is neither right nor wrong.
    period: int = 0
    partner: np.ndarray | None = None
    unsure: np.ndarray | bool = False  # Other rows on which it is neither.


def between(random: Generator, low: float, high: float) -> float:
    """Evenly on a logarithmic scale."""
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def _times(random, size, step=None):
    step = int(step or random.choice(STEPS))
    return MONDAY + int(random.integers(168)) * HOUR + np.arange(size) * step


def _size(random):
    return int(between(random, 700, 10_000))


def _smoothed(values, memory):
    """An autoregression with unit variance."""
    kernel = (1 - 1 / memory) ** np.arange(int(6 * memory))
    return np.convolve(values, kernel)[: values.size] / np.sqrt(np.sum(kernel**2))


def _plain(random, times, pattern, faults="plain", **more):
    """Light-tailed noise of unit size around a pattern, on any level."""
    size, kind = times.size, random.random()
    noise = random.uniform(-1.7, 1.7, size) if kind < 0.1 else random.normal(size=size)
    if kind > 0.85:
        noise = _smoothed(noise, between(random, 1.2, 4))
    near_misses = random.integers(size, size=random.integers(3))  # Each would take weeks to come by chance.
    noise[near_misses] = random.choice([-1, 1], near_misses.size) * random.uniform(3.8, 5, near_misses.size)
    pattern = (
        pattern + random.choice([0, 0, 10, 20, 100, 5000, 1e9]) - (random.random() < 0.5) * pattern.min()
    )
    values = pattern + noise
    return Normal(
        times, pattern, values.round() if random.random() < 0.08 else values, np.ones(size), faults, **more
    )


def noise(random):
    size = _size(random)
    return _plain(random, _times(random, size), np.zeros(size))


def trend(random):
    size = _size(random)
    slope = random.choice([-1, 1, 1]) * between(random, 0.002, 100)
    made = _plain(random, _times(random, size), np.arange(size) * slope, "patterned")
    if random.random() < 0.25:
        made.values, made.faults = made.pattern.copy(), "none"
    return made


def cycle(random):
    size, period = (
        _size(random),
        random.uniform(6, 220) if random.random() < 0.4 else int(between(random, 8, 220)),
    )
    phase = np.arange(size) / period + random.random()
    shape = np.sin(2 * np.pi * phase)
    if period % 1 == 0:
        phase = (np.arange(size) + random.integers(period)) % period / period
        shapes = (shape, shape, shape + np.sin(4 * np.pi * phase) / 2, 2 * phase - 1, np.sign(phase - 0.401))
        shape = shapes[random.integers(len(shapes))]
    pattern = shape * between(random, 6, 150)
    more = {"learned": int(2 * period * (np.abs(np.diff(shape)).max() > 1)), "period": round(period)}
    made = _plain(random, _times(random, size), pattern, "cycle", **more)
    # The last cycles are as noisy as this one, and a whole lag may be a little off.
    made.sigma *= 1.2 + (period % 1 > 0) * np.ptp(pattern) / period
    if random.random() < 0.15:
        made.values = made.pattern.copy()
    return made


def paired(random):
    """One of two channels that follow one load."""
    size = int(between(random, 1200, 5000))
    load = np.sin(np.arange(size) / between(random, 4, 80))
    if random.random() < 0.6:
        load = np.convolve(random.normal(size=size + 59), np.hanning(60) ** random.uniform(1, 8), "valid")
    load *= between(random, 8, 100) / load.std() / 1.4
    made = _plain(random, _times(random, size), load, "paired")
    made.partner = load * random.choice([-1, 1]) + random.normal(size=size)
    made.sigma *= 1.5
    return made


def heavy_tails(random):
    size, kind = 2 * _size(random), random.integers(5)
    values = (
        random.lognormal(0, random.uniform(0.05, 1.1), size),
        random.lognormal(0, 1, size),
        random.exponential(1, size),
        20 + random.standard_t(random.uniform(3, 8), size),
        np.exp(random.uniform(0.2, 0.9) * _smoothed(random.normal(size=size), between(random, 2, 10))),
    )[kind]
    centre = np.full(size, np.median(values))
    sigma = np.full(size, np.quantile(values - centre, 0.999) / (2.2 if kind else 2.7))
    times = _times(random, size)
    return Normal(times, centre, values, sigma, "upwards", 400 * int(times[1] - times[0] > FAST_STEPS.max()))


def counts(random):
    size, mean = _size(random), between(random, 0.05, random.choice([1, 1, 300]))
    values, sigma = random.poisson(mean, size) * 1.0, np.full(size, np.sqrt(mean) + 1)
    return Normal(_times(random, size), np.full(size, mean), values, sigma, "upwards")


def constant(random):
    size, level = _size(random), random.choice([0, 0, 1, 37.3, 1e9 + 37])
    pattern = np.full(size, level * 1.0)
    jitter = random.integers(-3, 4, size) * 2.2e-16 * (random.random(size) < random.choice([0, 0.002, 1]))
    return Normal(_times(random, size), pattern, pattern * (1 + jitter), np.full(size, 0.4), "constant")


def wandering(random):
    """Temperatures, pressures and queues: slow drifts under a little noise, often coarsely read."""
    size, memory = int(between(random, 700, 6000)), between(random, 10, 2000)
    walk = np.cumsum(random.normal(size=size))
    drift = (
        walk,
        _smoothed(random.normal(size=size), memory) * np.sqrt(memory / 2),
        np.convolve(walk, np.hanning(length := int(between(random, 10, 200))), "same") / length * 2,
    )[kind := random.integers(3)]
    if kind == 2:
        drift, size = drift[length:-length], size - 2 * length
    pattern = drift * between(random, 0.03, 3)
    sigma = np.full(size, np.hypot(1.3, 3.5 * np.diff(pattern).std()))
    made = _plain(random, _times(random, size), pattern, "wandering")
    made.sigma = sigma
    return made


def sensor(random):
    """A young, fast series that drifts by less than its noise, and may be read in steps coarser than that."""
    size, memory = int(between(random, 800, 2500)), between(random, 30, 500)
    drift = _smoothed(random.normal(size=size + 3000), memory)[3000:] * random.uniform(0, 0.7)
    made = _plain(random, _times(random, size, random.choice(FAST_STEPS)), drift, "steady")
    if random.random() < 0.4:
        grain = random.uniform(1, 2.5)
        made.values = (made.values / grain + random.random()).round() * grain
    made.sigma *= 1.2
    return made


def bursty(random):
    """Bursts, dips or changes of state that come so often, at random, that they are the normal."""
    size, every, kind = _size(random), between(random, 15, 150), random.integers(3)
    starts, height = random.random(size) < 1 / every, between(random, 5, 300)
    if kind == 0:
        sizes = starts * random.lognormal(0, random.uniform(0.02, 0.4), size) * random.choice([1, 1, -1])
        pattern = np.convolve(sizes, np.ones(int(between(random, 1, 8))))[:size].clip(-2, 2)
    elif kind == 1:
        pattern = random.integers(random.integers(2, 5), size=size)[np.cumsum(starts)] * 1.0
    else:  # A heap between collections.
        pattern = (np.arange(size) - np.maximum.accumulate(np.arange(size) * starts)) / every % 1
    made = _plain(
        random,
        _times(random, size, random.choice(FAST_STEPS)),
        pattern * height,
        "upwards",
        learned=int(10 * every),
    )
    if random.random() < 0.3:
        made.values = made.pattern.copy()
    made.sigma *= np.ptp(made.values) / 4
    return made


def news(random):
    """Mentions, retries or downloads: bursts of every size, the larger the rarer, on a restless base."""
    size = int(between(random, 2000, 16_000))
    times = _times(random, size, random.choice(FAST_STEPS))
    sizes = (random.random(size) < between(random, 0.004, 0.08)) * random.pareto(random.uniform(1.3, 3), size)
    bursts = np.convolve(sizes, np.exp(-np.arange(60) / between(random, 0.3, 6)))[:size] * between(
        random, 1, 10
    )
    base = np.exp(random.uniform(0.1, 0.6) * _smoothed(random.normal(size=size), between(random, 5, 300)))
    base *= 1 + random.uniform(0, 0.7) * np.sin(2 * np.pi * (times % DAY) / DAY)
    values = random.poisson(between(random, 0.5, 200) * (base + bursts)) * 1.0
    highest = np.maximum.accumulate(values)
    made = Normal(times, np.full(size, np.median(values)), values, highest / 4 + 1, "upwards", 100)
    made.unsure = values > 1.4 * np.r_[np.inf, highest[:-1]]
    return made


def phases(random):
    """A machine that works in phases, each with a level, a noise and a rhythm of its own, which all recur."""
    size, every, count = int(between(random, 2000, 12_000)), between(random, 30, 400), random.integers(2, 6)
    phase = random.integers(count, size=size)[np.cumsum(random.random(size) < 1 / every)]
    levels, noises = random.normal(size=count) * between(random, 1, 50), random.lognormal(0, 1, count)
    pulses = random.random(size) < (random.random(count) ** 3 / 3)[phase]
    pattern = _smoothed(levels[phase], between(random, 1.01, 10))
    values = (
        pattern
        + noises[phase] * random.normal(size=size) * random.choice([0, 1, 1])
        + pulses * between(random, 1, 80)
    )
    made = Normal(
        _times(random, size, random.choice(FAST_STEPS)),
        pattern,
        values,
        np.full(size, np.ptp(values) / 4),
        "upwards",
    )
    made.learned = int(np.unique(phase, return_index=True)[1].max() + every)
    return made


def two_states(random):
    """Idle or busy, by turns."""
    size, every = int(between(random, 2500, 8000)), between(random, 20, 100)
    pattern = np.cumsum(random.random(size) < 1 / every) % 2 * between(random, 20, 200)
    return _plain(
        random,
        _times(random, size, random.choice(FAST_STEPS)),
        pattern,
        "two states",
        learned=int(10 * every),
    )


def _days(random, fewest, most):
    step = int(random.choice([15, 60, 60, 300, 300, 300, 900, 1800, 3600, 3600])) * SECOND
    per_day = DAY // step
    size = min(max(int(random.uniform(fewest, most) * per_day), int(random.uniform(700, 2000))), 40_000)
    times = _times(random, size, step)
    return times, (times + random.integers(24) * HOUR) % DAY / HOUR, per_day


def daily(random):
    times, hours, per_day = _days(random, 5, 16)
    shape = -np.cos(2 * np.pi * hours / 24) + random.uniform(0, 0.5) * np.sin(4 * np.pi * hours / 24)
    growth = np.arange(times.size) / per_day * random.choice([0, 0, 0.1, 2])
    pattern = shape * between(random, 3, 80) + growth
    return _plain(random, times, pattern, "daily", learned=per_day * 3 // 2, period=per_day)


def _busyness(random, weekly):
    """From a small share at night to 1 by day."""
    times, hours, per_day = _days(random, 24, 40) if weekly else _days(random, 8, 25)
    daylight = (1 - np.cos(2 * np.pi * hours / 24)) / 2
    if random.random() < 0.3:
        hours = times % DAY / HOUR
        daylight = (hours >= 9) & (hours < 17)
    weekend = (times - MONDAY) % (7 * DAY) >= 5 * DAY
    quiet = random.uniform(0.03, 0.4)
    busy = (quiet + (1 - quiet) * daylight) * np.where(weekend & weekly, random.uniform(0.15, 0.7), 1)
    return times, busy, {"learned": per_day * (15 if weekly else 3), "period": per_day}


def traffic(random):
    """Its noise follows its level."""
    times, busy, more = _busyness(random, random.random() < 0.4)
    pattern, share = busy * between(random, 50, 5000), random.choice([0, 0, 0.03, 0.1])
    values = random.poisson(pattern * random.lognormal(0, share, times.size)) * 1.0
    return Normal(
        times, pattern, values, np.sqrt(pattern + (1.2 * share * pattern) ** 2) + 0.5, "traffic", **more
    )


def office(random):
    times, busy, more = _busyness(random, random.random() < 0.6)
    return _plain(random, times, busy * between(random, 8, 100), "daily", **more)


def share(random):
    """Errors among requests, of which there are only a few at night."""
    times, hours, per_day = _days(random, 12, 28)
    requests = 1 + random.poisson(
        between(random, 0.5, 20) + between(random, 150, 2000) * np.sin(np.pi * hours / 24) ** 4
    )
    rate = between(random, 0.005, 0.06)
    values, sigma = random.binomial(requests, rate) / requests, np.sqrt(rate / requests) + 1 / requests
    return Normal(times, np.full(times.size, rate), values, sigma, "share", 4 * per_day, per_day)


def jobs(random):
    every = int(random.choice([HOUR, DAY, DAY, DAY, 7 * DAY]))
    times, hours, per_day = _days(random, 35, 50) if every > DAY else _days(random, 7, 18)
    step, runs = times[1] - times[0], times // every
    late = (
        random.integers(-20, 21, np.ptp(runs) + 1)[runs - runs[0]]
        * MINUTE
        * (every == DAY)
        * random.integers(2)
    )
    length = max(step, min(between(random, 1, 60) * MINUTE, every / 8))
    running = (times - late - int(random.uniform(0.1, 0.8) * every)) % every < length
    pattern = running * between(random, 10, 500) + random.choice([0, 10, 40]) * np.cos(2 * np.pi * hours / 24)
    return _plain(random, times, pattern, "none", learned=int(max(3 * every // step, 2 * per_day)))


# How often each is drawn. The order is part of the seed.
KINDS = {
    noise: 20, trend: 8, paired: 5, two_states: 3, cycle: 14, heavy_tails: 10, counts: 16, constant: 6,
    wandering: 12, bursty: 4, daily: 8, traffic: 5, office: 3, share: 5, jobs: 3, news: 5, phases: 3,
    sensor: 6,
}  # fmt: skip

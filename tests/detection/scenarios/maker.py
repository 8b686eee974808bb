"""The seeded parts from which the scenarios are built."""

import numpy as np

from streamdetect.types.times import DAY, HOUR, MINUTE, SECOND
from tests.detection.scenarios.judge import Case
from tests.points import START as MONDAY

STEPS = (10_000, SECOND, 10 * SECOND, 15 * SECOND, MINUTE, 5 * MINUTE, 30 * MINUTE, HOUR)
DAILY_STEPS = (10 * SECOND, MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR)
WEEK = 7 * DAY
LEAST_USUAL = 600
MOST_POINTS = 100_000


class Maker:
    """Draws a level, a unit, a sampling step and a length of history from its seed."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.step = STEPS[seed % len(STEPS)]
        self.usual = (LEAST_USUAL, 750, 1300, 3000, 9000)[seed % 5]
        self.usual += int(self.random.integers(100)) * (seed % 2)
        self.sigma = 10.0 ** self.random.integers(-3, 5)
        self.level = self.sigma * self.random.choice([0, 20, 100, 5000])
        self.sign = self.random.choice([-1, 1])
        self.start = MONDAY + int(self.random.integers(7 * 24)) * HOUR

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def noise(self, after):
        return self.random.normal(size=self.usual + after)

    def busy(self, after):
        """Noise on a level that is far from 0, in the series' own unit."""
        return self.sigma * (self.noise(after) + self.pick(10, 20, 100))

    def times(self, count):
        return self.start + np.arange(count) * self.step

    def case(self, sigmas, *opens, times=None, scaled=True, any_events=False, **more):
        times = self.times(len(sigmas)) if times is None else times
        values = self.level + self.sigma * sigmas if scaled else sigmas * 1.0
        return Case(times, values, None if any_events else list(opens), **more)

    def days(self, count, steps=DAILY_STEPS):
        """Times from a midnight on, their hours of the day, and noise."""
        self.step = self.pick(*steps)
        while self.row(count) > MOST_POINTS:
            self.step *= 2
        self.start -= self.start % DAY
        times = self.times(self.row(count))
        return times, times % DAY / HOUR, self.random.normal(size=times.size)

    def days_after(self, history, more):
        """As `days`, with `usual` at the end of `history` days, or of as many as give enough points."""
        step = self.pick(*DAILY_STEPS)
        history = max(history, -(-LEAST_USUAL * step // DAY))
        made = self.days(history + more, (step,))
        self.usual = self.row(history)
        return made

    def row(self, days=0, hours=0):
        return int((days * DAY + hours * HOUR) // self.step)

    def rows_that_last(self, hours):
        """That many hours of points, or a stretch that can be scored in a test where the step is too fast."""
        count = self.row(hours=hours)
        return count if self.usual + count < MOST_POINTS else 5000

    def daily(self, hours):
        return self.pick(8, 20, 60) * -np.cos(2 * np.pi * (hours - 2) / 24)

    def job(self, times, every, start):
        """What a punctual job adds."""
        length = max(self.step, self.pick(1, 3, 10, 30) * every // 1440)
        return ((times - start) % every < length) * self.pick(15, 50, 500)


def daylight(hours):
    """0 at 02:00, 1 at 14:00."""
    return (1 - np.cos(2 * np.pi * (hours - 2) / 24)) / 2


def weekend(times):
    return (times - MONDAY) % WEEK >= 5 * DAY

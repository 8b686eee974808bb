"""A made-up fleet for `demo`: a few servers with a daily cycle, and an incident now and then."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamdetect.domain.points import Batch, Source
from streamdetect.domain.times import DAY, MINUTE

STEP = MINUTE
_HOSTS = ("web-1", "web-2", "web-3", "api-1", "api-2", "db-1")
_STEPS_BETWEEN_INCIDENTS = 40


class Metric(NamedTuple):
    level: float
    daily_swing: float
    noise: float


class Incident(NamedTuple):
    metric: str
    steps: int
    distort: Callable[[float], float]


_METRICS = {
    "cpu_percent": Metric(40, 6, 2),
    "requests_per_second": Metric(800, 120, 25),
    "latency_ms": Metric(120, 0, 6),
    "memory_percent": Metric(55, 0, 0.5),
}
_INCIDENTS = (
    Incident("cpu_percent", 8, lambda value: value + 50),
    Incident("requests_per_second", 25, lambda value: 0),
    Incident("latency_ms", 1, lambda value: value * 6),
    Incident("memory_percent", 15, lambda value: value + 25),
    Incident("latency_ms", 20, lambda value: value * 2.5),
)


class Fleet:
    """One point for each series and step. Incidents begin after `calm_steps`."""

    def __init__(self, start: int, calm_steps: int) -> None:
        self._start, self._calm_steps, self._step = start, calm_steps, 0
        self._random = np.random.default_rng(7)
        self._sources = [Source(name, (("host", host),)) for name in _METRICS for host in _HOSTS]
        self._level, self._swing, self._noise = np.array([_METRICS[s.name] for s in self._sources]).T

    def advance(self, steps: int) -> Batch:
        numbers = np.arange(self._step, self._step + steps)
        self._step += steps
        times = self._start + numbers * STEP
        values = self._random.normal(self._level, self._noise, (steps, len(self._sources)))
        values += np.outer(np.sin(2 * np.pi * (times % DAY) / DAY), self._swing)
        for row in np.flatnonzero(numbers >= self._calm_steps):
            turn, age = divmod(int(numbers[row]) - self._calm_steps, _STEPS_BETWEEN_INCIDENTS)
            incident = _INCIDENTS[turn % len(_INCIDENTS)]
            if age < incident.steps:
                column = self._sources.index(Source(incident.metric, (("host", _HOSTS[turn % len(_HOSTS)]),)))
                values[row, column] = incident.distort(values[row, column])
        index = np.tile(np.arange(len(self._sources)), steps)
        first = np.ones(len(index), np.bool_)
        return Batch(
            self._sources, index, np.repeat(times, len(self._sources)), values.round(2).ravel(), first
        )

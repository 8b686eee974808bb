"""A made-up fleet for `demo`: servers under a load that comes and goes, and an incident now and then."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamdetect.types.points import Batch, Source

HISTORY = 1_700  # Steps before the present.
_CALM = 1_100  # The first of those have no incident.
_CYCLE = 180
_BETWEEN_INCIDENTS = 24
_HOSTS = ("web-1", "web-2", "web-3", "web-4", "web-5", "web-6", "api-1", "api-2", "api-3", "db-1", "db-2")
_NEWCOMER = Source("cpu_percent", (("host", "canary"),))  # It is still warming up.
_NEWCOMER_AGE = 60


class Metric(NamedTuple):
    name: str
    channel: str
    level: float
    swing: float
    noise: float


class Incident(NamedTuple):
    metric: str  # Its last channel is hit.
    steps: int
    # From the value, and how far along the incident is. NaN is silence.
    distort: Callable[[float, float], float]


_METRICS = (
    Metric("cpu_percent", "", 40, 12, 1.2),
    Metric("disk", "read_mb_per_second", 60, 15, 2),
    Metric("disk", "write_mb_per_second", 25, 6, 1),
    Metric("latency_ms", "", 120, 14, 4),
    Metric("memory_percent", "", 55, 0, 0.5),
    Metric("queue_depth", "", 30, 5, 1.5),
    Metric("requests_per_second", "", 800, 220, 18),
)
_INCIDENTS = (
    Incident("requests_per_second", 45, lambda value, along: value * 0.25),
    Incident("latency_ms", 1, lambda value, along: value * 3),
    Incident("memory_percent", 40, lambda value, along: value + 3 + 25 * along),
    Incident("disk", 20, lambda value, along: value + 40),
    Incident("cpu_percent", 30, lambda value, along: value + 42),
    Incident("queue_depth", 25, lambda value, along: value + 11),
    Incident("memory_percent", 50, lambda value, along: np.nan),
)


class Fleet:
    """Step n is at `origin + n * step`. Its points follow from n, so a fleet can take over from another."""

    def __init__(self, origin: int, step: int, now: int) -> None:
        self._origin, self._step = origin, step
        self._present = self.steps_until(now)
        self.first = self._present - HISTORY
        channels = [(Source(m.name, (("host", host),), m.channel), m) for host in _HOSTS for m in _METRICS]
        channels.append((_NEWCOMER, _METRICS[0]))
        self.sources = [source for source, _ in channels]
        self._level, self._swing, self._noise = np.array([metric[2:] for _, metric in channels], float).T
        self._column = {source.series: column for column, source in enumerate(self.sources)}
        ids = [source.series for source in self.sources]
        self._first = np.array([ids.index(series) == column for column, series in enumerate(ids)])

    def steps_until(self, time: int) -> int:
        """The number of the first step after `time`."""
        return (time - self._origin) // self._step + 1

    def points(self, start: int, end: int) -> Batch:
        numbers, width = np.arange(start, end), len(self.sources)
        noise = np.array([np.random.default_rng(n).normal(size=width) for n in range(start, end)])
        angle = 2 * np.pi * (numbers % _CYCLE) / _CYCLE
        load = np.sin(angle) + 0.3 * np.sin(2 * angle + 1)
        values = self._level + np.outer(load, self._swing) + noise.reshape(-1, width) * self._noise
        values[numbers < self._present - _NEWCOMER_AGE, -1] = np.nan
        earliest = max(start - max(each.steps for each in _INCIDENTS), self.first + _CALM)
        for turn in range(-(-earliest // _BETWEEN_INCIDENTS), end // _BETWEEN_INCIDENTS + 1):
            incident, began = _INCIDENTS[turn % len(_INCIDENTS)], turn * _BETWEEN_INCIDENTS
            column = self._column[Source(incident.metric, (("host", _HOSTS[turn % len(_HOSTS)]),)).series]
            for number in range(max(began, start), min(began + incident.steps, end)):
                along = (number - began) / incident.steps
                values[number - start, column] = incident.distort(values[number - start, column], along)
        batch = Batch(
            self.sources,
            np.tile(np.arange(width), numbers.size),
            np.repeat(self._origin + numbers * self._step, width),
            values.round(2).ravel(),
            np.tile(self._first, numbers.size),
        )
        return batch[~np.isnan(batch.value)]

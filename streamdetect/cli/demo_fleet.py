"""A made-up fleet for `demo`: three services in three zones, with deploys and a fault now and then."""

from collections.abc import Callable, Iterator
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from streamdetect.types.points import Batch, Source
from streamdetect.types.recorded import Floats, Integers

HISTORY = 1_700  # Steps before the present.
_CALM = 800  # The first of those have no fault, and no deploy.
_CYCLE = 180
_TURN = 420  # Steps from one fault to the next. In so small a fleet, closer ones would be one incident.
_ZONES = "abc"


class Metric(NamedTuple):
    name: str
    channel: str
    level: float
    swing: float
    noise: float


class Fault(NamedTuple):
    steps: int
    # From a series' labels, and how often this fault has come before.
    hits: Callable[[dict[str, str], int], bool]
    factors: dict[str, float]  # By channel, or else by name. NaN is silence.
    ramp: int = 1  # Steps until it has its full size.
    elsewhere: float = 1.0  # The factor on the requests of all that it does not hit.


_EVERYWHERE = (
    Metric("cpu_percent", "", 35, 9, 1.2),
    Metric("latency_ms", "", 120, 14, 4),
    Metric("memory_percent", "", 55, 0, 0.5),
    Metric("requests_per_second", "", 800, 220, 18),
)
_METRICS = {
    "web": _EVERYWHERE,
    "db": (
        *_EVERYWHERE,
        Metric("disk", "read_mb_per_second", 60, 15, 2),
        Metric("disk", "write_mb_per_second", 25, 6, 1),
    ),
    "api": (*(metric._replace(swing=0) for metric in _EVERYWHERE), Metric("queue_depth", "", 30, 0, 1.5)),
}
_BAD_DEPLOY = Fault(60, lambda labels, _: labels["service"] == "api", {"latency_ms": 3, "queue_depth": 4})
_OVERLOAD = Fault(
    30,
    lambda labels, n: labels.get("host") == f"web-{(n + 2) % 6 + 1}",
    {"cpu_percent": 2.1, "latency_ms": 3.5, "requests_per_second": 0.4},
)
_FAULTS = (
    Fault(
        70,
        lambda labels, n: labels["zone"] == _ZONES[(n + 1) % 3],
        {metric.channel or metric.name: np.nan for metrics in _METRICS.values() for metric in metrics},
        elsewhere=1.5,
    ),
    Fault(60, lambda labels, n: labels.get("host") == f"web-{n % 6 + 1}", {"memory_percent": 1.5}, ramp=60),
    Fault(20, lambda labels, n: labels.get("host") == f"db-{n % 3 + 1}", {"write_mb_per_second": 2.6}),
    Fault(40, lambda labels, _: labels["service"] == "db", {"latency_ms": 1.5}),
    _OVERLOAD,  # It begins 20 steps before the end of a history that starts at step 0.
    _BAD_DEPLOY,
)
# Steps of a round at which all pods are replaced: a sound deploy, the bad one, and its rollback.
_DEPLOYS = (
    _FAULTS.index(_OVERLOAD) * _TURN + 80,
    _FAULTS.index(_BAD_DEPLOY) * _TURN,
    _FAULTS.index(_BAD_DEPLOY) * _TURN + _BAD_DEPLOY.steps,
)
_ROUND = _TURN * len(_FAULTS)


class Fleet:
    """Step n is at `origin + n * step`. Its points follow from n, so a fleet can take over from another."""

    def __init__(self, origin: int, step: int, now: int) -> None:
        self._origin, self._step = origin, step
        self.first = self.steps_until(now) - HISTORY

    def steps_until(self, time: int) -> int:
        """The number of the first step after `time`."""
        return (time - self._origin) // self._step + 1

    def points(self, start: int, end: int) -> Batch:
        numbers = np.arange(start, end)
        releases, release_at = np.unique(_release(numbers.clip(self.first + _CALM)), return_inverse=True)
        layouts = [list(_channels(release)) for release in releases.tolist()]
        width = len(layouts[0])
        level, swing, noise = np.array([metric[2:] for _, metric in layouts[0]], float).T
        angle = 2 * np.pi * (numbers % _CYCLE) / _CYCLE
        load = np.sin(angle) + 0.3 * np.sin(2 * angle + 1)
        draws = np.array([np.random.default_rng(n).normal(size=width) for n in range(start, end)])
        values = (level + np.outer(load, swing) + draws * noise) * self._factors(numbers, layouts[0])

        places: dict[Source, int] = {}
        index = np.array([[places.setdefault(source, len(places)) for source, _ in each] for each in layouts])
        ids = [source.series for source, _ in layouts[0]]
        batch = Batch(
            list(places),
            index[release_at].ravel(),
            np.repeat(self._origin + numbers * self._step, width),
            values.round(2).ravel(),
            np.tile([ids.index(series) == column for column, series in enumerate(ids)], numbers.size),
        )
        return batch[~np.isnan(batch.value)]

    def _factors(self, numbers: Integers, channels: list[tuple[Source, Metric]]) -> Floats:
        factors = np.ones((numbers.size, len(channels)))
        for turn in np.unique(numbers // _TURN).tolist():
            repeats, fault = turn // len(_FAULTS), _FAULTS[turn % len(_FAULTS)]
            age = numbers - turn * _TURN
            during = (age >= 0) & (age < fault.steps) & (turn * _TURN >= self.first + _CALM)
            full = [
                fault.factors.get(source.channel or source.name, 1)
                if fault.hits(dict(source.labels), repeats)
                else fault.elsewhere ** (source.name == "requests_per_second")
                for source, _ in channels
            ]
            factors[during] += np.outer(np.minimum((age[during] + 1) / fault.ramp, 1), np.array(full) - 1)
        return factors


def _release(numbers: Integers) -> Integers:
    """Of the service api, at each step."""
    return numbers // _ROUND * len(_DEPLOYS) + np.searchsorted(_DEPLOYS, numbers % _ROUND, "right")


def _channels(release: int) -> Iterator[tuple[Source, Metric]]:
    pods = (f"api-{blake2b(f'{release} {n}'.encode(), digest_size=3).hexdigest()}" for n in range(6))
    for service, key, names in (
        ("web", "host", [f"web-{n}" for n in range(1, 7)]),
        ("db", "host", [f"db-{n}" for n in range(1, 4)]),
        ("api", "pod", list(pods)),
    ):
        for place, name in enumerate(names):
            labels = (key, name), ("service", service), ("zone", _ZONES[place % len(_ZONES)])
            yield from ((Source(metric.name, labels, metric.channel), metric) for metric in _METRICS[service])

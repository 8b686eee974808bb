"""Many usual points, sent cheaply, for the benchmarks."""

import msgspec
import numpy as np

from streamdetect.adapters.kafka.port import Outgoing
from tests.daemon.traffic import START

POINTS_PER_MESSAGE = 500


class Feed:
    def __init__(self, site, step=10):
        self._site, self._step, self._time = site, step, START
        self._random = np.random.default_rng(0)

    def points(self, hosts):
        """The next point of each host."""
        self._time += self._step
        values = self._random.normal(100, 2, len(hosts)).round(2).tolist()
        return [
            {"series": "cpu", "labels": {"host": f"host-{host}"}, "timestamp": self._time, "value": value}
            for host, value in zip(hosts, values, strict=True)
        ]

    def send(self, hosts, steps):
        for _ in range(steps):
            points = self.points(hosts)
            arrays = (
                points[at : at + POINTS_PER_MESSAGE] for at in range(0, len(points), POINTS_PER_MESSAGE)
            )
            self._site.cluster.publish(
                Outgoing(self._site.input, None, msgspec.json.encode(a)) for a in arrays
            )

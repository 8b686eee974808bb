"""What a fleet needs, calculated from the costs of a series and of a point."""

import math
from typing import NamedTuple

from streamdetect.config import Config
from streamdetect.daemon.rows import _MOST_REMEMBERED
from streamdetect.daemon.shard import _POINTS_PER_SERIES

BUSY = 0.7  # Of a core, and of the tables that also hold series that have ended.
SERIES_PER_INSTANCE = min(250_000, round(BUSY * _MOST_REMEMBERED))
_SEGMENT = 32 << 20
_DEFAULTS = Config()


class Costs(NamedTuple):
    micros: float  # Of CPU, a point.
    memory: float  # Bytes a series.
    snapshot: float  # Bytes a series.
    point: float  # Bytes on the broker.


class Needs(NamedTuple):
    memory: float  # Bytes.
    cores: float
    instances: int
    partitions: int
    disk: float  # Bytes, of one replica.
    points_traffic: float  # Bytes a second.
    snapshot_traffic: float


def needs(series: int, step: float, costs: Costs) -> Needs:
    rate = series / step
    cores = rate * costs.micros / 1e6
    instances = max(math.ceil(cores / BUSY), math.ceil(series / SERIES_PER_INSTANCE))
    least = max(_DEFAULTS.state.partitions, series / (BUSY * _DEFAULTS.series.max_per_partition))
    partitions = instances * math.ceil(least / instances)
    interval = min(_DEFAULTS.state.snapshot_every.total_seconds(), _POINTS_PER_SERIES * step)
    snapshot, points_traffic = series * costs.snapshot, rate * costs.point
    # At its fullest: two snapshots, one more of a partition, the points since the older, and open segments.
    disk = snapshot * (2 + 1 / partitions) + 2 * interval * points_traffic + 2 * partitions * _SEGMENT
    return Needs(
        series * costs.memory, cores, instances, partitions, disk, points_traffic, snapshot / interval
    )

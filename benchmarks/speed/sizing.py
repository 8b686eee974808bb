"""How many groups and instances a fleet needs, calculated from the costs of a point."""

import math
from itertools import count

from benchmarks.speed.stage import PARTITIONS
from streamdetect.daemon.rows import _MOST_REMEMBERED
from streamdetect.inputs.formats.rows import _MOST_CACHE_BYTES

BUSY = 0.7  # Of a core, and of the intake's table of names, which also holds series that have ended.
SERIES_PER_INSTANCE = 250_000
NAME_BYTES = 3_000  # In the decoder's cache. The dearest format of the benchmarks, OTLP JSON, takes 2,700.
# A cache that overflows is emptied, and then every point costs as much as a series' first.
SERIES_PER_GROUP = min(round(BUSY * _MOST_REMEMBERED), _MOST_CACHE_BYTES // NAME_BYTES)


def layout(series: int, intake: float, scoring: float) -> tuple[int, int]:
    """The fewest groups, and the fewest instances in each. The costs are cores for the whole fleet."""

    def fits(groups: int, instances: int) -> bool:
        share = math.ceil(PARTITIONS / instances) / PARTITIONS  # The largest, which may come with the intake.
        return intake + scoring * share <= BUSY * groups and series * share <= SERIES_PER_INSTANCE * groups

    groups = next(each for each in count(math.ceil(series / SERIES_PER_GROUP)) if fits(each, PARTITIONS))
    return groups, next(each for each in count(1) if fits(groups, each))

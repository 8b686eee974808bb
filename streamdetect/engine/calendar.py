"""Local time, and maintenance windows."""

from datetime import datetime, time
from functools import lru_cache
from typing import get_args
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from streamdetect.config.rules import Maintenance, Weekday
from streamdetect.types.times import DAY, MINUTE, span_micros, to_datetime, to_micros

Times = NDArray[np.int64]

_QUARTER = 15 * MINUTE  # Clocks change on a quarter hour.
_THURSDAY = 3  # The weekday of 1970-01-01.


def local_times(times: Times, zone: str) -> Times:
    if zone == "UTC":
        return times
    quarters, places = np.unique(times // _QUARTER, return_inverse=True)
    return times + np.array([_offset(zone, quarter) for quarter in quarters.tolist()], np.int64)[places]


def zone_offset(zone: str, time: int) -> int:
    return _offset(zone, time // _QUARTER)


@lru_cache(4096)
def _offset(zone: str, quarter: int) -> int:
    offset = to_datetime(quarter * _QUARTER).astimezone(ZoneInfo(zone)).utcoffset()
    return span_micros(offset) if offset else 0


def maintenance_left(windows: tuple[Maintenance, ...], times: Times, zone: str) -> Times:
    """For each time, how much longer maintenance lasts; 0 outside it."""
    local = local_times(times, zone)
    left = np.zeros(times.size, np.int64)
    for window in windows:
        start, end = _micros(window.start), _micros(window.end)
        if isinstance(window.start, datetime):
            since, length, due = (times if window.start.tzinfo else local) - start, end - start, np.True_
        else:
            day, since = np.divmod(local - start, DAY)
            length = (end - start) % DAY or DAY
            starts_on = np.array([not window.days or name in window.days for name in get_args(Weekday)])
            due = starts_on[(day + _THURSDAY) % 7]
        left = np.maximum(left, np.where(due & (since >= 0), length - since, 0))
    return left


def _micros(moment: datetime | time) -> int:
    return to_micros(moment if isinstance(moment, datetime) else datetime.combine(to_datetime(0), moment))

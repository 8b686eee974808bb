"""The wall clock, in the unit of the points' times."""

import time


def wall_clock() -> int:
    return time.time_ns() // 1000

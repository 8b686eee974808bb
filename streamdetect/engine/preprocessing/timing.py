"""A series' timing: its usual step, and how long a silence is too long."""

import numpy as np

from streamdetect.detector.jit import Record, Records, helper, kernel
from streamdetect.detector.rows import AUTO, NEVER, insert_sorted
from streamdetect.engine.preprocessing import pauses, resends

GAPS = 16  # The step is the median of this many gaps.

TIMING = np.dtype(
    [
        ("points", "i8"),
        ("newest", "i8"),
        ("step", "i8"),
        ("heard", "i8"),  # When the newest point arrived; NEVER while silence is not being timed.
        ("timeout", "i8"),
        ("gaps", "i8", (GAPS,)),
        ("gap_count", "i8"),
        ("life", "i4"),
        ("rule", "i4"),
        ("even", "?"),  # The last run of gaps was,
        ("regular", "?"),  # and so was the one before.
        ("silent", "?"),
        ("excused", "i8"),  # Before this, we could not have heard it.
        # For `clocks`:
        ("skew", "i8"),  # From its timestamps to its steady clock.
        ("floor", "i8"),  # The newest timestamp before its clock went back a little.
        ("stray", "i8"),  # The latest timestamp that was set aside.
        ("set_aside", "i4"),  # Points in a row,
        ("agreeing", "i4"),  # and how many of them follow each other.
        ("probation", "i4"),  # Points left until its timestamps count for other series.
        ("since_left", "i4"),  # Points since
        ("left", "i8"),  # the last timestamp before a leap.
        ("clock_seen", "i8"),  # The data's clock at its last point on probation.
        # For `pauses`:
        ("pauses", "i8", (2,)),  # The two longest recent gaps, longest first.
        ("pause_ends", "i8", (2,)),
        ("routine", "i8"),  # A pause that may come at any time of day.
        ("routine_end", "i8"),
        ("last_pause", "i8"),
        ("last_pause_end", "i8"),
        ("streak", "i4"),
        ("next_start", "i4"),
        ("pause_starts", "i8", (pauses.STARTS,)),
        ("sent", resends.SENT),
    ],
    align=True,
)


@helper
def idle_limit(timing: Record, expire_after: int) -> int:
    """The silence after which a series is forgotten. Slow series get twenty steps."""
    return int(max(expire_after, 20 * timing["step"]))


@helper
def start_afresh(timing: Record) -> None:
    timing["life"] += 1
    timing["points"] = timing["gap_count"] = timing["step"] = 0
    timing["skew"] = timing["floor"] = timing["probation"] = timing["routine"] = timing["last_pause"] = 0
    timing["pauses"][:] = timing["pause_starts"][:] = 0
    timing["regular"] = timing["even"] = False


@helper
def accept(timing: Record, time: int, arrival: int, no_data: int) -> None:
    """Learn from a point that is in order."""
    gap = time - timing["newest"] if timing["points"] else 0
    if gap > 0:
        _learn_step(timing, gap)
        pauses.learn(timing, max(gap, arrival - timing["heard"]), time)
    timing["points"] += 1
    timing["newest"], timing["heard"], timing["set_aside"] = time, arrival, 0
    timing["timeout"] = timeout(timing, no_data)


@helper
def timeout(timing: Record, no_data: int) -> int:
    if no_data != AUTO:
        return no_data
    if not timing["regular"]:
        return NEVER
    return int(max(pauses.SILENT_STEPS * timing["step"], pauses.habit(timing) * 3 // 2))


@helper
def _learn_step(timing: Record, gap: int) -> None:
    gaps, held = timing["gaps"], timing["gap_count"] % GAPS
    insert_sorted(gaps, held, gap)
    timing["gap_count"] += 1
    if timing["gap_count"] < GAPS or held == GAPS - 1:
        timing["step"] = gaps[held // 2]
    if held == GAPS - 1:
        # Jitter passes; random arrivals, whose gaps spread widely, hardly ever pass twice in a row.
        even = gaps[GAPS - 3] <= 3 * gaps[2] and gaps[GAPS - 5] <= 2 * gaps[3]
        timing["regular"], timing["even"] = even and timing["even"], even


@kernel
def renew_timeouts(timings: Records, policies: Records) -> None:
    for i in range(timings.size):
        timings[i]["timeout"] = timeout(timings[i], policies[timings[i]["rule"]]["no_data"])


@kernel
def idle_limits(timings: Records, expire_after: int) -> Records:
    return np.array([idle_limit(timings[i], expire_after) for i in range(timings.size)], np.int64)

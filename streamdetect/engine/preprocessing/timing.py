"""A series' timing: its usual step, and how long a silence is too long."""

import numpy as np

from streamdetect.detector.jit import Record, Records, helper, kernel
from streamdetect.detector.rows import AUTO, NEVER, insert_sorted
from streamdetect.engine.preprocessing import pauses, resends
from streamdetect.types.times import HOUR, SECOND

GAPS = 16  # The step is the median of this many gaps.
SHORTEST_SILENCE = 30 * SECOND  # On the live clock: producers hold points back for some seconds.
BRIEF = 48  # Points. A series with fewer has next to nothing to lose.
LIFETIMES = 16  # A series that has ended is kept for so many times as long as it lived.

TIMING = np.dtype(
    [
        ("points", "i8"),
        ("newest", "i8"),
        ("step", "i8"),
        ("born", "i8"),  # Its first point, on its steady clock.
        ("heard", "i8"),  # When the newest point arrived; NEVER while silence is not being timed.
        ("timeout", "i8"),
        ("gaps", "i8", (GAPS,)),
        ("gap_count", "i8"),
        ("life", "i4"),
        ("rule", "i4"),
        ("even", "?"),  # The last run of gaps was,
        ("regular", "?"),  # and so was the one before.
        ("silent", "?"),
        ("recurs", "?"),  # It comes back after pauses that are far longer than its runs.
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
    """The silence after which even a long-lived series is forgotten. Slow series get twenty steps."""
    return int(max(expire_after, 20 * timing["step"]))


@helper
def retention(timing: Record, expire_after: int) -> int:
    """The silence after which this series is forgotten. With one point so far, it may be a slow one."""
    if timing["recurs"] or not timing["step"]:
        return idle_limit(timing, expire_after)
    least = HOUR if timing["points"] < BRIEF else 26 * HOUR  # A model must last until the next night's run.
    if timing["timeout"] < NEVER:
        least = max(least, 2 * timing["timeout"])
    lived = timing["newest"] + timing["skew"] - timing["born"]
    return idle_limit(timing, min(expire_after, max(least, LIFETIMES * lived)))


@helper
def live_timeout(timing: Record, policy: Record) -> int:
    return int(max(timing["timeout"], SHORTEST_SILENCE * (policy["no_data"] == AUTO)))


@helper
def patience(timing: Record, policy: Record) -> int:
    """The silence after which a series seems to have ended, whether or not it gets a no_data event."""
    if policy["gaps_as_zero"] or not timing["step"]:
        return NEVER
    if timing["timeout"] < NEVER:
        return live_timeout(timing, policy)
    if timing["regular"]:
        return int(max(timeout(timing, AUTO), SHORTEST_SILENCE))
    return int(max(20 * timing["step"], 2 * timing["pauses"][0], SHORTEST_SILENCE))


@helper
def start_afresh(timing: Record) -> None:
    timing["life"] += 1
    timing["points"] = timing["gap_count"] = timing["step"] = timing["born"] = 0
    timing["skew"] = timing["floor"] = timing["probation"] = timing["routine"] = timing["last_pause"] = 0
    timing["pauses"][:] = timing["pause_starts"][:] = 0
    timing["regular"] = timing["even"] = False


@helper
def accept(timing: Record, time: int, arrival: int, no_data: int) -> None:
    """Learn from a point that is in order."""
    gap = time - timing["newest"]
    if not timing["points"]:
        timing["born"] = timing["born"] or time
    elif gap > 0:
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


@helper
def soonest_due(timings: Records, expire_after: int) -> int:
    """On the data's clock, no series falls silent or expires before this."""
    due = NEVER
    for i in range(timings.size):
        timing = timings[i]
        if timing["life"]:  # Else the slot is free.
            kept = retention(timing, expire_after) if timing["step"] else NEVER
            due = min(due, timing["heard"] + min(kept, NEVER if timing["silent"] else timing["timeout"]))
    return due


@kernel
def renew_timeouts(timings: Records, policies: Records) -> None:
    for i in range(timings.size):
        timings[i]["timeout"] = timeout(timings[i], policies[timings[i]["rule"]]["no_data"])


@kernel
def silence_limits(timings: Records, slots: Records, policies: Records, expire_after: int) -> Records:
    """The `live_timeout`, `patience` and `retention` of these series, a row of each."""
    limits = np.empty((3, slots.size), np.int64)
    for i in range(slots.size):
        timing = timings[slots[i]]
        policy = policies[timing["rule"]]
        limits[0, i], limits[1, i] = live_timeout(timing, policy), patience(timing, policy)
        limits[2, i] = retention(timing, expire_after)
    return limits

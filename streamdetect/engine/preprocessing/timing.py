"""A series' timing: its usual step, which timestamps to trust, and how long a silence is too long."""

import numpy as np

from streamdetect.detector.jit import Record, Records, helper, kernel
from streamdetect.detector.rows import AUTO, NEVER, insert_sorted
from streamdetect.types.times import DAY

GAPS = 16  # The step is the median of this many gaps.
SILENT_STEPS = 5
YEAR = 366 * DAY

TIMING = np.dtype(
    [
        ("points", "i8"),
        ("newest", "i8"),
        ("before", "i8"),  # The timestamp before `newest`.
        ("stray", "i8"),  # A timestamp that was set aside, and that the next one may confirm.
        ("step", "i8"),
        ("heard", "i8"),  # When the newest point arrived; NEVER while silence is not being timed.
        ("timeout", "i8"),
        ("pauses", "i8", (2,)),  # The two longest recent gaps, longest first.
        ("pause_ends", "i8", (2,)),
        ("gaps", "i8", (GAPS,)),
        ("gap_count", "i8"),
        ("life", "i4"),
        ("rule", "i4"),
        ("even", "?"),  # The last run of gaps was,
        ("regular", "?"),  # and so was the one before.
        ("silent", "?"),
    ],
    align=True,
)

IN_ORDER, LATE, STRAY, AFRESH = range(4)


@helper
def idle_limit(timing: Record, expire_after: int) -> int:
    """The silence after which a series is forgotten. Slow series get twenty steps."""
    return int(max(expire_after, 20 * timing["step"]))


@helper
def place(timing: Record, time: int, expire_after: int) -> int:
    """Say how a timestamp fits the series."""
    if timing["points"] == 0:
        return IN_ORDER
    gap = time - timing["newest"]
    if timing["points"] == 1 and abs(gap) > YEAR and (timing["newest"] < YEAR or (gap < 0 and time > YEAR)):
        return AFRESH  # It was the first timestamp that was wrong.
    limit = idle_limit(timing, expire_after) if timing["step"] else max(expire_after, YEAR)
    if gap > limit:
        if timing["stray"] != 0 and 0 < time - timing["stray"] <= limit:
            return AFRESH
        timing["stray"] = time
        return STRAY
    if gap >= 0:
        return IN_ORDER
    leap = timing["newest"] - timing["before"]
    resumes = 0 < time - timing["before"] <= SILENT_STEPS * timing["step"]
    if resumes and leap > SILENT_STEPS * timing["step"]:
        timing["newest"] = timing["before"]  # One clock ran ahead; it must not make all later points late.
        timing["heard"] = NEVER
        return IN_ORDER
    return LATE


@helper
def start_afresh(timing: Record) -> None:
    timing["life"] += 1
    timing["points"] = timing["gap_count"] = timing["step"] = 0
    timing["pauses"][:] = 0
    timing["regular"] = timing["even"] = False


@helper
def accept(timing: Record, time: int, arrival: int, no_data: int) -> None:
    """Learn from a point that is in order."""
    gap = time - timing["newest"] if timing["points"] else 0
    if gap > 0:
        _learn_step(timing, gap)
        timing["before"] = timing["newest"]
        _learn_pause(timing, max(gap, arrival - timing["heard"]), time)
    timing["points"] += 1
    timing["newest"], timing["heard"], timing["stray"] = time, arrival, 0
    timing["timeout"] = timeout(timing, no_data)


@helper
def timeout(timing: Record, no_data: int) -> int:
    if no_data != AUTO:
        return no_data
    if not timing["regular"]:
        return NEVER
    # A pause that has come twice is a habit: nights off, or a producer that sends in bursts.
    return int(max(SILENT_STEPS * timing["step"], timing["pauses"][1] * 3 // 2))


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
def _learn_pause(timing: Record, pause: int, time: int) -> None:
    pauses, ends = timing["pauses"], timing["pause_ends"]
    if (time - ends[1]) // 20 > pauses[1]:
        pauses[1] = 0
    if (time - ends[0]) // 20 > pauses[0]:
        pauses[0], ends[0], pauses[1] = pauses[1], ends[1], 0
    if pause >= pauses[0]:
        pauses[1], ends[1] = pauses[0], ends[0]
        pauses[0], ends[0] = pause, time
    elif pause >= pauses[1] * 3 // 4:
        pauses[1], ends[1] = pause, time


@kernel
def renew_timeouts(timings: Records, policies: Records) -> None:
    for i in range(timings.size):
        timings[i]["timeout"] = timeout(timings[i], policies[timings[i]["rule"]]["no_data"])


@kernel
def idle_limits(timings: Records, expire_after: int) -> Records:
    return np.array([idle_limit(timings[i], expire_after) for i in range(timings.size)], np.int64)

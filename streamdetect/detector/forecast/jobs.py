"""Jumps that keep to the clock, such as a job or the start of office hours: due, or missing.

Each bin keeps, from each of its last three visits, the largest jump within a few bins of it. A jump that a
shorter period foresaw is left out, or an hourly job would excuse the whole day. The week also keeps the
daily jumps that failed to come, and so learns the days off. Its bins are so wide that it keeps each jump's
minute as well: trouble that comes on most Tuesday evenings is no job.
"""

import numpy as np

from streamdetect.detector.constants import (
    BETTER,
    CLIP,
    JOB_CONTRAST,
    JOB_DRIFT,
    JOB_LEEWAY,
    PUNCTUAL,
    QUICK,
    RECENT,
)
from streamdetect.detector.forecast.seasons import DAILY, FIRST_BIN, HOURLY, MOST_BINS, PERIODS, WEEKLY
from streamdetect.detector.jit import Record, Records, helper
from streamdetect.detector.numerics import from_bfloat, median, to_bfloat
from streamdetect.types.times import MINUTE

WIDEST = 2 * JOB_DRIFT * MOST_BINS[DAILY] // PERIODS[DAILY] + 1  # Bins around one.

TIMETABLE = np.dtype(
    [
        ("due", "f4"),  # The jump that may come now; 0 for none.
        ("once", "f4"),  # The largest that came now on any visit.
        ("typical", "f4"),  # Over all bins.
        ("counted", "i4"),
        ("absent", "i4"),  # Bins in a row without the jump that all their visits had.
        ("kept", "i4"),  # Jobs that came on time since one last failed to.
        ("passed", "i4"),  # Bins since the last gap.
        ("jumps", "f4", (WIDEST,)),  # The largest in each of the latest bins, newest first.
    ]
)
JOBS = np.dtype(
    [
        ("average", "f8"),  # A jump is the distance from it.
        ("excused_until", "i8"),  # After a missing start, the missing end is no news.
        ("missing", "f4"),  # The jump that has just failed to come.
        ("size", "f4"),  # Of the last job.
        ("unforeseen", "f4"),  # Share of the jumps of about that size.
        ("steady", "i8"),  # Points since the last one.
        ("lows", "f4", (3,)),  # The lowest value of today, of the earlier days of this week, and of the last.
        ("timetables", TIMETABLE, (3,)),
        ("latest_minutes", "u1", (3,)),  # Of the week's `jumps`. All minutes wrap around at 256.
        ("minutes", "u1", (MOST_BINS[WEEKLY], 3)),
    ],
    align=True,
)
VISITED = np.dtype(("i2", (sum(MOST_BINS), 3)))  # Signed jumps, as bfloat16.


@helper
def radius(season: Record, which: int) -> int:
    return int(max(1, JOB_DRIFT // season["width"])) if which == DAILY else 1


@helper
def close_bin(jobs: Record, visited: Records, season: Record, which: int, local: int, keep: bool) -> None:
    """With this bin, all is known about the one that lies a radius back."""
    table, around = jobs["timetables"][which], radius(season, which)
    jumps, latest, first = table["jumps"], jobs["latest_minutes"], 2 * around
    for back in range(2 * around - 1, -1, -1):
        first = back if _outdoes(jumps[back], jumps[first]) else first
    largest, place = jumps[first], (season["bin"] - around) % season["bins"]
    if which == WEEKLY:
        minutes = jobs["minutes"][place]
        if table["passed"] >= around and keep:
            minutes[2], minutes[1], minutes[0] = minutes[1], minutes[0], latest[first]
        latest[2], latest[1] = latest[1], latest[0]
    for back in range(2 * around, 0, -1):
        jumps[back] = jumps[back - 1]
    jumps[0] = 0.0
    table["passed"] += 1
    if table["passed"] <= around or not keep:
        return
    visits = visited[FIRST_BIN[which] + place]
    a, b, c = from_bfloat(visits[0]), from_bfloat(visits[1]), from_bfloat(visits[2])
    sure = min(abs(a), abs(b), abs(c))
    sure *= JOB_LEEWAY * sure > max(
        abs(a), abs(b), abs(c)
    )  # A job's runs are alike, unlike a restless hour's.
    absent = sure > JOB_CONTRAST * table["typical"] and JOB_CONTRAST * abs(largest) < sure
    table["absent"] = table["absent"] + 1 if absent and table["passed"] > 2 * around else 0
    if table["absent"] == around + 1 and which != WEEKLY:
        _note_missing(jobs, which, local, median(a, b, c))
    table["counted"] = min(table["counted"] + 1, RECENT * season["bins"])
    if table["counted"] > season["bins"]:  # The lesser of two visits, so that no incident counts.
        table["typical"] += (min(abs(a), abs(largest)) - table["typical"]) / (
            table["counted"] - season["bins"]
        )
    visits[2], visits[1], visits[0] = visits[1], visits[0], to_bfloat(largest)


@helper
def open_bin(jobs: Record, visited: Records, season: Record, which: int, follows: bool) -> None:
    table, visits = jobs["timetables"][which], visited[FIRST_BIN[which] + season["bin"]]
    if not follows:
        table["jumps"][:] = 0.0
        table["passed"] = table["absent"] = 0
    a, b, c = abs(from_bfloat(visits[0])), abs(from_bfloat(visits[1])), abs(from_bfloat(visits[2]))
    usual = median(a, b, c)
    if which == WEEKLY:
        x, y, z = jobs["minutes"][season["bin"]]
        usual = max(min(a, b) * _agree(x, y), min(a, c) * _agree(x, z), min(b, c) * _agree(y, z))
    table["due"], table["once"] = usual if usual > JOB_CONTRAST * table["typical"] else 0.0, max(a, b, c)


@helper
def observe(jobs: Record, value: float, off_day: float, local: int, large: float) -> bool:
    """Learn a value, and say whether it falls in a scheduled change. No job is smaller than `large`.

    `off_day` is its distance from the day's forecast.
    """
    jump, scheduled = value - jobs["average"], False
    jobs["average"] += jump if abs(jump) > large else jump / QUICK  # Or a huge jump would echo for an hour.
    for which in (HOURLY, DAILY, WEEKLY):
        table = jobs["timetables"][which]
        if (
            which == WEEKLY
            and 0 < abs(jump) - abs(off_day) < JOB_CONTRAST * jobs["timetables"][DAILY]["typical"]
        ):
            jump = off_day  # The rest is the day's slope.
        if not scheduled:
            _note(jobs, which, jump, local)
            scheduled = table["due"] > large and abs(jump) <= JOB_LEEWAY * table["due"] + large / 2
            jobs["size"] = table["due"] if scheduled else jobs["size"]
            table["kept"] += scheduled and JOB_CONTRAST * abs(jump) > table["due"] and jobs["steady"] > QUICK
    large = max(large, jobs["size"] / JOB_CONTRAST)
    if abs(jump) > large and jobs["steady"] > QUICK:  # Once for a burst.
        jobs["unforeseen"] += ((not scheduled) - jobs["unforeseen"]) / RECENT
    jobs["steady"] = 0 if abs(jump) > large else jobs["steady"] + 1
    return bool(scheduled)


@helper
def lowest_before_today(jobs: Record, value: float) -> float:
    """Learn a value, from 0. No job excuses a fall to far below all that came before."""
    lows = jobs["lows"]
    lows[0], lowest = min(lows[0], value), min(lows[1], lows[2])
    return float(lowest) if lowest < np.inf else -np.inf


@helper
def end_day(jobs: Record, ends_week: bool) -> None:
    lows = jobs["lows"]
    lows[0], lows[1] = np.inf, min(lows[0], lows[1])
    if ends_week:
        lows[1], lows[2] = np.inf, lows[1]


@helper
def largest_due(jobs: Record) -> float:
    tables = jobs["timetables"]
    return float(max(tables[HOURLY]["due"], tables[DAILY]["due"], tables[WEEKLY]["due"]))


@helper
def _note(jobs: Record, which: int, jump: float, local: int) -> None:
    jumps = jobs["timetables"][which]["jumps"]
    if _outdoes(jump, jumps[0]):
        jumps[0] = jump
        if which == WEEKLY:
            jobs["latest_minutes"][0] = local % PERIODS[WEEKLY] // MINUTE % 256


@helper
def _agree(minute: int, other: int) -> bool:
    return bool(abs((np.int64(minute) - np.int64(other) + 128) % 256 - 128) * MINUTE <= JOB_DRIFT / CLIP)


@helper
def _outdoes(later: float, first: float) -> bool:
    """A job's end is as large as its start, whose sign is the one to keep."""
    return bool(abs(later) * BETTER**2 > abs(first))


@helper
def _note_missing(jobs: Record, which: int, local: int, jump: float) -> None:
    """Much repeats for a few hours by chance, so an hourly job needs a longer record."""
    week, table = jobs["timetables"][WEEKLY], jobs["timetables"][which]
    proven, table["kept"] = table["kept"] >= (2 * RECENT if which == HOURLY else 1), 0
    day_off = which == DAILY and JOB_CONTRAST * week["due"] > abs(jump)
    if proven and not day_off and 1 - jobs["unforeseen"] > PUNCTUAL and local >= jobs["excused_until"]:
        jobs["missing"] = jump
    jobs["excused_until"] = local + PERIODS[which] // 2
    if which == DAILY:
        _note(jobs, WEEKLY, jump, local)

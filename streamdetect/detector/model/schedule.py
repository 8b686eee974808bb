"""What the clock says about the coming point: which jumps are due, and which have failed to come."""

import numpy as np

from streamdetect.detector.jit import Record, helper
from streamdetect.detector.model import seasons
from streamdetect.detector.model.seasons import AFTER, BEFORE, DAILY, HIGH, LOW, MEAN, WEEKLY

ABRUPT = 8.0  # In usual jumps.
LEEWAY = 1.5  # A scheduled jump may be this many times its usual size.
PUNCTUAL = 0.6  # The schedule is believed while it foresees this share of the abrupt jumps.
PUNCTUAL_RATE = 0.12

SCHEDULE = np.dtype(
    [
        ("recent", "f8"),  # A jump is the distance from this short average.
        ("usual_jump", "f8"),
        ("unforeseen", "f8"),  # Share of the abrupt jumps.
        ("steady", "i8"),  # Points since the last one.
        ("excused_until", "i8"),  # After a missing start, the missing end is no news.
        ("swing", "f8"),  # The rest is about the coming point.
        ("missing", "f8"),
        ("missing_low", "f8"),
        ("missing_high", "f8"),
        ("seasons", seasons.SEASON, (3,)),
    ],
    align=True,
)


@helper
def abrupt(schedule: Record, tiny: float) -> float:
    return float(ABRUPT * schedule["usual_jump"] + tiny)


@helper
def is_believed(schedule: Record) -> bool:
    return bool(1 - schedule["unforeseen"] > PUNCTUAL)


@helper
def look_ahead(schedule: Record, store: Record, local: int, disturbed_for: float, tiny: float) -> None:
    """Move the seasons on to `local`. One that an incident has gone all the way round stops learning."""
    schedule["missing"] = swing = 0.0
    for which in range(3):
        season = schedule["seasons"][which]
        if seasons.is_due(season, local):
            if season["visits"] and which != WEEKLY and not disturbed_for:
                _note_missing(schedule, which, local, abrupt(schedule, tiny))
            seasons.enter(season, store, which, local, disturbed_for < seasons.PERIODS[which])
        if season["visits"]:
            swing = max(swing, _weekly_swing(season) if which == WEEKLY else season["usual_swing"])
    schedule["swing"] = swing


@helper
def observe(schedule: Record, value: float, age: int, in_incident: bool, tiny: float) -> bool:
    """Learn a value. True if it falls in a scheduled change, such as a job or the start of office hours."""
    jump, limit = abs(value - schedule["recent"]), abrupt(schedule, tiny)
    schedule["recent"] += 0.25 * (value - schedule["recent"])
    foreseen = schedule["swing"] > limit and jump <= LEEWAY * schedule["swing"] and not in_incident
    schedule["steady"] += 1
    if jump > limit and schedule["steady"] > 3 and not in_incident and age > 16:  # Once for a burst.
        schedule["unforeseen"] += PUNCTUAL_RATE * ((not foreseen) - schedule["unforeseen"])
    schedule["steady"] *= jump <= limit
    usual = schedule["usual_jump"]
    cut_down = min(jump, 4 * usual + 0.02 * jump) if age > 16 else jump
    schedule["usual_jump"] += (cut_down - usual) / min(age + 1, 512)
    for which in range(3):
        if schedule["seasons"][which]["bins"]:
            seasons.add(schedule["seasons"][which], value, jump)
    return bool(foreseen and is_believed(schedule))


@helper
def _weekly_swing(week: Record) -> float:
    """Only a change of level counts: three Tuesdays with a spike are more likely trouble than a job."""
    return float(min(week["usual_swing"], 3 * abs(week["usual"][AFTER, MEAN] - week["usual"][BEFORE, MEAN])))


@helper
def _note_missing(schedule: Record, which: int, local: int, limit: float) -> None:
    season, week = schedule["seasons"][which], schedule["seasons"][WEEKLY]
    missing = seasons.missing_swing(season, limit)
    on_this_weekday = week["usual_swing"] if week["visits"] > 1 else week["usual_range"]
    day_off = which == DAILY and week["visits"] and on_this_weekday < 0.7 * missing
    if missing and not day_off and is_believed(schedule) and local >= schedule["excused_until"]:
        schedule["missing"] = missing
        schedule["missing_low"], schedule["missing_high"] = (
            season["usual"][BEFORE, LOW],
            season["usual"][BEFORE, HIGH],
        )
        schedule["excused_until"] = local + seasons.PERIODS[which] * 3 // 5

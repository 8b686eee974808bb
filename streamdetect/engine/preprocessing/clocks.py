"""Which timestamps to trust.

Rows run on a steady clock, which never goes back: a series' timestamps plus its `skew`. When the series' own
clock is set, only the skew changes, so the model and the open event go on.
"""

from streamdetect.detector.jit import Record, helper, subroutine
from streamdetect.engine.preprocessing.pauses import SILENT_STEPS
from streamdetect.engine.preprocessing.timing import BRIEF, idle_limit, retention
from streamdetect.types.times import DAY, MINUTE

YEAR = 366 * DAY
AGREEING = 8  # So many timestamps that do not fit the series, but follow each other, are its new clock.
PROBATION = 16  # After a leap, a series needs so many points to move the clock that times the others.
YOUNG = 32  # Points. So far, there is no model worth keeping.
LATENESS = MINUTE  # A point that is no later than this can still open an event.

IN_ORDER, LEAPT, LATE, STRAY, AFRESH, RESUMED, SET_BACK, RAN_AHEAD = range(8)


@helper
def place(timing: Record, time: int, present: int, expire_after: int) -> int:
    """Say how a timestamp fits the series. `present` is the time by the wall, or by the other series."""
    if timing["points"] == 0:
        return LEAPT
    gap, step = time - timing["newest"], timing["step"]
    if 0 <= gap <= (step * 5 // 2 if timing["regular"] else SILENT_STEPS * step):
        return IN_ORDER
    limit = idle_limit(timing, expire_after) if step else max(expire_after, YEAR)
    if _began_wrong(timing, time) or (gap > limit and present - timing["heard"] > limit):
        return AFRESH
    if _is_back(timing, time, limit):
        return RESUMED
    kept = retention(timing, expire_after)
    if kept < gap <= limit and (timing["points"] < BRIEF or present - timing["heard"] > kept):
        timing["recurs"] = True
        return AFRESH
    if 0 <= gap <= limit:
        return LEAPT if step and gap > timing["routine"] * 3 // 2 else IN_ORDER

    agreeing = _set_aside(timing, time)
    if gap < 0:
        return SET_BACK if agreeing >= AGREEING else LATE
    if timing["points"] < YOUNG:
        return AFRESH if agreeing > 1 else STRAY
    return RAN_AHEAD if agreeing >= AGREEING else STRAY


@helper
def _began_wrong(timing: Record, time: int) -> bool:
    newest = timing["newest"]
    if timing["points"] < YOUNG and newest < YEAR and time - newest > max(YEAR, 20 * timing["step"]):
        return True
    return bool(timing["points"] == 1 and newest - time > YEAR and time > YEAR)


@helper
def _is_back(timing: Record, time: int, limit: int) -> bool:
    """Whether the series has returned to a clock that it had before."""
    gap, step = time - timing["newest"], timing["step"]
    if abs(gap) > limit and abs(gap - timing["skew"]) <= limit:
        return True
    missed = timing["since_left"] + timing["set_aside"] + SILENT_STEPS
    far = abs(gap) > max(SILENT_STEPS * step, LATENESS)
    return bool(timing["probation"] and far and 0 < time - timing["left"] <= missed * step)


@helper
def _set_aside(timing: Record, time: int) -> int:
    """Returns how many of the timestamps that were set aside follow each other."""
    lead = time - timing["stray"]
    if timing["set_aside"] == 0 or lead < -SILENT_STEPS * timing["step"]:
        timing["stray"], timing["agreeing"] = time, 1
    elif lead > 0:
        timing["stray"], timing["agreeing"] = time, timing["agreeing"] + 1
    timing["set_aside"] = min(timing["set_aside"] + 1, 1000)
    return int(timing["agreeing"])


@helper
def leave(timing: Record, time: int) -> None:
    """Remember the clock that the series leaves for `time`, as it may soon be back."""
    if not timing["probation"]:
        timing["left"], timing["since_left"] = timing["newest"] if timing["points"] else time, 0
    timing["probation"] = PROBATION


@subroutine
def reset(timing: Record, time: int, policy: Record) -> None:
    """Go on by the clock that gave `time`."""
    # The points that were set aside took time too, but they must not count as zeros.
    steps = 1 if policy["gaps_as_zero"] else max(timing["set_aside"], 1)
    skew = timing["newest"] + timing["skew"] + steps * max(timing["step"], 1) - time
    timing["skew"] = skew + -skew % max(policy["interval"], 1)  # Buckets keep their edges.
    timing["floor"], timing["probation"] = (
        timing["newest"] if timing["newest"] - time <= LATENESS else time,
        0,
    )
    leave(timing, time)
    timing["newest"] = time


@helper
def decided(timing: Record) -> int:
    """The time for a message. A run of late points can pass for a new clock, but must not backdate it."""
    behind = timing["floor"] - timing["newest"]
    return int(timing["floor"] if timing["floor"] and 0 < behind <= LATENESS else timing["newest"])


@helper
def advance(progress: Record, timing: Record, time: int) -> None:
    """Move the data's clock, which times silences, to a time that two points in a row have reached."""
    if timing["probation"]:
        # While the others go on without it, a series that is far ahead of them is wrong.
        ahead = time - progress["clock"] > max(SILENT_STEPS * timing["step"], 30 * MINUTE)
        wrong = ahead and progress["anchored"] and progress["clock"] != timing["clock_seen"]
        timing["probation"] = PROBATION if wrong else timing["probation"] - 1
        timing["since_left"], timing["clock_seen"] = min(timing["since_left"] + 1, 1000), progress["clock"]
        if progress["anchored"]:
            return
    elif not progress["anchored"]:
        progress["anchored"], progress["clock"] = True, min(progress["clock"], time)
    progress["clock"] = max(progress["clock"], min(time, progress["previous"]))
    progress["previous"] = time

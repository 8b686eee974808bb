"""Which of a series' pauses are a habit, and so no outage: nights off, or a producer that sends in bursts."""

from streamdetect.detector.jit import Record, helper, subroutine
from streamdetect.types.times import DAY, HOUR, MINUTE

SILENT_STEPS = 5
STARTS = 6  # The pauses whose time of day is kept.
MEMORY = 20  # A pause is forgotten after so many times its length.
STREAK = 5  # So many pauses close together are a routine, whatever the time of day.
SAME_TIME = 65 * MINUTE  # It covers a clock change.


@helper
def learn(timing: Record, pause: int, time: int) -> None:
    """`pause` is the longer of the gap before `time` and the wait for that point."""
    if pause > SILENT_STEPS * timing["step"]:
        _learn_routine(timing, pause, time)
        if pause >= timing["pauses"][1] // 64:  # Bursts by day must not crowd out the nights.
            timing["pause_starts"][timing["next_start"]] = timing["newest"]
            timing["next_start"] = (timing["next_start"] + 1) % STARTS
    elif timing["routine"] and (time - timing["routine_end"]) // MEMORY > timing["routine"]:
        timing["routine"] = 0
    _keep_longest(timing, pause, time)


@helper
def habit(timing: Record) -> int:
    """The pause that may be expected after the newest point."""
    twice = timing["pauses"][1]
    if twice <= max(timing["routine"], SILENT_STEPS * timing["step"]):
        return int(max(timing["routine"], twice))
    slack, days = max(SAME_TIME, timing["step"] * 3 // 2), 0
    for i in range(STARTS):
        since = timing["newest"] - timing["pause_starts"][i] + slack
        days += timing["pause_starts"][i] != 0 and since >= DAY and since % DAY <= 2 * slack
    return int(twice if days >= 2 else timing["routine"])


@subroutine
def _learn_routine(timing: Record, pause: int, time: int) -> None:
    last, began = timing["last_pause"], time - pause
    found = _between_bursts(pause, began, last, timing["last_pause_end"])
    for i in range(2):  # A burst may have pauses of its own.
        found = max(found, _between_bursts(pause, began, timing["pauses"][i], timing["pause_ends"][i]))
    shorter, active = min(pause, last), began - timing["last_pause_end"]
    close = -shorter // 4 <= active <= 6 * HOUR and active // MEMORY <= shorter
    timing["streak"] = min(timing["streak"] + 1, STREAK) if close else 1
    timing["routine"] = max(timing["routine"], found, shorter if timing["streak"] == STREAK else 0)
    if pause >= timing["routine"] // 2:
        timing["routine_end"] = time
    timing["last_pause"], timing["last_pause_end"] = pause, time


@helper
def _between_bursts(pause: int, began: int, earlier: int, earlier_end: int) -> int:
    """The shorter of two pauses, if the series hardly reported between them; else 0."""
    shorter = min(pause, earlier)
    return shorter if abs(began - earlier_end) <= shorter // 4 else 0


@helper
def _keep_longest(timing: Record, pause: int, time: int) -> None:
    pauses, ends = timing["pauses"], timing["pause_ends"]
    if (time - ends[1]) // MEMORY > pauses[1]:
        pauses[1] = 0
    if (time - ends[0]) // MEMORY > pauses[0]:
        pauses[0], ends[0], pauses[1] = pauses[1], ends[1], 0
    if pause >= pauses[0]:
        pauses[1], ends[1] = pauses[0], ends[0]
        pauses[0], ends[0] = pause, time
    elif pause >= pauses[1] * 3 // 4:
        pauses[1], ends[1] = pause, time

"""Turns verdicts into events. A state machine for each series opens one, makes it critical, and closes it."""

import math

import numpy as np

from streamdetect.detector import causes
from streamdetect.detector import channels as combination
from streamdetect.detector.constants import (
    CALM_POINTS,
    CALM_TIME,
    ECHO,
    FEWEST_CALM,
    LARGE,
    LONG,
    QUICK,
    RARE,
    STAY,
)
from streamdetect.detector.jit import Record, Records, helper, kernel
from streamdetect.detector.rows import point_end
from streamdetect.types.times import DAY

QUIET, PENDING, OPEN = range(3)
NOTHING, OPENED, UPDATED, RECOVERED, NEW_NORMAL = range(5)

PEAK = np.dtype(
    [
        ("surprise", "f8"),
        ("value", "f8"),
        ("expected", "f8"),
        ("lower", "f8"),
        ("upper", "f8"),
        ("limit", "f8"),
        ("time_left", "f8"),  # Until the limit is reached; 0 for none.
        ("blame", combination.BLAME),
        ("why", causes.WHY),
        ("side", "i1"),
        ("rate", "?"),
    ],
    align=True,
)
TRACK = np.dtype(
    [
        ("start", "i8"),
        ("end", "i8"),
        ("echo", "f4"),  # Raises the threshold for a while after an event.
        ("calm", "i4"),
        ("phase", "i1"),
        ("critical", "?"),
        ("adopted", "?"),
        ("warm", "?"),
        ("restlessness", combination.RESTLESSNESS),
        ("last_away", combination.LAST_AWAY),
        ("peak", PEAK),
    ],
    align=True,
)
# One for each point. `lead` is the row of its most unusual channel.
OUTCOME = np.dtype([("lead", "i8"), ("surprise", "f8"), ("threshold", "f8"), ("open", "?")], align=True)
CHANGE = np.dtype(
    [("what", "i8"), ("row", "i8"), ("start", "i8"), ("end", "i8"), ("peak", PEAK), ("critical", "?")],
    align=True,
)


@kernel
def track(
    rows: Records,
    verdicts: Records,
    timings: Records,
    channels: Records,
    tracks: Records,
    policies: Records,
    outcomes: Records,
    changes: Records,
) -> tuple[int, int]:
    """Fill `outcomes` and `changes`, and return how many of each."""
    first = rows["first"]
    point_count = change_count = end = 0
    while end < rows.size:
        start, end = end, point_end(first, end)
        state, outcome = tracks[rows[start]["series"]], outcomes[point_count]
        policy = policies[timings[rows[start]["series"]]["rule"]]
        what = advance(state, rows, verdicts, channels, (start, end), policy, outcome)
        point_count += 1
        if what != NOTHING:
            change = changes[change_count]
            change["what"], change["row"] = what, outcome["lead"]
            change["start"], change["end"] = state["start"], state["end"]
            change["peak"], change["critical"] = state["peak"], state["critical"]
            change_count += 1
    return point_count, change_count


@helper
def advance(
    state: Record,
    rows: Records,
    verdicts: Records,
    channels: Records,
    point: tuple[int, int],
    policy: Record,
    outcome: Record,
) -> int:
    """Apply one point, given as its first row and the row after its last. Every transition is here."""
    lead, surprise, summed = combination.combine(
        state["restlessness"], rows, verdicts, channels, point, policy
    )
    row, verdict, threshold = rows[lead], verdicts[lead], policy["strictness"]
    state["warm"], state["echo"] = (
        not math.isnan(surprise),
        max(state["echo"] - ECHO * max(2 / LONG, rows[lead]["step"] / (DAY / 2)), 0.0),
    )
    bar = threshold * (1 + state["echo"] * verdict["adds"])
    outcome["lead"], outcome["surprise"], outcome["threshold"], outcome["open"] = lead, surprise, bar, False
    if state["phase"] == QUIET:
        if not surprise > bar:
            return NOTHING
        state["phase"], state["start"], state["echo"] = PENDING, row["time"], 0.0
        state["peak"]["surprise"] = state["peak"]["time_left"] = 0.0
        state["critical"] = state["adopted"] = False
        combination.acquit(rows, channels, point)

    hot, was_critical, peak = surprise > threshold, state["critical"], state["peak"]
    channels[row["channel"]]["blamed"] |= hot
    away, outage, adopted = combination.of_blamed(
        state["last_away"], rows, verdicts, channels, point, policy, state["phase"] == OPEN
    )
    state["adopted"] |= adopted
    if hot or away:
        state["end"] = row["time"]
    state["calm"] = 0 if hot or away or summed > STAY * threshold else state["calm"] + 1
    grave = surprise > RARE * threshold and _is_large(row, verdict)
    foretold = hot and verdict["time_left"] > 0 and not peak["time_left"]
    if (hot and surprise > peak["surprise"]) or foretold or (grave and not was_critical):
        _note_peak(peak, row, verdict, surprise)
        unusual = combination.blame(peak["blame"], rows, verdicts, channels, point, lead)
        if unusual > 1 and surprise > verdict["surprise"]:
            causes.put_first(peak["why"], causes.CHANNELS, float(unusual))
    state["critical"] |= grave or outage or (foretold and state["phase"] == OPEN)

    if state["phase"] == PENDING:
        if 2 * (row["time"] - state["end"]) > QUICK * row["step"]:
            state["phase"] = QUIET
        elif (hot or away) and row["time"] - state["start"] >= policy["min_duration"]:
            state["phase"], outcome["open"] = OPEN, True
            return OPENED
        return NOTHING
    if state["calm"] >= calm_points(row["step"], state["end"] - state["start"]):
        state["phase"], state["echo"] = QUIET, ECHO
        return NEW_NORMAL if state["adopted"] else RECOVERED
    outcome["open"] = True
    return UPDATED if state["critical"] and not was_critical else NOTHING


@helper
def calm_points(step: int, lasted: int) -> int:
    """CALM_TIME, unless that is too few points to judge by, or far longer than the event itself."""
    fewest, most = (
        min(CALM_POINTS, max(FEWEST_CALM, 2 * lasted / step)),
        max(CALM_POINTS, lasted / step / QUICK),
    )
    return int(max(fewest, min(CALM_TIME / step, most)))


@helper
def _is_large(row: Record, verdict: Record) -> bool:
    """Beside a series of zeros nothing has a size: there, only a change that lasts is critical."""
    expected = abs(verdict["expected"])
    distance = abs(row["value"] - verdict["expected"])
    return bool(verdict["time_left"] > 0 or (expected > 1e-30 and distance >= LARGE * expected))


@helper
def _note_peak(peak: Record, row: Record, verdict: Record, surprise: float) -> None:
    peak["surprise"], peak["value"], peak["rate"] = max(surprise, peak["surprise"]), row["value"], row["rate"]
    peak["expected"], peak["lower"], peak["upper"] = verdict["expected"], verdict["lower"], verdict["upper"]
    peak["side"], peak["limit"], peak["time_left"] = verdict["side"], row["limit"], verdict["time_left"]
    peak["why"] = verdict["why"]

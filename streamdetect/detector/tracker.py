"""Turns verdicts into events: opens an interval, raises its severity, and closes it."""

import math

import numpy as np

from streamdetect.detector import chorus
from streamdetect.detector.jit import Record, Records, helper, kernel
from streamdetect.detector.rows import calm_points, point_end

QUIET, PENDING, OPEN = range(3)
NOTHING, OPENED, UPDATED, RECOVERED, NEW_NORMAL = range(5)

CRITICAL = 2.5  # Times the threshold.

PEAK = np.dtype(
    [
        ("surprise", "f8"),
        ("value", "f8"),
        ("expected", "f8"),
        ("lower", "f8"),
        ("upper", "f8"),
        ("side", "i1"),
        ("rate", "?"),
    ],
    align=True,
)
TRACK = np.dtype(
    [
        ("start", "i8"),
        ("end", "i8"),
        ("peak", PEAK),
        ("calm", "i4"),
        ("phase", "i1"),
        ("critical", "?"),
        ("adopted", "?"),
        ("warm", "?"),
        ("chorus", chorus.CHORUS),
    ],
    align=True,
)
# One for each point. `lead` is the row of its most unusual channel.
OUTCOME = np.dtype([("lead", "i8"), ("surprise", "f8"), ("threshold", "f8"), ("open", "?")], align=True)
CHANGE = np.dtype(
    [
        ("what", "i8"),
        ("row", "i8"),
        ("row_end", "i8"),
        ("start", "i8"),
        ("end", "i8"),
        ("peak", PEAK),
        ("critical", "?"),
    ],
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
    first, ordered = rows["first"], np.empty(chorus.CHORUS_BLOCKS)
    point_count = change_count = end = 0
    while end < rows.size:
        start, end = end, point_end(first, end)
        state = tracks[rows[start]["series"]]
        policy = policies[timings[rows[start]["series"]]["rule"]]
        for i in range(start, end):
            _floor_band(channels[rows[i]["channel"]], rows[i], verdicts[i])
        lead, surprise, voices = _combine(rows, verdicts, start, end, policy)
        state["warm"] = not math.isnan(surprise)
        if end - start > 1 and state["warm"]:
            verdict, quiet = verdicts[lead], state["phase"] == QUIET
            varies = verdict["upper"] - verdict["lower"] > 1e-5 * abs(verdict["expected"]) + 1e-30
            surprise = chorus.judge(state["chorus"], surprise, varies, voices, end - start, quiet, ordered)
        hot = surprise > policy["strictness"]
        away = _blamed_are_away(state, rows, verdicts, channels, start, end, lead, hot, policy)
        what = advance(state, rows[lead], verdicts[lead], surprise, away, policy)

        outcome = outcomes[point_count]
        outcome["lead"], outcome["surprise"], outcome["threshold"] = lead, surprise, policy["strictness"]
        outcome["open"] = state["phase"] == OPEN
        point_count += 1
        if what != NOTHING:
            change = changes[change_count]
            change["what"], change["row"], change["row_end"] = what, start, end
            change["start"], change["end"] = state["start"], state["end"]
            change["peak"], change["critical"] = state["peak"], state["critical"]
            change_count += 1
    return point_count, change_count


@helper
def advance(state: Record, row: Record, verdict: Record, surprise: float, away: bool, policy: Record) -> int:
    """Apply one point. `away` keeps an interval going that the point would not have begun."""
    hot, peak = surprise > policy["strictness"], state["peak"]
    if state["phase"] == QUIET:
        if not hot:
            return NOTHING
        state["phase"], state["start"], peak["surprise"] = PENDING, row["time"], 0.0
    if hot or away:
        state["end"], state["calm"] = row["time"], 0
    else:
        state["calm"] += 1
    if hot and surprise > peak["surprise"]:
        peak["surprise"], peak["value"], peak["rate"] = surprise, row["value"], row["rate"]
        peak["expected"], peak["side"] = verdict["expected"], verdict["side"]
        peak["lower"], peak["upper"] = verdict["lower"], verdict["upper"]
    critical = peak["surprise"] > CRITICAL * policy["strictness"]

    if state["phase"] == PENDING:
        if state["calm"] > 1:
            state["phase"] = QUIET
        elif not state["calm"] and row["time"] - state["start"] >= policy["min_duration"]:
            state["phase"], state["critical"] = OPEN, critical
            return OPENED
    elif state["calm"] >= calm_points(
        row["step"], peak["surprise"], (state["end"] - state["start"]) // row["step"]
    ):
        state["phase"] = QUIET
        return NEW_NORMAL if state["adopted"] else RECOVERED
    elif critical and not state["critical"]:
        state["critical"] = True
        return UPDATED
    return NOTHING


@helper
def _floor_band(channel: Record, row: Record, verdict: Record) -> None:
    """Nobody expects a count or a latency to be negative."""
    channel["signed"] = row["value"] < 0 or (channel["signed"] and row["age"] > 0)
    if verdict["lower"] < 0 and not channel["signed"]:
        verdict["lower"] = 0.0
        verdict["expected"], verdict["upper"] = max(verdict["expected"], 0.0), max(verdict["upper"], 0.0)


@helper
def _counts(row: Record, verdict: Record, policy: Record) -> bool:
    """Whether a rule lets this deviation count."""
    least = max(policy["min_deviation"], policy["min_relative_deviation"] * abs(verdict["expected"]))
    wanted_side = policy["direction"] == 0 or policy["direction"] == verdict["side"]
    return bool(wanted_side and abs(row["value"] - verdict["expected"]) >= least)


@helper
def _combine(
    rows: Records, verdicts: Records, start: int, end: int, policy: Record
) -> tuple[int, float, float]:
    """A point's most unusual channel, its surprise, and the sum of all channels' voices."""
    lead, most, voices = start, -1.0, 0.0
    for i in range(start, end):
        if not math.isnan(verdicts[i]["surprise"]):
            surprise = verdicts[i]["surprise"] if _counts(rows[i], verdicts[i], policy) else 0.0
            voices += chorus.voice(surprise)
            if surprise > most:
                lead, most = i, surprise
    return lead, most if most >= 0 else math.nan, voices


@helper
def _blamed_are_away(
    state: Record,
    rows: Records,
    verdicts: Records,
    channels: Records,
    start: int,
    end: int,
    lead: int,
    hot: bool,
    policy: Record,
) -> bool:
    """Only a channel that has led the event can keep it open."""
    if state["phase"] == QUIET and not hot:
        return False
    away, opening = False, state["phase"] == QUIET
    state["adopted"] &= not opening
    for i in range(start, end):
        channel = channels[rows[i]["channel"]]
        channel["blamed"] = (channel["blamed"] and not opening) or (hot and i == lead)
        if channel["blamed"]:
            # An interval that is waiting out min_duration must stay on the side and at the size asked for.
            away |= verdicts[i]["away"] and (state["phase"] == OPEN or _counts(rows[i], verdicts[i], policy))
            state["adopted"] |= verdicts[i]["adopted"]
    return away

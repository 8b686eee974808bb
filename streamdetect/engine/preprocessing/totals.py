"""Adds up the members of sums, means and ratios, once for each of their steps."""

import math

import numpy as np

from streamdetect.detector.jit import Record, Records, helper, kernel
from streamdetect.engine.preprocessing import counters, extremes, kinds
from streamdetect.engine.preprocessing.clocks import LATENESS
from streamdetect.engine.preprocessing.pauses import SILENT_STEPS
from streamdetect.types.times import HOUR, MINUTE, SECOND

SUM, MEAN, RATIO = range(3)
_STEADY, _LEAVING, _JOINING = range(3)
_USUAL_STEPS = SECOND * np.array([1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600, 86_400])
_SETTLING = 2  # Steps for all members to show that one has come or gone.
_START = 2 * kinds.RISES_OF_A_COUNTER  # The most ticks for which a total waits to begin with a sure value.

MEMBER = np.dtype(
    [
        ("channel", counters.CHANNEL),
        ("value", "f8"),  # The mean of its `count` values in this tick, or else its last; NaN for none.
        ("count", "i8"),
        ("points", "i8"),
        ("step", "i8"),
        ("jitter", "i8"),
        ("heard", "i8"),  # By its total's clock, as is the next.
        ("joined", "i8"),
        ("rank", "i8"),  # Its place in its total's list, from 1 at the far end; 0 while it is in none.
        ("next", "i8"),  # One more than the next member's slot.
        ("total", "i8"),
        ("divides", "i1"),  # 1 below the line of a ratio.
    ],
    align=True,
)
TOTAL = np.dtype(
    [
        ("first", "i8"),  # One more than the first member's slot.
        ("members", "i8"),
        ("ranks", "i8"),
        ("newest", "i8"),
        ("arrival", "i8"),
        ("since", "i8"),  # When its clock began, or last leapt.
        ("strays", "i8"),  # Points in a row that were far from that clock.
        ("tick", "i8"),
        ("end", "i8"),  # Of the present tick.
        ("ticks", "i8"),
        ("given", "i8"),
        ("level", "f8"),  # Where it has lately been,
        ("noise", "f8"),  # and how far from that.
        ("steady", "f8"),  # What the steady members alone gave at the last tick.
        ("method", "i1"),
        (
            "of_hits",
            "?",
        ),  # Its members send a point for each thing that happens, and are counted by the minute.
        ("of_rates", "i1", (2,)),  # Above and below the line.
    ],
    align=True,
)
RESULT = np.dtype([("origin", "i8"), ("total", "i8"), ("time", "i8"), ("value", "f8")])


@kernel
def add_up(
    slots: Records, times: Records, readings: Records, members: Records, totals: Records, out: Records
) -> int:
    """Give each reading to the member in `slots`. Fill `out` with the ticks that end, and count them."""
    count, sums = 0, np.zeros((3, 2))
    for i in range(slots.size):
        member, time = members[slots[i]], times[i]
        total = totals[member["total"]]
        if not math.isfinite(readings[i]):
            continue
        if _is_on_time(total, time):
            if total["tick"] and time >= total["end"]:
                value = _close_tick(total, members, sums)
                if math.isfinite(value):
                    result = out[count]
                    result["origin"], result["total"] = i, member["total"]
                    result["time"], result["value"] = total["end"], value
                    count += 1
                total["end"] = time - time % total["tick"] + total["tick"]
            total["newest"] = max(total["newest"], time)
        if not member["rank"]:
            _link(total, member, slots[i])
        if total["of_hits"]:
            _count_hit(total, member, readings[i])
        else:
            _take(total, member, time, readings[i])
    return count


@helper
def _is_on_time(total: Record, time: int) -> bool:
    """A total follows a leap of the clock only when all its members have made it."""
    is_near = abs(time - total["newest"]) <= max(LATENESS, 3 * total["tick"]) or not total["tick"]
    total["strays"] = 0 if is_near else total["strays"] + 1
    if not total["members"] or not total["tick"] or total["strays"] > _SETTLING * total["members"]:
        total["newest"], total["since"], total["strays"] = time, time, 0
        total["end"] = time - time % max(total["tick"], 1) + total["tick"]
    return bool(is_near)


@helper
def _link(total: Record, member: Record, slot: int) -> None:
    total["members"], total["ranks"] = total["members"] + 1, total["ranks"] + 1
    member["next"], total["first"], member["rank"] = total["first"], slot + 1, total["ranks"]
    member["points"] = member["step"] = member["jitter"] = member["count"] = 0
    member["value"] = np.nan


@helper
def _take(total: Record, member: Record, time: int, reading: float) -> None:
    channel, gap = member["channel"], time - member["channel"]["time"]
    if not member["points"]:
        counters.begin(channel, 1, reading)
        if channel["kind"] in (counters.LIKELY_COUNTER, counters.LIKELY_GAUGE) and total["given"]:
            of_rates = total["of_rates"][member["divides"]]
            channel["kind"] = counters.LIKELY_COUNTER if of_rates else counters.LIKELY_GAUGE
    elif -LATENESS <= gap <= 0:
        return
    else:
        if kinds.reconsider(channel, reading) in (kinds.CHANGED, kinds.STOOD):
            member["value"], member["count"] = np.nan, 0
        if gap > _absence(member):
            member["value"], member["count"] = np.nan, 0
        if gap > 0:
            seen = min(gap, 2 * member["step"]) if member["step"] else gap
            member["step"] += (seen - member["step"]) // min(member["points"], 8)
            member["jitter"] += (min(abs(seen - member["step"]), member["step"] // 8) - member["jitter"]) // 8
    member["points"], member["heard"] = member["points"] + 1, total["newest"]
    if not total["tick"] and member["points"] > 3:
        total["tick"] = _rounded(member["step"])
        total["end"] = total["newest"] - total["newest"] % total["tick"] + total["tick"]
    value = extremes.compress(counters.convert(channel, time, reading, _absence(member)))
    if not math.isnan(value):  # Over a reset, the last rate holds.
        if math.isnan(member["value"]):
            member["joined"] = total["newest"]
        member["count"] += 1
        mean = member["value"] + (value - member["value"]) / member["count"]
        member["value"] = mean if member["count"] > 1 else value


@helper
def _count_hit(total: Record, member: Record, reading: float) -> None:
    member["value"] = extremes.compress(reading) + (member["value"] if member["count"] else 0.0)
    member["count"], member["heard"] = member["count"] + 1, total["newest"]
    if not total["tick"]:
        total["tick"], total["end"] = MINUTE, total["newest"] - total["newest"] % MINUTE + MINUTE


@helper
def _absence(member: Record) -> int:
    """The silence after which a member no longer counts."""
    return int(max(SILENT_STEPS * member["step"], LATENESS))


@helper
def _rounded(step: int) -> int:
    for usual in _USUAL_STEPS:
        if abs(step - usual) < usual // 7:
            return int(usual)
    return max(step, 1)


@helper
def _close_tick(total: Record, members: Records, sums: Records) -> float:
    """The value of the tick that ends, or NaN."""
    _unlink_ended(total, members)
    for group in range(3):
        sums[group, 0] = sums[group, 1] = 0.0
    place, unknown, largest, steps, timed, in_doubt = total["first"], 0, 0.0, 0, 0, False
    while place:
        member = members[place - 1]
        if total["of_hits"] and not member["count"]:
            member["value"] = 0.0
        place, member["count"] = member["next"], 0
        step, waited = member["step"] or total["tick"], total["end"] - member["heard"]
        if abs(waited) > max(_absence(member), 2 * total["tick"]):
            continue
        steps, timed, in_doubt = steps + step, timed + 1, in_doubt or _kind_is_in_doubt(member)
        if math.isnan(member["value"]):
            unknown += 1
            continue
        is_new = total["end"] - member["joined"] <= _SETTLING * step
        is_overdue = waited > max(step, total["tick"]) + 3 * member["jitter"]
        group = _LEAVING if is_overdue else _JOINING if is_new else _STEADY
        group = _STEADY if total["of_hits"] else group
        sums[group, member["divides"]] += member["value"]
        sums[group, 1] += total["method"] == MEAN
        largest = max(largest, member["value"])
        if group == _STEADY:
            total["of_rates"][member["divides"]] = counters.is_rate(member["channel"])
    if total["method"] == SUM:  # A counter with no rate yet may have taken its part of the load already.
        sums[_JOINING, 0] += unknown * largest
    step = steps // max(timed, 1)
    if timed and not 2 * step < 3 * total["tick"] < 5 * step:
        total["tick"] = _rounded(step)
    total["ticks"] += 1
    is_early = total["end"] - total["since"] <= _SETTLING * step or timed == unknown
    if is_early or (in_doubt and not total["given"] and total["ticks"] < _START):
        return np.nan
    return _likeliest(total, sums)


@helper
def _unlink_ended(total: Record, members: Records) -> None:
    place, before = total["first"], 0
    while place:
        member = members[place - 1]
        if abs(total["end"] - member["heard"]) <= max(HOUR, 20 * member["step"]):
            before = place
        else:
            member["rank"], total["members"] = 0, total["members"] - 1
            if before:
                members[before - 1]["next"] = member["next"]
            else:
                total["first"] = member["next"]
        place = member["next"]


@helper
def _kind_is_in_doubt(member: Record) -> bool:
    channel = member["channel"]
    if channel["kind"] == counters.LIKELY_GAUGE:
        return bool(2 * channel["rises"] > member["points"])
    is_guess = channel["kind"] == counters.LIKELY_COUNTER and channel["doubt"] == counters.OFTEN_A_GAUGE
    return bool(is_guess and member["points"] < 2 * kinds.STANDING)


@helper
def _likeliest(total: Record, sums: Records) -> float:
    """Members that are just joining or are overdue count for as much as keeps the total where it was."""
    low, high, steady = math.inf, -math.inf, np.nan
    for choice in range(4):
        leaving, joining = choice & 1, choice >> 1
        above = sums[_STEADY, 0] + leaving * sums[_LEAVING, 0] + joining * sums[_JOINING, 0]
        below = sums[_STEADY, 1] + leaving * sums[_LEAVING, 1] + joining * sums[_JOINING, 1]
        if total["method"] == SUM or below:
            value = above if total["method"] == SUM else above / below
            low, high, steady = min(low, value), max(high, value), steady if choice else value
    if low > high or (low < high and not total["given"] and total["ticks"] < _START):
        return np.nan
    if not total["given"]:
        total["level"], total["steady"] = (low + high) / 2, steady
    # With the steady members' noise, or a long rollout would look like a sensor that is stuck.
    moved, noise = steady - total["steady"], total["noise"]
    value = min(
        max(total["level"] + (min(max(moved, -noise), noise) if math.isfinite(moved) else 0), low), high
    )
    distance = abs(value - total["level"])
    if low == high:
        total["noise"] += (min(distance, 3 * noise or distance) - noise) / min(total["given"] + 1, 16)
    total["level"] = value if distance > 4 * noise else total["level"] + (value - total["level"]) / 3
    total["steady"], total["given"] = steady, total["given"] + 1
    return float(value)

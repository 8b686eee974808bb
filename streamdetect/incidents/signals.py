"""The work on each point: how much it weighs as evidence, and at what level its channel runs."""

import math

import numpy as np

from streamdetect.detector.jit import Record, Records, helper, kernel

LEAST_WEIGHT = 0.3125  # Plain noise reaches it on about one point in a hundred.
HOLD = 4  # Points for which a weight counts, as the series of one fault seldom move on the very same point.
LONG_HOLD = 16  # The same once a deviation has lasted so long, which saves reports.
LEVEL_EVERY = 32  # Points between two reports of a level.
YOUNG_AGES = (0, 3, 5, 7, 11, 15, 23, 31, 47)  # A new channel reports its level at these.
_DRIFT = 2.5  # In standard deviations of a short average of residuals: where weak evidence begins.
_NOVEL = 3.0  # The weight of a level that is twice the width of its past range outside that.
_FAR_POINTS = 8  # A large distance counts twice once it has lasted so long, and later three times.
_HALF_DAY = 12 * 3600 * 1_000_000
_CLIP = 6.0  # In standard deviations, so that one spike is no drift.

SERIES = np.dtype(
    [
        ("key", "i8"),  # The hash of its id; 0 in a free slot.
        ("heard", "i8"),  # How many points the engine had scored after its last one.
        ("since", "i8"),  # When the present deviation began.
        ("event", "u8"),  # The id of its open anomaly event.
        ("muted", "i8"),  # Its first point after this time begins afresh; 0 for none.
        ("drift", "f4"),  # A short average of residuals,
        ("variance", "f4"),  # and the usual square of that.
        ("zeros", "f4"),  # The share of its usual values that are 0.
        ("jumped", "f4"),  # Its largest move from its level in the present deviation.
        ("far", "i4"),  # Points in a row at over three times the band.
        ("lasting", "f4"),
        ("sent_lasting", "f4"),
        ("held", "f4"),  # The weight last reported,
        ("left", "i4"),  # and the points for which it still counts.
        ("points", "i4"),
        ("run", "i4"),  # Points since the deviation began.
        ("open", "?"),
        ("over", "?"),
        ("critical", "?"),
        ("untold", "?"),  # Its no_data was left out of the evidence, so its end is too.
    ],
    align=True,
)
CHANNEL = np.dtype(
    [
        ("level", "f8"),  # A short average of the values,
        ("spread", "f8"),  # and their mean distance from it.
        ("sum", "f8"),  # Since the last report of the level.
        ("lows", "f8", (3,)),  # The level's range in this half day, the one before, and all earlier ones.
        ("highs", "f8", (3,)),
        ("half_day_end", "i8"),
        ("half_days", "i4"),
        ("summed", "i4"),
        ("points", "i4"),
    ],
    align=True,
)

# How a row compares with its channel's past.
PAST = np.dtype(
    [
        ("jump", "f8"),  # From the level.
        (
            "novelty",
            "f8",
        ),  # From the middle of the past range, if the level has left that far behind; else 0.
        ("familiar", "?"),  # It is within that range, or nearly.
    ],
    align=True,
)


@kernel
def weigh(
    rows: Records,
    verdicts: Records,
    outcomes: Records,
    timings: Records,
    policies: Records,
    states: Records,
    pasts: Records,
    likes: Records,
    scored: int,
    reports: Records,
) -> int:
    """Report the points that change a series' weight, and return how many. `reports` must be zeroed.

    `likes` is below 0 for a row that is like something fine, and above for one that is like something real.
    """
    count = 0
    for i in range(outcomes.size):
        outcome = outcomes[i]
        row, verdict = rows[outcome["lead"]], verdicts[outcome["lead"]]
        state = states[row["series"]]
        state["heard"] = scored
        if math.isnan(outcome["surprise"]):
            continue
        if state["muted"] != 0 and row["decided"] > state["muted"]:
            state["muted"], state["open"] = 0, False
            state["run"] = state["left"] = state["far"] = 0
            state["lasting"] = state["sent_lasting"] = state["held"] = state["drift"] = 0.0
        like = likes[outcome["lead"]]
        policy, past = policies[timings[row["series"]]["rule"]], pasts[outcome["lead"]]
        weight, size = _weight(state, row, verdict, outcome, policy)
        side = 1 if row["value"] >= verdict["expected"] else -1
        state["jumped"] = max(state["jumped"] * (state["run"] > 0), past["jump"] * side)
        familiar = past["familiar"] and like <= 0
        if familiar and 1.5 * state["jumped"] < abs(row["value"] - verdict["expected"]):
            weight = min(weight, 1.0)  # The series goes on as it often has; it is the forecast that has left.
        if familiar and state["run"] == LONG_HOLD:
            weight = 0.0  # It has had its time to page.
        novelty = past["novelty"]
        # The forecast follows a slow leak, so only the level itself shows it.
        novel = novelty != 0 and like >= 0 and _is_wanted(policy, row["value"], row["value"] - novelty)
        weight = max(weight, _NOVEL / math.sqrt(policy["strictness"])) if novel else weight
        if weight < LEAST_WEIGHT or like < 0 or (policy["min_duration"] > 0 and not outcome["open"]):
            weight = 0.0
        # Sixteenths add up exactly, in any order.
        if _is_news(state, row, math.floor(16 * weight) / 16, outcome["open"]):
            report = reports[count]
            _describe(report, state, row, verdict)
            report["size"], report["score"], report["novel"] = size, 1 - 2.0 ** -outcome["surprise"], novel
            report["real"] = like > 0
            if novel and not outcome["open"]:
                report["expected"] = report["lower"] = report["upper"] = row["value"] - novelty
            count += 1
    return count


@helper
def _weight(
    state: Record, row: Record, verdict: Record, outcome: Record, policy: Record
) -> tuple[float, float]:
    """The weight, and the distance from the expected value in standard deviations.

    Three things add up: the detector's surprise, the distance, and a drift too small for either.
    """
    value, expected = row["value"], verdict["expected"]
    distance = 0.0 if math.isnan(expected) else abs(value - expected)
    side = 1 if value >= expected else -1
    residual = size = 0.0
    if distance > 0:
        above, below = verdict["upper"] - expected, expected - verdict["lower"]  # Three deviations each.
        residual = side * min(3 * distance / max(above, below, 1e-300), _CLIP)  # One side may end at 0.
        # A series that hardly ever moves is not far out for having moved by a hundredth.
        size = 3 * distance / ((above if side > 0 else below) + 0.03 * max(abs(value), abs(expected)))

    state["points"] = min(state["points"] + 1, 1024)
    state["drift"] += (residual - state["drift"]) / HOLD + 1e-20
    share = 1 / state["points"]
    usual = state["variance"] + 1 / 64 + 8 * share  # The last term is doubt of a short past.
    drifts = state["drift"] ** 2 > _DRIFT**2 * usual and abs(residual) > 0.5
    drift = side * state["drift"] / math.sqrt(usual) if drifts else 0.0
    state["variance"] += (min(state["drift"] ** 2, 9 * usual) + 1e-20 - state["variance"]) * share

    state["far"] = min(state["far"] + 1, 2 * _FAR_POINTS) if size > 9 else 0
    if not state["run"] or size < 3:
        state["zeros"] += ((value == 0) + 1e-20 - state["zeros"]) * share

    surprise = outcome["surprise"] / policy["strictness"]
    weight = min(math.sqrt(surprise), 3.0) if surprise > 0.2 else 0.0
    if 100 * distance < abs(expected):  # Too small to matter, unless it is the shape that is wrong.
        return weight / 4 if verdict["side"] else weight, size
    if state["zeros"] > 0.5:  # Beside a series of zeros nothing has a size.
        return weight, min(size, 3.0)
    if (drift > _DRIFT or size > 3) and _is_wanted(policy, value, expected):
        weak = LEAST_WEIGHT + min(drift - _DRIFT, 4.0) / 4 if drift > _DRIFT else 0.0
        far = math.log(max(size / 3, 1.0)) / 2 * (1 + state["far"] / _FAR_POINTS)
        weight += (weak + far) / math.sqrt(policy["strictness"])
    return weight, size


@helper
def _is_wanted(policy: Record, value: float, expected: float) -> bool:
    """By the series' rule."""
    least = max(policy["min_deviation"], policy["min_relative_deviation"] * abs(expected))
    return bool(abs(value - expected) >= least and policy["direction"] * (value - expected) >= 0)


@helper
def _is_news(state: Record, row: Record, weight: float, is_open: bool) -> bool:
    state["lasting"] = max(state["lasting"] * (1 - 1 / 64) + weight - 1, 0.0)
    state["left"] = max(state["left"] - 1, 0)
    opens, state["open"] = is_open and not state["open"], is_open
    if not (weight or is_open or state["left"]):
        state["run"], state["held"], state["sent_lasting"] = 0, 0.0, 0.0
        return False
    if state["run"] == 0:
        state["since"] = row["time"]
    state["run"] = min(state["run"] + 1, LONG_HOLD)
    grows = weight > 1.25 * state["held"] or state["lasting"] > 1.25 * state["sent_lasting"] + 2
    ends = state["held"] > 1.5 and weight < state["held"] / 3 and not state["over"]
    if grows or opens or not state["left"]:
        state["held"] = max(weight, state["held"] if state["left"] else 0.0)
        state["left"] = LONG_HOLD if state["run"] == LONG_HOLD else HOLD
        state["sent_lasting"], state["over"] = state["lasting"], weight == 0
        return True
    if ends:
        state["left"], state["over"] = min(state["left"], HOLD), True
    return bool(ends)


@helper
def _describe(report: Record, state: Record, row: Record, verdict: Record) -> None:
    _identify(report, state, row)
    report["lasted"], report["hold"] = row["time"] - state["since"], state["left"]
    report["weight"], report["lasting"], report["over"] = state["held"], state["lasting"], state["over"]
    report["value"], report["expected"] = row["value"], verdict["expected"]
    report["lower"], report["upper"] = verdict["lower"], verdict["upper"]
    report["time_left"], report["open"] = verdict["time_left"], state["open"]
    if state["open"]:
        report["event"], report["critical"] = state["event"], state["critical"]


@helper
def _identify(report: Record, state: Record, row: Record) -> None:
    report["time"], report["key"], report["step"] = row["decided"], state["key"], row["step"]
    report["source"], report["age"] = row["channel"], row["age"]
    report["rate"], report["limit"] = row["rate"], row["limit"]


@kernel
def follow_levels(
    rows: Records, states: Records, channels: Records, cutoff: int, pasts: Records, reports: Records
) -> int:
    """Report the levels of young channels, and now and then of series whose key is below `cutoff`."""
    count = 0
    for i in range(rows.size):
        row = rows[i]
        channel, state, age = channels[row["channel"]], states[row["series"]], row["age"]
        channel["points"] = min(channel["points"] + 1, LONG_HOLD) if age else 1
        jump = row["value"] - channel["level"] if channel["points"] > 1 else 0.0
        channel["level"] = row["value"] - jump + jump / channel["points"] + 1e-200
        channel["spread"] += (abs(jump) + 1e-200 - channel["spread"]) / max(channel["points"] - 1, 1)
        channel["sum"], channel["summed"] = channel["sum"] + row["value"], channel["summed"] + 1
        pasts[i]["jump"] = jump
        _compare(channel, row, pasts[i])
        young = age <= YOUNG_AGES[-1]
        if not (
            age in YOUNG_AGES if young else channel["points"] == 1 or (age + state["key"]) % LEVEL_EVERY == 0
        ):
            continue
        if young or state["key"] < cutoff:
            report = reports[count]
            _identify(report, state, row)
            report["value"] = channel["sum"] / channel["summed"]
            report["level"], report["spread"] = channel["level"], channel["spread"]
            count += 1
        channel["sum"], channel["summed"] = 0.0, 0
    return count


@helper
def _compare(channel: Record, row: Record, past: Record) -> None:
    """Place a value in the range of its channel's past levels.

    The range ends up to a day ago and spans at least one, so steady growth is within its width of it.
    """
    lows, highs, level = channel["lows"], channel["highs"], channel["level"]
    if channel["points"] < LONG_HOLD:
        channel["half_days"], channel["half_day_end"] = 0, row["time"] + _HALF_DAY
        lows[:], highs[:] = level, level
    elif row["time"] >= channel["half_day_end"]:
        channel["half_days"], channel["half_day_end"] = channel["half_days"] + 1, row["time"] + _HALF_DAY
        fading = (highs[2] - lows[2]) / 32
        lows[2], highs[2] = min(lows[2] + fading, lows[1]), max(highs[2] - fading, highs[1])
        lows[1], highs[1], lows[0], highs[0] = lows[0], highs[0], level, level
    lows[0], highs[0] = min(lows[0], level), max(highs[0], level)
    middle = (lows[2] + highs[2]) / 2
    far = 2.5 * (highs[2] - lows[2]) + 0.05 * abs(middle) + 1e-100
    distance = row["value"] - middle
    novel = channel["half_days"] >= 3 and abs(level - middle) > far and abs(distance) > far
    past["novelty"] = distance if novel else 0.0
    past["familiar"] = channel["half_days"] >= 3 and abs(distance) < 0.75 * (highs[2] - lows[2])

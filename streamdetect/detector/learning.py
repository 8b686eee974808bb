"""What a model learns from a point: nothing in a shift, a new normal after one, and a refit when due."""

import math

from streamdetect.detector import evidence, features, forest, peaks, shift, zeros
from streamdetect.detector.constants import (
    BETTER,
    CLIP,
    FLOOR,
    LONG,
    OUTAGE,
    QUICK,
    RECENT,
    RESOLUTION,
    SETTLING,
    SHIFT,
    WARM_UP,
)
from streamdetect.detector.features import STEP
from streamdetect.detector.forecast import cycle, forecaster, limit, lines, noise
from streamdetect.detector.forecast.seasons import WEEKLY
from streamdetect.detector.jit import Record, Records, helper, subroutine
from streamdetect.detector.rows import NEVER

UNBORN = NEVER  # As `born`: the next row begins a new model.


@helper
def follow_limit(model: Record, row: Record, floor: float) -> tuple[float, bool]:
    """The time until the limit, and whether a clean-up has just made the model start over."""
    approach, anchor = model["forecaster"]["approach"], model["forecaster"]["anchor"]
    if math.isnan(row["limit"]):
        approach["side"] = 0  # A reload may have lifted it.
        return math.inf, False
    value = row["value"] - anchor
    left = limit.time_left(approach, value, row["limit"] - anchor, row["step"], floor, row["limit_side"])
    cleaned_up = approach["behind"] >= QUICK and not (approach["side"] or model["shift"]["points"])
    if cleaned_up:
        start_over(model, value)
        approach["behind"], model["forecaster"]["lines"][lines.TREND]["slope"] = 0, 0.0
        model["shift"]["restless"] = model["shift"]["residual"] = 0.0
    return left, bool(cleaned_up)


@helper
def follow_zeros(model: Record, row: Record, residual: float) -> bool:
    """True if the series has just fallen to 0 and stopped. `zeros` itself learns those that come daily."""
    residual *= not model["forecaster"]["jobs"]["timetables"][WEEKLY]["due"]
    state, age = model["zeros"], row["age"] - model["born"]
    stopped = zeros.has_stopped(state, row["value"], residual, age, row["step"])
    return bool(stopped and row["value"] == 0 and not model["shift"]["signed"] and state["count"] <= RECENT)


@helper
def shift_begins(model: Record, age: int, scheduled: bool, shared: Record) -> bool:
    if age < WARM_UP or scheduled or model["forecaster"]["approach"]["side"]:
        return False
    # A young trend or season that is off may be bending in a cycle not yet found, unless the values leap.
    if age < 2 * LONG and not (
        lines.TREND < model["forecaster"]["chosen"] < lines.DAY
        or evidence.is_white(model["history"])
        or abs(shared["features"][STEP]) > SHIFT * peaks.either_side(model["peaks"], peaks.THIRD, STEP)
    ):
        return bool(model["history"]["stuckness"] > 1)
    odd_noise = model["history"]["stuckness"] > 1 or model["shift"]["restless"] > CLIP
    return bool(odd_noise or shift.begins(model["shift"], shared["features"], model["peaks"]))


@helper
def end_shift(model: Record, value: float) -> None:
    state = model["shift"]
    state["points"], model["averages"] = 0, state["averages"]
    averages = model["averages"]
    averages["quick"] = averages["recent"] = value
    averages["residual_quick"] = averages["residual_window"] = averages["seasonal"] = 0.0
    model["peaks"]["filled"] = model["peaks"]["length"]


@helper
def follow_shift(model: Record, row: Record, value: float, begins: bool, back: bool, verdict: Record) -> None:
    state, ahead, age = model["shift"], model["forecaster"], row["age"] - model["born"]
    if state["settling"] and shift.has_collapsed(
        state, row["value"] * math.sqrt(OUTAGE), ahead["anchor"] + ahead["expected"], ahead["deviation"]
    ):
        state["settling"], begins = 0, True
    if state["settling"]:
        state["settling"] -= 1
        verdict["away"], verdict["adopted"] = True, not state["settling"]
        return
    if not state["points"]:
        if not begins:
            shift.note_sign(state, row["value"])
            return
        state["since"], state["averages"], state["outage"] = row["time"], model["averages"], False
    was_high = state["outage"] and state["value"] > state["expected"]
    if was_high and shift.has_collapsed(state, row["value"], state["expected"], ahead["deviation"]):
        state["since"], state["value"] = row["time"], row["value"]  # From one outage into the other.
    shift.advance(state, ahead, value, back)
    verdict["away"], verdict["outage"] = verdict["time_left"] > 0 or not back, state["outage"] and not back
    if shift.has_ended(state):
        end_shift(model, value)
    elif shift.has_lasted(state, row, age):
        _adopt(model, row, value, verdict)


@subroutine
def _adopt(model: Record, row: Record, value: float, verdict: Record) -> None:
    state, ahead = model["shift"], model["forecaster"]
    moved = value - ahead["expected"]
    clear = abs(moved) > 2 * CLIP * ahead["deviation"]
    state["adopted"], state["reversible"] = moved, int(CLIP * state["points"]) if clear else 0
    state["points"], state["settling"], model["averages"]["steps"] = 0, SETTLING, 0
    state["variance"] = ahead["lines"][ahead["chosen"]]["variance"]
    state["restless"], ahead["noise"]["accepted"] = 0.0, True
    model["peaks"]["filled"] = model["peaks"]["length"]
    start_over(model, value)
    for which in range(lines.COUNT):
        ahead["lines"][which]["judged"] = 0
    if _is_adrift(model, row):
        model["born"], verdict["adopted"] = UNBORN, True


@helper
def _is_adrift(model: Record, row: Record) -> bool:
    """Whether the values are so far from the anchor that float32 loses them, or a new normal's noise."""
    ahead, averages = model["forecaster"], model["averages"]
    level = max(abs(row["value"]), abs(ahead["anchor"] + averages["quick"]))
    detail = FLOOR**2 * level if row["value"] else math.inf
    if model["shift"]["settling"] and not ahead["noise"]["ties"]:
        detail = min(detail, averages["steps_recent"] / RECENT)
    return bool(detail < RESOLUTION * abs(row["value"] - ahead["anchor"]))


@subroutine
def start_over(model: Record, value: float) -> None:
    features.rest(model["averages"], value)
    forecaster.start_over(model["forecaster"], value)


@helper
def learn(
    model: Record, row: Record, value: float, residual: float, floor: float, scheduled: bool, shared: Record
) -> None:
    ahead, usual, state = model["forecaster"], model["peaks"], model["shift"]
    shift.note(state, 0.0 if scheduled else residual)
    forecaster.observe(ahead, value, row["step"])
    if state["points"]:
        plausible = state["points"] <= RECENT and abs(value - usual["centre"]) < peaks.level_range(usual)
        forecaster.hold(ahead, value, plausible, evidence.is_white(model["history"]))
        return
    if not (scheduled or state["settling"]):
        age = row["age"] - model["born"]
        noise.learn(
            ahead["noise"],
            ahead["anchor"] + ahead["expected"],
            row["local"],
            row["step"],
            age,
            residual,
            state["signed"] or state["negatives"] > FLOOR**2,  # Such noise does not shrink towards 0.
        )
    widest = (
        math.inf if state["settling"] else max(peaks.level_range(usual), CLIP * ahead["deviation"]) + floor
    )
    forecaster.learn(ahead, value, row, floor, widest, scheduled)
    if usual["filled"] >= (min(usual["length"], RECENT) if state["settling"] else usual["length"]):
        gain = ahead["lines"][lines.TREND]["error"] / (ahead["lines"][ahead["chosen"]]["error"] + floor)
        if min(gain, RECENT) > SHIFT * max(model["gain"], BETTER):  # A pattern has come into use.
            model["gain"], model["history"]["judged"] = gain, 0
            peaks.forget_residuals(usual)
        peaks.close_block(usual, row["time"], row["step"], row["age"] - model["born"])
        peaks.rank(usual, forecaster.resolution(ahead, ahead["expected"]), shared["highest"])


@helper
def is_due(model: Record, row: Record) -> bool:
    return bool(0 < model["next_refit"] <= row["age"] - model["born"] and not model["shift"]["points"])


@subroutine
def refit(model: Record, trees: Records, row: Record, shared: Record) -> None:
    """A young model is refitted whenever it has grown by a quarter."""
    ahead, age, every = model["forecaster"], row["age"] - model["born"], shared["refit_every"]
    ring = ahead["ring"]
    lag = cycle.find_lag(ring, shared["values"], shared["distances"])
    if lag and not ring["lag"]:
        lines.forget(ahead["lines"][lines.CYCLE])
    ring["lag"] = lag
    forecaster.fit_seasons(ahead, row)
    regrow(model, trees, shared)
    model["next_refit"] = age + min(every - (age + model["stagger"]) % every, age // 4)
    shared["refits"] += 1
    if not model["shift"]["settling"] and _is_adrift(model, row):
        model["born"] = UNBORN  # Its first values were junk.


@subroutine
def regrow(model: Record, trees: Records, shared: Record) -> None:
    tiny = forecaster.resolution(model["forecaster"], model["previous"])
    forest.refit(trees, model["sample"], shared["sample_frac"], tiny, shared)

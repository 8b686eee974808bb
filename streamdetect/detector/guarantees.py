"""The few plain rules beside the classifier, for what must hold whatever it has learned."""

import math

from streamdetect.detector import evidence, learning, peaks, zeros
from streamdetect.detector.constants import (
    BAND,
    BETTER,
    CLIP,
    FLOOR,
    LIGHT_TAILS,
    LIMIT_HORIZON,
    LONG,
    OUTAGE,
    QUICK,
    RARE,
    RECENT,
    WHITE,
)
from streamdetect.detector.features import RESIDUAL
from streamdetect.detector.forecast import limit, lines, partner
from streamdetect.detector.forecast.seasons import WEEKLY
from streamdetect.detector.jit import Record, helper


@helper
def plain_noise(model: Record, residual: float, verdict: Record) -> None:
    """In white noise, a run well outside the band is an event, unless such runs are a habit.

    If its tails are light too, so is one point at twice the band, and one that chance could give is none.
    """
    history, shift, size = model["history"], model["shift"], abs(residual)
    if history["judged"] < LONG or not evidence.is_white(history):
        return
    light = history["outside"] < LIGHT_TAILS and model["forecaster"]["noise"]["tie_share"] < WHITE
    light &= peaks.either_side(model["peaks"], peaks.QUARTILE, RESIDUAL) < CLIP
    seldom = history["outside"] < 2 * LIGHT_TAILS or history["far_runs"] < 1
    lasting = seldom and history["far"] > QUICK and size > CLIP and residual * shift["residual"] > 0
    if light and size > 2 * BAND:
        verdict["surprise"], verdict["adds"] = max(verdict["surprise"], size / BAND), size < CLIP * BAND
    elif lasting:
        verdict["surprise"] = max(verdict["surprise"], size / BAND)
    elif light and size < CLIP + 1 and not shift["points"] and verdict["side"]:
        verdict["surprise"] = min(verdict["surprise"], BETTER)


@helper
def first_change(row: Record, ties: int, age: int, verdict: Record) -> None:
    """A series that has been constant for most of its life, `ties` points, moves by more than a trifle."""
    moved = abs(row["value"] - verdict["expected"]) > FLOOR * abs(verdict["expected"]) + 1e-30
    if moved and ties >= max(LONG, age // 2):
        verdict["surprise"] = max(verdict["surprise"], BAND)


@helper
def lasting_outage(model: Record, residual: float, verdict: Record) -> None:
    """A drastic one counts even as one channel among many, unless that is a setting or mostly 0."""
    shift, varies = model["shift"], model["forecaster"]["noise"]["tie_share"] < WHITE
    drastic = max(shift["value"], shift["expected"]) > OUTAGE**2 * min(shift["value"], shift["expected"])
    if shift["outage"] and shift["points"] == 2 * RECENT and drastic and varies and abs(residual) > CLIP:
        verdict["surprise"], verdict["adds"] = max(verdict["surprise"], RARE), False


@helper
def came_apart(model: Record, value: float, floor: float, verdict: Record) -> None:
    """Both of two close partners are to blame. A run far apart counts even among many channels."""
    forecaster = model["forecaster"]
    size = partner.distance(forecaster, value, floor)
    if size > CLIP and evidence.is_white(model["history"]) and model["history"]["outside"] < 2 * LIGHT_TAILS:
        lasting = forecaster["pairing"]["apart"] > QUICK and size > 2 * CLIP
        verdict["surprise"] = max(verdict["surprise"], RARE if lasting else 1 / 2)
        verdict["adds"] &= not lasting


@helper
def stop(model: Record, row: Record, residual: float, verdict: Record) -> bool:
    """True if the series has just fallen to 0 and stopped. `zeros` itself learns those that come daily."""
    residual *= not model["forecaster"]["jobs"]["timetables"][WEEKLY]["due"]
    stopped = zeros.has_stopped(
        model["zeros"], row["value"], residual, row["age"] - model["born"], row["step"]
    )
    stopped &= not model["shift"]["signed"] and model["zeros"]["count"] <= RECENT
    if stopped:
        verdict["surprise"], verdict["side"] = max(verdict["surprise"], RARE), -1
    return bool(stopped)


@helper
def missing_job(model: Record, row: Record, floor: float, verdict: Record) -> None:
    """The expected value is the one that the job would have given."""
    ahead = model["forecaster"]
    missing = ahead["jobs"]["missing"]
    if (
        abs(missing) > 2 * CLIP * (ahead["deviation"] / ahead["scale"] + floor)
        and not model["shift"]["points"]
    ):
        verdict["surprise"], verdict["side"] = max(verdict["surprise"], RARE), -1 if missing > 0 else 1
        verdict["expected"] = row["value"] + missing
        verdict["lower"] = verdict["expected"] - abs(missing) / 2
        verdict["upper"] = verdict["expected"] + abs(missing) / 2


@helper
def limit_ahead(model: Record, row: Record, floor: float, verdict: Record) -> None:
    """The surprise is 1 with a whole horizon left, and 1 more for each halving of that."""
    approach, anchor = model["forecaster"]["approach"], model["forecaster"]["anchor"]
    if math.isnan(row["limit"]):
        approach["side"] = 0  # A reload may have lifted it.
        return
    value, only = row["value"] - anchor, row["limit_side"]
    left = limit.time_left(approach, value, row["limit"] - anchor, row["step"], floor, only)
    if approach["side"]:
        verdict["surprise"] = 1 + math.log2(max(LIMIT_HORIZON / max(left, FLOOR * LIMIT_HORIZON), 1.0))
        verdict["time_left"], verdict["side"] = max(left, 1.0), approach["side"]
        verdict["away"], verdict["adds"] = True, False
    elif approach["behind"] >= QUICK and not model["shift"]["points"]:  # A clean-up is no second incident.
        verdict["surprise"], approach["behind"] = 0.0, 0
        learning.start_over(model, value)
        model["forecaster"]["lines"][lines.TREND]["slope"] = model["shift"]["restless"] = 0.0
        model["shift"]["residual"] = 0.0

"""The few plain rules beside the classifier, for what must hold whatever it has learned."""

import math

from streamdetect.detector import evidence, zeros
from streamdetect.detector.constants import (
    BAND,
    BETTER,
    CLIP,
    FLOOR,
    LIGHT_TAILS,
    LIMIT_HORIZON,
    LONG,
    QUICK,
    RARE,
    WHITE,
)
from streamdetect.detector.forecast import limit
from streamdetect.detector.jit import Record, helper


@helper
def plain_noise(model: Record, row: Record, residual: float, verdict: Record) -> None:
    """In white noise, a shift well outside the band is an event.

    If its tails are light too, so is one point at twice the band, and one that chance could give is none.
    """
    history, shift, size = model["history"], model["shift"], abs(residual)
    if row["age"] - model["born"] < LONG or not evidence.is_white(history):
        return
    light = history["square"] > LIGHT_TAILS and model["forecaster"]["noise"]["tie_share"] < WHITE
    lasting = shift["points"] >= QUICK and min(size, abs(shift["residual"])) > CLIP
    if lasting or (light and size > 2 * BAND):
        verdict["surprise"] = max(verdict["surprise"], RARE * BETTER)
    elif light and size < CLIP + 1 and not shift["points"] and verdict["side"]:
        verdict["surprise"] = min(verdict["surprise"], BETTER)


@helper
def stop(model: Record, row: Record, residual: float, verdict: Record) -> bool:
    """True if the series has just fallen to 0 and stopped."""
    stopped = zeros.has_stopped(
        model["zeros"], row["value"], residual, row["age"] - model["born"], row["step"]
    )
    if stopped and not model["shift"]["signed"]:
        verdict["surprise"], verdict["side"] = max(verdict["surprise"], RARE), -1
    return bool(stopped and not model["shift"]["signed"])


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
        verdict["expected"], verdict["adds"] = row["value"] + missing, False
        verdict["lower"] = verdict["expected"] - abs(missing) / 2
        verdict["upper"] = verdict["expected"] + abs(missing) / 2


@helper
def limit_ahead(forecaster: Record, row: Record, floor: float, verdict: Record) -> None:
    """The surprise is 1 with a whole horizon left, and 1 more for each halving of that."""
    if math.isnan(row["limit"]):
        return
    approach, anchor = forecaster["approach"], forecaster["anchor"]
    left = limit.time_left(approach, row["value"] - anchor, row["limit"] - anchor, row["step"], floor)
    if approach["side"]:
        verdict["surprise"] = 1 + math.log2(max(LIMIT_HORIZON / max(left, FLOOR * LIMIT_HORIZON), 1.0))
        verdict["time_left"], verdict["side"] = max(left, 1.0), approach["side"]
        verdict["away"], verdict["adds"] = True, False

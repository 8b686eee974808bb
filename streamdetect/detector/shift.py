"""A shift is a stretch in which the series stays away from its forecast, stands still, or is far noisier.

Meanwhile the forecast holds on to the old normal and learns nothing. If the series comes back, the model
carries on as if nothing had happened. If it stays away long enough, that becomes the new normal. None of
this asks the classifier, so what a model learns does not depend on the sensitivity.
"""

import math

import numpy as np

from streamdetect.detector import features, peaks
from streamdetect.detector.constants import (
    BAND,
    CLIP,
    FLOOR,
    LONG,
    NEW_NORMAL_AFTER,
    OUTAGE,
    OUTAGE_LASTS,
    QUICK,
    RECENT,
    RETURN,
    SHIFT,
)
from streamdetect.detector.features import RESIDUAL, RESIDUAL_MEAN, RESIDUAL_RUN, SIDED
from streamdetect.detector.forecast import lines, noise
from streamdetect.detector.forecast.forecaster import rivals_trend
from streamdetect.detector.jit import Record, Records, helper, subroutine

STATE = np.dtype(
    [
        ("points", "i8"),  # 0 outside a shift.
        ("since", "i8"),
        ("back", "i4"),  # Points in a row that are near the forecast again.
        ("settling", "i4"),  # Points left in which to learn a new normal.
        ("size", "f8"),  # The recent mean distance from the forecast.
        ("value", "f8"),  # The mean value and forecast, from 0 and not from the anchor.
        ("expected", "f8"),
        ("adopted", "f8"),  # From the old normal to the last new one,
        ("variance", "f8"),  # the old one's noise,
        ("reversible", "i8"),  # and for how many more points a jump back is no news.
        ("residual", "f8"),  # Of the last point.
        ("restless", "f8"),  # The recent variance of the residuals, from their steps.
        ("negatives", "f4"),  # A fading count of the values below 0.
        ("outage", "?"),
        ("signed", "?"),  # They have been more than strays, so ratios mean nothing.
        ("averages", features.AVERAGES),  # As they were before it.
    ],
    align=True,
)


@helper
def begins(shift: Record, seen: Records, usual: Record) -> bool:
    """Whether two residuals in a row are on one side, and their average is far beyond the usual."""
    side = SIDED if seen[RESIDUAL] < 0 else 0
    if not (seen[RESIDUAL + side] > 1 and shift["residual"] * seen[RESIDUAL] > abs(seen[RESIDUAL])):
        return False
    if not usual["per_gate"][RESIDUAL]:
        return bool(min(abs(seen[RESIDUAL]), abs(shift["residual"])) > CLIP)
    third, run, mean = usual["ranks"][peaks.THIRD], RESIDUAL_RUN + side, RESIDUAL_MEAN + side
    sudden = seen[RESIDUAL + side] > SHIFT and seen[run] > SHIFT * third[run]
    return bool(sudden or seen[mean] > max(SHIFT * third[mean], BAND / CLIP))


@subroutine
def is_back(shift: Record, forecaster: Record, value: float, floor: float, usual: Record, step: int) -> bool:
    """Whether the value is near a good forecast. One that was held for long may be off by the usual range."""
    level, expected = forecaster["anchor"] + value, forecaster["anchor"] + forecaster["expected"]
    if noise.stuckness(forecaster["noise"]) > 1 or (
        level <= 0 < shift["expected"] and shift["value"] * OUTAGE < shift["expected"] and not shift["signed"]
    ):
        return False
    deviation, forecasts = forecaster["deviation"] + floor, forecaster["lines"]
    stale = forecaster["chosen"] not in (lines.CYCLE, lines.PARTNER)
    near = max(
        deviation, min(RETURN * shift["size"], max(stale * peaks.level_range(usual), BAND * deviation))
    )
    for which in range(lines.TREND if shift["points"] < LONG else lines.CYCLE, lines.COUNT):
        leeway = (
            rivals_trend(which, step) if which >= lines.DAY and forecaster["chosen"] == lines.TREND else SHIFT
        )
        good = forecasts[which]["error"] <= leeway * forecasts[forecaster["chosen"]]["error"]
        if (
            good
            and (which < lines.DAY or lines.is_ready(forecasts[which]))
            and abs(value - lines.forecast(forecasts[which])) <= near
            and not has_collapsed(
                shift, level, forecaster["anchor"] + lines.forecast(forecasts[which]), deviation
            )
        ):
            return True
    return bool(abs(level - expected) <= near)


@subroutine
def advance(shift: Record, forecaster: Record, value: float, back: bool) -> None:
    shift["points"] += 1
    shift["back"] = shift["back"] + 1 if back else 0
    if not back:
        distance, anchor = abs(value - forecaster["expected"]), forecaster["anchor"]
        share = 1 / min(shift["points"], RECENT)
        shift["size"] += share * (distance - shift["size"])
        shift["value"] += share * (anchor + value + 1e-300 - shift["value"])
        shift["expected"] += share * (anchor + forecaster["expected"] + 1e-300 - shift["expected"])
    # Once it is an outage, it stays one until the factor is far less.
    factor, low, high = math.sqrt(OUTAGE) if shift["outage"] else OUTAGE, shift["value"], shift["expected"]
    apart = max(low, high) > factor * max(min(low, high), 1e-290)
    shift["outage"] = apart and shift["points"] >= QUICK and not shift["signed"] and high >= -RETURN * low


@helper
def note(shift: Record, residual: float) -> None:
    shift["restless"] += (
        min((residual - shift["residual"]) ** 2 / 2, BAND**2) + 1e-30 - shift["restless"]
    ) / RECENT
    shift["residual"] = residual


@helper
def note_sign(shift: Record, value: float) -> None:
    shift["negatives"] = shift["negatives"] * (1 - 1 / (RECENT * LONG)) + (value < 0) + 1e-30
    shift["signed"] |= shift["negatives"] > QUICK - 1


@helper
def has_collapsed(shift: Record, value: float, usual: float, deviation: float) -> bool:
    """Whether a value is an outage beside the usual one, and not by noise. Both are from 0."""
    return bool(
        not shift["signed"] and value * math.sqrt(OUTAGE) < usual and value < usual - CLIP * deviation
    )


@helper
def has_ended(shift: Record) -> bool:
    """A shift that crept in is small, and noise alone often takes a few points back."""
    crept = abs(shift["averages"]["residual_window"]) > BAND / CLIP
    return bool(shift["back"] >= QUICK * (1 + crept) and shift["restless"] < CLIP / 2)


@helper
def is_undone(shift: Record, leap: float) -> bool:
    """Whether a leap has taken it back, wherever the series has drifted meanwhile."""
    size = shift["value"] - shift["expected"]
    return bool(shift["points"] > 0 and 2 * abs(size + leap) < abs(size))


@helper
def has_lasted(shift: Record, row: Record, age: int) -> bool:
    """Whether it is the new normal. A young model's old one outlasts its own age only in an outage."""
    if abs(row["value"] - row["limit"]) < FLOOR * abs(shift["expected"] - row["limit"]):
        return False  # A full disk is never normal.
    if age - shift["points"] < LONG and not (shift["outage"] and 0 <= shift["value"] < shift["expected"]):
        return bool(2 * shift["points"] >= age and not row["hold"])
    patience = OUTAGE_LASTS if shift["outage"] else NEW_NORMAL_AFTER
    return bool(shift["points"] >= LONG and row["time"] - shift["since"] >= patience and not row["hold"])


@helper
def is_reversed(shift: Record, value: float, expected: float) -> bool:
    """The end of an incident so long that it had become the new normal is no second incident."""
    shift["reversible"] -= 1
    before = expected - shift["adopted"]
    near = math.fabs(value - before) < RETURN * math.fabs(shift["adopted"])
    return bool(near and not has_collapsed(shift, value, before, math.sqrt(shift["variance"])))

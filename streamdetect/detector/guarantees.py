"""The few plain rules beside the classifier, for what must hold whatever it has learned.

They read the model, and write only the verdict.
"""

import math

import numpy as np

from streamdetect.detector import causes, evidence, peaks
from streamdetect.detector.constants import (
    BAND,
    CLIP,
    COARSE,
    FLOOR,
    LIGHT_TAILS,
    LIMIT_HORIZON,
    LONG,
    QUICK,
    RARE,
    RECENT,
    SHIFT,
)
from streamdetect.detector.features import JUMP, RESIDUAL, SIDED
from streamdetect.detector.forecast import lines, noise
from streamdetect.detector.jit import Record, helper


@helper
def plain_noise(model: Record, residual: float, verdict: Record) -> None:
    """In white noise or a clear cycle, a run well outside the band is an event, unless that is a habit.

    In light-tailed noise, so are one point at twice the band and standing still, and one point that
    chance could give is none.
    """
    history, shift, size = model["history"], model["shift"], abs(residual)
    ahead, white = model["forecaster"], evidence.is_white(history)
    cycle, trend = ahead["lines"][lines.CYCLE], ahead["lines"][lines.TREND]
    cyclic = ahead["chosen"] == lines.CYCLE and CLIP * cycle["error"] < trend["error"]
    if history["judged"] < LONG or not (white or cyclic):
        return
    light = white and history["outside"] < LIGHT_TAILS and ahead["noise"]["tie_share"] < COARSE
    light &= peaks.either_side(model["peaks"], peaks.QUARTILE, RESIDUAL) < CLIP
    seldom = history["outside"] < 2 * LIGHT_TAILS or history["far_runs"] < 1
    lasting = seldom and history["far"] > QUICK and size > CLIP and residual * shift["residual"] > 0
    if lasting or (light and size > 2 * BAND):
        _lift(verdict, size / BAND, causes.RESIDUAL, residual)
        if lasting and verdict["surprise"] == size / BAND:
            causes.put_first(verdict["why"], causes.RUN, math.copysign(history["far"] + 1, residual))
    elif light and noise.stuckness(ahead["noise"]) > 2:
        _lift(verdict, RARE, causes.SMOOTHNESS, ahead["noise"]["ties"] + 1.0)
    elif light and size < CLIP + 1 and not shift["points"] and verdict["side"]:
        verdict["surprise"] = min(verdict["surprise"], 1 / 2)


@helper
def young(age: int, residual: float, verdict: Record) -> None:
    """A young series has few peaks, which an ordinary value can beat. It must also leave the band."""
    if 2 * age < LONG and abs(residual) < BAND:
        verdict["surprise"] = min(verdict["surprise"], 1 / 2)


@helper
def first_change(row: Record, state: Record, age: int, verdict: Record) -> None:
    """A series that has been constant for most of its life moves by more than a trifle."""
    moved = abs(row["value"] - verdict["expected"]) > FLOOR * abs(verdict["expected"]) + 1e-30
    if moved and state["stood"] >= max(LONG, age // 2):
        verdict["surprise"] = max(verdict["surprise"], 2 * RARE)
        cause = causes.SMOOTHNESS if state["ties"] else causes.FIRST_CHANGE  # It may stand at a new level.
        causes.put_first(verdict["why"], cause, state["stood"] + 1.0)


@helper
def still_off(model: Record, leap: float, residual: float, verdict: Record) -> None:
    """After muted points, a shift that goes on is news again, and so is a leap that nobody has seen."""
    least = SHIFT * model["peaks"]["ranks"][peaks.THIRD, JUMP + SIDED * (leap < 0)]
    if abs(leap) > least and residual * leap > BAND * abs(leap):
        _lift(verdict, abs(leap) / least, causes.RESIDUAL, residual)
    elif model["shift"]["points"] >= QUICK and abs(residual) > CLIP:
        _lift(verdict, min(abs(residual) / BAND, RARE), causes.RESIDUAL, residual)


@helper
def came_apart(model: Record, size: float, verdict: Record) -> None:
    """Both of two close partners are to blame. `size` is their distance, in standard deviations."""
    history, apart = model["history"], model["forecaster"]["pairing"]["apart"]
    plain = evidence.is_white(history) and history["outside"] < 2 * LIGHT_TAILS
    proven = model["forecaster"]["lines"][lines.PARTNER]["judged"] == LONG
    if size > 2 * CLIP and ((plain and apart > QUICK) or (proven and apart > RECENT)):
        _lift(verdict, RARE, causes.APART, 1.0)
    elif size > SHIFT:  # Next to no vote, but a share of the blame.
        verdict["surprise"] = max(verdict["surprise"], 2 * FLOOR**2)


@helper
def stop(verdict: Record) -> None:
    verdict["surprise"], verdict["side"] = max(verdict["surprise"], RARE), -1
    causes.put_first(verdict["why"], causes.STOP, -1.0)


@helper
def missing_job(model: Record, row: Record, floor: float, verdict: Record) -> None:
    """The expected value is the one that the job would have given."""
    ahead = model["forecaster"]
    missing, value = ahead["jobs"]["missing"], row["value"] - ahead["anchor"]
    if model["shift"]["points"] or abs(missing) <= 2 * CLIP * (ahead["deviation"] / ahead["scale"] + floor):
        return
    by_day, by_week = lines.forecast(ahead["lines"][lines.DAY]), lines.forecast(ahead["lines"][lines.WEEK])
    if (
        not abs(value - by_day) - abs(value - by_week) > abs(missing) / 2
    ):  # Else the week knows it for a day off.
        verdict["surprise"], verdict["side"] = max(verdict["surprise"], RARE), -1 if missing > 0 else 1
        causes.put_alone(verdict["why"], causes.MISSING_JOB, np.float64(missing))
        verdict["expected"] = row["value"] + missing
        verdict["lower"] = verdict["expected"] - abs(missing) / 2
        verdict["upper"] = verdict["expected"] + abs(missing) / 2


@helper
def limit_ahead(side: int, left: float, verdict: Record) -> None:
    """The surprise is 1 with a whole horizon left, and 1 more for each halving of that."""
    verdict["surprise"] = 1 + math.log2(max(LIMIT_HORIZON / max(left, FLOOR * LIMIT_HORIZON), 1.0))
    verdict["time_left"], verdict["side"] = max(left, 1.0), side
    verdict["away"], verdict["adds"] = True, False
    causes.put_alone(verdict["why"], causes.LIMIT, float(side))


@helper
def _lift(verdict: Record, least: float, cause: int, size: float) -> None:
    if verdict["surprise"] < least:
        verdict["surprise"] = least
        causes.put_first(verdict["why"], cause, size)

"""Turns a point's features into the classifier's input, in which no unit, level or side is left.

Each feature is compared with its own peaks. The rest says what kind of series this is, and what it did
lately. Only the RISING inputs depend on the newest value, and none of them falls as that moves further out.
"""

import numpy as np

from streamdetect.detector import features, peaks
from streamdetect.detector.constants import (
    BAND,
    BETTER,
    BLOCK_POINTS,
    BLOCKS,
    CLIP,
    FLOOR,
    LIGHT_TAILS,
    LONG,
    QUICK,
    RECENT,
    WHITE,
)
from streamdetect.detector.features import COUNT, DRIFT, JUMP, LEVEL, RESIDUAL, SIDED, STEP
from streamdetect.detector.forecast import lines, noise
from streamdetect.detector.forecast.seasons import DAILY, WEEKLY
from streamdetect.detector.jit import Record, Records, helper, subroutine
from streamdetect.detector.numerics import clip, rough_log2
from streamdetect.types.times import HOUR, MINUTE

FEATURES = (*features.SIDED_NAMES, *features.UNSIDED_NAMES)
POOLS = ("most of raw", "mean of raw", "most of all", "mean of all")  # Raw features need no forecast.
MEASURES = ("top", "third", "median", "rarity")
RISING = (
    *(f"{name}/{measure}" for name in (*FEATURES, *POOLS) for measure in MEASURES),
    *("strength/recent", "strength/long", "strength/ever", "residual", "relative"),
    *("jump/job", "step/range", "stuck"),
)
CONTEXT = (
    *("up", "age", "step", "whiteness", "ties", "jump tail", "residual tail", "level/jump", "forecast gain"),
    *("shifted", "run", "gap", "rate", "records", "last residual"),
    *("far", "far runs", "outside"),
)
NAMES = (*RISING, *CONTEXT)
SIZE, _COMPARED = len(NAMES), len(FEATURES)
SPANS = (RECENT, LONG // 2, RECENT * LONG // 2)  # Of the strengths.
FIRST_STRENGTH = NAMES.index("strength/recent")

HISTORY = np.dtype(
    [
        ("product", "f8"),  # Of consecutive residuals,
        ("square", "f8"),  # and of each with itself.
        ("outside", "f8"),  # The share of them that are outside the narrowest band.
        ("judged", "i8"),  # Points behind those three.
        ("far", "i8"),  # Residuals in a row beyond CLIP, on one side,
        ("far_runs", "f8"),  # and a fading count of such runs that were longer than QUICK.
        ("stuckness", "f8"),  # At the last point.
        ("candidate", "i8"),  # The age at the last point above the gate, as of which the rest is up to date.
        ("run", "i8"),  # Of such points, with no more than QUICK between them.
        ("rate", "f4"),  # A fading count of them,
        ("records", "f4"),  # and of those that stood out from all peaks.
        ("strongest", "f4", (len(SPANS),)),
        ("explained", "i8"),  # The age at the last point that got causes,
        ("before", "f4", (4,)),  # and the open block's level and jump, up and down, before the run of those.
    ],
    align=True,
)


@helper
def strongest(seen: Records, usual: Record, up: bool) -> tuple[float, bool]:
    """The largest of the features on one side and of the unsided ones, in gates, and if it is a sided one."""
    sided = unsided = np.float32(0)
    first, per_gate = 0 if up else SIDED, usual["per_gate"]
    for feature in range(first, first + SIDED):
        size = seen[feature] * per_gate[feature]
        sided = size if size > sided else sided
    for feature in range(2 * SIDED, COUNT):
        size = seen[feature] * per_gate[feature]
        unsided = size if size > unsided else unsided
    return float(max(sided, unsided)), bool(sided >= unsided)


@helper
def is_due(model: Record, age: int, seen: Records, gates: float, up: bool) -> bool:
    """Whether to ask the classifier. A slow swing stays above the gate, and changes little meanwhile."""
    history, per_gate, side = model["history"], model["peaks"]["per_gate"], 0 if up else SIDED
    if gates <= 1 and history["stuckness"] <= 1:
        return False
    if history["run"] <= QUICK or age - history["candidate"] >= QUICK or model["shift"]["points"]:
        return True
    return bool(
        max(seen[JUMP + side] * per_gate[JUMP + side], seen[RESIDUAL + side] * per_gate[RESIDUAL + side]) > 1
    )


@subroutine
def weigh(model: Record, row: Record, seen: Records, up: bool, out: Records) -> None:
    """Fill `out` in the order of NAMES, for a point above the gate."""
    usual, history, forecaster = model["peaks"], model["history"], model["forecaster"]
    ranks, side, sign, age = usual["ranks"], 0 if up else SIDED, 1 if up else -1, row["age"] - model["born"]
    compare(model, seen, up, out)
    gap, now, rest = age - history["candidate"], strength(out), out[FIRST_STRENGTH:]
    stands_out = now > history["strongest"][0] * RECENT / (RECENT + gap) + FLOOR * CLIP and gap > QUICK
    for which, span in enumerate(SPANS):
        before = history["strongest"][which] * span / (span + gap)
        rest[which], history["strongest"][which] = now - before, max(before, now)
    expected = forecaster["anchor"] + forecaster["expected"]
    rest[4] = _log_ratio((row["value"] - expected) * sign, abs(expected))
    rest[7] = _log_ratio(history["stuckness"], 1.0)

    history["run"] = history["run"] + 1 if gap <= QUICK else 1
    history["rate"] = history["rate"] * LONG / (LONG + gap) + 1
    history["records"] *= SPANS[2] / (SPANS[2] + gap)
    context, forecasts = out[len(RISING) :], forecaster["lines"]
    context[0], context[1] = up, rough_log2(min(age, BLOCKS * BLOCK_POINTS))
    context[2] = rough_log2(min(max(row["step"] / MINUTE, 1.0), HOUR / MINUTE))
    context[3], context[4] = (
        clip(history["product"] / (history["square"] + 1e-30), 1.0),
        forecaster["noise"]["tie_share"],
    )
    context[5] = _log_ratio(ranks[peaks.THIRD, JUMP + side], ranks[peaks.MEDIAN, JUMP + side])
    context[6] = _log_ratio(ranks[peaks.MEDIAN, RESIDUAL + side], 1.0)
    context[7] = _log_ratio(peaks.level_range(usual), peaks.either_side(usual, peaks.THIRD, STEP))
    context[8] = _log_ratio(forecasts[lines.TREND]["error"], forecasts[forecaster["chosen"]]["error"])
    context[9], context[10] = rough_log2(1 + min(model["shift"]["points"], LONG)), rough_log2(history["run"])
    context[11], context[12] = rough_log2(min(gap, RECENT * LONG)), rough_log2(history["rate"])
    context[13], context[14] = (
        rough_log2(1 + history["records"]),
        _log_ratio(model["shift"]["residual"] * sign, 1.0),
    )
    context[15], context[16] = (
        rough_log2(1 + min(history["far"], RECENT)),
        rough_log2(1 + history["far_runs"]),
    )
    context[17] = _log_ratio(history["outside"], LIGHT_TAILS)
    history["candidate"], history["records"] = age, history["records"] + stands_out


@subroutine
def compare(model: Record, seen: Records, up: bool, out: Records) -> None:
    """Fill in the evidence that follows from the features and their peaks alone."""
    usual, tables, side = model["peaks"], model["forecaster"]["jobs"]["timetables"], 0 if up else SIDED
    _measure(seen, usual, up, out)
    _pool(out, DRIFT, 4 * _COMPARED)
    _pool(out, _COMPARED, 4 * _COMPARED + 8)
    once = max(tables[DAILY]["once"], tables[WEEKLY]["once"], usual["ranks"][peaks.QUARTILE, JUMP + side])
    out[FIRST_STRENGTH + 3] = _log_ratio(seen[RESIDUAL + side], 1.0)
    out[FIRST_STRENGTH + 5] = _log_ratio(seen[JUMP + side], once)
    out[FIRST_STRENGTH + 6] = _log_ratio(seen[STEP + side], peaks.level_range(usual))


@helper
def strength(evidence: Records) -> float:
    """How far the raw feature that stands out most is above its top and third peaks."""
    return float(evidence[4 * _COMPARED] + evidence[4 * _COMPARED + 1]) / 2


@helper
def note(model: Record, residual: float) -> None:
    """Learn what the next points' context needs."""
    history = model["history"]
    history["judged"] = min(history["judged"] + (not model["shift"]["points"]), RECENT * LONG)
    now, before = clip(residual, QUICK), clip(model["shift"]["residual"], QUICK)
    share = 0.0 if model["shift"]["points"] else 1 / history["judged"]
    history["product"] += share * (now * before + 1e-300 - history["product"])
    history["square"] += share * (now * now + 1e-300 - history["square"])
    history["outside"] += share * ((abs(residual) > BAND) + 1e-30 - history["outside"])
    goes_on = abs(residual) > CLIP and (now * before > 0 or not history["far"])
    ended = history["far"] > QUICK and not goes_on and model["shift"]["points"] <= history["far"] + QUICK
    history["far_runs"] += ended + 1e-30 - history["far_runs"] / (RECENT * LONG)
    history["far"] = history["far"] + 1 if goes_on else 0
    history["stuckness"] = noise.stuckness(model["forecaster"]["noise"])


@helper
def _measure(seen: Records, usual: Record, up: bool, out: Records) -> None:
    """The MEASURES of each feature. Its rarity is from the number of peaks that come near it."""
    for place in range(_COMPARED):
        feature = place + (0 if up and place < SIDED else SIDED)
        size, near = seen[feature] if seen[feature] > 0 and usual["per_gate"][feature] else 0.0, 0
        bar = np.float32(BETTER**2 * size) + usual["centre"] * np.float32((place == LEVEL) * (2 * up - 1))
        for block in range(usual["count"] if size else 0):
            near += usual["blocks"][np.uint64(block), feature] >= bar
        out[4 * place] = _squeezed(size, usual["ranks"][peaks.TOP, feature], 0.5)
        out[4 * place + 1] = _squeezed(size, usual["ranks"][peaks.THIRD, feature], 1.0)
        out[4 * place + 2] = _log_ratio(size, usual["ranks"][peaks.MEDIAN, feature])
        out[4 * place + 3] = _log_ratio(1.0, 1.0 + (near if size else BLOCKS))


@helper
def _pool(out: Records, features: int, at: int) -> None:
    """Put each measure's largest over the first so many features `at` this place, and then its mean."""
    for measure in range(4):
        most, total = -np.inf, 0.0
        for feature in range(features):
            most, total = max(most, out[4 * feature + measure]), total + out[4 * feature + measure]
        out[at + measure], out[at + 4 + measure] = most, total / features


@helper
def _log_ratio(size: float, usual: float) -> float:
    return _squeezed(size, usual, float(QUICK))


@helper
def _squeezed(size: float, usual: float, knee: float) -> float:
    """A ratio's logarithm, squeezed between -1 and 1. It is half way there at `knee` doublings."""
    doublings = rough_log2(max(size / (usual + 1e-300), 2.0**-6))
    return doublings / (knee + abs(doublings))


@helper
def is_white(history: Record) -> bool:
    return bool(abs(history["product"]) <= WHITE * history["square"] + 1e-30)

"""One point through one channel's model: forecast, features, forest, classifier, and then learning."""

import math

import numpy as np

from streamdetect.detector import (
    attribution,
    classifier,
    evidence,
    features,
    forest,
    guarantees,
    learning,
    peaks,
    shift,
    zeros,
)
from streamdetect.detector.constants import (
    BAND,
    BLOCKS,
    CLIP,
    EXPLAINED,
    FLOOR,
    QUICK,
    RECENT,
    RESOLUTION,
    RING,
    SAMPLES,
    SEED_POINTS,
    SHIFT,
    WARM_UP,
)
from streamdetect.detector.features import JUMP, LEVEL, RESIDUAL, SEASONAL, SIDED, STEP
from streamdetect.detector.forecast import cycle, forecaster, jobs, lines, noise, partner
from streamdetect.detector.jit import Record, Records, helper, subroutine
from streamdetect.detector.numerics import clip

MODEL = np.dtype(
    [
        ("born", "i8"),  # The channel's age at the model's first point.
        ("previous", "f8"),
        ("next_refit", "i8"),
        ("stagger", "i8"),
        ("gain", "f8"),  # Of the best forecast over the trend, when the residuals' peaks last began anew.
        ("zeros", zeros.ZEROS),
        ("averages", features.AVERAGES),
        ("history", evidence.HISTORY),
        ("shift", shift.STATE),
        ("forecaster", forecaster.FORECASTER),
        ("peaks", peaks.PEAKS),
        ("sample", forest.SAMPLE),
    ],
    align=True,
)
# Settings, and the scratch space that all models share.
SHARED = np.dtype(
    [
        ("window_size", "i8"),
        ("refit_every", "i8"),
        ("sample_frac", "f8"),
        ("refits", "i8"),
        ("features", "f4", (features.COUNT,)),
        ("window", "f4", (features.DIMENSIONS,)),
        ("point", "i4", (features.DIMENSIONS,)),
        ("ordered", "f8", (SEED_POINTS,)),
        ("highest", peaks.SORTED),
        ("scaled", "u1", (features.DIMENSIONS, SAMPLES)),
        ("order", "u1", (SAMPLES,)),
        ("ends", "u1", (2**11, 2)),
        ("values", "f4", (RING,)),
        ("distances", "f4", (cycle.LONGEST,)),
        ("attribution", attribution.SCRATCH),
        ("classifier", classifier.CLASSIFIER),
    ],
    align=True,
)


@helper
def step(model: Record, trees: Records, row: Record, shared: Record, verdict: Record, out: Records) -> None:
    """`out` takes the evidence, if the point gets as far as the classifier."""
    age, ahead, state = row["age"] - model["born"], model["forecaster"], model["shift"]
    if age < SEED_POINTS:
        _seed(model, row, age, shared)
        return
    value = row["value"] - ahead["anchor"]
    _forecast(model, row, value)
    tiny = forecaster.resolution(ahead, ahead["expected"])
    moved, old_floor = abs(value - model["previous"]), noise.floor(ahead["noise"]) + tiny
    moved, model["previous"] = moved if moved > tiny else 0.0, value
    noise.note_step(ahead["noise"], moved, age - SEED_POINTS)
    floor = noise.floor(ahead["noise"]) + tiny
    residual = clip((value - ahead["expected"]) / (ahead["deviation"] + floor), 1 / RESOLUTION)

    abrupt = CLIP * ahead["deviation"] / ahead["scale"] + floor
    off_day = value - lines.forecast(ahead["lines"][lines.DAY])
    due = jobs.observe(ahead["jobs"], value, off_day, row["local"], abrupt)
    lowest = jobs.lowest_before_today(ahead["jobs"], row["value"])
    due = due and not shift.has_collapsed(state, row["value"], lowest, ahead["deviation"])
    scheduled = due and not state["points"]
    back = state["points"] > 0 and shift.is_back(state, ahead, value, floor, model["peaks"], row["step"])
    _draw_band(model, age, scheduled, tiny, verdict)
    if scheduled:
        features.rest(model["averages"], value)
    else:
        _describe(model, value, residual, moved, floor, shared)
        _isolate(model, trees, shared)
    if age >= WARM_UP:
        verdict["surprise"], verdict["adds"] = 0.0, True
        if not (due or back or state["settling"]):
            _classify(model, row, shared, verdict, out)
            guarantees.young(age, residual, verdict)
            guarantees.plain_noise(model, residual, verdict)
            guarantees.first_change(row, ahead["noise"], age, verdict)
            if row["resumes"]:
                guarantees.still_off(model, row["leap"], residual, verdict)
        guarantees.came_apart(model, partner.follow(ahead, value, floor), verdict)
        guarantees.missing_job(model, row, floor, verdict)
        left, cleaned_up = learning.follow_limit(model, row, floor)
        if ahead["approach"]["side"]:
            guarantees.limit_ahead(ahead["approach"]["side"], left, verdict)
        elif cleaned_up:  # That is no second incident.
            verdict["surprise"] = 0.0
    if not scheduled:
        peaks.note(model["peaks"], shared["features"])
    stopped = learning.follow_zeros(model, row, residual)
    if stopped:
        guarantees.stop(verdict)
    evidence.note(model, 0.0 if scheduled else residual)
    begins = stopped or learning.shift_begins(model, age, scheduled, shared)
    learning.follow_shift(model, row, value, begins, back, verdict)
    learning.learn(model, row, value, residual, old_floor, scheduled, shared)


@subroutine
def _seed(model: Record, row: Record, age: int, shared: Record) -> None:
    seed = model["forecaster"]["ring"]["values"][: cycle.SEED_ROOM].view(np.float64)
    seed[age] = row["value"]
    shift.note_sign(model["shift"], row["value"])
    # Series that start together should not refit together, and names must not matter.
    model["stagger"] = 2 * model["stagger"] + (age > 0 and seed[age] > seed[age - 1])
    if age == SEED_POINTS - 1:
        forecaster.begin(model["forecaster"], seed, row, shared["ordered"])
        peaks.begin(model["peaks"], row["time"])
        features.rest(model["averages"], 0.0)
        model["averages"]["steps_recent"] = model["averages"]["steps_long"] = 1e-300
        model["previous"], model["next_refit"] = row["value"] - model["forecaster"]["anchor"], 2 * SEED_POINTS


@helper
def _forecast(model: Record, row: Record, value: float) -> None:
    ahead, state = model["forecaster"], model["shift"]
    shifted_for = float(row["time"] - state["since"]) if state["points"] else 0.0
    gap = forecaster.look_ahead(ahead, row, shifted_for)
    if row["resumes"] and shift.is_undone(state, row["leap"]):
        learning.end_shift(model, value)
        row["leap"] = 0.0
    if gap > RECENT and not state["points"]:
        if row["resumes"]:
            _resume(model, value, row["leap"], gap)
        elif peaks.covers(model["peaks"], value, 1.0) and (
            not row["hold"] or peaks.is_usual(model["peaks"], value)
        ):
            _carry_on_from(model, value)
    forecaster.choose(ahead, row, state["points"] > RECENT)
    expected = ahead["anchor"] + ahead["expected"]
    if state["reversible"] and not state["points"] and shift.is_reversed(state, row["value"], expected):
        state["adopted"], state["reversible"] = -state["adopted"], QUICK  # It may be only a blip.
        learning.start_over(model, value)
        for which in range(lines.COUNT):
            ahead["lines"][which]["variance"] = max(ahead["lines"][which]["variance"], state["variance"])
        model["previous"] = value
        forecaster.choose(ahead, row, False)
    elif not state["points"]:
        forecaster.reconsider(ahead, row, value)


@helper
def _carry_on_from(model: Record, value: float) -> None:
    features.rest(model["averages"], value)  # The last values say nothing about the next.
    lines.pin(model["forecaster"]["lines"][lines.TREND], value)
    model["forecaster"]["jobs"]["average"] = value


@helper
def _resume(model: Record, value: float, leap: float, gap: float) -> None:
    """After muted points, go on from where the series would be without its leap, which then shows at once."""
    ahead, usual = model["forecaster"], model["peaks"]
    trend, season = ahead["lines"][lines.TREND], ahead["lines"][ahead["season"]]
    before, points, averaged = lines.forecast(trend), trend["points"], model["averages"]["points"]
    for which in range(lines.COUNT):
        lines.coast(ahead["lines"][which], gap - 1)
    drift = lines.forecast(trend) - before
    likely = lines.forecast(season) if lines.is_ready(season) else before + drift / 2
    leap *= abs(value - leap - likely) < CLIP * abs(value - likely)  # Else it has faded, or comes daily.
    value, trend["level"] = value - leap, trend["level"] - drift
    on_course = abs(value - before - drift) <= abs(drift) + BAND * ahead["deviation"]
    # In its first day, a series that swings has yet to show how far.
    swings = not (lines.is_ready(season) or evidence.is_white(model["history"]))
    swings &= not shift.has_collapsed(model["shift"], ahead["anchor"] + value, ahead["anchor"] + before, 0.0)
    if on_course or peaks.is_usual(usual, value) or (swings and peaks.covers(usual, value, SHIFT)):
        _carry_on_from(model, value)
        model["previous"] = value
    if leap:  # Or they would be quick to follow it.
        trend["points"], model["averages"]["points"] = points, averaged


@helper
def _draw_band(model: Record, age: int, scheduled: bool, tiny: float, verdict: Record) -> None:
    """As wide as the residuals' usual peaks. A series that wanders is better foretold by its last points."""
    ahead, usual = model["forecaster"], model["peaks"]["ranks"][peaks.QUARTILE]
    expected, deviation = ahead["expected"], ahead["deviation"]
    above = max(usual[RESIDUAL], BAND) * deviation + tiny
    below = max(usual[SIDED + RESIDUAL], BAND) * deviation + tiny
    if scheduled:
        above, below = above + jobs.largest_due(ahead["jobs"]), below + jobs.largest_due(ahead["jobs"])
    elif 2 * (usual[STEP] + usual[SIDED + STEP]) < above + below and not model["shift"]["points"]:
        expected, above, below = model["averages"]["recent"], usual[STEP], usual[SIDED + STEP]
    if max(age, model["peaks"]["count"] * model["peaks"]["length"] + SEED_POINTS) >= WARM_UP or scheduled:
        verdict["expected"] = ahead["anchor"] + expected
        verdict["lower"], verdict["upper"] = verdict["expected"] - below, verdict["expected"] + above


@helper
def _describe(
    model: Record, value: float, residual: float, moved: float, floor: float, shared: Record
) -> None:
    ahead, usual, seen = model["forecaster"], model["peaks"], shared["features"]
    season = ahead["lines"][ahead["season"]]
    seen[LEVEL], seen[RESIDUAL], seen[SEASONAL] = value, residual, math.nan
    if lines.is_ready(season):
        deviation = ahead["scale"] * math.sqrt(season["variance"]) + floor
        seen[SEASONAL] = clip((value - lines.forecast(season)) / deviation, 1 / RESOLUTION)
    most = CLIP * max(peaks.either_side(usual, peaks.THIRD, JUMP), ahead["deviation"])
    most_residual = CLIP * max(peaks.either_side(usual, peaks.THIRD, RESIDUAL), 1.0)
    features.describe(model["averages"], seen, moved, shared["window_size"], (most, most_residual))


@helper
def _isolate(model: Record, trees: Records, shared: Record) -> None:
    window, averages = shared["window"], model["averages"]
    features.window(averages, shared["features"], window)
    features.note_isolation(averages, forest.isolation(trees, model["sample"], window, shared["point"]))
    if not model["shift"]["points"]:
        forest.keep(model["sample"], window, BLOCKS * model["peaks"]["length"])


@helper
def _classify(model: Record, row: Record, shared: Record, verdict: Record, out: Records) -> None:
    """Set the surprise, its causes and the side."""
    seen, usual, up = shared["features"], model["peaks"], row["value"] >= verdict["expected"]
    level, sign = (LEVEL, 1) if up else (SIDED + LEVEL, -1)
    # A record that was foreseen, as in steady growth, is none.
    foreseen = (
        sign * (model["forecaster"]["expected"] - usual["centre"]) - usual["ranks"][peaks.QUARTILE, level]
    )
    plain = seen[level]
    seen[level] -= sign * usual["centre"] + max(foreseen, 0.0)
    strength, sided = evidence.strongest(seen, usual, up)
    verdict["surprise"] = FLOOR**2 * min(strength, 1.0)
    if evidence.is_due(model, row["age"] - model["born"], seen, strength, up):
        evidence.weigh(model, row, seen, up, out)
        verdict["surprise"] += classifier.surprise(shared["classifier"], out)
        if verdict["surprise"] > EXPLAINED:
            attribution.explain(model, row, shared, up, out, verdict["why"])
    seen[level] = plain
    inside = verdict["lower"] <= row["value"] <= verdict["upper"]
    verdict["side"] = 0 if inside and (not sided or model["history"]["stuckness"] > 1) else sign

"""While a series is away from its pattern, the model holds on to that pattern and learns nothing.

If the series comes back, the model carries on as if nothing had happened. If it stays away for PATIENCE
points, the model starts to follow it again, and after SETTLING more that is the new normal.
"""

import math

from streamdetect.detector.jit import Record, helper
from streamdetect.detector.model import cycle, lines, memory, threshold, views
from streamdetect.detector.rows import calm_points
from streamdetect.types.times import DAY

PATIENCE = 256
SETTLING = 64
LULL = 3  # A flare-up after so many calm points is a block of its own: what keeps recurring is learned.
COPIES = 6  # The new normal enters the memory as this many blocks,
HEADROOM = 1.2  # with peaks this much higher than so few points have shown.
SAME_SHIFT = 0.2  # A jump within this share of the last shift, backwards, is a return to the old normal,
SHIFT_POINTS = 1000  # for so many points.


@helper
def watch_return(model: Record, chosen: int, value: float, tiny: float) -> None:
    """Note whether the value fits a good guess. On its return, let the views forget that it was away."""
    incident = model["incident"]
    fit = lines.fitting(model["lines"], chosen, value, tiny, incident["shifted"])
    incident["off"] = incident["off"] + 1 if fit < 0 else 0
    incident["back"] = incident["back"] + 1 if fit >= 0 else 0
    if incident["off"] >= 2:
        incident["shifted"] = True
    elif incident["shifted"] and incident["back"] >= 3:
        incident["shifted"] = False
        level = lines.guess(model["lines"][fit])
        views.rest(model["window"], level, 99)
        lines.gather(model["lines"], value, level, tiny)
        # The long averages belong in the middle of a cycle, not at its present phase.
        model["window"]["slow"] = model["window"]["slowest"] = lines.guess(model["lines"][lines.FLAT])


@helper
def undo_shift(model: Record, value: float) -> None:
    """The end of an incident so long that it had become the new normal is no second incident."""
    incident = model["incident"]
    incident["shift_points"] -= 1
    shift = incident["shift"]
    if abs(value - lines.guess(model["lines"][lines.FLAT]) + shift) < SAME_SHIFT * abs(shift):
        incident["shift"], incident["shift_points"] = -shift, 3  # It may be only a blip.
        _start_over(model, value)


@helper
def is_settling(incident: Record) -> bool:
    return bool(incident["points"] > PATIENCE)


@helper
def is_held(incident: Record, row: Record) -> bool:
    """Whether a rule has stopped the incident's clock, so that the step never becomes the new normal."""
    return bool(row["hold"] and incident["shifted"] and incident["points"] >= PATIENCE // 2)


@helper
def advance(model: Record, row: Record, value: float, surprise: float, away: bool) -> bool:
    """Count a point of an incident. True if the incident has now become the new normal."""
    incident = model["incident"]
    if not incident["points"]:
        threshold.note_incident(model["threshold"])
    incident["points"] += not is_held(incident, row)
    if away and incident["calm"] >= LULL and incident["points"] <= PATIENCE:
        memory.close_block(model["memory"], row["step"], 1)
    incident["calm"] = 0 if away else incident["calm"] + 1
    incident["peak"] = max(incident["peak"], surprise)
    settled = incident["points"] - PATIENCE
    if settled == 1:
        _begin_settling(model, row, value)
    elif settled == SETTLING // 4:
        memory.discard_block(model["memory"])
    elif settled == SETTLING:
        _adopt(model, row)
    enough = calm_points(row["step"], incident["peak"], incident["points"] - incident["calm"] - 1)
    if settled >= SETTLING or (settled <= 0 and incident["calm"] >= enough):
        incident["points"] = incident["off"] = incident["back"] = incident["calm"] = incident["peak"] = 0
        incident["shifted"] = False
        threshold.note_end(model["threshold"])
        if settled <= 0:
            memory.close_block(model["memory"], row["step"], 1)
            model["next_refit"] = 0
        elif _was_a_clean_step(model):
            # A series that wanders often moves again soon, or back. Plain noise has no such aftermath.
            threshold.forgive(model["threshold"])
            memory.forget_levels(model["memory"])
    return bool(settled >= SETTLING)


@helper
def _was_a_clean_step(model: Record) -> bool:
    """Whether plain noise has moved to another level and lies flat there."""
    ring, moved = model["ring"], model["memory"]["mean"] - model["memory"]["centre"]
    half, rise, squares = min(ring["count"], SETTLING) // 2, 0.0, 0.0
    for lag in range(1, half + 1):
        rise += (cycle.back(ring, lag) - cycle.back(ring, lag + half)) / half
        squares += (cycle.back(ring, lag) - cycle.back(ring, lag + 1)) ** 2 / half
    noise = math.sqrt(squares / 2)
    return bool(threshold.is_plain_noise(model["threshold"]) and abs(rise) < 0.8 * noise < abs(moved) / 4)


@helper
def _begin_settling(model: Record, row: Record, value: float) -> None:
    flat = model["lines"][lines.FLAT]
    shift = value - lines.guess(flat)
    model["incident"]["shift"] = shift if abs(shift) > 10 * flat["error"] else 0.0
    model["incident"]["shifted"], model["incident"]["shift_points"] = False, SHIFT_POINTS
    model["clock_from"] = row["local"] + 3 * DAY
    memory.close_block(model["memory"], row["step"], 1)
    memory.suspend(model["memory"])
    _start_over(model, value)
    for which in range(lines.COUNT):
        lines.forget(model["lines"][which])


@helper
def _start_over(model: Record, value: float) -> None:
    views.rest(model["window"], value, 1)
    cycle.clear(model["ring"])
    model["lines"][lines.CYCLE]["pattern"] = math.nan
    model["memory"]["mean_points"] = 0
    for which in range(lines.COUNT):
        lines.pin(model["lines"][which], value)


@helper
def _adopt(model: Record, row: Record) -> None:
    peaks = model["memory"]["open"]
    for view in range(views.JUMP, views.COUNT):
        if view != views.STILLER and peaks[view] > -math.inf:
            peaks[view] = abs(peaks[view]) * HEADROOM
    memory.close_block(model["memory"], row["step"], COPIES)
    model["next_refit"] = 0

"""One point through one lane's model: guess, describe, judge, learn."""

import math

from streamdetect.detector.jit import Record, Records, helper
from streamdetect.detector.model import (
    band,
    cycle,
    incident,
    isolation,
    lines,
    memory,
    reach,
    schedule,
    seasons,
    threshold,
    views,
)
from streamdetect.detector.model.seasons import DAILY, WEEKLY
from streamdetect.detector.model.views import CLOCK, JUMP, LEVEL
from streamdetect.types.times import MINUTE

UNSETTLED = 24  # A model's first views are not typical, and are not remembered.
WARM_UP = 250
SLOW_WARM_UP = 80  # For a series that would otherwise wait for days.
LONG_GAP = 8  # In steps. After it, recent values say nothing about the next.


@helper
def warm_up(step: int) -> int:
    return int(WARM_UP if step < 20 * MINUTE else SLOW_WARM_UP)


@helper
def resolution(model: Record, value: float) -> float:
    """Differences below this are rounding: of the producer's doubles, or of the model's float32."""
    return float(1e-12 * abs(model["anchor"] + value) + 1e-6 * abs(value) + 1e-36)


@helper
def step(model: Record, trees: Records, row: Record, age: int, scratch: Record, verdict: Record) -> None:
    value, seen, state = row["value"] - model["anchor"], scratch["seen"], model["incident"]
    tiny = resolution(model, value)
    _guess(model, row, value, tiny)
    chosen = lines.best(model["lines"])
    if state["points"] and not incident.is_settling(state):
        incident.watch_return(model, chosen, value, tiny)

    expected, mid = lines.guess(model["lines"][chosen]), model["window"]["mid"]
    steady = abs(value - model["schedule"]["recent"]) < schedule.abrupt(model["schedule"], tiny)
    scheduled = schedule.observe(model["schedule"], value, age, state["points"] > 0, tiny)
    if scheduled:
        as_expected = abs(value - expected) < schedule.abrupt(model["schedule"], tiny)
        views.rest(model["window"], expected if as_expected else value, 4)
        seen[:] = math.nan
    else:
        _describe(model, value, scratch)

    away = False
    if age >= warm_up(row["step"]) or state["points"]:
        band.draw(model, chosen, mid, scheduled, verdict)
        away = _judge(model, trees, row, age, expected, scratch, verdict)

    if not (away or scheduled):
        threshold.note_miss(
            model["threshold"], seen[views.MISS] / (model["lines"][lines.FLAT]["spread"] + tiny), age
        )
    if not incident.is_held(state, row):
        _learn(model, value, expected, away, scheduled, tiny)
    else:
        cycle.push(model["ring"], expected)
    if scheduled and steady:
        lines.gather(model["lines"], value, model["schedule"]["recent"], tiny)
    if age >= UNSETTLED:
        memory.note_views(model["memory"], seen)
        if model["memory"]["filled"] >= model["memory"]["block_points"] and not state["points"]:
            memory.close_block(model["memory"], row["step"], 1)


@helper
def _guess(model: Record, row: Record, value: float, tiny: float) -> None:
    guesses, ring, plan, state = model["lines"], model["ring"], model["schedule"], model["incident"]
    gap, zone_offset = (row["time"] - model["time"]) / row["step"], row["local"] - row["time"]
    if zone_offset != model["zone_offset"]:
        cycle.clear(ring)
    elif gap > 1.75 or gap < 0:
        cycle.skip(ring, gap)
    model["time"], model["zone_offset"] = row["time"], zone_offset

    disturbed_for = 0.0 if incident.is_settling(state) else float(state["points"]) * row["step"]
    if row["hold"] and state["shifted"]:
        disturbed_for = math.inf
    schedule.look_ahead(plan, model["store"], row["local"], disturbed_for, tiny)
    guesses[lines.CYCLE]["pattern"] = cycle.pattern(ring) if ring["lag"] else math.nan
    guesses[lines.DAY]["pattern"] = seasons.pattern(plan["seasons"][DAILY], row["local"])
    guesses[lines.WEEK]["pattern"] = seasons.pattern(plan["seasons"][WEEKLY], row["local"])
    if row["local"] < model["clock_from"]:
        guesses[lines.DAY]["pattern"] = math.nan
        lines.forget(guesses[lines.DAY])
    if state["points"]:
        return
    if gap > LONG_GAP:
        views.rest(model["window"], value, 1)
        lines.pin(guesses[lines.FLAT], value)
        plan["recent"] = value
    if state["shift_points"]:
        incident.undo_shift(model, value)


@helper
def _describe(model: Record, value: float, scratch: Record) -> None:
    seen, guesses = scratch["seen"], model["lines"]
    seen[LEVEL], seen[views.MISS] = value, value - lines.guess(guesses[lines.FLAT])
    seen[CLOCK] = math.nan
    if lines.is_ready(guesses[lines.DAY]) and model["schedule"]["seasons"][DAILY]["visits"] >= 2:
        by_day, by_week = value - lines.guess(guesses[lines.DAY]), value - lines.guess(guesses[lines.WEEK])
        seen[CLOCK] = by_week if abs(by_week) < abs(by_day) else by_day
    seen[views.CYCLE] = lines.useful_miss(guesses, lines.CYCLE, value)
    seen[views.PARTNER] = lines.useful_miss(guesses, lines.PARTNER, value)
    views.describe(model["window"], seen, model["memory"]["reach"], scratch["window_size"])


@helper
def _judge(
    model: Record, trees: Records, row: Record, age: int, expected: float, scratch: Record, verdict: Record
) -> bool:
    """Fill in the verdict. True if the point must not be learned."""
    kept, state, point = model["memory"], model["incident"], scratch["point"]
    for view in range(views.COUNT):
        size = reach.size(kept, view, scratch["seen"][view]) * kept["scale"][view]
        point[view] = min(size, 1e15) if size > 0 else 0.0
    for side in range(2):  # A new record that was foreseen, as in steady growth, is none.
        foreseen = (expected - kept["centre"]) * (1 - 2 * side) - kept["reach"][LEVEL + side]
        if foreseen > 0:
            point[LEVEL + side] -= foreseen * kept["scale"][LEVEL + side]
    if lines.bears_out(model["lines"], lines.WEEK, scratch["seen"][LEVEL]):
        # A quiet weekend looks like a drift, and like a broken daily cycle.
        point[views.TIDE] = point[views.TIDE + 1] = point[views.CYCLE] = point[views.CYCLE_RUN] = 0
    if state["shift_points"] and threshold.is_plain_noise(model["threshold"]):
        # If the new normal is a climb, the longest average is still falling behind it.
        point[views.TIDE] = point[views.TIDE + 1] = 0
    if model["schedule"]["missing"]:
        point[CLOCK + 1] = min(model["schedule"]["missing"] / kept["reach"][JUMP], 1e15)
    lead = 0
    for view in range(views.COUNT):
        lead = view if point[view] > point[lead] else lead

    # Within reach in every view, a point takes the longest path in every tree.
    score = max(0.0, isolation.isolation(trees, point)) if point[lead] > 1 else 0.0
    record = reach.is_record(kept, scratch["seen"], point)
    height = threshold.height(model["threshold"], age, record)
    echo = 0.0 if state["points"] else model["threshold"]["echo"]
    surprise = max(score, 0.01 * min(point[lead], 1.0)) / (height + echo)
    away = surprise > 1 or (state["points"] > 0 and state["shifted"])
    undisturbed = not away and not state["points"]
    threshold.note(model["threshold"], min(score, height), row["step"], kept["block_points"], undisturbed)
    if not undisturbed:
        verdict["adopted"] = incident.advance(model, row, row["value"] - model["anchor"], surprise, away)
    verdict["surprise"], verdict["side"] = surprise, band.side(row["value"], verdict, lead)
    verdict["away"] = away or incident.is_settling(state)
    return bool(away and not incident.is_settling(state))


@helper
def _learn(model: Record, value: float, expected: float, away: bool, scheduled: bool, tiny: float) -> None:
    guesses, state = model["lines"], model["incident"]
    if away and lines.is_ready(guesses[lines.CYCLE]):
        expected = lines.guess(guesses[lines.CYCLE])
    cycle.push(model["ring"], expected if away else value)
    for which in range(lines.COUNT):
        line = guesses[which]
        if math.isnan(line["pattern"]):
            continue
        astray = (away or scheduled) and not lines.is_near(line, value, tiny, False)
        if line["points"] > 2 and (astray or (away and state["shifted"])):
            line["level"] += line["slope"]
        else:
            lines.follow(line, value)
    if not away:
        moved = abs(value - model["previous"])
        memory.note_value(model["memory"], value, math.nan if state["points"] else moved * (moved > tiny))
    model["previous"] = value

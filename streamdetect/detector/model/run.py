"""Takes rows through their lanes' models, a point at a time, and refits each model when it is due."""

import math

import numpy as np

from streamdetect.detector.jit import Record, Records, helper, kernel
from streamdetect.detector.model import cycle, isolation, lines, memory, partner, reach, seasons, threshold
from streamdetect.detector.model.step import UNSETTLED, resolution, step
from streamdetect.detector.rows import NEVER, NEWCOMER_POINTS, point_end

EARLY = 20  # A young model is refitted whenever it has grown by one part in this many.


@kernel
def score(
    rows: Records, slots: Records, models: Records, forests: Records, shared: Records, verdicts: Records
) -> None:
    """`slots` has each row's place in `models` and `forests`. `verdicts` must be zeroed."""
    first, end = rows["first"], 0
    while end < rows.size:
        start, end = end, point_end(first, end)
        for i in range(start, end):
            verdict = verdicts[i]
            verdict["surprise"] = verdict["expected"] = verdict["lower"] = verdict["upper"] = np.nan
            if rows[i]["age"] == NEWCOMER_POINTS or (
                rows[i]["age"] > NEWCOMER_POINTS and models[slots[i]]["born"] < 0
            ):
                models[slots[i] : slots[i] + 1].view(np.uint8)[:] = 0
                _begin(models[slots[i]], rows[i])
        _point(rows, slots, models, forests, shared[0], verdicts, start, end)


@kernel
def regrow(slots: Records, models: Records, forests: Records, shared: Records) -> None:
    """Grow forests of a new shape from what the models remember."""
    for slot in slots:
        _grow(models[slot], forests[slot]["trees"], shared[0])


@kernel
def forget_seasons(slots: Records, models: Records) -> None:
    """What was learned on another time zone's clock is in the wrong bins."""
    for slot in slots:
        models[slot]["store"]["counts"][:] = 0
        for which in range(3):
            season = models[slot]["schedule"]["seasons"][which]
            season["points"] = season["visits"] = 0
        lines.forget(models[slot]["lines"][lines.DAY])
        lines.forget(models[slot]["lines"][lines.WEEK])


@helper
def _point(
    rows: Records,
    slots: Records,
    models: Records,
    forests: Records,
    scratch: Record,
    verdicts: Records,
    start: int,
    end: int,
) -> None:
    for i in range(start, end):
        if rows[i]["age"] >= NEWCOMER_POINTS:
            row, model = rows[i], models[slots[i]]
            age = row["age"] - model["born"]
            _ask_partner(model, rows, slots, models, start, end)
            if age < 16:  # Series that start together should not refit together, and names must not matter.
                model["stagger"] = 2 * model["stagger"] + (row["value"] - model["anchor"] > model["previous"])
            step(model, forests[slots[i]]["trees"], row, age, scratch, verdicts[i])
    for i in range(start, end):  # Only now are all channels' rings level with each other.
        if rows[i]["age"] >= NEWCOMER_POINTS:
            row, model = rows[i], models[slots[i]]
            if row["age"] - model["born"] >= model["next_refit"] and not model["incident"]["points"]:
                _review(model, row, row["age"] - model["born"], scratch)
                _choose_partner(model, rows, slots, models, start, end)
                _refit(model, forests[slots[i]]["trees"], scratch)
                if _is_adrift(model, row):
                    model["born"] = -1  # The next row begins a new model.


@helper
def _is_adrift(model: Record, row: Record) -> bool:
    """Whether the series has moved so far from the anchor that float32 loses its detail."""
    flat = model["lines"][lines.FLAT]
    largest, spread = abs(row["value"]), flat["spread"]
    for lag in range(1, min(model["ring"]["count"], 16) + 1):
        largest = max(largest, abs(model["anchor"] + cycle.back(model["ring"], lag)))
    distance = abs(row["value"] - model["anchor"])
    # On a steep ramp a new anchor would soon be as far off, and the model would never get past its warm-up.
    drowned = 1e-11 * largest < spread < 1e-6 * distance and 1e5 * abs(flat["slope"]) < distance
    return bool(drowned or (row["value"] != 0 and 1e4 * largest < abs(model["anchor"])))


@helper
def _begin(model: Record, row: Record) -> None:
    model["anchor"], model["born"], model["channel"] = row["value"], row["age"], row["name_hash"]
    model["time"], model["zone_offset"] = row["time"], row["local"] - row["time"]
    model["clock_from"] = model["schedule"]["excused_until"] = -NEVER
    model["next_refit"] = UNSETTLED + 16
    memory.begin(model["memory"])
    _fit_seasons(model, row)


@helper
def _fit_seasons(model: Record, row: Record) -> None:
    for which in range(3):
        seasons.fit_to_step(
            model["schedule"]["seasons"][which], model["store"], which, row["local"], row["step"]
        )


@helper
def _review(model: Record, row: Record, age: int, scratch: Record) -> None:
    ring, every = model["ring"], scratch["refit_every"]
    lag = cycle.find_lag(ring, scratch["values"], scratch["distances"])
    if lag and not ring["lag"]:
        lines.forget(model["lines"][lines.CYCLE])
    ring["lag"] = lag
    _fit_seasons(model, row)
    model["next_refit"] = age + min(every - (age + model["stagger"]) % every, max(8, age // EARLY))


@helper
def _refit(model: Record, trees: Records, scratch: Record) -> None:
    reach.measure(model["memory"], resolution(model, model["memory"]["mean"]), scratch["ordered"])
    threshold.recalibrate(model["threshold"], scratch["ordered"])
    _grow(model, trees, scratch)
    scratch["refits"] += 1


@helper
def _grow(model: Record, trees: Records, scratch: Record) -> None:
    reach.sample(model["memory"], scratch["samples"])
    samples = scratch["samples"][: model["memory"]["count"]]
    isolation.refit(trees, samples, scratch["sample_frac"], model["random"], scratch)


@helper
def _ask_partner(model: Record, rows: Records, slots: Records, models: Records, start: int, end: int) -> None:
    pairing, line = model["pairing"], model["lines"][lines.PARTNER]
    line["pattern"] = math.nan
    for i in range(start, end if pairing["channel"] else start):
        if rows[i]["name_hash"] == pairing["channel"] and rows[i]["age"] >= NEWCOMER_POINTS:
            pairing["value"] = rows[i]["value"] - models[slots[i]]["anchor"]
            line["pattern"] = pairing["gain"] * pairing["value"]


@helper
def _choose_partner(
    model: Record, rows: Records, slots: Records, models: Records, start: int, end: int
) -> None:
    pairing, line = model["pairing"], model["lines"][lines.PARTNER]
    channel, gain, least_unlike = 0, 0.0, 1 - partner.ALIKE
    for i in range(start, end):
        if rows[i]["name_hash"] != model["channel"] and rows[i]["age"] >= NEWCOMER_POINTS:
            alike, slope = partner.likeness(model["ring"], models[slots[i]]["ring"])
            unlike = (1 - alike) * (0.7 if rows[i]["name_hash"] == pairing["channel"] else 1.0)
            if unlike < least_unlike:
                channel, gain, least_unlike = rows[i]["name_hash"], slope, unlike
    if channel == pairing["channel"]:
        line["level"] -= (gain - pairing["gain"]) * pairing["value"]
    else:
        lines.forget(line)
    pairing["channel"], pairing["gain"] = channel, gain

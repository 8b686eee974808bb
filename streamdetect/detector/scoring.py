"""Takes rows through their channels' models, a point at a time, and refits each model when it is due."""

import math

import numpy as np

from streamdetect.detector import learning
from streamdetect.detector.constants import LONG
from streamdetect.detector.forecast import forecaster, partner
from streamdetect.detector.jit import Record, Records, helper, kernel
from streamdetect.detector.model import step
from streamdetect.detector.rows import NEWCOMER_POINTS, point_end


@kernel
def score(
    rows: Records,
    slots: Records,
    models: Records,
    forests: Records,
    shared: Records,
    verdicts: Records,
    evidence: Records,
) -> None:
    """`slots` has each row's place in `models` and `forests`. `verdicts` must be zeroed.

    `evidence` has one row, as scratch space, or one for each of `rows`, to train on.
    """
    _score(rows, slots, models, forests, shared[0], verdicts, evidence, models.view(np.uint8))


@kernel
def regrow(slots: Records, models: Records, forests: Records, shared: Records) -> None:
    """Grow forests of a new shape from what the models remember."""
    for slot in slots:
        learning.regrow(models[slot], forests[slot]["trees"], shared[0])


@kernel
def forget_seasons(slots: Records, models: Records) -> None:
    """What was learned on another time zone's clock is in the wrong bins."""
    for slot in slots:
        models[slot]["forecaster"]["noise"]["hours"][:] = 1.0
        for which in range(3):
            forecaster.forget_season(models[slot]["forecaster"], which)


@helper
def _score(
    rows: Records,
    slots: Records,
    models: Records,
    forests: Records,
    shared: Record,
    verdicts: Records,
    evidence: Records,
    raw: Records,
) -> None:
    first, end = rows["first"], 0
    while end < rows.size:
        start, end = end, point_end(first, end)
        point, own = rows[start:end], slots[start:end]
        for i in range(start, end):
            row, verdict = rows[i], verdicts[i]
            verdict["surprise"] = verdict["expected"] = verdict["lower"] = verdict["upper"] = np.nan
            if row["age"] < NEWCOMER_POINTS:
                slots[i] = -1
                continue
            model, trees, out = models[slots[i]], forests[slots[i]]["trees"], evidence[i % len(evidence)]
            # A gauge that was taken for a counter begins as if it had long stood where it did.
            stood = 0 if math.isnan(row["usual"]) else 2 * LONG
            if row["age"] == NEWCOMER_POINTS or model["born"] == learning.UNBORN or stood:
                raw[slots[i] * models.itemsize : (slots[i] + 1) * models.itemsize] = 0
                model["born"] = row["age"] - stood
            value, age = row["value"], row["age"]
            for early in range(stood, -1, -1):
                row["value"], row["age"] = row["usual"] if early else value, age - early
                partner.ask(model["forecaster"], point, own, models)
                step(model, trees, row, shared, verdict, out)
        for i in range(start, end):  # Only now are all channels' rings level with each other.
            if slots[i] >= 0 and learning.is_due(models[slots[i]], rows[i]):
                partner.choose(models[slots[i]]["forecaster"], i - start, point, own, models)
                learning.refit(models[slots[i]], forests[slots[i]]["trees"], rows[i], shared)

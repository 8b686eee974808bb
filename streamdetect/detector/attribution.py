"""Finds what drove the classifier: each group of features is shown to it alone, with the rest as usual."""

import numpy as np

from streamdetect.detector import causes, classifier, evidence, peaks
from streamdetect.detector.constants import CLIP, FLOOR, GATE, QUICK, SHIFT
from streamdetect.detector.features import COUNT, JUMP, LEVEL, RESIDUAL, SIDED
from streamdetect.detector.forecast import lines, noise
from streamdetect.detector.jit import Record, Records, helper, subroutine

_MEMBERS = {
    causes.LEVEL: ("level",),
    causes.JUMP: ("jump", "step", "residual_jump"),
    causes.RESIDUAL: ("residual",),
    causes.RUN: ("residual_run", "residual_mean"),
    causes.DRIFT: ("burst", "drift"),
    causes.SEASON: ("seasonal",),
    causes.ROUGHNESS: ("roughness",),
    causes.SMOOTHNESS: ("smoothness",),
    causes.ISOLATION: ("isolation", "isolation_mean"),
}
_CAUSE_OF = np.array(
    [
        next(cause for cause, members in _MEMBERS.items() if name in members)
        for name in (*evidence.FEATURES[:SIDED], *evidence.FEATURES)
    ]
)
_GROUPS, _STUCK = len(_MEMBERS) + 1, evidence.NAMES.index("stuck")

SCRATCH = np.dtype(
    [
        ("features", "f4", (COUNT,)),
        ("evidence", "f4", (evidence.SIZE,)),
        ("gains", "f8", (_GROUPS,)),
        ("sizes", "f8", (_GROUPS,)),
    ],
    align=True,
)


@subroutine
def explain(model: Record, row: Record, shared: Record, up: bool, given: Records, why: Record) -> None:
    """`given` is the point's evidence. Call before its features have joined the peaks."""
    usual, seen, scratch = model["peaks"], shared["features"], shared["attribution"]
    gains, sizes, trial, side = scratch["gains"], scratch["sizes"], scratch["evidence"][:], 0 if up else SIDED
    _measure(model, row, seen, side, sizes)
    for i in range(evidence.SIZE):
        trial[i] = given[i]
    for cause in range(_GROUPS):
        stands_out = cause == causes.NONE or (cause == causes.RESIDUAL and seen[RESIDUAL + side] > SHIFT)
        stands_out |= cause == causes.SMOOTHNESS and given[_STUCK] > 0
        for feature in range(COUNT):
            own, median = _CAUSE_OF[feature] == cause, usual["ranks"][peaks.MEDIAN, feature]
            scratch["features"][feature] = seen[feature] if own else min(seen[feature], median)
            counts = own and (feature >= 2 * SIDED or side <= feature < side + SIDED)
            stands_out |= counts and seen[feature] * usual["per_gate"][feature] * GATE > 1
        gains[cause] = -np.inf
        if stands_out and sizes[cause]:
            evidence.compare(model, scratch["features"], up, trial)
            for i in range(evidence.FIRST_STRENGTH, evidence.FIRST_STRENGTH + len(evidence.SPANS)):
                trial[i] = given[i] + evidence.strength(trial) - evidence.strength(given)
            trial[_STUCK] = given[_STUCK] if cause == causes.SMOOTHNESS else min(given[_STUCK], 0.0)
            gains[cause] = classifier.logit(shared["classifier"], trial)
    causes.put_alone(why, causes.RESIDUAL, np.float64(seen[RESIDUAL]))  # If no group stands out.
    least = gains[causes.NONE]
    for place in range(causes.MOST):
        best = causes.NONE
        for cause in range(_GROUPS):
            best = cause if gains[cause] > max(gains[best], least) else best
        if best != causes.NONE:
            why["causes"][place], why["sizes"][place] = best, sizes[best] if up else -sizes[best]
            least = max(least, gains[causes.NONE] + FLOOR * (gains[best] - gains[causes.NONE]))
            gains[best] = -np.inf
    why["memory"], why["jobs"] = peaks.memory(usual, row["time"]), model["forecaster"]["jobs"]["size"] > 0


@helper
def _measure(model: Record, row: Record, seen: Records, side: int, sizes: Records) -> None:
    """The size of each cause, or 0 where its words would not be true."""
    usual, history, forecaster = model["peaks"], model["history"], model["forecaster"]
    age, sign = row["age"] - model["born"], -1 if side else 1
    # The points just before this one are of the same incident, and no past to compare with.
    for feature in range(4 if age - history["explained"] > QUICK else 0):
        history["before"][feature] = usual["open"][feature // 2 * SIDED + feature % 2]
    history["explained"] = age
    level, jump = history["before"][2 * (side > 0) + LEVEL], history["before"][2 * (side > 0) + JUMP]
    for block in range(usual["count"]):
        level = max(level, usual["blocks"][block, LEVEL + side])
        jump = max(jump, usual["blocks"][block, JUMP + side])
    residual = seen[RESIDUAL + side]
    lasts = min(residual, sign * model["shift"]["residual"]) > 1  # A lone spike raises the averages too.
    sizes[causes.NONE] = sizes[causes.ROUGHNESS] = sizes[causes.ISOLATION] = 1.0
    sizes[causes.LEVEL] = 2.0 if np.float32(sign * model["previous"]) > level else 1.0
    sizes[causes.JUMP] = min(max(seen[JUMP + side], 0.0) / max(jump, 1e-300), 1e6)
    sizes[causes.RESIDUAL] = max(residual, 0.0) * (forecaster["deviation"] > noise.floor(forecaster["noise"]))
    sizes[causes.RUN] = lasts * (history["far"] + 1 if residual > CLIP else 1)
    sizes[causes.DRIFT] = seen[JUMP + side] * usual["per_gate"][JUMP + side] <= 1
    # The time matters only for a value that would be ordinary at another.
    ordinary = sign * (model["previous"] - usual["centre"]) <= usual["ranks"][peaks.QUARTILE, LEVEL + side]
    sizes[causes.SEASON] = ordinary * (1.0 if forecaster["season"] == lines.DAY else 7.0)
    sizes[causes.SMOOTHNESS] = forecaster["noise"]["ties"] + 1

"""Describes the window that ends at a point. In each feature, higher is more unusual; NaN is no opinion.

The sided features rise with the newest value, and each is followed, SIDED places on, by its mirror image.
The others describe the window before that value, so that a larger deviation can never lower them.
"""

import numpy as np

from streamdetect.detector.constants import FLOOR, LONG, QUICK, RECENT
from streamdetect.detector.jit import Record, Records, helper
from streamdetect.detector.numerics import clip

SIDED_NAMES = (
    "level",  # The value itself.
    "jump",  # The value less the quick average,
    "step",  # and less the recent one.
    "burst",  # The quick average less that of the window.
    "drift",  # The recent average less the long one.
    "residual",  # The value less its forecast, in standard deviations;
    "residual_jump",  # that less its quick average;
    "residual_run",  # that quick average;
    "residual_mean",  # and its average over the window.
    "seasonal",  # The quick average of the residuals from the day's or the week's pattern.
)
UNSIDED_NAMES = (
    "roughness",  # The recent steps between values, less the long-run ones.
    "smoothness",  # The long-run ones over the recent ones.
    "isolation",  # The forest's score,
    "isolation_mean",  # and its recent average.
)
SIDED, COUNT = len(SIDED_NAMES), 2 * len(SIDED_NAMES) + len(UNSIDED_NAMES)
LEVEL, JUMP, STEP, BURST, DRIFT, RESIDUAL, RESIDUAL_JUMP, RESIDUAL_RUN, RESIDUAL_MEAN, SEASONAL = range(SIDED)
ROUGHNESS, SMOOTHNESS, ISOLATION, ISOLATION_MEAN = range(2 * SIDED, COUNT)
DIMENSIONS = 6  # Of a window as the forest sees it.

AVERAGES = np.dtype(
    [
        (name, "f8")
        for name in (
            *("points", "quick", "recent", "window", "long"),
            *("residual_quick", "residual_window", "seasonal", "steps_recent", "steps_long", "steps"),
            *("isolation", "isolation_recent"),
        )
    ]
)


@helper
def rest(averages: Record, value: float) -> None:
    """Forget the levels so far, as after a gap or a scheduled change."""
    averages["quick"] = averages["recent"] = averages["window"] = averages["long"] = value
    averages["residual_quick"] = averages["residual_window"] = averages["seasonal"] = 0.0
    averages["points"] = 1


@helper
def describe(
    averages: Record, features: Records, step: float, size: int, limits: tuple[float, float]
) -> None:
    """Given LEVEL, RESIDUAL and SEASONAL of the newest point alone, fill in all features, and move on.

    `step` is the distance from the last value. `limits` is the most that one value, and one residual, may
    pull an average, so that a huge one is soon forgotten.
    """
    value, residual, (most, most_residual) = np.float64(features[LEVEL]), features[RESIDUAL], limits
    features[ROUGHNESS] = averages["steps_recent"] - averages["steps_long"]
    features[SMOOTHNESS] = averages["steps_long"] / (
        averages["steps_recent"] + FLOOR * averages["steps_long"]
    )
    features[ISOLATION], features[ISOLATION_MEAN] = averages["isolation"], averages["isolation_recent"]
    features[JUMP], features[STEP] = value - averages["quick"], value - averages["recent"]
    features[RESIDUAL_JUMP] = residual - averages["residual_quick"]

    averages["points"] += 1
    early, step = 1 / averages["points"], min(step, most) + 1e-300
    value = averages["quick"] + clip(value - averages["quick"], most)  # Once, so that all stop together.
    averages["quick"] += (value - averages["quick"]) * max(early, 1 / QUICK)
    averages["recent"] += (value - averages["recent"]) * max(early, 1 / RECENT)
    averages["window"] += (value - averages["window"]) * max(early, 1 / size)
    averages["long"] += (value - averages["long"]) * max(early, 1 / LONG)
    residual = clip(residual, most_residual) + 1e-300  # Arithmetic on the smallest floats is very slow.
    averages["residual_quick"] += (residual - averages["residual_quick"]) / QUICK
    averages["residual_window"] += (residual - averages["residual_window"]) / size
    averages["steps_recent"] += (step - averages["steps_recent"]) / RECENT
    averages["steps"] = min(averages["steps"] + 1, LONG)
    averages["steps_long"] += (step - averages["steps_long"]) / averages["steps"]
    if not np.isnan(features[SEASONAL]):
        seasonal = clip(features[SEASONAL], most_residual) + 1e-300
        averages["seasonal"] += (seasonal - averages["seasonal"]) / QUICK
        features[SEASONAL] = averages["seasonal"]

    features[BURST], features[DRIFT] = (
        averages["quick"] - averages["window"],
        averages["recent"] - averages["long"],
    )
    features[RESIDUAL_RUN], features[RESIDUAL_MEAN] = averages["residual_quick"], averages["residual_window"]
    for feature in range(SIDED):
        features[SIDED + feature] = -features[feature]


@helper
def window(averages: Record, features: Records, out: Records) -> None:
    """The window as the forest sees it: its level at three spans, and its shape."""
    out[0], out[1], out[2] = features[LEVEL], averages["recent"], averages["window"]
    out[3], out[4], out[5] = features[JUMP], averages["steps_recent"], features[RESIDUAL_RUN]


@helper
def note_isolation(averages: Record, isolation: float) -> None:
    averages["isolation"] = isolation
    averages["isolation_recent"] += (isolation - averages["isolation_recent"]) / RECENT

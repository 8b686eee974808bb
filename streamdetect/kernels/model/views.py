"""Describes the window that ends at a point in twenty numbers. In each, higher is more unusual.

The first seven views have two sides: an even place for up, and the next for down. NaN means no opinion.
"""

import math

import numpy as np

from streamdetect.kernels.jit import Record, Records, helper

LEVEL, JUMP, SWELL, MISS, DRIFT, CLOCK, RANGE, ROUGHER = range(0, 16, 2)
STILLER, CYCLE, CYCLE_RUN, PARTNER, PARTNER_RUN = range(15, 20)
COUNT = PARTNER_RUN + 1

# For each view: its weight, and whether it is an average over several points.
TABLE = {
    "level": (0.9, False),  # The value itself.
    "jump": (0.9, False),  # From the average of the last few points.
    "swell": (1.0, True),  # A short average, less a longer one.
    "miss": (0.8, False),  # From the flat guess.
    "drift": (0.7, True),  # The average of that over the window.
    "clock": (0.7, False),  # From the daily or the weekly guess, whichever is nearer.
    "range": (0.5, True),  # Outside all that this time of day and week has held.
    "rougher": (1.0, True),  # The average step over the window,
    "stiller": (0.6, True),  # and its opposite.
    "cycle": (0.85, False),  # From the cycle's guess.
    "cycle run": (0.8, True),
    "partner": (0.85, False),  # From the guess that another channel gives.
    "partner run": (0.8, True),
}
NAMES = [name for place, name in enumerate(TABLE) for _ in range(2 if 2 * place < ROUGHER else 1)]
WEIGHTS = np.array([TABLE[name][0] for name in NAMES])
AVERAGED = np.array([TABLE[name][1] for name in NAMES])

QUICK = 0.3  # Rates of moving averages.
MID = 0.125
SLOW = 0.03
RANGE_RATE = 0.3
RUN_RATE = 0.12
STRIDE = 6.0  # In reaches: the most that one point adds to an average, so that a huge one is soon forgotten.
ROUGH_STRIDE = 3.0

WINDOW = np.dtype(
    [
        ("points", "f8"),  # Since the averages were last at rest.
        ("previous", "f8"),
        ("quick", "f8"),
        ("mid", "f8"),
        ("slow", "f8"),
        ("drift", "f8"),
        ("range", "f8"),
        ("roughness", "f8"),
        ("runs", "f8", (2,)),
    ]
)


@helper
def rest(window: Record, value: float, points: int) -> None:
    """Set the averages as if the series had stood at `value` for so many points."""
    window["quick"] = window["mid"] = window["slow"] = window["previous"] = value
    window["drift"] = window["range"] = window["runs"][0] = window["runs"][1] = 0.0
    window["points"] = points


@helper
def describe(window: Record, views: Records, reach: Records, size: int) -> None:
    """Given LEVEL, MISS, CLOCK, RANGE, CYCLE and PARTNER for the newest point alone, fill in all views."""
    value, rate = views[LEVEL], 2 / (size + 1)
    jump_reach = max(reach[JUMP], reach[JUMP + 1])
    stride = STRIDE * jump_reach
    window["points"] += 1

    views[JUMP] = value - window["mid"]
    window["quick"] += QUICK * _within(value - window["quick"], stride)
    window["mid"] += MID * _within(value - window["mid"], stride)
    window["slow"] += max(SLOW, 1 / window["points"]) * _within(value - window["slow"], stride)
    views[SWELL] = window["quick"] - window["slow"]

    window["drift"] += rate * (max(-reach[MISS + 1], min(views[MISS], reach[MISS])) - window["drift"])
    views[DRIFT] = window["drift"]
    if not math.isnan(views[RANGE]):
        window["range"] += RANGE_RATE * (_within(views[RANGE], stride) - window["range"])
        views[RANGE] = window["range"]

    step = min(abs(value - window["previous"]), ROUGH_STRIDE * jump_reach)
    window["previous"] = value
    window["roughness"] += rate * (step - window["roughness"])
    views[ROUGHER] = window["roughness"]
    for view in range(0, CYCLE, 2):
        views[view + 1] = -views[view]

    for run, view in enumerate((CYCLE, PARTNER)):
        views[view] = views[view + 1] = abs(views[view])
        if not math.isnan(views[view]):
            window["runs"][run] += RUN_RATE * (min(views[view], 2 * reach[view]) - window["runs"][run])
            views[view + 1] = window["runs"][run]


@helper
def _within(change: float, limit: float) -> float:
    return max(-limit, min(change, limit))

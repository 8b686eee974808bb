"""Describes the window that ends at a point in twenty numbers. In each, higher is more unusual.

The first seven views have two sides: an even place for up, and the next for down. NaN means no opinion.
"""

import math

import numpy as np

from streamdetect.detector.jit import Record, Records, helper

LEVEL, JUMP, SWELL, TIDE, MISS, DRIFT, CLOCK, ROUGHER = range(0, 16, 2)
STILLER, CYCLE, CYCLE_RUN, PARTNER, PARTNER_RUN = range(15, 20)
COUNT = PARTNER_RUN + 1

# For each view: its weight, and whether it is an average over several points.
TABLE = {
    "level": (0.72, False),  # The value itself.
    "jump": (1.1, False),  # From the average of the last few points.
    "swell": (0.88, True),  # A short average, less a longer one.
    "tide": (0.92, True),  # That longer one, less a very long one.
    "miss": (0.8, False),  # From the flat guess.
    "drift": (0.72, True),  # The average of that over the window.
    "clock": (0.8, False),  # From the daily or the weekly guess, whichever is nearer.
    "rougher": (1.1, True),  # The average step over the window,
    "stiller": (0.95, True),  # and the lack of steps over its last third.
    "cycle": (0.85, False),  # From the cycle's guess.
    "cycle run": (0.95, True),
    "partner": (0.85, False),  # From the guess that another channel gives.
    "partner run": (0.95, True),
}
NAMES = [name for place, name in enumerate(TABLE) for _ in range(2 if 2 * place < ROUGHER else 1)]
WEIGHTS = np.array([TABLE[name][0] for name in NAMES])
AVERAGED = np.array([TABLE[name][1] for name in NAMES])
GUESSED = np.array([view >= MISS and view not in (ROUGHER, STILLER) for view in range(COUNT)])

QUICK = 0.24  # Rates of moving averages.
MID = 0.1
SLOW = 0.032
SLOWEST = 0.004
RUN_RATE = 0.12
STRIDE = 15.0  # In reaches: the most that one point adds to an average, so that a huge one is soon forgotten.

WINDOW = np.dtype(
    [
        ("points", "f8"),  # Since the averages were last at rest.
        ("previous", "f8"),
        ("quick", "f8"),
        ("mid", "f8"),
        ("slow", "f8"),
        ("slowest", "f8"),
        ("drift", "f8"),
        ("roughness", "f8"),
        ("stillness", "f8"),
        ("runs", "f8", (2,)),
    ]
)


@helper
def rest(window: Record, value: float, points: int) -> None:
    """Set the averages as if the series had stood at `value` for so many points."""
    window["quick"] = window["mid"] = window["slow"] = window["slowest"] = window["previous"] = value
    window["drift"] = window["runs"][0] = window["runs"][1] = 0.0
    window["points"] = points


@helper
def describe(window: Record, views: Records, reach: Records, size: int) -> None:
    """Given LEVEL, MISS, CLOCK, CYCLE and PARTNER for the newest point alone, fill in all views."""
    value, rate = views[LEVEL], 2 / (size + 1)
    jump_reach = max(reach[JUMP], reach[JUMP + 1])
    stride = STRIDE * jump_reach
    window["points"] += 1

    views[JUMP] = value - window["mid"]
    window["quick"] += QUICK * _within(value - window["quick"], stride)
    window["mid"] += MID * _within(value - window["mid"], stride)
    window["slow"] += max(SLOW, 1 / window["points"]) * _within(value - window["slow"], stride)
    window["slowest"] += max(SLOWEST, 1 / window["points"]) * _within(value - window["slowest"], stride)
    views[SWELL], views[TIDE] = window["quick"] - window["slow"], window["slow"] - window["slowest"]

    window["drift"] += rate * (max(-reach[MISS + 1], min(views[MISS], reach[MISS])) - window["drift"])
    views[DRIFT] = window["drift"]

    step = min(abs(value - window["previous"]), stride)
    window["previous"] = value
    window["roughness"] += rate * (step - window["roughness"])
    window["stillness"] += 3 * rate * (step - window["stillness"])
    views[ROUGHER] = window["roughness"]
    for view in range(0, ROUGHER, 2):
        views[view + 1] = -views[view]
    views[STILLER] = -window["stillness"]

    for run, view in enumerate((CYCLE, PARTNER)):
        views[view] = views[view + 1] = abs(views[view])
        if not math.isnan(views[view]):
            window["runs"][run] += RUN_RATE * (min(views[view], 2 * reach[view]) - window["runs"][run])
            views[view + 1] = window["runs"][run]


@helper
def _within(change: float, limit: float) -> float:
    return max(-limit, min(change, limit))

"""How the noise follows the level and the hour, and how coarse and how repetitive the values are."""

import math

import numpy as np

from streamdetect.detector.constants import CLIP, FLOOR, LONG, QUICK, RECENT, SEED_POINTS
from streamdetect.detector.jit import Record, helper
from streamdetect.detector.numerics import clip
from streamdetect.types.times import DAY, HOUR

NOISE = np.dtype(
    [
        ("level", "f8"),  # The long mean of the forecast, from 0 and not from the anchor.
        ("coupling", "f8"),  # 0 where the noise is the same at any level, and 1 where it is in proportion.
        ("grain", "f8"),  # The smallest step between two values.
        ("tie_share", "f8"),  # Of the points that equal the one before.
        ("ties", "i4"),  # In a row.
        ("longest_ties", "i4", (2,)),
        ("hours", "f4", (24,)),  # The variance, relative to the usual.
    ],
    align=True,
)


@helper
def begin(noise: Record, level: float) -> None:
    noise["level"] = level
    noise["hours"][:] = 1.0


@helper
def scale(noise: Record, level: float, local: int) -> float:
    """The standard deviation at this level and hour, relative to the usual."""
    by_level = max(1 + noise["coupling"] * _excess(noise, level), FLOOR)
    return float(by_level * math.sqrt(noise["hours"][local % DAY // HOUR]))


@helper
def learn(
    noise: Record, level: float, local: int, step: int, age: int, residual: float, signed: bool
) -> None:
    """`residual` is in standard deviations. Both factors move until its square is 1 on average."""
    surplus, hour, excess = min(residual**2, CLIP**2) - 1, local % DAY // HOUR, _excess(noise, level)
    hours, share = noise["hours"], 1 / (QUICK * max(RECENT, HOUR / step))
    variance = min(max(hours[hour] * (1 + surplus), FLOOR**3), FLOOR**-2)
    for near in (
        hour - 1 if hour else 23,
        hour,
        hour + 1 if hour < 23 else 0,
    ):  # A slow series needs all three.
        hours[near] += share * (variance - hours[near])
    pull = clip(excess / max(1 + noise["coupling"] * excess, FLOOR), 1.0)
    noise["coupling"] = min(max(noise["coupling"] + surplus * pull / LONG, 0.0), 0.0 if signed else 1.0)
    noise["level"] += (level - noise["level"]) / min(age + 1, max(LONG, DAY / step))


@helper
def note_step(noise: Record, step: float, age: int) -> None:
    """`step` is the distance from the last value, and 0 for a tie."""
    longest = noise["longest_ties"]
    noise["tie_share"] += ((step == 0) + 1e-30 - noise["tie_share"]) / min(age + 1, RECENT * LONG)
    if step > 0:
        noise["grain"] = min(step, noise["grain"]) if noise["grain"] else step
        longest[1] = max(longest[1], min(longest[0], noise["ties"]))
        longest[0] = max(longest[0], noise["ties"])
    noise["ties"] = 0 if step > 0 else min(noise["ties"] + 1, 2**30)


@helper
def floor(noise: Record) -> float:
    """Where values often repeat, as counts do, one grain is no surprise however still they have been."""
    return float(noise["grain"] * noise["tie_share"] / CLIP)


@helper
def stuckness(noise: Record) -> float:
    """Above 1, the value has stood still for longer than chance explains, or than it twice did before."""
    by_chance = noise["ties"] * (1 - noise["tie_share"]) / SEED_POINTS
    return float(min(by_chance, noise["ties"] / (2 * noise["longest_ties"][1] + 1)))


@helper
def _excess(noise: Record, level: float) -> float:
    return float(min(max(level, 0.0) / noise["level"], CLIP) - 1) if noise["level"] > 0 else 0.0

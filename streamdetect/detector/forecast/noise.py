"""How the noise follows the level and the hour, and how coarse and how repetitive the values are."""

import math

import numpy as np

from streamdetect.detector.constants import CLIP, FLOOR, LONG, RECENT, SEED_POINTS
from streamdetect.detector.jit import Record, helper, subroutine
from streamdetect.detector.numerics import clip
from streamdetect.types.times import DAY, HOUR

NOISE = np.dtype(
    [
        ("level", "f8"),  # The long mean of the forecast, from 0 and not from the anchor.
        ("coupling", "f8"),  # 0 where the noise is the same at any level, and 1 where it is in proportion.
        ("grain", "f8"),  # The smallest step between two values.
        ("tie_share", "f8"),  # Of the points that equal the one before.
        ("typical", "f4"),  # The geometric mean of `hours`; 0 in the first day.
        ("ties", "i4"),  # In a row,
        ("stood", "i4"),  # and up to the point before.
        ("accepted", "?"),  # These ties have become the new normal.
        ("longest_ties", "i4", (2,)),
        ("hours", "f4", (24,)),  # The variance, relative to the usual.
        ("squares", "f4", (24,)),  # Of today's residuals, in the same unit.
        ("counts", "f4", (24,)),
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
def weight(noise: Record, scale: float, local: int) -> float:
    """What a point counts for in a line: less at a noisy level, and far less in a far noisier hour."""
    by_hour = CLIP * noise["typical"] / noise["hours"][local % DAY // HOUR] if noise["typical"] else 1.0
    return float(min(by_hour, 1 / max(scale, 1.0)))


@helper
def learn(
    noise: Record, level: float, local: int, step: int, age: int, residual: float, signed: bool
) -> None:
    """`residual` is in standard deviations. Both factors move until its square is 1 on average."""
    surplus, hour, excess = min(residual**2, CLIP**2) - 1, local % DAY // HOUR, _excess(noise, level)
    # In an hour that mostly stands still, the rare steps are the noise itself, and count in full.
    square = min(residual**2, LONG**2) if noise["stood"] > 1 else 1 + surplus
    noise["squares"][hour] += square * noise["hours"][hour]
    noise["counts"][hour] += 1
    pull = clip(excess / max(1 + noise["coupling"] * excess, FLOOR), 1.0)
    noise["coupling"] = min(max(noise["coupling"] + surplus * pull / LONG, 0.0), 0.0 if signed else 1.0)
    noise["level"] += (level - noise["level"]) / min(age + 1, max(LONG, DAY / step))


@subroutine
def end_day(noise: Record) -> float:
    """Learn the hours' variances, only now so that an incident does not excuse itself.

    They keep a mean of 1; the result is the factor that the usual variance must take over for that.
    """
    hours, squares, counts, mean = noise["hours"], noise["squares"], noise["counts"], 0.0
    for hour in range(24):  # With its neighbours, as a slow series has few points in each.
        count = counts[hour - 1] + counts[hour] + counts[(hour + 1) % 24]
        total = squares[hour - 1] + squares[hour] + squares[(hour + 1) % 24]
        hours[hour] += (total - count * hours[hour]) / (count + max(count, RECENT))
        mean += hours[hour] / 24
    logarithm = 0.0
    for hour in range(24):
        hours[hour], squares[hour], counts[hour] = max(hours[hour] / mean, FLOOR**3), 0, 0
        logarithm += math.log(hours[hour]) / 24
    noise["typical"] = math.exp(logarithm)
    return mean


@helper
def note_step(noise: Record, step: float, age: int) -> None:
    """`step` is the distance from the last value, and 0 for a tie."""
    longest = noise["longest_ties"]
    noise["tie_share"] += ((step == 0) + 1e-30 - noise["tie_share"]) / min(age + 1, RECENT * LONG)
    if step > 0:
        noise["grain"] = min(step, noise["grain"]) if noise["grain"] else step
        longest[1] = max(longest[1], min(longest[0], noise["ties"]))
        longest[0] = max(longest[0], noise["ties"])
    noise["stood"], noise["accepted"] = noise["ties"], noise["accepted"] and not step
    noise["ties"] = 0 if step > 0 else min(noise["ties"] + 1, 2**30)


@helper
def floor(noise: Record) -> float:
    """Where values often repeat, as counts do, one grain is no surprise however still they have been."""
    return float(noise["grain"] * noise["tie_share"] / CLIP)


@helper
def stuckness(noise: Record) -> float:
    """Above 1, the value has stood still for longer than chance explains, or than it twice did before."""
    by_chance = (not noise["accepted"]) * noise["ties"] * (1 - noise["tie_share"]) / SEED_POINTS
    return float(min(by_chance, noise["ties"] / (2 * noise["longest_ties"][1] + 1)))


@helper
def _excess(noise: Record, level: float) -> float:
    return float(min(max(level, 0.0) / noise["level"], CLIP) - 1) if noise["level"] > 0 else 0.0

"""The hour, the day and the week, cut into bins, and the series' usual level in those of the last two.

Each bin keeps its last three visits. Their median is what is usual: one incident never changes it, and
anything that comes twice does.
"""

import numpy as np

from streamdetect.detector.constants import BINS, QUICK
from streamdetect.detector.jit import Record, Records, helper
from streamdetect.detector.numerics import clip, median
from streamdetect.types.times import DAY, HOUR

DAILY, WEEKLY, HOURLY = range(3)  # The hour is last, as it has jobs but no levels.
PERIODS = (DAY, 7 * DAY, HOUR)
MOST_BINS = (BINS[1], BINS[2], BINS[0])
FIRST_BIN = (0, MOST_BINS[DAILY], MOST_BINS[DAILY] + MOST_BINS[WEEKLY])
VISITS = 3

LEVELS = np.dtype(("f4", (FIRST_BIN[HOURLY], VISITS)))  # The mean of each visit, newest first; NaN for none.
SEASON = np.dtype(
    [
        ("width", "i8"),  # Of a bin.
        ("offset", "i8"),  # Puts regular points in the middle of their bins, where jitter cannot move them.
        ("begins", "i8"),
        ("sum", "f8"),
        ("usual", "f4", (3,)),  # The level in the bin before, in this one and in the next.
        ("points", "i4"),
        ("bins", "i4"),  # 0 if the series is too slow for this period.
        ("bin", "i4"),
        ("visits", "i4"),
    ],
    align=True,
)


@helper
def fit_to_step(season: Record, which: int, local: int, step: int) -> bool:
    """Cut the period into bins no shorter than the step. True if what the bins held is now void."""
    bins = min(MOST_BINS[which], (PERIODS[which] + step // 2) // max(step, 1))
    if season["width"] and max(bins, season["bins"]) <= QUICK * max(min(bins, season["bins"]), QUICK):
        return False
    season["bins"] = bins if bins >= 2 * QUICK else 0
    width = season["width"] = PERIODS[which] // max(bins, 1)
    season["offset"] = width // 2 - local % width if 2 * width < 3 * step else 0
    season["points"] = season["visits"] = 0
    return True


@helper
def is_due(season: Record, local: int) -> bool:
    within = season["points"] > 0 and 0 <= local - season["begins"] < season["width"]
    return bool(season["bins"] > 0 and not within)


@helper
def enter(season: Record, which: int, local: int) -> None:
    """Move to the bin that holds `local`."""
    phase = (local + season["offset"]) % PERIODS[which]
    season["bin"] = min(phase // season["width"], season["bins"] - 1)
    season["begins"], season["points"], season["sum"] = local - phase % season["width"], 0, 0.0


@helper
def remember(season: Record, levels: Records, which: int) -> None:
    means = levels[FIRST_BIN[which] + season["bin"]]
    means[2], means[1], means[0] = means[1], means[0], season["sum"] / season["points"]


@helper
def recall(season: Record, levels: Records, which: int, follows: bool) -> None:
    """`follows` says that the last point was in the bin before, which by now holds that visit too."""
    first, now, usual = FIRST_BIN[which], season["bin"], season["usual"]
    before = usual[1] if follows and season["visits"] else np.nan
    season["visits"] = _visits(levels[first + now])
    for place in range(3 if season["visits"] else 0):
        other = first + (now + place - 1) % season["bins"]
        other = first + now if np.isnan(levels[other, 0]) else other
        usual[place] = _usual(levels[other])
    usual[0] = usual[0] if np.isnan(before) else before


@helper
def pattern(season: Record, local: int) -> float:
    """The usual level, on a slope that leaves a step between bins sharp; NaN on a first visit."""
    if not season["visits"]:
        return np.nan
    past_middle, usual = (local - season["begins"]) / season["width"] - 0.5, season["usual"]
    into, out = np.float64(usual[1]) - usual[0], np.float64(usual[2]) - usual[1]
    return float(usual[1] + past_middle * clip((into + out) / 2, 2 * min(abs(into), abs(out))))


@helper
def move(season: Record, levels: Records, which: int, by: float) -> None:
    """Put all visits on a new level, or their median would jump to it unannounced two periods later."""
    for place in range(FIRST_BIN[which], FIRST_BIN[which] + season["bins"]):
        for visit in range(VISITS):
            levels[place, visit] += by
    for place in range(3):
        season["usual"][place] += by


@helper
def _visits(means: Records) -> int:
    return VISITS - int(np.isnan(means[0])) - int(np.isnan(means[1])) - int(np.isnan(means[2]))


@helper
def _usual(means: Records) -> float:
    visits = _visits(means)
    return median(means[0], means[1], means[2]) if visits == VISITS else (means[0] + means[visits - 1]) / 2

"""What the series did at this time in the last three hours, days and weeks.

Each period is cut into bins, and each bin keeps four numbers from each of its last three visits. Their
median is what is usual: one incident never changes it, and anything that comes twice does.
"""

import numpy as np

from streamdetect.detector.jit import Record, Records, helper
from streamdetect.types.times import DAY, HOUR

HOURLY, DAILY, WEEKLY = range(3)
PERIODS = (HOUR, DAY, 7 * DAY)
MOST_BINS = (30, 144, 168)
FIRST_BIN = (0, 30, 174)
FEWEST_BINS = 6
LOW, MEAN, HIGH, SWING, SURE = range(5)  # The largest jump: that of most visits, and that of all.
BEFORE, NOW, AFTER = range(3)
MISSING_SHARE = 0.4  # A jump is missing if none reaches this share of it.

BINS = np.dtype([("visits", "f4", (sum(MOST_BINS), 4, 3)), ("counts", "u1", (sum(MOST_BINS),))], align=True)
SEASON = np.dtype(
    [
        ("width", "i8"),  # Of a bin.
        ("shift", "i8"),  # Puts regular points in the middle of their bins, where jitter cannot move them.
        ("begins", "i8"),
        ("sum", "f8"),
        ("usual", "f4", (3, 5)),  # In the bins BEFORE, NOW and AFTER.
        ("usual_range", "f4"),  # Over those three.
        ("usual_swing", "f4"),
        ("swings", "f4", (3,)),  # The largest jumps of this visit's last three bins, newest first.
        ("low", "f4"),
        ("high", "f4"),
        ("points", "i4"),
        ("bins", "i4"),  # 0 if the series is too slow for this period.
        ("bin", "i4"),
        ("visits", "i4"),
    ],
    align=True,
)


@helper
def fit_to_step(season: Record, store: Record, which: int, local: int, step: int) -> None:
    """Cut the period into bins no shorter than the step; start over if the step has changed a lot."""
    bins = min(MOST_BINS[which], (PERIODS[which] + step // 2) // max(step, 1))
    if season["width"] and max(bins, season["bins"]) <= 3 * max(min(bins, season["bins"]), FEWEST_BINS // 2):
        return
    season["bins"] = bins if bins >= FEWEST_BINS else 0
    width = season["width"] = PERIODS[which] // max(bins, 1)
    season["shift"] = width // 2 - local % width if width < 1.5 * step else 0
    season["points"] = season["visits"] = 0
    store["counts"][FIRST_BIN[which] : FIRST_BIN[which] + MOST_BINS[which]] = 0


@helper
def is_due(season: Record, local: int) -> bool:
    within = season["points"] > 0 and 0 <= local - season["begins"] < season["width"]
    return bool(season["bins"] > 0 and not within)


@helper
def enter(season: Record, store: Record, which: int, local: int, keep: bool) -> None:
    """Close the present bin, and move to the one that holds `local`."""
    first, bins = FIRST_BIN[which], season["bins"]
    usual, swings = season["usual"], season["swings"]
    phase = (local + season["shift"]) % PERIODS[which]
    now = min(phase // season["width"], bins - 1)
    follows = season["points"] > 0 and season["visits"] > 0 and now == (season["bin"] + 1) % bins
    if season["points"] and keep:
        _remember(season, store, first + season["bin"])
    season["visits"] = store["counts"][first + now]
    if season["visits"]:
        if follows:  # The bin before now holds this visit too, so take it as it was.
            for part in range(5):
                usual[BEFORE, part] = usual[NOW, part]
        for place in range(NOW if follows else BEFORE, AFTER + 1):
            other = first + (now + place - NOW) % bins
            _recall(store, other if store["counts"][other] else first + now, usual[place])
        lowest = min(usual[BEFORE, LOW], usual[NOW, LOW], usual[AFTER, LOW])
        season["usual_range"] = max(usual[BEFORE, HIGH], usual[NOW, HIGH], usual[AFTER, HIGH]) - lowest
        season["usual_swing"] = max(usual[BEFORE, SWING], usual[NOW, SWING], usual[AFTER, SWING])
    swings[2] = swings[1] if follows else np.inf
    swings[1] = swings[0] if follows else np.inf
    swings[0] = 0.0
    season["bin"], season["begins"] = now, local - phase % season["width"]
    season["points"], season["sum"], season["low"], season["high"] = 0, 0.0, np.inf, -np.inf


@helper
def add(season: Record, value: float, jump: float) -> None:
    season["points"] += 1
    season["sum"] += value
    season["low"], season["high"] = min(season["low"], value), max(season["high"], value)
    season["swings"][0] = max(season["swings"][0], jump)


@helper
def pattern(season: Record, local: int) -> float:
    """The usual mean, on a line between the middles of neighbouring bins; NaN on a first visit."""
    if not season["visits"]:
        return np.nan
    past_middle = (local - season["begins"]) / season["width"] - 0.5
    usual = season["usual"]
    neighbour = np.float64(usual[AFTER if past_middle > 0 else BEFORE, MEAN])
    return float(usual[NOW, MEAN] + abs(past_middle) * (neighbour - usual[NOW, MEAN]))


@helper
def missing_swing(season: Record, abrupt: float) -> float:
    """At the end of a bin: the jump that every visit had in the bin before, if it has not come."""
    due, swings = season["usual"][BEFORE, SURE], season["swings"]
    return float(due) if due > abrupt and max(swings[0], swings[1], swings[2]) < MISSING_SHARE * due else 0.0


@helper
def _remember(season: Record, store: Record, place: int) -> None:
    visits = store["visits"][place]
    for part in range(4):
        visits[part, 2], visits[part, 1] = visits[part, 1], visits[part, 0]
    visits[LOW, 0], visits[HIGH, 0], visits[SWING, 0] = season["low"], season["high"], season["swings"][0]
    visits[MEAN, 0] = season["sum"] / season["points"]
    store["counts"][place] = min(store["counts"][place] + 1, 3)


@helper
def _recall(store: Record, place: int, usual: Records) -> None:
    visits, count = store["visits"][place], store["counts"][place]
    for part in range(4):
        a, b, c = visits[part, 0], visits[part, min(1, count - 1)], visits[part, count - 1]
        if count == 3:
            usual[part] = max(min(a, b), min(max(a, b), c))
        else:  # No majority yet. A swing counts only if it came both times.
            usual[part] = (a + b) / 2 if part != SWING else min(a, b) if count == 2 else 0.0
        if part == SWING:
            usual[SURE] = min(a, b, c) if count == 3 else 0.0

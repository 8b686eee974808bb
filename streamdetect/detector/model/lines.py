"""Five guesses at the coming value. Each is a pattern, plus a line that follows what the pattern leaves."""

import math

import numpy as np

from streamdetect.detector.jit import Record, Records, helper

FLAT, CYCLE, DAY, WEEK, PARTNER = range(5)
COUNT = PARTNER + 1

LINE_POINTS = 256  # A line forgets over about this many points.
READY = 24  # Points before a guess is trusted.
PULL = 4.0  # In spreads: no point pulls a line harder than this.
COMPARABLE = 2.0  # A guess is as good as the best while its error is within this factor.
USEFUL = 0.7  # A cycle or a partner is watched if its error is below this share of the flat guess's.
OFF = 5.0  # In errors: a value this far from a guess has left it,
BACK = 3.0  # and one this near has returned.

LINE = np.dtype(
    [
        ("pattern", "f8"),  # For the coming point; NaN if there is none.
        ("level", "f8"),
        ("slope", "f8"),
        ("spread", "f8"),  # The usual size of a miss, with outliers cut down,
        ("error", "f8"),  # and with outliers in full.
        ("points", "i4"),
        ("judged", "i4"),
    ]
)


@helper
def guess(line: Record) -> float:
    return float(line["pattern"] + line["level"] + line["slope"])


@helper
def is_ready(line: Record) -> bool:
    return bool(line["judged"] >= READY and not math.isnan(line["pattern"]))


@helper
def is_near(line: Record, value: float, tiny: float, returning: bool) -> bool:
    return bool(abs(value - guess(line)) <= (BACK if returning else OFF) * line["error"] + tiny)


@helper
def useful_miss(lines: Records, which: int, value: float) -> float:
    useful = is_ready(lines[which]) and lines[which]["error"] < USEFUL * lines[FLAT]["error"]
    return value - guess(lines[which]) if useful else np.nan


@helper
def best(lines: Records) -> int:
    """The simplest guess, unless another is clearly better."""
    chosen = FLAT
    for which in range(CYCLE, COUNT):
        if is_ready(lines[which]) and lines[which]["error"] < 0.9 * lines[chosen]["error"]:
            chosen = which
    return chosen


@helper
def bears_out(lines: Records, which: int, value: float) -> bool:
    """Whether this guess is far better than the flat one, and foretold the value."""
    return bool(abs(useful_miss(lines, which, value)) <= BACK * lines[which]["error"])


@helper
def fitting(lines: Records, chosen: int, value: float, tiny: float, returning: bool) -> int:
    """A good guess that `value` is near, or -1."""
    if is_near(lines[chosen], value, tiny, returning):
        return chosen
    for which in range(COUNT):
        line = lines[which]
        good = is_ready(line) and line["error"] <= COMPARABLE * lines[chosen]["error"]
        if good and is_near(line, value, tiny, returning):
            return which
    return -1


@helper
def follow(line: Record, value: float) -> None:
    """A least-squares line through the points so far, whose memory stops growing at LINE_POINTS."""
    miss = value - guess(line)
    n = line["points"] = min(line["points"] + 1, LINE_POINTS)
    line["judged"] = min(line["judged"] + (n > 3), LINE_POINTS)
    share = 1 / line["judged"] if n > 3 else 0.0
    line["error"] += (abs(miss) - line["error"]) * share
    if n > 16:
        limit = PULL * line["spread"] + 0.02 * abs(miss)
        miss = max(-limit, min(miss, limit))
    line["spread"] += (abs(miss) - line["spread"]) * share
    pull = miss / (n * (n + 1))
    line["level"] += line["slope"] + pull * (4 * n - 2)
    line["slope"] = line["slope"] + 6 * pull if n > 1 else 0.0


@helper
def pin(line: Record, value: float) -> None:
    """Move the line to `value`, and loosen it; what is known of its errors stays."""
    if not math.isnan(line["pattern"]):
        line["level"] += value - guess(line)
    line["points"] = min(line["points"], 16)


@helper
def forget(line: Record) -> None:
    line["points"] = line["judged"] = 0


@helper
def gather(lines: Records, value: float, target: float, tiny: float) -> None:
    """Move the guesses that have lost `value` to `target`."""
    for which in range(COUNT):
        if is_ready(lines[which]) and not is_near(lines[which], value, tiny, False):
            lines[which]["level"] += target - guess(lines[which])

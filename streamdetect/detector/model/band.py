"""The expected value, the band around it, and the side on which a point left it."""

import math

from streamdetect.detector.jit import Record, helper
from streamdetect.detector.model import lines, schedule, views


@helper
def draw(model: Record, chosen: int, mid: float, scheduled: bool, verdict: Record) -> None:
    """The band is the reach of the view that measures the best guess's misses."""
    reach, plan = model["memory"]["reach"], model["schedule"]
    clock = chosen == lines.DAY or chosen == lines.WEEK
    view = views.CLOCK if clock else views.CYCLE if chosen == lines.CYCLE else views.PARTNER
    if chosen == lines.FLAT or math.isinf(reach[view]):
        view = views.MISS
    expected = lines.guess(model["lines"][chosen])
    above, below = reach[view], reach[view + (view < views.ROUGHER)]
    # A series that wanders is best foretold by its last few points.
    if not model["incident"]["points"] and reach[views.JUMP] + reach[views.JUMP + 1] < 0.8 * (above + below):
        expected, above, below = mid, reach[views.JUMP], reach[views.JUMP + 1]
    if scheduled and not plan["missing"]:
        above, below = above + schedule.LEEWAY * plan["swing"], below + schedule.LEEWAY * plan["swing"]
    elif plan["missing"]:
        high, low = plan["missing_high"], plan["missing_low"]
        expected = high if high - expected > expected - low else low
    if math.isinf(above):  # A new normal is settling.
        above = below = lines.OFF * model["lines"][lines.FLAT]["error"]
    verdict["expected"] = model["anchor"] + expected
    verdict["lower"], verdict["upper"] = verdict["expected"] - below, verdict["expected"] + above


@helper
def side(value: float, verdict: Record, lead: int) -> int:
    """Within the band, the most extreme view decides."""
    if not verdict["lower"] <= value <= verdict["upper"]:
        return 1 if value > verdict["upper"] else -1
    return 0 if lead >= views.ROUGHER else 1 if lead % 2 == 0 else -1

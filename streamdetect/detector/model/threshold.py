"""The threshold that a lane sets on its own isolation."""

import math

import numpy as np

from streamdetect.detector.jit import Record, Records, helper
from streamdetect.detector.rows import insert_sorted
from streamdetect.types.times import HOUR

LOWEST = 0.36  # The threshold's fixed part,
RECORD_LOWEST = 0.034  # and that for a record value.
HABIT = 0.75  # Weight of the series' own usual peaks of isolation,
HABIT_QUANTILE = 0.75  # taken at this quantile.
HABIT_BLOCKS = 64
YOUTH = 5.5  # A young model has seen little, and is slower to call.
INFANCY = 0.25  # More so in its first points, where only a slow series is judged at all.
# Independent points get more chances to look odd than points that follow each other.
WHITE_BELOW = 0.48  # The autocorrelation from which on a series counts as not white at all.
WHITE = 0.12
WHITE_YOUTH = 1.4
RECORD_WHITE = 0.2
FATIGUE = 0.18  # Each incident raises the threshold,
FATIGUE_SPANS = 4.8  # for about this many echo spans.
ECHO = 0.7  # Just after an incident it is higher still,
ECHO_POINTS = 220  # for a span of about this many points,
ECHO_HOURS = 10.0  # or these hours if that is less.

THRESHOLD = np.dtype(
    [
        ("habit", "f8"),
        ("fatigue", "f8"),
        ("echo", "f8"),
        ("miss", "f8"),
        ("product", "f8"),
        ("square", "f8"),
        ("peak", "f8"),
        ("filled", "i4"),
        ("blocks", "i4"),
        ("peaks", "f4", (HABIT_BLOCKS,)),
    ],
    align=True,
)


@helper
def height(state: Record, age: int, record: bool) -> float:
    """For a record value, what the series has done before is no excuse."""
    youth = YOUTH / math.sqrt(age) + INFANCY * max(0.0, 1 - age / 256)
    whiteness = _whiteness(state)
    own = RECORD_LOWEST + RECORD_WHITE * whiteness if record else LOWEST + state["habit"] + state["fatigue"]
    return float(own + youth + whiteness * (WHITE + WHITE_YOUTH * youth))


@helper
def _whiteness(state: Record) -> float:
    return float(max(0.0, 1 - abs(state["product"]) / (WHITE_BELOW * state["square"] + 1e-300)))


@helper
def is_plain_noise(state: Record) -> bool:
    """Independent misses of ordinary size; a series that mostly stands still has far smaller ones."""
    return bool(_whiteness(state) > 0.7 and state["square"] > 0.75)


@helper
def note(state: Record, score: float, step: int, block_points: int, undisturbed: bool) -> None:
    """Learn a point's isolation, and let the effect of past incidents fade."""
    fading = 1 / max(2.0, min(ECHO_POINTS, ECHO_HOURS * HOUR / step))
    # Set to 0 in the end: arithmetic on the smallest floats is very slow.
    state["echo"] *= 1 - fading if state["echo"] > 1e-6 else 0.0
    state["fatigue"] *= 1 - fading / FATIGUE_SPANS if state["fatigue"] > 1e-6 else 0.0
    state["peak"] = max(state["peak"], score)
    state["filled"] += 1
    if undisturbed and state["filled"] >= max(block_points, 16):
        state["peaks"][state["blocks"] % HABIT_BLOCKS] = state["peak"]
        state["blocks"] += 1
        state["peak"] = state["filled"] = 0


@helper
def note_miss(state: Record, miss: float, age: int) -> None:
    """Learn the autocorrelation of the flat guess's misses, given in spreads."""
    miss, share = max(-4.0, min(miss, 4.0)), 1 / min(age + 1, 2048)
    state["product"] += share * (miss * state["miss"] - state["product"])
    state["square"] += share * (miss * miss - state["square"])
    state["miss"] = miss


@helper
def recalibrate(state: Record, ordered: Records) -> None:
    count = min(state["blocks"], HABIT_BLOCKS)
    for block in range(count):
        insert_sorted(ordered, block, state["peaks"][block])
    state["habit"] = HABIT * ordered[int(HABIT_QUANTILE * (count - 1))] if count > 4 else 0.0


@helper
def note_incident(state: Record) -> None:
    state["fatigue"] += FATIGUE


@helper
def note_end(state: Record) -> None:
    state["echo"] = ECHO


@helper
def forgive(state: Record) -> None:
    state["echo"] = state["fatigue"] = 0.0

"""Lets a channel's readings overrule the guess that it is a counter or a gauge, and spots a crash loop."""

import numpy as np

from streamdetect.detector.jit import Record, helper
from streamdetect.engine.preprocessing.counters import (
    GAUGE,
    LIKELY_COUNTER,
    LIKELY_GAUGE,
    OFTEN_A_GAUGE,
    RARELY_A_GAUGE,
    is_rate,
)
from streamdetect.engine.preprocessing.extremes import PLAIN

RISES_OF_A_COUNTER = 32
PROOF = 64  # After so many points without a fall, resets no longer make a counter a gauge.
STANDING = 8  # Points at one reading that make it a level.
RARELY = 50  # Points for each rise.

# STOOD: it is a gauge, and has been standing at its `level`. LOOPS: with this reset, a crash loop begins.
SAME, CHANGED, STOOD, LOOPS = range(4)


@helper
def reconsider(channel: Record, reading: float) -> int:
    """Call before `convert`, with each reading but the first."""
    if is_rate(channel):
        if reading < channel["reading"]:
            return _on_fall(channel, reading)
        if reading < 0 and channel["kind"] == LIKELY_COUNTER:
            return _demote(channel, CHANGED)
        _on_growth(channel, reading)
    elif channel["kind"] == LIKELY_GAUGE:
        fell = reading < channel["reading"]
        channel["rises"] = 0 if fell else channel["rises"] + (reading > channel["reading"])
        if (fell and reading >= 0.5 * channel["reading"]) or reading < 0:
            channel["kind"] = GAUGE
        elif channel["rises"] >= RISES_OF_A_COUNTER:
            channel["kind"], channel["total"] = LIKELY_COUNTER, channel["reading"]
            channel["falls"] = channel["watched"] = channel["unbroken"] = channel["level"] = 0
            return CHANGED
    return SAME


@helper
def _on_growth(channel: Record, reading: float) -> None:
    rise, growth = min(reading - channel["reading"], PLAIN), channel["growth"]
    if channel["proven"] and channel["unbroken"] == 0 and reading >= channel["fell_from"] > 10 * growth:
        channel["total"], rise = np.nan, growth  # The fall was one junk reading, and this is no growth.
    if channel["proven"] and growth > 0:
        rise = min(rise, 10 * growth)
    channel["growth"] += 0.05 * (rise - growth)
    channel["falls"] = 0.97 * channel["falls"] if channel["falls"] > 1e-3 else 0.0
    channel["watched"] += 1
    channel["unbroken"] += 1
    channel["rises"] = min(channel["rises"] + (rise > 0), 2**30)
    channel["held"] = 0 if rise > 0 else min(channel["held"] + 1, STANDING)
    if channel["held"] == STANDING:
        channel["level"] = reading
    channel["proven"] |= channel["unbroken"] >= PROOF and channel["rises"] > 2
    channel["looping"] = max(channel["looping"] - 1, 0)


@helper
def _on_fall(channel: Record, reading: float) -> int:
    guessed, outcome = channel["kind"] == LIKELY_COUNTER, SAME
    if guessed and _was_standing(channel, reading):
        return _demote(channel, STOOD)
    restarted = reading < 0.5 * channel["reading"] or channel["looping"] > 0
    restarted = reading >= 0 and (restarted or (channel["proven"] and reading <= 3 * channel["growth"]))
    channel["falls"] = 0.97 * channel["falls"] + (1 if restarted else 2)
    if channel["proven"] and restarted:
        if channel["falls"] > 2:  # The third within about 40 points.
            outcome = SAME if channel["looping"] else LOOPS
            channel["looping"] = min(2 * channel["unbroken"] + 12, PROOF)
    elif guessed and (channel["falls"] > 2.5 or (reading < 0 and not channel["proven"])):
        return _demote(channel, CHANGED)
    channel["fell_from"] = channel["reading"]
    channel["unbroken"] = channel["held"] = 0
    return outcome


@helper
def _was_standing(channel: Record, reading: float) -> bool:
    """An idle counter that restarts looks just the same, so how often such a name is a gauge's decides."""
    level, rises = channel["level"], channel["rises"]
    if not (reading < level and channel["watched"] >= max(2 * STANDING, RARELY * rises)):
        return False
    if reading >= 0.5 * level or channel["doubt"] == OFTEN_A_GAUGE:
        return True
    return bool(channel["doubt"] == RARELY_A_GAUGE and rises <= 2 and channel["origin"] >= 0.5 * level)


@helper
def _demote(channel: Record, outcome: int) -> int:
    """Not for good: if it goes on to rise as only a counter does, it is one again."""
    channel["kind"], channel["proven"] = LIKELY_GAUGE, False
    channel["rises"] = channel["looping"] = channel["held"] = 0
    return outcome

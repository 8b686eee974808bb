"""The threshold of a series with several channels, set on how much they all stir at once.

Among many channels, some one is always a little unusual. So an event needs a channel over its own
threshold while the sum over all channels is high for this series, or one channel that is far over.
"""

import numpy as np

from streamdetect.detector.jit import Record, Records, helper
from streamdetect.detector.rows import insert_sorted

CHORUS_BLOCKS = 32
CHORUS_POINTS = 512  # In a block, once the series is old enough.
CHORUS_QUANTILE = 0.5  # The threshold is this quantile of the blocks' peaks,
CHORUS_MARGIN = 2.7  # times this.
SOLO = 0.04  # The wider and more restless the series, the further over a channel alone must be.
INSISTENT = 3.0  # But this surprise is enough,
INSISTENCE = 20  # for so many points in a row, unless the channel was constant, as a setting is.
ONE_VOICE = 10.0  # The most that one channel adds to the sum.

CHORUS = np.dtype(
    [
        ("loudness", "f4"),
        ("threshold", "f4"),
        ("peak", "f4"),
        ("filled", "i4"),
        ("insisted", "i8"),
        ("blocks", "i8"),
        ("peaks", "f4", (CHORUS_BLOCKS,)),
    ]
)


@helper
def voice(surprise: float) -> float:
    return surprise / (1 + surprise / ONE_VOICE)


@helper
def judge(
    chorus: Record, lead: float, varies: bool, voices: float, channels: int, quiet: bool, ordered: Records
) -> float:
    """The series' surprise, given its leading channel's. A whole event counts as one block."""
    chorus["loudness"] = (chorus["loudness"] + voices) / 2
    together = min(lead, chorus["loudness"] / max(chorus["threshold"], 0.01))
    alone = min(1 + SOLO * chorus["threshold"] ** 3, 0.5 + channels / 3)
    surprise = max(together, min(lead, ONE_VOICE) / alone)
    chorus["insisted"] = chorus["insisted"] + 1 if varies and lead > INSISTENT else 0
    if chorus["insisted"] >= INSISTENCE:
        surprise = max(surprise, lead / INSISTENT)
    chorus["peak"] = max(chorus["peak"], chorus["loudness"])
    chorus["filled"] += 1
    if quiet and chorus["filled"] >= min(CHORUS_POINTS, 32 * (chorus["blocks"] + 1)):
        chorus["peaks"][chorus["blocks"] % CHORUS_BLOCKS] = chorus["peak"]
        chorus["blocks"] += 1
        chorus["peak"] = chorus["filled"] = 0
        count = min(chorus["blocks"], CHORUS_BLOCKS)
        for block in range(count):
            insert_sorted(ordered, block, chorus["peaks"][block])
        chorus["threshold"] = CHORUS_MARGIN * ordered[int(CHORUS_QUANTILE * (count - 1))]
    return float(surprise)

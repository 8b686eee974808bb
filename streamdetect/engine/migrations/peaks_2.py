"""A format 2 model's peaks, which reach up to ten times further back than a replay of its ring.

Each feature takes the old peaks of the old feature most like it, at the size that the replay has shown.
"""

import math

import numpy as np

from streamdetect.detector import features
from streamdetect.detector.constants import BLOCKS, RECENT
from streamdetect.detector.features import COUNT, SIDED
from streamdetect.detector.forecast import lines
from streamdetect.detector.jit import Record, Records
from streamdetect.engine.migrations import layouts_2 as old
from streamdetect.engine.migrations.jobs_2 import packed

# For each feature: the old one, and the least and the most of its size over that one's. In white noise and in
# slow waves it is between the two.
_RAW = {
    features.JUMP: (old.JUMP, 0.3, 1.15),
    features.STEP: (old.JUMP, 1.0, 1.25),
    features.BURST: (old.BURST, 1.3, 1.8),
    features.DRIFT: (old.DRIFT, 1.1, 2.0),
}
# The same for those in standard deviations, whose old feature is the residuals of the chosen line.
_RESIDUAL = {
    features.RESIDUAL: (1.0, 1.0),
    features.RESIDUAL_JUMP: (0.5, 1.3),
    features.RESIDUAL_RUN: (0.43, 1.0),
    features.RESIDUAL_MEAN: (0.08, 1.0),
    features.SEASONAL: (0.43, 1.0),
}
_OLD_RESIDUALS = {
    lines.TREND: (old.RESIDUAL, old.RESIDUAL + 1),
    lines.CYCLE: (old.CYCLE_RESIDUAL, old.CYCLE_RESIDUAL),
    lines.PARTNER: (old.PARTNER_RESIDUAL, old.PARTNER_RESIDUAL),
    lines.DAY: (old.CLOCK, old.CLOCK + 1),
    lines.WEEK: (old.CLOCK, old.CLOCK + 1),
}
_SCALED = [*_RAW, *_RESIDUAL]
_COLUMNS = np.array([(feature, SIDED + feature) for feature in _SCALED])
_LEAST, _MOST = np.array([*(each[1:] for each in _RAW.values()), *_RESIDUAL.values()]).T
_OLD_RAW = [(was, was + 1) for was, _, _ in _RAW.values()]
_WHITE_PEAK = 2.5  # In standard deviations.


def lay_peaks(model: Record, saved: Record, deviation: float, alike: bool) -> None:
    """`alike` says that the replay ended on the line that is chosen now, so its residuals are to go by."""
    usual, memory, chosen = model["peaks"], saved["memory"], int(model["forecaster"]["chosen"])
    kept = memory["peaks"][: memory["count"]].astype(np.float64)[-BLOCKS:]
    if len(kept) < RECENT // 2 or not usual["count"]:
        return
    blocks = _stretched(usual, len(kept), int(memory["block_points"]))
    replayed = _quartile(blocks[:, _COLUMNS]).max(axis=1)
    least, most = _LEAST.copy(), _MOST.copy()
    if not alike:
        replayed[len(_RAW) :], least[_SCALED.index(features.RESIDUAL_JUMP)] = 0.0, 1.1

    like = kept[:, [*_OLD_RAW, *[_OLD_RESIDUALS[chosen]] * len(_RESIDUAL)]]
    residuals = like[:, len(_RAW) :]
    residuals /= deviation
    if np.isfinite(residuals[:, 0, 0]).sum() < RECENT // 2:  # The release did not watch this line.
        residuals[:] = blocks[:, None, _COLUMNS[len(_RAW)]] if alike else _WHITE_PEAK
    sizes = _quartile(like).max(axis=1)
    factors = np.divide(replayed, sizes, out=most.copy(), where=sizes > 0).clip(least, most)
    scaled = np.where(np.isfinite(like), (like * factors[:, None]).clip(-1e30, 1e30), -math.inf)
    if chosen < lines.DAY:  # Then the season's residuals are not those above.
        scaled[:, _SCALED.index(features.SEASONAL)] = blocks[:, _COLUMNS[_SCALED.index(features.SEASONAL)]]
    blocks[:, _COLUMNS] = scaled
    blocks[:, [features.LEVEL, SIDED + features.LEVEL]] = kept[:, [old.LEVEL, old.LEVEL + 1]]
    roughness = kept[:, old.ROUGHNESS] - np.sort(kept[:, old.ROUGHNESS])[len(kept) // 2]
    blocks[:, features.ROUGHNESS] = np.maximum(
        blocks[:, features.ROUGHNESS], np.nan_to_num(roughness, nan=0.0)
    )

    usual["blocks"][: len(kept)], usual["count"] = blocks, len(kept)
    usual["length"] = max(usual["length"], memory["block_points"])


def recall_former_level(model: Record, saved: Record) -> None:
    """A return from a recent new normal is no news, but neither the ring nor the peaks need know of it."""
    usual = model["peaks"]
    shift, blocks = saved["incident"]["shift"], usual["blocks"][: usual["count"]]
    if not (shift and saved["incident"]["shift_points"] and blocks.size):
        return
    former, up, down = saved["previous"] - shift, blocks[:, features.LEVEL], blocks[:, SIDED + features.LEVEL]
    if not -down.max() <= former <= up.max():
        up[: len(blocks) // 2] -= shift
        down[: len(blocks) // 2] += shift
    averages, seen, moved = np.zeros(1, features.AVERAGES)[0], np.zeros(COUNT), np.zeros(features.DIMENSIONS)
    features.rest(averages, shift)
    seen[features.LEVEL] = shift
    features.window(averages, seen, moved)
    older = model["sample"]["windows"][::2]
    older[:] = packed((older.astype(np.int32) << 16).view(np.float32) - moved)


def _stretched(usual: Record, count: int, length: int) -> Records:
    """`count` blocks of about `length` points, each from another stretch of the replay."""
    replayed = usual["blocks"][usual["count"] // 4 : usual["count"]]  # At first it knew too little.
    merged = min(max(length // usual["length"], 1), max(len(replayed) // 2, 1))
    firsts = np.arange(count) * len(replayed) // count
    blocks: Records = replayed.take(firsts + np.arange(merged)[:, None], axis=0, mode="wrap").max(axis=0)
    return blocks.astype(np.float64).reshape(count, COUNT)


def _quartile(blocks: Records) -> Records:
    """The upper one, of the blocks that have an opinion."""
    ordered = np.sort(blocks.reshape(len(blocks), -1), axis=0)
    places = len(blocks) - 1 - np.isfinite(ordered).sum(axis=0) // 4
    quartiles: Records = ordered[places, np.arange(places.size)]
    return quartiles.reshape(blocks.shape[1:])

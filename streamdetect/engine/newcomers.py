"""Keeps a channel's first rows from the forest, so that a series that soon ends never costs a model.

They could get no verdict anyway. Once the channel has lasted, the forest gets them from the recent points.
"""

import numpy as np

from streamdetect.detector.constants import SEED_POINTS
from streamdetect.detector.jit import Records
from streamdetect.detector.rows import NEWCOMER_POINTS
from streamdetect.detector.scorer import Scorer
from streamdetect.engine.recent_points import RecentPoints

MODEL_AGE = SEED_POINTS  # That of the row with which a channel gets its model.


def score(forest: Scorer, rows: Records, recent: RecentPoints) -> Records:
    """Call before `recent` has recorded the rows."""
    (young,) = (rows["age"] <= MODEL_AGE).nonzero()
    if not young.size:
        return forest.score(rows)
    ages = rows["age"][young]
    rows["usual"][young[ages < MODEL_AGE]] = np.nan
    lives = rows["channel"][young].astype(np.int64) << 32 | rows["life"][young]
    lasts = np.isin(lives, lives[ages == MODEL_AGE])
    firsts = rows[young[lasts][np.unique(lives[lasts], return_index=True)[1]]]
    if (firsts := firsts[firsts["age"] > NEWCOMER_POINTS]).size:
        forest.score(_before(firsts, recent))
    rows["age"][young[~lasts]] = 0
    verdicts = forest.score(rows)
    rows["age"][young] = ages
    return verdicts


def _before(firsts: Records, recent: RecentPoints) -> Records:
    counts = firsts["age"] - NEWCOMER_POINTS
    rows = np.repeat(firsts, counts)
    rows["age"] += np.arange(rows.size) - np.repeat(np.cumsum(counts), counts)
    rows["first"], rows["usual"] = True, np.nan
    wanted = zip(firsts["channel"].tolist(), counts.tolist(), strict=True)
    rows["value"] = np.concatenate(
        [np.resize(recent.read(each, count)["value"], count) for each, count in wanted]
    )
    return rows

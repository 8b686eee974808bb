"""Blank records, and rows as the preprocessor would give them."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from streamdetect.config.detector import DetectorConfig
from streamdetect.detector.forest_scorer import ForestScorer
from streamdetect.detector.rows import ROW
from streamdetect.types.times import MINUTE
from tests.points import START

quickly = settings(max_examples=25, deadline=None, derandomize=True)
seeds = st.integers(0, 2**32)


def record(dtype, **fields):
    blank = np.zeros(1, dtype)[0]
    for name, value in fields.items():
        blank[name] = value
    return blank


def rows_of(values, step=MINUTE, **fields):
    """`values` has a column for each channel of one series."""
    values = np.asarray(values, float).reshape(len(values), -1)
    rows = np.zeros(values.size, ROW)
    rows["age"], rows["channel"] = np.indices(values.shape).reshape(2, -1)
    rows["time"] = rows["local"] = START + rows["age"] * step
    rows["value"], rows["step"], rows["usual"], rows["limit"] = values.ravel(), step, np.nan, np.nan
    rows["first"], rows["name_hash"] = rows["channel"] == 0, rows["channel"] + 1
    for name, value in fields.items():
        rows[name] = value
    return rows


def judged(values, step=MINUTE, **fields):
    return ForestScorer(DetectorConfig()).score(rows_of(values, step, **fields))

"""Keeps each channel's latest points as they were judged, for charts."""

import math

import numpy as np

from streamdetect.detector.jit import Records, kernel
from streamdetect.detector.rows import point_end

SHORT, LONG = 24, 1440

MARK = np.dtype(
    [
        ("time", "i8"),
        ("value", "f8"),
        ("expected", "f8"),
        ("below", "f4"),  # The band, as distances from `expected`.
        ("above", "f4"),
        ("surprise", "f4"),  # Of the whole point.
        ("threshold", "f4"),  # Higher for a while after an event. 0 if it was not saved.
        ("open", "?"),
    ]
)
# `long` is one more than the channel's place among the long rings, or 0 while it uses its own short one.
RING = np.dtype([("written", "i8"), ("long", "i4"), ("marks", MARK, (SHORT,))])
LONG_RING = np.dtype([("marks", MARK, (LONG,))])


@kernel
def record(rows: Records, verdicts: Records, outcomes: Records, rings: Records, long: Records) -> None:
    first, end = rows["first"], 0
    for outcome in outcomes:
        start, end = end, point_end(first, end)
        for i in range(start, end):
            row, verdict, ring = rows[i], verdicts[i], rings[rows[i]["channel"]]
            if row["age"] == 0 or not math.isnan(row["usual"]):
                ring["written"] = 0
            if ring["long"]:
                mark = long[ring["long"] - 1]["marks"][ring["written"] % LONG]
            else:
                mark = ring["marks"][ring["written"] % SHORT]
            ring["written"] += 1
            timestamp = row["time"] - row["skew"]
            mark["time"], mark["value"], mark["expected"] = timestamp, row["value"], verdict["expected"]
            mark["below"] = verdict["expected"] - verdict["lower"]
            mark["above"] = verdict["upper"] - verdict["expected"]
            mark["surprise"], mark["open"] = outcome["surprise"], outcome["open"]
            mark["threshold"] = outcome["threshold"]

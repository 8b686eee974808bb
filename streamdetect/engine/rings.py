"""Keeps each lane's latest points as they were judged, for charts."""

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
        ("open", "?"),
    ]
)
# `long` is one more than the lane's place among the long rings, or 0 while it uses its own short one.
TRAIL = np.dtype([("written", "i8"), ("long", "i4"), ("marks", MARK, (SHORT,))])
LONG_RING = np.dtype([("marks", MARK, (LONG,))])


@kernel
def record(rows: Records, verdicts: Records, outcomes: Records, trails: Records, long: Records) -> None:
    first, end = rows["first"], 0
    for outcome in outcomes:
        start, end = end, point_end(first, end)
        for i in range(start, end):
            row, verdict, trail = rows[i], verdicts[i], trails[rows[i]["lane"]]
            if row["age"] == 0:
                trail["written"] = 0
            if trail["long"]:
                mark = long[trail["long"] - 1]["marks"][trail["written"] % LONG]
            else:
                mark = trail["marks"][trail["written"] % SHORT]
            trail["written"] += 1
            mark["time"], mark["value"], mark["expected"] = row["time"], row["value"], verdict["expected"]
            mark["below"] = verdict["expected"] - verdict["lower"]
            mark["above"] = verdict["upper"] - verdict["expected"]
            mark["surprise"], mark["open"] = outcome["surprise"], outcome["open"]

"""Aggregates rows to an interval, and fills gaps with zeros, where a rule asks for it."""

import numpy as np

from streamdetect.detector.jit import Record, Records, helper, kernel
from streamdetect.detector.rows import insert_sorted

METHODS = ("mean", "median", "min", "max", "sum", "count")
MEAN, MEDIAN, MIN, MAX, SUM, COUNT = range(len(METHODS))
KEPT = 256  # A median is exact up to this many values in a bucket; beyond, it is that of an even sample.
MOST_ZEROS = 1024  # For one gap.

BUCKET = np.dtype(
    [
        ("start", "i8"),
        ("count", "i8"),
        ("stride", "i8"),
        ("sum", "f8"),
        ("min", "f8"),
        ("max", "f8"),
        ("kept", "f8", (KEPT,)),
        ("life", "i8"),
    ]
)


@kernel
def regularise(
    rows: Records, timings: Records, channels: Records, buckets: Records, policies: Records, out: Records
) -> tuple[int, int]:
    """Work through `rows` while `out` has room; return the rows taken and the rows given.

    `first` is left to the caller, as a point's channels are only adjacent again after sorting.
    """
    given = 0
    ordered = np.empty(KEPT)
    for taken in range(rows.size):
        if out.size - given <= MOST_ZEROS:
            return taken, given
        row = rows[taken]
        if channels[row["channel"]]["bucket"] < 0:
            given = _give(out, given, row, row["time"], row["value"], row["step"])
            continue
        policy = policies[timings[row["series"]]["rule"]]
        bucket = buckets[channels[row["channel"]]["bucket"]]
        interval = policy["interval"]
        step = interval if interval else row["step"]
        start = row["time"] - row["time"] % interval if interval else row["time"]
        if bucket["life"] != row["life"]:
            bucket["life"], bucket["start"], bucket["count"] = row["life"], start, 0
        if start > bucket["start"]:
            if interval:
                given = _give(
                    out, given, row, bucket["start"], _reduce(bucket, policy["method"], ordered), step
                )
            if policy["gaps_as_zero"] and step > 0:
                missing = (start - bucket["start"] + step // 2) // step - 1
                for k in range(min(missing, MOST_ZEROS)):
                    given = _give(out, given, row, bucket["start"] + (k + 1) * step, 0.0, step)
            bucket["start"], bucket["count"] = start, 0
        if interval:
            _add(bucket, row["value"])
        else:
            given = _give(out, given, row, start, row["value"], step)
    return rows.size, given


@helper
def _give(out: Records, given: int, row: Record, time: int, value: float, step: int) -> int:
    out[given] = row
    out[given]["time"], out[given]["value"], out[given]["step"] = time, value, step
    return given + 1


@helper
def _add(bucket: Record, value: float) -> None:
    if bucket["count"] == 0:
        bucket["sum"], bucket["min"], bucket["max"], bucket["stride"] = 0.0, value, value, 1
    bucket["sum"] += value
    bucket["min"], bucket["max"] = min(bucket["min"], value), max(bucket["max"], value)
    if bucket["count"] == KEPT * bucket["stride"]:
        for i in range(KEPT // 2):
            bucket["kept"][i] = bucket["kept"][2 * i]
        bucket["stride"] *= 2
    if bucket["count"] % bucket["stride"] == 0:
        bucket["kept"][bucket["count"] // bucket["stride"]] = value
    bucket["count"] += 1


@helper
def _reduce(bucket: Record, method: int, ordered: Records) -> float:
    if method == MEDIAN:
        kept = (bucket["count"] - 1) // bucket["stride"] + 1
        for i in range(kept):
            insert_sorted(ordered, i, bucket["kept"][i])
        return float(ordered[(kept - 1) // 2] + ordered[kept // 2]) / 2
    if method == MEAN:
        return float(bucket["sum"] / bucket["count"])
    if method == COUNT:
        return float(bucket["count"])
    return float(bucket["min"] if method == MIN else bucket["max"] if method == MAX else bucket["sum"])

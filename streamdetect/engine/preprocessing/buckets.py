"""Aggregates rows to an interval, and fills gaps with zeros, where a rule asks for it."""

import math

import numpy as np

from streamdetect.detector.jit import Record, Records, helper, kernel
from streamdetect.detector.rows import insert_sorted
from streamdetect.engine.preprocessing.clocks import LATENESS
from streamdetect.engine.preprocessing.counters import is_rate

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
        ("step", "i8"),  # The series', at its last point.
        ("zeros", "i8"),  # Given since then.
        ("usual", "f8"),
        ("stood", "?"),  # `usual` is for the next row.
        ("restarting", "?"),
    ],
    align=True,
)


@kernel
def regularise(
    rows: Records,
    timings: Records,
    channels: Records,
    buckets: Records,
    policies: Records,
    late: Records,
    out: Records,
) -> tuple[int, int]:
    """Work through `rows` while `out` has room; return the rows taken and the rows given.

    A row without a value only says that its time has come. `late` marks those whose time was already scored.
    `first` is left to the caller, as a point's channels are only adjacent again after sorting.
    """
    given = 0
    ordered = np.empty(KEPT)
    for taken in range(rows.size):
        if out.size - given <= MOST_ZEROS:
            return taken, given
        row = rows[taken]
        if channels[row["channel"]]["bucket"] < 0:
            out[given] = row
            given += 1
            continue
        policy = policies[timings[row["series"]]["rule"]]
        bucket = buckets[channels[row["channel"]]["bucket"]]
        interval = policy["interval"]
        start = row["time"] - row["time"] % interval if interval else row["time"]
        if bucket["life"] != row["life"]:
            bucket["life"], bucket["start"], bucket["stood"] = row["life"], start, False
            bucket["count"] = bucket["zeros"] = bucket["step"] = 0
        if start < bucket["start"] or (start == bucket["start"] and bucket["zeros"] and not interval):
            late[taken] = True
            continue
        if bucket["count"] and start > bucket["start"]:
            value = _reduce(bucket, policy["method"], ordered)
            given = _give(out, given, row, bucket, value, interval, policy)
            bucket["start"], bucket["count"] = bucket["start"] + interval, 0
        if policy["gaps_as_zero"]:
            given = _give_zeros(out, given, row, bucket, policy)
        if math.isnan(row["value"]):
            continue
        bucket["start"], bucket["zeros"], bucket["step"] = start, 0, row["step"]
        if interval:
            _add(bucket, row)
        else:
            out[given] = row
            given += 1
    return rows.size, given


@kernel
def find_overdue(
    timings: Records,
    channels: Records,
    buckets: Records,
    policies: Records,
    waited: Records,
    rows: Records,
    due: Records,
) -> int:
    """Fill the row of each channel that has something to give after its series has `waited`; count them."""
    for i in range(channels.size):
        channel = channels[i]
        if channel["life"] == 0 or channel["bucket"] < 0:
            continue
        timing, bucket, row = timings[channel["series"]], buckets[channel["bucket"]], rows[i]
        policy = policies[timing["rule"]]
        step = policy["interval"] or bucket["step"]
        if not (policy["gaps_as_zero"] and step and bucket["life"] == channel["life"]):
            continue
        row["time"] = timing["newest"] + timing["skew"] + waited[channel["series"]] - _patience(step)
        due[i] = bucket["zeros"] < MOST_ZEROS and row["time"] >= _next_end(bucket, step, policy)
        row["skew"], row["series"], row["channel"] = timing["skew"], channel["series"], i
        row["life"], row["hold"] = channel["life"], policy["hold"]
        row["rate"] = is_rate(channel) and not adds_up(policy)
    return int(due.sum())


@helper
def adds_up(policy: Record) -> bool:
    return bool(policy["interval"] > 0 and policy["method"] in (SUM, COUNT))


@helper
def _patience(step: int) -> int:
    """How long after its end a bucket waits for points."""
    return min(2 * step, LATENESS)


@helper
def _next_end(bucket: Record, step: int, policy: Record) -> int:
    """Without an interval, a point is missing half a step after it was due."""
    return int(bucket["start"] + (step if policy["interval"] else 2 * step - step // 2))


@helper
def _give_zeros(out: Records, given: int, row: Record, bucket: Record, policy: Record) -> int:
    step = policy["interval"] or bucket["step"] or row["step"]
    while step and bucket["zeros"] < MOST_ZEROS and row["time"] >= _next_end(bucket, step, policy):
        given = _give(out, given, row, bucket, 0.0, step, policy)
        bucket["start"] += step
        bucket["zeros"] += 1
    return given


@helper
def _give(
    out: Records, given: int, row: Record, bucket: Record, value: float, step: int, policy: Record
) -> int:
    """A row for the open bucket, or for the next missing point."""
    out[given] = row
    new = out[given]
    new["time"], new["value"], new["step"] = (
        bucket["start"] + (0 if policy["interval"] else step),
        value,
        step,
    )
    new["usual"], new["restarting"] = bucket["usual"] if bucket["stood"] else np.nan, bucket["restarting"]
    bucket["stood"] = bucket["restarting"] = False
    if policy["gaps_as_zero"]:  # The same time, whether the series' return or a sweep gives the row.
        new["decided"] = min(row["decided"], _next_end(bucket, step, policy) + _patience(step) - row["skew"])
    return given + 1


@helper
def _add(bucket: Record, row: Record) -> None:
    value = row["value"]
    bucket["restarting"] |= row["restarting"]
    if not math.isnan(row["usual"]):  # It holds rates so far.
        bucket["stood"], bucket["usual"], bucket["count"] = True, row["usual"], 0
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

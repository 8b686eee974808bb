"""From raw points to windows: aggregate, impute, scale, and cut."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from streamdetect.config.tadgan import Imputation, Reduction
from streamdetect.types.errors import UsageError
from streamdetect.types.recorded import Floats, Integers
from streamdetect.types.times import HOUR, MINUTE, SECOND

MAX_BUCKETS = 1_000_000

_GOAL_FILLED = 0.5


class Windows(NamedTuple):
    starts: Integers
    values: Floats
    targets: Floats


def infer_interval(times: Iterable[Integers]) -> int:
    """The usual distance between points, doubled until at least half of the buckets would hold one."""
    distances = np.concatenate([np.diff(np.unique(each)) for each in times])
    if not distances.size:
        return SECOND
    interval = int(np.sort(distances)[(distances.size - 1) // 2])
    # Where points jitter around a round step, any other interval would beat against that step.
    for unit in (HOUR, MINUTE, SECOND, SECOND // 1000):
        if abs(round(interval / unit) * unit - interval) <= 0.02 * interval:
            interval = round(interval / unit) * unit
            break
    usual = np.minimum(distances, np.quantile(distances, 0.99, method="lower"))  # Outages do not count.
    while np.minimum(usual, interval).sum() < _GOAL_FILLED * usual.sum():
        interval *= 2
    return interval


def aggregate(
    time: Integers, value: Floats, interval: int, method: Reduction = "mean"
) -> tuple[Integers, Floats]:
    """Each bucket's start and value, from the first timestamp on. An empty one is NaN, or 0 if summed."""
    if not time.size:
        raise UsageError("there are no points to aggregate")
    bucket = ((time - time.min()) // interval).astype(np.int64)
    if (count := int(bucket.max()) + 1) > MAX_BUCKETS:
        raise UsageError(
            f"the series would fill {count:,} buckets, and at most {MAX_BUCKETS:,} can be analysed; "
            "give a longer train.interval, or cut the series at its gaps"
        )
    known = ~np.isnan(value)
    return time.min() + interval * np.arange(count), reduce_buckets(
        bucket[known], value[known], count, method
    )


def reduce_buckets(bucket: Integers, value: Floats, count: int, method: Reduction) -> Floats:
    sizes = np.bincount(bucket, minlength=count)
    if method in ("sum", "count"):
        return np.bincount(bucket, value if method == "sum" else None, count).astype(np.float64)
    out, filled = np.full(count, np.nan), sizes > 0
    if method == "mean":
        out[filled] = np.bincount(bucket, value, count)[filled] / sizes[filled]
        return out
    order = np.lexsort((value, bucket))
    bucket, value, sizes = bucket[order], value[order], sizes[filled]
    first = np.cumsum(sizes) - sizes
    if method == "median":
        out[filled] = (value[first + (sizes - 1) // 2] + value[first + sizes // 2]) / 2
    elif method == "mode":
        runs = np.flatnonzero((np.diff(bucket, prepend=-1) != 0) | (np.diff(value, prepend=np.nan) != 0))
        # The sort is stable, so of two values that are equally frequent the smaller comes first.
        runs = runs[np.lexsort((-np.diff(runs, append=value.size), bucket[runs]))]
        out[filled] = value[runs[np.diff(bucket[runs], prepend=-1) != 0]]
    else:
        out[filled] = value[first if method == "min" else first + sizes - 1]
    return out


def impute(values: Floats, mean: float, method: Imputation = "mean") -> Floats:
    """Fill each NaN with the fitted `mean`, or from the straight line between its neighbours."""
    missing = np.isnan(values)
    if method == "mean" or missing.all():
        return np.where(missing, mean, values)
    places = np.arange(values.size)
    return np.where(missing, np.interp(places, places[~missing], values[~missing]), values)


def rolling_windows(
    values: Floats,
    window_size: int,
    target_size: int = 1,
    step_size: int = 1,
    offset: int = 0,
    drop: NDArray[np.bool_] | None = None,
) -> Windows:
    """Windows of rows, each with the rows that follow it. None holds a row that `drop` flags."""
    if target_size < 1:
        raise UsageError("target_size must be at least 1")
    if len(values) < (reach := window_size + offset + target_size):
        raise UsageError(f"a window needs {reach:,} rows, and there are {len(values):,}; use a smaller one")
    drop = np.zeros(len(values), bool) if drop is None else drop
    if len(drop) != len(values):
        raise UsageError(f"drop has {len(drop):,} flags for {len(values):,} rows; give one for each row")
    starts = window_starts(drop[: len(drop) - offset], window_size + target_size, step_size)
    # Where no window is dropped, a view of the rows will do.
    chosen = starts if drop.any() else slice(None, None, step_size)
    spans = np.moveaxis(sliding_window_view(values, reach, axis=0), -1, 1)[chosen]
    return Windows(starts, spans[:, :window_size], spans[:, -target_size:])


def window_starts(drop: NDArray[np.bool_], length: int, step_size: int) -> Integers:
    """Where windows of `length` rows begin; the count of steps starts anew after each flagged row."""
    first, last = runs_of(~drop)
    pieces = (np.arange(start, end + 2 - length, step_size) for start, end in zip(first, last, strict=True))
    return np.concatenate([first[:0], *pieces])


def runs_of(marks: NDArray[np.bool_]) -> tuple[Integers, Integers]:
    """The first and last place of each stretch of marks."""
    edges = np.flatnonzero(np.diff(marks, prepend=False, append=False))
    return edges[::2], edges[1::2] - 1

"""Batches from arrays."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamdetect.inputs.formats.messages import quote
from streamdetect.inputs.formats.times import NO_TIME
from streamdetect.inputs.tables.blocks import distinct
from streamdetect.inputs.tables.frames.cells import (
    as_column,
    named_columns,
    numbers_of,
    source_of,
    times_of,
)
from streamdetect.types.errors import UsageError
from streamdetect.types.points import MAX_CHANNELS, Batch, Source
from streamdetect.types.recorded import Floats, Integers


class Points(NamedTuple):
    batch: Batch  # In time order.
    timeless: int  # Rows that were left out because their time is missing.


def read_arrays(series: Any, timestamps: Any, values: Any, labels: Mapping[str, Any] | None) -> Points:
    """`series` and each label are one text for all points, or have one for each."""
    times = times_of(as_column(timestamps, "`timestamps`"))
    if isinstance(values, np.ndarray) and values.ndim == 2:
        values = dict(enumerate(values.T)) if values.shape[1] != 1 else values[:, 0]
    named = named_columns(values)
    channels = {"": values} if named is None else dict(named)
    check_channel_count(len(channels))
    if named and len(named) > len(channels):
        raise UsageError("two columns of `values` have one name; rename one of them")
    numbers = [numbers_of(as_column(cells, "`values`"), "`values`") for cells in channels.values()]
    naming = [series, *checked_labels(labels).values()]
    keys = [
        as_column(cells, "`series` or a label")
        for cells in naming
        if not np.isscalar(cells) and cells is not None
    ]
    for size in (*map(len, numbers), *(key.cells.size for key in keys)):
        if size != times.size:
            raise UsageError(f"there are {times.size:,} timestamps, but another array has {size:,} cells")
    rows, places = distinct(keys, times.size)
    sources = []
    for row in map(iter, rows):
        name, *texts = (cells if np.isscalar(cells) or cells is None else next(row) for cells in naming)
        sources += [source_of(name, dict(zip(labels or {}, texts, strict=True)), each) for each in channels]
    return _assemble(sources, places, times, numbers)


def _assemble(sources: Sequence[Source], places: Integers, times: Integers, numbers: list[Floats]) -> Points:
    """`sources` has a run of channels for each series, and `places` each row's series."""
    order, width = np.argsort(times, kind="stable"), len(numbers)
    order = order[times[order] != NO_TIME]
    batch = Batch(
        sources,
        (places[order, None] * width + np.arange(width)).ravel(),
        np.repeat(times[order], width),
        np.column_stack(numbers)[order].ravel(),
        np.tile(np.arange(width) == 0, order.size),
    )
    return Points(batch, times.size - order.size)


def check_channel_count(count: int) -> None:
    if not 1 <= count <= MAX_CHANNELS:
        raise UsageError(
            f"a series has 1 to {MAX_CHANNELS} channels, not {count:,}; give each its own series"
        )


def checked_labels(labels: object) -> Mapping[Any, Any]:
    if not isinstance(labels, Mapping | None):
        raise UsageError(f"labels are a dict such as {{'host': 'web-1'}}, not {quote(labels)}")
    return labels or {}

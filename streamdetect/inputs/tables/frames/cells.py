"""Times, numbers and names as Python programs hold them, one at a time or by the column."""

from collections.abc import Iterator, KeysView, Mapping, ValuesView
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from math import nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamdetect.inputs.formats.limits import check_lengths
from streamdetect.inputs.formats.messages import Message, UnreadableError, quote
from streamdetect.inputs.formats.times import NO_TIME, epoch_micros_array, read_time
from streamdetect.inputs.formats.values import read_number, sorted_labels
from streamdetect.inputs.tables.blocks import Column, is_missing, text_of
from streamdetect.types.errors import UsageError
from streamdetect.types.points import Source
from streamdetect.types.recorded import Floats, Integers
from streamdetect.types.times import EARLIEST, LATEST

_PLAIN_NUMBERS = (float, bool)
_NO_RECORD = Message(None)
_FIRST_DAY, _LAST_DAY = np.array([EARLIEST, LATEST], "M8[us]").astype("M8[D]")


def as_column(given: Any, what: str) -> Column:
    """From a sequence, a numpy array, or a column or index of a DataFrame."""
    if isinstance(given, np.ma.MaskedArray):
        cells, missing = given.data, np.ma.getmaskarray(given)
    elif hasattr(given, "isna") and not isinstance(getattr(given, "dtype", None), np.dtype | None):
        cells, missing = _from_pandas(given), np.asarray(given.isna())
    else:
        # For a list, numpy would round nanoseconds beside a NaN, and make text of numbers beside text.
        given = list(given) if isinstance(given, Iterator | KeysView | ValuesView) else given
        cells = np.asarray(given, None if hasattr(given, "__array__") else object)
        missing = np.zeros(cells.shape, bool)
    if cells.ndim != 1:
        raise UsageError(f"{what} must be a list, array or column with a cell for each point")
    kind = getattr(given, "dtype", None)
    zone = getattr(kind, "tz", None) or getattr(kind, "time_zone", None)
    if cells.dtype.kind == "O":
        is_category = str(kind) == "category"
        return Column(cells, missing | np.fromiter(map(is_missing, cells), bool, cells.size), is_category)
    return Column(cells, missing | (cells != cells), is_zoned=bool(zone))


def named_columns(table: Any) -> list[tuple[Any, Any]] | None:
    """Of a dict or of any library's DataFrame; None for anything else."""
    if isinstance(table, Mapping) or (hasattr(table, "iloc") and table.ndim == 2):
        return list(table.items())
    if hasattr(table, "shape") and hasattr(table, "columns"):  # A lazy frame has no shape.
        return [(name, table[name]) for name in getattr(table, "column_names", table.columns)]
    return None


def _from_pandas(column: Any) -> NDArray[Any]:
    kind, cells = column.dtype, column.array
    if kind.kind == "M":
        return np.asarray(cells.to_numpy("M8[us]", na_value=np.datetime64("NaT", "us")))
    if kind.kind in "biuf" and hasattr(kind, "numpy_dtype"):
        return np.asarray(cells.to_numpy(kind.numpy_dtype, na_value=kind.numpy_dtype.type(0)))
    if kind.name == "category":
        return np.take(np.array([*map(text_of, kind.categories), ""], object), np.asarray(cells.codes))
    return np.asarray(cells.to_timestamp() if hasattr(cells, "to_timestamp") else cells)


def time_of(cell: Any) -> int:
    """Microseconds since 1970; NO_TIME if the cell is missing. A time that names no zone is UTC."""
    if type(cell) not in (int, datetime) and not (type(cell) is float and cell == cell):
        if isinstance(cell, np.datetime64):
            return NO_TIME if np.isnat(cell) else int(times_of(Column(cell.reshape(1), np.zeros(1, bool)))[0])
        if is_missing(cell) or (isinstance(cell, str) and not cell.strip()):
            return NO_TIME
        if hasattr(cell, "to_timestamp"):  # A period counts by its start.
            cell = cell.to_timestamp()
        if isinstance(cell, np.generic) and not isinstance(cell, np.timedelta64):
            cell = cell.item()
        elif isinstance(cell, Decimal):
            cell = str(cell)
        elif hasattr(cell, "to_pydatetime"):  # Arithmetic on pandas' Timestamp is slow.
            cell = cell.to_pydatetime(warn=False)
    try:
        return read_time(cell, _NO_RECORD)
    except UnreadableError as error:
        raise UsageError(error.detail) from None


def times_of(column: Column) -> Integers:
    cells, times = column.cells[~column.missing], np.full(column.cells.size, NO_TIME)
    if cells.dtype.kind == "M":
        read = cells.astype("M8[us]").view(np.int64)
        unread = (read < EARLIEST) | (read > LATEST)
        if np.result_type(cells.dtype, "M8[us]") != cells.dtype:  # A coarse unit may have overflowed.
            days = cells.astype("M8[D]")
            unread |= (days < _FIRST_DAY) | (days > _LAST_DAY)
    elif cells.dtype.kind in "iuf":
        check_precision(cells)
        epochs: NDArray[Any] = cells.astype(np.float64 if cells.dtype.kind == "f" else np.int64)
        read = epoch_micros_array(epochs)
        unread = read == NO_TIME
    else:
        times[~column.missing] = list(map(time_of, cells))
        return times
    if unread.any():
        raise UsageError(f"the timestamp {cells[unread][0]} is not in the years 1 to 9999; check its unit")
    times[~column.missing] = read
    return times


def check_precision(epochs: NDArray[Any]) -> None:
    if epochs.dtype.kind == "f" and epochs.itemsize < 8 and (np.abs(epochs) > 2**24).any():
        raise UsageError(f"{epochs.dtype} has too few digits for epoch times; read them as int64 or float64")


def number_of(cell: Any) -> float:
    """NaN if the cell is missing."""
    if isinstance(cell, _PLAIN_NUMBERS):
        return float(cell)
    try:
        return nan if is_missing(cell) else read_number(cell)
    except UnreadableError as error:
        raise UsageError(error.detail) from None


def numbers_of(column: Column, what: str) -> Floats:
    """A duration is its seconds."""
    cells, numbers = column.cells[~column.missing], np.full(column.cells.size, nan)
    if cells.dtype.kind in "Mc":
        raise UsageError(f"{what} holds {cells.dtype}, and only real numbers can be scored; check the order")
    if cells.dtype.kind == "m":
        cells = cells / np.timedelta64(1, "s")
    try:
        numbers[~column.missing] = cells if cells.dtype.kind in "biuf" else [*map(number_of, cells.tolist())]
    except UsageError as error:
        raise UsageError(f"{what}: {error}; convert it first") from None
    return numbers


def source_of(name: Any, labels: Mapping[Any, Any], channel: Any = "") -> Source:
    with _as_usage_error():
        pairs = sorted_labels([(str(key), text_of(cell)) for key, cell in labels.items()])
    return checked(Source(text_of(name), pairs, str(channel)))


def checked(source: Source) -> Source:
    """By the limits on a message, so that its events and its state can be written."""
    texts = [source.name, source.channel, *(text for pair in source.labels for text in pair)]
    if not source.name:
        raise UsageError("a series has no name; give it one")
    with _as_usage_error():
        check_lengths(texts)
    try:
        "".join(texts).encode()
    except UnicodeError:
        raise UsageError(f"{quote(source.series)} is not valid Unicode; check how it was decoded") from None
    return source


@contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except UnreadableError as error:
        raise UsageError(error.detail) from None

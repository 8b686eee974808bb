"""Batches from DataFrames. A column means what it would mean in a file, but its type counts too."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import numpy as np
from msgspec.structs import replace

from streamdetect.config.files import FilesConfig
from streamdetect.config.sources import checked as checked_settings
from streamdetect.inputs.formats.times import NO_TIME
from streamdetect.inputs.tables.files.columns import Columns
from streamdetect.inputs.tables.files.header import Header, is_called, name_columns, word
from streamdetect.inputs.tables.files.inputs import Input
from streamdetect.inputs.tables.files.mixing import Mixing
from streamdetect.inputs.tables.frames import COLUMN_KEYS, roles
from streamdetect.inputs.tables.frames.arrays import Points, assemble, check_channel_count
from streamdetect.inputs.tables.frames.cells import (
    Column,
    as_column,
    checked,
    distinct,
    named_columns,
    numbers_of,
    text_of,
    times_of,
)
from streamdetect.types.errors import UsageError
from streamdetect.types.recorded import Floats, Integers

_MOST_LAYOUTS = 64
_SAMPLE = 500
_DATE_AS_DIGITS = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?")
_SPREADSHEET_DAYS = re.compile(r"[345]\d{4}(\.\d+)?")


class _AsFile:
    """What `Columns` asks of its file."""

    title, plain_name, error = "the data", Path("series"), UsageError


class FrameReader:
    """A column that has been a label or a channel stays one, in later frames with the same columns."""

    def __init__(self) -> None:
        self._known: dict[tuple[object, ...], Columns] = {}

    def read(self, data: Any, keywords: Mapping[str, Any], series: Any = None) -> Points:
        config = _settings(keywords)
        names, table = _columns_of(data)
        size = table[0].cells.size if table else 0
        if any(column.cells.size != size for column in table):
            raise UsageError("the data's columns differ in length; give each a cell for every row")
        header = _header(names, table, config)
        times = _times(header, table)
        for key, wanted in (("labels", config.labels), ("ignore", config.ignore)):
            if absent := [one for one in wanted if not any(is_called(name, one) for name in names)]:
                raise UsageError(f"{key} names {absent[0]!r}, but the data's columns are {names[:20]}")
        if len(self._known) > _MOST_LAYOUTS:
            self._known.clear()
        layout = (config, *names)
        if is_new := layout not in self._known:
            _check_epochs(names[header.time], table[header.time])
        columns = self._known.pop(layout, None) or Columns(cast(Input, _AsFile), header, config)
        roles.decide(columns, table, times)
        if not columns.channels and (not size or columns.undecided):
            return assemble([], times[:0], times[:0], [np.empty(0)])
        columns.check("`ignore`")
        if not columns.apart:
            check_channel_count(len(columns.channels))
        if not is_new:  # A new layout is kept only once it is known to mix no series.
            self._known[layout] = columns

        rows, places = distinct([table[column] for column in columns.keys], size)
        sources = columns.sources([[cell.strip() for cell in row] for row in rows])
        if columns.series is not None or columns.apart:
            if series is not None:
                raise UsageError("the data names its series itself; leave `series` out")
        elif name := text_of(series) or _name_of(data):
            sources = [replace(source, name=name) for source in sources]
        numbers = [_numbers(names[column], table[column]) for column in columns.channels]
        if is_new:
            _refuse_mixed_series(columns.channel_names, places, times, numbers)
            self._known[layout] = columns
        return assemble(list(map(checked, sources)), places, times, numbers, columns.apart)


def _settings(keywords: Mapping[str, Any]) -> FilesConfig:
    if unknown := keywords.keys() - COLUMN_KEYS:
        raise UsageError(f"{min(unknown)} is not a keyword for a frame; those are {', '.join(COLUMN_KEYS)}")
    if isinstance(keywords.get("labels"), Mapping):
        raise UsageError("for a frame, `labels` lists columns; add a label with data.assign(host='web-1')")
    return checked_settings(FilesConfig, keywords)


def _name_of(data: Any) -> str:
    """That of a pandas Series, unless it is only the heading `value`."""
    name = text_of(data.name) if getattr(data, "ndim", 2) == 1 else ""
    return "" if word(name) == "value" else name


def _columns_of(data: Any) -> tuple[list[str], list[Column]]:
    is_pandas = hasattr(data, "iloc")
    named = [("value", data)] if is_pandas and data.ndim == 1 else named_columns(data)
    if named is None:
        raise UsageError(
            f"the data must be a pandas DataFrame or Series, or a dict of arrays, not a {type(data).__name__}"
        )
    if is_pandas:
        named = [*_index_of(data.index, [name for name, _ in named]), *named]
    names = [
        "_".join(filter(None, map(str, name))) if type(name) is tuple else str(name).strip()
        for name, _ in named
    ]
    return names, [as_column(cells, f"the column {name!r}") for name, cells in named]


def _index_of(index: Any, taken: list[Any]) -> list[tuple[Any, Any]]:
    """The levels that say something: those with a name, and those that are no row numbers."""
    levels = []
    for place, level in enumerate(map(index.get_level_values, range(index.nlevels))):
        if level.dtype.kind == "M" or hasattr(level, "to_timestamp"):
            levels.append(("timestamp" if level.name is None else level.name, level))
            continue
        is_epoch = level.dtype.kind in "iuf" and len(level) and level.min() > 1e9
        is_key = index.nlevels > 1 and level.dtype.kind in "biuf"
        # concat(keys=...) leaves the rows' numbers last, but the keys of stack() are last too.
        counts_rows = place == index.nlevels - 1 and not any(each.dtype.kind == "M" for _, each in levels)
        if level.name is not None or level.dtype.kind not in "iuf" or is_epoch or not counts_rows:
            name = level.name if level.name is not None else f"level_{place}" if place or is_key else "index"
            levels.append((name, level.astype("category") if is_key else level))
    return [(name, level) for name, level in levels if name not in taken]


def _header(names: list[str], table: list[Column], config: FilesConfig) -> Header:
    examples = [
        "2000-01-01 00:00" if column.cells.dtype.kind == "M" else text_of(column.first) or "0"
        for column in table
    ]
    if header := name_columns(names, [examples], config.time_column):
        return header
    wanted = config.time_column or "timestamp"
    raise UsageError(f"the data needs a column `{wanted}` or a DatetimeIndex; it has {names[:20]}")


def _times(header: Header, table: list[Column]) -> Integers:
    if not header.stamp[1:]:
        return times_of(table[header.time])
    parts = [[text_of(cell).zfill(2) for cell in table[column].cells] for column in header.stamp]
    missing = np.any([table[column].missing for column in header.stamp], axis=0)
    return times_of(Column(np.array(list(map(header.template.format, *parts)), object), missing))


def _check_epochs(name: str, column: Column) -> None:
    """A file's reader takes these for dates. As epochs, days would become seconds of 1970."""
    texts = list(map(text_of, column.cells[~column.missing][:_SAMPLE]))
    are_days = all(map(_SPREADSHEET_DAYS.fullmatch, texts)) and (
        "." in "".join(texts) or "date" in word(name)
    )
    if texts and (are_days or all(map(_DATE_AS_DIGITS.fullmatch, texts))):
        raise UsageError(
            f"the column {name!r}: {texts[0]} looks like a date, not an epoch; convert it with pd.to_datetime"
        )


def _numbers(name: str, column: Column) -> Floats:
    if column.cells.dtype.kind in "OU":
        gaps = np.array([isinstance(cell, str) and roles.is_gap(cell) for cell in column.cells], bool)
        column = Column(column.cells, column.missing | gaps)
    return numbers_of(column, f"the column {name!r}", "convert it, or name it in `labels` or `ignore`")


def _refuse_mixed_series(names: list[str], places: Integers, times: Integers, numbers: list[Floats]) -> None:
    mixing, timed = Mixing(names), times != NO_TIME
    mixing.add(places[timed], times[timed], np.column_stack(numbers)[timed])
    if labels := mixing.hidden_labels():
        raise UsageError(
            f"rows with the same time differ in {', '.join(map(repr, labels))}, which seems to "
            "name series rather than measure; add that to `labels`, or to `ignore`"
        )
    mixing.warn_of_shared_times("`labels`")

"""Batches from DataFrames. A column means what it would mean in a file, but its type counts too."""

import re
from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from pathlib import Path
from typing import Any, cast

import numpy as np
from msgspec.structs import replace

from streamdetect.adapters.files.columns import _IDENTIFIER, _ROW_NUMBER, Columns
from streamdetect.adapters.files.header import CLOCK, DATE, Header, is_called, name_columns, word
from streamdetect.adapters.files.inputs import Input
from streamdetect.adapters.files.states import may_be_state
from streamdetect.adapters.formats.limits import MAX_LABELS
from streamdetect.adapters.frames.arrays import Points, assemble, check_channel_count
from streamdetect.adapters.frames.cells import (
    Column,
    as_column,
    checked,
    distinct,
    numbers_of,
    text_of,
    times_of,
)
from streamdetect.domain.config.files import FilesConfig
from streamdetect.domain.errors import UsageError
from streamdetect.domain.recorded import Integers

COLUMN_KEYS = ("time_column", "labels", "ignore", "number_columns")
_MOST_LAYOUTS = 64
_NUMBER = re.compile(r"\s*([-+]?\d*\.?\d+(e[-+]?\d+)?)?\s*", re.IGNORECASE)


class _AsFile:
    """What `Columns` asks of its file."""

    title, plain_name, error = "the data", Path("series"), UsageError


class FrameReader:
    """A column that has been a label or a channel stays one, in later frames with the same columns."""

    def __init__(self) -> None:
        self._known: dict[tuple[object, ...], Columns] = {}

    def read(self, data: Any, config: FilesConfig, series: Any = None) -> Points:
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
        columns = self._known.pop(layout, None) or Columns(cast(Input, _AsFile), header, config)
        _decide(columns, table, times)
        if not columns.channels and (not size or columns.undecided):
            return assemble([], times[:0], times[:0], [np.empty(0)])
        _check(columns)
        self._known[layout] = columns

        rows, places = distinct([table[column] for column in columns.keys], size)
        sources = columns.sources(rows)
        if columns.series is not None or columns.apart:
            if series is not None:
                raise UsageError("the data names its series itself; leave `series` out")
        elif name := text_of(series) or _name_of(data):
            sources = [replace(source, name=name) for source in sources]
        numbers = [numbers_of(table[column], repr(names[column])) for column in columns.channels]
        return assemble(list(map(checked, sources)), places, times, numbers, columns.apart)


def _name_of(data: Any) -> str:
    """That of a pandas Series, unless it is only the heading `value`."""
    name = text_of(data.name) if getattr(data, "ndim", 2) == 1 else ""
    return "" if word(name) == "value" else name


def _columns_of(data: Any) -> tuple[list[str], list[Column]]:
    if isinstance(data, Mapping):
        named = list(data.items())
    elif hasattr(data, "iloc"):
        named = list(data.items()) if data.ndim == 2 else [("value", data)]
        named = [*_index_of(data.index, [name for name, _ in named]), *named]
    elif hasattr(data, "columns"):
        named = [(name, data[name]) for name in getattr(data, "column_names", data.columns)]
    else:
        raise UsageError(
            f"the data must be a pandas DataFrame or Series, or a dict of arrays, not a {type(data).__name__}"
        )
    names = [
        "_".join(filter(None, map(str, name))) if type(name) is tuple else str(name) for name, _ in named
    ]
    return names, [as_column(cells, f"the column {name!r}") for name, cells in named]


def _index_of(index: Any, taken: list[Any]) -> list[tuple[Any, Any]]:
    """The levels that say something: those with a name, and those that are no row numbers."""
    levels = []
    for level in map(index.get_level_values, range(index.nlevels)):
        if level.name is not None:
            is_key = index.nlevels > 1 and level.dtype.kind in "biu"  # As a category, it is no channel.
            levels.append((level.name, level.astype("category") if is_key else level))
        elif level.dtype.kind == "M" or hasattr(level, "to_timestamp"):
            levels.append(("timestamp", level))
        elif level.dtype.kind not in "iuf" or (len(level) and level.min() > 1e9):
            levels.append(("index", level))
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


def _decide(columns: Columns, table: list[Column], times: Integers) -> None:
    """A column stays undecided while it is empty, or may describe the moment rather than name a series."""
    doubtful = []
    all_text = not columns.channels and not any(_is_number(table[place]) for place in columns.undecided)
    for place in columns.undecided.copy():
        name, column = columns.names[place], table[place]
        first, is_number = column.first, _is_number(column) or _spells_numbers(column, all_text)
        if word(name) == "value":
            columns.channels[place] = ()
        elif (first is None and not is_number) or (not is_number and _is_time(first)):
            continue
        elif _ROW_NUMBER.fullmatch(name) or (not is_number and may_be_state(name)):
            doubtful.append(place)
            continue
        elif not is_number or _IDENTIFIER.fullmatch(name):
            columns.labels.append(place)
        else:
            columns.channels[place] = ()
        columns.undecided.remove(place)
    for place in doubtful:
        if _names_series(columns.names[place], table[place], [table[key] for key in columns.keys], times):
            columns.labels.append(place)
            columns.undecided.remove(place)
    if not columns.channels and not any(table[place].first is None for place in columns.undecided):
        columns.undecided.clear()


def _is_number(column: Column) -> bool:
    return column.cells.dtype.kind in "biufmc" or isinstance(column.first, Real | Decimal | np.bool_)


def _spells_numbers(column: Column, all_text: bool) -> bool:
    """Beside true numbers, mere digits are a label, such as a status code."""
    texts = list(map(str, column.cells[~column.missing][:100]))
    spelled = any(texts) and all(map(_NUMBER.fullmatch, texts))
    return spelled and (all_text or not "".join(texts).isdigit())


def _is_time(cell: object) -> bool:
    return bool(DATE.match(str(cell)) or CLOCK.match(str(cell)))


def _names_series(name: str, column: Column, keys: list[Column], times: Integers) -> bool:
    """A state must tell apart rows of one moment. An id must repeat, unless there is only one moment."""
    cells, own = distinct([column], times.size)
    if not may_be_state(name):
        one_moment = word(name) == "id" and times.size > 0 and times.min() == times.max()
        return one_moment or len(cells) < 0.9 * times.size
    moments = np.unique(times, return_inverse=True)[1] * times.size + distinct(keys, times.size)[1]
    moments = np.unique(moments, return_inverse=True)[1]
    return bool(np.unique(moments * len(cells) + own).size > 1.01 * (moments.max() + 1))


def _check(columns: Columns) -> None:
    if not columns.channels:
        raise UsageError(f"no column of {columns.names[:20]} holds numbers; call the one to score `value`")
    if not columns.apart:
        check_channel_count(len(columns.channels))
    if len(columns.labels) > MAX_LABELS:
        raise UsageError(f"over {MAX_LABELS} columns hold labels; leave some out with `ignore`")
    names = Counter(columns.names[column].lower() for column in (*columns.channels, *columns.labels))
    if (most := names.most_common(1)[0])[1] > 1:
        raise UsageError(f"two columns are called {most[0]!r}; rename one of them")

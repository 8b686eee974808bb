"""Batches from DataFrames. A column means what it would mean in a file, but its type counts too."""

from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from msgspec.structs import replace

from streamdetect.config.files import FilesConfig
from streamdetect.config.sources import checked as checked_settings
from streamdetect.inputs.tables.blocks import Block, Column, text_of
from streamdetect.inputs.tables.frames import COLUMN_KEYS
from streamdetect.inputs.tables.frames.arrays import Points
from streamdetect.inputs.tables.frames.cells import (
    as_column,
    check_precision,
    checked,
    named_columns,
    times_of,
)
from streamdetect.inputs.tables.header import is_called, typed_header, word
from streamdetect.inputs.tables.mixing import Sample
from streamdetect.inputs.tables.reader import TableReader
from streamdetect.types.errors import UsageError
from streamdetect.types.points import Batch

_MOST_LAYOUTS = 64


class _Frame:
    """A frame's `Context`. A bad cell is an error, as its caller can mend it."""

    title, name, is_stream = "the data", "series", False

    def __init__(self) -> None:
        self.units: dict[str, tuple[str, ...]] = {}

    def error(self, cause_and_fix: str) -> UsageError:
        return UsageError(cause_and_fix)

    def reject(self, reason: str, line: int, cause: str) -> None:
        advice = "; convert it, or name it in `labels` or `ignore`" * (reason == "bad_value")
        raise UsageError(f"row {line}: {cause}{advice}")

    def setting(self, key: str, value: str = "") -> str:
        if key in COLUMN_KEYS:
            return f"`{key}`" + f" set to {value}" * bool(value)
        return "tz_localize" if key == "timezone" else "pd.to_datetime"


class FrameReader:
    """A column that has been a label or a channel stays one, in later frames with the same columns."""

    def __init__(self) -> None:
        self._known: dict[tuple[object, ...], tuple[TableReader, type | None]] = {}

    def read(self, data: Any, keywords: Mapping[str, Any], series: Any = None) -> Points:
        config = _settings(keywords)
        names, table = _columns_of(data)
        size = table[0].cells.size if table else 0
        if any(column.cells.size != size for column in table):
            raise UsageError("the data's columns differ in length; give each a cell for every row")
        if len(self._known) > _MOST_LAYOUTS:
            self._known.clear()
        known = self._known.get(layout := (config, *names))
        reader, spelled = known or (_open(names, table, config), None)
        stamp = reader.header.stamp
        if (spelling := type(_first(table[stamp[0]]))) != spelled:
            reader.forget_spellings()
        if known:  # Until this frame has proved sound.
            self._known[layout] = reader, None
        if len(stamp) == 1:
            table[stamp[0]] = _as_times(table[stamp[0]])
        timed = np.flatnonzero(~np.any([table[column].missing for column in stamp], axis=0))
        if not timed.size:
            return Points(Batch([], timed, timed, np.empty(0), np.empty(0, bool)), size)
        block = Block([column[timed] for column in table] if timed.size < size else table, timed)
        _mark_codes(block.columns, reader)
        reader.roles.sample = Sample()  # The last frame may have been another series at the same times.
        reader.study(block)
        batch = reader.convert(block)
        reader.check_numbers()
        reader.check_mixing()
        sources = batch.sources
        if reader.roles.series is not None or config.number_columns == "series":
            if series is not None:
                raise UsageError("the data names its series itself; leave `series` out")
        elif name := text_of(series) or _name_of(data):
            sources = [replace(source, name=name) for source in sources]
        batch = Batch(list(map(checked, sources)), batch.index, batch.time, batch.value, batch.first)
        self._known[layout], reader.sample = (reader, spelling), None  # It is known to mix no series.
        return Points(batch[np.argsort(batch.time, kind="stable")], size - timed.size)


def _open(names: list[str], table: list[Column], config: FilesConfig) -> TableReader:
    if not (header := typed_header(names, table, config.time_column)):
        wanted = config.time_column or "timestamp"
        raise UsageError(f"the data needs a column `{wanted}` or a DatetimeIndex; it has {names[:20]}")
    for key, named in (("labels", config.labels), ("ignore", config.ignore)):
        if absent := [one for one in named if not any(is_called(name, one) for name in names)]:
            raise UsageError(f"{key} names {absent[0]!r}, but the data's columns are {names[:20]}")
    first = table[header.time].head(200)
    # In a program, whole numbers such as 40000 are seconds more often than a spreadsheet's days.
    if all(cell.isdigit() and len(cell) == 5 for cell in first) and "date" not in word(names[header.time]):
        config = config.model_copy(update={"time_format": "epoch"}) if first else config
    return TableReader(_Frame(), header, config)


def _first(column: Column) -> Any:
    return None if column.missing.all() else column.cells[column.missing.argmin()]


def _as_times(column: Column) -> Column:
    """Python's objects for times get a type. Text and numbers are left to the table's reader."""
    check_precision(np.asarray(column.cells))
    if isinstance(_first(column), str):
        blank = np.array([not text.strip() for text in column.texts], bool)[column.coded[1]]
        return Column(column.cells, column.missing | blank) if blank.any() else column
    if column.cells.dtype.kind in "iuf" or all(type(cell) is int for cell in column.cells):
        return column
    times = times_of(column).view("M8[us]")
    return Column(
        times, np.isnat(times), is_zoned=column.is_zoned or bool(getattr(_first(column), "tzinfo", None))
    )


def _mark_codes(table: list[Column], reader: TableReader) -> None:
    """Beside true numbers, mere digits as text are a label, such as a status code."""
    numbers = (isinstance(_first(table[place]), Real | Decimal | np.bool_) for place in reader.roles.open)
    for place in reader.roles.open if reader.roles.channels or any(numbers) else ():
        if isinstance(_first(column := table[place]), str):
            column.holds_names |= all(
                text.isdigit() or text.lower() in ("true", "false", "") for text in column.texts
            )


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

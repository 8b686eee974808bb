"""Turns the blocks of a table into batches of points."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from shlex import quote

import numpy as np
from numpy.typing import NDArray

from streamdetect.config.files import FilesConfig
from streamdetect.inputs.formats.limits import MAX_TEXT
from streamdetect.inputs.formats.times import NO_TIME
from streamdetect.inputs.tables.files.columns import Columns
from streamdetect.inputs.tables.files.database import Block, fetch_columns, fetch_rows, tidy
from streamdetect.inputs.tables.files.dates import Dates
from streamdetect.inputs.tables.files.header import Header
from streamdetect.inputs.tables.files.inputs import Input
from streamdetect.inputs.tables.files.mixing import Mixing
from streamdetect.inputs.tables.files.numbers import Numbers
from streamdetect.types.points import MAX_CHANNELS, Batch, Source

_log = logging.getLogger(__name__)

MAX_COLUMNS = 2_000
_REMEMBERED_SERIES = 200_000


@dataclass(frozen=True)
class Table:
    header: Header
    blocks: Iterator[Block]
    delimiter: str


class TableReader:
    def __init__(self, source: Input, table: Table, config: FilesConfig) -> None:
        self._source = source
        self._table = table
        self._labels = config.labels
        self._columns = Columns(source, table.header, config)
        self._dates = Dates(config, table.header)
        self._numbers = Numbers(config, table.delimiter)
        self._decided: tuple[int, int] | None = None  # Undecided columns and labels, at the last check.
        self._hashes = np.empty(0, np.uint64)  # Those of the series in `_sources`, sorted.
        self._series = np.empty(0, np.int64)  # Which of them each hash stands for.
        self._sources: list[Source] = []
        self._mixing = Mixing([])

    def batches(self) -> Iterator[Batch]:
        """In file order. Blocks wait on disk while a later one may still settle how they are read."""
        waiting = []
        for block in self._table.blocks:
            self._dates.study(block)
            self._columns.study(block, self._dates.is_data)
            self._numbers.study(block, [*self._columns.channels])
            waiting.append(block)
            if self._source.live or not (
                self._doubt() or self._columns.undecided or self._columns.states.columns
            ):
                yield from map(self._convert, waiting)
                waiting.clear()
        yield from map(self._convert, waiting)
        self._refuse_mixed_series()
        self._mixing.warn_of_shared_times("files.labels")

    def _refuse_mixed_series(self) -> None:
        if labels := self._mixing.hidden_labels():
            setting = quote(f"files.labels=[{','.join([*self._labels, *labels])}]")
            raise self._source.error(
                f"rows with the same time differ in {', '.join(map(repr, labels))}, which seems to "
                f"name series rather than measure; say so with --set {setting}, or use files.ignore"
            )

    def _doubt(self) -> str | None:
        return self._dates.doubt or self._numbers.doubt

    def _check(self) -> None:
        columns, error = self._columns, self._source.error
        if doubt := self._doubt():
            raise error(doubt)
        decided = len(columns.undecided), len(columns.labels)
        if self._decided == decided:
            return
        self._decided, reading = decided, columns.describe()
        self._forget_series()
        self._mixing = Mixing(columns.channel_names)
        columns.check("files.ignore")
        if len(columns.channels) > MAX_CHANNELS and not columns.apart:
            raise error(
                f"{len(columns.channels)} columns hold numbers, but a series has at most {MAX_CHANNELS} "
                "channels; score each on its own with --set files.number_columns=series"
            )
        if len(columns.channels) + len(columns.labels) > 1 or "left out" in reading:
            _log.info("Columns of %r: %s", self._source.title, reading)

    def _convert(self, block: Block) -> Batch:
        self._check()
        channels, keys = [*self._columns.channels], self._columns.keys
        key = " || chr(31) || ".join(f"c{column}" for column in keys) or "''"
        numbers = ", ".join(self._numbers.plain(f"c{column}") + f" AS v{column}" for column in channels)
        faulty, hashes, *cells = fetch_columns(
            f"SELECT {self._fault()} <> '', hash({key}), {numbers} FROM {block.rows}"
        )
        time = self._dates.read(block, hashes)
        good = (time != NO_TIME) & ~faulty
        values = np.empty((len(time), len(channels)))
        for place, column in enumerate(cells):
            values[:, place] = np.ma.filled(column, np.nan)
        odd = [
            column
            for column, read in zip(channels, cells, strict=True)
            if np.ma.getmaskarray(read)[good].any()
        ]
        if not good.all():
            self._reject_rows(block, np.flatnonzero(~good))
        self._read_odd_cells(block, odd, good, values)
        index = self._find_series(block, key, hashes[good])
        if block.scratch:
            block.scratch.unlink()
        width, time, values = len(channels), time[good], values[good]
        self._mixing.add(hashes[good].view(np.int64), time, values)
        if self._source.live and self._mixing.has_doubled:  # A stream may have no end.
            self._refuse_mixed_series()
        return Batch(
            self._sources,
            (index[:, None] * width + np.arange(width)).ravel(),
            np.repeat(time, width),
            values.ravel(),
            np.tile((np.arange(width) == 0) | self._columns.apart, len(index)),
        )

    def _find_series(self, block: Block, key: str, hashes: NDArray[np.uint64]) -> NDArray[np.int64]:
        """Each row's series. Python sees the name of each once, not on each row."""
        if len(self._hashes) > _REMEMBERED_SERIES:
            self._forget_series()
        places = np.searchsorted(self._hashes, hashes)
        if (places < len(self._hashes)).all() and (self._hashes[places] == hashes).all():
            return self._series[places]
        new = np.setdiff1d(hashes, self._hashes)
        cells = "".join(f", {tidy(f'any_value(c{column})')}" for column in self._columns.keys)
        found = fetch_rows(
            f"SELECT hash({key}) AS key{cells} FROM {block.rows} "
            f"WHERE key IN (SELECT unnest('{new.tolist()}'::UBIGINT[])) GROUP BY key ORDER BY key"
        )
        places = np.searchsorted(self._hashes, new)
        self._series = np.insert(self._series, places, len(self._series) + np.arange(len(new)))
        self._hashes = np.insert(self._hashes, places, new)
        self._sources = self._sources + self._columns.sources([row[1:] for row in found])
        return self._series[np.searchsorted(self._hashes, hashes)]

    def _forget_series(self) -> None:
        self._hashes, self._series, self._sources = self._hashes[:0], self._series[:0], []

    def _fault(self) -> str:
        """SQL for what is wrong with a row's shape, or ''."""
        columns, width = self._columns, len(self._columns.names)
        last = max([*self._table.header.stamp, *columns.channels, *columns.keys])
        names = " + ".join(f"strlen(c{column})" for column in columns.keys) or "0"
        return (
            f"CASE WHEN trim(c{width}) <> '' THEN 'it has more cells than the header, which has {width}' "
            f"WHEN c{last} IS NULL THEN 'it has fewer cells than the header, which has {width}' "
            f"WHEN {names} > {MAX_TEXT} THEN 'its name and labels take over {MAX_TEXT} bytes' ELSE '' END"
        )

    def _reject_rows(self, block: Block, places: NDArray[np.int64]) -> None:
        """Reports all but the blank ones."""
        cells = ", ".join(f"c{column}" for column in range(len(self._columns.names) + 1))
        for place, fault, cell in fetch_rows(
            f"SELECT place, {self._fault()}, left({self._dates.cell}, 60) FROM {block.numbered} "
            f"WHERE place IN (SELECT unnest('{places.tolist()}'::BIGINT[])) "
            f"AND {tidy(f'concat({cells})')} <> '' ORDER BY place"
        ):
            cause = (
                fault or f"{cell!r} is not a known time; files.time_format or files.timezone may settle it"
            )
            self._source.reject("bad_row" if fault else "bad_timestamp", block.first_line + place, cause)

    def _read_odd_cells(
        self, block: Block, odd: list[int], good: NDArray[np.bool_], values: NDArray[np.float64]
    ) -> None:
        """Fills in the values that have no plain spelling."""
        units = self._columns.channels
        slot = np.zeros(len(self._columns.names), np.int64)
        slot[[*units]] = np.arange(len(units))
        for unit in dict.fromkeys(units[column] for column in odd):
            rows, columns, numbers, faults = fetch_columns(
                "SELECT place, col, coalesce(number, 'nan'), if(number IS NULL, left(cell, 60), '') "
                f"FROM (SELECT *, {self._numbers.thorough('cell', unit)} AS number "
                f"FROM {block.cells([column for column in odd if units[column] == unit])} "
                f"WHERE cell IS NOT NULL AND {self._numbers.plain('cell')} IS NULL)"
            )
            values[rows, slot[columns]] = numbers
            for at in np.flatnonzero((faults != "") & good[rows]):
                wanted = f"a number in {' or '.join(unit)}" if unit else "a number"
                cause = f"{faults[at]!r} in column {self._columns.names[columns[at]]!r} is not {wanted}"
                self._source.reject("bad_value", block.first_line + rows[at], cause)

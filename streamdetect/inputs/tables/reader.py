"""Turns the blocks of a table into batches of points."""

import logging
import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from streamdetect.config.files import FilesConfig
from streamdetect.engine.rulebook import counter_suffix
from streamdetect.inputs.formats.limits import MAX_LABELS, MAX_TEXT
from streamdetect.inputs.formats.times import NO_TIME
from streamdetect.inputs.tables.blocks import Block, Context, distinct, text_of, tidy
from streamdetect.inputs.tables.header import Header, word
from streamdetect.inputs.tables.mixing import Sample
from streamdetect.inputs.tables.numbers import Numbers
from streamdetect.inputs.tables.roles import METRIC_KEYS, Roles
from streamdetect.inputs.tables.times import Times
from streamdetect.types.points import MAX_CHANNELS, Batch, Kind, Source

_log = logging.getLogger(__name__)

_REMEMBERED_SERIES = 200_000
_SERIES = -1  # In the sample, beside the channels.


class TableReader:
    """Each block is studied, and converted once the table is settled or no more can be waited for."""

    def __init__(self, context: Context, header: Header, config: FilesConfig) -> None:
        self.roles = Roles(context, header, config)
        self.sample: Sample | None = Sample()  # Of the converted rows.
        self._context, self.header, self._config = context, header, config
        self.forget_spellings()
        self._apart = config.number_columns == "series"
        self._checked: object = None  # The roles at the last check.
        self._lone: int | None = None
        self._blank = {column for column, name in enumerate(header.names) if not name}  # Also in the cells.
        self._series: dict[tuple[str, ...], list[Source]] = {}

    def forget_spellings(self) -> None:
        self._times = Times(self._context, self.header, self._config)
        self._numbers = Numbers(self._context, self._config.decimal, self.header.delimiter)

    def study(self, block: Block) -> None:
        self._times.study(block)
        self._blank -= {column for column in self._blank if any(map(tidy, block.columns[column].texts))}
        self.roles.study(block, lambda: self._times.as_written(block)[0])
        self._numbers.study(block, [*self.roles.channels])

    @property
    def is_settled(self) -> bool:
        return not (self._times.doubt or self._numbers.doubt or self.roles.open)

    def convert(self, block: Block) -> Batch:
        """In the table's order."""
        roles = self.roles
        if roles.open:
            known = len(roles.channels)
            roles.settle(is_final=True)
            if len(roles.channels) > known:
                self._numbers.study(block, [*roles.channels])
        self._check()
        rows, places = distinct([block.columns[column] for column in roles.keys], block.lines.size)
        if len(self._series) > _REMEMBERED_SERIES:
            self._series = {}
        series = [self._series.get(row) or self._series.setdefault(row, self._sources(row)) for row in rows]
        hashes = np.array([hash(sources[0]) if sources else 0 for sources in series], np.int64)[places]
        times = self._times.read(block, hashes)
        if doubt := self._times.doubt:
            raise self._context.error(doubt)
        is_long = np.array([not sources for sources in series], bool)[places] & bool(roles.channels)
        good = self._sound_rows(block, times, is_long)
        width = len(roles.channels)
        values = np.empty((int(good.sum()), width))
        for place, (column, units) in enumerate(roles.channels.items()):
            numbers, faults = self._numbers.read(block.columns[column], units)
            values[:, place] = numbers[good]
            for row in np.flatnonzero(faults & good):
                cell, wanted = text_of(block.columns[column].cells[row])[:60], " or ".join(units)
                cause = f"{cell!r} in column {roles.names[column]!r} is not a number"
                self._context.reject(
                    "bad_value", block.lines[row], f"{cause} in {wanted}" if wanted else cause
                )
        if self.sample:
            self.sample.add(
                times[good], {_SERIES: hashes[good], **dict(zip(roles.channels, values.T, strict=True))}
            )
        starts = np.cumsum([0, *map(len, series)])
        return Batch(
            [*chain.from_iterable(series)],
            (starts[places[good], None] + np.arange(width)).ravel(),
            np.repeat(times[good], width),
            values.ravel(),
            np.tile((np.arange(width) == 0) | self._apart, len(values)),
        )

    def _sound_rows(
        self, block: Block, times: NDArray[np.int64], is_long: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        """Reports the others, but for blank ones and comments."""
        width = len(self.roles.names)
        faults = {f"its name and labels take over {MAX_TEXT} bytes": is_long}
        if block.widths is not None:
            is_wide = block.widths > width
            is_wide[is_wide] = [bool(text_of(cell).strip()) for cell in block.columns[width].cells[is_wide]]
            last = max([*self.header.stamp, *self.roles.channels, *self.roles.keys])
            faults[f"it has more cells than the header, which has {width}"] = is_wide
            faults[f"it has fewer cells than the header, which has {width}"] = block.widths <= last
        good: NDArray[np.bool_] = (times != NO_TIME) & ~np.any([*faults.values()], axis=0)
        stamps = None if good.all() else self._times.column(block)
        for row in np.flatnonzero(~good).tolist():
            cells = (tidy(text_of(column.cells[row])) for column in block.columns if not column.missing[row])
            if not stamps or re.match(
                r"$|#(?![A-Z#/0!?]+$)", next(filter(None, cells), "")
            ):  # #REF! is no comment.
                continue
            if fault := next((cause for cause, rows in faults.items() if rows[row]), None):
                self._context.reject("bad_row", block.lines[row], fault)
                continue
            cell = "" if stamps.missing[row] else text_of(stamps.cells[row])[:60]
            advice = f"{self._context.setting('time_format')} or {self._context.setting('timezone')}"
            self._context.reject(
                "bad_timestamp", block.lines[row], f"{cell!r} is not a known time; {advice} may settle it"
            )
        return good

    def _check(self) -> None:
        roles, error, setting = self.roles, self._context.error, self._context.setting
        if doubt := self._times.doubt or self._numbers.doubt:
            raise error(doubt)
        if self._checked == (now := ([*roles.channels], roles.keys)):
            return
        if not roles.channels and self._context.is_stream:  # It may have no end at which to say so.
            self.check_numbers(may_come=bool(roles.open))
        if len(roles.labels) > MAX_LABELS:
            raise error(f"over {MAX_LABELS} columns hold labels; leave some out with {setting('ignore')}")
        names = Counter(
            [*(roles.names[c] for c in roles.channels), *(roles.names[c].lower() for c in roles.labels)]
        )
        if repeated := [name for name, count in names.items() if count > 1]:
            raise error(f"two columns are called {repeated[0]!r}; rename one of them")
        if len(roles.channels) > MAX_CHANNELS and not self._apart:
            raise error(
                f"{len(roles.channels)} columns hold numbers, but a series has 1 to {MAX_CHANNELS} channels; "
                f"score each on its own with {setting('number_columns', 'series')}"
            )
        self._checked, self._series = now, {}
        if self._lone is None and roles.channels:
            self._lone = next(iter(roles.channels)) if len(roles.channels) == 1 else -1

    def check_numbers(self, may_come: bool = False) -> None:
        """An empty column may yet get some."""
        if not (self.roles.channels or may_come) and all(
            contents.rows.total() for contents in self.roles.open.values()
        ):
            raise self._context.error(
                f"no column of {self.roles.names[:20]} holds numbers; call the one to score `value`"
            )

    def _sources(self, row: tuple[str, ...]) -> list[Source]:
        """One for each channel, given a series' cells in the key columns; none if those are too long."""
        roles, cells = self.roles, list(map(tidy, row))
        if sum(len(cell.encode(errors="replace")) for cell in cells) > MAX_TEXT:
            return []
        keys = [roles.names[column].lower() or "name" for column in roles.labels]
        labels = tuple(sorted((key, cell) for key, cell in zip(keys, cells, strict=False) if cell))
        named, metrics = (
            "" if roles.series is None else cells[-1],
            [c for key, c in labels if key in METRIC_KEYS],
        )
        sources = []
        for column in roles.channels:
            heading, is_lone = roles.names[column], column == self._lone
            counter = next(filter(counter_suffix, [heading, *metrics] if is_lone else [heading]), "")
            kind = Kind.UNTYPED if counter else Kind.UNSTATED
            if self._apart:
                sources.append(Source(f"{named}_{heading}" if named else heading, labels, "", kind))
            else:
                # A lone value keeps a name that marks a counter. error_count is as often a gauge.
                channel = counter * (counter_suffix(counter) == "total") if is_lone else heading
                sources.append(Source(named or self._context.name, labels, channel, kind))
        return sources

    def check_mixing(self, warn: bool = True) -> None:
        """Refuses a table in which a number column tells series apart, such as a `host` of 1 and 2."""
        roles, sample, setting = self.roles, self.sample, self._context.setting
        if not sample or not sample.times.size:
            return
        candidates = [column for column in roles.channels if word(roles.names[column]) != "value"]
        if found := [
            roles.names[c] for c in sample.hidden_labels(_SERIES, candidates, len(roles.channels) - 1)
        ]:
            labels = f"[{','.join([*self._config.labels, *found])}]"
            raise self._context.error(
                f"rows with the same time differ in {', '.join(map(repr, found))}, which seems to name "
                f"series rather than measure; use {setting('labels', labels)}, or {setting('ignore')}"
            )
        if warn and roles.channels and 4 * sample.repeats([_SERIES]) > sample.times.size:
            _log.warning(
                "Many rows share a series and a time; if a column tells series apart, name it in %s",
                setting("labels"),
            )

    def describe(self) -> str:
        """What each column was taken for; empty for just a time and a value."""

        def listed(columns: Iterable[int]) -> str:
            names = [repr(roles.names[column] or f"column {column + 1}") for column in columns]
            return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")

        roles, stamp = self.roles, self.header.stamp
        used = {*stamp, *roles.keys, *roles.channels}
        unused = sorted({*range(len(roles.names))} - used - self._blank)
        parts = {"time": stamp, "numbers": [*roles.channels], "labels": roles.labels, "left out": unused}
        said = "; ".join(f"{part}: {listed(columns)}" for part, columns in parts.items() if columns)
        return said if unused or len(roles.channels) + len(roles.labels) > 1 else ""

"""Decides what each column of a table is: the series' name, a label, a channel, or nothing."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from streamdetect.adapters.files import units
from streamdetect.adapters.files.database import Block, fetch_rows, literals
from streamdetect.adapters.files.header import CLOCK, DATE, Header, is_called, word
from streamdetect.adapters.files.numbers import MISSING, unit_of
from streamdetect.domain.config.files import FilesConfig
from streamdetect.domain.points import Kind, Source

_NEVER_READ = ("label", "anomaly", "isanomaly", "timestamp", "epoch", "unixtime")
_ROW_NUMBER = re.compile(r"(?i)|#|index|idx|row[ _]?(id|number)?|n[ro]\.?|unnamed: \d+|__index_level_\d+__")
_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?id)|.*[a-z]I[dD]")
_SAMPLE_ROWS = 500


@dataclass(frozen=True)
class _Shape:
    """Cells of a column that differ in their digits alone."""

    example: str
    count: int
    distinct: int


class Columns:
    """A column stays `undecided` until it has shown some content."""

    def __init__(self, header: Header, config: FilesConfig, texts: frozenset[int], live: bool) -> None:
        self.names = header.names
        self.series: int | None = None
        self.labels: list[int] = []
        self.channels: dict[int, str] = {}  # Each one's unit.
        self.undecided: list[int] = []
        self._apart = config.number_columns == "series"
        self._live = live
        self._lone: int | None = None
        for column, name in enumerate(self.names):
            if column in (header.time, header.clock) or is_called(name, *config.ignore):
                continue
            if is_called(name, *config.labels):
                self.labels.append(column)
            elif word(name) == "series" and self.series is None:
                self.series = column
            elif word(name) in _NEVER_READ or (not name and column > header.time):
                continue
            else:
                self.undecided.append(column)
        self._texts = texts

    def study(self, block: Block, is_data: str) -> None:
        for limit in (_SAMPLE_ROWS, None):
            if not self.undecided:
                break
            shapes = defaultdict(list)
            for column, *shape in fetch_rows(
                "SELECT col, any_value(trim(cell)), count(*), count(DISTINCT cell) "
                f"FROM {block.cells(self.undecided, is_data, limit)} "
                f"WHERE cell <> '' AND NOT list_contains({literals(MISSING)}, lower(replace(cell, ' ', ''))) "
                "GROUP BY col, regexp_replace(cell, '[0-9]', '0', 'g') ORDER BY min(place), col"
            ):
                shapes[column].append(_Shape(*shape))
            for column in sorted(shapes):
                self.undecided.remove(column)
                self._decide(column, shapes[column], block)

    def _decide(self, column: int, shapes: Sequence[_Shape], block: Block) -> None:
        name, total = self.names[column], sum(shape.count for shape in shapes)
        seen: Counter[str] = Counter()
        for shape in shapes:
            unit = unit_of(shape.example)
            # 5xx and 1a are names, whereas "5 widgets" is an amount.
            if unit is not None and (units.is_known(unit) or " " in shape.example or word(name) == "value"):
                seen[unit] += shape.count
        unit = next((unit for unit, _ in seen.most_common() if unit), "")
        if not units.is_known(unit) and seen[""] > seen[unit]:
            unit = ""
        numbers = sum(seen[kindred] for kindred in units.conversions(unit))
        times = sum(
            shape.count for shape in shapes if DATE.match(shape.example) or CLOCK.match(shape.example)
        )
        varies = sum(shape.distinct for shape in shapes) == total
        if word(name) == "value":
            self.channels[column] = unit
        elif 2 * times > total or (_ROW_NUMBER.fullmatch(name) and numbers == total and (varies or not name)):
            return
        elif _IDENTIFIER.fullmatch(name):
            if self._live or not self._names_each_row(column, block):
                self.labels.append(column)
        elif (
            2 * numbers >= total and column not in self._texts and (units.is_known(unit) or numbers == total)
        ):
            self.channels[column] = unit
        else:
            self.labels.append(column)

    def _names_each_row(self, column: int, block: Block) -> bool:
        cell = f"nullif(trim(c{column}), '')"
        return bool(
            fetch_rows(f"SELECT count(DISTINCT {cell}) > 0.9 * count({cell}) FROM {block.rows}")[0][0]
        )

    @property
    def keys(self) -> list[int]:
        """The columns that tell one series from another."""
        return self.labels + ([] if self.series is None else [self.series])

    def sources(self, cells: Sequence[str], default_name: str) -> list[Source]:
        """A source for each channel, given a row's cells in the `keys` columns."""
        if self._lone is None:
            self._lone = next(iter(self.channels)) if len(self.channels) == 1 else -1
        named = "" if self.series is None else cells[-1]
        pairs = zip(self.labels, cells, strict=False)
        labels = tuple(sorted((self.names[column].lower() or "name", cell) for column, cell in pairs if cell))
        sources = []
        for column in self.channels:
            name = self.names[column]
            # Unlike a metric's name, a heading such as error_count is as often a gauge as a counter.
            kind = Kind.UNTYPED if name.lower().endswith(("_total", "_count", "_sum")) else Kind.UNSTATED
            if self._apart:
                sources.append(Source(f"{named}_{name}" if named else name, labels, "", kind))
            else:
                sources.append(
                    Source(named or default_name, labels, "" if column == self._lone else name, kind)
                )
        return sources

    def describe(self) -> str:
        def listed(columns: Sequence[int]) -> str:
            names = [repr(self.names[column]) for column in columns]
            return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "") or "none"

        return f"numbers in {listed([*self.channels])}; labels in {listed(self.labels)}"

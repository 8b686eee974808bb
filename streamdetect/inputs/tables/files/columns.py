"""Decides what each column of a table is: the series' name, a label, a channel, or nothing."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from streamdetect.config.files import FilesConfig
from streamdetect.engine.rulebook import counter_suffix
from streamdetect.inputs.formats.limits import MAX_LABELS
from streamdetect.inputs.tables.files import units
from streamdetect.inputs.tables.files.database import Block, fetch_rows, literals
from streamdetect.inputs.tables.files.header import CLOCK, DATE, Header, is_called, word
from streamdetect.inputs.tables.files.inputs import Input
from streamdetect.inputs.tables.files.numbers import MISSING, unit_of
from streamdetect.inputs.tables.files.states import States, may_be_state
from streamdetect.types.points import Kind, Source

_log = logging.getLogger(__name__)

# Answers, other clocks and prose. As labels, they would split a series just where it is unusual.
_NEVER_READ = re.compile(
    "label|(is)?anomaly|changepoint|timestamp|epoch|unixtime|(note|remark|comment|annotation)s?|description"
    "|uuid|(row|record|event|message|request|trace|span|reading|measurement)id"
)
ROW_NUMBER = re.compile(r"(?i)|#|id|index|idx|row([ _]?number)?|n[ro]\.?|unnamed: \d+|__index_level_\d+__")
_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?id)|.*[a-z]I[dD]")
_METRIC_KEYS = ("metric", "metric_name", "name", "__name__", "_field")  # Labels that say what is measured.
_SAMPLE_ROWS = 500


@dataclass(frozen=True)
class _Shape:
    """Cells of a column that differ in their digits alone."""

    example: str
    count: int


def role_of(
    name: str, *, is_time: bool, is_text: bool, is_row_number: bool
) -> Literal["channel", "label", "state", "row number", "time"]:
    """What a column is, by its heading and what it holds. Files and frames both go by this."""
    if word(name) == "value":
        return "channel"
    if is_time:
        return "time"
    if is_row_number:
        return "row number"
    if is_text and may_be_state(name):
        return "state"
    return "label" if is_text or _IDENTIFIER.fullmatch(name) else "channel"


class Columns:
    """A column stays `undecided` until it has shown some content."""

    def __init__(self, source: Input, header: Header, config: FilesConfig) -> None:
        self.names = header.names
        self.series: int | None = None
        self.labels: list[int] = []
        self.channels: dict[int, tuple[str, ...]] = {}  # The units that each is read in.
        self.undecided: list[int] = []
        self.states = States()
        self.apart = config.number_columns == "series"
        self._source = source
        self._header = header
        self._lone: int | None = None
        for key, named in (("ignore", config.ignore), ("labels", config.labels)):
            if absent := [one for one in named if not any(is_called(name, one) for name in self.names)]:
                _log.warning(
                    "%r has no column %r; check files.%s, and write several as [a,b]",
                    source.title,
                    absent[0],
                    key,
                )
        for column, name in enumerate(self.names):
            if column in header.stamp or is_called(name, *config.ignore):
                continue
            if name == "table" and "_value" in self.names:  # InfluxDB's number for each series.
                continue
            if name and name == self.names[header.time] and column > header.time:
                raise source.error(f"two columns are called {name!r}; give each its own file, or join them")
            if is_called(name, *config.labels):
                self.labels.append(column)
            elif word(name) == "series" and self.series is None:
                self.series = column
            elif not _NEVER_READ.fullmatch(word(name)) and (name or column < header.time):
                self.undecided.append(column)

    def study(self, block: Block, is_data: str) -> None:
        for limit in (_SAMPLE_ROWS, None):
            if not self.undecided:
                break
            shapes = defaultdict(list)
            for column, *shape in fetch_rows(
                "SELECT col, any_value(trim(cell)), count(*) "
                f"FROM {block.cells(self.undecided, is_data, limit)} WHERE cell <> '' "
                f"AND NOT list_contains({literals(MISSING)}, lower(replace(cell, ' ', ''))) "
                "GROUP BY col, regexp_replace(cell, '[0-9]', '0', 'g') ORDER BY min(place), col"
            ):
                shapes[column].append(_Shape(*shape))
            for column in sorted(shapes):
                self.undecided.remove(column)
                self._decide(column, shapes[column], block)
        while (label := self.states.take_label(block, is_data, self._header.stamp + self.keys)) is not None:
            self.labels.append(label)

    def _decide(self, column: int, shapes: Sequence[_Shape], block: Block) -> None:
        name, total = self.names[column], sum(shape.count for shape in shapes)
        times = sum(
            shape.count for shape in shapes if DATE.match(shape.example) or CLOCK.match(shape.example)
        )
        seen = _count_units(shapes)
        has_words = 2 * seen.total() < total
        is_text = has_words or column in self._header.texts
        is_row_number = bool(ROW_NUMBER.fullmatch(name)) and self._numbers_rows(column, is_text, block)
        match role_of(name, is_time=2 * times > total, is_text=is_text, is_row_number=is_row_number):
            case "state" if has_words:  # Digits that the file marks as text are a code.
                self.states.columns.append(column)
            case "state" | "label":
                self.labels.append(column)
            case "channel":
                # A series that goes on in the next file must stay in the same unit.
                earlier = self._source.units.get(name, ())
                chosen = units.references([*earlier, *(unit for unit, _ in seen.most_common())])
                self.channels[column] = self._source.units[name] = chosen

    def _numbers_rows(self, column: int, is_text: bool, block: Block) -> bool:
        """A column called id or index may also name a device, or hold a measurement."""
        name, cell = self.names[column], f"nullif(trim(c{column}), '')"
        if not name or self._source.live:  # A stream's first rows are too few to tell.
            return not is_text and word(name) != "id"
        all_differ = f"count(DISTINCT {cell}) > 0.9 * count({cell})"
        query = f"SELECT {all_differ} FROM {block.rows} WHERE {cell} NOT LIKE '%.%'"
        return bool(fetch_rows(query)[0][0])

    def check(self, ignore_setting: str) -> None:
        error = self._source.error
        if not self.channels and not self.undecided:
            raise error(f"no column of {self.names[:20]} holds numbers; call the one to score `value`")
        if len(self.labels) > MAX_LABELS:
            raise error(f"over {MAX_LABELS} columns hold labels; leave some out with {ignore_setting}")
        names = Counter([*self.channel_names, *(self.names[column].lower() for column in self.labels)])
        if repeated := [name for name, count in names.items() if count > 1]:
            raise error(f"two columns are called {repeated[0]!r}; rename one of them")

    @property
    def channel_names(self) -> list[str]:
        return [self.names[column] for column in self.channels]

    @property
    def keys(self) -> list[int]:
        """The columns that tell one series from another."""
        return self.labels + ([] if self.series is None else [self.series])

    def sources(self, rows: Sequence[Sequence[str]]) -> list[Source]:
        """A source for each channel of each series, given its cells in the `keys` columns."""
        if self._lone is None and self.channels:
            self._lone = next(iter(self.channels)) if len(self.channels) == 1 else -1
        keys = [self.names[column].lower() or "name" for column in self.labels]
        channels = [(self.names[column], column == self._lone) for column in self.channels]
        file_name = self._source.plain_name.stem
        sources = []
        for cells in rows:
            named = "" if self.series is None else cells[-1]
            labels = tuple(sorted((key, cell) for key, cell in zip(keys, cells, strict=False) if cell))
            metrics = [cell for key, cell in labels if key in _METRIC_KEYS]
            for heading, lone in channels:
                counter = next(filter(counter_suffix, [heading, *metrics] if lone else [heading]), "")
                kind = Kind.UNTYPED if counter else Kind.UNSTATED
                if self.apart:
                    sources.append(Source(f"{named}_{heading}" if named else heading, labels, "", kind))
                else:
                    # A lone value keeps a name that marks a counter. error_count is as often a gauge.
                    channel = heading if not lone else counter * (counter_suffix(counter) == "total")
                    sources.append(Source(named or file_name, labels, channel, kind))
        return sources

    def describe(self) -> str:
        def listed(columns: Sequence[int]) -> str:
            names = [repr(self.names[column]) for column in columns]
            return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")

        used = {*self._header.stamp, *self.keys, *self.channels}
        unused = [column for column, name in enumerate(self.names) if name and column not in used]
        parts = {"numbers": [*self.channels], "labels": self.labels, "left out": unused}
        return "; ".join(f"{part}: {listed(columns)}" for part, columns in parts.items() if columns)


def _count_units(shapes: Sequence[_Shape]) -> Counter[str]:
    """How many cells are numbers, by their unit. 5xx and 1a are names, but "5 widgets" is an amount."""
    seen: Counter[str] = Counter()
    unknown: Counter[str] = Counter()
    for shape in shapes:
        unit = unit_of(shape.example)
        if unit is not None and units.is_known(unit):
            seen[unit] += shape.count
        elif unit and " " in shape.example:
            unknown[unit] += shape.count
    return unknown if len(unknown) == 1 and not seen else seen

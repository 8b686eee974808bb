"""Finds where a table starts, below any title rows, and which column holds its times."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, takewhile, zip_longest

from streamdetect.config.files import FilesConfig
from streamdetect.inputs.formats.advice import is_time_field
from streamdetect.inputs.tables.blocks import Column
from streamdetect.inputs.tables.numbers import is_gap, unit_of

Row = Sequence[str]

# The likeliest first, and spelled as `word` does.
_TIME_NAMES = (
    *("timestamp", "datetime", "time", "date", "ts", "epoch", "unixtime", "eventtime"),
    *("ds", "dt", "t", "day", "zeitstempel", "zeit", "datum", "fecha", "horodatage"),
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# Not 1.2.10, which is a version.
_NUMERIC = r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d)"
DATE = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:{_NUMERIC}(?![.\d])|\d{{4}}-\d\d$|\d{{8}}T\d{{4}}|\d\d?[-/.]\d\d?\.? \d\d?:\d\d"
    rf"|\d\d?[-/. ]*{_MONTH}[-/., ]*\d\d|{_MONTH}[-/. ]+\d\d?[-/, ]+\d\d)[^;|\t]*$",
    re.IGNORECASE,
)
CLOCK = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?( ?(z|utc|[-+][\d:]+))?$", re.IGNORECASE)
_EPOCH = re.compile(r"1\d{9}(\d{3}){0,3}([.,]\d+)?$")
_TIME_HINTS = ("time", "date", "epoch", "when", "created", "clock", "stamp")  # Also within a word.
_AMOUNT = re.compile("(?i)byte|size|count|total|sum|mem|disk|free|used|value|id$|^column")
_ZONED = re.compile(r":\d\d[.\d]* ?([-+]|(?![AP]M)[A-Z])")
_MIDNIGHT = re.compile(r"(\d{4}-\d\d-\d\d)[T ]00:00(:00(\.0+)?)?")
_DIGIT = re.compile(r"\d")
_ZONE = re.compile(r"(?i)[a-z]|[-+]\d\d:?\d\d$")
_MOST_UNIT_ROWS = 3


@dataclass(frozen=True)
class Header:
    names: list[str]  # "" where a column has none.
    stamp: list[int]  # The columns that make up a timestamp: mostly one.
    template: str  # How they are put together, with {} for each.
    rows_above: int  # Above the first row of data.
    title: str = ""  # What stands above it.
    delimiter: str = ","
    has_zone: bool = False  # The last column of the stamp names it.

    @property
    def time(self) -> int:
        return self.stamp[0]


def word(name: str) -> str:
    """A column's name without case, punctuation or a remark in brackets: "Time (UTC)" is "time"."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", unicodedata.normalize("NFKC", name[:300]).casefold())


def is_called(name: str, *wanted: str) -> bool:
    return name.casefold() in (other.strip().casefold() for other in wanted)


def find_header(rows: Sequence[Row], time_column: str | None) -> Header | None:
    """The widest row that names a time column above a number, else the row above the first timestamp."""
    if not (header := _find_header(rows, time_column)):
        return None
    while (earlier := _find_header(rows[: max(header.rows_above - 1, 0)], time_column)) and (
        sum(_is_point(row, earlier) for row in rows[earlier.rows_above : header.rows_above])
        >= (1 if earlier.names[earlier.time] == header.names[header.time] else 3)
    ):
        header = earlier  # A narrower table comes first.
    above = rows[: header.rows_above]
    names, place = header.names, next((n for n, row in enumerate(above) if row == header.names), 0)
    if place and len({*names}) < len(names) - names.count("") and names.count(names[header.time]) == 1:
        row = [*above[place - 1], *[""] * len(names)]
        groups: Iterator[str] = accumulate(row, lambda last, group: group or last)
        names = [
            f"{group} {name}".strip() if name and names.count(name) > 1 else name
            for name, group in zip(names, groups, strict=False)
        ]
    units = _unit_rows(rows[header.rows_above :], header)
    title = [*above[:place], *(["time zone", *row[header.time : header.time + 1]] for row in units)]
    text = "\n".join(" ".join(row)[:1000] for row in title)
    return replace(header, names=names, title=text, rows_above=header.rows_above + len(units))


def _unit_rows(below: Sequence[Row], header: Header) -> Sequence[Row]:
    """Those between the headings and the first time that hold no number, as loggers write."""
    for place, row in enumerate(below[: _MOST_UNIT_ROWS + 1]):
        if any(map(is_time, row[header.time : header.time + 1])):
            return below[:place]
        if any(unit_of(cell) is not None or is_time(cell) for cell in row):
            break
    return []


def later_header(
    header: Header, rows: Callable[[int], Sequence[Row]], is_set_off: bool, config: FilesConfig
) -> Header | None:
    """Whether a row among the data heads another table. `rows` gives so many, beginning with that one."""
    [names] = rows(1)
    if names == header.names:
        return header
    if _width(names) < 2 or any(
        is_time(name) or unit_of(name) == "" or (name and is_gap(name)) for name in names
    ):
        return None
    is_named = any(word(name) in _TIME_NAMES or name == header.names[header.time] != "" for name in names)
    below = rows(10)[1:] if is_named or (is_set_off and not names[0].startswith("#")) else []
    below = [*below[:1], *takewhile(lambda row: any(map(is_time, row)), below[1:])]
    if not below or len(below[0]) != len(names):
        return None
    found = name_columns(names, below, config.time_column) or name_columns(names, below, None)
    if not found or not (found.stamp == header.stamp or is_time(below[0][found.time])):
        return None
    return replace(found, delimiter=header.delimiter)


def typed_header(names: Row, columns: Sequence[Column], time_column: str | None) -> Header | None:
    """For a table that states its columns' names."""
    cells = [
        [without_midnight(cell) for cell in column[~column.missing].head(20)] or ["0"] for column in columns
    ]
    return name_columns(names, list(zip_longest(*cells, fillvalue="")), time_column)


def without_midnight(text: str) -> str:
    """A typed date comes with a time of day, which may stand in another column."""
    return found[1] if (found := _MIDNIGHT.fullmatch(text)) else text


def _find_header(rows: Sequence[Row], time_column: str | None) -> Header | None:
    filled = [
        place
        for place, row in enumerate(rows)
        if len(row) > 1
        and (row[0] == "#" or row[0][:1] != "#")
        and (_width(row) > 1 or _begins_empty(rows, place))
    ]
    found = []
    for place, row in enumerate(rows):
        if _width(row) > 1 and not any(map(is_time, row)):
            below = [rows[later] for later in filled if later > place]
            if header := name_columns(row, below, time_column, place + 1, by_name=True):
                found.append(header)
    widest = max((len(rows[place]) for place in filled if any(map(is_time, rows[place]))), default=0)
    if found:
        # Of rows above one another, the last is the header. A later one repeats it among the data.
        best = max(found, key=lambda header: _width(header.names))
        for other in found[found.index(best) + 1 :]:
            between = rows[best.rows_above : other.rows_above]
            if (best.names[best.time], other.names[other.time]) == ("TIMESTAMP", "TS"):
                break  # Campbell's unit for a timestamp.
            if _width(other.names) == _width(best.names) and not any(
                _is_data(row, best.time) for row in between
            ):
                best = other
        return best
    for above, place in zip([None, *filled], filled, strict=False):
        below = [rows[later] for later in filled if later >= place]
        if any(map(is_time, below[0])) and len(below[0]) in (widest, *map(len, below[1:2])):
            names = [f"column{number + 1}" for number in range(len(rows[place]))]
            if above is not None and len(rows[above]) >= _width(rows[place]):
                names = list(rows[above])
            return name_columns(names, below, time_column, place)
    return None


def name_columns(
    names: Row, data: Sequence[Row], time_column: str | None, rows_above: int = 0, by_name: bool = False
) -> Header | None:
    """The header with these names, if the first rows of data show a time column."""

    def holds(column: int, pattern: re.Pattern[str]) -> bool:
        cells = [row[column] for row in data if _is_data(row, column)]
        return 2 * sum(bool(pattern.match(cell)) for cell in cells) > len(cells)

    def rises(column: int) -> bool:
        cells = [row[column] for row in data if _is_data(row, column)]
        return len({*cells}) > 2 and cells == sorted(cells)

    columns = [column for column in range(len(names)) if any(_is_data(row, column) for row in data)]
    words = {word(names[column]): column for column in reversed(columns)}
    dates = [column for column in columns if holds(column, DATE)]
    named = [column for name in _TIME_NAMES for column in columns if word(names[column]) == name]
    if time_column:
        choices = [column for column in columns if is_called(names[column], time_column)]
    elif by_name and not named:
        return None
    else:
        # A count of bytes can look like an epoch, and a column called "time" can hold a duration.
        hinted = [column for column in columns if column in (0, *named) or _hints_at_time(names[column])]
        epochs = [column for column in hinted if holds(column, _EPOCH)]
        choices = [column for column in named if column in dates + epochs] or dates or epochs
        if not choices and not named:  # Whatever it is called, if it only rises and is no amount.
            choices = [c for c in columns if holds(c, _EPOCH) and not _AMOUNT.search(names[c]) and rises(c)]
    stamp, template = choices[:1] or named[:1] * (not time_column), "{}"
    if not choices and not time_column and {"year", "month", "day"} <= words.keys():
        stamp, template = [words["year"], words["month"], words["day"]], "{}-{}-{}"
    elif not stamp:
        return None
    elif stamp[0] not in dates:
        return Header(list(names), stamp, template, rows_above)
    if not any(":" in row[stamp[0]] for row in data if _is_data(row, stamp[0])):
        clock = [column for column in columns if holds(column, CLOCK)][:1]
        hours = [words[part] for part in takewhile(words.__contains__, ("hour", "minute", "second"))]
        stamp += clock or hours
        template += " {}" if clock else ("", " {}:00", " {}:{:0>2}", " {}:{:0>2}:{:0>2}")[len(hours)]
    zones = [column for column, name in enumerate(names) if _names_zones(name, data, column)][:1]
    is_zoned = any(_ZONED.search(row[stamp[-1]]) for row in data if _is_data(row, stamp[-1]))
    if not zones or is_zoned or re.search("(?i)utc|gmt", names[stamp[0]]):
        return Header(list(names), stamp, template, rows_above)
    return Header(list(names), stamp + zones, template, rows_above, has_zone=True)


def _names_zones(name: str, data: Sequence[Row], column: int) -> bool:
    """An offset as a bare number could be in any unit."""
    if word(name) in ("tzcd", "utcoffset", "tzoffset"):
        return any(_ZONE.match(row[column]) for row in data if row[column:])
    return word(name) in ("timezone", "tz")


def _is_point(row: Row, header: Header) -> bool:
    others = (cell for column, cell in enumerate(row) if column != header.time)
    return len(row) == len(header.names) and is_time(row[header.time]) and "" in map(unit_of, others)


def _begins_empty(rows: Sequence[Row], place: int) -> bool:
    """A time with empty cells beside it, below a row of the same width. A title can be a date too."""
    row, above = rows[place], rows[:place]
    return any(_DIGIT.match(cell) or is_time(cell) for cell in row) and any(
        _width(each) == len(row) for each in above
    )


def _hints_at_time(name: str) -> bool:
    return is_time_field(name) or any(hint in name.lower() for hint in _TIME_HINTS)


def _width(row: Row) -> int:
    return sum(map(bool, row))


def is_time(cell: str) -> bool:
    return bool(DATE.match(cell) or _EPOCH.match(cell))


def _is_data(row: Row, column: int) -> bool:
    return column < len(row) and bool(_DIGIT.search(row[column]))

"""Times as people write them: dates in any order, zones, epoch numbers and spreadsheet days."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streamdetect.config.files import FilesConfig
from streamdetect.inputs.formats.times import NO_TIME, epoch_micros_array
from streamdetect.inputs.tables.files.database import Block, fetch_columns, fetch_rows, let, literal, literals
from streamdetect.inputs.tables.files.header import Header
from streamdetect.inputs.tables.files.repeated_hours import RepeatedHours
from streamdetect.types.times import DAY, EARLIEST, HOUR, LATEST, MINUTE, SECOND

_ISO = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?"
_NUMERIC_DATE = re.compile(r"\d\d?([-/.])\d\d?\1\d{4} \d\d?:\d\d(:\d\d)?")
_PARTS = (
    r"(?i)^\s*(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(.*?)"
    r"(?:(?:[T\s,_@]+|:)(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?|\d{6})[\s\x{202f}]*([ap]m)?\s*([-+a-z].*?)?)?\s*$"
)
_NAMED_MONTHS = [
    form.replace("M", month).replace("Y", year)
    for year in ("%y", "%Y")
    for month in ("%b", "%B")
    for form in ("%d-M-Y", "M-%d-Y", "%dMY")
]
_YEAR_FIRST = ["%Y-%m-%d", "%Y-%b-%d", "%Y-%m", "%Y%m%d"]
_ORDERS = {"dmy": ["%d-%m-%y", "%d-%m-%Y"], "mdy": ["%m-%d-%y", "%m-%d-%Y"], "ymd": ["%y-%m-%d"]}
_CLOCKS = ["%H:%M:%S", "%H:%M", "%H:%M:%S.%n", "%I:%M:%S%p", "%I:%M%p", "%I:%M:%S.%n%p", "%H%M%S"]
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_COMPACT_DATE = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?"
# CST, IST and BST are left out: each is used in several parts of the world.
_ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_ZONES |= {
    "EST": -5,
    "EDT": -4,
    "CDT": -5,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "AEST": 10,
    "AEDT": 11,
}
_SPREADSHEET_1970 = 25_569


class Dates:
    """Learns how a table writes its times, and gives the SQL that reads them."""

    def __init__(self, config: FilesConfig, header: Header) -> None:
        cells = ", ".join(f"trim(c{column})" for column in header.stamp)
        self.cell = f"format('{header.template}', {cells})" if header.stamp[1:] else f"c{header.time}"
        self.is_data = f"regexp_matches(c{header.time}, '[0-9]')"
        self._doubt: str | None = None
        self._heading_doubt: str | None = None
        self._format = config.time_format
        self._order: str | None = config.date_order
        self._zone = config.timezone
        self._offset = 0
        if not self._zone:
            self._read_heading(" ".join(header.names[column] for column in header.stamp))
        self._numeric_date: re.Match[str] | None = None
        self._studied: tuple[Block, NDArray[np.int64]] | None = None
        self._repeated_hours = RepeatedHours()

    @property
    def doubt(self) -> str | None:
        return self._doubt or self._heading_doubt

    def _read_heading(self, heading: str) -> None:
        """A heading such as "Time (UTC+2)" gives the zone of the times below it."""
        if offset := re.search(r"(?:UTC|GMT) ?([-+])(\d\d?):?(\d\d)?", heading):
            self._offset = int(offset[1] + "1") * (int(offset[2]) * HOUR + int(offset[3] or 0) * MINUTE)
        elif place := re.search(r"(Africa|America|Asia|Australia|Europe|Pacific)/[\w/]+", heading):
            self._zone = place[0]
        elif any(
            _ZONES.get(letters) or letters in ("CST", "IST", "BST")
            for letters in re.findall("[A-Z]+", heading)
        ):
            self._heading_doubt = (
                f"the heading {heading!r} does not show whether its times follow daylight saving; "
                "name their zone, as with --set files.timezone=Europe/Berlin"
            )

    def study(self, block: Block) -> None:
        if not self._format:
            sample = fetch_rows(f"SELECT trim({self.cell}) FROM {block.rows} WHERE {self.is_data} LIMIT 200")
            self._format = self._choose_format([cell for (cell,) in sample if cell])
        if self._format == "text":
            self._studied = block, self._fetch(block, self._usual_spelling(0))
            if not self._order and (self._studied[1] == NO_TIME).any():
                self._choose_order(block)

    def _choose_format(self, cells: Sequence[str]) -> str | None:
        numbers = [cell for cell in cells if re.fullmatch(r"-?\d+([.,]\d*)?([eE]\+?\d+)?", cell)]
        if 2 * len(numbers) <= len(cells):
            self._numeric_date = next(filter(None, map(_NUMERIC_DATE.fullmatch, cells)), None)
            return "text" if cells else None
        if all(re.fullmatch(_COMPACT_DATE, cell) for cell in numbers):
            return _COMPACT[len(numbers[0])]
        if all(re.fullmatch(r"[3-5]\d{4}([.,]\d*)?", cell) for cell in numbers):  # From 1982 to 2064.
            return "spreadsheet"
        if len(set(numbers)) < len(numbers) and all(re.fullmatch(r"1[.,]\d{1,5}E\+\d+", n) for n in numbers):
            self._doubt = (
                f"times such as {numbers[0]!r} have lost their last digits in a spreadsheet; export them in "
                "full, or accept them with --set files.time_format=epoch"
            )
        return "epoch"

    def _choose_order(self, block: Block) -> None:
        """Takes the order under which the most dates are valid, unless another does as well and differs."""
        day = rf"regexp_extract({self.cell}, '^\D*?(\d\d?[-/. ]+\d\d?[-/. ]+\d+)', 1)"
        readings = [f"try_strptime({_dashed('day')}, {literals(forms)})" for forms in _ORDERS.values()]
        days = fetch_rows(
            f"SELECT day, min(place), {', '.join(readings)} FROM (SELECT place, {day} AS day "
            f"FROM {block.numbered} WHERE {self.cell} NOT LIKE '____-__-__%') "
            "WHERE day <> '' GROUP BY day ORDER BY 2"
        )
        if not days:
            return
        example, place, *_ = days[0]
        dates = {order: [day[2 + at] for day in days] for at, order in enumerate(_ORDERS)}
        if "-" not in example:
            del dates["ymd"]
        valid = {order: sum(map(bool, read)) for order, read in dates.items()}
        best = [order for order in dates if valid[order] == max(valid.values())]
        if len(best) == 1 or ("." in example and "dmy" in best):  # Nobody writes the month first with dots.
            self._order, self._doubt = best[0], None
        elif not self._doubt and any(dates[order] != dates[best[0]] for order in best):
            self._doubt = (
                f"in line {block.first_line + place}, the date {example!r} does not show whether the day or "
                f"the month comes first, nor does any other; "
                f"say so with --set files.date_order={' or '.join(best)}"
            )

    def read(self, block: Block, series: NDArray[np.uint64]) -> NDArray[np.int64]:
        """Each row's time, or NO_TIME. `series` tells the rows' series apart."""
        if self._format == "epoch":
            return self._read_epochs(block)
        if self._studied and self._studied[0] is block and (self._studied[1] != NO_TIME).all():
            times = self._studied[1]
        else:
            times = self._fetch(block, self._micros(0))
        if self._zone:
            self._repeated_hours.unfold(times, self._fetch(block, self._micros(HOUR)), series)
        return times

    def _fetch(self, block: Block, micros: str) -> NDArray[np.int64]:
        times = np.ma.filled(fetch_columns(f"SELECT {micros} FROM {block.rows}")[0], NO_TIME)
        return np.where((times >= EARLIEST) & (times <= LATEST), times, NO_TIME)

    def _read_epochs(self, block: Block) -> NDArray[np.int64]:
        # A double cannot hold nanoseconds, and a cast to an integer would round a fraction.
        is_whole = f"regexp_full_match({self.cell}, ' *[0-9]+ *')"
        whole, other = fetch_columns(
            f"SELECT CASE WHEN {is_whole} THEN try_cast({self.cell} AS BIGINT) END AS whole, "
            f"CASE WHEN whole IS NULL THEN {self._number()} END FROM {block.rows}"
        )
        times = epoch_micros_array(np.ma.filled(whole, 0))
        rest = np.ma.getmaskarray(whole)
        times[rest] = epoch_micros_array(np.ma.filled(other, np.nan)[rest])
        return times

    def _number(self) -> str:
        return f"try_cast(replace({self.cell}, ',', '.') AS DOUBLE)"

    def _micros(self, lag: int) -> str:
        """SQL for a row's time. A local time takes the offset that its zone had `lag` earlier."""
        if self._format == "spreadsheet":
            # Such days are mostly saved with too few digits to hold more than the second.
            tick = f"if(length({self.cell}) > 14, 1000, {SECOND})"
            micros = f"round(({self._number()} - {_SPREADSHEET_1970}) * {DAY} / {tick}) * {tick}"
            return self._local(f"try(make_timestamp(try_cast({micros} AS BIGINT)))", lag)
        if self._format in ("text", None):
            return f"coalesce({self._usual_spelling(lag)}, {self._any_spelling(lag)})"
        parsed = f"try_strptime(trim({self.cell}), {literal(self._format)})"
        return f"epoch_us({parsed})" if "%z" in str(self._format).lower() else self._local(parsed, lag)

    def _usual_spelling(self, lag: int) -> str:
        """Quick SQL for ISO 8601, or for the table's own form of 31.01.2024 12:00."""
        if self._numeric_date and self._order in ("dmy", "mdy"):
            mark, seconds = self._numeric_date.groups()
            form = _ORDERS[self._order][-1].replace("-", mark) + " %H:%M" + ":%S" * bool(seconds)
            wall = self._local(f"try_strptime({self.cell}, '{form}')", lag)
            return f"CASE WHEN {self.cell} LIKE '%{mark}____ %' THEN {wall} END"
        return (
            f"CASE WHEN regexp_full_match({self.cell}, '{_ISO}') "
            f"THEN {self._local(f'try_cast({self.cell} AS TIMESTAMP)', lag)} "
            rf"WHEN regexp_full_match({self.cell}, '{_ISO}(Z|[-+]\d\d(:?\d\d)?)') "
            f"THEN epoch_us(try_cast({self.cell} AS TIMESTAMPTZ)) END"
        )

    def _any_spelling(self, lag: int) -> str:
        day = _dashed("p.day")
        late_year = literals(_ORDERS[self._order or "dmy"] + _NAMED_MONTHS)
        date = (
            rf"CASE WHEN regexp_matches(p.day, '^\d{{4}}(\D|\d{{4}}$)') "
            f"THEN try_strptime({day}, {literals(_YEAR_FIRST)}) ELSE try_strptime({day}, {late_year}) END"
        )
        to_micros = r"regexp_replace(p.clock, '[.,](\d{1,6})\d*', '.\1')"
        clock = f"if(p.clock = '', '0:0', {to_micros} || upper(p.half))"
        wall = f"({date})::DATE + try_strptime({clock}, {literals(_CLOCKS)})::TIMESTAMP::TIME"
        hours = f"{[*_ZONES.values()]}[list_position({literals([*_ZONES])}, upper(p.zone))]"
        offset = (
            r"regexp_replace(regexp_replace(p.zone, '^(UTC|GMT)| .*', '', 'g'), '^(.)(\d)(:|$)', '\10\2\3')"
        )
        unknown_zone = self._local("wall", lag) if self._zone else "NULL"
        instant = (
            f"CASE WHEN p.zone = '' THEN {self._local('wall', lag)} "
            f"WHEN regexp_matches(p.zone, '^(UTC|GMT)?[-+]') "
            f"THEN epoch_us(try_cast(wall || {offset} AS TIMESTAMPTZ)) "
            "WHEN contains(p.zone, '/') THEN epoch_us(try_cast(wall || ' ' || p.zone AS TIMESTAMPTZ)) "
            f"ELSE coalesce(epoch_us(wall) - {hours} * {HOUR}, {unknown_zone}) END"
        )
        parts = f"regexp_extract({self.cell}, '{_PARTS}', ['day', 'clock', 'half', 'zone'])"
        return let("p", parts, let("wall", wall, f"CASE WHEN year(wall) >= 1000 THEN {instant} END"))

    def _local(self, wall: str, lag: int) -> str:
        if not self._zone:
            return f"epoch_us({wall}) - ({self._offset})"
        earlier = f"{wall} - to_microseconds({lag})"
        return f"epoch_us(timezone({literal(self._zone)}, {earlier})) + {lag}"


def _dashed(day: str) -> str:
    return f"regexp_replace({day}, '[-/., ]+', '-', 'g')"

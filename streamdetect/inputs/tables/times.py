"""Learns how a table writes its times, and reads them: typed, as text, as epochs or as spreadsheet days."""

import logging
import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamdetect.config.files import FilesConfig
from streamdetect.inputs.formats.times import NO_TIME, epoch_micros, epoch_micros_array
from streamdetect.inputs.tables import dates
from streamdetect.inputs.tables.blocks import Block, Cells, Column, Context, distinct
from streamdetect.inputs.tables.header import Header, without_midnight
from streamdetect.inputs.tables.zones import RepeatedHours, to_utc, zone_like, zone_named, zone_of_heading
from streamdetect.types.recorded import Integers
from streamdetect.types.times import DAY, EARLIEST, LATEST, MINUTE, SECOND, to_micros

_log = logging.getLogger(__name__)

_YEAR_OF_A_DATE = re.compile(
    r"\d(?:[-/. ][A-Za-z]{3,9}[-/. ]|[-/.]\d\d?[-/.]|, )([12]\d{3})\b|\b([12]\d{3})-\d\d-"
)
_AFTER_THE_HOUR = re.compile(r"(?<!0)00?(:00(?::00(?:[.,]0+)?)?)(?!0)")  # In a shape, whose digits are 0.
_WORTH = np.array(
    [10 * MINUTE, MINUTE, *(10**power for power in range(7, -1, -1))]
)  # Of each of those digits.
_MOST_SHAPES = 100
_DAY_OR_MONTH_FIRST = re.compile(r"\n[^\d\n]{0,12}\d\d?[-/. ]")
_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_COMPACT_DATE = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?"
_SPREADSHEET_1970 = 25_569
_UNREAD = NO_TIME, False


class Times:
    def __init__(self, context: Context, header: Header, config: FilesConfig) -> None:
        self._context, self._header, self._format = context, header, config.time_format
        heading = " ".join(header.names[column] for column in header.stamp)
        self._order: str | None = config.date_order or ("mdy" if heading.startswith("(PDH-") else None)
        self._zone, self._hint = zone_of_heading(heading, header.title)
        self._is_zone_set = bool(config.timezone)
        self._zone = ZoneInfo(config.timezone) if config.timezone else self._zone
        year = _YEAR_OF_A_DATE.search(header.title)
        self._year = config.year or (int(year[1] or year[2]) if year else 0)
        if self._zone is None and re.search(r"(?i)(?<![a-z])local", heading):
            _log.warning("Reading %r as UTC; name its zone with %s", heading, context.setting("timezone"))
        self._days: dict[str, int] = {}
        self._previous: int | None = None  # The last date that named no year.
        self._doubts: dict[str, str] = {}
        self._repeated_hours = RepeatedHours()

    @property
    def doubt(self) -> str | None:
        return next(iter(self._doubts.values()), None)

    def column(self, block: Block) -> Column:
        """With the parts of a time put together."""
        parts = [block.columns[column] for column in self._header.stamp]
        if len(parts) == 1 or (parts[0].is_zoned and len(parts) == 2 and self._header.has_zone):
            return parts[0]
        rows, places = distinct(parts, block.lines.size)
        return Column(np.array([*map(self._joined, rows)], object)[places], parts[0].missing)

    def _joined(self, row: tuple[str, ...]) -> str:
        date, *rest = map(str.strip, row)
        zone = rest.pop() if self._header.has_zone else ""
        date = without_midnight(date) if rest else date
        text = date if ":" in date else self._header.template.format(date, *rest)
        return f"{text if ':' in text else text + ' 00:00'} {zone}" if zone else text

    def study(self, block: Block) -> None:
        if block.columns[self._header.time].cells.dtype.kind == "M" and not self._header.stamp[1:]:
            return
        if not self._format:
            cells = self.column(block).head(1000)
            self._format = self._choose_format([cell for cell in cells if re.search(r"\d", cell)][:200])
        if self._format == "text" and not self._order:
            self._choose_order(self.column(block), block.lines)

    def _choose_format(self, cells: list[str]) -> str | None:
        numbers = [cell for cell in cells if re.fullmatch(r"-?\d+([.,]\d*)?([eE]\+?\d+)?", cell)]
        if 2 * len(numbers) <= len(cells):
            return "text" if cells else None
        if all(re.fullmatch(_COMPACT_DATE, cell) for cell in numbers):
            return _COMPACT[len(numbers[0])]
        if all(re.fullmatch(r"[3-5]\d{4}([.,]\d*)?", cell) for cell in numbers):  # From 1982 to 2064.
            return "spreadsheet"
        if len(set(numbers)) < len(numbers) and all(re.fullmatch(r"1[.,]\d{1,5}E\+\d+", n) for n in numbers):
            self._doubts["digits"] = (
                f"times such as {numbers[0]!r} have lost their last digits in a spreadsheet; export them in "
                f"full, or accept them with {self._context.setting('time_format', 'epoch')}"
            )
        return "epoch"

    def _choose_order(self, column: Column, lines: Integers) -> None:
        """Takes the order under which the most dates are valid, unless another does as well and differs."""
        days: dict[str, int] = {}
        texts, hours, _ = _by_hour(column)
        if not _DAY_OR_MONTH_FIRST.search("\n".join(["", *texts])):
            return
        for code, text in enumerate(texts):
            days.setdefault(dates.split(text)[0], code)
        numeric = [day for day in days if re.match(r"\D*?\d\d?[-/. ]+\d\d?([-/. ]+\d|\.? *$)", day)]
        if not numeric:
            return
        example = numeric[0].strip(" ,T_@:")
        orders = [order for order in dates.ORDERS if order != "ymd" or "-" in example]
        read = {order: [dates.read_date(day, order) for day in numeric] for order in orders}
        valid = {order: sum(map(bool, read[order])) for order in orders}
        best = [order for order in orders if valid[order] == max(valid.values())]
        if len(best) == 1 or ("." in example and "dmy" in best):  # Nobody writes the month first with dots.
            self._order, self._days, self._previous = best[0], {}, None
            self._doubts.pop("order", None)
        elif "order" not in self._doubts and any(read[order] != read[best[0]] for order in best):
            line = lines[np.argmax(hours == days[numeric[0]])]
            self._doubts["order"] = (
                f"in line {line}, the date {example!r} does "
                "not show whether the day or the month comes first, nor does any other; "
                f"say so with {self._context.setting('date_order', best[0])} or {' or '.join(best[1:])}"
            )

    def read(self, block: Block, series: Integers) -> Integers:
        """Each row's time, or NO_TIME. `series` tells the rows' series apart."""
        times, is_local = self.as_written(block)
        if self._zone is not None:
            late, early = to_utc(times[is_local], self._zone)
            self._repeated_hours.unfold(late, early, series[is_local])
            times[is_local] = late
        elif self._hint and is_local.any():
            raise self._context.error(
                f"its times may be local, as it mentions {self._hint!r}; "
                f"name their zone, as with {self._context.setting('timezone', zone_like(self._hint))}"
            )
        return np.where((times >= EARLIEST) & (times <= LATEST), times, NO_TIME)

    def as_written(self, block: Block) -> tuple[Integers, NDArray[np.bool_]]:
        """The times, and which of them are on a local clock."""
        column = self.column(block)
        if column.cells.dtype.kind == "M":
            times, is_local = np.asarray(column.cells, "M8[us]").view(np.int64), not column.is_zoned
        elif self._format == "epoch" and (epochs := _epochs(column)) is not None:
            times, is_local = epochs, False
        else:
            texts, places, since = _by_hour(column) if self._format == "text" else _unsplit(column)
            pairs = np.array([*map(self._parse, texts)], np.int64).reshape(-1, 2)
            times = pairs[:, 0][places]
            is_read = (times != NO_TIME) & (since >= 0)
            return np.where(is_read, times + since, NO_TIME), is_read & (pairs[:, 1] > 0)[places]
        times = np.where(column.missing, NO_TIME, times)
        return times, (times != NO_TIME) & is_local

    def _parse(self, text: str) -> tuple[int, bool]:
        if self._format in ("epoch", "spreadsheet"):
            try:
                number = int(text) if text.strip().isdecimal() else float(text.replace(",", "."))
                if self._format == "epoch":
                    return epoch_micros(number), False
                # Such days are mostly saved with too few digits to hold more than the second.
                tick = 1000 if len(text) > 14 else SECOND
                wall, zone = round((number - _SPREADSHEET_1970) * DAY / tick) * tick, ""
            except (ValueError, OverflowError):
                return _UNREAD
        elif self._format in ("text", None):
            date, clock, zone = dates.split(text)
            if clock is None or (day := self._days.get(date) or self._day(date, ":" in text)) is None:
                return _UNREAD
            wall = day + clock
        else:
            wall, zone = dates.read_pattern(text, self._format or "") or (NO_TIME, "")
        if not EARLIEST <= wall <= LATEST:
            return _UNREAD
        if not zone or (named := zone_named(zone)) is None:
            return (wall, True) if not zone or self._is_zone_set else _UNREAD
        return wall - named if isinstance(named, int) else int(to_utc(np.array([wall]), named)[0][0]), False

    def _day(self, text: str, has_clock: bool) -> int | None:
        if not (date := dates.read_date(text, self._order or "dmy")):
            return None
        if date.year != dates.NO_YEAR:
            day: int | None = to_micros(date)
        elif not (self._year and has_clock):
            if has_clock and not self._days:
                advice = self._context.setting("year", str(datetime.now().year))
                self._doubts["year"] = (
                    f"dates such as {text.strip()!r} name no year; give the first, as with {advice}"
                )
            return None
        else:  # The year that puts it nearest to the date before, so that a file can cross a new year.
            choices = {}
            for year in (self._year,) if self._previous is None else range(self._year - 1, self._year + 2):
                with suppress(ValueError):
                    choices[to_micros(date.replace(year=year))] = year
            day = self._previous = min(
                choices, key=lambda day: abs(day - (self._previous or 0)), default=None
            )
        if day is not None and (has_clock or date.year != dates.NO_YEAR):
            self._days = self._days if len(self._days) < 100_000 else {}
            self._days[text] = day
        return day


@lru_cache(maxsize=1)  # A block is studied, and then read.
def _by_hour(column: Column) -> tuple[list[str], Integers, Integers]:
    """The few whole hours, each row's place among them, and its microseconds since (-1 if spoilt)."""
    written, rows_of = column.texts, column.coded[1]
    if (
        not "".join(written).isascii()
        or not 0 < (width := max(map(len, written), default=0)) <= dates.LONGEST
    ):
        return _unsplit(column)
    texts, since = np.array(written, f"S{width}"), np.zeros(len(written), np.int64)
    letters = texts.view(np.uint8).reshape(-1, width)
    shapes, kinds = _coded(np.frombuffer(texts.tobytes().translate(_ZEROS), texts.dtype))
    for kind, shape in enumerate(shapes[:_MOST_SHAPES]):
        if found := _AFTER_THE_HOUR.search(shape):
            rows = np.flatnonzero(kinds == kind)
            places = [at for at in range(*found.span(1)) if shape[at] == "0"]
            some = letters.take(rows, axis=0)
            digits = some[:, places] - ord("0")
            micros = digits[:, : len(_WORTH)] @ _WORTH[: len(places)]
            since[rows] = np.where(digits[:, 0:3:2].max(axis=1) < 6, micros, -1)
            some[:, places] = ord("0")
            texts[rows] = some.view(texts.dtype).ravel()
    hours, codes = _coded(texts)
    return hours, codes[rows_of], since[rows_of]


def _unsplit(column: Column) -> tuple[list[str], Integers, Integers]:
    return column.texts, column.coded[1], np.zeros(column.cells.size, np.int64)


def _coded(texts: NDArray[np.bytes_]) -> tuple[list[str], Integers]:
    starts = np.flatnonzero(np.append(True, texts[1:] != texts[:-1]))  # Of runs of equal ones.
    different, codes = Column(texts[starts], np.zeros(starts.size, bool)).coded
    return [text.decode() for text in different], np.repeat(codes, np.diff(starts, append=texts.size))


def _epochs(column: Column) -> Integers | None:
    """At once, if all are plain numbers. A float cannot hold nanoseconds, nor an integer a fraction."""
    kind = column.cells.dtype.kind
    if kind in "iuf":
        return epoch_micros_array(np.asarray(column.cells).astype(float if kind == "f" else np.int64))
    rows: slice | Integers = slice(None)
    if isinstance(column.cells, Cells):  # Many series share each time.
        different, rows = column.cells.spans.coded()
        column = Column(Cells(different), np.zeros(len(different), np.bool_))
    lines = not column.missing.any() and column.joined()
    text = "[" + lines.replace("\n", ",") + "]" if lines and "," not in lines else ""
    for parse, wanted in ((int, list[int]), (float, list[float])):
        with suppress(ValueError, OverflowError):
            numbers = np.fromiter(msgspec.json.decode(text, type=wanted), parse)
            if numbers.size == column.cells.size and (parse is int or not (numbers > 2**53).any()):
                return epoch_micros_array(numbers)[rows]
    return None

"""Decides what each column of a table is: the series' name, a label, a channel, or nothing."""

import logging
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from streamdetect.config.files import FilesConfig
from streamdetect.inputs.formats.advice import is_label_field
from streamdetect.inputs.formats.times import NO_TIME
from streamdetect.inputs.tables import units
from streamdetect.inputs.tables.blocks import Block, Column, Context, tidy
from streamdetect.inputs.tables.header import CLOCK, DATE, Header, is_called, word
from streamdetect.inputs.tables.mixing import Sample
from streamdetect.inputs.tables.numbers import SHAPE, is_gap, unit_of
from streamdetect.types.recorded import Integers

_log = logging.getLogger(__name__)

METRIC_KEYS = ("metric", "metric_name", "name", "__name__", "_field")  # Labels that say what is measured.
# Answers, other clocks and prose. As labels, they would split a series just where it is unusual.
_NEVER_READ = re.compile(
    "(is)?anomaly|changepoint|timestamp|epoch|unixtime|(note|remark|comment|annotation)s?|description"
    "|uuid|(row|record|event|message|request|trace|span|reading|measurement)id"
)
# So would these, but they can also name series.
_STATE = re.compile(
    "label|.*(status|state|health|condition|quality|alarm|alert|flag|level|severity|mode|result|outcome|message"
    "|error|fault|failure|warning|incident|reason|cause"
    "|weather|shift|day|dayname|dayofweek|weekend|month|monthname|season)s?"
)
_ANSWER = re.compile(r"(?i)(ab)?normal\.?|anomal(y|ous)|benign|attack|outlier|ok|good|bad|yes|no")
_ROW_NUMBER = re.compile(r"(?i)|#|id|index|idx|row([ _]?number)?|n[ro]\.?|unnamed: \d+|__index_level_\d+__")
_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?id)|.*[a-z]I[dD]")
# A program's export, known by some of its headings: its labels, and what is left out.
_EXPORTS = {
    ("table", "_value"): ((), ("table",)),  # InfluxDB
    ("itemid", "clock"): (("itemid",), ("ns",)),  # Zabbix
    ("TIMESTAMP", "RECORD"): ((), ("RECORD",)),  # Campbell's loggers
    ("timeStamp", "elapsed", "label"): (  # JMeter
        ("label",),
        ("threadName", "dataType", "URL", "responseCode", "responseMessage", "failureMessage"),
    ),
}
_FIRST_ROWS = 500
_FEW_WORDS = 3  # So few may be what a sensor says before its numbers begin.
_MANY_NUMBERS = 10
_SHARE_OF_A_LABEL = 0.01  # Below it, rows that share a moment are corrections or a repeated hour.


@lru_cache(maxsize=4096)
def _kind_of(shape: str) -> tuple[str, str]:
    """And its unit. 5xx and 1a are names, but "5 widgets" may be an amount."""
    if DATE.match(shape) or CLOCK.match(shape):
        return "time", ""
    if (unit := unit_of(shape)) is not None and units.is_known(unit):
        return "number", unit
    return ("amount", unit) if unit and " " in shape else ("word", "")


@dataclass
class _Contents:
    """What a column has held so far."""

    rows: Counter[tuple[str, str]] = field(default_factory=Counter)
    numbers: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)

    def add(self, column: Column) -> "_Contents":
        if column.cells.dtype.kind in "mMc":
            self.rows["time" if column.cells.dtype.kind == "M" else "number", ""] += int(
                (~column.missing).sum()
            )
            return self
        for text, count in zip(map(tidy, column.texts), np.bincount(column.coded[1]).tolist(), strict=False):
            if not is_gap(text):
                self.rows[kind := _kind_of(text[:200].translate(SHAPE))] += count
                if len(seen := self.numbers if kind[0] == "number" else self.words) < 1000:
                    seen.add(text)
        return self

    def units(self, kind: str = "") -> Counter[str]:
        if kind:
            return Counter({unit: count for (its, unit), count in self.rows.items() if its == kind})
        return self.units("number") or (amounts if len(amounts := self.units("amount")) == 1 else Counter())

    @property
    def are_times(self) -> bool:
        return 2 * self.rows["time", ""] > self.rows.total()

    @property
    def are_words(self) -> bool:
        return not self.are_times and 2 * self.units().total() < self.rows.total()


class Roles:
    """A column stays `open` while later rows may still show what it is."""

    def __init__(self, context: Context, header: Header, config: FilesConfig) -> None:
        self.names = header.names
        self.series: int | None = None
        self.labels: list[int] = []
        self.channels: dict[int, tuple[str, ...]] = {}  # The units that each is read in.
        self.open: dict[int, _Contents] = {}
        self.sample = Sample()
        self._context, self._time = context, header.time
        for key, named in (("ignore", config.ignore), ("labels", config.labels)):
            for absent in [one for one in named if not any(is_called(name, one) for name in self.names)][:1]:
                advice = f"check files.{key}, and write several as [a,b]"
                _log.warning("%r has no column %r; %s", context.title, absent, advice)
        labels, left_out = next((_EXPORTS[key] for key in _EXPORTS if {*key} <= {*self.names}), ((), ()))
        for column, name in enumerate(self.names):
            if column in header.stamp or is_called(name, *config.ignore):
                continue
            if name and name == self.names[header.time] and column > header.time:
                raise context.error(f"two columns are called {name!r}; give each its own file, or join them")
            if is_called(name, *config.labels, *labels):
                self.labels.append(column)
            elif word(name) == "series" and self.series is None:
                self.series = column
            elif not (name in left_out or _NEVER_READ.fullmatch(word(name))) and (
                name or column < header.time
            ):
                self.open[column] = _Contents()

    @property
    def keys(self) -> list[int]:
        """The columns that tell one series from another."""
        return self.labels + ([] if self.series is None else [self.series])

    def study(self, block: Block, times: Callable[[], Integers]) -> None:
        if not self.open or not (rows := np.flatnonzero((moments := times()) != NO_TIME)).size:
            return
        columns = block.columns if rows.size == moments.size else [column[rows] for column in block.columns]
        for place, contents in list(self.open.items()):
            column = columns[place]
            if not contents.rows.total():
                first = _Contents().add(column[:_FIRST_ROWS])
                if not first.rows.total():
                    first.add(column)
                if first.are_times:
                    self._check_clock(place, columns)
                if first.rows.total() and self._decide(place, first, column, np.ptp(moments[rows]) == 0):
                    del self.open[place]
                    continue
            if len(contents.words) < 1000:
                contents.add(column)
            if len(contents.numbers) > max(_MANY_NUMBERS, len(contents.words)) and self._may_measure(place):
                self._add_channel(place, self.open.pop(place))
        if texts := [place for place, contents in self.open.items() if contents.rows.total()]:
            hashes = {place: _hashes(columns[place]) for place in (*self.keys, *texts)}
            self.sample.add(moments[rows], hashes)
        if self.channels:
            self.settle(is_final=False)

    def _check_clock(self, place: int, columns: list[Column]) -> None:
        """Of tables side by side, the second must not get the times of the first."""
        own, first = (word(self.names[each]).rstrip("0123456789") for each in (place, self._time))
        is_beside = self._time + 1 < place < len(self.names) - 1 and (
            own == first or not self.names[place - 1]
        )
        if is_beside and columns[place].head(_FIRST_ROWS) != columns[self._time].head(_FIRST_ROWS):
            raise self._context.error(
                f"{self.names[place]!r} seems to begin a second table with its own times; put that below the "
                f"first or in another file, or else name this column in {self._context.setting('ignore')}"
            )

    def _decide(self, place: int, first: _Contents, column: Column, is_one_moment: bool) -> bool:
        """By the heading and the first cells. Words need a longer look."""
        name, is_text = self.names[place], first.are_words or column.holds_names
        if word(name) == "value":
            self._add_channel(place, first)
        elif first.are_times or (word(name) == "label" and not first.are_words):
            pass
        elif _ROW_NUMBER.fullmatch(name) and self._numbers_rows(name, column, is_text, is_one_moment):
            return word(name) != "id"  # Later rows may repeat it.
        elif (
            first.are_words and (_STATE.fullmatch(word(name)) or not column.holds_names) and not _names(name)
        ):
            return False
        elif is_text or _IDENTIFIER.fullmatch(name):
            self.labels.append(place)
        else:
            self._add_channel(place, first)
        return True

    def _numbers_rows(self, name: str, column: Column, is_text: bool, is_one_moment: bool) -> bool:
        """A column called id or index may also name a device, or hold a measurement."""
        if not name or self._context.is_stream or (is_one_moment and word(name) == "id"):
            return not is_text and word(name) != "id"
        whole = np.array([bool(text.strip()) and "." not in text for text in column.texts])
        return bool(whole.sum() > 0.9 * whole[column.coded[1]].sum())

    def _may_measure(self, place: int) -> bool:
        return word(self.names[place]) not in ("label", "id")

    def _add_channel(self, place: int, contents: _Contents) -> None:
        # A series that goes on in the next file must stay in the same unit.
        name, known = self.names[place], self._context.units
        seen = [*known.get(name, ()), *(unit for unit, _ in contents.units().most_common())]
        known[name] = units.references(seen)
        self.channels = dict(sorted({**self.channels, place: known[name]}.items()))

    def settle(self, is_final: bool) -> None:
        """Gives columns of words their roles. A state is left out unless it tells rows apart."""
        texts = {place: contents for place, contents in self.open.items() if contents.rows.total()}
        if not self.channels:
            numbers = {place: texts[place].units().total() for place in filter(self._may_measure, texts)}
            if not any(numbers.values()):
                return
            self._add_channel(best := max(numbers, key=numbers.__getitem__), texts.pop(best))
            del self.open[best]
        states = [
            place
            for place in texts
            if _STATE.fullmatch(word(self.names[place])) or not self._may_measure(place)
        ]
        for place in sorted(texts.keys() - states):
            words, numbers_seen = len(texts[place].words), len(texts[place].numbers)
            is_label = words > _FEW_WORDS or self._tells_apart(place, self.keys)
            if is_final and not is_label and numbers_seen > _FEW_WORDS:
                self._add_channel(place, self.open.pop(place))
            elif is_final or is_label:
                self.labels.append(place)
                del self.open[place]
        keys = [*self.keys, *(place for place in texts if place in self.open and place not in states)]
        while shares := {place: share for place in states if (share := self._tells_apart(place, keys))}:
            states.remove(best := max(shares, key=shares.__getitem__))
            self.labels.append(best)
            keys.append(best)
            del self.open[best]

    def _tells_apart(self, place: int, keys: list[int]) -> float:
        name, words = word(self.names[place]), self.open[place].words
        if not {place, *keys} <= self.sample.columns.keys():
            return 0
        if name != "id" and not np.ptp(self.sample.columns[place]):
            return 0
        if name == "id":
            return float(len(np.unique(self.sample.columns[place])) < 0.9 * len(self.sample.times))
        if name == "label" and any(map(_ANSWER.fullmatch, words)):
            return 0
        if (share := self.sample.parts_moments(keys, place)) >= _SHARE_OF_A_LABEL:
            return share
        return _SHARE_OF_A_LABEL * (name == "label" and self.sample.alternates(keys, place))


def _names(heading: str) -> bool:
    return is_label_field(heading) or heading.lower() in METRIC_KEYS or bool(_IDENTIFIER.fullmatch(heading))


def _hashes(column: Column) -> Integers:
    return np.array([hash(tidy(text)) for text in column.texts], np.int64)[column.coded[1]]

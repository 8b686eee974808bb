"""The times in which a series neither alerts nor learns: its rules' maintenance, and silences."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from hashlib import blake2b

import numpy as np
from msgspec.structs import replace

from streamdetect.config.base import parse_duration
from streamdetect.config.rules import Maintenance
from streamdetect.detector.jit import Records
from streamdetect.detector.rows import NEVER
from streamdetect.detector.table import grow
from streamdetect.engine.calendar import maintenance_left
from streamdetect.engine.rulebook import Rulebook
from streamdetect.engine.selector import Selector
from streamdetect.engine.series_index import SeriesIndex
from streamdetect.types.answers import Silence
from streamdetect.types.errors import UsageError
from streamdetect.types.times import HOUR, to_micros

_SPAN = np.dtype([("first", "i8"), ("last", "i8"), ("known", "?"), ("covered", "?"), ("begun", "?")])
_NONE = NEVER, -NEVER


def new_silence(matcher: str, start: datetime, duration: timedelta | str, comment: str = "") -> Silence:
    try:
        end = start + parse_duration(duration)
    except (ValueError, OverflowError) as error:
        raise UsageError(str(error)) from None
    if end <= start:
        raise UsageError("a silence must last for some time, such as 2h")
    matcher = Selector(matcher).text
    name = f"{matcher} {to_micros(start)} {to_micros(end)}".encode(errors="replace")
    return Silence(blake2b(name, digest_size=8).hexdigest(), matcher, start, end, comment)


class Muting:
    """A silence, and the span of timestamps that it mutes in each series.

    One that goes `by_arrival` mutes the points that arrive while it is on, whatever their clocks say, and
    so finds out its spans.
    """

    def __init__(self, silence: Silence, by_arrival: bool, index: SeriesIndex) -> None:
        self.silence, self.by_arrival = replace(silence, spans={}), by_arrival
        self.start, self.end = to_micros(silence.start), to_micros(silence.end)
        self._selector, self._index = Selector(silence.matcher), index
        self._by_series, self._by_slot = dict(silence.spans), np.zeros(0, _SPAN)

    def spans(self, slots: Records) -> Records:
        """All, by slot. Those of `slots` are filled in."""
        grow(self._by_slot, self._index.timings.records.size)
        whole = _NONE if self.by_arrival else (self.start, self.end - 1)
        if (new := slots[~self._by_slot["known"][slots]]).size:
            self._by_slot[new] = *_NONE, True, False, False
            for slot in set(new.tolist()):
                if self._selector.covers(source := self._index.identity[slot]):
                    self._by_slot[slot] = *self._by_series.get(source.series, whole), True, True, False
        return self._by_slot

    def covers(self, slot: int) -> bool:
        return bool(self.spans(np.array([slot]))["covered"][slot])

    def note(self, rows: Records, arrived: int) -> None:
        spans = self.spans(rows["series"])
        own = spans["covered"][rows["series"]]
        slots, times = rows["series"][own], (rows["time"] - rows["skew"])[own]
        if arrived >= self.end:  # Its clock may have been set back.
            np.minimum.at(spans["last"], slots, times - 1)
        elif arrived >= self.start:
            np.minimum.at(spans["first"], slots, times)
            np.maximum.at(spans["last"], slots, times)

    def forget(self, slot: int) -> None:
        if slot < self._by_slot.size:
            self._keep([slot])
            self._by_slot[slot] = 0

    def with_spans(self) -> Silence:
        self._keep(np.flatnonzero(self._by_slot["covered"]).tolist())
        return replace(self.silence, spans=dict(sorted(self._by_series.items())))

    def _keep(self, slots: list[int]) -> None:
        for slot in slots if self.by_arrival else ():
            first, last, _, covered, _ = self._by_slot[slot].item()
            if covered and first < NEVER:
                self._by_series[self._index.identity[slot].series] = first, last


class Windows:
    def __init__(self, rulebook: Rulebook, index: SeriesIndex, zone: str) -> None:
        self.silences: dict[str, Muting] = {}
        self.arrived = -NEVER  # When the present rows did.
        self.begun: list[tuple[int, int, int]] = []  # The origin, series and time of a span's first row.
        self._rulebook, self._index, self._zone = rulebook, index, zone
        self._calendars: dict[tuple[int, ...], int] = {}  # Rules whose maintenance some series has, from 1.
        self._maintenance: list[tuple[Maintenance, ...]] = [()]
        self._calendar_of = np.zeros(0, np.int32)  # By slot; 0 until it is known.

    def add(self, silence: Silence, by_arrival: bool) -> None:
        if old := self.silences.get(silence.id):
            silence = replace(old.with_spans(), end=silence.end)
        self.silences[silence.id] = Muting(silence, by_arrival, self._index)

    def advance(self, now: int) -> None:
        """A silence is kept a while after its end, for buckets and timeouts that began in it."""
        self.arrived = now
        self.silences = {
            id: each for id, each in self.silences.items() if not each.by_arrival or now < each.end + HOUR
        }

    def forget(self, slot: int) -> None:
        self._calendar_of[slot : slot + 1] = 0
        for muting in self.silences.values():
            muting.forget(slot)

    def note(self, rows: Records) -> None:
        """Call with the rows as they came, before buckets are made of them."""
        for muting in self.silences.values():
            if muting.by_arrival:
                muting.note(rows, self.arrived)

    def in_maintenance(self, rows: Records) -> Records:
        slots, times, muted = rows["series"], rows["time"] - rows["skew"], np.zeros(rows.size, bool)
        if self._rulebook.has_maintenance:
            calendars = self._calendars_of(slots)
            for number in np.unique(calendars).tolist():
                if windows := self._maintenance[number]:
                    own = calendars == number
                    muted[own] = maintenance_left(windows, times[own], self._zone) > 0
        return muted

    def silenced(self, rows: Records) -> Records:
        slots, times, muted = rows["series"], rows["time"] - rows["skew"], np.zeros(rows.size, bool)
        intervals = self._rulebook.policies["interval"][self._index.timings.records["rule"][slots]]
        ends = times + np.maximum(intervals - 1, 0)
        for muting in self.silences.values():
            spans = muting.spans(slots)
            inside = (ends >= spans["first"][slots]) & (times <= spans["last"][slots])
            muted |= inside
            if (new := rows[inside & ~spans["begun"][slots]]).size:
                firsts = new[np.unique(new["series"], return_index=True)[1]]
                spans["begun"][firsts["series"]] = True
                self.begun += firsts[["origin", "series", "decided"]].tolist()
        return muted

    def maintenance_left(self, slot: int, time: int) -> int:
        if not self._rulebook.has_maintenance:
            return 0
        number = self._calendars_of(np.array([slot]))[0]
        windows = self._maintenance[number]
        return int(maintenance_left(windows, np.array([time]), self._zone)[0]) if windows else 0

    def on(self, slot: int, time: int) -> Iterator[Muting]:
        """The silences of a series that are on at this time, or by arrival have begun since."""
        for each in self.silences.values():
            has_begun = each.start <= (max(time, self.arrived) if each.by_arrival else time)
            if has_begun and time < each.end and each.covers(slot):
                yield each

    def due(self, slot: int, due: int, timeout: int, silences: bool) -> int:
        """When a timeout ends, if a series gets all of it again after a window in which it would."""
        for _ in range(16):  # Bounded, as windows may cover all time.
            if due >= NEVER:
                break
            ends = [each.end - due for each in self.on(slot, due)] if silences else []
            if not (left := max([self.maintenance_left(slot, due), *ends])):
                return due
            due += left + timeout
        return NEVER

    def _calendars_of(self, slots: Records) -> Records:
        grow(self._calendar_of, self._index.timings.records.size)
        for slot in set(slots[self._calendar_of[slots] == 0].tolist()):
            numbers = self._rulebook.maintenance_of(self._index.identity[slot])
            if numbers not in self._calendars:
                self._calendars[numbers] = len(self._maintenance)
                rules = self._rulebook.rules
                self._maintenance.append(tuple(each for n in numbers for each in rules[n].maintenance))
            self._calendar_of[slot] = self._calendars[numbers]
        return self._calendar_of[slots]

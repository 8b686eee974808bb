"""How far each channel strayed in a series' latest events. A message has only the most surprising point."""

import math
from collections.abc import Iterable

import msgspec
import numpy as np
from msgspec.structs import replace

from streamdetect.detector.constants import STAY
from streamdetect.detector.jit import Records
from streamdetect.engine.feedback.likeness import distance, is_zero
from streamdetect.engine.series_index import SeriesIndex
from streamdetect.types.answers import Deviation
from streamdetect.types.events import Event
from streamdetect.types.points import Source

_EVENTS = 6  # Of a series. For an older one, its last message must do.


class History(msgspec.Struct):
    # By series, the oldest event first. An event's first deviation has its times.
    events: dict[str, list[list[Deviation]]] = {}

    def find(self, series: str, event: str | None) -> list[Deviation]:
        """Copies."""
        for own in self.events.get(series, ()):
            if (whole := own[0]).event == event:
                shared = {name: getattr(whole, name) for name in ("start", "lasted", "ongoing", "score")}
                return [replace(each, **shared) for each in own]
        return []

    def note_messages(self, events: Iterable[Event]) -> None:
        begun: set[str] = set()
        for event in events:
            known, told = self.events.setdefault(event.series, []), Deviation.of(event)
            if event.series not in begun:  # Not later, as the rows of this batch are still to come.
                begun.add(event.series)
                del known[:-_EVENTS]
            if whole := next((own[0] for own in reversed(known) if own[0].event == event.id), None):
                whole.ongoing, whole.score = told.ongoing, told.score
                whole.lasted = told.lasted if event.kind == "no_data" else whole.lasted
                whole.pattern |= told.pattern and told.channel == whole.channel
            else:
                known.append([told])

    def note_rows(self, index: SeriesIndex, rows: Records, verdicts: Records, outcomes: Records) -> None:
        """Call after `note_messages` for the same rows."""
        points = np.cumsum(rows["first"]) - 1
        own = np.flatnonzero(outcomes["open"][points])
        surprised = verdicts["surprise"][own] > STAY * outcomes["threshold"][points[own]]
        leads = (outcomes["lead"][points[own]] == own) & (outcomes["surprise"] > STAY)[points[own]]
        own = own[(surprised | leads | verdicts["away"][own]) & ~np.isnan(verdicts["expected"][own])]
        times = (rows["time"][own] - rows["skew"][own]).tolist()
        columns = [rows[name][own].tolist() for name in ("channel", "value")]
        columns += [verdicts[name][own].tolist() for name in ("expected", "time_left", "adopted")]
        latest: dict[int, tuple[float, Deviation | None, Deviation | None]] = {}
        for time, channel, value, expected, time_left, adopted in zip(times, *columns, strict=True):
            until, whole, found = latest.get(channel) or (time, None, None)
            if time >= until:
                latest[channel] = until, whole, found = self._at(index.source_of[channel], time, expected)
            if whole is None or found is None:
                continue
            if (size := distance(value, expected, found.usual)) > found.up:
                found.up = size
            elif -size > found.down:
                found.down = -size
            if time - whole.start > whole.lasted:
                whole.lasted = time - whole.start
            found.learned |= adopted
            found.zeros = (found.zeros or 0) + is_zero(value, found.usual)
            if time_left:
                found.time_left = min(found.time_left or time_left, time_left)

    def _at(
        self, source: Source, time: int, usual: float
    ) -> tuple[float, Deviation | None, Deviation | None]:
        """When the next event starts, and the first deviation and this channel's in the one at `time`."""
        until = math.inf
        for event in reversed(self.events.get(source.series, ())):
            if (whole := event[0]).kind != "anomaly":
                continue
            if whole.start > time:
                until = min(until, whole.start)
                continue
            found = next((each for each in event if each.channel == source.channel), None)
            if not found:
                event.append(found := Deviation(whole.series, source.channel, event=whole.event, usual=usual))
            return until, whole, found
        return until, None, None

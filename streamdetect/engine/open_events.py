"""The open events, and the messages that open, update and close them."""

import math
from collections.abc import Iterator
from typing import Any

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from streamdetect.detector import tracker
from streamdetect.detector.jit import Record
from streamdetect.engine import why
from streamdetect.engine.preprocessing.extremes import expand
from streamdetect.engine.wording import summarise
from streamdetect.types.events import Blame, Direction, Event, EventKind, Reason, event_id
from streamdetect.types.points import Source
from streamdetect.types.times import EARLIEST, to_datetime

DIRECTIONS: dict[int, Direction] = {1: "up", -1: "down", 0: "pattern"}
KINDS: tuple[EventKind, ...] = ("anomaly", "no_data")


def to_score(surprise: Any) -> Any:
    """From 0 to 1, with 0.5 at a series' own threshold."""
    return 1 - 2.0**-surprise


def to_surprise(score: float) -> float:
    return -math.log2(1 - min(score, 0.9999))


class OpenEvents:
    def __init__(self) -> None:
        self.latest: dict[tuple[str, EventKind], Event] = {}  # The last message of each.
        self.opened: dict[str, int] = {}  # By series, the latest time at which an anomaly has.

    def record(self, event: Event) -> Event:
        if event.type == "closed":
            del self.latest[event.series, event.kind]
        else:
            self.latest[event.series, event.kind] = event
        return event

    def anomaly(
        self,
        source: Source,
        change: Record,
        row: Record,
        sent: int,
        scorer: str,
        channels: list[Blame] | UnsetType,
    ) -> Event:
        """`sent` is the timestamp of the point that gave the row. A late point's is before the row's own."""
        peak, time = change["peak"], to_datetime(int(row["decided"]))
        last = self.latest.get((source.series, "anomaly"))
        closing = change["what"] in (tracker.RECOVERED, tracker.NEW_NORMAL)
        skew, time = int(row["skew"]), max(time, last.time) if last else time
        # If the series' clock was set during the event, its ends may be on another.
        start = last.start if last else to_datetime(max(min(int(change["start"]) - skew, sent), EARLIEST))
        start = min(start, time)
        end = max(to_datetime(max(int(change["end"]) - skew, EARLIEST)), start)
        end = start if change["end"] == change["start"] else end
        event = Event(
            id=last.id if last else self._new_id(source.series, min(int(row["time"]) - skew, sent), skew),
            revision=last.revision + 1 if last else 1,
            type="closed" if closing else "updated" if last else "opened",
            kind="anomaly",
            series=source.series,
            name=source.name,
            labels=dict(source.labels),
            time=time,
            start=start,
            end=end if closing else None,
            score=round(float(to_score(peak["surprise"])), 4),
            severity="critical" if change["critical"] else "warning",
            direction=DIRECTIONS[int(peak["side"])],
            scorer=last.scorer if last else scorer,
            value=expand(float(peak["value"])),
            expected=expand(float(peak["expected"])),
            lower=expand(float(peak["lower"])),
            upper=expand(float(peak["upper"])),
            reason=("new_normal" if change["what"] == tracker.NEW_NORMAL else "recovered")
            if closing
            else None,
            summary="",
            why=why.of_peak(peak) or (last.why if last else []),  # A peak that was recovered has no causes.
            channels=channels,
        )
        ahead = (float(peak["limit"]), int(peak["time_left"])) if peak["time_left"] else None
        return self.record(replace(event, summary=summarise(event, bool(peak["rate"]), ahead)))

    def _new_id(self, series: str, time: int, skew: int) -> str:
        """A clock that was set back passes times again at which events may have opened."""
        latest = self.opened.get(series, EARLIEST - 1)
        self.opened[series] = max(latest, time)
        return event_id(f"{series} {skew}" if skew and time <= latest else series, "anomaly", time)

    def no_data(self, source: Source, newest: int, heard: int, time: int, step: int) -> Event:
        """`step` is 0 for a series that has no regular one."""
        event = Event(
            id=event_id(source.series, "no_data", newest),
            revision=1,
            type="opened",
            kind="no_data",
            series=source.series,
            name=source.name,
            labels=dict(source.labels),
            time=to_datetime(time),
            start=to_datetime(heard),
            score=1.0,
            severity="warning",
            summary="",
            why=why.of_no_data(time - heard, step),
            channels=UNSET,
        )
        return self.record(replace(event, summary=summarise(event)))

    def end_no_data(self, series: str, time: int) -> Iterator[Event]:
        if last := self.latest.get((series, "no_data")):
            event = last.closed("recovered", to_datetime(time))
            yield self.record(replace(event, summary=summarise(event)))

    def cut_short(self, series: str, newest: int, time: int) -> Iterator[Event]:
        """Close the anomaly of a series that has fallen silent since `newest`."""
        if last := self.latest.get((series, "anomaly")):
            event = last.closed("expired", to_datetime(time))
            end, summary = max(to_datetime(newest), last.start), f"Closed (fell silent): {last.summary}"
            yield self.record(replace(event, end=end, summary=summary))

    def close(self, series: str, kind: EventKind, reason: Reason, time: int) -> Iterator[Event]:
        if last := self.latest.get((series, kind)):
            yield self.record(last.closed(reason, to_datetime(time)))

    def close_all(self, series: str, reason: Reason, time: int) -> Iterator[Event]:
        for kind in KINDS:
            yield from self.close(series, kind, reason, time)

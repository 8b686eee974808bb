"""The page's JSON. Every answer is bounded, however many series and events there are."""

import heapq
import time
from collections import defaultdict
from itertools import chain
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from streamdetect.outputs.commands import commands
from streamdetect.outputs.metrics import Metrics
from streamdetect.outputs.page import answers, incidents, reasons
from streamdetect.outputs.page.health import Health
from streamdetect.outputs.page.paced import Paced
from streamdetect.outputs.page.search import Search, named_channel
from streamdetect.outputs.page.shapes import (
    Chart,
    Entry,
    IncidentDetail,
    Mark,
    Overview,
    Table,
    Verdict,
    chart,
    mark,
)
from streamdetect.outputs.status import StateReader, Status
from streamdetect.types.events import Event
from streamdetect.types.points import CURVES

_MOST_EVENTS = 100
_FEW_POINTS = 200


class Found(Struct):
    total: int
    entries: list[Entry]
    is_complete: bool  # Not while this instance is yet to load its series.


class Detail(Struct):
    verdict: Verdict
    channels: list[str]
    channel: str
    chart: Chart
    marks: list[Mark]


class _Open(NamedTuple):
    """The open events, arranged for looking up."""

    anomalies: dict[str, Event]
    no_data: dict[str, Event]
    worst: list[Event]
    critical: int

    def of(self, series: str) -> list[Event]:
        """The one that matters most comes last."""
        return [events[series] for events in (self.anomalies, self.no_data) if series in events]


class Live:
    def __init__(self, state_reader: StateReader, metrics: Metrics) -> None:
        self._state_reader, self._health = state_reader, Health(metrics)
        self._search = Search(state_reader)
        self._open, self._matches = Paced(self._arrange), Paced(self._match)

    def overview(self) -> Overview:
        status, opened = self._state_reader.status, self._open()
        total = len(opened.anomalies) + len(opened.no_data)
        recent = heapq.nlargest(_MOST_EVENTS, status.recent_events, key=lambda event: event.time)
        drawable = (each.series for each in chain(opened.worst, (e for e in recent if e.kind == "anomaly")))
        quiet = "Nothing is alerting" + " outside the silences" * bool(status.silences)
        quiet = "An incident is open, but no event" if status.open_incidents else quiet
        anything = (series for series in self._matches()[1])
        return Overview(
            badge=status.condition,
            tone="good" if status.ready else "warning" if status.alive else "critical",
            subtitle=f"reading {', '.join(status.inputs)}" if status.inputs else "",
            tiles=self._health.tiles(status, total, opened.critical),
            tables=[
                _table("Open events", total, self._current(opened.worst), quiet, status),
                _table(
                    "Recently closed",
                    len(status.recent_events),
                    list(map(mark, recent)),
                    "None has closed lately",
                    status,
                ),
            ],
            notices=list(self._health.notices(status)),
            featured=next(drawable, next(anything, None)),
            nothing="Series appear here as their first points arrive on the input topic."
            if status.ready
            else reasons.not_known(status).sentence,
            incidents=incidents.listed(status, bool(total)),
            answers=answers.listed(status, self._state_reader.config),
        )

    def incident(self, wanted: str) -> IncidentDetail:
        return incidents.detail(self._state_reader, wanted, self._marks_of)

    def search(self, query: str) -> Found:
        total, ids = self._matches(query.strip())
        status, config = self._state_reader.status, self._state_reader.config
        opened, latest, entries = self._open(), self._latest(ids), []
        for series in ids:
            if facts := self._state_reader.facts(series):
                verdict = reasons.known(facts, opened.of(series), latest[series], status, config)
                channel = named_channel(query, facts.channels)
                value = next((each.value for each in latest[series] if each.channel == (channel or "")), None)
                is_stale = (
                    verdict.state in ("no data", "silent", "silenced", "not known yet")
                    or facts.in_maintenance
                )
                entries.append(
                    Entry(series, verdict.state, verdict.tone, None if is_stale else value, channel)
                )
        return Found(total, entries, status.ready)

    def series(self, series: str, channel: str | None) -> Detail:
        state_reader = self._state_reader
        status, config, facts = state_reader.status, state_reader.config, state_reader.facts(series)
        marks = self._marks_of(series)
        if facts:
            opened = [event for event in self._events_of(series) if not event.end]
            verdict = reasons.known(facts, opened, self._latest([series])[series], status, config)
            verdict.notes = list(reasons.notes(facts))
        else:
            verdict = reasons.unknown(state_reader.partition_of(series), status, config)
        channels = list(facts.channels) if facts else []
        wishes = (channel, *(name for each in reversed(marks) for name in each.channels), *channels)
        shown = next((wish for wish in wishes if wish is not None and wish in channels), "")
        recent = state_reader.recent_points(series, shown)
        if facts and 0 < len(recent.time) < min(facts.points, _FEW_POINTS):
            verdict.notes.insert(0, "Only its newest points were kept. The chart grows while you look at it.")
        curves = {name: getattr(recent, name) for name in CURVES}
        return Detail(verdict, channels, shown, chart(recent.time, curves), marks)

    def _events_of(self, series: str) -> list[Event]:
        """Closed ones by time, and then the open ones."""
        closed = {each.id: each for each in self._state_reader.status.recent_events if each.series == series}
        opened = [event for event in self._open().of(series) if event.id not in closed]
        return sorted(closed.values(), key=lambda each: each.start) + opened

    def _marks_of(self, series: str) -> list[Mark]:
        config = self._state_reader.config
        return [replace(mark(each), commands=commands(each, config)) for each in self._events_of(series)]

    def _current(self, opened: list[Event]) -> list[Mark]:
        """With what has happened since their last messages."""
        latest, marks = self._latest([event.series for event in opened]), []
        for event in opened:
            if event.kind == "no_data":
                marks.append(mark(event, time.time_ns() // 1000 if self._state_reader.status.ready else 0))
            elif reading := reasons.reading_of(event, latest[event.series]):
                marks.append(mark(event, reading.time))
                marks[-1].summary += f"; latest value {reasons.figure(reading.value, event)}"
            else:
                marks.append(mark(event))
        return marks

    def _latest(self, ids: list[str]) -> defaultdict[str, list[reasons.Reading]]:
        scores, found = self._state_reader.latest(ids), defaultdict(list)
        columns = (getattr(scores, name).tolist() for name in ("time", *CURVES))
        for series, *reading in zip(scores.series, scores.channel, *columns, strict=True):
            found[series].append(reasons.Reading(*reading))
        return found

    def _arrange(self, _: str) -> _Open:
        events = self._state_reader.status.open_events
        anomalies = {event.series: event for event in events if event.kind == "anomaly"}
        no_data = {event.series: event for event in events if event.kind != "anomaly"}
        critical = [event for event in events if event.severity == "critical"]
        warnings = [event for event in anomalies.values() if event.severity != "critical"]
        worst: list[Event] = []
        for group in (critical, warnings, [e for e in no_data.values() if e.severity != "critical"]):
            worst += _newest(group, _MOST_EVENTS - len(worst))
        return _Open(anomalies, no_data, worst, len(critical))

    def _match(self, query: str) -> tuple[int, list[str]]:
        opened = self._open()
        return self._search.find(query, (opened.anomalies, opened.no_data))


def _newest(events: list[Event], most: int) -> list[Event]:
    # Reversed, because they mostly come oldest first, which would be the heap's slowest case.
    return heapq.nlargest(most, reversed(events), key=lambda event: event.start)


def _table(title: str, total: int, marks: list[Mark], none: str, status: Status) -> Table:
    if not status.ready:
        return Table(title, total or None, marks, "Not known yet.")
    is_all = len(status.partitions) == status.of_partitions
    return Table(title, total, marks, f"{none}." if is_all else f"{none} on this instance.")

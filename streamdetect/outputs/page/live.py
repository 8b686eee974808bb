"""The page's JSON. Every answer is bounded, however many series and events there are."""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from msgspec import Struct

from streamdetect.outputs.metrics import Metrics
from streamdetect.outputs.page import incidents, reasons
from streamdetect.outputs.page.health import Health
from streamdetect.outputs.page.paced import Paced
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
from streamdetect.outputs.status import StateReader
from streamdetect.types.events import Event
from streamdetect.types.points import CURVES

_MOST_EVENTS = 100
_MOST_SERIES = 100
_MOST_WORDS = 8
_FEW_POINTS = 200
_WORD = re.compile(r"[^\s{},]+")  # So labels may be typed in any order, and some left out.

_WHOLE_LABEL = re.compile(r'.+=".*"')


class Found(Struct):
    total: int
    entries: list[Entry]


class Detail(Struct):
    verdict: Verdict
    channels: list[str]
    channel: str
    chart: Chart
    marks: list[Mark]


class _Open(NamedTuple):
    """The open events, arranged for looking up."""

    anomalies: dict[str, Event]
    silences: dict[str, Event]
    worst: list[Event]
    critical: int

    def of(self, series: str) -> list[Event]:
        """The one that matters most comes last."""
        return [events[series] for events in (self.anomalies, self.silences) if series in events]


class Live:
    def __init__(self, state_reader: StateReader, metrics: Metrics) -> None:
        self._state_reader, self._health = state_reader, Health(metrics)
        self._open, self._matches = Paced(self._arrange), Paced(self._match)

    def overview(self) -> Overview:
        status, opened = self._state_reader.status, self._open()
        total = len(opened.anomalies) + len(opened.silences)
        recent = heapq.nlargest(_MOST_EVENTS, status.recent_events, key=lambda event: event.time)
        drawable = (each.series for each in chain(opened.worst, (e for e in recent if e.kind == "anomaly")))
        nothing = "Nothing is alerting." if status.ready else "Not known yet."
        anything = (series for series in self._matches()[1])
        return Overview(
            badge=status.condition,
            tone="good" if status.ready else "warning" if status.alive else "critical",
            subtitle=f"reading {', '.join(status.inputs)}" if status.inputs else "",
            tiles=self._health.tiles(status, total, opened.critical),
            tables=[
                Table("Open events", total, _marks(opened.worst), nothing),
                Table(
                    "Recently closed", len(status.recent_events), _marks(recent), "None has closed lately."
                ),
            ],
            notices=list(self._health.notices(status)),
            featured=next(drawable, next(anything, None)),
            incidents=incidents.listed(status, bool(opened.anomalies)),
        )

    def incident(self, wanted: str) -> IncidentDetail:
        return incidents.detail(self._state_reader, wanted, self._marks_of)

    def search(self, query: str) -> Found:
        total, ids = self._matches(query.strip())
        state_reader, opened, latest, entries = self._state_reader, self._open(), self._latest(ids), []
        for series in ids:
            if facts := state_reader.facts(series):
                verdict = reasons.known(facts, _marks(opened.of(series)), latest[series], state_reader.config)
                value = next((each.value for each in latest[series] if not each.channel), None)
                is_stale = verdict.state in ("no data", "silent")
                entries.append(Entry(series, verdict.state, verdict.tone, None if is_stale else value))
        return Found(total, entries)

    def series(self, series: str, channel: str | None) -> Detail:
        state_reader = self._state_reader
        status, config, facts = state_reader.status, state_reader.config, state_reader.facts(series)
        marks = self._marks_of(series)
        opened = [each for each in marks if each.end is None]
        if facts:
            verdict = reasons.known(facts, opened, self._latest([series])[series], config)
            verdict.notes = list(reasons.notes(facts))
        else:
            verdict = reasons.unknown(state_reader.partition_of(series), status, config)
        channels = list(facts.channels) if facts else []
        wishes = (channel, *(each.channel for each in reversed(marks)), *channels)
        shown = next((wish for wish in wishes if wish is not None and wish in channels), "")
        recent = state_reader.recent_points(series, shown)
        if facts and 0 < len(recent.time) < min(facts.points, _FEW_POINTS):
            verdict.notes.insert(0, "Only its newest points were kept. The chart grows while you look at it.")
        curves = {name: getattr(recent, name) for name in CURVES}
        return Detail(verdict, channels, shown, chart(recent.time, curves), marks)

    def _marks_of(self, series: str) -> list[Mark]:
        """Closed events by time, and then the open ones."""
        closed = [event for event in self._state_reader.status.recent_events if event.series == series]
        ended = {event.id for event in closed}
        opened = _marks(event for event in self._open().of(series) if event.id not in ended)
        return sorted(_marks(closed), key=lambda each: each.start) + opened

    def _latest(self, ids: list[str]) -> defaultdict[str, list[reasons.Reading]]:
        scores, found = self._state_reader.latest(ids), defaultdict(list)
        columns = (getattr(scores, name).tolist() for name in CURVES)
        for series, *reading in zip(scores.series, scores.channel, *columns, strict=True):
            found[series].append(reasons.Reading(*reading))
        return found

    def _arrange(self, _: str) -> _Open:
        events = self._state_reader.status.open_events
        anomalies = {event.series: event for event in events if event.kind == "anomaly"}
        silences = {event.series: event for event in events if event.kind != "anomaly"}
        critical = [event for event in events if event.severity == "critical"]
        warnings = [event for event in anomalies.values() if event.severity != "critical"]
        worst: list[Event] = []
        for group in (critical, warnings, [e for e in silences.values() if e.severity != "critical"]):
            worst += _newest(group, _MOST_EVENTS - len(worst))
        return _Open(anomalies, silences, worst, len(critical))

    def _match(self, query: str) -> tuple[int, list[str]]:
        """How many ids hold all of the words, and the first: an exact match, anomalies, silences."""
        known, opened = self._state_reader.series(), self._open()
        ids = list(known)
        # Summaries name a series as "cpu on web-1".
        for word in _WORD.findall(query.casefold().replace(" on ", " ", 1))[:_MOST_WORDS]:
            quotes = "" if _WHOLE_LABEL.fullmatch(word) else '"'
            wanted = word.replace(quotes, "")
            # A loop in Python lets the scoring thread in, which one long call into C would not.
            ids = [series for series in ids if wanted in series.casefold().replace(quotes, "")]
        first = [query] * (query in known)
        for group in (opened.anomalies, opened.silences, known):
            if group and len(first) < _MOST_SERIES:
                first += heapq.nsmallest(_MOST_SERIES, (series for series in ids if series in group))
        return len(ids), list(dict.fromkeys(first))[:_MOST_SERIES]


def _newest(events: list[Event], most: int) -> list[Event]:
    # Reversed, because they mostly come oldest first, which would be the heap's slowest case.
    return heapq.nlargest(most, reversed(events), key=lambda event: event.start)


def _marks(events: Iterable[Event]) -> list[Mark]:
    return [mark(event) for event in events]

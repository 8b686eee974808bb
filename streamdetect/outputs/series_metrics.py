"""Metrics about single series, events and incidents, gathered at each scrape and kept under their caps."""

import heapq
import math
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import TypeVar

from prometheus_client import Metric
from prometheus_client.registry import Collector

from streamdetect.config.monitoring import MetricsConfig
from streamdetect.outputs.labels import clip, digest, export_labels, scope_text, snake_name
from streamdetect.outputs.status import StateReader, Status
from streamdetect.outputs.watchlist import Watchlist
from streamdetect.types.events import Event
from streamdetect.types.incidents import Incident
from streamdetect.types.points import CURVES

_MEANINGS = {
    "series_value": "The newest point of a series; of a counter, its rate.",
    "series_expected": "What was expected of that point.",
    "series_lower": "The lower edge of the band at that point.",
    "series_upper": "The upper edge of the band at that point.",
    "series_score": "How unusual that point is, from 0 to 1.",
    "series_threshold": "The score above which an event opens.",
    "event_info": "An open or recent event.",
    "event_score": "The highest score of an event.",
    "event_start_timestamp_seconds": "The first anomalous point of an event.",
    "event_end_timestamp_seconds": "The last anomalous point of a closed event.",
    "incident_info": "An open or recent incident, with its leading series.",
    "incident_series": "How many series an incident has.",
    "incident_start_timestamp_seconds": "When an incident began.",
    "incident_end_timestamp_seconds": "When a closed incident ended.",
    "export_left_out": "What metrics.max_series or metrics.max_events keeps out.",
}
_RESERVED = frozenset(
    {"key", "series", "metric", "channel", "channel_key", "event", "kind", "severity", "status", "summary"}
    | {"job", "instance", "le", "quantile"}  # Prometheus's own.
)
_MOST_LABELS = 30  # Of a series' own. Its `series` label tells it apart in any case.
_IDS_PER_CALL = 25  # Scoring waits for each call.

Sample = tuple[str, dict[str, str], float]

_Message = TypeVar("_Message", Event, Incident)


class _Closings:
    def __init__(self) -> None:
        self._seen_at: dict[str, float] | None = None

    def within(self, seconds: float, closings: Sequence[_Message], status: Status) -> list[_Message]:
        """Counted from when a closing was first seen, as a stream's clock can be far from ours."""
        now, seen = time.time(), self._seen_at
        seen_at = {
            each.id: min(now, each.time.timestamp()) if seen is None else seen.get(each.id, now)
            for each in closings
        }
        self._seen_at = seen_at if status.ready else None  # What a restore brings is not news.
        return [
            each for each in {each.id: each for each in closings}.values() if now - seen_at[each.id] < seconds
        ]


class SeriesCollector(Collector):
    def __init__(self, state_reader: StateReader) -> None:
        self._state_reader = state_reader
        self._lock = threading.Lock()  # Between scrapes only.
        self._watchlist = Watchlist(())
        self._shown: set[str] = set()
        self._recent_events, self._recent_incidents = _Closings(), _Closings()

    def collect(self) -> list[Metric]:
        families = {name: Metric(f"streamdetect_{name}", text, "gauge") for name, text in _MEANINGS.items()}
        with self._lock:
            for name, labels, number in self._samples(
                self._state_reader.status, self._state_reader.config.metrics
            ):
                if not math.isnan(number):
                    families[name].add_sample(families[name].name, labels, number)
        return list(families.values())

    def _samples(self, status: Status, config: MetricsConfig) -> Iterator[Sample]:
        seconds = config.recent.total_seconds()
        incidents = sorted(
            status.open_incidents, key=lambda i: (i.severity == "critical", i.start), reverse=True
        )
        incidents += reversed(self._recent_incidents.within(seconds, status.recent_incidents, status))
        for incident in incidents[: config.max_events]:
            yield from _about_incident(incident)
        yield "export_left_out", {"what": "incidents"}, max(0, len(incidents) - config.max_events)

        events = [*status.open_events, *self._recent_events.within(seconds, status.recent_events, status)]
        ranked = heapq.nsmallest(max(config.max_events, config.max_series), events, key=self._rank)
        self._shown = {event.id for event in ranked}
        for event in ranked[: config.max_events]:
            yield from _about_event(event)
        yield "export_left_out", {"what": "events"}, max(0, len(events) - config.max_events)

        if self._watchlist.patterns != config.watch:
            self._watchlist = Watchlist(config.watch)
        watched = self._watchlist.find(self._state_reader.series()) if config.watch else []
        # A silent series' newest point would draw a flat line, as if it still reported.
        silent = {event.series for event in status.open_events if event.kind == "no_data"}
        leading = [member.series for each in incidents if each.type != "closed" for member in each.top]
        alerting = chain(leading, (event.series for event in ranked if event.type != "closed"))
        urgent = islice(dict.fromkeys(alerting), -(-config.max_series // 2))
        closed = (each.top[0].series for each in incidents)
        others = (event.series for event in chain(ranked, events))
        wanted = dict.fromkeys(chain(urgent, watched, leading, closed, others))
        yield from self._about_series(
            [series for series in wanted if series not in silent], config.max_series
        )

    def _rank(self, event: Event) -> tuple[bool, bool, bool, bool, float]:
        """Among equals, those already shown stay: each newcomer costs Prometheus new time series.

        Silences do not, or those of retired series would keep out a host that has just died.
        """
        return (
            event.type == "closed",
            event.severity != "critical",
            event.kind != "anomaly",
            event.kind == "anomaly" and event.id not in self._shown,
            -event.start.timestamp(),
        )

    def _about_series(self, ids: list[str], most: int) -> Iterator[Sample]:
        known, room, done = self._state_reader.series(), most, 0
        # Series without points take no room, so the search has its own limit.
        for first in range(0, min(len(ids), 4 * most), _IDS_PER_CALL):
            if not room:
                break
            asked = ids[first : first + _IDS_PER_CALL]
            scores = self._state_reader.latest(asked)
            place = {series: number for number, series in enumerate(asked)}
            rows = [row for row, series in enumerate(scores.series) if series in known]
            rows.sort(key=lambda row: place[scores.series[row]])
            for row in rows[:room]:
                source = known[scores.series[row]]
                labels = _labels(scores.series[row], source.name, dict(source.labels))
                labels |= {"channel": clip(scores.channel[row]), "channel_key": digest(scores.channel[row])}
                for column in CURVES:
                    yield f"series_{column}", labels, float(getattr(scores, column)[row])
            done += place[scores.series[rows[room]]] if len(rows) > room else len(asked)
            room = max(0, room - len(rows))
        yield "export_left_out", {"what": "series"}, len(ids) - done


def _labels(series: str, name: str, own: Mapping[str, str]) -> dict[str, str]:
    kept = export_labels(dict(sorted(own.items())[:_MOST_LABELS]), _RESERVED, snake_name)
    return kept | {"key": digest(series), "series": clip(series), "metric": clip(name)}


def _about_incident(incident: Incident) -> Iterator[Sample]:
    which, lead = {"incident": incident.id}, incident.top[0].series
    facts = {
        "severity": incident.severity,
        "status": "closed" if incident.type == "closed" else "open",
        "scope": clip(scope_text(incident.scope)),
        "summary": clip(incident.summary),
    }
    yield "incident_info", which | facts | {"key": digest(lead), "series": clip(lead)}, 1
    yield "incident_series", which, incident.series_count
    yield "incident_start_timestamp_seconds", which, incident.start.timestamp()
    if incident.end:
        yield "incident_end_timestamp_seconds", which, incident.end.timestamp()


def _about_event(event: Event) -> Iterator[Sample]:
    which = {"event": event.id, "key": digest(event.series)}
    facts = {
        "kind": event.kind,
        "severity": event.severity,
        "status": "closed" if event.type == "closed" else "open",
        "summary": clip(event.summary),
    }
    yield "event_info", _labels(event.series, event.name, event.labels) | which | facts, 1
    yield "event_score", which, event.score
    yield "event_start_timestamp_seconds", which, event.start.timestamp()
    if event.end:
        yield "event_end_timestamp_seconds", which, event.end.timestamp()

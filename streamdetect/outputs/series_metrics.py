"""Metrics about single series and events, gathered at each scrape and kept under their caps."""

import heapq
import math
import threading
import time
from collections.abc import Iterator, Mapping
from itertools import chain

from prometheus_client import Metric
from prometheus_client.registry import Collector

from streamdetect.config.monitoring import MetricsConfig
from streamdetect.outputs.labels import clip, digest, export_labels, snake_name
from streamdetect.outputs.status import Lookout, Status
from streamdetect.outputs.watchlist import Watchlist
from streamdetect.types.events import Event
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
    "export_left_out": "Series or events that metrics.max_series or metrics.max_events keeps out.",
}
_RESERVED = frozenset(
    {"key", "series", "metric", "channel", "channel_key", "event", "kind", "severity", "status", "summary"}
    | {"job", "instance", "le", "quantile"}  # Prometheus's own.
)
_MOST_LABELS = 30  # Of a series' own. Its `series` label tells it apart in any case.
_IDS_PER_CALL = 25  # Scoring waits for each call.

Sample = tuple[str, dict[str, str], float]


class SeriesCollector(Collector):
    def __init__(self, lookout: Lookout) -> None:
        self._lookout = lookout
        self._lock = threading.Lock()  # Between scrapes only.
        self._watchlist = Watchlist(())
        self._shown: set[str] = set()
        self._closed_at: dict[str, float] | None = None

    def collect(self) -> list[Metric]:
        families = {name: Metric(f"streamdetect_{name}", text, "gauge") for name, text in _MEANINGS.items()}
        with self._lock:
            for name, labels, number in self._samples(self._lookout.status, self._lookout.config.metrics):
                if not math.isnan(number):
                    families[name].add_sample(families[name].name, labels, number)
        return list(families.values())

    def _samples(self, status: Status, config: MetricsConfig) -> Iterator[Sample]:
        recent = self._recent(status, config.recent.total_seconds())
        events = list(chain(status.open_events, recent))
        ranked = heapq.nsmallest(max(config.max_events, config.max_series), events, key=self._rank)
        self._shown = {event.id for event in ranked}
        for event in ranked[: config.max_events]:
            yield from _about_event(event)
        yield "export_left_out", {"what": "events"}, max(0, len(events) - config.max_events)

        if self._watchlist.patterns != config.watch:
            self._watchlist = Watchlist(config.watch)
        watched = self._watchlist.find(self._lookout.series()) if config.watch else []
        # A silent series' newest point would draw a flat line, as if it still reported.
        silent = {event.series for event in status.open_events if event.kind == "no_data"}
        urgent = [event.series for event in ranked if event.type != "closed"][: -(-config.max_series // 2)]
        wanted = dict.fromkeys(chain(urgent, watched, (event.series for event in chain(ranked, events))))
        yield from self._about_series(
            [series for series in wanted if series not in silent], config.max_series
        )

    def _rank(self, event: Event) -> tuple[bool, bool, bool, bool, float]:
        """Among equals, those already shown stay: each newcomer costs Prometheus new time series."""
        return (
            event.type == "closed",
            event.severity != "critical",
            event.kind != "anomaly",
            event.id not in self._shown,
            -event.start.timestamp(),
        )

    def _recent(self, status: Status, seconds: float) -> list[Event]:
        """Counted from when a closing was first seen, as a stream's clock can be far from ours."""
        now, seen, closings = time.time(), self._closed_at, status.recent_events
        closed_at = {
            event.id: min(now, event.time.timestamp()) if seen is None else seen.get(event.id, now)
            for event in closings
        }
        self._closed_at = closed_at if status.ready else None  # What a restore brings is not news.
        latest = {event.id: event for event in closings}
        return [event for event in latest.values() if now - closed_at[event.id] < seconds]

    def _about_series(self, ids: list[str], most: int) -> Iterator[Sample]:
        known, room, done = self._lookout.series(), most, 0
        # Series without points take no room, so the search has its own limit.
        for first in range(0, min(len(ids), 4 * most), _IDS_PER_CALL):
            if not room:
                break
            asked = ids[first : first + _IDS_PER_CALL]
            scores = self._lookout.latest(asked)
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

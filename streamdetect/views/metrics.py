"""The daemon's Prometheus metrics."""

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)

from streamdetect.views.status import Status

disable_created_metrics()  # type: ignore[no-untyped-call]


class Metrics:
    def __init__(self, lookout: object = None) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(namespace="streamdetect", registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"streamdetect_{name}", meaning, labels, registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"streamdetect_{name}", meaning, labels, registry=registry)

        self.points = counter("points", "Points scored. A replay after a restart is not counted.")
        self.skipped = counter("points_skipped", "Points that were read but not scored.", "reason")
        self.rejected = counter("messages_rejected", "Messages sent to the dead-letter topic.", "reason")
        self.lost = counter("messages_lost", "Messages that were deleted before they were read.", "topic")
        self.events = counter("events", "Event messages published.", "type", "kind", "severity")
        self.commits = counter("commits", "Commits that succeeded.")
        self.commit_failures = counter("commit_failures", "Commits that failed, and were checked or redone.")
        self.snapshots = counter("snapshots", "Snapshots saved.")
        self.damaged = counter("snapshots_damaged", "Snapshots that did not verify.")
        self.restores = counter("restores", "Partitions restored from saved state.", "result")
        self.commit_seconds = Histogram("streamdetect_commit_seconds", "Time per commit.", registry=registry)
        self.refits = counter("refits", "Times that a series' forest was renewed.")
        self.reloads = counter("config_reloads", "Reloads of the config.", "result")
        self.latency = Histogram("streamdetect_latency_seconds", "From read to committed.", registry=registry)
        self._series = gauge("series", "Series on this instance.", "state")
        self._open = gauge("open_events", "Events that are open.")
        self._partitions = gauge("partitions", "Partitions that this instance is scoring.")
        self._ready = gauge("ready", "1 while this instance is scoring all that it owns.")
        self._lag = gauge("lag_messages", "Kafka records that a stage has yet to pass on.", "stage")
        self._behind = gauge("lag_seconds", "Age of the time through which the input is complete.")

    def show(self, status: Status) -> None:
        for state in ("warming", "watched", "silent"):
            self._series.labels(state).set(status.series[state])
        self._open.set(len(status.open_events))
        self._partitions.set(len(status.partitions))
        self._ready.set(status.ready)
        self._lag.labels("intake").set(status.unread)
        self._lag.labels("scoring").set(status.unscored)
        self._behind.set(status.behind or 0)

    def total_points(self) -> float:
        return next(iter(self.points.collect())).samples[0].value

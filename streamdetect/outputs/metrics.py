"""The daemon's Prometheus metrics. docs/monitoring.md lists them."""

from collections.abc import Sequence
from itertools import product
from typing import get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Info,
    ProcessCollector,
    disable_created_metrics,
)

from streamdetect import __version__
from streamdetect.engine.preprocessing.admission import SKIP_CAUSES
from streamdetect.inputs.formats.messages import RejectReason
from streamdetect.outputs.base import Message, Output
from streamdetect.outputs.series_metrics import SeriesCollector
from streamdetect.outputs.status import StateReader, Status
from streamdetect.types.events import Event, EventKind

disable_created_metrics()  # type: ignore[no-untyped-call]

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Metrics(Output):
    def __init__(self, state_reader: StateReader) -> None:
        self.registry = registry = CollectorRegistry()
        self._state_reader = state_reader
        ProcessCollector(namespace="streamdetect", registry=registry)
        Info("streamdetect_build", "The running version.", registry=registry).info({"version": __version__})
        registry.register(SeriesCollector(state_reader))

        def counter(name: str, meaning: str, **labels: Sequence[str]) -> Counter:
            made = Counter(f"streamdetect_{name}", meaning, list(labels), registry=registry)
            # increase() misses the first step of a series that did not exist at 0.
            for values in product(*labels.values()) if labels else ():
                made.labels(*values)
            return made

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"streamdetect_{name}", meaning, labels, registry=registry)

        def histogram(name: str, meaning: str) -> Histogram:
            return Histogram(f"streamdetect_{name}_seconds", meaning, buckets=_SECONDS, registry=registry)

        self.points = counter("points", "Points scored. A replay after a restart is not counted.")
        self.skipped = counter("points_skipped", "Points that were read but not scored.", reason=SKIP_CAUSES)
        self.rejected = counter("messages_rejected", "Dead letters written.", reason=get_args(RejectReason))
        self.lost = counter("messages_lost", "Messages that were deleted before they were read.", topic=())
        self._events = counter(
            "events",
            "Event messages published.",
            type=("opened", "updated", "closed"),
            kind=get_args(EventKind),
            severity=("warning", "critical"),
        )
        self._incidents = counter(
            "incidents",
            "Incident messages published.",
            type=("opened", "updated", "closed"),
            severity=("warning", "critical"),
        )
        self.refits = counter("refits", "Times that a series' forest was renewed.")
        self.commits = counter("commits", "Commits that succeeded.")
        self.commit_failures = counter("commit_failures", "Commits that failed, and were checked or redone.")
        self.snapshots = counter("snapshots", "Snapshots saved.")
        self.damaged = counter("snapshots_damaged", "Snapshots that did not verify.")
        self.restores = counter("restores", "Partitions restored.", result=("exact", "partial"))
        self.reloads = counter("config_reloads", "Reloads of the config.", result=("applied", "refused"))
        self.reloaded = gauge("config_last_reload_successful", "0 from a refused reload until the next.")
        self.reloaded.set(1)
        self.commit_seconds = histogram("commit", "Time per commit.")
        self.latency = histogram(
            "latency", "From a batch being repartitioned until its events are committed."
        )

        self.alerts = gauge("alerts", "Alerts on their way to Alertmanager, or firing there.", "state")
        self.alerts_skipped = counter(
            "alerts_skipped", "Incidents or events that got no alert.", reason=("past", "over_limit")
        )
        self.posts = counter("alertmanager_posts", "Requests to an Alertmanager.", alertmanager=(), result=())

        self._series = gauge("series", "Series on this instance.", "state")
        self._open = gauge("open_events", "Events that are open.")
        self._open_incidents = gauge("open_incidents", "Incidents that are open.", "severity")
        self._silences = gauge("silences", "Silences that are on; the same on every instance.")
        self._feedback = gauge("feedback", "Feedback that stands; the same on every instance.", "verdict")
        self._runs_incidents = gauge("runs_incidents", "1 on the instance that runs the incident stage.")
        self._partitions = gauge("partitions", "Partitions that this instance is scoring.")
        self._all_partitions = gauge("group_partitions", "Partitions that the whole group has to score.")
        self._lag = gauge("lag_messages", "Kafka records that a stage has yet to pass on.", "stage")
        self._held = gauge("held_points", "Points that wait for earlier ones on other input partitions.")
        self._blocked = gauge("blocked_partitions", "Input partitions held up by an open transaction.")
        self._behind = gauge("lag_seconds", "Age of the time through which the input is complete.")
        # Asked at the scrape, because a loop that is stuck could not say so.
        ready = gauge("ready", "1 while this instance is scoring all that it owns.")
        ready.set_function(lambda: state_reader.status.ready)
        self.show(Status("starting"))

    def write(self, messages: Sequence[Message]) -> None:
        for each in messages:
            if isinstance(each, Event):
                self._events.labels(each.type, each.kind, each.severity).inc()
            else:
                self._incidents.labels(each.type, each.severity).inc()

    def show(self, status: Status) -> None:
        for state in ("warming", "watched", "silent"):
            self._series.labels(state).set(status.series[state])
        self._open.set(len(status.open_events))
        for severity in ("warning", "critical"):
            self._open_incidents.labels(severity).set(
                sum(i.severity == severity for i in status.open_incidents)
            )
        self._silences.set(len(status.silences))
        for verdict in ("fine", "real"):
            self._feedback.labels(verdict).set(sum(each.verdict == verdict for each in status.feedback))
        self._runs_incidents.set(status.runs_incidents)
        self._partitions.set(len(status.partitions))
        self._all_partitions.set(status.of_partitions)
        self._lag.labels("intake").set(status.unread)
        self._lag.labels("scoring").set(status.unscored)
        self._held.set(status.held)
        self._blocked.set(len(status.blocked))
        self._behind.set(status.behind or 0)
        if status.of_partitions:
            for topic in (*(status.inputs or ()), f"{self._state_reader.config.kafka.group_id}-points"):
                self.lost.labels(topic)


def total(counter: Counter) -> int:
    """Over all of its labels."""
    return int(sum(sample.value for family in counter.collect() for sample in family.samples))

"""A daemon that is only pretended, for what would take hours or 100,000 real events."""

from datetime import UTC, datetime
from itertools import count
from types import SimpleNamespace

import numpy as np
from msgspec.structs import replace

from streamdetect.config import Config
from streamdetect.outputs.status import Status
from streamdetect.types.events import Event
from streamdetect.types.incidents import Incident, Member
from streamdetect.types.points import Source

_IDS = count()


def moment(seconds):
    return datetime.fromtimestamp(seconds, UTC)


def opened(name, at, severity="warning", kind="anomaly", labels=None):
    source = Source(name, tuple(sorted((labels or {}).items())))
    times = {"time": moment(at), "start": moment(at)}
    facts = {"series": source.series, "name": name, "labels": labels or {}, "score": 0.6, "summary": "high"}
    return Event(
        id=f"{next(_IDS):016x}", revision=1, type="opened", kind=kind, severity=severity, **times, **facts
    )


def incident(*events, scope=None, series_count=None):
    """Led by the first event, whose id, times and severity it has."""
    same = ("id", "revision", "type", "time", "start", "end", "severity", "reason", "summary")
    own = ("series", "name", "labels", "kind", "score", "summary")
    return Incident(
        scope=events[0].labels if scope is None else scope,
        series_count=series_count or len(events),
        top=[Member(event=event.id, **{name: getattr(event, name) for name in own}) for event in events],
        **{name: getattr(events[0], name) for name in same},
    )


def updated(message, at, **changes):
    return replace(message, type="updated", revision=message.revision + 1, time=moment(at), **changes)


def raised(message, at):
    return updated(message, at, severity="critical")


def closed(event, at, reason="recovered"):
    return event.closed(reason, moment(at))


class Scene:
    """A Lookout. Series whose names begin with `b` are in partition 1, and the others in 0."""

    def __init__(self, **settings):
        self.config = Config.model_validate(settings)
        self.status = Status("starting")
        self.known, self.newest, self.channels, self.rows_read = {}, {}, [""], 0

    def report(self, phase="running", partitions=(0, 1), **facts):
        self.status = Status(phase, list(partitions), 2, runs_incidents=0 in partitions, **facts)

    def series(self):
        return self.known

    def facts(self, series):
        if series in self.newest:
            return SimpleNamespace(newest=int(self.newest[series] * 1e6), step=10_000_000)

    def was_dead(self, series, pause):
        return False

    def latest(self, ids):
        rows = [(series, channel) for series in sorted(ids) for channel in self.channels]
        self.rows_read += len(rows)
        numbers = dict.fromkeys(
            ("value", "expected", "lower", "upper", "score", "threshold"), np.ones(len(rows))
        )
        return SimpleNamespace(series=[row[0] for row in rows], channel=[row[1] for row in rows], **numbers)

    def partition_of(self, series):
        return int(series.startswith("b"))

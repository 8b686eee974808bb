"""A daemon that is only pretended, for what would take hours or 100,000 real events."""

from datetime import UTC, datetime
from itertools import count
from types import SimpleNamespace

import numpy as np
from msgspec.structs import replace

from streamdetect.config import Config
from streamdetect.outputs.status import Status
from streamdetect.types.events import Event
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


def raised(event, at):
    return replace(event, type="updated", revision=2, severity="critical", time=moment(at))


def closed(event, at, reason="recovered"):
    return event.closed(reason, moment(at))


class Scene:
    """A Lookout. Series whose names begin with `b` are in partition 1, and the others in 0."""

    def __init__(self, **settings):
        self.config = Config.model_validate(settings)
        self.status = Status("starting")
        self.known, self.newest, self.channels, self.rows_read = {}, {}, [""], 0

    def report(self, phase="running", partitions=(0, 1), **facts):
        self.status = Status(phase, partitions=list(partitions), of_partitions=2, **facts)

    def series(self):
        return self.known

    def facts(self, series):
        if series in self.newest:
            return SimpleNamespace(newest=int(self.newest[series] * 1e6), step=10_000_000)

    def was_dead(self, event, pause):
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

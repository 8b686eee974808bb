"""The second stage: one partition of the points topic, its engine, and what it has to publish."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from itertools import chain
from typing import NamedTuple

import msgspec

from streamdetect.config import Config
from streamdetect.daemon.history import History
from streamdetect.daemon.intake import wall_clock
from streamdetect.daemon.outbox import Outbox
from streamdetect.daemon.records import Excuse, Head, Points, Tick, pack, unpack
from streamdetect.daemon.rows import Memo, read_source, to_batch
from streamdetect.daemon.snapshots import Upload
from streamdetect.daemon.topics import Topics
from streamdetect.engine.core import Engine
from streamdetect.kafka.port import Commit, Mark, Outgoing, Partition, Record
from streamdetect.outputs.metrics import Metrics
from streamdetect.types.errors import DamagedStateError
from streamdetect.types.events import Event
from streamdetect.types.points import Batch
from streamdetect.types.times import SECOND

_log = logging.getLogger(__name__)

HEAD_KEY = b"head"

_ENTRIES: msgspec.msgpack.Decoder[Points | Tick | Excuse] = msgspec.msgpack.Decoder(Points | Tick | Excuse)
# A snapshot is worth its cost once replaying the points since the last one would take longer.
_POINTS_PER_SERIES = 300
_LEAST_POINTS = 200_000
_POINTS_PER_RECORD = 50  # What reading one costs.


class Applied(NamedTuple):
    events: list[Event]
    publish_from: int | None = None
    batch: Batch | None = None
    written: int = 0  # When the intake passed the batch on.


class Shard:
    def __init__(
        self, topics: Topics, number: int, engine: Engine, history: History, head: Head, outbox: Outbox
    ) -> None:
        self.number, self.engine, self.outbox = number, engine, outbox
        self.lock = threading.Lock()  # Held for the engine, which the web server's threads inspect.
        self.open, self.recent = dict(outbox.open), list(outbox.recent.values())  # As committed.
        self.inherited = outbox.open | outbox.recent
        self.partition = Partition(topics.points, number)
        self.offset = head.offset  # The next record to score.
        self.mark: Mark | None = None  # The last commit that is known to have succeeded.
        self.sources = Memo(read_source)
        self.upload: Upload | None = None
        self.needs_snapshot = False
        self._topics, self._history, self._head = topics, history, head
        self.snapshot_time, self._snapshot_points = time.monotonic(), engine.points
        self._unsaved_records = self._counted_points = self._counted_refits = 0
        self._written: list[int] = []
        self._counted_skips: Counter[str] = Counter()
        self._sent: list[Event] = []
        self._snapshots_done = 0

    def apply(self, record: Record) -> Applied:
        """The one way in which the engine changes, both live and in a replay."""
        self._unsaved_records += 1
        try:
            entry = unpack(record.value, _ENTRIES)
        except DamagedStateError as error:
            _log.error("Passing over offset %d of %s: %s", record.offset, self.partition, error)
            return Applied([])
        if isinstance(entry, Points):
            batch = to_batch(entry, self.sources)
            events = self.engine.step(batch, entry.now)
            self._history.note(entry, batch)
            return Applied(events, entry.publish_from, batch, entry.now)
        if isinstance(entry, Tick):
            events = [event for event in self.engine.sweep(entry.now) if not self._history.hides(event)]
            return Applied(events, entry.publish_from)
        self.engine.excuse_silence(entry.now)
        return Applied([])

    def score(self, records: Sequence[Record]) -> None:
        for record in records:
            with self.lock:
                events, publish_from, batch, written = self.apply(record)
            self.offset = record.offset + 1
            self.outbox.add(events, self.offset, publish_from)
            if batch:
                self.outbox.unmute(batch, self.offset, publish_from)
                self._written.append(written)

    def follows(self, config: Config) -> bool:
        own = self.engine.config
        return (own.detector, own.series, own.rules) == (config.detector, config.series, config.rules)

    def reconfigure(self, config: Config) -> None:
        """Only with all published and counted. No replay could do the same, so a snapshot follows."""
        with self.lock:
            self.outbox.close(self.engine.reconfigure(config, wall_clock()), self.offset)
        self.needs_snapshot = True
        self.count(None)

    def was_dead(self, event: Event, pause: timedelta) -> bool:
        return self._history.was_dead(event.series, pause)

    @property
    def unsaved_points(self) -> int:
        return self.engine.points - self._snapshot_points

    def snapshot_due(self, every: float) -> bool:
        if self.needs_snapshot or time.monotonic() - self.snapshot_time > every:
            return True
        unsaved = self.unsaved_points + _POINTS_PER_RECORD * self._unsaved_records
        return unsaved > _LEAST_POINTS and unsaved > _POINTS_PER_SERIES * sum(self.engine.census().values())

    def start_snapshot(self, to: Partition, end: int) -> None:
        """Only with an empty outbox: a replay from here will not make the earlier events again."""
        assert not self.outbox.waiting
        parts = chain([self._history.save()], self.engine.start_snapshot())
        self.upload = Upload(parts, self.offset, to, end, self._head.snapshots)
        self.snapshot_time, self._snapshot_points = time.monotonic(), self.engine.points
        self.needs_snapshot, self._unsaved_records = False, 0

    def add_to(self, commit: Commit, most_events: int, most_bytes: int) -> int:
        """Add what is ready to leave, and return the offset to commit. Once added, it counts as written."""
        sent = self.outbox.send(commit, most_events)
        self._sent += (waiting.event for waiting in sent)
        head, changed = self._head, bool(sent)
        if not self.outbox.waiting:
            head.offset, head.unsent = self.offset, 0
        elif sent:
            _, head.offset, head.unsent = sent[-1]
        if self.upload:
            with self.lock:
                commit.changes += self.upload.take(most_bytes)
            if self.upload.done:
                head.snapshots = [self.upload.manifest, *head.snapshots[:1]]
                self.upload, changed = None, True
                self._snapshots_done += 1
        if changed:
            commit.heads.append(Outgoing(self._topics.ledger, HEAD_KEY, pack(head), self.number))
        return head.offset

    def confirm(self, metrics: Metrics) -> None:
        """Call once all that was added to a commit is committed."""
        sent, self._sent = self._sent, []
        for event in sent:
            metrics.events.labels(event.type, event.kind, event.severity).inc()
            self.open[event.id] = event
            if event.type == "closed":
                del self.open[event.id]
        if sent:
            self.recent = list(self.outbox.recent.values())
        if not self.outbox.waiting:
            for written in self._written:
                metrics.latency.observe(max(0, wall_clock() - written) / SECOND)
            self._written = []
        self.count(metrics)

    def count(self, metrics: Metrics | None) -> None:
        """Add what was done since the last call to the metrics, or with None leave it out of them."""
        if metrics:
            metrics.points.inc(self.engine.points - self._counted_points)
            metrics.refits.inc(self.engine.refits - self._counted_refits)
            metrics.snapshots.inc(self._snapshots_done)
            for reason, count in (self.engine.skipped - self._counted_skips).items():
                metrics.skipped.labels(reason).inc(count)
        self._counted_points, self._counted_skips = self.engine.points, self.engine.skipped.copy()
        self._counted_refits, self._snapshots_done = self.engine.refits, 0

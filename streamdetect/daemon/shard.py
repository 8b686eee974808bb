"""The second stage: one partition of the points topic, its engine, and what it has to publish."""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from streamdetect.adapters.kafka.port import Commit, Mark, Outgoing, Partition, Record
from streamdetect.daemon.history import History
from streamdetect.daemon.outbox import Outbox
from streamdetect.daemon.records import Excuse, Head, Points, Tick, pack, unpack
from streamdetect.daemon.rows import Memo, read_source, to_batch
from streamdetect.daemon.snapshots import Upload
from streamdetect.daemon.topics import Topics
from streamdetect.domain.errors import DamagedStateError
from streamdetect.domain.events import Event
from streamdetect.domain.points import Batch
from streamdetect.engine.core import Engine
from streamdetect.views.metrics import Metrics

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


class Shard:
    def __init__(
        self, topics: Topics, number: int, engine: Engine, history: History, head: Head, outbox: Outbox
    ) -> None:
        self.number, self.engine, self.outbox = number, engine, outbox
        self.partition = Partition(topics.points, number)
        self.offset = head.offset  # The next record to score.
        self.mark: Mark | None = None  # The last commit that is known to have succeeded.
        self.sources = Memo(read_source)
        self.upload: Upload | None = None
        self.needs_snapshot = False
        self._topics, self._history, self._head = topics, history, head
        self.snapshot_time, self._snapshot_points = time.monotonic(), engine.points
        self._unsaved_records = self._counted_points = 0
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
            return Applied(events, entry.publish_from, batch)
        if isinstance(entry, Tick):
            events = [event for event in self.engine.sweep(entry.now) if not self._history.hides(event)]
            return Applied(events, entry.publish_from)
        self.engine.excuse_silence(entry.now)
        return Applied([])

    def score(self, records: Sequence[Record]) -> None:
        for record in records:
            events, publish_from, batch = self.apply(record)
            self.offset = record.offset + 1
            self.outbox.add(events, self.offset, publish_from)
            if batch:
                self.outbox.unmute(batch, self.offset, publish_from)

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
        parts = [self._history.save(), *self.engine.snapshot()]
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
            commit.changes += self.upload.take(most_bytes)
            if not self.upload.left:
                head.snapshots = [self.upload.manifest, *head.snapshots[:1]]
                self.upload, changed = None, True
                self._snapshots_done += 1
        if changed:
            commit.heads.append(Outgoing(self._topics.ledger, HEAD_KEY, pack(head), self.number))
        return head.offset

    def count(self, metrics: Metrics | None) -> None:
        """Add what was done since the last call to the metrics, or with None leave it out of them."""
        if metrics:
            metrics.points.inc(self.engine.points - self._counted_points)
            metrics.snapshots.inc(self._snapshots_done)
            for reason, count in (self.engine.skipped - self._counted_skips).items():
                metrics.skipped.labels(reason).inc(count)
            for event in self._sent:
                metrics.events.labels(event.type, event.kind, event.severity).inc()
        self._counted_points, self._counted_skips = self.engine.points, self.engine.skipped.copy()
        self._sent, self._snapshots_done = [], 0

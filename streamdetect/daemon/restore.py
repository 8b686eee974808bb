"""Rebuilds a partition's state from the ledger, a snapshot and a silent replay.

Each step is a generator that yields often, so the other partitions go on scoring meanwhile.
"""

import logging
import time
from collections.abc import Generator, Mapping
from dataclasses import dataclass

import msgspec

from streamdetect.config import Config
from streamdetect.daemon.history import History
from streamdetect.daemon.intake import wall_clock
from streamdetect.daemon.lanes import Lanes, read_head
from streamdetect.daemon.outbox import Outbox
from streamdetect.daemon.records import Head, IntakeHead, unpack
from streamdetect.daemon.shard import HEAD_KEY, Applied, Shard
from streamdetect.daemon.snapshots import download
from streamdetect.daemon.topics import Topics, scan
from streamdetect.engine.core import Engine
from streamdetect.inputs.formats import decode_event
from streamdetect.kafka.port import Cluster, Member, Partition, Reader, Topic
from streamdetect.outputs.metrics import Metrics
from streamdetect.outputs.terminal import printable
from streamdetect.types.errors import DamagedStateError, NewerStateError, StreamdetectError
from streamdetect.types.events import Event

_log = logging.getLogger(__name__)

_HEADS = msgspec.msgpack.Decoder(Head)


@dataclass
class Restorer:
    config: Config
    topics: Topics
    cluster: Cluster
    member: Member
    reader: Reader
    metrics: Metrics

    def restore(self, number: int) -> Generator[None, None, Shard]:
        began, points = time.monotonic(), Partition(self.topics.points, number)
        # First the offset, which waits for the last owner's transaction. Only then is the ledger final.
        while (marks := self.member.marks([points])) is None:
            yield
        mark = marks.get(points)
        head, ledger = yield from self._read_ledger(number)
        snapshots = len(head.snapshots)
        # The head is written only with events and snapshots. The group's offset can expire.
        if mark and mark.offset > head.offset:
            head.offset, head.unsent = mark.offset, 0
        engine, history, replay_from = yield from self._load_engine(number, head)

        start, end = self._bounds(points)
        whole = True
        if head.points_id not in ("", self.topics.points_id) or head.offset > end:
            _log.error("%s was deleted or cut short; keeping the models, and reading it anew", points)
            head.offset, head.unsent, replay_from, whole = start, 0, start, False
            head.snapshots = [msgspec.structs.replace(each, offset=start) for each in head.snapshots]
        elif replay_from < start:
            _log.error("%s: retention has deleted %d records that were needed", points, start - replay_from)
            self.metrics.lost.labels(points.topic).inc(start - replay_from)
            head.offset, replay_from, whole = max(head.offset, start), start, False
        head.points_id = self.topics.points_id

        shard = Shard(self.topics, number, engine, history, head, Outbox(self.topics, number, ledger, engine))
        last = Applied([])
        for records in scan(self.reader, points, replay_from, head.offset):
            for record in records:
                last = shard.apply(record)
            yield
        exact = whole and not (engine.config_changed or engine.migrated)
        if head.unsent and exact:
            shard.outbox.add(last.events[-head.unsent :], head.offset, last.publish_from)
        replayed = {event.id for event in engine.open_events()}
        # Hidden silences stay open in the engine, or it would find them again.
        kept = {event.id: event for event in engine.open_events() if history.hides(event)} | shard.outbox.open
        differs = replayed != kept.keys()
        shard.outbox.close(engine.reconcile(list(kept.values()), wall_clock()), shard.offset)
        shard.needs_snapshot = differs or not exact or len(head.snapshots) < max(snapshots, 1)
        shard.mark = mark
        shard.count(None)
        if snapshots:
            self.metrics.restores.labels("exact" if exact else "partial").inc()
            _log.info(
                "Restored partition %d in %.1f s: %d series, %d open events, %d points replayed%s",
                *(number, time.monotonic() - began, sum(engine.census().values()), len(shard.outbox.open)),
                *(shard.unsaved_points, "; the config has changed" if engine.config_changed else ""),
            )
        return shard

    def restore_lanes(self, inputs: Mapping[str, Topic]) -> Generator[None, None, Lanes]:
        """How far the input has been read."""
        head = yield from read_head(self.cluster, self.reader, self.topics)
        lanes = Lanes(inputs, head or IntakeHead(wall_clock()))
        lanes.fit(self.cluster.starts(lanes.partitions), self.cluster.ends(lanes.partitions), self.metrics)
        whence = "" if head else " from its start"
        for name, topic in inputs.items():
            _log.info("Reading %s (%d partitions)%s", name, topic.partitions, whence)
        return lanes

    def _bounds(self, partition: Partition) -> tuple[int, int]:
        return self.cluster.starts([partition])[partition], self.cluster.ends([partition])[partition]

    def _read_ledger(self, number: int) -> Generator[None, None, tuple[Head, list[Event]]]:
        partition = Partition(self.topics.ledger, number)
        head = Head()
        entries: dict[bytes | None, Event | None] = {}
        changes: dict[bytes | None, Event | None] = {}
        damaged: dict[bytes | None, str] = {}
        for records in scan(self.reader, partition, *self._bounds(partition)):
            for record in records:
                damaged.pop(record.key, None)
                try:
                    if record.key != HEAD_KEY:
                        changes[record.key] = decode_event(record.value) if record.value else None
                        continue
                    head = unpack(record.value, _HEADS)
                    entries |= changes  # Without transactions, changes count once their head follows.
                    changes = {}
                except NewerStateError:
                    raise
                except StreamdetectError as error:
                    damaged[record.key] = f"offset {record.offset} of {partition}: {error}"
            yield
        for problem in damaged.values():
            _log.error("Passing over a damaged record at %s", printable(problem))
        return head, [event for event in entries.values() if event]

    def _load_engine(self, number: int, head: Head) -> Generator[None, None, tuple[Engine, History, int]]:
        """The newest engine that verifies, and the offset from which to replay."""
        partition = Partition(self.topics.state, number)
        while head.snapshots:
            manifest = head.snapshots[0]
            try:
                history, *parts = yield from download(self.cluster, self.reader, partition, manifest)
                engine = Engine.restore(self.config, parts)
                return engine, History(engine, history), manifest.offset
            except DamagedStateError as error:
                del head.snapshots[0]
                instead = "the one before it" if head.snapshots else f"what {self.topics.points} still holds"
                _log.error("A snapshot in %s is damaged (%s); rebuilding from %s", partition, error, instead)
                self.metrics.damaged.inc()
        engine = Engine(self.config)
        return engine, History(engine), 0

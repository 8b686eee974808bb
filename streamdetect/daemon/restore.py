"""Rebuilds a task's state from the ledger, a snapshot and a silent replay.

Each step is a generator that yields often, so the other tasks go on meanwhile.
"""

import logging
import time
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass

import msgspec

from streamdetect.daemon.assignment import Assignment
from streamdetect.daemon.checkpoints import clock_in, fit_to_broker, read_checkpoints
from streamdetect.daemon.clock import wall_clock
from streamdetect.daemon.outbox import Message
from streamdetect.daemon.records import FORMAT, Checkpoint, Head, unpack
from streamdetect.daemon.share import Share
from streamdetect.daemon.snapshots import download
from streamdetect.daemon.task import HEAD_KEY, Applied, Processor, Task, offset_in
from streamdetect.daemon.topics import Storage, Topics, scan
from streamdetect.kafka.port import Cluster, Member, Partition, Reader, Topic
from streamdetect.outputs.metrics import Metrics
from streamdetect.outputs.terminal import printable
from streamdetect.types.errors import DamagedStateError

_log = logging.getLogger(__name__)

_HEADS = msgspec.msgpack.Decoder(Head)


@dataclass
class Restorer:
    topics: Topics
    cluster: Cluster
    member: Member
    reader: Reader
    metrics: Metrics

    def restore(
        self, storage: Storage, kind: type[Message], build: Callable[[list[bytes], int], Processor[Message]]
    ) -> Generator[None, None, Task[Message]]:
        """`build` takes the parts of a snapshot, or none, and their format."""
        began, log = time.monotonic(), storage.log
        # First the offset, which waits for the last owner's transaction. Only then is the ledger final.
        while (marks := self.member.marks([log])) is None:
            yield
        mark = marks.get(log)
        head, ledger = yield from self._read_ledger(storage, kind)
        snapshots = len(head.snapshots)
        # The head is written only with messages and snapshots. The group's offset can expire, or be reset.
        if mark and mark.token and offset_in(mark) > head.offset:
            head.offset, head.unsent = offset_in(mark), 0
        processor, replay_from = yield from self._load(storage, head, build)
        replay_from, whole = self._fit_to_log(storage, head, replay_from)

        processor.epoch = head.epoch
        task = Task(storage, processor, head, ledger)
        last: Applied[Message] = Applied()
        for records in scan(self.reader, log, replay_from, head.offset):
            for record in records:
                last = task.apply(record)
            yield
        exact = whole and processor.exact
        if head.unsent and exact:
            task.outbox.add(last.messages[-head.unsent :], head.offset, last.is_past)
        closings, differs = processor.reconcile(task.outbox.open, wall_clock())
        task.outbox.close(closings, task.offset)
        task.needs_snapshot = differs or not exact or len(head.snapshots) < max(snapshots, 1)
        task.mark = mark
        processor.count((), None)
        if snapshots:
            self.metrics.restores.labels("exact" if exact else "partial").inc()
            _log.info(
                "Restored %s in %.1f s, with %d open%s",
                *(log, time.monotonic() - began, len(task.outbox.open)),
                "" if processor.exact else "; the config or the release has changed",
            )
        return task

    def restore_share(
        self, assignment: Assignment, inputs: Mapping[str, Topic], began: int
    ) -> Generator[None, None, Share]:
        """How far this instance's input partitions have been read."""
        own = assignment.share(inputs)
        while (marks := self.member.marks(own)) is None:  # It waits for the last owner's transaction.
            yield
        saved = yield from read_checkpoints(self.cluster, self.reader, self.topics, own)
        first_start = min((each.first_start for each in saved.values()), default=began)
        checkpoints = {}
        for partition in own:
            topic_id, found = inputs[partition.topic].id, saved.get(str(partition))
            checkpoints[partition] = checkpoint = Checkpoint(topic_id, first_start, -1)
            if found and found.topic_id == topic_id:
                checkpoint.offset, checkpoint.unfinished = found.offset, found.unfinished
            elif found:
                _log.warning("%s was deleted and created again; reading it from its start", partition)
            if clock_in(marks.get(partition), topic_id):
                checkpoint.offset = max(checkpoint.offset, marks[partition].offset)
        fit_to_broker(checkpoints, self.cluster, self.metrics)
        return Share(assignment, inputs, checkpoints, marks, first_start)

    def _bounds(self, partition: Partition) -> tuple[int, int]:
        return self.cluster.starts([partition])[partition], self.cluster.ends([partition])[partition]

    def _fit_to_log(self, storage: Storage, head: Head, replay_from: int) -> tuple[int, bool]:
        """Where the replay can begin, and whether the broker has all of it."""
        start, end = self._bounds(storage.log)
        log_id, head.points_id = head.points_id, storage.log_id
        if log_id not in ("", storage.log_id) or head.offset > end:
            _log.error("%s was deleted or cut short; keeping the models, and reading it anew", storage.log)
            head.offset, head.unsent, head.epoch = start, 0, head.epoch + 1
            head.snapshots = [msgspec.structs.replace(each, offset=start) for each in head.snapshots]
        elif replay_from < start:
            _log.error(
                "%s: retention has deleted %d records that were needed", storage.log, start - replay_from
            )
            self.metrics.lost.labels(storage.log.topic).inc(start - replay_from)
            head.offset = max(head.offset, start)
        else:
            return replay_from, True
        return start, False

    def _read_ledger(
        self, storage: Storage, kind: type[Message]
    ) -> Generator[None, None, tuple[Head, list[Message]]]:
        head = Head()
        entries: dict[bytes, Message | None] = {}
        changes: dict[bytes, Message | None] = {}
        damaged: dict[bytes, str] = {}
        for records in scan(self.reader, storage.ledger, *self._bounds(storage.ledger)):
            for record in records:
                if not (key := storage.own_key(record.key)):
                    continue
                damaged.pop(key, None)
                try:
                    if key != HEAD_KEY:
                        changes[key] = msgspec.json.decode(record.value, type=kind) if record.value else None
                        continue
                    head = unpack(record.value, _HEADS)
                    entries |= changes  # Without transactions, changes count once their head follows.
                    changes = {}
                except (DamagedStateError, ValueError, RecursionError) as error:
                    damaged[key] = f"offset {record.offset} of {storage.ledger}: {error}"
            yield
        for problem in damaged.values():
            _log.error("Passing over a damaged record at %s", printable(problem))
        return head, [message for message in entries.values() if message]

    def _load(
        self, storage: Storage, head: Head, build: Callable[[list[bytes], int], Processor[Message]]
    ) -> Generator[None, None, tuple[Processor[Message], int]]:
        """The newest snapshot that verifies, and the offset from which to replay."""
        while head.snapshots:
            manifest = head.snapshots[0]
            try:
                parts = yield from download(self.cluster, self.reader, storage, manifest)
                return build(parts, manifest.format), manifest.offset
            except DamagedStateError as error:
                del head.snapshots[0]
                instead = "the one before it" if head.snapshots else f"what {storage.log.topic} still holds"
                _log.error(
                    "A snapshot in %s is damaged (%s); rebuilding from %s", storage.state, error, instead
                )
                self.metrics.damaged.inc()
        return build([], FORMAT), 0

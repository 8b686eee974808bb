"""Rebuilds a task's state from the changelog, a snapshot and a silent replay.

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
from streamdetect.daemon.records import FORMAT, Checkpoint, InputCheckpoint, unpack
from streamdetect.daemon.share import Share
from streamdetect.daemon.snapshots import download
from streamdetect.daemon.task import CHECKPOINT_KEY, Applied, Processor, Task, offset_in
from streamdetect.daemon.topics import Storage, Topics, scan
from streamdetect.kafka.port import Cluster, Member, Partition, Reader, Topic
from streamdetect.outputs.metrics import Metrics
from streamdetect.outputs.terminal import printable
from streamdetect.types.errors import DamagedStateError

_log = logging.getLogger(__name__)

_CHECKPOINTS = msgspec.msgpack.Decoder(Checkpoint)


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
        # First the offset, which waits for the last owner's transaction. Only then is the changelog final.
        while (committed_offsets := self.member.committed_offsets([log])) is None:
            yield
        committed = committed_offsets.get(log)
        checkpoint, changelog = yield from self._read_changelog(storage, kind)
        snapshots = len(checkpoint.snapshots)
        # A checkpoint comes only with messages and snapshots. The group's offset can expire, or be reset.
        if committed and committed.token and offset_in(committed) > checkpoint.offset:
            checkpoint.offset, checkpoint.unsent = offset_in(committed), 0
        processor, replay_from = yield from self._load(storage, checkpoint, build)
        replay_from, whole = self._fit_to_log(storage, checkpoint, replay_from)

        processor.epoch = checkpoint.epoch
        task = Task(storage, processor, checkpoint, changelog)
        last: Applied[Message] = Applied()
        for records in scan(self.reader, log, replay_from, checkpoint.offset):
            for record in records:
                last = task.apply(record)
            yield
        exact = whole and processor.exact
        if checkpoint.unsent and exact:
            task.outbox.add(last.messages[-checkpoint.unsent :], checkpoint.offset, last.is_past)
        closings, differs = processor.reconcile(task.outbox.open, wall_clock())
        task.outbox.close(closings, task.offset)
        task.needs_snapshot = differs or not exact or len(checkpoint.snapshots) < max(snapshots, 1)
        task.committed = committed
        processor.count(None)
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
        while (
            committed_offsets := self.member.committed_offsets(own)
        ) is None:  # It waits for the last owner's transaction.
            yield
        saved = yield from read_checkpoints(self.cluster, self.reader, self.topics, own)
        first_start = min((each.first_start for each in saved.values()), default=began)
        checkpoints = {}
        for partition in own:
            topic_id, found = inputs[partition.topic].id, saved.get(str(partition))
            checkpoints[partition] = checkpoint = InputCheckpoint(topic_id, first_start, -1)
            if found and found.topic_id == topic_id:
                checkpoint.offset, checkpoint.unfinished = found.offset, found.unfinished
            elif found:
                _log.warning("%s was deleted and created again; reading it from its start", partition)
            if clock_in(committed_offsets.get(partition), topic_id):
                checkpoint.offset = max(checkpoint.offset, committed_offsets[partition].offset)
        fit_to_broker(checkpoints, self.cluster, self.metrics)
        return Share(assignment, inputs, checkpoints, committed_offsets, first_start)

    def _bounds(self, partition: Partition) -> tuple[int, int]:
        return self.cluster.starts([partition])[partition], self.cluster.ends([partition])[partition]

    def _fit_to_log(self, storage: Storage, checkpoint: Checkpoint, replay_from: int) -> tuple[int, bool]:
        """Where the replay can begin, and whether the broker has all of it."""
        start, end = self._bounds(storage.log)
        log_id, checkpoint.points_id = checkpoint.points_id, storage.log_id
        if log_id not in ("", storage.log_id) or checkpoint.offset > end:
            _log.error("%s was deleted or cut short; keeping the models, and reading it anew", storage.log)
            checkpoint.offset, checkpoint.unsent, checkpoint.epoch = start, 0, checkpoint.epoch + 1
            checkpoint.snapshots = [
                msgspec.structs.replace(each, offset=start) for each in checkpoint.snapshots
            ]
        elif replay_from < start:
            _log.error(
                "%s: retention has deleted %d records that were needed", storage.log, start - replay_from
            )
            self.metrics.lost.labels(storage.log.topic).inc(start - replay_from)
            checkpoint.offset = max(checkpoint.offset, start)
        else:
            return replay_from, True
        return start, False

    def _read_changelog(
        self, storage: Storage, kind: type[Message]
    ) -> Generator[None, None, tuple[Checkpoint, list[Message]]]:
        checkpoint = Checkpoint()
        entries: dict[bytes, Message | None] = {}
        changes: dict[bytes, Message | None] = {}
        damaged: dict[bytes, str] = {}
        for records in scan(self.reader, storage.changelog, *self._bounds(storage.changelog)):
            for record in records:
                if not (key := storage.own_key(record.key)):
                    continue
                damaged.pop(key, None)
                try:
                    if key != CHECKPOINT_KEY:
                        changes[key] = msgspec.json.decode(record.value, type=kind) if record.value else None
                        continue
                    checkpoint = unpack(record.value, _CHECKPOINTS)
                    entries |= changes  # Without transactions, changes count once their checkpoint follows.
                    changes = {}
                except (DamagedStateError, ValueError, RecursionError) as error:
                    damaged[key] = f"offset {record.offset} of {storage.changelog}: {error}"
            yield
        for problem in damaged.values():
            _log.error("Passing over a damaged record at %s", printable(problem))
        return checkpoint, [message for message in entries.values() if message]

    def _load(
        self,
        storage: Storage,
        checkpoint: Checkpoint,
        build: Callable[[list[bytes], int], Processor[Message]],
    ) -> Generator[None, None, tuple[Processor[Message], int]]:
        """The newest snapshot that verifies, and the offset from which to replay."""
        while checkpoint.snapshots:
            manifest = checkpoint.snapshots[0]
            try:
                parts = yield from download(self.cluster, self.reader, storage, manifest)
                return build(parts, manifest.format), manifest.offset
            except DamagedStateError as error:
                del checkpoint.snapshots[0]
                instead = (
                    "the one before it" if checkpoint.snapshots else f"what {storage.log.topic} still holds"
                )
                _log.error(
                    "A snapshot in %s is damaged (%s); rebuilding from %s", storage.state, error, instead
                )
                self.metrics.damaged.inc()
        return build([], FORMAT), 0

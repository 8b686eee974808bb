"""One partition of the daemon's own topics, worked through exactly once: a shard, or the incident stage."""

import logging
import secrets
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Generic

from streamdetect.daemon.clock import wall_clock
from streamdetect.daemon.outbox import Message, Outbox
from streamdetect.daemon.records import Checkpoint, pack
from streamdetect.daemon.snapshots import Upload
from streamdetect.daemon.topics import Storage
from streamdetect.kafka.port import Commit, CommittedOffset, Outgoing, Record
from streamdetect.outputs.base import Output
from streamdetect.outputs.metrics import Metrics
from streamdetect.types.errors import DamagedStateError
from streamdetect.types.times import SECOND

_log = logging.getLogger(__name__)

CHECKPOINT_KEY = b"head"


@dataclass
class Applied(Generic[Message]):
    """What one record has led to."""

    messages: list[Message] = field(default_factory=list)
    onward: list[Outgoing] = field(default_factory=list)  # For another stage.
    is_past: Callable[[Message], bool] = lambda _: False  # Of a time that is kept off the output.
    goes_on: Callable[[Message], bool] | None = None
    written: int = 0  # When the record was, if it had points.


class Processor(ABC, Generic[Message]):
    """Its state follows from the config and its records alone, so a replay from a snapshot is exact."""

    exact = True  # False if its snapshot was made under another config, or by another release.
    epoch = 0

    def __init__(self) -> None:
        self.lock = Lock()  # The web server's threads look at it too.

    @abstractmethod
    def apply(self, record: Record) -> Applied[Message]: ...

    @abstractmethod
    def start_snapshot(self) -> Iterator[bytes]: ...

    @abstractmethod
    def reconcile(self, published: dict[str, Message], now: int) -> tuple[list[Message], bool]:
        """Make its open messages those that readers have seen. Returns closings, and whether any differed."""

    @abstractmethod
    def is_slow_to_replay(self, records: int) -> bool:
        """Whether a snapshot is worth its cost, with this many records since the last."""

    def count(self, metrics: Metrics | None) -> None:
        """Add what was done since the last call to the metrics, or with None leave it out of them."""

    def unfinished_from(self) -> int | None:
        """The first record whose work is put off, if there is one."""
        return None


def offset_in(committed: CommittedOffset) -> int:
    """How far a task has come. The committed offset is for lag monitors, and may be earlier."""
    _, _, offset = committed.token.partition(" ")
    return int(offset) if offset.isdecimal() else committed.offset


class Task(Generic[Message]):
    def __init__(
        self,
        storage: Storage,
        processor: Processor[Message],
        checkpoint: Checkpoint,
        changelog: Sequence[Message],
    ) -> None:
        self.storage, self.partition = storage, storage.log
        self.processor: Processor[Message] = processor
        self.outbox: Outbox[Message] = Outbox(storage, changelog)
        self.open: dict[str, Message] = dict(self.outbox.open)  # As committed.
        self.recent: list[Message] = list(self.outbox.recent.values())
        self.inherited = dict.fromkeys(each.id for each in changelog)
        self.offset = checkpoint.offset  # The next record to apply.
        self.committed: CommittedOffset | None = None  # The last commit that is known to have succeeded.
        self.upload: Upload | None = None
        self.needs_snapshot = self.has_unsaved = False
        self.snapshot_time = time.monotonic()
        self.obsolete_before = 0  # No snapshot needs the records before this one.
        self.handed_over: deque[Outgoing] = deque()  # For other tasks, to be sent before the next snapshot.
        self._checkpoint: Checkpoint = checkpoint
        self._onward: deque[tuple[int, Outgoing]] = deque()  # Each leaves with the offset beside it.
        self._unsaved_records = self._snapshots_done = 0
        self._written: list[int] = []
        self._sent: list[Message] = []

    @property
    def is_idle(self) -> bool:
        """Whether all that its state has led to is on its way out."""
        return not (self.outbox.waiting or self._onward or self.handed_over)

    def apply(self, record: Record) -> Applied[Message]:
        """The one way in which a record changes the state, both live and in a replay."""
        self._unsaved_records += 1
        try:
            with self.processor.lock:
                applied = self.processor.apply(record)
        except DamagedStateError as error:
            _log.error("Passing over offset %d of %s: %s", record.offset, self.partition, error)
            return Applied()
        self.has_unsaved |= bool(applied.written)
        return applied

    def process(self, records: Sequence[Record]) -> None:
        for record in records:
            applied, self.offset = self.apply(record), record.offset + 1
            self.outbox.add(applied.messages, self.offset, applied.is_past)
            self._onward += ((self.offset, each) for each in applied.onward)
            if applied.goes_on:
                self.outbox.unmute(applied.goes_on, self.offset)
            if applied.written:
                self._written.append(applied.written)

    def snapshot_due(self, every: float, partitions: int) -> bool:
        """Each partition has its own turn, so that compaction keeps up with them."""
        turn = self.partition.partition / partitions
        overdue = int(time.monotonic() / every + turn) > int(self.snapshot_time / every + turn)
        return self.needs_snapshot or overdue or self.processor.is_slow_to_replay(self._unsaved_records)

    def start_snapshot(self, end: int) -> None:
        """Only when idle: a replay from here will not make the earlier messages again."""
        assert self.is_idle
        parts = self.processor.start_snapshot()
        self.upload = Upload(parts, self.offset, self.storage, end, self._checkpoint.snapshots)
        self.snapshot_time, self._unsaved_records = time.monotonic(), 0
        self.needs_snapshot = self.has_unsaved = False

    def add_to(self, commit: Commit, most_messages: int, most_bytes: int) -> CommittedOffset:
        """Add what is ready to leave, and return the mark to commit. Once added, it counts as written."""
        sent = self.outbox.send(commit, most_messages)
        self._sent += (waiting.message for waiting in sent)
        checkpoint: Checkpoint = self._checkpoint
        changed = bool(sent)
        if not self.outbox.waiting:
            checkpoint.offset, checkpoint.unsent = self.offset, 0
        elif sent:
            checkpoint.offset, checkpoint.unsent = sent[-1].offset, sent[-1].unsent
        while self._onward and self._onward[0][0] <= checkpoint.offset:
            commit.changes.append(self._onward.popleft()[1])
        while self.handed_over and most_bytes > 0:
            commit.changes.append(model := self.handed_over.popleft())
            most_bytes -= len(model.value or b"")
        if self.upload:
            with self.processor.lock:
                commit.changes += self.upload.take(most_bytes)
            if self.upload.done:
                checkpoint.snapshots = [self.upload.manifest, *checkpoint.snapshots[:1]]
                self.upload, changed = None, True
                self._snapshots_done += 1
        if changed:
            commit.checkpoints.append(self.storage.in_changelog(CHECKPOINT_KEY, pack(checkpoint)))
        unfinished = self.processor.unfinished_from()
        shown = checkpoint.offset if unfinished is None else min(unfinished, checkpoint.offset)
        return CommittedOffset(shown, f"{secrets.token_hex(8)} {checkpoint.offset}")

    def confirm(self, metrics: Metrics, output: Output) -> None:
        """Call once all that was added to a commit is committed."""
        sent, self._sent = self._sent, []
        for message in sent:
            self.open[message.id] = message
            if message.type == "closed":
                del self.open[message.id]
        if sent:
            self.recent = list(self.outbox.recent.values())
        if self._snapshots_done:
            metrics.snapshots.inc(self._snapshots_done)
            self._snapshots_done = 0
            self.obsolete_before = sum(older.offset for older in self._checkpoint.snapshots[1:])
        if not self.outbox.waiting:
            for written in self._written:
                metrics.latency.observe(max(0, wall_clock() - written) / SECOND)
            self._written = []
        self.processor.count(metrics)
        output.write(sent)

"""One member of the group: the partitions that it owns, and the commit that covers them all."""

import logging
import secrets
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing

from streamdetect.config import Config
from streamdetect.daemon.intake import Intake, wall_clock
from streamdetect.daemon.restore import Restorer
from streamdetect.daemon.shard import Shard
from streamdetect.daemon.topics import prepare_topics
from streamdetect.kafka.port import (
    Cluster,
    Commit,
    Lease,
    Mark,
    OutOfRangeError,
    Partition,
    Topic,
    partitions_of,
)
from streamdetect.outputs.metrics import Metrics

_log = logging.getLogger(__name__)

_PROBE_SECONDS = 0.5
_MARK_SECONDS = 2.0
_FORGET_SECONDS = 120.0
_EVENTS_PER_COMMIT = 2_000
_SNAPSHOT_BYTES_PER_COMMIT = 768 << 10  # An event waits for two commits, and for all that rides in them.
_LAST_SNAPSHOT_BYTES_PER_COMMIT = 8 << 20
_INTAKE = 0  # The partition whose owner runs the intake, and whose offset fences it.


class Worker:
    def __init__(self, config: Config, cluster: Cluster, metrics: Metrics) -> None:
        self._config, self._cluster, self._metrics = config, cluster, metrics
        self._outdated = False  # Some shard may still follow an earlier config.
        self.topics = prepare_topics(cluster, config)
        with ExitStack() as stack:
            self._reader = stack.enter_context(closing(cluster.reader(patience=0.1)))
            archive = stack.enter_context(closing(cluster.reader(patience=0.005)))
            self.member = stack.enter_context(closing(cluster.join(self.topics.points)))
            self.close = stack.pop_all().close
        self._restorer = Restorer(config, self.topics, cluster, self.member, archive, metrics)
        self.shards: dict[int, Shard] = {}
        self.intake: Intake | None = None
        self.lease: Lease | None = None
        self.stopping = False
        self.unscored = 0
        self._restoring: Iterator[None] | None = None
        self._pending: dict[int, Commit] = {}  # By partition: writes that are not known to be committed.
        self._verified: Lease | None = None  # The lease under which our state is known to be current.
        self._inputs: dict[str, Topic] | None = None
        self._probed_at = self._marked_at = 0.0
        self._forgot_at = time.monotonic()

    @property
    def settled(self) -> bool:
        """Whether it is scoring all that it owns."""
        lease = self.lease
        owns_intake = bool(lease and _INTAKE in lease.partitions)
        return bool(lease and lease.partitions == self.shards.keys() and owns_intake == bool(self.intake))

    @property
    def writable(self) -> bool:
        return self._verified is not None

    @property
    def saved(self) -> bool:
        busy = (s.outbox.waiting or s.upload or s.needs_snapshot for s in self.shards.values())
        return not self._pending and not any(busy)

    def step(self) -> None:
        if time.monotonic() - self._probed_at > _PROBE_SECONDS:
            self._probe()
        lease = self.member.lease()
        if not lease or not self._verify(lease):
            time.sleep(0.02)
            return
        if not self._pending:
            self._update_a_shard()
            self._start_snapshot()
            if not self.stopping:
                self._read()
            self._gather()
        self._commit(lease)
        if not self.stopping and not self.settled:
            self._restore_a_little()

    def follow(self, config: Config) -> None:
        old, self._config = self._config, config
        if config is not old:
            self._restorer.config, self._outdated, self._probed_at = config, True, 0.0
            if (old.input, old.output, old.kafka) != (config.input, config.output, config.kafka):
                self.intake = None

    def _update_a_shard(self) -> None:
        """One a step, so that the others go on scoring."""
        outdated = [s for s in self.shards.values() if self._outdated and not s.follows(self._config)]
        self._outdated = bool(outdated) or (self._outdated and not self.settled)
        for shard in outdated:
            if not shard.outbox.waiting and not shard.upload:
                shard.reconfigure(self._config)
                return

    def wind_down(self, snapshots: bool) -> None:
        """From now on, steps only publish what is left and, if asked to, start snapshots."""
        self.stopping = True
        for shard in self.shards.values():
            shard.needs_snapshot = snapshots and (shard.needs_snapshot or shard.unsaved_points > 0)

    def _probe(self) -> None:
        asked_at, names = wall_clock(), self._config.input.topics
        inputs = self._cluster.topics(names)
        if inputs != self._inputs:
            for name in set(names) - inputs.keys():
                _log.warning("Waiting for the input topic %s, which does not exist yet", name)
            self._inputs = inputs
        if self.intake and self.intake.lanes.inputs != inputs:
            self.intake = None
        owned = [shard.partition for shard in self.shards.values()]
        ends = self._cluster.ends(owned + (partitions_of(inputs) if self.intake else []))
        if self.intake:
            self.intake.probe(asked_at, ends)
        self.unscored = sum(max(0, ends[each] - self._reader.position(each)) for each in owned)
        self._probed_at = now = time.monotonic()
        if now - self._forgot_at > _FORGET_SECONDS:  # Series come and go.
            self._forgot_at = now
            for shard in self.shards.values():
                shard.sources.age()
            if self.intake:
                self.intake.names.age()

    def _verify(self, lease: Lease) -> bool:
        """After a rebalance or a failed commit, the group's offsets tell whether memory is still good."""
        if lease == self._verified:
            return True
        if not self.lease or lease.partitions != self.lease.partitions:
            _log.info("Owning %d of %d partitions", len(lease.partitions), self.topics.partitions)
            self._restoring = None
        self.lease = lease
        for number in self.shards.keys() - lease.partitions:
            self._drop(number)
        marks = self.member.marks([shard.partition for shard in self.shards.values()])
        if marks is None:
            return False
        for number, shard in list(self.shards.items()):
            found = marks.get(shard.partition)
            if number in self._pending and found == self._pending[number].marks[shard.partition]:
                self._confirm(number)
            elif found != shard.mark:
                _log.info("Another instance has worked on partition %d meanwhile", number)
                self._drop(number)
        self._verified = lease
        return True

    def _drop(self, number: int) -> None:
        del self.shards[number]
        self._pending.pop(number, None)
        if number == _INTAKE:
            self.intake = self._restoring = None

    def _read(self) -> None:
        idle = [shard for shard in self.shards.values() if not shard.outbox.waiting]
        wanted = [shard.partition for shard in idle] + (self.intake.wanted() if self.intake else [])
        try:
            fetched = self._reader.poll(wanted, 0.05 if self.saved and self.settled else 0)
        except OutOfRangeError as error:
            for partition in error.partitions:  # Restoring reports the gap and steps over it.
                if partition.topic == self.topics.points:
                    self._drop(partition.partition)
                else:
                    self.intake = None
            return
        for shard in idle:
            shard.score(fetched.get(shard.partition, ()))
        if self.intake:
            self.intake.accept(fetched)

    def _gather(self) -> None:
        marks_due = self.stopping or time.monotonic() - self._marked_at > _MARK_SECONDS
        if marks_due:
            self._marked_at = time.monotonic()
        busy = sum(bool(shard.outbox.waiting) for shard in self.shards.values())
        token = secrets.token_hex(8)
        most_bytes = _LAST_SNAPSHOT_BYTES_PER_COMMIT if self.stopping else _SNAPSHOT_BYTES_PER_COMMIT
        for number, shard in self.shards.items():
            commit = Commit()
            if self.intake and number == _INTAKE and not self.stopping:
                self.intake.add_to(commit)
            offset = shard.add_to(commit, _EVENTS_PER_COMMIT // max(busy, 1) + 1, most_bytes)
            moved = not shard.mark or offset != shard.mark.offset
            if commit.output or commit.changes or commit.heads or (moved and marks_due):
                commit.marks[shard.partition] = Mark(offset, token)
                self._pending[number] = commit
            else:
                shard.confirm(self._metrics)

    def _start_snapshot(self) -> None:
        """One at a time, which bounds the memory and the pause that they take."""
        if any(shard.upload for shard in self.shards.values()):
            return
        every = self._config.state.snapshot_every.total_seconds()
        for shard in sorted(self.shards.values(), key=lambda shard: shard.snapshot_time):
            due = shard.needs_snapshot if self.stopping else shard.snapshot_due(every)
            if due and not shard.outbox.waiting:
                state = Partition(self.topics.state, shard.number)
                shard.start_snapshot(state, self._cluster.ends([state])[state])
                return

    def _commit(self, lease: Lease) -> None:
        if not self._pending:
            return
        whole = Commit()
        for commit in self._pending.values():
            whole.output += commit.output
            whole.changes += commit.changes
            whole.heads += commit.heads
            whole.marks |= commit.marks
        self._verified = None  # It stays so if the commit fails.
        with self._metrics.commit_failures.count_exceptions(), self._metrics.commit_seconds.time():
            self.member.commit(whole, lease)
        self._metrics.commits.inc()
        self._verified = lease
        for number in list(self._pending):
            self._confirm(number)

    def _confirm(self, number: int) -> None:
        shard = self.shards[number]
        shard.mark = self._pending.pop(number).marks[shard.partition]
        shard.confirm(self._metrics)

    def _restore_a_little(self) -> None:
        restoring, self._restoring = self._restoring or self._restore_next(), None
        until = time.monotonic() + 0.1
        for _ in restoring:
            if time.monotonic() > until:
                self._restoring = restoring
                return

    def _restore_next(self) -> Generator[None, None, None]:
        lease = self.lease
        assert lease
        if self.intake or _INTAKE not in self.shards:  # Else the intake is next: all instances wait for it.
            shard = yield from self._restorer.restore(min(lease.partitions - self.shards.keys()))
            self._reader.seek(shard.partition, shard.offset)
            self.shards[shard.number] = shard
            if self.lease != lease:  # The partition may have been away and back meanwhile.
                self._verified = None
            return
        lanes = yield from self._restorer.restore_lanes(self._inputs or {})
        self.intake = Intake(self._config, self.topics, lanes, self._reader, self._metrics)
        self._probed_at = 0.0

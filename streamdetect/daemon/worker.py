"""One member of the group: the partitions that it owns, and the commit that covers them all."""

import logging
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from streamdetect.config import Config
from streamdetect.daemon.assignment import Assignment, member_name, refuse_foreign, refuse_foreign_group
from streamdetect.daemon.clock import wall_clock
from streamdetect.daemon.incident_stage import IncidentStage
from streamdetect.daemon.relay import Relay
from streamdetect.daemon.repartitioner import Caches, Repartitioner
from streamdetect.daemon.restore import Restorer
from streamdetect.daemon.shard import Shard
from streamdetect.daemon.task import Task, offset_in
from streamdetect.daemon.topics import prepare_topics
from streamdetect.daemon.upkeep import Upkeep
from streamdetect.kafka.port import (
    Cluster,
    Commit,
    Lease,
    OutOfRangeError,
    Partition,
    Topic,
    TopicDeniedError,
)
from streamdetect.outputs.base import Output
from streamdetect.outputs.metrics import Metrics
from streamdetect.types.events import Event
from streamdetect.types.incidents import Incident
from streamdetect.types.times import SECOND

_log = logging.getLogger(__name__)

_PROBE_SECONDS = 0.5
_WAIT_SECONDS = 0.02
_QUIET_SECONDS = 0.1  # After so long without a record, a step waits as long for one.
_OFFSET_SECONDS = 2.0
_FORGET_SECONDS = 120.0
_EVENTS_PER_COMMIT = 2_000
_SNAPSHOT_BYTES_PER_COMMIT = 768 << 10  # An event waits for two commits, and for all that rides in them.
_LAST_SNAPSHOT_BYTES_PER_COMMIT = 8 << 20
_ASLEEP = 30 * SECOND


class Worker:
    def __init__(self, config: Config, cluster: Cluster, metrics: Metrics, output: Output) -> None:
        self._config, self._cluster, self._metrics, self._output = config, cluster, metrics, output
        self._upkeep = Upkeep()
        self.topics = prepare_topics(cluster, config)
        if any(cluster.ends([Partition(self.topics.points, 0)]).values()):  # Else the group is new.
            refuse_foreign_group(cluster, config)
        with ExitStack() as stack:
            self._reader = stack.enter_context(closing(cluster.reader(patience=0.1)))
            # Apart, or a backlog on the input would crowd out the records that are to be scored.
            self._input = stack.enter_context(closing(cluster.reader(patience=0.1)))
            archive = stack.enter_context(closing(cluster.reader(patience=0.005)))
            self.relay = Relay(
                config, cluster, self.topics, stack.enter_context(closing(cluster.reader(patience=0.005)))
            )
            self._name = member_name(config)
            self.member = cluster.join(self.topics.points, self._name)
            stack.callback(lambda: self.member.close())
            self.close = stack.pop_all().close
        self._restorer = Restorer(self.topics, cluster, self.member, archive, metrics)
        self.tasks: dict[Partition, Task[Any]] = {}
        self.repartitioner: Repartitioner | None = None
        self._caches, self._read_at = Caches(config), 0.0
        self.assignment: Assignment | None = None
        self.inputs: dict[str, Topic] | None = None
        self.lease: Lease | None = None
        self.stopping = self.after_outage = False
        self.unscored = 0
        self._restoring: Iterator[None] | None = None
        self._starting: Iterator[None] | None = None  # The repartitioner.
        self._pending: dict[Partition, Commit] = {}  # Writes that are not known to be committed.
        self._verified: Lease | None = None  # The lease under which our state is known to be current.
        self._began = self._asked_at = wall_clock()
        self._may_delete = True
        self._grew_at, self._expects_points = 0, False
        self.verified_at = time.monotonic()
        self._probed_at = self._offsets_at = 0.0
        self._forgot_at = time.monotonic()

    @property
    def shards(self) -> dict[int, Shard]:
        tasks = self.tasks.items()
        return {log.partition: task.processor for log, task in tasks if isinstance(task.processor, Shard)}

    @property
    def settled(self) -> bool:
        """Whether it is reading and scoring all that it owns."""
        return bool(
            self.lease and self._owned(self.lease) == self.tasks.keys() and not self._lacks_repartitioner
        )

    @property
    def _lacks_repartitioner(self) -> bool:
        return not (
            self.repartitioner or self.stopping or (self.assignment and self.assignment.has_strangers)
        )

    @property
    def writable(self) -> bool:
        return self._verified is not None

    @property
    def saved(self) -> bool:
        return not (self._busy or self.repartitioner)

    @property
    def _busy(self) -> bool:
        busy = (not task.is_idle or task.upload or task.needs_snapshot for task in self.tasks.values())
        return bool(self._pending) or any(busy)

    def step(self) -> None:
        if time.monotonic() - self._probed_at > _PROBE_SECONDS:
            self._probe()
        lease = self.member.lease()
        if not lease or not self._verify(lease):
            time.sleep(0.02)
            return
        points, self.verified_at = None, time.monotonic()
        if not self._pending:
            self._upkeep.step(self.tasks.values(), self._config)
            self._start_snapshot()
            if not self.stopping:
                self._read()
            self._gather()
            if self.repartitioner:
                answers = list(self.relay.records())
                points = self.repartitioner.write(self.after_outage, last=self.stopping or bool(answers))
                if points:
                    points.changes[:0] = answers
        self._commit(lease, points)
        if self.stopping:
            self._drop_repartitioner()
        elif self._lacks_repartitioner:  # It comes first, as all instances wait for it.
            starting, self._starting = self._starting or self._start_repartitioner(), None
            self._starting = _advanced(starting)
        elif not self.settled:
            restoring, self._restoring = self._restoring or self._restore_next(), None
            self._restoring = _advanced(restoring)

    def follow(self, config: Config) -> None:
        old, self._config = self._config, config
        if config is not old:
            self._probed_at = 0.0
            if any(
                getattr(old, part) != getattr(config, part) for part in ("input", "output", "kafka", "rules")
            ):
                self._drop_repartitioner()
                self._caches = Caches(config)
        if member_name(config) != self._name:
            old_member, name = self.member, member_name(config)
            self.member = self._restorer.member = self._cluster.join(self.topics.points, name)
            self._name = name
            old_member.close()

    def wind_down(self, snapshots: bool) -> None:
        """From now on, steps only publish what is left and, if asked to, start snapshots."""
        self.stopping = True
        for task in self.tasks.values():
            task.needs_snapshot = snapshots and (task.needs_snapshot or task.has_unsaved)

    def _owned(self, lease: Lease) -> set[Partition]:
        shards = {Partition(self.topics.points, number) for number in lease.partitions}
        return shards | {Partition(self.topics.evidence, 0)} if 0 in lease.partitions else shards

    def _probe(self) -> None:
        asked_at, names = wall_clock(), self._config.input.topics
        inputs = self._cluster.topics(names)
        self.relay.read()
        if inputs != self.inputs:
            self._follow_inputs(inputs)
        if not 0 <= asked_at - self._asked_at < _ASLEEP:  # The machine slept, or its clock was set.
            self.after_outage = True
            self._drop_repartitioner()
        self._asked_at = asked_at
        if self.repartitioner:
            self.repartitioner.share.probe(asked_at, self._cluster, self._input)
        ends = self._cluster.ends(self.tasks)
        for log, task in self.tasks.items():
            if task.is_idle:  # Past the marker of the last transaction, or it would show as lag.
                task.offset = max(task.offset, self._reader.position(log))
        self.unscored = sum(max(0, end - self.tasks[log].offset) for log, end in ends.items())
        self._delete_obsolete_records()
        self._probed_at = now = time.monotonic()
        if now - self._forgot_at > _FORGET_SECONDS:  # Series come and go.
            self._forgot_at = now
            for shard in self.shards.values():
                shard.merge.sources.age()
                shard.merge.homes.age()
            self._caches.names.age()

    def _follow_inputs(self, inputs: dict[str, Topic]) -> None:
        for name in self._config.input.topics:
            if name not in inputs:
                _log.warning("Waiting for the input topic %s, which does not exist yet", name)
            elif (old := (self.inputs or {}).get(name)) != inputs[name]:
                _log.info("Reading %s (%d partitions)", name, inputs[name].partitions)
                self._grew_at = wall_clock() if old else self._grew_at
        self.inputs = inputs
        self._drop_repartitioner()

    def _delete_obsolete_records(self) -> None:
        offsets = {log: task.obsolete_before for log, task in self.tasks.items() if task.obsolete_before}
        for task in self.tasks.values():
            task.obsolete_before = 0
        try:
            if offsets and self._may_delete:
                self._cluster.delete_before(offsets)
        except TopicDeniedError as error:
            _log.warning("%s keeps its records until their retention ends: %s", self.topics.points, error)
            self._may_delete = False

    def _verify(self, lease: Lease) -> bool:
        """After a rebalance or a failed commit, the group's offsets tell whether memory is still good."""
        if lease == self._verified:
            return True
        if not self.lease or lease.partitions != self.lease.partitions:
            _log.info("Owning %d of %d partitions", len(lease.partitions), self.topics.partitions)
            self._restoring = None
        self.lease = lease
        self._drop_repartitioner()
        for log in self.tasks.keys() - self._owned(lease):
            self._drop(log)
        committed_offsets = self.member.committed_offsets(list(self.tasks))
        members = self._cluster.members()
        if committed_offsets is None or not members or lease.member not in members:
            return False
        self._assign(Assignment(members, lease.member))
        for log, task in list(self.tasks.items()):
            found = committed_offsets.get(log)
            if log in self._pending and found == self._pending[log].committed_offsets[log]:
                self._confirm(log)
            elif found != task.committed:
                _log.info("Another instance has worked on %s meanwhile", log)
                self._drop(log)
        self._verified = lease
        return True

    def _assign(self, assignment: Assignment) -> None:
        if assignment.has_strangers and not (self.assignment and self.assignment.has_strangers):
            _log.warning(
                "The group has a member of an earlier release, or of another program. This instance scores "
                "its partitions, but reads no input until that member has stopped"
            )
        if wall_clock() - self._began < _ASLEEP:  # Two that started together: one of them gives way.
            refuse_foreign(self._config, [name for name in assignment.members.values() if name < self._name])
        self.assignment = assignment

    def _drop(self, log: Partition) -> None:
        del self.tasks[log]
        self._pending.pop(log, None)

    def _drop_repartitioner(self) -> None:
        self.repartitioner = self._starting = None

    def _read(self) -> None:
        idle = [task for task in self.tasks.values() if task.is_idle]
        # It waits where the next records are likely to come.
        is_quiet = not self._expects_points and time.monotonic() - self._read_at > _QUIET_SECONDS
        seconds = (_QUIET_SECONDS if is_quiet else _WAIT_SECONDS) if self.settled and not self._busy else 0
        try:
            if repartitioner := self.repartitioner:
                wanted = repartitioner.wanted(self.member)
                wait = 0 if self._expects_points or not wanted else seconds
                if read := self._input.poll(wanted, wait):
                    self._read_at = time.monotonic()
                repartitioner.accept(read)
                seconds = 0 if read or wait else seconds
            fetched = self._reader.poll([task.partition for task in idle], seconds)
        except OutOfRangeError as error:
            for partition in error.partitions:  # Restoring reports the gap and steps over it.
                if partition in self.tasks:
                    self._drop(partition)
                else:
                    self._drop_repartitioner()
            return
        self._expects_points = bool(fetched)
        self._read_at = time.monotonic() if fetched else self._read_at
        for task in idle:
            task.process(fetched.get(task.partition, ()))

    def _gather(self) -> None:
        offsets_due = self.stopping or time.monotonic() - self._offsets_at > _OFFSET_SECONDS
        if offsets_due:
            self._offsets_at = time.monotonic()
        busy = sum(not task.is_idle for task in self.tasks.values())
        most_bytes = _LAST_SNAPSHOT_BYTES_PER_COMMIT if self.stopping else _SNAPSHOT_BYTES_PER_COMMIT
        for log, task in self.tasks.items():
            commit = Commit()
            committed = task.add_to(commit, _EVENTS_PER_COMMIT // max(busy, 1) + 1, most_bytes)
            moved = not task.committed or (committed.offset, offset_in(committed)) != (
                task.committed.offset,
                offset_in(task.committed),
            )
            if commit.output or commit.changes or commit.checkpoints or (moved and offsets_due):
                commit.committed_offsets[log] = committed
                self._pending[log] = commit
            else:
                task.confirm(self._metrics, self._output)

    def _start_snapshot(self) -> None:
        """One at a time, which bounds the memory and the pause that they take."""
        if any(task.upload for task in self.tasks.values()):
            return
        every = self._config.state.snapshot_every.total_seconds()
        for task in sorted(self.tasks.values(), key=lambda task: task.snapshot_time):
            due = task.needs_snapshot if self.stopping else task.snapshot_due(every, self.topics.partitions)
            if due and task.is_idle:
                state = task.storage.state
                task.start_snapshot(self._cluster.ends([state])[state])
                return

    def _commit(self, lease: Lease, points: Commit | None) -> None:
        if not (self._pending or points):
            return
        whole = points or Commit()
        for commit in self._pending.values():
            whole.output += commit.output
            whole.changes += commit.changes
            whole.checkpoints += commit.checkpoints
            whole.committed_offsets |= commit.committed_offsets
        self._verified = None  # It stays so if the commit fails.
        with self._metrics.commit_failures.count_exceptions(), self._metrics.commit_seconds.time():
            self.member.commit(whole, lease)
        self._metrics.commits.inc()
        self._verified = lease
        if points:
            self.relay.waiting = []
        self.after_outage, self._expects_points = self.after_outage and not points, True
        for log in list(self._pending):
            self._confirm(log)

    def _confirm(self, log: Partition) -> None:
        task = self.tasks[log]
        task.committed = self._pending.pop(log).committed_offsets[log]
        task.confirm(self._metrics, self._output)

    def _start_repartitioner(self) -> Generator[None, None, None]:
        assert self.assignment
        share = yield from self._restorer.restore_share(self.assignment, self.inputs or {}, self._began)
        parts = self._caches, self.topics, share, self._input, self._metrics
        self.repartitioner = Repartitioner(*parts, self._grew_at)
        self._probed_at = 0.0

    def _restore_next(self) -> Generator[None, None, None]:
        lease = self.lease
        assert lease
        config, topics, restore = self._config, self.topics, self._restorer.restore
        log = min(self._owned(lease) - self.tasks.keys())
        task: Task[Any]
        if log.topic == topics.points:
            task = yield from restore(
                topics.storage(log), Event, partial(Shard, config, topics, log.partition)
            )
        else:
            task = yield from restore(
                topics.storage(log), Incident, lambda parts, _: IncidentStage(topics, parts)
            )
        self._reader.seek(log, task.offset)
        self.tasks[log] = task
        if self.lease != lease:  # The partition may have been away and back meanwhile.
            self._verified = None


def _advanced(task: Iterator[None]) -> Iterator[None] | None:
    """Work on it for a moment. Returns it unless it is done."""
    until = time.monotonic() + 0.1
    return next((task for _ in task if time.monotonic() > until), None)

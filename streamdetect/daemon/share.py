"""One instance's input partitions: how far each is read, what is left, and which must wait for the others."""

import logging
import time
from collections.abc import Mapping

import numpy as np

from streamdetect.daemon.assignment import Assignment
from streamdetect.daemon.checkpoints import clock_in, offset_of, record_of
from streamdetect.daemon.clock import wall_clock
from streamdetect.daemon.pacing import Pacing
from streamdetect.daemon.probes import Probe, Probes
from streamdetect.daemon.records import InputCheckpoint, Progress
from streamdetect.daemon.topics import Topics
from streamdetect.kafka.port import (
    Cluster,
    CommittedOffset,
    Member,
    Outgoing,
    Partition,
    Reader,
    Topic,
    partitions_of,
)

_log = logging.getLogger(__name__)

_ASK_SECONDS = 0.02


class Share:
    def __init__(
        self,
        assignment: Assignment,
        inputs: Mapping[str, Topic],
        checkpoints: Mapping[Partition, InputCheckpoint],
        committed_offsets: Mapping[Partition, CommittedOffset],
        first_start: int,
    ) -> None:
        self.assignment, self.inputs, self.first_start = assignment, inputs, first_start
        self.checkpoints, self.partitions = checkpoints, list(checkpoints)
        self.place = {partition: place for place, partition in enumerate(checkpoints)}
        self.offsets = np.array([each.offset for each in checkpoints.values()], np.int64)
        self.blocked: list[Partition] = []
        self._probes = Probes()
        self.pacing = Pacing([self._clock(committed_offsets, each) for each in checkpoints], self._probes)
        self._others = [each for each in partitions_of(inputs) if each not in checkpoints]
        self._slowest_elsewhere, self._asked_at = 0, 0.0

    @property
    def is_one_partition(self) -> bool:
        """Whether that is all the input of the whole group."""
        alike = len(set(self.assignment.members.values())) == 1
        return alike and len(self.partitions) + len(self._others) == 1

    def lag(self) -> int:
        latest = self._probes.latest
        return int((latest.ends - self.offsets).clip(0).sum()) if latest else 0

    def probe(self, asked_at: int, cluster: Cluster, reader: Reader) -> None:
        found = cluster.stable_ends(self.partitions), cluster.ends(self.partitions)
        readable, ends = (np.array([each[p] for p in self.partitions], np.int64) for each in found)
        self._probes.add(Probe(asked_at, readable, ends))
        self.offsets[:] = [reader.position(each) for each in self.partitions]
        self.pacing.catch_up(self.offsets)
        self._report_blocked([self.partitions[place] for place in self._probes.blocked()])

    def wanted(self, member: Member) -> list[Partition]:
        if self._others and self.pacing.nearly_paused and time.monotonic() > self._asked_at + _ASK_SECONDS:
            if (committed_offsets := member.committed_offsets(self._others, stable=False)) is not None:
                self._slowest_elsewhere = min(self._clock(committed_offsets, each) for each in self._others)
            self._asked_at = time.monotonic()
        self.pacing.release(self._slowest_elsewhere if self._others else np.iinfo(np.int64).max)
        return [each for each, paused in zip(self.partitions, self.pacing.paused, strict=True) if not paused]

    def progress(self, keyed: bool) -> Progress:
        return Progress(
            self.assignment.digest,
            len(self.assignment.members),
            self.assignment.place,
            int(self.pacing.clocks.min(initial=wall_clock())),
            self._probes.read_through(self.offsets),
            self._probes.complete_through(self.offsets),
            keyed,
        )

    def committed_offsets(self) -> dict[Partition, CommittedOffset]:
        self._update_checkpoints()
        clocks = zip(self.checkpoints.items(), self.pacing.clocks.tolist(), strict=True)
        return {partition: offset_of(checkpoint, clock) for (partition, checkpoint), clock in clocks}

    def records(self, topics: Topics) -> list[Outgoing]:
        self._update_checkpoints()
        return [record_of(checkpoint, each, topics) for each, checkpoint in self.checkpoints.items()]

    def _update_checkpoints(self) -> None:
        for checkpoint, offset in zip(self.checkpoints.values(), self.offsets.tolist(), strict=True):
            checkpoint.offset = offset
            if checkpoint.unfinished and offset >= checkpoint.unfinished.position:
                checkpoint.unfinished = None

    def _clock(self, committed_offsets: Mapping[Partition, CommittedOffset], partition: Partition) -> int:
        return min(clock_in(committed_offsets.get(partition), self.inputs[partition.topic].id), wall_clock())

    def _report_blocked(self, blocked: list[Partition]) -> None:
        for partition in sorted(set(blocked) - set(self.blocked)):
            _log.warning(
                "A producer has left a transaction open on %s. What follows it there cannot be read, and no "
                "no_data is reported, until it ends; `kafka-transactions.sh find-hanging` names its producer",
                partition,
            )
        for partition in sorted(set(self.blocked) - set(blocked)):
            _log.info("The open transaction on %s has ended", partition)
        self.blocked = blocked

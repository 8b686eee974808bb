"""The port with no broker behind it, for `demo`: one process, one member, and lists for partitions."""

import time
import zlib
from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate

from streamdetect.kafka.client import CLIENT_ID, POLL_BYTES
from streamdetect.kafka.port import (
    Commit,
    CommittedOffset,
    Lease,
    Outgoing,
    Partition,
    Stored,
    Topic,
    TopicSpec,
)

_MEMBER = "only"


class MemoryCluster:
    def __init__(self) -> None:
        self._specs: dict[str, TopicSpec] = {}
        self._logs: dict[Partition, list[Stored]] = {}
        self._starts: dict[Partition, int] = {}
        self._members: dict[str, str] = {}
        self.committed_offsets: dict[Partition, CommittedOffset] = {}

    def topics(self, names: Collection[str]) -> dict[str, Topic]:
        return {name: Topic(name, self._specs[name].partitions) for name in names if name in self._specs}

    def create(self, specs: Sequence[TopicSpec]) -> None:
        for spec in specs:
            self._specs[spec.name] = spec
            for number in range(spec.partitions):
                self._logs[Partition(spec.name, number)] = []
                self._starts[Partition(spec.name, number)] = 0

    def objection(self, spec: TopicSpec) -> None:
        return None

    def replicas(self) -> int:
        return 1

    def setting(self, topic: str, name: str) -> str | None:
        return self._specs[topic].settings.get(name)

    def starts(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return {partition: self._starts[partition] for partition in partitions}

    def ends(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return {partition: self._starts[partition] + len(self._logs[partition]) for partition in partitions}

    def stable_ends(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self.ends(partitions)

    def delete_before(self, offsets: Mapping[Partition, int]) -> None:
        for partition, offset in offsets.items():
            surplus = max(0, offset - self._starts[partition])
            self._starts[partition] += surplus
            del self._logs[partition][:surplus]

    def configure(self, topic: str, settings: Mapping[str, str]) -> None:
        spec = self._specs[topic]
        self._specs[topic] = spec._replace(settings={**spec.settings, **settings})

    def reader(self, patience: float) -> "MemoryReader":
        return MemoryReader(self)

    def join(self, topic: str, name: str = "") -> "MemoryMember":
        self._members = {_MEMBER: name or CLIENT_ID}
        return MemoryMember(self, Lease(1, frozenset(range(self._specs[topic].partitions)), _MEMBER))

    def members(self) -> dict[str, str]:
        return dict(self._members)

    def publish(self, records: Iterable[Outgoing]) -> None:
        now = time.time_ns() // 1_000_000
        for topic, key, value, number, headers in records:
            if number is None:
                number = zlib.crc32(key or b"") % self._specs[topic].partitions
            partition = Partition(topic, number)
            log = self._logs[partition]
            log.append(Stored(topic, number, self._starts[partition] + len(log), now, key, value, headers))

    def read(self, partition: Partition, offset: int, room: int = POLL_BYTES) -> list[Stored]:
        first = offset - self._starts[partition]
        records = self._logs[partition][first : first + 20_000]
        sizes = list(accumulate(len(record.value or b"") for record in records))
        return records[: bisect_left(sizes, room) + 1]

    def trim(self, unwanted: Collection[str]) -> None:
        """Delete what the group has read and committed, and all records of the unwanted topics."""
        self.delete_before(
            {partition: committed.offset for partition, committed in self.committed_offsets.items()}
        )
        self.delete_before(self.ends([partition for partition in self._logs if partition.topic in unwanted]))

    def close(self) -> None:
        pass


class MemoryReader:
    def __init__(self, cluster: MemoryCluster) -> None:
        self._cluster = cluster
        self._positions: dict[Partition, int] = {}

    def seek(self, partition: Partition, offset: int) -> None:
        self._positions[partition] = offset

    def poll(self, partitions: Collection[Partition], seconds: float) -> dict[Partition, list[Stored]]:
        fetched = {}
        for partition in partitions:
            if records := self._cluster.read(
                partition, self._positions[partition], POLL_BYTES // len(partitions)
            ):
                fetched[partition] = records
                self._positions[partition] += len(records)
        if not fetched:
            time.sleep(seconds)
        return fetched

    def position(self, partition: Partition) -> int:
        return self._positions[partition]

    def close(self) -> None:
        pass


class MemoryMember:
    def __init__(self, cluster: MemoryCluster, lease: Lease) -> None:
        self._cluster = cluster
        self._lease = lease

    def lease(self) -> Lease:
        return self._lease

    def committed_offsets(
        self, partitions: Collection[Partition], stable: bool = True
    ) -> dict[Partition, CommittedOffset]:
        return {
            partition: committed
            for partition, committed in self._cluster.committed_offsets.items()
            if partition in partitions
        }

    def commit(self, commit: Commit, lease: Lease) -> None:
        self._cluster.publish(commit.output + commit.changes + commit.checkpoints)
        self._cluster.committed_offsets.update(commit.committed_offsets)

    def close(self) -> None:
        pass

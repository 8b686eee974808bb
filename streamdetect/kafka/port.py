"""All that the daemon needs from a broker and its client library."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import msgspec

from streamdetect.types.errors import StreamdetectError

# A reader cuts a larger record to about this size, all of it in the value, for the decoder to refuse.
LARGEST_RECORD = 9 << 20


class Partition(NamedTuple):
    topic: str
    partition: int

    def __str__(self) -> str:
        return f"{self.topic}[{self.partition}]"


class BrokerError(StreamdetectError):
    """A call failed in a way that can pass. If it was a write, its outcome is unknown."""


class TopicDeniedError(StreamdetectError):
    """The broker will not show, create or change a topic for this user."""


class OutOfRangeError(BrokerError):
    """The next record to read is no longer on the broker."""

    def __init__(self, partitions: Collection[Partition]) -> None:
        super().__init__(f"unread records were deleted from {', '.join(map(str, partitions))}")
        self.partitions = partitions


class Record(Protocol):
    @property
    def topic(self) -> str: ...
    @property
    def partition(self) -> int: ...
    @property
    def offset(self) -> int: ...
    @property
    def timestamp(self) -> int: ...
    @property
    def key(self) -> bytes | None: ...
    @property
    def value(self) -> bytes | None: ...
    @property
    def headers(self) -> Sequence[tuple[str, bytes]]: ...


class Stored(msgspec.Struct, frozen=True, gc=False):
    """A Record as it was read. A time that is negative or missing is -1, and a null header is empty."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes]]


class Outgoing(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes | None
    partition: int | None = None  # None places it by the murmur2 hash of its key.
    headers: Sequence[tuple[str, bytes]] = ()


class CommittedOffset(NamedTuple):
    """A group's committed offset. The token tells which commit wrote it."""

    offset: int
    token: str = ""


class Topic(NamedTuple):
    id: str  # Changes when a topic is deleted and created again. Empty before Kafka 2.8.
    partitions: int


class TopicSpec(NamedTuple):
    name: str
    partitions: int
    settings: Mapping[str, str] = {}


@dataclass(frozen=True)
class Lease:
    """The partitions that a member owns in one generation of its group."""

    generation: object  # In the client's own form, with the member's id.
    partitions: frozenset[int]  # Can be empty.
    member: str  # This member's id, as in Cluster.members().


@dataclass
class Commit:
    """One transaction, fenced by its marks. Without transactions, the fields are delivered in turn."""

    output: list[Outgoing] = field(default_factory=list)  # What users read: the last to be sent.
    changes: list[Outgoing] = field(default_factory=list)
    checkpoints: list[Outgoing] = field(default_factory=list)
    committed_offsets: dict[Partition, CommittedOffset] = field(default_factory=dict)


class Reader(Protocol):
    """Reads committed records from partitions that it is told, outside any group."""

    def seek(self, partition: Partition, offset: int) -> None: ...
    def poll(self, partitions: Collection[Partition], seconds: float) -> Mapping[Partition, Sequence[Record]]:
        """About 4 MB at most, and the record that crosses that line."""

    def position(self, partition: Partition) -> int:
        """The next offset, which also moves past transaction markers and aborted records."""

    def close(self) -> None: ...


class Member(Protocol):
    """A place in the consumer group, and the right to write that comes with it."""

    def lease(self) -> Lease | None:
        """None while a rebalance leaves it unknown."""

    def committed_offsets(
        self, partitions: Collection[Partition], stable: bool = True
    ) -> dict[Partition, CommittedOffset] | None:
        """What is committed, for any topics, in one request.

        None while a transaction that could change any of it is open, which under load is much of the time.
        With `stable=False` it is never None, and gives what was committed before such transactions.
        """

    def commit(self, commit: Commit, lease: Lease) -> None:
        """Fails if the lease has ended."""

    def close(self) -> None: ...


class Cluster(Protocol):
    def topics(self, names: Collection[str]) -> dict[str, Topic]:
        """Those of the named topics that exist."""

    def create(self, specs: Sequence[TopicSpec]) -> None: ...
    def objection(self, spec: TopicSpec) -> str | None:
        """Why the broker would not create this topic; None if it would. Changes nothing."""

    def replicas(self) -> int:
        """How many a new topic should have."""

    def setting(self, topic: str, name: str) -> str | None:
        """None if this user may not see it."""

    def starts(self, partitions: Collection[Partition]) -> dict[Partition, int]: ...
    def ends(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """End offsets, open transactions included."""

    def stable_ends(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        """How far a reader can get now: up to the oldest open transaction."""

    def delete_before(self, offsets: Mapping[Partition, int]) -> None:
        """Raises TopicDeniedError if the broker will not, and else nothing but BrokerError."""

    def configure(self, topic: str, settings: Mapping[str, str]) -> None:
        """Changes these settings alone. Raises as delete_before does."""

    def reader(self, patience: float) -> Reader:
        """`patience` is the seconds for which the broker may hold a fetch that finds nothing."""

    def join(self, topic: str, name: str = "") -> Member:
        """`name` is the client id that the others see in members()."""

    def members(self) -> dict[str, str] | None:
        """The group's member ids, each with its client id. None while it rebalances."""

    def publish(self, records: Iterable[Outgoing]) -> None:
        """Deliver in order, outside any transaction."""

    def close(self) -> None: ...


def partitions_of(topics: Mapping[str, Topic]) -> list[Partition]:
    return [Partition(name, number) for name in sorted(topics) for number in range(topics[name].partitions)]

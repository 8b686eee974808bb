"""The parts that a client library supplies. Each raises our errors, never the library's."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from streamdetect.config.daemon import KafkaConfig
from streamdetect.kafka.failures import Refusal
from streamdetect.kafka.port import CommittedOffset, Lease, Outgoing, Partition, Topic, TopicSpec

CLIENT_ID = "streamdetect"
CONNECT_SECONDS = 3
REQUEST_SECONDS = 10
BATCH_BYTES = 256 << 10
REQUEST_BYTES = 1 << 20
POLL_BYTES = 2 << 20

Bound = Literal["start", "stable end", "end"]


class Admin(Protocol):
    def brokers(self) -> int: ...
    def describe(self, names: Collection[str]) -> dict[str, Topic | Refusal]: ...
    def create(self, specs: Sequence[TopicSpec], replicas: int, pretend: bool) -> dict[str, Refusal]:
        """The topics that were not created, or would not be."""

    def setting(self, topic: str, name: str) -> str | None: ...
    def offsets(self, partitions: Collection[Partition], bound: Bound) -> dict[Partition, int]: ...
    def delete_before(self, offsets: Mapping[Partition, int]) -> Refusal | None: ...
    def configure(self, topic: str, settings: Mapping[str, str]) -> Refusal | None: ...
    def committed_offsets(
        self, partitions: Collection[Partition], stable: bool
    ) -> dict[Partition, CommittedOffset] | None: ...
    def members(self) -> dict[str, str] | None: ...
    def close(self) -> None: ...


class Producer(Protocol):
    """No call waits longer than the seconds that it was opened with. After a failure, only close it."""

    def can_fence(self) -> bool:
        """Brokers before 2.5 take a transaction's offsets without looking at the generation."""

    def start_transactions(self) -> None:
        """Once this returns, the broker has ended the last transaction with the same id."""

    def begin(self) -> None: ...
    def deliver(self, records: Iterable[Outgoing]) -> None:
        """Fails unless the broker has acknowledged every record."""

    def send_offsets(
        self, committed_offsets: Mapping[Partition, CommittedOffset], generation: Any
    ) -> None: ...
    def commit(self) -> None: ...
    def close(self) -> None:
        """Drops whatever is unsent."""


class Membership(Protocol):
    """A place in the consumer group, kept by a thread of its own. It reads no records."""

    def lease(self) -> Lease | None: ...
    def commit_offsets(self, committed_offsets: Mapping[Partition, CommittedOffset]) -> None:
        """Outside any transaction."""

    def close(self) -> None: ...


class Client(NamedTuple):
    admin: Callable[[KafkaConfig], Admin]
    producer: Callable[[KafkaConfig, float, str | None], Producer]  # Seconds, and a transactional id.
    membership: Callable[[KafkaConfig, str, str], Membership]  # The topic, and a client id.


def heartbeat_ms(config: KafkaConfig) -> int:
    """A member hears of a rebalance with its next heartbeat, and the whole group waits for that."""
    return min(500, session_ms(config) // 4)


def session_ms(config: KafkaConfig) -> int:
    return int(config.session_timeout.total_seconds() * 1000)

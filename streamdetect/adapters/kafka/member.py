"""The Member port on kafka-python. Its consumer only holds a place in the group, and reads nothing."""

import contextlib
import threading
from collections.abc import Callable, Collection
from typing import Any

from kafka import KafkaConsumer, TopicPartition, errors
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.structs import ConsumerGroupMetadata, MemberState

from streamdetect.adapters.kafka.clients import open_client, translated
from streamdetect.adapters.kafka.port import BrokerError, Commit, Lease, Mark, Partition
from streamdetect.adapters.kafka.writer import Writer, offsets_of
from streamdetect.domain.config.daemon import KafkaConfig


class _Assignor(CooperativeStickyAssignor):  # type: ignore[misc]
    """Reports the assignment of every generation. A rebalance listener hears only of changes."""

    def __init__(self, report: Callable[[list[Any]], None]) -> None:
        super().__init__()
        self._report = report

    def on_assignment(self, assignment: Any, generation: int) -> None:
        super().on_assignment(assignment, generation)
        self._report(assignment.partitions())


class KafkaMember:
    def __init__(self, config: KafkaConfig, topic: str) -> None:
        self._config = config
        self._writer = Writer(config)
        self._granted: Lease | None = None
        self._failure: Exception | None = None
        self._closing = threading.Event()
        session_ms = int(config.session_timeout.total_seconds() * 1000)
        self._consumer = open_client(
            KafkaConsumer,
            config,
            group_id=config.group_id,
            partition_assignment_strategy=[_Assignor(self._grant)],
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(500, session_ms // 4),
            isolation_level="read_committed",
            allow_auto_create_topics=False,
            enable_auto_commit=False,
            metrics_enabled=False,
        )
        self._consumer.subscribe([topic])
        # A leader that joins before it knows the topic hands out no partitions at all.
        with contextlib.suppress(errors.KafkaError):
            self._consumer.beginning_offsets([TopicPartition(topic, 0)], timeout_ms=3_000)
        threading.Thread(target=self._stay_in_group, daemon=True).start()

    def lease(self) -> Lease | None:
        if self._failure:
            raise self._failure
        # An evicted consumer keeps its assignment, and a rejoining one shows its new generation early.
        granted, group = self._granted, self._consumer.group_metadata()
        current = granted and (granted.generation, granted.member) == (group.generation_id, group.member_id)
        return granted if current and group.state == MemberState.STABLE else None

    def marks(self, partitions: Collection[Partition]) -> dict[Partition, Mark] | None:
        self._writer.open()
        marks = {}
        for partition in partitions:
            with translated("read the group's offsets"):
                try:
                    # The first answer can be an old one, kept from a call that timed out.
                    for _ in range(2):
                        found = self._consumer.committed(TopicPartition(*partition), True, timeout_ms=500)
                except errors.KafkaTimeoutError:
                    return None
            if found:
                marks[partition] = Mark(found.offset, found.metadata or "")
        return marks

    def commit(self, commit: Commit, lease: Lease) -> None:
        if self._config.guarantee == "exactly_once":
            # Not the consumer's present metadata: once evicted it has none, which the broker accepts.
            group = ConsumerGroupMetadata(self._config.group_id, lease.generation, lease.member)
            self._writer.transact(commit, group)
            return
        if self.lease() != lease:
            raise BrokerError("the group is rebalancing")
        self._writer.send_in_order(commit)
        with translated("commit"):
            self._consumer.commit(offsets_of(commit), timeout_ms=5_000)

    def close(self) -> None:
        self._closing.set()
        self._writer.close()
        with contextlib.suppress(errors.KafkaError):
            self._consumer.close(autocommit=False, timeout_ms=2_000)

    def _grant(self, partitions: list[Any]) -> None:
        """Runs on the client's I/O thread, so it must not block."""
        for partition in partitions:
            self._consumer.seek(partition, 0)
        self._consumer.pause(*partitions)
        group = self._consumer.group_metadata()
        self._granted = Lease(
            group.generation_id, group.member_id, frozenset(p.partition for p in partitions)
        )

    def _stay_in_group(self) -> None:
        while not self._closing.is_set():
            try:
                # Long and back to back, because a join that ends between two polls is thrown away.
                with translated(f"join the group {self._config.group_id}"):
                    self._consumer.poll(timeout_ms=60_000)
            except BrokerError:
                self._closing.wait(0.2)
            except Exception as error:
                self._failure = error
                return

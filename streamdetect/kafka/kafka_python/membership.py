"""Group membership, on kafka-python."""

import contextlib
import threading
from collections.abc import Callable, Mapping
from typing import Any

from kafka import KafkaConsumer, TopicPartition, errors
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.structs import ConsumerGroupMetadata, MemberState

from streamdetect.config.daemon import KafkaConfig
from streamdetect.kafka.client import heartbeat_ms, session_ms
from streamdetect.kafka.kafka_python.connection import offsets_of, open_client, translated
from streamdetect.kafka.port import BrokerError, CommittedOffset, Lease, Partition


class _Assignor(CooperativeStickyAssignor):  # type: ignore[misc]
    """Reports the assignment of every generation. A rebalance listener hears only of changes."""

    def __init__(self, report: Callable[[list[Any]], None]) -> None:
        super().__init__()
        self._report = report

    def on_assignment(self, assignment: Any, generation: int) -> None:
        super().on_assignment(assignment, generation)
        self._report(assignment.partitions())


def _generation(group: Any) -> Any:
    return ConsumerGroupMetadata(group.group_id, group.generation_id, group.member_id)


class Membership:
    def __init__(self, config: KafkaConfig, topic: str, name: str) -> None:
        self._config = config
        self._granted: Lease | None = None
        self._failure: Exception | None = None
        self._closing = threading.Event()
        self._consumer = open_client(
            KafkaConsumer,
            config,
            client_id=name,
            group_id=config.group_id,
            partition_assignment_strategy=[_Assignor(self._grant)],
            session_timeout_ms=session_ms(config),
            heartbeat_interval_ms=heartbeat_ms(config),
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
        current = granted and granted.generation == _generation(group)
        return granted if current and group.state == MemberState.STABLE else None

    def commit_offsets(self, committed_offsets: Mapping[Partition, CommittedOffset]) -> None:
        with translated("commit"):
            self._consumer.commit(offsets_of(committed_offsets), timeout_ms=5_000)

    def close(self) -> None:
        self._closing.set()
        with contextlib.suppress(errors.KafkaError):
            self._consumer.close(autocommit=False, timeout_ms=2_000)

    def _grant(self, partitions: list[Any]) -> None:
        """Runs on the client's I/O thread, so it must not block."""
        for partition in partitions:
            self._consumer.seek(partition, 0)
        self._consumer.pause(*partitions)
        generation = _generation(self._consumer.group_metadata())
        self._granted = Lease(
            generation, frozenset(each.partition for each in partitions), generation.member_id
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

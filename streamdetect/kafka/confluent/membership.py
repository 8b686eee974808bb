"""Group membership, on librdkafka. Only its thread calls the consumer: a poll locks all others out."""

import threading
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException

from streamdetect.config.daemon import KafkaConfig
from streamdetect.kafka.client import REQUEST_SECONDS, heartbeat_ms, session_ms
from streamdetect.kafka.confluent.connection import offsets_of, open_client, translated
from streamdetect.kafka.failures import failure
from streamdetect.kafka.port import BrokerError, CommittedOffset, Lease, Partition
from streamdetect.types.errors import StreamdetectError

_POLL_SECONDS = 0.05


class Membership:
    def __init__(self, config: KafkaConfig, topic: str, name: str) -> None:
        self._config = config
        self._owned: frozenset[int] = frozenset()
        self._granted: Lease | None = None
        self._failure: Exception | None = None
        self._commits: SimpleQueue[tuple[Mapping[Partition, CommittedOffset], Future[None]]] = SimpleQueue()
        self._closing = threading.Event()
        options = {
            "group.id": config.group_id,
            "client.id": name,
            "group.protocol": "classic",  # The only one that kafka-python speaks.
            "partition.assignment.strategy": "cooperative-sticky",
            "session.timeout.ms": session_ms(config),
            "heartbeat.interval.ms": heartbeat_ms(config),
            "max.poll.interval.ms": max(300_000, session_ms(config)),
            "topic.metadata.refresh.interval.ms": 10_000,
            "enable.auto.commit": False,
        }
        consumer = open_client(Consumer, config, options)
        consumer.subscribe([topic], on_assign=self._grant, on_revoke=self._revoke, on_lost=self._revoke)
        self._thread = threading.Thread(target=self._stay_in_group, args=[consumer], daemon=True)
        self._thread.start()

    def lease(self) -> Lease | None:
        if self._failure:
            raise self._failure
        return self._granted

    def commit_offsets(self, committed_offsets: Mapping[Partition, CommittedOffset]) -> None:
        outcome: Future[None] = Future()
        self._commits.put((committed_offsets, outcome))
        try:
            outcome.result(REQUEST_SECONDS)
        except TimeoutError:
            outcome.cancel()
            raise failure("commit", f"no answer in {REQUEST_SECONDS} s") from None

    def close(self) -> None:
        self._closing.set()
        self._thread.join(2)

    def _grant(self, consumer: Any, added: list[Any]) -> None:
        """Runs once in every generation, also if nothing was added."""
        consumer.incremental_assign([])  # The group counts them as ours all the same, and none is fetched.
        self._owned |= {each.partition for each in added}
        generation, member = consumer.consumer_group_metadata(), consumer.memberid()
        # If it was evicted meanwhile, the metadata names no member, and the broker would not check it.
        is_member = member and member.encode() in generation
        self._granted = Lease(generation, self._owned, member) if is_member else None

    def _revoke(self, consumer: Any, removed: list[Any]) -> None:
        self._granted = None
        self._owned -= {each.partition for each in removed}
        consumer.incremental_unassign([])

    def _stay_in_group(self, consumer: Any) -> None:
        try:
            while not self._closing.is_set():
                with suppress(BrokerError), translated(f"join the group {self._config.group_id}"):
                    if (notice := consumer.poll(0)) is not None:
                        _raise(notice.error())
                with suppress(Empty):
                    _commit(consumer, *self._commits.get(timeout=_POLL_SECONDS))
        except Exception as error:
            self._failure = error
        with suppress(KafkaException):
            consumer.close()


def _raise(error: Any) -> None:
    if error.code() == KafkaError._FATAL:  # It is told once, and the consumer never joins again.
        raise StreamdetectError(f"the Kafka client has left the group for good: {error.str()}; start again")
    raise KafkaException(error)


def _commit(
    consumer: Any, committed_offsets: Mapping[Partition, CommittedOffset], outcome: Future[None]
) -> None:
    if not outcome.set_running_or_notify_cancel():
        return
    try:
        with translated("commit"):
            for answer in consumer.commit(offsets=offsets_of(committed_offsets), asynchronous=False):
                if answer.error:  # It raises only if all of them failed.
                    raise KafkaException(answer.error)
        outcome.set_result(None)
    except StreamdetectError as error:
        outcome.set_exception(error)

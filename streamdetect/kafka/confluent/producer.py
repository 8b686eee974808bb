"""A producer on librdkafka."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import confluent_kafka
from confluent_kafka import KafkaError, KafkaException

from streamdetect.config.daemon import KafkaConfig
from streamdetect.kafka.client import BATCH_BYTES, REQUEST_BYTES, REQUEST_SECONDS
from streamdetect.kafka.confluent.connection import code_of, offsets_of, open_client, translated
from streamdetect.kafka.deadline import in_time
from streamdetect.kafka.failures import START_TRANSACTIONS, Code, failure, over_any_limit
from streamdetect.kafka.inspect import broker_can_fence
from streamdetect.kafka.port import CommittedOffset, Outgoing, Partition


class Producer:
    def __init__(self, config: KafkaConfig, seconds: float, transactional_id: str | None) -> None:
        self._config, self._seconds = config, seconds
        errors: list[tuple[KafkaError, str]] = []
        self._errors = errors
        options = {
            "acks": "all",
            "enable.idempotence": config.guarantee == "exactly_once",
            "max.in.flight.requests.per.connection": 1,
            "partitioner": "murmur2_random",  # As Java and kafka-python place keys; its own way is CRC32.
            "batch.size": BATCH_BYTES,
            "message.max.bytes": REQUEST_BYTES,
            "linger.ms": min(1_000, seconds * 500),  # Every delivery ends in a flush.
            "message.timeout.ms": int(seconds * 1000),
            "queue.buffering.max.messages": 0,
            "topic.metadata.propagation.max.ms": REQUEST_SECONDS * 1000,
            # It is replaced after a failure. Starting over by itself, it would pile up 20 errors a second.
            "metadata.recovery.strategy": "none",
            "delivery.report.only.error": True,
            "on_delivery": lambda error, message: errors.append((error, message.topic())),
        }
        if transactional_id:
            options |= {"transactional.id": transactional_id, "transaction.timeout.ms": int(seconds * 1000)}
        self._client = open_client(confluent_kafka.Producer, config, options)

    def can_fence(self) -> bool:
        return broker_can_fence(self._config)  # librdkafka does not tell.

    def start_transactions(self) -> None:
        # With no connection yet, it would wait half a second before it looks for one again.
        self._in_time("connect", self._client.cluster_id)
        self._in_time(START_TRANSACTIONS, self._client.init_transactions)

    def begin(self) -> None:
        with translated("commit"):
            self._client.begin_transaction()

    def deliver(self, records: Iterable[Outgoing]) -> None:
        produce = self._client.produce
        with translated("publish"):
            for record in records:
                topic, key, value, partition, headers = record
                try:
                    produce(topic, value, key, -1 if partition is None else partition, headers=list(headers))
                except KafkaException as raised:
                    if raised.args[0].code() == Code.TOO_LARGE:
                        raise over_any_limit(record) from None
                    if not self._errors:  # Else it only echoes an earlier failure.
                        raise
                    break
            unsent = self._client.flush(self._seconds)
        for error, topic in self._errors:  # flush() counts a failed send as done.
            raise failure(f"publish to {topic}", error.str(), code_of(error))
        if unsent:
            raise failure("publish", f"no answer in {self._seconds:g} s")

    def send_offsets(self, committed_offsets: Mapping[Partition, CommittedOffset], generation: Any) -> None:
        self._in_time(
            "commit", self._client.send_offsets_to_transaction, offsets_of(committed_offsets), generation
        )

    def commit(self) -> None:
        self._in_time("commit", self._client.commit_transaction)

    def close(self) -> None:
        # Its own close() waits for a broker that may be away. The last reference takes the client with it.
        self._client.purge(blocking=False)
        self._client = None

    def _in_time(self, doing: str, work: Callable[..., None], *arguments: Any) -> None:
        """The client's own timeout lets it clean up, but after a broker's restart it may not be kept."""
        with translated(doing):
            in_time(self._seconds + 1, doing, work, *arguments, self._seconds)

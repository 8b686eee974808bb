"""A producer on kafka-python, with guards against the ways in which it loses records or hangs."""

import contextlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from kafka import KafkaProducer, errors

from streamdetect.config.daemon import KafkaConfig
from streamdetect.kafka.client import BATCH_BYTES, REQUEST_BYTES, REQUEST_SECONDS
from streamdetect.kafka.deadline import in_time
from streamdetect.kafka.failures import START_TRANSACTIONS, over_any_limit
from streamdetect.kafka.kafka_python.connection import offsets_of, open_client, translated
from streamdetect.kafka.port import CommittedOffset, Outgoing, Partition


class Producer:
    def __init__(self, config: KafkaConfig, seconds: float, transactional_id: str | None) -> None:
        self._seconds = seconds
        self._client = open_client(
            KafkaProducer,
            config,
            acks="all",
            allow_auto_create_topics=False,
            metrics_enabled=False,
            batch_size=BATCH_BYTES,
            max_request_size=REQUEST_BYTES,
            linger_ms=1_000,  # Every delivery ends in a flush.
            max_block_ms=REQUEST_SECONDS * 1000,
            retry_backoff_ms=10,
            max_in_flight_requests_per_connection=1,
            enable_idempotence=config.guarantee == "exactly_once",
            transactional_id=transactional_id,
            transaction_timeout_ms=int(seconds * 1000),
        )

    def can_fence(self) -> bool:
        return bool(self._client.config["api_version"] >= (2, 5))

    def start_transactions(self) -> None:
        self._in_time(START_TRANSACTIONS, self._client.init_transactions)

    def begin(self) -> None:
        with translated("commit"):
            self._client.begin_transaction()

    def deliver(self, records: Iterable[Outgoing]) -> None:
        self._in_time("publish", self._send, records)

    def send_offsets(self, committed_offsets: Mapping[Partition, CommittedOffset], generation: Any) -> None:
        self._in_time(
            "commit", self._client.send_offsets_to_transaction, offsets_of(committed_offsets), generation
        )

    def commit(self) -> None:
        self._in_time("commit", self._client.commit_transaction)

    def close(self) -> None:
        # close() alone raises while a send is pending, and leaves the sender retrying it for minutes.
        self._client._sender.force_close()
        self._client._sender.join(1)
        with contextlib.suppress(errors.KafkaError):
            self._client.close(timeout=0)

    def _send(self, records: Iterable[Outgoing]) -> None:
        sends = []
        for record in records:
            topic, key, value, partition, headers = record
            try:
                sends.append((topic, self._client.send(topic, value, key, list(headers), partition)))
            except errors.MessageSizeTooLargeError:
                raise over_any_limit(record) from None
        self._client.flush()
        # flush() hides a failed send, and the transaction would commit without that record.
        for topic, send in sends:
            if not send.succeeded():
                with translated(f"publish to {topic}"):
                    send.get()

    def _in_time(self, doing: str, work: Callable[..., None], *arguments: Any) -> None:
        with translated(doing):
            in_time(self._seconds, doing, work, *arguments)

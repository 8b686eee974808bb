"""Producers on kafka-python, with guards against the ways in which it loses or repeats records."""

import contextlib
import secrets
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any

from kafka import KafkaProducer, OffsetAndMetadata, TopicPartition, errors

from streamdetect.adapters.kafka.clients import open_client, translated
from streamdetect.adapters.kafka.port import BrokerError, Commit, Outgoing
from streamdetect.domain.config.daemon import KafkaConfig
from streamdetect.domain.errors import StreamdetectError


def open_producer(config: KafkaConfig, **options: Any) -> Any:
    shared = {
        "acks": "all",
        "allow_auto_create_topics": False,
        "metrics_enabled": False,
        "batch_size": 256 << 10,
        "linger_ms": 1_000,  # Every delivery ends in a flush.
        "max_block_ms": 10_000,
        "retry_backoff_ms": 10,
        "max_in_flight_requests_per_connection": 1,
        "enable_idempotence": config.guarantee == "exactly_once",
    }
    return open_client(KafkaProducer, config, **shared | options)


def deliver(producer: Any, records: Iterable[Outgoing]) -> None:
    sends = [
        producer.send(record.topic, record.value, record.key, list(record.headers), record.partition)
        for record in records
    ]
    producer.flush()
    # flush() hides a failed send, and the transaction would commit without that record.
    for send in sends:
        send.get()


def discard(producer: Any) -> None:
    # close() alone raises while a send is pending, and leaves the sender retrying it for minutes.
    producer._sender.force_close()
    producer._sender.join(1)
    with contextlib.suppress(errors.KafkaError):
        producer.close(timeout=0)


def offsets_of(commit: Commit) -> dict[Any, Any]:
    return {
        TopicPartition(*partition): OffsetAndMetadata(mark.offset, mark.token, -1)
        for partition, mark in commit.marks.items()
    }


class Writer:
    """One producer for the process, replaced after any failure."""

    def __init__(self, config: KafkaConfig) -> None:
        self._config = config
        self._id = f"{config.group_id}-{secrets.token_hex(6)}"
        self._seconds = config.session_timeout.total_seconds()
        self._producer: Any = None

    def open(self) -> None:
        """Once this returns, the broker has finished or aborted the last producer's transaction."""
        if self._producer:
            return
        if self._config.guarantee == "at_least_once":
            self._producer = open_producer(self._config)
            return
        self._producer = open_producer(
            self._config, transactional_id=self._id, transaction_timeout_ms=int(self._seconds * 1000)
        )
        if self._producer.config["api_version"] < (2, 5):  # It would take the offsets, and fence nobody.
            raise StreamdetectError(
                "exactly-once needs Kafka 2.5 or later; set kafka.guarantee=at_least_once"
            )
        self._attempt(
            "start transactions (a lone broker needs transaction.state.log.replication.factor=1 and "
            "transaction.state.log.min.isr=1; one without transactions, kafka.guarantee=at_least_once)",
            lambda producer: producer.init_transactions(),
        )

    def transact(self, commit: Commit, group: Any) -> None:
        def write(producer: Any) -> None:
            producer.begin_transaction()
            deliver(producer, commit.output + commit.changes + commit.heads)
            # The broker refuses offsets from a past generation. Nothing else fences a former owner.
            producer.send_offsets_to_transaction(offsets_of(commit), group)
            producer.commit_transaction()

        self._attempt("commit", write)

    def send_in_order(self, commit: Commit) -> None:
        def write(producer: Any) -> None:
            for records in (commit.output, commit.changes, commit.heads):
                deliver(producer, records)

        self._attempt("publish", write)

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            discard(producer)

    def _attempt(self, doing: str, work: Callable[[Any], None]) -> None:
        """Work on a thread, because the client's transaction calls wait without limit."""
        self.open()
        producer = self._producer
        outcome: Future[None] = Future()

        def run() -> None:
            try:
                work(producer)
                outcome.set_result(None)
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        try:
            with translated(doing):
                outcome.result(self._seconds)
        except Exception as error:
            # After an abort, this client would add the refused offsets to its next transaction.
            self.close()
            if isinstance(error, TimeoutError):
                raise BrokerError(f"cannot {doing}: no answer in {self._seconds:g} s") from None
            raise

"""The Member port: group membership, and one producer that is replaced after any failure."""

import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from streamdetect.config.daemon import KafkaConfig
from streamdetect.kafka.client import CLIENT_ID, Client, Producer
from streamdetect.kafka.port import BrokerError, Commit, CommittedOffset, Lease, Partition
from streamdetect.kafka.session import AdminSession
from streamdetect.types.errors import StreamdetectError


def new_transactional_id(config: KafkaConfig) -> str:
    return f"{config.group_id}-{secrets.token_hex(6)}"


class KafkaMember:
    def __init__(self, config: KafkaConfig, client: Client, topic: str, name: str) -> None:
        self._config, self._client = config, client
        self._id = new_transactional_id(config) if config.guarantee == "exactly_once" else None
        self._producer: Producer | None = None
        self._session = AdminSession(config, client)
        self._membership = client.membership(config, topic, name or CLIENT_ID)

    def lease(self) -> Lease | None:
        return self._membership.lease()

    def committed_offsets(
        self, partitions: Collection[Partition], stable: bool = True
    ) -> dict[Partition, CommittedOffset] | None:
        with self._writing():  # A new producer settles the transaction of the one that failed.
            pass
        with self._session.connected() as admin:
            return admin.committed_offsets(partitions, stable) if partitions else {}

    def commit(self, commit: Commit, lease: Lease) -> None:
        if self._id:
            self._transact(commit, lease)
            return
        if self.lease() != lease:
            raise BrokerError("the group is rebalancing")
        with self._writing() as producer:
            for records in (commit.output, commit.changes, commit.checkpoints):
                producer.deliver(records)
        self._membership.commit_offsets(commit.committed_offsets)

    def close(self) -> None:
        self._discard_producer()
        self._session.close()
        self._membership.close()

    def _transact(self, commit: Commit, lease: Lease) -> None:
        with self._writing() as producer:
            producer.begin()
            producer.deliver(commit.changes + commit.checkpoints)
            # The broker refuses offsets from a past generation. Nothing else fences a former owner.
            # So not the membership's present generation: once evicted it has none, which the broker accepts.
            producer.send_offsets(commit.committed_offsets, lease.generation)
            # Most subscribers see these before the commit, and again if it fails. So little may follow them.
            if commit.output:
                producer.deliver(commit.output)
            producer.commit()

    @contextmanager
    def _writing(self) -> Iterator[Producer]:
        try:
            if not self._producer:
                seconds = self._config.session_timeout.total_seconds()
                self._producer = self._client.producer(self._config, seconds, self._id)
                if self._id:
                    _start_transactions(self._producer)
            yield self._producer
        except Exception:
            self._discard_producer()
            raise

    def _discard_producer(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            producer.close()


def _start_transactions(producer: Producer) -> None:
    if not producer.can_fence():
        raise StreamdetectError("exactly-once needs Kafka 2.5 or later; set kafka.guarantee=at_least_once")
    producer.start_transactions()

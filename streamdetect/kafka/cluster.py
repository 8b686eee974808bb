"""The Cluster port, on the client library that the config names."""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

from streamdetect.config.daemon import KafkaConfig
from streamdetect.kafka.client import REQUEST_SECONDS, Admin, Client, Producer
from streamdetect.kafka.failures import RIGHTS, Code, failure
from streamdetect.kafka.member import KafkaMember
from streamdetect.kafka.port import (
    BrokerError,
    Outgoing,
    Partition,
    Reader,
    Topic,
    TopicDeniedError,
    TopicSpec,
)
from streamdetect.types.errors import StreamdetectError
from streamdetect.types.extras import needs_extra

_REPLICAS = 3
_PUBLISH_SECONDS = 120


def load_client(config: KafkaConfig) -> Client:
    if config.client == "confluent":
        with needs_extra("confluent", "kafka.client=confluent"):
            from streamdetect.kafka import confluent
        return confluent.CLIENT
    from streamdetect.kafka import kafka_python

    return kafka_python.CLIENT


class KafkaCluster:
    """Connects on first use, and again after a failure."""

    def __init__(self, config: KafkaConfig) -> None:
        self._config, self._client = config, load_client(config)
        self._admin: Admin | None = None
        self._producer: Producer | None = None

    def topics(self, names: Collection[str]) -> dict[str, Topic]:
        found = {}
        with self._connected() as admin:
            for name, answer in admin.describe(names).items():
                if isinstance(answer, Topic):
                    found[name] = answer
                elif answer.code == Code.INVALID_TOPIC:
                    raise StreamdetectError(f"{name!r} is not a valid topic name; check the config")
                elif answer.code == Code.TOPIC_DENIED:
                    raise TopicDeniedError(f"this user has no rights on the topic {name}; {RIGHTS}")
                elif answer.code != Code.UNKNOWN_TOPIC:
                    raise failure(f"look up the topic {name}", answer.cause, answer.code)
        return found

    def create(self, specs: Sequence[TopicSpec]) -> None:
        with self._connected() as admin:
            for name, refusal in admin.create(specs, min(_REPLICAS, admin.brokers())).items():
                if refusal.code != Code.TOPIC_EXISTS:
                    kind = BrokerError if refusal.can_pass else TopicDeniedError
                    raise kind(f"cannot create the topic {name}: {refusal.cause}")
        deadline = time.monotonic() + REQUEST_SECONDS
        while len(self.topics([spec.name for spec in specs])) < len(specs):  # Brokers hear of them later.
            if time.monotonic() > deadline:
                raise BrokerError("the new topics are not ready yet")
            time.sleep(0.05)

    def setting(self, topic: str, name: str) -> str | None:
        with self._connected() as admin:
            return admin.setting(topic, name)

    def starts(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        with self._connected() as admin:
            return admin.offsets(partitions, end=False) if partitions else {}

    def ends(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        with self._connected() as admin:
            return admin.offsets(partitions, end=True) if partitions else {}

    def reader(self, patience: float) -> Reader:
        return self._client.reader(self._config, patience)

    def join(self, topic: str) -> KafkaMember:
        return KafkaMember(self._config, self._client, topic)

    def publish(self, records: Iterable[Outgoing]) -> None:
        self._producer = self._producer or self._client.producer(self._config, _PUBLISH_SECONDS, None)
        try:
            self._producer.deliver(records)
        except StreamdetectError:
            self.close()
            raise

    def close(self) -> None:
        for part in (self._producer, self._admin):
            if part:
                part.close()
        self._admin = self._producer = None

    @contextmanager
    def _connected(self) -> Iterator[Admin]:
        self._admin = self._admin or self._client.admin(self._config)
        try:
            yield self._admin
        except BrokerError:
            self.close()
            raise

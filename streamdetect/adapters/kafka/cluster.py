"""The Cluster port on kafka-python."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import ConfigResource
from kafka.protocol.consumer import OffsetSpec

from streamdetect.adapters.kafka.clients import RIGHTS, open_client, translated
from streamdetect.adapters.kafka.member import KafkaMember
from streamdetect.adapters.kafka.port import (
    BrokerError,
    Outgoing,
    Partition,
    Topic,
    TopicDeniedError,
    TopicSpec,
)
from streamdetect.adapters.kafka.reader import KafkaReader
from streamdetect.adapters.kafka.writer import deliver, discard, open_producer
from streamdetect.domain.config.daemon import KafkaConfig
from streamdetect.domain.errors import StreamdetectError

_REPLICAS = 3


class KafkaCluster:
    """Connects on first use, and again after a failure."""

    def __init__(self, config: KafkaConfig) -> None:
        self._config = config
        self._client: Any = None
        self._producer: Any = None

    def topics(self, names: Collection[str]) -> dict[str, Topic]:
        found = {}
        with self._admin("look up topics") as admin:
            for topic in admin.describe_topics(list(names)):
                error = errors.for_code(topic["error_code"])
                if error is errors.InvalidTopicError:
                    raise StreamdetectError(f"{topic['name']!r} is not a valid topic name; check the config")
                if error is errors.TopicAuthorizationFailedError:
                    raise TopicDeniedError(f"this user has no rights on the topic {topic['name']}; {RIGHTS}")
                if error is errors.NoError:
                    found[topic["name"]] = Topic(topic.get("topic_id") or "", len(topic["partitions"]))
                elif error is not errors.UnknownTopicOrPartitionError:
                    raise error(topic["name"])
        return found

    def create(self, specs: Sequence[TopicSpec]) -> None:
        with self._admin("create topics") as admin:
            replicas = min(_REPLICAS, len(admin.describe_cluster()["brokers"]))
            wanted = {
                name: {"num_partitions": partitions, "replication_factor": replicas, "configs": settings}
                for name, partitions, settings in specs
            }
            for topic in admin.create_topics(wanted, raise_errors=False)["topics"]:
                error = errors.for_code(topic["error_code"])
                if issubclass(error, errors.RetriableError):
                    raise error(topic["name"])
                if error not in (errors.NoError, errors.TopicAlreadyExistsError):
                    cause = topic["error_message"] or error.message
                    raise TopicDeniedError(f"cannot create the topic {topic['name']}: {cause}")
            admin.wait_for_topics(list(wanted))

    def setting(self, topic: str, name: str) -> str | None:
        with self._admin(f"read the settings of {topic}") as admin:
            found = admin.describe_configs([ConfigResource("topic", topic, [name])], config_filter="all")
        value: str | None = found["topic"][topic].get(name, {}).get("value")
        return value

    def starts(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, OffsetSpec.EARLIEST)

    def ends(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, OffsetSpec.LATEST)

    def reader(self, patience: float) -> KafkaReader:
        return KafkaReader(self._config, patience)

    def join(self, topic: str) -> KafkaMember:
        return KafkaMember(self._config, topic)

    def publish(self, records: Iterable[Outgoing]) -> None:
        self._producer = self._producer or open_producer(self._config)
        with translated("publish"):
            deliver(self._producer, records)

    def close(self) -> None:
        if self._producer:
            discard(self._producer)
        if self._client:
            self._client.close()
        self._client = self._producer = None

    @contextmanager
    def _admin(self, doing: str) -> Iterator[Any]:
        self._client = self._client or open_client(KafkaAdminClient, self._config)
        try:
            with translated(doing):
                yield self._client
        except BrokerError:
            self.close()
            raise

    def _offsets(self, partitions: Collection[Partition], which: Any) -> dict[Partition, int]:
        with self._admin("look up offsets") as admin:
            found = admin.list_partition_offsets({TopicPartition(*each): which for each in partitions})
        return {Partition(*partition): answer.offset for partition, answer in found.items()}

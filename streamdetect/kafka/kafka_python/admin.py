"""Topics and their offsets, on kafka-python."""

from collections.abc import Collection, Sequence
from typing import Any

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import ConfigResource
from kafka.protocol.consumer import OffsetSpec

from streamdetect.config.daemon import KafkaConfig
from streamdetect.kafka.failures import Refusal
from streamdetect.kafka.kafka_python.connection import open_client, translated
from streamdetect.kafka.port import Partition, Topic, TopicSpec


class Admin:
    def __init__(self, config: KafkaConfig) -> None:
        self._client = open_client(KafkaAdminClient, config)

    def brokers(self) -> int:
        with translated("list the brokers"):
            return len(self._client.describe_cluster()["brokers"])

    def describe(self, names: Collection[str]) -> dict[str, Topic | Refusal]:
        with translated("look up topics"):
            topics = self._client.describe_topics(list(names))
        return {
            topic["name"]: _refusal(topic) or Topic(topic.get("topic_id") or "", len(topic["partitions"]))
            for topic in topics
        }

    def create(self, specs: Sequence[TopicSpec], replicas: int) -> dict[str, Refusal]:
        wanted = {
            name: {"num_partitions": partitions, "replication_factor": replicas, "configs": settings}
            for name, partitions, settings in specs
        }
        with translated("create topics"):
            topics = self._client.create_topics(wanted, raise_errors=False)["topics"]
        return {topic["name"]: refusal for topic in topics if (refusal := _refusal(topic))}

    def setting(self, topic: str, name: str) -> str | None:
        with translated(f"read the settings of {topic}"):
            found = self._client.describe_configs(
                [ConfigResource("topic", topic, [name])], config_filter="all"
            )
        value: str | None = found["topic"][topic].get(name, {}).get("value")
        return value

    def offsets(self, partitions: Collection[Partition], end: bool) -> dict[Partition, int]:
        which = OffsetSpec.LATEST if end else OffsetSpec.EARLIEST
        with translated("look up offsets"):
            found = self._client.list_partition_offsets({TopicPartition(*each): which for each in partitions})
        return {Partition(*partition): answer.offset for partition, answer in found.items()}

    def close(self) -> None:
        self._client.close()


def _refusal(topic: dict[str, Any]) -> Refusal | None:
    code = topic["error_code"]
    return Refusal(code, topic.get("error_message") or errors.for_code(code).message) if code else None

"""Topics, their offsets and those of the group, on kafka-python."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import AlterConfigOp, ConfigResource, ConfigResourceType
from kafka.protocol.admin import DescribeGroupsRequest, IncrementalAlterConfigsRequest
from kafka.protocol.consumer import IsolationLevel, OffsetFetchRequest, OffsetSpec

from streamdetect.config.daemon import KafkaConfig
from streamdetect.kafka.client import Bound
from streamdetect.kafka.failures import Code, Refusal
from streamdetect.kafka.kafka_python.connection import open_client, translated
from streamdetect.kafka.port import CommittedOffset, Partition, Topic, TopicSpec


class Admin:
    def __init__(self, config: KafkaConfig) -> None:
        self._group = config.group_id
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

    def create(self, specs: Sequence[TopicSpec], replicas: int, pretend: bool) -> dict[str, Refusal]:
        wanted = {
            name: {"num_partitions": partitions, "replication_factor": replicas, "configs": settings}
            for name, partitions, settings in specs
        }
        with translated("create topics"):
            topics = self._client.create_topics(wanted, validate_only=pretend, raise_errors=False)["topics"]
        return {topic["name"]: refusal for topic in topics if (refusal := _refusal(topic))}

    def setting(self, topic: str, name: str) -> str | None:
        with translated(f"read the settings of {topic}"):
            found = self._client.describe_configs(
                [ConfigResource("topic", topic, [name])], config_filter="all"
            )
        value: str | None = found["topic"][topic].get(name, {}).get("value")
        return value

    def offsets(self, partitions: Collection[Partition], bound: Bound) -> dict[Partition, int]:
        which = OffsetSpec.EARLIEST if bound == "start" else OffsetSpec.LATEST
        isolation = (
            IsolationLevel.READ_COMMITTED if bound == "stable end" else IsolationLevel.READ_UNCOMMITTED
        )
        wanted = {TopicPartition(*each): which for each in partitions}
        with translated("look up offsets"):
            found = self._client.list_partition_offsets(wanted, isolation)
        return {Partition(*partition): answer.offset for partition, answer in found.items()}

    def delete_before(self, offsets: Mapping[Partition, int]) -> Refusal | None:
        with translated("delete old records"):
            try:
                self._client.delete_records({TopicPartition(*each): offsets[each] for each in offsets})
            except errors.BrokerResponseError as error:
                if error.errno is None:  # It sums up several failures in a text, with no code.
                    return next(filter(None, (self.delete_before({p: offsets[p]}) for p in offsets)), None)
                return Refusal(error.errno, error.message)
        return None

    def configure(self, topic: str, settings: Mapping[str, str]) -> Refusal | None:
        entries = [(name, AlterConfigOp.SET, value) for name, value in settings.items()]
        request = IncrementalAlterConfigsRequest(
            resources=[(ConfigResourceType.TOPIC, topic, entries)], validate_only=False
        )
        with translated(f"change the settings of {topic}"):
            try:
                [answer] = self._ask(request).responses
            except errors.UnsupportedVersionError as error:
                return Refusal(Code.UNSUPPORTED_VERSION, str(error))
        return _refusal(answer.to_dict())

    def members(self) -> dict[str, str] | None:
        request = DescribeGroupsRequest(groups=[self._group], include_authorized_operations=False)
        with translated("list the group's members"):
            [group] = self._ask(request, self._group).groups
            if group.error_code == Code.UNKNOWN_GROUP:
                return {}
            _check(group)
        settled = group.group_state in ("Stable", "Empty", "Dead")
        return {each.member_id: each.client_id for each in group.members} if settled else None

    def committed_offsets(
        self, partitions: Collection[Partition], stable: bool
    ) -> dict[Partition, CommittedOffset] | None:
        numbers: dict[str, list[int]] = {}
        for topic, number in partitions:
            numbers.setdefault(topic, []).append(number)
        request = OffsetFetchRequest(
            group_id=self._group, topics=list(numbers.items()), require_stable=stable, max_version=7
        )
        committed_offsets = {}
        with translated("read the group's offsets"):
            answer = self._ask(request, self._group)
            _check(answer)
            for topic, each in ((t.name, each) for t in answer.topics for each in t.partitions):
                if each.error_code == errors.UnstableOffsetCommitError.errno:
                    return None
                _check(each)
                if each.committed_offset >= 0:
                    token = (each.metadata or "").removesuffix("\0")
                    committed_offsets[Partition(topic, each.partition_index)] = CommittedOffset(
                        each.committed_offset, token
                    )
        return committed_offsets

    def close(self) -> None:
        self._client.close()

    def _ask(self, request: Any, group: str | None = None) -> Any:
        """Asks the group's coordinator, or any broker. The client's calls lose options and error codes."""
        manager = self._client._manager

        async def exchange() -> Any:
            node = await self._client._find_coordinator_id(group) if group else None
            return await manager.send(request, node_id=node)

        return manager.run(exchange)


def _check(answer: Any) -> None:
    if answer.error_code:
        raise errors.for_code(answer.error_code)()


def _refusal(topic: dict[str, Any]) -> Refusal | None:
    code = topic["error_code"]
    return Refusal(code, topic.get("error_message") or errors.for_code(code).message) if code else None

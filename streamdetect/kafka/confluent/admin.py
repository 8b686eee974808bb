"""Topics, their offsets and those of the group, on librdkafka."""

import struct
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future
from typing import Any
from uuid import UUID

from confluent_kafka import (
    ConsumerGroupState,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    OffsetSpec,
)
from confluent_kafka.cimpl import NewTopic

from streamdetect.config.daemon import KafkaConfig
from streamdetect.kafka.client import CONNECT_SECONDS, REQUEST_SECONDS, Bound
from streamdetect.kafka.confluent.connection import code_of, open_client, translated
from streamdetect.kafka.failures import Code, Refusal, failure
from streamdetect.kafka.port import CommittedOffset, Partition, Topic, TopicSpec

_SETTLED = (ConsumerGroupState.STABLE, ConsumerGroupState.EMPTY, ConsumerGroupState.DEAD)


class Admin:
    def __init__(self, config: KafkaConfig) -> None:
        self._group = config.group_id
        self._client = open_client(AdminClient, config, {})
        self.brokers()

    def brokers(self) -> int:
        with translated("connect"):
            return len(self._answer(self._client.describe_cluster(request_timeout=CONNECT_SECONDS)).nodes)

    def describe(self, names: Collection[str]) -> dict[str, Topic | Refusal]:
        asked = self._client.describe_topics(TopicCollection(list(names)), request_timeout=REQUEST_SECONDS)
        with translated("look up topics"):
            answers = self._answers(asked)
        return {name: each if isinstance(each, Refusal) else _topic(each) for name, each in answers.items()}

    def create(self, specs: Sequence[TopicSpec], replicas: int, pretend: bool) -> dict[str, Refusal]:
        wanted = [NewTopic(name, count, replicas, config=dict(settings)) for name, count, settings in specs]
        asked = self._client.create_topics(
            wanted, validate_only=pretend, request_timeout=REQUEST_SECONDS, operation_timeout=REQUEST_SECONDS
        )
        with translated("create topics"):
            return {name: refusal for name, refusal in self._answers(asked).items() if refusal}

    def setting(self, topic: str, name: str) -> str | None:
        asked = self._client.describe_configs(
            [ConfigResource("topic", topic)], request_timeout=REQUEST_SECONDS
        )
        with translated(f"read the settings of {topic}"):
            [settings] = self._answers(asked).values()
        return settings[name].value if not isinstance(settings, Refusal) and name in settings else None

    def offsets(self, partitions: Collection[Partition], bound: Bound) -> dict[Partition, int]:
        which = OffsetSpec.earliest() if bound == "start" else OffsetSpec.latest()  # type: ignore[no-untyped-call]
        isolation = (
            IsolationLevel.READ_COMMITTED if bound == "stable end" else IsolationLevel.READ_UNCOMMITTED
        )
        asked = self._client.list_offsets(
            {TopicPartition(*each): which for each in partitions},
            isolation_level=isolation,
            request_timeout=REQUEST_SECONDS,
        )
        with translated("look up offsets"):
            return {Partition(p.topic, p.partition): self._answer(each).offset for p, each in asked.items()}

    def delete_before(self, offsets: Mapping[Partition, int]) -> Refusal | None:
        wanted = [TopicPartition(*partition, offset) for partition, offset in offsets.items()]
        asked = self._client.delete_records(
            wanted, request_timeout=REQUEST_SECONDS, operation_timeout=REQUEST_SECONDS
        )
        with translated("delete old records"):
            return self._first_refusal(asked)

    def configure(self, topic: str, settings: Mapping[str, str]) -> Refusal | None:
        entries = [
            ConfigEntry(*each, incremental_operation=AlterConfigOpType.SET) for each in settings.items()
        ]
        asked = self._client.incremental_alter_configs(
            [ConfigResource("topic", topic, incremental_configs=entries)], request_timeout=REQUEST_SECONDS
        )
        with translated(f"change the settings of {topic}"):
            return self._first_refusal(asked)

    def members(self) -> dict[str, str] | None:
        asked = self._client.describe_consumer_groups([self._group], request_timeout=REQUEST_SECONDS)
        with translated("list the group's members"):
            [group] = self._answers(asked).values()
        if not isinstance(group, Refusal):
            return (
                {each.member_id: each.client_id for each in group.members}
                if group.state in _SETTLED
                else None
            )
        if group.code == Code.UNKNOWN_GROUP:
            return {}
        raise failure("list the group's members", group.cause, group.code)

    def committed_offsets(
        self, partitions: Collection[Partition], stable: bool
    ) -> dict[Partition, CommittedOffset] | None:
        wanted = ConsumerGroupTopicPartitions(self._group, [TopicPartition(*each) for each in partitions])
        asked = self._client.list_consumer_group_offsets(
            [wanted], require_stable=stable, request_timeout=REQUEST_SECONDS
        )
        with translated("read the group's offsets"):
            try:
                found = self._answer(asked[self._group]).topic_partitions
                # Left unchecked, a partition with an open transaction would pass for one with no offset.
                if errors := [each.error for each in found if each.error]:
                    raise KafkaException(errors[0])
            except KafkaException as raised:
                if raised.args[0].code() == KafkaError.UNSTABLE_OFFSET_COMMIT:
                    return None
                raise
        return {
            Partition(p.topic, p.partition): CommittedOffset(p.offset, _token(p))
            for p in found
            if p.offset >= 0
        }

    def close(self) -> None:
        self._client = None  # It has no method for this.

    def _answer(self, future: Future[Any]) -> Any:
        try:
            return future.result(2 * REQUEST_SECONDS)
        except TimeoutError:
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT)) from None
        finally:
            self._client.poll(0)  # Its log piles up until it is polled.

    def _first_refusal(self, asked: Mapping[Any, Future[Any]]) -> Refusal | None:
        return next((each for each in self._answers(asked).values() if isinstance(each, Refusal)), None)

    def _answers(self, asked: Mapping[Any, Future[Any]]) -> dict[Any, Any]:
        answers = {}
        for subject, future in asked.items():
            try:
                answers[subject] = self._answer(future)
            except KafkaException as raised:
                error = raised.args[0]
                if code_of(error) < 0:  # Not the broker's word on this subject.
                    raise
                answers[subject] = Refusal(code_of(error), error.str())
        return answers


def _token(offset: Any) -> str:
    """The client reads up to a zero byte. If another program wrote none, it runs on into any bytes."""
    try:
        return offset.metadata or ""
    except UnicodeDecodeError as error:
        return error.object[: error.start].decode()


def _topic(description: Any) -> Topic:
    halves = (
        description.topic_id.get_most_significant_bits(),
        description.topic_id.get_least_significant_bits(),
    )
    number = UUID(bytes=struct.pack(">qq", *halves))
    # Spelled as kafka-python does, or a change of client would look like a topic created anew.
    return Topic(str(number) if number.int else "", len(description.partitions))

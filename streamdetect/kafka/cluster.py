"""The Cluster port, on the client library that the config names."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from streamdetect.config.daemon import KafkaConfig
from streamdetect.kafka import kafka_python
from streamdetect.kafka.client import REQUEST_SECONDS, Admin, Bound, Client, Producer
from streamdetect.kafka.failures import RIGHTS, Code, Refusal, failure
from streamdetect.kafka.kafka_python.reader import KafkaReader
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
from streamdetect.kafka.session import AdminSession
from streamdetect.types.errors import StreamdetectError
from streamdetect.types.extras import needs_extra

_REPLICAS = 3
_PUBLISH_SECONDS = 120


def load_client(config: KafkaConfig) -> Client:
    if config.client == "confluent":
        with needs_extra("confluent", "kafka.client=confluent"):
            from streamdetect.kafka import confluent
        return confluent.CLIENT
    return kafka_python.CLIENT


class KafkaCluster:
    """Connects on first use, and again after a failure."""

    def __init__(self, config: KafkaConfig) -> None:
        self._config, self._client = config, load_client(config)
        self._session = AdminSession(config, self._client)
        self._producer: Producer | None = None

    def topics(self, names: Collection[str]) -> dict[str, Topic]:
        found = {}
        with self._session.connected() as admin:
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
        for name, refusal in self._refusals(specs, pretend=False).items():
            raise TopicDeniedError(f"cannot create the topic {name}: {refusal.cause}")
        deadline = time.monotonic() + REQUEST_SECONDS
        while len(self.topics([spec.name for spec in specs])) < len(specs):  # Brokers hear of them later.
            if time.monotonic() > deadline:
                raise BrokerError("the new topics are not ready yet")
            time.sleep(0.05)

    def objection(self, spec: TopicSpec) -> str | None:
        return next((refusal.cause for refusal in self._refusals([spec], pretend=True).values()), None)

    def replicas(self) -> int:
        with self._session.connected() as admin:
            return min(_REPLICAS, admin.brokers())

    def setting(self, topic: str, name: str) -> str | None:
        with self._session.connected() as admin:
            return admin.setting(topic, name)

    def starts(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, "start")

    def ends(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, "end")

    def stable_ends(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, "stable end")

    def delete_before(self, offsets: Mapping[Partition, int]) -> None:
        if offsets:
            names = ", ".join(sorted({partition.topic for partition in offsets}))
            self._change(f"delete old records of {names}", lambda admin: admin.delete_before(offsets))

    def configure(self, topic: str, settings: Mapping[str, str]) -> None:
        if settings:
            self._change(f"change the settings of {topic}", lambda admin: admin.configure(topic, settings))

    def reader(self, patience: float) -> Reader:
        return KafkaReader(self._config, patience)

    def join(self, topic: str, name: str = "") -> KafkaMember:
        return KafkaMember(self._config, self._client, topic, name)

    def members(self) -> dict[str, str] | None:
        with self._session.connected() as admin:
            return admin.members()

    def publish(self, records: Iterable[Outgoing]) -> None:
        self._producer = self._producer or self._client.producer(self._config, _PUBLISH_SECONDS, None)
        try:
            self._producer.deliver(records)
        except StreamdetectError:
            self.close()
            raise

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            producer.close()
        self._session.close()

    def _refusals(self, specs: Sequence[TopicSpec], pretend: bool) -> dict[str, Refusal]:
        """Asks for all replicas first: a stopped broker may not be listed, yet can hold one."""
        with self._session.connected() as admin:
            for replicas in range(_REPLICAS, 0, -1):
                refusals = admin.create(specs, replicas, pretend)
                if all(refusal.code != Code.INVALID_REPLICAS for refusal in refusals.values()):
                    break
            for name, refusal in refusals.items():
                if refusal.can_pass:
                    raise BrokerError(f"cannot create the topic {name}: {refusal.cause}")
        return {name: refusal for name, refusal in refusals.items() if refusal.code != Code.TOPIC_EXISTS}

    def _offsets(self, partitions: Collection[Partition], bound: Bound) -> dict[Partition, int]:
        with self._session.connected() as admin:
            return admin.offsets(partitions, bound) if partitions else {}

    def _change(self, doing: str, change: Callable[[Admin], Refusal | None]) -> None:
        """The daemon can do without these changes, so none of their failures may end it."""
        try:
            with self._session.connected() as admin:
                refusal = change(admin)
        except StreamdetectError as error:
            raise BrokerError(str(error)) from None
        if refusal:
            raise (TopicDeniedError if refusal.forbids else BrokerError)(f"cannot {doing}: {refusal.cause}")

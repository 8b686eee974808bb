"""The Reader port on librdkafka."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby, repeat
from operator import itemgetter
from typing import Any

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from streamdetect.config.daemon import KafkaConfig
from streamdetect.kafka.client import CONNECT_SECONDS, FETCH_BYTES, RECORDS_PER_POLL, REQUEST_SECONDS
from streamdetect.kafka.confluent.connection import open_client, translated
from streamdetect.kafka.failures import Code, failure
from streamdetect.kafka.port import OutOfRangeError, Partition, Record, Stored

# A reader needs no rights on its group, and a missing topic is for the caller to notice.
_HARMLESS = (KafkaError.GROUP_AUTHORIZATION_FAILED, KafkaError.UNKNOWN_TOPIC_OR_PART)
_CORRUPT = (KafkaError._BAD_MSG, KafkaError._BAD_COMPRESSION)


class Reader:
    """Keeps the positions itself, and assigns a partition only while it is wanted.

    librdkafka's position, seek and pause each act later, on another thread, and can undo one another.
    """

    def __init__(self, config: KafkaConfig, patience: float) -> None:
        options = {
            "group.id": config.group_id,  # Required, although a reader never joins or commits.
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "auto.offset.reset": "error",
            "isolation.level": "read_committed",
            "enable.partition.eof": True,  # It tells the position past markers and aborted records.
            "check.crcs": True,
            "socket.timeout.ms": REQUEST_SECONDS * 1000,
            "reconnect.backoff.ms": 1_000,  # Nobody polls in an outage, and each try queues an error.
            "fetch.wait.max.ms": int(patience * 1000),
            "fetch.max.bytes": FETCH_BYTES,
            "fetch.error.backoff.ms": 100,
            "queued.max.messages.kbytes": FETCH_BYTES >> 10,
            "queued.min.messages": 2 * RECORDS_PER_POLL,
            "fetch.queue.backoff.ms": 10,  # By default, a full queue stops fetching for a second.
        }
        self._consumer = open_client(Consumer, config, options)
        self._positions: dict[Partition, int] = {}
        self._assigned: set[Partition] = set()
        self._looked_up: set[str] = set()

    def seek(self, partition: Partition, offset: int) -> None:
        self._positions[partition] = offset
        with translated("read"):
            self._assign(self._assigned - {partition})

    def poll(self, partitions: Collection[Partition], seconds: float) -> Mapping[Partition, Sequence[Record]]:
        with translated("read"):
            self._assign(set(partitions))
            # consume() would wait until it has them all.
            messages = self._consumer.consume(RECORDS_PER_POLL, 0)
            if not messages and (first := self._consumer.poll(seconds)) is not None:
                messages = [first, *self._consumer.consume(RECORDS_PER_POLL, 0)]
            ends = {}
            if any(map(Message.error, messages)):
                ends = self._ends([message for message in messages if message.error()])
                messages = [message for message in messages if not message.error()]
        fetched = _by_partition(messages)
        self._positions.update((partition, records[-1].offset + 1) for partition, records in fetched.items())
        self._positions.update((each, max(end, self._positions[each])) for each, end in ends.items())
        return fetched

    def position(self, partition: Partition) -> int:
        return self._positions[partition]

    def close(self) -> None:
        self._consumer.close()

    def _assign(self, wanted: set[Partition]) -> None:
        if gone := self._assigned - wanted:
            self._consumer.incremental_unassign([TopicPartition(*each) for each in gone])
        if new := wanted - self._assigned:
            self._consumer.incremental_assign([TopicPartition(*each, self._positions[each]) for each in new])
        self._assigned = wanted
        for topic in {each.topic for each in new} - self._looked_up:
            self._looked_up.add(topic)
            self._consumer.list_topics(topic, CONNECT_SECONDS)  # By itself, it looks once a second.

    def _ends(self, notices: list[Any]) -> dict[Partition, int]:
        """How far partitions were read to their end. Raises if a notice is an error."""
        ends = {}
        for notice in notices:
            code, partition = notice.error().code(), Partition(notice.topic(), notice.partition())
            if code == KafkaError._PARTITION_EOF:
                ends[partition] = notice.offset()
            elif code == KafkaError._AUTO_OFFSET_RESET and self._is_in_range(partition):
                self._assign(self._assigned - {partition})  # The notice dates from before a seek.
            elif code not in _HARMLESS:
                self._assign(set())  # The records that came with the error will be read again.
                if code == KafkaError._AUTO_OFFSET_RESET:
                    raise OutOfRangeError([partition])
                cause = f"{partition}: {notice.error().str()}" if notice.topic() else notice.error().str()
                raise failure("read", cause, Code.CORRUPT_RECORD if code in _CORRUPT else code)
        return ends

    def _is_in_range(self, partition: Partition) -> bool:
        bounds = self._consumer.get_watermark_offsets(TopicPartition(*partition), REQUEST_SECONDS)
        return bool(bounds and bounds[0] <= self._positions[partition] <= bounds[1])


def _by_partition(messages: list[Any]) -> dict[Partition, list[Stored]]:
    fetched: dict[Partition, list[Stored]] = {}
    for topic, same_topic in groupby(messages, Message.topic):
        for number, run in groupby(same_topic, Message.partition):
            partition = Partition(str(topic), number or 0)
            fetched.setdefault(partition, []).extend(_records(partition, list(run)))
    return fetched


def _records(partition: Partition, messages: list[Any]) -> Iterable[Stored]:
    """Column by column, so that the loops run in C."""
    columns: list[Iterable[Any]] = [
        *map(repeat, partition),
        map(Message.offset, messages),
        map(itemgetter(1), map(Message.timestamp, messages)),
        map(Message.key, messages),
        map(Message.value, messages),
        _headers(messages),
    ]
    return map(Stored, *columns)


def _headers(messages: list[Any]) -> list[Any]:
    """Asks each message only once: after a name that is not UTF-8, a second answer would crash Python."""
    found: list[Any] = []
    answers = map(Message.headers, messages)
    while len(found) < len(messages):
        try:
            found.extend(answers)
        except (SystemError, UnicodeDecodeError):
            found.append(None)
    return [headers or () for headers in found]

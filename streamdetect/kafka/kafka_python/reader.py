"""The Reader port, for both clients: librdkafka cannot be told how much it may unpack."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain

from kafka import KafkaConsumer, TopicPartition

from streamdetect.config.daemon import KafkaConfig
from streamdetect.kafka.client import POLL_BYTES
from streamdetect.kafka.kafka_python.batches import compile_kernels
from streamdetect.kafka.kafka_python.connection import open_client, translated
from streamdetect.kafka.kafka_python.fetcher import ByteFetcher
from streamdetect.kafka.port import Partition, Record

_FETCH_BYTES = 4 << 20  # From each broker, still compressed.
# Of all partitions together. Each is read in steps of its part, so that the caller can keep them in step.
_ROUND_BYTES, _ROUND_FETCH_BYTES = 8 << 20, 64 << 20
_LEAST_BYTES = 32 << 10


class KafkaReader:
    def __init__(self, config: KafkaConfig, patience: float) -> None:
        compile_kernels()
        self._consumer = open_client(
            KafkaConsumer,
            config,
            isolation_level="read_committed",
            auto_offset_reset="none",
            allow_auto_create_topics=False,
            enable_auto_commit=False,
            metrics_enabled=False,
            fetch_max_wait_ms=int(patience * 1000),
            fetch_max_bytes=_FETCH_BYTES,
            max_poll_records=POLL_BYTES,
            receive_message_max_bytes=(1 << 31) - 1,  # A batch comes whole, as large as the broker allows.
            retry_backoff_ms=20,
        )
        consumer = self._consumer
        consumer._fetcher = ByteFetcher(consumer._client, consumer._subscription, **consumer.config)
        self._positions: dict[Partition, int] = {}
        self._active: set[Partition] = set()

    def seek(self, partition: Partition, offset: int) -> None:
        known = partition in self._positions
        self._positions[partition] = offset
        if not known:
            self._consumer.assign([TopicPartition(*each) for each in self._positions])
            self._consumer.pause(TopicPartition(*partition))
            most = min(max(_ROUND_FETCH_BYTES // len(self._positions), _LEAST_BYTES), 1 << 20)
            self._consumer._fetcher.config["max_partition_fetch_bytes"] = most
        self._consumer.seek(TopicPartition(*partition), offset)

    def poll(self, partitions: Collection[Partition], seconds: float) -> Mapping[Partition, Sequence[Record]]:
        wanted = set(partitions)
        self._consumer.pause(*(TopicPartition(*each) for each in self._active - wanted))
        self._consumer.resume(*(TopicPartition(*each) for each in wanted - self._active))
        self._active = wanted
        room = min(max(_ROUND_BYTES // max(len(self._positions), 1), _LEAST_BYTES), POLL_BYTES)
        with translated("read"):
            polled = self._consumer.poll(timeout_ms=seconds * 1000, max_records=room)
        # A partition has one fetch at a time, so hardly ever a second item.
        fetched = {Partition(*each): [*chain(*own)] if own[1:] else own[0] for each, own in polled.items()}
        self._positions.update((partition, records[-1].offset + 1) for partition, records in fetched.items())
        return fetched

    def position(self, partition: Partition) -> int:
        with translated("read"):
            position = self._consumer.position(TopicPartition(*partition), timeout_ms=0)
        if position is not None:
            self._positions[partition] = position
        return self._positions[partition]

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=0)

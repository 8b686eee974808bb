"""`tail`: follows the topic of events, or that of incidents."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

import msgspec

from streamdetect.config import Config
from streamdetect.daemon.topics import Topics
from streamdetect.kafka.cluster import KafkaCluster
from streamdetect.kafka.inspect import diagnose
from streamdetect.kafka.port import (
    BrokerError,
    Cluster,
    OutOfRangeError,
    Partition,
    Reader,
    partitions_of,
)
from streamdetect.outputs.problems import ProblemLog
from streamdetect.outputs.terminal import EventPrinter, printable
from streamdetect.types.events import Event
from streamdetect.types.incidents import Incident

_log = logging.getLogger(__name__)

_LOOK_SECONDS = 2.0


class Follower:
    """Committed events or incidents, also from partitions that appear later."""

    def __init__(self, cluster: Cluster, config: Config, incidents: bool, from_start: bool) -> None:
        self._cluster, self._from_start = cluster, from_start
        self.topic = Topics.named_by(config).incidents if incidents else config.output.topic
        self._kind: type[Event | Incident] = Incident if incidents else Event
        self._reader: Reader | None = None
        self._partitions: list[Partition] = []
        self._looked_at: float | None = None
        self._problems = ProblemLog()

    def poll(self, seconds: float) -> Iterator[Event | Incident]:
        self._reader = reader = self._reader or self._cluster.reader(patience=0.5)
        if self._looked_at is None or time.monotonic() - self._looked_at > _LOOK_SECONDS:
            self._look(reader)
        if not self._partitions:
            time.sleep(seconds)
            return
        try:
            fetched = reader.poll(self._partitions, seconds)
        except OutOfRangeError as error:
            self._partitions = [each for each in self._partitions if each not in error.partitions]
            return
        for partition, records in fetched.items():
            for record in records:
                try:
                    yield msgspec.json.decode(record.value or b"", type=self._kind)
                except (ValueError, RecursionError) as error:
                    problem = f"the message is not an {self._kind.__name__.lower()}: {error}"
                    self._problems.report("foreign", f"{partition} offset {record.offset}: {problem}")

    def close(self) -> None:
        if self._reader:
            self._reader.close()

    def _look(self, reader: Reader) -> None:
        found = partitions_of(self._cluster.topics([self.topic]))
        new = [partition for partition in found if partition not in self._partitions]
        is_first = self._looked_at is None
        offsets = self._cluster.ends(new) if is_first and not self._from_start else self._cluster.starts(new)
        for partition, offset in offsets.items():
            reader.seek(partition, offset)
        self._partitions, self._looked_at = found, time.monotonic()
        if is_first and not found:
            _log.info("Waiting for the topic %s, which `streamdetect run` creates", self.topic)


class Outages:
    """For a loop that waits for the broker: each outage is logged once, with its cause."""

    def __init__(self, config: Config) -> None:
        self._kafka, self._away = config.kafka, False

    @contextmanager
    def endured(self) -> Iterator[None]:
        try:
            yield
            self.end()
        except BrokerError as error:
            if not self._away:
                cause = printable(diagnose(self._kafka) or str(error))
                _log.warning("Waiting for Kafka at %s: %s", self._kafka.bootstrap_servers, cause)
            self._away = True
            time.sleep(0.5)

    def end(self) -> None:
        self._away = False


def tail(format: str, incidents: bool, from_start: bool, config: Config) -> None:
    printer, outages = EventPrinter(format, sys.stdout, incidents), Outages(config)
    with (
        closing(KafkaCluster(config.kafka)) as cluster,
        closing(Follower(cluster, config, incidents, from_start)) as follower,
    ):
        _log.info("Following %s from %s", follower.topic, "its start" if from_start else "now on")
        while True:
            with outages.endured():
                printer.write(list(follower.poll(0.5)))

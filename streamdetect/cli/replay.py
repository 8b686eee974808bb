"""`replay`: files to the input topic."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain, islice

from streamdetect.config import Config
from streamdetect.inputs.formats import encode_points
from streamdetect.inputs.tables.files import read_files
from streamdetect.inputs.tables.files.paths import checked_inputs
from streamdetect.kafka.cluster import KafkaCluster
from streamdetect.kafka.inspect import diagnose
from streamdetect.kafka.port import BrokerError, Cluster, Outgoing, TopicSpec
from streamdetect.outputs.problems import ProblemLog
from streamdetect.outputs.progress import Progress
from streamdetect.types.errors import StreamdetectError
from streamdetect.types.points import Batch
from streamdetect.types.times import SECOND

_log = logging.getLogger(__name__)

_PARTITIONS = 4
_POINTS_PER_DELIVERY = 10_000
_SHORTEST_PAUSE = 0.02


def replay(paths: Sequence[str], speed: float | None, config: Config) -> None:
    topic, sent = config.input.topics[0], 0
    with (
        read_files(checked_inputs(paths), config, ProblemLog().report, Progress().report) as files,
        closing(KafkaCluster(config.kafka)) as cluster,
    ):
        try:
            ensure_topic(cluster, topic)
            for records in _paced(files, topic, speed) if speed else _at_once(files, topic):
                cluster.publish(records)
                sent += len(records)
        except BrokerError as error:
            cause = diagnose(config.kafka) or error
            raise StreamdetectError(f"stopped after {sent:,} points: {cause}") from None
    _log.info("Sent %s points to %s", f"{sent:,}", topic)


def ensure_topic(cluster: Cluster, topic: str) -> None:
    if not cluster.topics([topic]):
        cluster.create([TopicSpec(topic, _PARTITIONS)])
        _log.info("Created the topic %s", topic)


def _at_once(files: Sequence[Iterator[Batch]], topic: str) -> Iterator[list[Outgoing]]:
    for batch in chain.from_iterable(files):
        points = encode_points(batch)
        while records := [Outgoing(topic, *point) for point in islice(points, _POINTS_PER_DELIVERY)]:
            yield records


def _paced(files: Sequence[Iterator[Batch]], topic: str, speed: float) -> Iterator[list[Outgoing]]:
    """One file after another, each from its own first point."""
    for batches in files:
        began, origin = 0.0, None
        for batch in batches:
            records: list[Outgoing] = []
            for moment, point in zip(batch.time[batch.first].tolist(), encode_points(batch), strict=True):
                if origin is None:
                    began, origin = time.monotonic(), moment
                due = began + (moment - origin) / SECOND / speed
                if due - time.monotonic() > _SHORTEST_PAUSE or len(records) >= _POINTS_PER_DELIVERY:
                    yield records
                    records = []
                    time.sleep(min(max(0, due - time.monotonic()), threading.TIMEOUT_MAX / 2))
                records.append(Outgoing(topic, *point))
            yield records

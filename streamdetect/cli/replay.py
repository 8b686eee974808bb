"""`replay`: files or a server's history to the input topic."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import islice

from streamdetect.cli.origin import Origin
from streamdetect.config import Config
from streamdetect.inputs.formats import HISTORY_HEADER, encode_points
from streamdetect.kafka.cluster import KafkaCluster
from streamdetect.kafka.inspect import diagnose
from streamdetect.kafka.port import BrokerError, Cluster, Outgoing, TopicSpec
from streamdetect.outputs.problems import ProblemLog
from streamdetect.types.errors import StreamdetectError
from streamdetect.types.points import Batch
from streamdetect.types.times import SECOND

_log = logging.getLogger(__name__)

_PARTITIONS = 4
_POINTS_PER_DELIVERY = 10_000
_SHORTEST_PAUSE = 0.02


def replay(origin: Origin, speed: float | None, as_history: bool, config: Config) -> None:
    topic, sent = config.input.topics[0], 0
    headers = ((HISTORY_HEADER, b"1"),) if as_history else ()
    with origin.open(config, ProblemLog()) as parts, closing(KafkaCluster(config.kafka)) as cluster:
        try:
            ensure_topic(cluster, topic)
            for part in parts:
                recorded = _paced(part.recorded, speed) if speed else _at_once(part.recorded)
                # What is followed is the present, which must be able to page.
                for deliveries, marks in ((recorded, headers), (_at_once(part.followed), ())):
                    for points in deliveries:
                        cluster.publish([Outgoing(topic, key, value, None, marks) for key, value in points])
                        sent += len(points)
        except BrokerError as error:
            cause = diagnose(config.kafka) or error
            raise StreamdetectError(f"stopped after {sent:,} points: {cause}") from None
    _log.info("Sent %s points to %s", f"{sent:,}", topic)


def ensure_topic(cluster: Cluster, topic: str) -> None:
    if not cluster.topics([topic]):
        cluster.create([TopicSpec(topic, _PARTITIONS)])
        _log.info("Created the topic %s", topic)


def _at_once(batches: Iterator[Batch]) -> Iterator[list[tuple[bytes, bytes]]]:
    for batch in batches:
        points = encode_points(batch)
        while delivery := list(islice(points, _POINTS_PER_DELIVERY)):
            yield delivery


def _paced(batches: Iterator[Batch], speed: float) -> Iterator[list[tuple[bytes, bytes]]]:
    """The first point goes at once."""
    began, earliest = 0.0, None
    for batch in batches:
        delivery: list[tuple[bytes, bytes]] = []
        for moment, point in zip(batch.time[batch.first].tolist(), encode_points(batch), strict=True):
            if earliest is None:
                began, earliest = time.monotonic(), moment
            due = began + (moment - earliest) / SECOND / speed
            if due - time.monotonic() > _SHORTEST_PAUSE or len(delivery) >= _POINTS_PER_DELIVERY:
                yield delivery
                delivery = []
                time.sleep(min(max(0, due - time.monotonic()), threading.TIMEOUT_MAX / 2))
            delivery.append(point)
        yield delivery

"""`demo --feed`: the made-up fleet, written to a real broker as time passes."""

import logging
import math
import signal
import sys
import time
from contextlib import closing, suppress
from datetime import datetime
from itertools import chain

import msgspec
import numpy as np

from streamdetect.cli.demo_fleet import HISTORY, Fleet
from streamdetect.cli.replay import ensure_topic
from streamdetect.cli.tail import Outages
from streamdetect.config import Config
from streamdetect.daemon.clock import wall_clock
from streamdetect.daemon.topics import scan
from streamdetect.inputs.formats import encode_points
from streamdetect.kafka.cluster import KafkaCluster
from streamdetect.kafka.port import Cluster, Outgoing, partitions_of
from streamdetect.types.times import SECOND, to_micros

_log = logging.getLogger(__name__)

_STEP = SECOND
_STEPS_A_DELIVERY = 50
_RECORDS_SEARCHED = 10_000  # At the end of each partition: more than two deliveries.


class _Stamped(msgspec.Struct):
    timestamp: datetime


def feed(seconds: float | None, config: Config) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # A container's first process has no default.
    until, outages = time.monotonic() + (seconds or math.inf), Outages(config)
    topic = config.input.topics[0]
    with closing(KafkaCluster(config.kafka)) as cluster:
        while time.monotonic() < until:
            with outages.endured():
                ensure_topic(cluster, topic)
                outages.end()
                send(cluster, topic, until)


def send(cluster: Cluster, topic: str, until: float) -> None:
    """Go on from where the topic ends, so that a restart repeats nothing and leaves no gap."""
    fleet = Fleet(0, _STEP, wall_clock())
    newest = _newest(cluster, topic, fleet)
    # The last delivery may have reached only some of the partitions.
    step = max(fleet.first, fleet.steps_until(max(newest.values())) - _STEPS_A_DELIVERY)
    _log.info("Feeding a made-up fleet to %s: its history, then a point every second", topic)
    while time.monotonic() < until:
        end = min(fleet.steps_until(wall_clock()), step + _STEPS_A_DELIVERY)
        if end > step:
            batch = fleet.points(step, end)
            sent = np.array([newest.get(source.series.encode(), 0) for source in batch.sources])
            points = encode_points(batch[batch.time > sent[batch.index]])
            cluster.publish([Outgoing(topic, *point) for point in points])
            step = end
        else:
            time.sleep(0.2)


def _newest(cluster: Cluster, topic: str, fleet: Fleet) -> dict[bytes, int]:
    """By key, the time of each series' newest point on the topic, or 0."""
    partitions = partitions_of(cluster.topics([topic]))
    starts, ends = cluster.starts(partitions), cluster.ends(partitions)
    newest = {
        source.series.encode(): 0 for source in fleet.points(fleet.first, fleet.first + HISTORY).sources
    }
    with closing(cluster.reader(patience=0.1)) as reader:
        for each in partitions:
            start = max(starts[each], ends[each] - _RECORDS_SEARCHED)
            for record in chain.from_iterable(scan(reader, each, start, ends[each])):
                if record.key in newest:
                    with suppress(msgspec.DecodeError):
                        point = msgspec.json.decode(record.value or b"", type=_Stamped)
                        newest[record.key] = to_micros(point.timestamp)
    return newest

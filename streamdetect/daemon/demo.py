"""`demo`: the daemon's own loop over a made-up fleet, with lists in place of a broker."""

import logging
import sys
import time

from streamdetect.adapters.formats import encode_points
from streamdetect.adapters.kafka.memory import MemoryCluster
from streamdetect.adapters.kafka.port import Outgoing, TopicSpec
from streamdetect.daemon.fleet import STEP, Fleet
from streamdetect.daemon.intake import wall_clock
from streamdetect.daemon.run import started
from streamdetect.daemon.tail import Follower
from streamdetect.daemon.topics import Topics
from streamdetect.domain.config import Config
from streamdetect.views.terminal import EventPrinter

_log = logging.getLogger(__name__)

_HISTORY_STEPS = 3_000
_STEPS_PER_SECOND = 10


def demo(format: str, seconds: float | None, config: Config) -> None:
    topic, cluster = config.input.topics[0], MemoryCluster()
    cluster.create([TopicSpec(name, 1) for name in config.input.topics])
    own = Topics.named_by(config)
    fleet = Fleet((wall_clock() // STEP - _HISTORY_STEPS) * STEP, _HISTORY_STEPS)
    follower = Follower(cluster, config.output.topic, from_start=True)
    printer = EventPrinter(format, sys.stdout)

    def advance(steps: int) -> None:
        cluster.publish(Outgoing(topic, *point) for point in encode_points(fleet.advance(steps)))

    with started(config, cluster) as (daemon, stop):
        _log.info("A made-up fleet: two days of history, then ten minutes every second. Ctrl-C ends it")
        advance(_HISTORY_STEPS)
        began = advanced_at = time.monotonic()
        while not stop.is_set() and (seconds is None or time.monotonic() - began < seconds):
            daemon.step()
            printer.write(list(follower.poll(0)))
            cluster.trim((own.events, own.ledger, own.state, own.intake))
            if time.monotonic() - advanced_at > 1 / _STEPS_PER_SECOND:
                advanced_at = time.monotonic()
                advance(1)

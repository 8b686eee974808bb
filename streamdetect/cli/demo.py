"""`demo`: the daemon's own loop over a made-up fleet, with lists in place of a broker."""

import logging
import sys
import time

from streamdetect.cli.demo_fleet import HISTORY, Fleet
from streamdetect.cli.run import started
from streamdetect.cli.tail import Follower
from streamdetect.config import Config
from streamdetect.daemon.clock import wall_clock
from streamdetect.daemon.topics import Topics
from streamdetect.inputs.formats import encode_points
from streamdetect.kafka.memory import MemoryCluster
from streamdetect.kafka.port import Outgoing, TopicSpec
from streamdetect.outputs.terminal import EventPrinter
from streamdetect.types.times import SECOND, to_micros

_log = logging.getLogger(__name__)

_STEP = SECOND
_RETOLD = 60 * SECOND  # All of the history's messages would push the page's address off the screen.


def demo(format: str, incidents: bool, seconds: float | None, config: Config) -> None:
    topic, cluster = config.input.topics[0], MemoryCluster()
    own = Topics.named_by(config)
    # The daemon would log that it made its own, as if there were a broker.
    cluster.create([*(TopicSpec(name, 1) for name in config.input.topics), *own.specs()])
    follower = Follower(cluster, config, incidents, from_start=True)
    printer = EventPrinter(format, sys.stdout, incidents)

    with started(config, cluster) as (daemon, stop):
        _log.info("A made-up fleet: half an hour of history, then a point every second. Ctrl-C ends it")
        now = wall_clock() // _STEP * _STEP
        fleet = Fleet(now - HISTORY * _STEP, _STEP, now)
        began, step = time.monotonic(), fleet.first
        while not stop.is_set() and (seconds is None or time.monotonic() - began < seconds):
            if (due := fleet.steps_until(wall_clock())) > step:
                start, step = max(step, due - HISTORY), due  # A laptop may have slept for days.
                cluster.publish(Outgoing(topic, *point) for point in encode_points(fleet.points(start, due)))
            daemon.step()
            printer.write([each for each in follower.poll(0) if to_micros(each.time) > now - _RETOLD])
            cluster.trim(
                (own.events, own.incidents, own.changelog, own.state, own.checkpoints, own.dead_letters)
            )

"""`run`, and what `demo` shares with it: the outputs, the kernels and the signals."""

import gc
import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from streamdetect.config import Config
from streamdetect.daemon.loop import Daemon
from streamdetect.daemon.reload import reload_on_hangup
from streamdetect.daemon.topics import Topics
from streamdetect.engine.core import compile_kernels
from streamdetect.incidents import collector
from streamdetect.inputs.formats import bulk
from streamdetect.kafka.cluster import KafkaCluster
from streamdetect.kafka.inspect import diagnose
from streamdetect.kafka.port import Cluster

_log = logging.getLogger(__name__)

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def run(config: Config, read_config: Callable[[], Config]) -> None:
    Topics.named_by(config)
    with (
        closing(KafkaCluster(config.kafka)) as cluster,
        started(config, cluster, read_config) as (daemon, stop),
    ):
        while not stop.is_set():
            daemon.step()
        _log.info("Stopping; a second signal ends it at once, and loses nothing")
        daemon.stop()


@contextmanager
def started(
    config: Config, cluster: Cluster, read_config: Callable[[], Config] | None = None
) -> Iterator[tuple[Daemon, threading.Event]]:
    """Yield a daemon that is ready to step, and a flag that SIGTERM and Ctrl-C set."""
    stop = threading.Event()

    def ask_to_stop(*_: object) -> None:
        stop.set()
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)

    with closing(Daemon(config, cluster, lambda: diagnose(config.kafka))) as daemon, closing(daemon.outputs):
        if read_config:
            reload_on_hangup(daemon, read_config)
        daemon.outputs.start()
        # Nothing needs saving yet, and a flag would go unseen for as long as the compiler runs.
        signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
        compile_kernels(config, collector.compile_kernels, bulk.compile_kernels)
        for number in _STOP_SIGNALS:
            signal.signal(number, ask_to_stop)
        # Each message is a tuple that lives for one poll. By default the collector would scan them all.
        gc.freeze()
        gc.set_threshold(100_000)
        yield daemon, stop

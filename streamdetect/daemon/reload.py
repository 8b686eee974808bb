"""Reads the config again on SIGHUP. That happens on a thread of its own, as it may have to compile."""

import logging
import signal
import threading
from collections.abc import Callable
from queue import SimpleQueue

from streamdetect.config import Config
from streamdetect.daemon.loop import Daemon
from streamdetect.daemon.topics import Topics
from streamdetect.engine.core import compile_kernels
from streamdetect.inputs.formats import Decoder
from streamdetect.outputs.alertmanager import connect
from streamdetect.outputs.terminal import printable
from streamdetect.types.errors import StreamdetectError, UsageError

_log = logging.getLogger(__name__)


def reload_on_hangup(daemon: Daemon, load: Callable[[], Config]) -> None:
    hangups: SimpleQueue[None] = SimpleQueue()  # Unlike an Event, it is safe in a signal handler.

    def serve() -> None:
        while True:
            hangups.get()
            reload(daemon, load)

    threading.Thread(target=serve, name="reload", daemon=True).start()
    signal.signal(signal.SIGHUP, lambda *_: hangups.put(None))


def reload(daemon: Daemon, load: Callable[[], Config]) -> None:
    try:
        config = load()
        old, new = _fixed_settings(daemon.state_reader.config), _fixed_settings(config)
        if changed := [key for key in old if old[key] != new[key]]:
            raise UsageError(f"a change of {', '.join(changed)} needs a restart")
        # Whatever would stop the loop must show here.
        Topics.named_by(config)
        Decoder(config.input)
        connect(config.alertmanager)
        compile_kernels(config)
    except Exception as error:
        cause = "; ".join(printable(line.strip()) for line in str(error).split("\n"))
        is_a_fault = not isinstance(error, StreamdetectError)
        _log.error("Keeping the old config: %s", cause.replace(":;", ":"), exc_info=is_a_fault)
        daemon.metrics.reloads.labels("refused").inc()
        daemon.metrics.reloaded.set(0)
    else:
        daemon.state_reader.config = config
        _log.info("Reloaded the config")
        daemon.metrics.reloads.labels("applied").inc()
        daemon.metrics.reloaded.set(1)


def _fixed_settings(config: Config) -> dict[str, object]:
    kafka = {f"kafka.{key}": value for key, value in config.kafka if key != "reorder_wait"}
    http = {f"http.{key}": value for key, value in config.http if key in ("host", "port")}
    topics = {f"output.{key}": value for key, value in config.output if key.endswith("topic")}
    return kafka | http | topics | {"state.partitions": config.state.partitions}

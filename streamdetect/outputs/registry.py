"""The daemon's outputs. A new one is a subclass of `Output` in this folder, and an entry in `_OUTPUTS`."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing

from streamdetect.outputs.alertmanager import AlertmanagerOutput
from streamdetect.outputs.base import Message, Output
from streamdetect.outputs.metrics import Metrics
from streamdetect.outputs.status import StateReader
from streamdetect.outputs.web import WebServer

_log = logging.getLogger(__name__)

_OUTPUTS: tuple[Callable[[StateReader, Metrics], Output], ...] = (AlertmanagerOutput, WebServer)


class Outputs(Output):
    """All of them as one. Until `start`, that is the metrics alone."""

    def __init__(self, state_reader: StateReader, metrics: Metrics) -> None:
        self._state_reader, self._metrics = state_reader, metrics
        self._outputs: list[Output] = [metrics]
        self._started = ExitStack()

    def start(self) -> None:
        for make in _OUTPUTS:
            output = make(self._state_reader, self._metrics)
            self._outputs.append(self._started.enter_context(closing(output)))

    def write(self, messages: Sequence[Message]) -> None:
        for output in self._outputs if messages else ():
            try:
                output.write(messages)
            except Exception:  # It must stop neither the scoring nor the other outputs.
                _log.exception("A fault in %s", type(output).__name__)

    def close(self) -> None:
        self._started.close()

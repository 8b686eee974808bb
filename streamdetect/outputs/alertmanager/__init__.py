"""The Alertmanager output. docs/alertmanager.md says what it promises.

Scoring takes no part: one thread reads the daemon's status and keeps the active alerts. Each Alertmanager has
its own thread, so one that hangs holds up nothing else. No request is queued: it posts what is true by then.
"""

import logging
import threading
import time

from streamdetect.config.monitoring import AlertmanagerConfig
from streamdetect.outputs.alertmanager.active import ActiveAlerts, Due
from streamdetect.outputs.alertmanager.client import Alertmanager, NotDeliveredError, RefusedError
from streamdetect.outputs.alertmanager.triage import Triage
from streamdetect.outputs.base import Output
from streamdetect.outputs.metrics import Metrics
from streamdetect.outputs.status import StateReader
from streamdetect.outputs.terminal import printable

_log = logging.getLogger(__name__)

_STEP_SECONDS = 0.25
_RESEND_SECONDS = 30.0  # An Alertmanager that restarts has forgotten its alerts.
_RETRY_SECONDS = 2.0
_LAST_POST_SECONDS = 2.0
_ALERTS_PER_POST = 200


class AlertmanagerOutput(Output):
    """It goes by the status, not by `write`, so it also fires what was open before this instance began."""

    def __init__(self, state_reader: StateReader, metrics: Metrics) -> None:
        self._notifier = _Notifier(state_reader, metrics)
        self._notifier.start()

    def close(self) -> None:
        self._notifier.stop.set()
        self._notifier.join()
        for sender in self._notifier.senders.values():
            sender.stop.set()
        deadline = time.monotonic() + _LAST_POST_SECONDS
        for sender in self._notifier.senders.values():
            sender.join(deadline - time.monotonic())


def connect(config: AlertmanagerConfig) -> list[Alertmanager]:
    """Raises UsageError for a certificate or a secret that cannot be read. It sends nothing."""
    return [Alertmanager(url, config) for url in config.urls]


class _Routine(threading.Thread):
    """Steps until it is stopped, and once more then."""

    def __init__(self, name: str) -> None:
        super().__init__(name=name, daemon=True)
        self.stop, self.failed = threading.Event(), False

    def step(self) -> None:
        raise NotImplementedError

    def run(self) -> None:
        stopping = False
        while not stopping:
            stopping = self.stop.wait(_RETRY_SECONDS if self.failed else _STEP_SECONDS)
            try:
                self.step()
                self.failed = False
            except Exception as error:  # Nobody would be paged again if this thread ended.
                if not self.failed and not isinstance(error, NotDeliveredError):
                    _log.exception("A fault in %s", self.name)
                self.failed = True


class _Notifier(_Routine):
    def __init__(self, state_reader: StateReader, metrics: Metrics) -> None:
        super().__init__("alerts")
        self.lock, self.metrics, self._state_reader = threading.Lock(), metrics, state_reader
        self.senders: dict[str, _Sender] = {}
        self._clear()
        self._follow()

    def step(self) -> None:
        if self._state_reader.config.alertmanager is not self._config:
            self._follow()
        if self.senders:
            with self.lock:
                now = time.time()
                self.triage.step(self._state_reader.status, now)
                self.active.advance(now)
        for state, count in {**self.active.census(), "waiting": len(self.triage.doubts)}.items():
            self.metrics.alerts.labels(state).set(count)

    def _follow(self) -> None:
        self._config: AlertmanagerConfig = self._state_reader.config.alertmanager
        targets = {target.url: target for target in connect(self._config)}
        for url in self.senders.keys() - targets.keys():
            self.senders.pop(url).stop.set()
        for url, target in targets.items():
            if url in self.senders:
                self.senders[url].target = target
            else:
                self.senders[url] = _Sender(self, target)
                self.senders[url].start()
        if not targets:
            self._clear()

    def _clear(self) -> None:
        self.active = ActiveAlerts(self._state_reader, self.metrics)
        self.triage = Triage(self._state_reader, self.metrics, self.active)


class _Sender(_Routine):
    def __init__(self, notifier: _Notifier, target: Alertmanager) -> None:
        super().__init__(f"alerts to {target.url}")
        self.target, self._notifier = target, notifier
        self._accepted = notifier.metrics.posts.labels(target.url, "accepted")
        self._refused = notifier.metrics.posts.labels(target.url, "failed")
        self._synced = self._resent = 0.0
        self._trouble = ""

    def step(self) -> None:
        notifier = self._notifier
        if self.failed:
            self._post([])  # Cheaper than wording every alert for each try.
            self._resent = 0.0
        with notifier.lock:
            now = time.time()
            everything = notifier.triage.is_sure and not 0 <= now - self._resent < _RESEND_SECONDS
            due = notifier.active.due(self._synced, everything, now)
            unsure = next((alert for alert, _ in due if alert and alert.is_unsure), None)
        if unsure and (firing := self.target.firing(unsure.labels["detector"])) is not None:
            with notifier.lock:
                due = notifier.active.continuing(due, firing, now)
        # With no alerts the list is empty, so that a wrong address shows before the first incident.
        for first in range(0, max(len(due), everything), _ALERTS_PER_POST):
            self._post(due[first : first + _ALERTS_PER_POST])
        self._synced = now
        if everything:
            self._resent = now

    def _post(self, batch: Due) -> None:
        try:
            self.target.post([posted for _, posted in batch])
        except NotDeliveredError as error:
            self._note(str(error))
            if not isinstance(error, RefusedError):
                raise
        else:
            self._note("")
            for alert, _ in batch:
                if alert:
                    alert.note_delivery(time.time())

    def _note(self, trouble: str) -> None:
        (self._refused if trouble else self._accepted).inc()
        if trouble and not self._trouble:
            _log.warning("Alerts are waiting for %s: %s", self.target.url, printable(trouble))
        elif self._trouble and not trouble:
            _log.info("%s takes alerts again", self.target.url)
        self._trouble = trouble

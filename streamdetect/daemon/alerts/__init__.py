"""The Alertmanager output. docs/monitoring.md says what it promises.

Scoring only appends to a queue. One thread keeps the board, and each Alertmanager has its own thread,
so one that hangs holds up nothing else. No request is queued: a courier posts what is true by then.
"""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from streamdetect.adapters.alertmanager import Alertmanager, NotDeliveredError, RefusedError
from streamdetect.daemon.alerts.board import Alert, Board
from streamdetect.daemon.alerts.triage import Triage
from streamdetect.daemon.alerts.wording import Posted
from streamdetect.domain.config.monitoring import AlertmanagerConfig
from streamdetect.domain.errors import UsageError
from streamdetect.domain.events import Event
from streamdetect.views.metrics import Metrics
from streamdetect.views.status import Lookout, Status
from streamdetect.views.terminal import printable

_log = logging.getLogger(__name__)

_STEP_SECONDS = 0.25
_RESEND_SECONDS = 30.0  # An Alertmanager that restarts has forgotten its alerts.
_RETRY_SECONDS = 2.0
_LAST_POST_SECONDS = 2.0
_ALERTS_PER_POST = 200


@contextmanager
def forwarding(lookout: Lookout, metrics: Metrics) -> Iterator[Callable[[Sequence[Event]], None]]:
    """Yield a function for the daemon's thread to call with events, just after their commit."""
    desk = _Desk(lookout, metrics)
    thread = threading.Thread(target=desk.run, name="alerts", daemon=True)
    thread.start()
    try:
        yield desk.accept
    finally:
        desk.stop.set()
        thread.join(_LAST_POST_SECONDS + 1)


def connect(config: AlertmanagerConfig) -> list[Alertmanager]:
    """Raises UsageError for a certificate or a secret that cannot be read. It sends nothing."""
    return [Alertmanager(url, config) for url in config.urls]


class _Desk:
    def __init__(self, lookout: Lookout, metrics: Metrics) -> None:
        self.stop, self.lock, self.metrics = threading.Event(), threading.Lock(), metrics
        self._lookout = lookout
        self._inbox: deque[tuple[Status, Sequence[Event]]] = deque()
        self._couriers: dict[str, _Courier] = {}
        self._config = lookout.config
        self._clear()
        self._follow()

    def accept(self, events: Sequence[Event]) -> None:
        if events and self._lookout.config.alertmanager.urls:
            self._inbox.append((self._lookout.status, tuple(events)))

    def run(self) -> None:
        stopping = False
        while not stopping:
            stopping = self.stop.wait(_STEP_SECONDS)
            try:
                self._step()
            except UsageError as error:
                _log.error("Keeping the earlier Alertmanager settings: %s", error)
            except Exception:  # Nobody would be paged again if this thread ended.
                _log.exception("Alerts could not be worked out")
        deadline = time.monotonic() + _LAST_POST_SECONDS
        for courier in self._couriers.values():
            courier.stop.set()
        for courier in self._couriers.values():
            courier.join(deadline - time.monotonic())

    def _step(self) -> None:
        if self._lookout.config is not self._config:
            self._config = self._lookout.config
            self._follow()
        status = self._lookout.status  # Read first: it must not be newer than events that are yet to come.
        commits = [self._inbox.popleft() for _ in range(len(self._inbox))]
        if not self._couriers:
            return
        with self.lock:
            now = time.time()
            for status_then, events in commits:
                self.triage.see(status_then, now)
                for event in events:
                    self.triage.take(event, now)
            self.triage.see(status, now)
            self.triage.advance(now)
            self.board.advance(now)
        self._count()

    def _follow(self) -> None:
        targets = {target.url: target for target in connect(self._config.alertmanager)}
        for url in self._couriers.keys() - targets.keys():
            self._couriers.pop(url).stop.set()
        for url, target in targets.items():
            if url in self._couriers:
                self._couriers[url].target = target
            else:
                self._couriers[url] = _Courier(self, target)
                self._couriers[url].start()
        if not targets:
            self._clear()

    def _clear(self) -> None:
        self.board = Board(self._lookout, self.metrics)
        self.triage = Triage(self._lookout, self.metrics, self.board)
        self._count()

    def _count(self) -> None:
        for state, count in {**self.board.census(), "waiting": self.triage.waiting}.items():
            self.metrics.alerts.labels(state).set(count)


class _Courier(threading.Thread):
    def __init__(self, desk: _Desk, target: Alertmanager) -> None:
        super().__init__(name=f"alerts to {target.url}", daemon=True)
        self.target, self.stop, self._desk = target, threading.Event(), desk
        self._accepted = desk.metrics.posts.labels(target.url, "accepted")
        self._failed = desk.metrics.posts.labels(target.url, "failed")
        self._synced = self._resent = 0.0
        self._trouble, self._is_away = "", False

    def run(self) -> None:
        stopping = False
        while not stopping:
            stopping = self.stop.wait(_RETRY_SECONDS if self._is_away else _STEP_SECONDS)
            try:
                self._deliver()
            except NotDeliveredError:
                self._is_away = True

    def _deliver(self) -> None:
        desk = self._desk
        if self._is_away:
            self._post([])  # Cheaper than wording every alert for each try.
            self._is_away, self._resent = False, 0.0
        with desk.lock:
            now = time.time()
            everything = desk.triage.is_sure and not 0 <= now - self._resent < _RESEND_SECONDS
            due = desk.board.due(self._synced, everything, now)
        # With no alerts the list is empty, so that a wrong address shows before the first incident.
        for first in range(0, max(len(due), everything), _ALERTS_PER_POST):
            self._post(due[first : first + _ALERTS_PER_POST])
        self._synced = now
        if everything:
            self._resent = now

    def _post(self, batch: Sequence[tuple[Alert | None, Posted]]) -> None:
        try:
            self.target.post([posted for _, posted in batch])
        except NotDeliveredError as error:
            self._note(str(error))
            if not isinstance(error, RefusedError):
                raise
        else:
            self._note("")
            for alert, _ in batch:
                if alert and alert.delivered is None:
                    alert.delivered = time.time()

    def _note(self, trouble: str) -> None:
        (self._failed if trouble else self._accepted).inc()
        if trouble and not self._trouble:
            _log.warning("Alerts are waiting for %s: %s", self.target.url, printable(trouble))
        elif self._trouble and not trouble:
            _log.info("%s takes alerts again", self.target.url)
        self._trouble = trouble

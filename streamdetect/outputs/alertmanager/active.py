"""Which alerts fire, and when each ends. It does no I/O, and is told the time."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from itertools import islice

from msgspec.structs import replace

from streamdetect.outputs.alertmanager.client import Firing
from streamdetect.outputs.alertmanager.messages import Key, is_silence, key_of
from streamdetect.outputs.alertmanager.overflow import Overflow
from streamdetect.outputs.alertmanager.scopes import Scopes
from streamdetect.outputs.alertmanager.wording import Posted, about, identity, labels_of
from streamdetect.outputs.base import Message
from streamdetect.outputs.metrics import Metrics
from streamdetect.outputs.status import StateReader
from streamdetect.types.incidents import Incident

# An alert ends by itself this long after it was last posted. That outlasts a restart or a takeover.
LEASE = 3600.0
_REPEAT_ENDS = 300.0  # An end that is ahead of Alertmanager's clock does not count, so it is repeated.
_WAVE_GAP = 5.0  # Silences that are noticed closer together than this are one wave.


@dataclass(slots=True)
class Alert:
    message: Message
    labels: dict[str, str]
    since: float
    changed: float
    delivered: float | None = None  # When an Alertmanager first took it, perhaps from an earlier owner.
    ended: float | None = None
    is_posted: bool = False  # By this instance.
    may_be_held: bool = False  # It closed under an earlier owner, whose hold may not be over.

    @property
    def is_unsure(self) -> bool:
        """Whether what to post depends on what an earlier owner has left firing."""
        return not self.is_posted and (self.ended is not None or isinstance(self.message, Incident))

    def note_delivery(self, now: float) -> None:
        self.delivered, self.is_posted = self.delivered or now, True


Due = list[tuple[Alert | None, Posted]]


class ActiveAlerts:
    def __init__(self, state_reader: StateReader, metrics: Metrics) -> None:
        self._state_reader, self._past = state_reader, metrics.alerts_skipped.labels("past")
        self.scopes, self._overflow = Scopes(state_reader), Overflow(state_reader, metrics)
        self._firing: dict[str, dict[Key, Alert]] = {"warning": {}, "critical": {}}
        # Those of them that are open silences, the oldest first.
        self._silences = {severity: OrderedDict[Key, None]() for severity in self._firing}
        self._ended: dict[tuple[Key, str], Alert] = {}
        self._wave_start = self._wave_end = 0.0

    def census(self) -> Counter[str]:
        return Counter(firing=sum(map(len, self._firing.values())), over_limit=len(self._overflow.waiting))

    def is_open(self, key: Key) -> bool:
        alerts = (firing[key] for firing in self._firing.values() if key in firing)
        return key in self._overflow or any(alert.message.type != "closed" for alert in alerts)

    def show(self, message: Message, now: float) -> None:
        """Fire for a message, or bring its alert up to date. A closed one fires until the hold is over."""
        key, is_closed = key_of(message), message.type == "closed"
        if key in self._overflow.shelved and (is_closed or is_silence(message)):
            if is_closed:
                self._overflow.remove(key)
            return
        was_over_limit, warning = key in self._overflow, self._firing["warning"].get(key)
        self._overflow.remove(key)
        if alert := self._firing[message.severity].get(key):
            self._fire(alert, message, now)
            if not (warning and message.severity == "critical"):
                return
        elif not (was_over_limit and is_closed) and self._make_room(message, now):
            self._fire(self._new(message, now), message, now)
        elif warning and warning.message.type != "closed":  # No room to raise it: it stays a warning.
            self._fire(warning, replace(message, severity="warning"), now)
            return
        else:
            self._overflow.add(message, was_over_limit, now)
            return
        # The warning may be an earlier owner's.
        if message.severity == "critical" and (warning or message.type == "updated"):
            self._end_warning(message, now)

    def take_over_closed(self, message: Message, relapsed: Container[tuple[Key, str]], now: float) -> None:
        """See out the alerts that an earlier owner may have left firing, but fire no ended one again."""
        key, began = key_of(message), message.start.timestamp()
        was_raised = message.severity == "critical" and message.revision > 2
        if was_raised and (key, "warning") not in relapsed and key not in self._firing["warning"]:
            self._end_warning(message, now)
        if (key, message.severity) in relapsed:
            return
        if began <= now < began + self._hold:
            self.show(message, now)
            if alert := self._firing[message.severity].get(key):
                alert.delivered = began
        elif alert := self._end(message, now):
            alert.may_be_held = True

    def keep_only(self, is_ours: Callable[[Key], bool]) -> None:
        for severity, firing in self._firing.items():
            for key in [key for key in firing if not is_ours(key)]:
                self._remove(key, severity)
        self._ended = {place: alert for place, alert in self._ended.items() if is_ours(place[0])}
        self._overflow.keep_only(is_ours)

    def advance(self, now: float) -> None:
        waiting, most = self._overflow.advance(now), self._state_reader.config.alertmanager.max_alerts
        for severity, firing in self._firing.items():
            for alert in [alert for alert in firing.values() if alert.message.type == "closed"]:
                if alert.delivered is not None and now - alert.delivered >= self._hold:
                    self._end(alert.message, now)
                elif alert.delivered is None and now - alert.changed > LEASE:
                    self._remove(key_of(alert.message), severity)
                    self._past.inc()
            own = (message for message in waiting if message.severity == severity)
            for message in islice(own, max(0, most - len(firing))):
                self.show(message, now)
        self._ended = {place: alert for place, alert in self._ended.items() if now - alert.changed < LEASE}

    def due(self, synced: float, everything: bool, now: float) -> Due:
        """What an Alertmanager needs that was up to date at `synced`. Critical alerts go first."""
        firing = [*self._firing["critical"].values(), *self._firing["warning"].values()]
        alerts = [alert for alert in firing if everything or alert.changed >= synced]
        ends_from = synced - _REPEAT_ENDS * everything
        alerts += (alert for alert in self._ended.values() if alert.changed >= ends_from)
        due: Due = [(alert, self._posted(alert, now)) for alert in alerts]
        storm = self._overflow.due(synced, everything, now)
        return [(None, storm), *due] if storm else due

    def continuing(self, due: Due, firing: Iterable[Firing], now: float) -> Due:
        """`due`, made to go on with the alerts that an earlier owner has left `firing` at an Alertmanager.

        It leaves out the ends of all others, which Alertmanager would announce.
        """
        left, kept = {identity(each.labels): each for each in firing}, Due()
        for alert, posted in due:
            if alert and alert.is_unsure:
                if found := left.get(identity(alert.labels)):
                    self._adopt(alert, found, now)
                elif alert.ended:
                    continue
            kept.append((alert, self._posted(alert, now) if alert else posted))
        return kept

    @property
    def _hold(self) -> float:
        return self._state_reader.config.alertmanager.hold.total_seconds()

    def _adopt(self, alert: Alert, found: Firing, now: float) -> None:
        alert.labels, alert.delivered = found.labels, min(now, found.starts.timestamp())
        message = alert.message
        is_current = self._ended.get((key_of(message), message.severity)) is alert
        if alert.may_be_held and is_current and now - alert.delivered < self._hold:
            self._fire(alert, message, now)

    def _make_room(self, message: Message, now: float) -> bool:
        """Series that retire stay silent for days, so a silence gives way to any later trouble."""
        time, silences = message.time.timestamp(), self._silences[message.severity]
        if is_silence(message):
            if time - self._wave_end > _WAVE_GAP:
                self._wave_start = time
            self._wave_end = max(self._wave_end, time)
        if len(self._firing[message.severity]) < self._state_reader.config.alertmanager.max_alerts:
            return True
        if not silences:
            return False
        oldest = self._firing[message.severity][next(iter(silences))].message
        # Not to its own wave, or every silence of a storm would have an alert in turn.
        wave_start = min(time, max(self._wave_start, time - self._hold))
        if is_silence(message) and oldest.time.timestamp() >= wave_start:
            return False
        self._end(
            replace(oldest, summary=f"Still silent, but gave way to a newer alert: {oldest.summary}"), now
        )
        if now - oldest.time.timestamp() > self._hold:
            self._overflow.shelved.add(key_of(oldest))
        else:  # It may not have paged yet.
            self._overflow.add(oldest, False, now)
        return True

    def _new(self, message: Message, now: float) -> Alert:
        return Alert(message, labels_of(message, self.scopes, self._state_reader.config), now, now)

    def _fire(self, alert: Alert, message: Message, now: float) -> None:
        key, severity = key_of(message), message.severity
        alert.message, alert.changed, alert.ended, alert.may_be_held = message, now, None, False
        self._firing[severity][key] = alert
        self._ended.pop((key, severity), None)
        if message.type != "closed" and is_silence(message):
            self._silences[severity][key] = None
        else:
            self._silences[severity].pop(key, None)

    def _end_warning(self, critical: Message, now: float) -> None:
        """Severity is a label, so a rise is another alert."""
        self._end(replace(critical, severity="warning", summary=f"Now critical: {critical.summary}"), now)

    def _end(self, message: Message, now: float) -> Alert | None:
        key = key_of(message)
        alert = self._remove(key, message.severity)
        if not alert and len(self._ended) > 20 * self._state_reader.config.alertmanager.max_alerts:
            return None  # A storm's backlog, of which few ever had an alert. The lease ends those.
        alert = alert or self._ended.get((key, message.severity)) or self._new(message, now)
        alert.message, alert.changed, alert.ended = message, now, now
        self._ended[key, message.severity] = alert
        return alert

    def _remove(self, key: Key, severity: str) -> Alert | None:
        self._silences[severity].pop(key, None)
        return self._firing[severity].pop(key, None)

    def _posted(self, alert: Alert, now: float) -> Posted:
        ends, config = alert.ended or now + LEASE, self._state_reader.config
        return about(alert.message, alert.labels, alert.since, ends, config, self.scopes.why_of)

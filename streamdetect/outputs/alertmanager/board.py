"""Which alerts fire, and when each ends. It does no I/O, and is told the time."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from msgspec.structs import replace

from streamdetect.outputs.alertmanager.wording import Posted, about_event, about_storm, labels_of
from streamdetect.outputs.metrics import Metrics
from streamdetect.outputs.status import Lookout
from streamdetect.types.events import Event

# An alert ends by itself this long after it was last posted. That outlasts a restart or a takeover.
LEASE = 3600.0
_REPEAT_ENDS = 300.0  # An end that is ahead of Alertmanager's clock does not count, so it is repeated.
_STORM_CALM = 60.0

Key = tuple[str, str]


def key_of(event: Event) -> Key:
    return event.series, event.kind


@dataclass(slots=True)
class Alert:
    event: Event
    labels: dict[str, str]
    since: float
    changed: float
    delivered: float | None = None  # When an Alertmanager first took it.
    ended: float | None = None


Due = list[tuple[Alert | None, Posted]]


class Board:
    def __init__(self, lookout: Lookout, metrics: Metrics) -> None:
        self._lookout, self._skipped = lookout, metrics.alerts_skipped
        self._firing: dict[str, dict[Key, Alert]] = {"warning": {}, "critical": {}}
        self._ended: dict[tuple[Key, str], Alert] = {}
        self._over_limit: dict[Key, Event] = {}
        self._storm_since, self._storm_seen, self._storm_size = 0.0, 0.0, 0
        self._storm_eased = 0.0

    def census(self) -> Counter[str]:
        return Counter(firing=sum(map(len, self._firing.values())), over_limit=len(self._over_limit))

    def is_open(self, key: Key) -> bool:
        alerts = (firing[key] for firing in self._firing.values() if key in firing)
        return key in self._over_limit or any(alert.event.type != "closed" for alert in alerts)

    def show(self, event: Event, now: float) -> None:
        """Fire for an event, or bring its alert up to date. A closed one fires until the hold is over."""
        key, firing = key_of(event), self._firing[event.severity]
        was_over_limit = self._over_limit.pop(key, None) is not None
        warning = self._firing["warning"].get(key)
        if alert := firing.get(key):
            alert.event, alert.changed = event, now
        elif len(firing) < self._lookout.config.alertmanager.max_alerts and not (
            was_over_limit and event.type == "closed"
        ):
            firing[key] = Alert(event, labels_of(event, self._lookout.config), now, now)
            self._ended.pop((key, event.severity), None)
        elif warning and warning.event.type != "closed":  # No room to raise it: it stays a warning.
            warning.event, warning.changed = replace(event, severity="warning"), now
            return
        else:
            self._overflow(event, was_over_limit, now)
            return
        if event.severity == "critical" and (warning or event.type == "updated"):
            # Severity is a label, so this is another alert. The warning may be an earlier owner's.
            self.end(replace(event, severity="warning", summary=f"Now critical: {event.summary}"), now)

    def end(self, event: Event, now: float) -> None:
        key, config = key_of(event), self._lookout.config
        alert = self._firing[event.severity].pop(key, None)
        if not alert and len(self._ended) > 20 * config.alertmanager.max_alerts:
            return  # A storm's backlog, of which few ever had an alert. The lease ends those.
        alert = alert or Alert(event, labels_of(event, config), now, now)
        alert.event, alert.changed, alert.ended = event, now, now
        self._ended[key, event.severity] = alert

    def take_over_closed(self, event: Event, now: float) -> None:
        """See out the alert that an earlier owner may have left firing, without firing an ended one again."""
        key, began = key_of(event), event.start.timestamp()
        if began <= now < began + self._lookout.config.alertmanager.hold.total_seconds():
            self.show(event, now)
            if alert := self._firing[event.severity].get(key):
                alert.delivered = began
        else:
            self.end(event, now)

    def keep_only(self, is_ours: Callable[[Key], bool]) -> None:
        for severity, firing in self._firing.items():
            self._firing[severity] = {key: alert for key, alert in firing.items() if is_ours(key)}
        self._ended = {place: alert for place, alert in self._ended.items() if is_ours(place[0])}
        self._over_limit = {key: event for key, event in self._over_limit.items() if is_ours(key)}

    def advance(self, now: float) -> None:
        config = self._lookout.config.alertmanager
        hold = config.hold.total_seconds()
        for firing in self._firing.values():
            for alert in [alert for alert in firing.values() if alert.event.type == "closed"]:
                if alert.delivered is not None and now - alert.delivered >= hold:
                    self.end(alert.event, now)
                elif alert.delivered is None and now - alert.changed > LEASE:
                    del firing[key_of(alert.event)]
                    self._skipped.labels("past").inc()
        self._ended = {place: alert for place, alert in self._ended.items() if now - alert.changed < LEASE}
        if self._over_limit:
            self._storm_seen = now
            # While a storm clears, those that wait are about to close too.
            if now - self._storm_eased > _STORM_CALM:
                self._storm_eased = now
                for severity, firing in self._firing.items():
                    waiting = (event for event in self._over_limit.values() if event.severity == severity)
                    for event in list(islice(waiting, max(0, config.max_alerts - len(firing)))):
                        self.show(event, now)

    def due(self, synced: float, everything: bool, now: float) -> Due:
        """What an Alertmanager needs that was up to date at `synced`. Critical alerts go first."""
        config = self._lookout.config
        firing = [*self._firing["critical"].values(), *self._firing["warning"].values()]
        alerts = [alert for alert in firing if everything or alert.changed >= synced]
        ends_from = synced - _REPEAT_ENDS * everything
        alerts += (alert for alert in self._ended.values() if alert.changed >= ends_from)
        due: Due = [
            (alert, about_event(alert.event, alert.labels, alert.since, alert.ended or now + LEASE, config))
            for alert in alerts
        ]
        is_storm = self._storm_size and self._storm_seen >= synced - _STORM_CALM
        if is_storm and (everything or self._storm_since >= synced):
            # All instances share this alert, so none ends it: it runs out.
            due.insert(0, (None, about_storm(self._storm_size, self._storm_since, now + self._lull, config)))
        return due

    @property
    def _lull(self) -> float:
        return max(self._lookout.config.alertmanager.hold.total_seconds(), 2 * _STORM_CALM)

    def _overflow(self, event: Event, again: bool, now: float) -> None:
        if now - self._storm_seen > self._lull:
            self._storm_since, self._storm_size = now, 0
        self._storm_seen = now
        if event.type != "closed":
            self._over_limit[key_of(event)] = event
        if not again:
            self._storm_size += 1
            self._skipped.labels("over_limit").inc()
        if not again or event.type == "closed":
            self._storm_eased = now

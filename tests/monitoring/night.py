"""The way to Alertmanager, on a clock of our own."""

from itertools import groupby

from streamdetect.outputs.alertmanager.active import ActiveAlerts
from streamdetect.outputs.alertmanager.client import Firing
from streamdetect.outputs.alertmanager.triage import Triage
from streamdetect.outputs.metrics import Metrics
from streamdetect.types.events import Event
from tests.monitoring.scene import Scene, incident


class Night:
    """One instance, the changelog, and an Alertmanager that keeps the last that was posted of each alert.

    Where incidents are sent, each event that is recorded becomes one.
    """

    def __init__(self, send="incidents", **alertmanager):
        self.now, self.scene = 1_800_000_000.0, Scene(alertmanager={"send": send, **alertmanager})
        self.open, self.recent, self.alerts, self.seen, self.pages = {}, [], {}, [], []
        self.send, self.report, self.is_away = send, {}, False
        self.restart()

    def restart(self):
        metrics = Metrics(self.scene)
        self.active = ActiveAlerts(self.scene, metrics)
        self.triage = Triage(self.scene, metrics, self.active)
        self._synced = self._resent = 0
        self._owned, self._inherited = (), set()
        self.wait(1)

    def record(self, *messages):
        for each in messages:
            self.open[each.id] = (
                incident(each) if isinstance(each, Event) and self.send == "incidents" else each
            )
            if each.type == "closed":
                self.recent.append(self.open.pop(each.id))

    def commit(self, *messages):
        self.record(*messages)
        self.wait(1)

    def wait(self, seconds):
        until = self.now + seconds
        while self.now < until:
            self.now = min(until, self.now + 5)
            owned = self.report.get("partitions", (0, 1))
            ours = [
                [m for m in each if self._partition(m) in owned] for each in (self.open.values(), self.recent)
            ]
            self._inherited |= {m.id for m in ours[0] + ours[1] if self._partition(m) not in self._owned}
            self._owned, changelog = (
                owned,
                {f"open_{self.send}": ours[0], f"recent_{self.send}": ours[1][-64:]},
            )
            self.scene.report(inherited=self._inherited, **changelog, **self.report)
            self.triage.step(self.scene.status, self.now)
            self.active.advance(self.now)
            if not self.is_away:
                self._post()
            self.seen.append(self.firing)

    def _partition(self, message):
        return self.scene.partition_of(message.series) if isinstance(message, Event) else 0

    def _post(self):
        everything = self.triage.is_sure and self.now - self._resent >= 30
        known = {key: Firing(each.labels, each.starts) for key, each in self._firing().items()}
        due = self.active.due(self._synced, everything, self.now)
        for alert, posted in self.active.continuing(due, known.values(), self.now):
            assert posted.starts <= posted.ends and posted.starts.timestamp() <= self.now
            self.alerts[key := frozenset(posted.labels.items())] = posted
            if key not in known and posted.ends.timestamp() > self.now:
                self.pages.append(posted.labels)
            if alert:
                alert.note_delivery(self.now)
        self._synced, self._resent = self.now, self.now if everything else self._resent

    def _firing(self):
        return {key: each for key, each in self.alerts.items() if each.ends.timestamp() > self.now}

    @property
    def firing(self):
        labels = (each.labels for each in self._firing().values())
        names = {"StreamAlertStorm": "storm", "StreamIncident": "incident"}
        return sorted(
            f"{each.get('metric') or names[each['alertname']]} {each['severity']}" for each in labels
        )

    @property
    def story(self):
        """Each change in what fires."""
        return [firing for firing, _ in groupby([[], *self.seen])][1:]

"""The whole stage beside one engine, for `detect` and the Python API."""

from collections.abc import Iterable

from msgspec.structs import replace

from streamdetect.engine.core import Engine
from streamdetect.incidents.collector import Collector
from streamdetect.incidents.correlator import Correlator, Decisions
from streamdetect.types.answers import Deviation, Feedback, checked_id, only_one
from streamdetect.types.events import Event
from streamdetect.types.incidents import Incident


class LocalStage:
    """With `hold`, the input need not be in time order, and nothing is decided before `finish`."""

    def __init__(self, engine: Engine, hold: bool = False, saved: Iterable[bytes] = ()) -> None:
        first, *parts = [*saved] or [b""]
        self._engine, self.hold = engine, hold
        self._collector = Collector(engine, saved=parts, data_clock=True)
        self.correlator = Correlator.restore(1, first) if first else Correlator()
        self._incidents: list[Incident] = []

    def follow(self, events: list[Event]) -> list[Event]:
        """Call after each sweep with the new events. Returns them with those of replaced series."""
        for evidence in self._collector.take():
            if self.hold:
                self.correlator.hold(0, evidence)
            else:
                events = self._carry_out(self.correlator.take(0, evidence), events)
        return events

    def finish(self, events: list[Event]) -> list[Event]:
        """`follow`, and decide on all that is waiting."""
        for evidence in self._collector.finish():
            self.correlator.hold(0, evidence)
        return self._carry_out(self.correlator.finish(), events)

    def catch_up(self, now: int | None) -> list[Event]:
        """Decide on all up to the newest point, or up to `now` if that is later. More input may follow."""
        for evidence in self._collector.take():
            self.correlator.hold(0, evidence)
        if (reached := self._collector.reached()) is None:
            return []
        return self._carry_out(self.correlator.finish(max(reached, now or reached)), [])

    def take_incidents(self) -> list[Incident]:
        taken, self._incidents = self._incidents, []
        return taken

    def save(self) -> list[bytes]:
        return [self.correlator.save(), *self._collector.save()]

    def _carry_out(self, decisions: Decisions, events: list[Event]) -> list[Event]:
        self._incidents += decisions.incidents
        if not decisions.replaced:
            return events
        # A batch can span so long that a series expired within it, after it had been replaced.
        events = [_replaced(each) if each.series in decisions.replaced else each for each in events]
        for series, time in decisions.replaced.items():
            events += self._engine.retire([series], time)
        return events


def identify(
    feedback: Feedback, engine: Engine, stage: LocalStage | None, told: Iterable[Event] = ()
) -> Feedback:
    """With the whole id and the deviations of what its id, or the start of one, names.

    `told` are messages, which must do for events that the engine has forgotten.
    """
    id, found = checked_id(feedback.id), dict[str, Feedback]()
    for each in engine.inspector.feedback():
        if each.id.startswith(id):
            found[each.id] = each
    events = {each.id: [Deviation.of(each)] for each in told if each.id.startswith(id)}
    for whole, deviations in (events | engine.inspector.deviations(id)).items():
        found[whole] = replace(feedback, id=whole, of="event", deviations=deviations)
    for whole, members in stage.correlator.deviations(id).items() if stage else ():
        deviations = [each for member in members for each in engine.inspector.in_full(member)]
        found[whole] = replace(feedback, id=whole, of="incident", deviations=deviations)
    return replace(only_one(found, id, "recent event or incident"), verdict=feedback.verdict)


def _replaced(event: Event) -> Event:
    if event.reason != "expired":
        return event
    return replace(event, reason="replaced", summary=event.summary.replace("(expired)", "(replaced)", 1))

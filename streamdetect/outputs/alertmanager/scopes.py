"""What this instance's series tell about an incident, whose message lists no more than ten."""

import random
from collections.abc import Iterator, Mapping, Sequence

from streamdetect.outputs.status import StateReader, Status
from streamdetect.types.incidents import Incident
from streamdetect.types.points import Source

_SAMPLE = 10_000  # A scope that is too small to show in it is well described by its leading series.


class Scopes:
    def __init__(self, state_reader: StateReader) -> None:
        self._state_reader = state_reader
        self._known: Mapping[str, Source] = {}
        self._sample: list[Source] = []
        self._whys: tuple[Status | None, Mapping[str | None, Sequence[str]]] = None, {}

    def series_in(self, scope: Mapping[str, str]) -> Iterator[Source]:
        """Of a large fleet, only a sample."""
        if (known := self._state_reader.series()) is not self._known:
            self._known = known
            self._sample = random.Random(0).sample(list(known.values()), min(len(known), _SAMPLE))
        wanted = set(scope.items())
        return (source for source in self._sample if wanted.issubset(source.labels))

    def why_of(self, event: str | None) -> Sequence[str]:
        """An incident's message lacks its members' evidence. Their events have it, if they are here."""
        if (status := self._state_reader.status) is not self._whys[0]:
            events = (*status.recent_events, *status.open_events)
            self._whys = status, {each.id: each.why for each in events}
        return self._whys[1].get(event, ())

    def shared_labels(self, incident: Incident) -> dict[str, str]:
        """Its scope, and what else its series have in common, such as the team of a host."""
        inside = [
            set(each.labels.items()) for each in incident.top if incident.scope.items() <= each.labels.items()
        ]
        shared = dict(set.intersection(*inside)) if inside else {}
        if incident.series_count > len(inside):
            # The leading series of a whole zone may all be on one host.
            for source in self.series_in(incident.scope):
                for name, value in source.labels:
                    if shared.get(name, value) != value:
                        del shared[name]
        return shared | incident.scope

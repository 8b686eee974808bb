"""Events on their way out, and the ledger of the open and the latest ones. Both change in one transaction."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from streamdetect.daemon.topics import Topics
from streamdetect.engine.core import Engine
from streamdetect.inputs.formats import encode_event
from streamdetect.kafka.port import Commit, Outgoing
from streamdetect.types.events import Event
from streamdetect.types.points import Batch
from streamdetect.types.times import to_micros

_RECENT = 64


class Waiting(NamedTuple):
    event: Event
    offset: int  # The head to save if this is the last event in its transaction.
    unsent: int


class Outbox:
    def __init__(self, topics: Topics, partition: int, ledger: Sequence[Event], engine: Engine) -> None:
        # As they will be once all is published.
        self.open = {event.id: event for event in ledger if event.type != "closed"}
        self.recent = {e.id: e for e in sorted(ledger, key=lambda event: event.time) if e.type == "closed"}
        self.waiting: deque[Waiting] = deque()
        self._muted: dict[str, Event] = {}  # Open since before the first start.
        self._topics, self._partition, self._engine = topics, partition, engine

    def add(self, events: Sequence[Event], offset: int, publish_from: int | None) -> None:
        """Queue the events of the record before `offset`."""
        for place, event in enumerate(events, 1):
            if event.id in self._muted and not self._is_past(event, publish_from):
                self._announce(event.id, offset, len(events) - place + 1)
            if event.id in self.open:
                if event.type != "opened":
                    self.put(event, offset, len(events) - place)
            elif event.type == "opened" and not self._is_past(event, publish_from):
                self.put(event, offset, len(events) - place)
            elif event.type == "closed":
                self._muted.pop(event.id, None)
            elif event.kind == "anomaly" and publish_from is not None:
                self._muted[event.id] = event

    def unmute(self, batch: Batch, offset: int, publish_from: int | None) -> None:
        """Announce the incidents from the past that turn out to go on."""
        if not self._muted or publish_from is None:
            return
        live = {batch.sources[place].series for place in np.unique(batch.index[batch.time >= publish_from])}
        for event in [event for event in self._muted.values() if event.series in live]:
            self._announce(event.id, offset, 0)

    def close(self, closings: Sequence[Event], offset: int) -> None:
        """Queue closings that no record has caused."""
        for closing in closings:
            self._muted.pop(closing.id, None)
            if closing.id in self.open:
                self.put(closing, offset)

    def put(self, event: Event, offset: int, unsent: int = 0) -> None:
        if event.type == "closed":
            self.open.pop(event.id, None)
        else:
            self.open[event.id] = event
        self.waiting.append(Waiting(event, offset, unsent))

    def send(self, commit: Commit, most: int) -> list[Waiting]:
        sent = [self.waiting.popleft() for _ in range(min(most, len(self.waiting)))]
        entries: dict[str, bytes | None] = {}
        for event, _, _ in sent:
            encoded = encode_event(event)
            commit.output.append(Outgoing(self._topics.events, event.series.encode(), encoded))
            entries[event.id] = encoded
            self.recent.pop(event.id, None)
            if event.type == "closed":
                self.recent[event.id] = event
        for event_id in list(self.recent)[:-_RECENT] if sent else ():
            entries[event_id] = None
            del self.recent[event_id]
        for event_id, entry in entries.items():
            commit.changes.append(Outgoing(self._topics.ledger, event_id.encode(), entry, self._partition))
        return sent

    def _announce(self, event_id: str, offset: int, unsent: int) -> None:
        self.put(msgspec.structs.replace(self._muted.pop(event_id), type="opened"), offset, unsent)

    def _is_past(self, event: Event, publish_from: int | None) -> bool:
        if publish_from is None:
            return False
        last_point = self._engine.newest(event.series) if event.kind == "no_data" else to_micros(event.time)
        return last_point is None or last_point < publish_from

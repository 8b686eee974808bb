"""A shard's part in feedback and silences: it heeds each once, and leaves a receipt of what that did."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from streamdetect.daemon.records import Answers, Receipt, pack
from streamdetect.daemon.relay import in_parts, key_of
from streamdetect.engine.core import Engine
from streamdetect.kafka.port import Outgoing, Partition
from streamdetect.types.answers import Feedback, Silence
from streamdetect.types.events import Event
from streamdetect.types.points import Batch
from streamdetect.types.times import SECOND, to_datetime, to_micros

RECEIPT = b"answers/"  # What the keys of receipts begin with, in the changelog.
_SPANS_EVERY = 5 * SECOND
_MOST_SPANS = 1000  # For a shard's other series, a backtest goes by the silence's own times.


class Answering:
    def __init__(self, engine: Engine, changelog: Partition, heeded: set[str]) -> None:
        self._engine, self._changelog, self.heeded = engine, changelog, heeded
        self._told: dict[str, Receipt] = {}
        self._told_at = 0

    def take(self, entry: Answers) -> tuple[list[Event], list[Outgoing]]:
        events, receipts = list[Event](), list[Outgoing]()
        for key, answer in entry.answers.items():
            if key in self.heeded:
                continue
            self.heeded.add(key)
            if isinstance(answer, Silence):
                own = [self._silence(answer, entry.now)]
            else:
                closings, own = self._feedback(answer, entry.now)
                events += closings
            receipts += (self._record(f"{key} {number}", each) for number, each in enumerate(own))
        return events, receipts

    def by_arrival(
        self, batch: Batch, sent: NDArray[np.int64], read_through: int, now: int
    ) -> Iterator[tuple[Batch, int]]:
        """The batch, cut where a silence begins or ends, and when each part reached Kafka.

        That was between the two times, whatever the producer's clock says. Only a backlog leaves them apart.
        """
        edges = [to_micros(at) for each in self._engine.inspector.silences() for at in (each.start, each.end)]
        if not (edges and len(batch)):
            yield batch, now
            return
        arrived = np.minimum(np.maximum(np.where(sent < 0, now, sent * 1000 + 999), read_through), now)
        cuts = np.flatnonzero(np.diff(np.searchsorted(sorted(edges), arrived, "right"))) + 1
        for start, end in pairwise([0, *cuts.tolist(), len(batch)]):
            yield batch[start:end], int(arrived[start])

    def spans(self, now: int) -> Iterator[Outgoing]:
        """Now and then, which points the silences have muted, so that `detect` can mute the same."""
        if 0 <= now - self._told_at < _SPANS_EVERY:
            return
        told, self._told, self._told_at = self._told, {}, now
        for silence in self._engine.inspector.silences(spans=True):
            spans = dict(next(in_parts(list(silence.spans.items())[:_MOST_SPANS])))
            receipt = self._told[silence.id] = Receipt(silence.id, spans=spans)
            if spans and receipt != told.get(silence.id):
                yield self._record(silence.id, receipt)

    def tell_again(self) -> None:
        """Call after a replay, whose receipts were not sent."""
        self._told = {}

    def _silence(self, silence: Silence, now: int) -> Receipt:
        """It begins or ends at once, even if the clock of whoever gave it is ahead."""
        inspector, present = self._engine.inspector, to_datetime(now)
        start, end = min(silence.start, present), silence.end
        if any(each.id == silence.id and end < each.end for each in inspector.silences()):
            end = min(end, present)
        self._engine.silence(replace(silence, start=start, end=end), by_arrival=True)
        return Receipt(key_of(silence), series=inspector.silenced(silence.id))

    def _feedback(self, feedback: Feedback, now: int) -> tuple[list[Event], list[Receipt]]:
        closings, given = self._engine.feedback(feedback, now)
        own = [each for each in given.deviations if each.after is not None]
        receipts = [Receipt(key_of(feedback), deviations=part) for part in in_parts(own)]
        receipts[0].series, receipts[0].closed = len({each.series for each in own}), len(closings)
        return closings, receipts

    def _record(self, key: str, receipt: Receipt) -> Outgoing:
        name = RECEIPT + key.encode(errors="replace")
        return Outgoing(self._changelog.topic, name, pack(receipt), self._changelog.partition)

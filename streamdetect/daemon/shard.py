"""The second stage: one partition of the points topic. Its engine gives events, and evidence of incidents."""

import secrets
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain

import msgspec
import numpy as np

from streamdetect.config import Config
from streamdetect.daemon import format_1
from streamdetect.daemon.answering import Answering
from streamdetect.daemon.merge import Merge
from streamdetect.daemon.no_data import NoData
from streamdetect.daemon.records import FORMAT, Answers, Columns, Input, Model, Replaced, Report, pack, unpack
from streamdetect.daemon.rows import hash_of, to_batch, without_hashes
from streamdetect.daemon.task import Applied, Processor
from streamdetect.daemon.topics import Topics
from streamdetect.engine.core import Engine
from streamdetect.incidents.collector import Collector
from streamdetect.kafka.port import Outgoing, Partition, Record
from streamdetect.outputs.metrics import Metrics
from streamdetect.types.events import Event
from streamdetect.types.points import Batch
from streamdetect.types.times import to_micros

_Entry = Input | Answers | Replaced | Model | format_1.Points | format_1.Tick | format_1.Excuse
_ENTRIES: msgspec.msgpack.Decoder[_Entry] = msgspec.msgpack.Decoder(_Entry)
_PARTS = msgspec.msgpack.Decoder(tuple[list[bytes], dict[bytes, list[bytes]], set[str]])
_PIECE_BYTES = 512 << 10
# A snapshot is worth its cost once replaying the points since the last one would take much longer.
_POINTS_PER_SERIES = 400
_LEAST_POINTS = 200_000
_POINTS_PER_RECORD = 50  # What reading one costs.


class _Collector(Collector):
    """Hears nothing of the no_data that is kept off the output."""

    def __init__(
        self, engine: Engine, shards: int, saved: list[bytes], hides: Callable[[Event], bool]
    ) -> None:
        self._hides = hides
        super().__init__(engine, shards, saved)

    def announced(self, events: Sequence[Event], now: int | None) -> None:
        super().announced([event for event in events if not self._hides(event)], now)


class Shard(Processor[Event]):
    def __init__(
        self,
        config: Config,
        topics: Topics,
        number: int,
        parts: Sequence[bytes] = (),
        written_in: int = FORMAT,
    ) -> None:
        super().__init__()
        own: list[bytes | None] = list(parts[: 3 if written_in > 1 else 1])
        self.engine = engine = Engine.restore(config, parts[len(own) :]) if parts else Engine(config)
        no_data, merge, collector = (*own, None, None, None)[:3]
        self.no_data, self.merge = NoData(engine, no_data), Merge(config, topics.partitions, merge)
        saved, self._arriving, heeded = unpack(collector, _PARTS) if collector else ([], {}, set[str]())
        self._answering = Answering(engine, Partition(topics.changelog, number), heeded)
        self._collector = _Collector(engine, topics.partitions, saved, self.no_data.hides)
        self.exact = not (engine.config_changed or engine.migrated)
        self.may_have_strays = not self.exact  # Series that belong to another shard now.
        self._topics, self._number = topics, number
        self._snapshot_points, self._counted_points, self._counted_refits = engine.points, 0, 0
        self._counted_skips: Counter[str] = Counter()

    def apply(self, record: Record) -> Applied[Event]:
        entry, read_through = unpack(record.value, _ENTRIES), self.merge.read_through
        if isinstance(entry, Input):
            applied = self._score(entry, record.offset)
            applied.onward += self._answering.spans(entry.now)
        elif isinstance(entry, Answers):
            applied = Applied(*self._answering.take(entry))
        elif isinstance(entry, Replaced):
            applied = Applied(
                [e for id, time in entry.series.items() for e in self.engine.retire([id], time)]
            )
        elif isinstance(entry, Model):
            applied = Applied(self._take_over(entry))
        else:
            applied = self._score_format_1(entry)
        now = None if self.merge.read_through == read_through else self.merge.read_through
        publish_from = entry.publish_from if isinstance(entry, Input) else None
        for part, evidence in enumerate(self._collector.take(now)):
            place = self.epoch, record.offset, part
            report = Report(self._number, place, self.merge.read_through, publish_from, evidence)
            applied.onward.append(Outgoing(self._topics.evidence, None, pack(report), 0))
        return applied

    def start_snapshot(self) -> Iterator[bytes]:
        self._snapshot_points = self.engine.points
        own = [
            self.no_data.save(),
            self.merge.save(),
            pack((self._collector.save(), self._arriving, self._answering.heeded)),
        ]
        return chain(own, self.engine.start_snapshot())

    def reconcile(self, published: dict[str, Event], now: int) -> tuple[list[Event], bool]:
        self._answering.tell_again()
        replayed = self.engine.open_events()
        # Hidden no_data stays open in the engine, or it would find it again.
        kept = {event.id: event for event in replayed if self.no_data.hides(event)} | published
        return self.engine.reconcile(list(kept.values()), now), {
            event.id for event in replayed
        } != kept.keys()

    def is_slow_to_replay(self, records: int) -> bool:
        unsaved = max(self.engine.points - self._snapshot_points, _POINTS_PER_RECORD * records)
        return unsaved > _LEAST_POINTS and unsaved > _POINTS_PER_SERIES * sum(self.engine.census().values())

    def unfinished_from(self) -> int | None:
        return self.merge.held_from

    def follows(self, config: Config) -> bool:
        own = self.engine.config
        old, new = ((c.detector, c.series, c.rules, c.input.drop_labels) for c in (own, config))
        return old == new

    def reconfigure(self, config: Config, now: int) -> list[Event]:
        """Only with all published and counted. No replay could do the same, so a snapshot must follow."""
        with self.lock:
            closings = self.engine.reconfigure(config, now)
        self.merge, self.may_have_strays = Merge(config, self._topics.partitions, self.merge.save()), True
        self.count(None)
        return closings

    def hand_over(self, now: int) -> tuple[list[Event], list[Outgoing]]:
        """Give up the series that belong to other shards. A snapshot must follow if there were any."""
        count = self._topics.partitions
        with self.lock:
            closings, models = self.engine.hand_over(lambda home: hash_of(home) % count == self._number, now)
        records = []
        for home, model in models:
            starts, model_id = range(0, len(model), _PIECE_BYTES), secrets.token_bytes(8)
            for place, start in enumerate(starts):
                piece = pack(Model(model_id, place, len(starts), model[start : start + _PIECE_BYTES]))
                records.append(Outgoing(self._topics.points, None, piece, hash_of(home) % count))
        return closings, records

    def count(self, metrics: Metrics | None) -> None:
        if metrics:
            metrics.points.inc(self.engine.points - self._counted_points)
            metrics.refits.inc(self.engine.refits - self._counted_refits)
            for reason, count in (self.engine.skipped - self._counted_skips).items():
                metrics.skipped.labels(reason).inc(count)
        self._counted_points, self._counted_skips = self.engine.points, self.engine.skipped.copy()
        self._counted_refits = self.engine.refits

    def _take_over(self, model: Model) -> list[Event]:
        pieces = self._arriving.pop(model.id, [])
        pieces += [model.piece] * (model.place == len(pieces))  # Without transactions, one can come twice.
        if len(pieces) == model.pieces:
            return self.engine.take_over(b"".join(pieces))
        if pieces:
            self._arriving[model.id] = pieces
        return []

    def _score(self, entry: Input, offset: int) -> Applied[Event]:
        if entry.is_history:
            batch = to_batch(entry.columns, self.merge.sources)
            return Applied(self.engine.teach(batch, entry.now), written=entry.now)
        events, batches, read_through = [], [], self.merge.read_through
        if entry.after_outage:
            self.no_data.excuse(entry.now)
        for batch, sent in self.merge.add(entry, offset):
            for part, arrived in self._answering.by_arrival(batch, sent, read_through, entry.now):
                events += self.engine.step(part, entry.now, arrived)
            self.no_data.note(batch, sent, entry.first_start)
            batches.append(batch)
        events += self.no_data.sweep(self.merge.complete_through)
        return self._applied(events, batches, entry.now, entry.publish_from)

    def _score_format_1(self, entry: format_1.Points | format_1.Tick | format_1.Excuse) -> Applied[Event]:
        if isinstance(entry, format_1.Tick):
            return self._applied(self.no_data.sweep(entry.now), [], entry.now, entry.publish_from)
        if isinstance(entry, format_1.Excuse):
            self.no_data.excuse(entry.now)
            return Applied()
        sources, self.may_have_strays = list(map(without_hashes, entry.sources)), True
        columns = Columns(sources, entry.index, entry.time, entry.value, entry.first)
        events = self.engine.step(batch := to_batch(columns, self.merge.sources), entry.now)
        is_old = np.isin(batch.index, np.frombuffer(entry.history, "<i4"))
        self.no_data.note(batch, np.where(is_old, 0, entry.now // 1000), entry.first_start)
        return self._applied(events, [batch], entry.now, entry.publish_from)

    def _applied(
        self, events: list[Event], batches: list[Batch], now: int, publish_from: int | None
    ) -> Applied[Event]:
        written = now if batches else 0
        if publish_from is None:
            return Applied(events, written=written)

        def is_past(event: Event) -> bool:
            newest = self.engine.newest(event.series) if event.kind == "no_data" else to_micros(event.time)
            return newest is None or newest < publish_from

        @cache
        def live() -> set[str]:
            return {b.sources[i].series for b in batches for i in np.unique(b.index[b.time >= publish_from])}

        return Applied(events, [], is_past, (lambda e: e.series in live()) if batches else None, written)

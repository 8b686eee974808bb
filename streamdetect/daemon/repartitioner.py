"""The first stage: decodes this instance's share of the input, and writes it to the points topic by series.

It also writes how far it has come, by the wall clock, so that scoring, silence included, follows from that
topic alone and can be replayed. It holds nothing between commits, so after a failed one it is made anew.
"""

import logging
import time
from collections.abc import Mapping, Sequence
from itertools import chain
from zlib import crc32

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from streamdetect.config import Config
from streamdetect.daemon.clock import wall_clock
from streamdetect.daemon.dead_letters import DeadLetters
from streamdetect.daemon.keying import DOUBT
from streamdetect.daemon.records import Columns, Input, pack
from streamdetect.daemon.rows import (
    Memo,
    Rows,
    hashes_of,
    name_source,
    oversized,
    pack_rows,
    places_in_runs,
    rows_by_number,
)
from streamdetect.daemon.share import Share
from streamdetect.daemon.topics import Topics
from streamdetect.engine.routing import homes
from streamdetect.inputs.formats import HISTORY_HEADER, Decoded, Decoder, RegistryUnavailableError, Reject
from streamdetect.inputs.formats.bulk import Bulk
from streamdetect.inputs.formats.messages import SCHEMA_HEADER
from streamdetect.inputs.spans import Spans
from streamdetect.kafka.port import Commit, Member, Outgoing, Partition, Reader, Record
from streamdetect.kafka.records import Polled
from streamdetect.outputs.metrics import Metrics
from streamdetect.types.points import Source
from streamdetect.types.times import span_micros

_log = logging.getLogger(__name__)

_WRITE_SECONDS = 0.05  # Fewer, larger records are quicker to score.
_BACKLOG_MESSAGES, _BACKLOG_WRITE_SECONDS = 100_000, 0.2  # Then a commit's wait costs more than it saves.
_MEMBERS_AT_FULL_PACE = 4  # Each writes to every shard, so more of them write less often.
_PROGRESS_SECONDS = 1.0
_IDLE_SECONDS, _IDLE_PROGRESS_SECONDS = 30.0, 4.0
_CHECKPOINT_SECONDS = 10.0
_LEAST_IN_BULK = 64

Fetched = Mapping[Partition, Sequence[Record]]


class Caches:
    """What is known of the series' names under one config. A rebalance changes none of it."""

    def __init__(self, config: Config) -> None:
        home = homes(config)
        self.config, self.decoder = config, Decoder(config.input)
        self.names: Memo[Source, bytes] = Memo(lambda source: name_source(source, home(source)))


class Repartitioner:
    def __init__(
        self, caches: Caches, topics: Topics, share: Share, reader: Reader, metrics: Metrics, grew_at: int
    ) -> None:
        config, self._names, self._decoder = caches.config, caches.names, caches.decoder
        self.share, self._doubted_at = share, grew_at
        self._topics, self._reader = topics, reader
        self._dead_letters = DeadLetters(topics.dead_letters, metrics)
        self._wait = None if share.is_one_partition else span_micros(config.kafka.reorder_wait)
        self._publish_from = None if config.output.past_events else share.first_start
        self._pause = _WRITE_SECONDS * max(len(share.assignment.members) / _MEMBERS_AT_FULL_PACE, 1)
        self._rows: list[Rows] = []
        self._history: list[Rows] = []
        self._registry_away, self._read_at = False, time.monotonic()
        self._retry_at = self._write_at = self._progress_at = self._checkpoint_at = 0.0
        for partition, offset in zip(share.partitions, share.offsets.tolist(), strict=True):
            reader.seek(partition, offset)

    def wanted(self, member: Member) -> list[Partition]:
        return [] if time.monotonic() < self._retry_at else self.share.wanted(member)

    def accept(self, fetched: Fetched) -> None:
        fetched = {each: fetched[each] for each in self.share.partitions if fetched.get(each)}
        messages = Polled([*fetched.values()])
        decoded = self._decode(messages, fetched) if messages else None
        if decoded is None:
            return
        if time.monotonic() - self._read_at > _IDLE_SECONDS:
            self._progress_at = 0.0
        self._read_at = time.monotonic()
        rows, longest_name = self._to_rows(decoded, messages, fetched)
        keep, rejects = self._not_yet_passed_on(decoded, messages, fetched), list(decoded.rejects)
        for point in oversized(rows, longest_name):
            keep[point] = False
            advice = "the names of one point's channels do not fit a Kafka message; shorten them"
            rejects.append(
                Reject(message=int(decoded.message[point.start]), reason="too_large", detail=advice)
            )
        for reject in rejects:
            message = messages[reject.message]
            unfinished = self.share.checkpoints[Partition(message.topic, message.partition)].unfinished
            if not unfinished or message.offset >= unfinished.position:
                self._dead_letters.add(message, reject)
        if (marked := messages.with_header(HISTORY_HEADER)).any():
            marked = marked[decoded.message]
            self._history += [rows.take(keep & marked)] if (keep & marked).any() else []
            keep &= ~marked
        if keep.any():
            self._rows.append(rows if keep.all() else rows.take(keep))

    def write(self, after_outage: bool = False, last: bool = False) -> Commit | None:
        """What is ready to leave. Once returned, it counts as written."""
        now, count = time.monotonic(), self._topics.partitions
        tells_all = after_outage or now >= self._progress_at
        has_news = (self._rows or self._history or self._dead_letters.waiting) and now >= self._write_at
        if not (has_news or tells_all or last):
            return None
        progress = self.share.progress(abs(wall_clock() - self._doubted_at) > DOUBT)
        envelope = Input(
            wall_clock(),
            self.share.first_start,
            self._publish_from,
            self._wait,
            Columns(),
            progress,
            after_outage,
        )
        records = self._by_shard(self._rows, envelope)
        if tells_all:
            records = dict.fromkeys(range(count), (pack(envelope),)) | records
        history = self._by_shard(self._history, replace(envelope, progress=None, is_history=True))
        commit = Commit(changes=self._dead_letters.take(), committed_offsets=self.share.committed_offsets())
        for number, own in chain(history.items(), records.items()):
            commit.changes += (Outgoing(self._topics.points, None, record, number) for record in own)
        if last or now >= self._checkpoint_at:
            commit.checkpoints, self._checkpoint_at = (
                self.share.records(self._topics),
                now + _CHECKPOINT_SECONDS,
            )
        self._write_at = now + max(
            self._pause, _BACKLOG_WRITE_SECONDS * (self.share.lag() > _BACKLOG_MESSAGES)
        )
        if tells_all:
            is_idle = now - self._read_at > _IDLE_SECONDS and len(self.share.assignment.members) == 1
            self._progress_at = now + (_IDLE_PROGRESS_SECONDS if is_idle else _PROGRESS_SECONDS)
        return commit

    def _by_shard(self, pieces: list[Rows], envelope: Input) -> dict[int, tuple[bytes, ...]]:
        """Empties `pieces`."""
        if not pieces:
            return {}
        rows, count = Rows.join(pieces), self._topics.partitions
        pieces.clear()
        shards = enumerate(rows_by_number(rows.series % np.uint64(count), count))
        return {number: tuple(pack_rows(rows.take(own), envelope)) for number, own in shards if len(own)}

    def _decode(self, messages: Polled, fetched: Fetched) -> Decoded | None:
        columns = None
        if len(messages) >= _LEAST_IN_BULK:
            data, starts, ends = messages.values()
            ends = np.where(messages.with_header(SCHEMA_HEADER), starts, ends)
            columns = Bulk(Spans(data, starts, ends), messages.timestamps())
        try:
            decoded = self._decoder.decode(messages, columns)
        except RegistryUnavailableError as error:
            if not self._registry_away:
                _log.warning("Waiting for the schema registry: %s", error)
            self._registry_away, self._retry_at = True, time.monotonic() + 1
            for partition, records in fetched.items():
                self._reader.seek(partition, records[0].offset)
            return None
        self._registry_away = False
        return decoded

    def _to_rows(self, decoded: Decoded, messages: Polled, fetched: Fetched) -> tuple[Rows, int]:
        """Also moves the partitions on. Returns the length of the longest name too."""
        batch, message, share = decoded.batch, decoded.message, self.share
        names = list(map(self._names.__getitem__, batch.sources))
        hashes = hashes_of(names)[batch.index]
        sent = messages.timestamps()
        sizes = [len(records) for records in fetched.values()]
        origin = np.repeat(np.arange(len(sizes)), sizes)[message]
        counts, places = np.bincount(origin, minlength=len(sizes)), [share.place[each] for each in fetched]
        share.offsets[places] = [records[-1].offset + 1 for records in fetched.values()]
        clocks = [
            share.pacing.advance(place, own, int(share.offsets[place]), int(count), wall_clock())
            for place, own, count in zip(places, np.split(sent, np.cumsum(sizes)[:-1]), counts, strict=True)
        ]
        rows = Rows(
            time=batch.time,
            value=batch.value,
            first=batch.first,
            partition=np.array([crc32(str(each).encode()) for each in fetched], np.int64)[origin],
            sent=sent[message],
            clock=np.concatenate(clocks)[message],
            series=hashes[:, 0],
            source=hashes[:, 1],
            name=np.fromiter(names, object, len(names))[batch.index],
        )
        if any(
            share.inputs[each.topic].partitions > 1 and own[0].key is None for each, own in fetched.items()
        ):
            self._doubted_at = wall_clock()
        return rows, max(map(len, names), default=0)

    def _not_yet_passed_on(self, decoded: Decoded, messages: Polled, fetched: Fetched) -> NDArray[np.bool_]:
        """All rows, but for the first messages after an upgrade."""
        keep, end = np.ones(len(decoded.message), np.bool_), 0
        for partition, records in fetched.items():
            start, end = end, end + len(records)
            if unfinished := self.share.checkpoints[partition].unfinished:
                own = (decoded.message >= start) & (decoded.message < end)
                offsets = np.array([each.offset for each in messages], np.int64)[decoded.message[own]]
                keep[own] = unfinished.lacks(offsets, places_in_runs(offsets))
        return keep

"""The first stage: decodes the input, merges it, and writes it to the points topic by series.

One instance runs it, the owner of partition 0. It also writes the wall clock into that topic, so that
scoring, silence included, follows from the topic alone and can be replayed.
"""

import logging
import time
from collections.abc import Mapping, Sequence
from itertools import chain
from operator import attrgetter

import numpy as np

from streamdetect.config import Config
from streamdetect.daemon.lanes import Lanes
from streamdetect.daemon.merge import Keying, Merge, Offsets
from streamdetect.daemon.probes import Probe, Probes
from streamdetect.daemon.records import Excuse, Tick, pack
from streamdetect.daemon.rows import (
    Memo,
    Rows,
    hashes_of,
    name_source,
    pack_rows,
    places_in_runs,
    rows_by_number,
)
from streamdetect.daemon.topics import Topics
from streamdetect.inputs.formats import Decoded, Decoder, RegistryUnavailableError, Reject
from streamdetect.kafka.port import Commit, Mark, Outgoing, Partition, Reader, Record
from streamdetect.outputs.metrics import Metrics
from streamdetect.outputs.problems import ProblemLog
from streamdetect.types.times import SECOND, span_micros

_log = logging.getLogger(__name__)

_OVERDUE = 30 * SECOND
_LIVE = 5 * SECOND
_TICK_EVERY = SECOND
_WRITE_SECONDS = 0.05  # Fewer, larger records are quicker to replay.
_DEAD_LETTER_BYTES = 256 << 10


def wall_clock() -> int:
    return time.time_ns() // 1000


class Intake:
    def __init__(
        self, config: Config, topics: Topics, lanes: Lanes, reader: Reader, metrics: Metrics
    ) -> None:
        self.lanes = lanes
        self.names = Memo(name_source)
        self._complete_through: int | None = None
        self._began = wall_clock()
        self._topics, self._reader, self._metrics = topics, reader, metrics
        self._decoder = Decoder(config.input)
        self._problems = ProblemLog()
        self._wait = span_micros(config.kafka.reorder_wait)
        self._publish_from = None if config.output.past_events else lanes.first_start
        self._merge = Merge(len(lanes.partitions))
        self._keying = Keying()
        self._probes = Probes(len(lanes.partitions))
        self._dead_letters: list[Outgoing] = []
        self._probed = self._waited_once = self._registry_away = False
        self._excuse_due = True
        self._retry_at = self._write_at = 0.0
        for partition, position in zip(lanes.partitions, lanes.positions.tolist(), strict=True):
            reader.seek(partition, position)

    def wanted(self) -> list[Partition]:
        if time.monotonic() < self._retry_at:
            return []
        paused = self._merge.full & ~self.lanes.rereading()
        return [partition for partition, full in zip(self.lanes.partitions, paused, strict=True) if not full]

    def lag(self) -> int:
        latest = self._probes.latest
        return int((latest.ends - self._merge.lows(self.lanes.positions)).clip(0).sum()) if latest else 0

    def seconds_behind(self) -> float:
        """Counted from its start, until it has caught up once."""
        return (wall_clock() - (self._complete_through or self._began)) / SECOND

    def probe(self, asked_at: int, ends: Mapping[Partition, int]) -> None:
        partitions, latest = self.lanes.partitions, self._probes.latest
        if latest and not 0 <= asked_at - latest.time < _OVERDUE:  # The machine slept, or its clock was set.
            self.excuse()
            self._complete_through, self._began = None, asked_at
        self._probes.add(Probe(asked_at, np.array([ends[each] for each in partitions], np.int64)))
        self.lanes.positions[:] = [self._reader.position(each) for each in partitions]
        self._probed = True

    def excuse(self) -> None:
        """After an outage the producers have to catch up too."""
        self._probes = Probes(len(self.lanes.partitions))
        self._excuse_due, self._waited_once = True, False

    def accept(self, fetched: Mapping[Partition, Sequence[Record]]) -> None:
        fetched = {
            partition: fetched[partition] for partition in self.lanes.partitions if partition in fetched
        }
        messages = list(chain.from_iterable(fetched.values()))
        decoded = self._decode(messages, fetched) if messages else None
        if decoded is None:
            return
        for reject in decoded.rejects:
            self._reject(messages[reject.message], reject)
        lanes = [self.lanes.number[partition] for partition in fetched]
        rows = self._rows(decoded, messages, np.repeat(lanes, [len(each) for each in fetched.values()]))
        unkeyed = any(self.lanes.shares_topic(p) and records[0].key is None for p, records in fetched.items())
        self._keying.observe(rows, unkeyed, time.monotonic())
        self._merge.add(self.lanes.not_yet_copied(rows))
        self.lanes.positions[lanes] = [records[-1].offset + 1 for records in fetched.values()]

    def add_to(self, commit: Commit) -> None:
        """Add what is ready to leave. Once added, it counts as written."""
        if self.lanes.rereading().any() or time.monotonic() < self._write_at:
            return
        now, written = wall_clock(), []
        if rows := self._release(now):
            count = self._topics.partitions
            for number, own in enumerate(rows_by_number(rows.series % np.uint64(count), count)):
                if len(own):
                    records = pack_rows(rows.take(own), now, self._publish_from, self.lanes.first_start)
                    written += [Outgoing(self._topics.points, None, record, number) for record in records]
        lows = (
            self._merge.lows(self.lanes.positions) if written or self._probed or self._dead_letters else None
        )
        if lows is None:
            return
        for record in self._clock_records(now, self._probes.reached(lows)):
            written += [
                Outgoing(self._topics.points, None, record, n) for n in range(self._topics.partitions)
            ]
        self._probed = False
        if written or self._dead_letters:
            commit.output += written + self._dead_letters
            self._dead_letters, self._write_at = [], time.monotonic() + _WRITE_SECONDS
            commit.heads.append(
                Outgoing(self._topics.intake, b"head", self.lanes.pack(self._merge.held()), 0)
            )
            # For the tools that show a group's lag. The daemon itself goes by the head.
            commit.marks.update(zip(self.lanes.partitions, map(Mark, lows.tolist()), strict=True))

    def _release(self, now: int) -> Rows | None:
        positions, latest = self.lanes.positions, self._probes.latest
        read_through = self._probes.reached(positions)
        is_live = read_through is not None and now - read_through < _LIVE
        if len(positions) == 1 or (is_live and self._waited_once and self._keying.holds(time.monotonic())):
            return self._merge.release(positions, positions)
        if self._probed and read_through is not None:
            ripe = read_through - self._wait
            if rows := self._merge.release(self._probes.ends_at(ripe), self._probes.ends_at(ripe - _OVERDUE)):
                self._waited_once = True
                return rows
        full = self._merge.full
        # A full lane that is past the probe holds rows whose predecessors the probe did not see.
        if latest and full.any() and np.where(full, positions <= latest.ends, positions >= latest.ends).all():
            return self._merge.make_room((latest.ends - positions).clip(0))
        return None

    def _clock_records(self, now: int, complete_through: int | None) -> list[bytes]:
        if self._excuse_due:
            self._excuse_due = False
            return [pack(Excuse(now))]
        if complete_through is None or complete_through < (self._complete_through or 0) + _TICK_EVERY:
            return []
        self._complete_through = complete_through
        return [pack(Tick(complete_through, self._publish_from))]

    def _decode(
        self, messages: list[Record], fetched: Mapping[Partition, Sequence[Record]]
    ) -> Decoded | None:
        try:
            decoded = self._decoder.decode(messages)
        except RegistryUnavailableError as error:
            if not self._registry_away:
                _log.warning("Waiting for the schema registry: %s", error)
            self._registry_away, self._retry_at = True, time.monotonic() + 1
            for partition, records in fetched.items():
                self._reader.seek(partition, records[0].offset)
            return None
        self._registry_away = False
        return decoded

    def _rows(self, decoded: Decoded, messages: list[Record], lanes: Offsets) -> Rows:
        batch, message = decoded.batch, decoded.message
        names = list(map(self.names.__getitem__, batch.sources))
        hashes = hashes_of(names)
        return Rows(
            lane=lanes[message],
            offset=np.fromiter(map(attrgetter("offset"), messages), np.int64, len(messages))[message],
            place=places_in_runs(message),
            sent=np.fromiter(map(attrgetter("timestamp"), messages), np.int64, len(messages))[message],
            series=hashes[batch.index, 0],
            source=hashes[batch.index, 1],
            name=np.fromiter(names, object, len(names))[batch.index],
            time=batch.time,
            value=batch.value,
            first=batch.first,
        )

    def _reject(self, message: Record, reject: Reject) -> None:
        partition = Partition(message.topic, message.partition)
        if self.lanes.was_read(partition, message.offset):
            return
        self._metrics.rejected.labels(reject.reason).inc()
        self._problems.report(reject.reason, f"{partition} offset {message.offset}: {reject.detail}")
        facts = {
            "topic": message.topic,
            "partition": message.partition,
            "offset": message.offset,
            "size": len(message.value or b""),
            "reason": reject.reason,
            "detail": reject.detail[:1000],
        }
        headers = [(name, str(fact).encode(errors="replace")) for name, fact in facts.items()]
        # Cut short, because a message near the size limit would not fit once it has headers.
        key, value = message.key and message.key[:1024], (message.value or b"")[:_DEAD_LETTER_BYTES]
        self._dead_letters.append(Outgoing(self._topics.dead_letters, key, value, 0, headers))

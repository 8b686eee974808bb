"""How far each input partition has been copied to the points topic, saved with every copy."""

import logging
from collections.abc import Generator, Mapping

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamdetect.daemon.records import IntakeHead, Lane, pack, unpack
from streamdetect.daemon.rows import Rows, rows_by_number
from streamdetect.daemon.topics import Topics, scan
from streamdetect.kafka.port import Cluster, Partition, Reader, Topic, partitions_of
from streamdetect.outputs.metrics import Metrics
from streamdetect.types.errors import DamagedStateError

_log = logging.getLogger(__name__)

_HEADS = msgspec.msgpack.Decoder(IntakeHead)
_PLACE_BITS = 24


class Lanes:
    """Rows that the merge still holds are saved by their offsets, and read again after a restart."""

    def __init__(self, inputs: Mapping[str, Topic], head: IntakeHead) -> None:
        self.inputs = inputs
        self.first_start = head.first_start
        self.partitions = partitions_of(inputs)
        self.number = {partition: lane for lane, partition in enumerate(self.partitions)}
        saved = {Partition(lane.topic, lane.partition): lane for lane in head.lanes}
        self._known = set(saved)
        self._saved = [
            saved.pop(partition, Lane(*partition, inputs[partition.topic].id, 0, 0))
            for partition in self.partitions
        ]
        self._absent = list(saved.values())  # Kept, in case their topic comes back.
        self.positions = np.array([lane.low for lane in self._saved], np.int64)
        self._read_before = np.array([lane.position for lane in self._saved], np.int64)

    def shares_topic(self, partition: Partition) -> bool:
        return self.inputs[partition.topic].partitions > 1

    def rereading(self) -> NDArray[np.bool_]:
        return self.positions < self._read_before

    def was_read(self, partition: Partition, offset: int) -> bool:
        return bool(offset < self._read_before[self.number[partition]])

    def not_yet_copied(self, rows: Rows) -> Rows:
        if not self.rereading().any():
            return rows
        keep = rows.offset >= self._read_before[rows.lane]
        for lane, own in zip(self._saved, rows_by_number(rows.lane, len(self._saved)), strict=True):
            if len(again := own[~keep[own]]):
                held = np.frombuffer(lane.held, "<i8").cumsum()
                keep[again] = np.isin(_stamps(rows, again, lane.low), held)
        return rows.take(keep)

    def pack(self, held: Rows | None) -> bytes:
        lanes, by_lane = [], rows_by_number(held.lane, len(self.partitions)) if held else []
        for number, (partition, position) in enumerate(zip(self.partitions, self.positions, strict=True)):
            lane = Lane(*partition, self.inputs[partition.topic].id, int(position), int(position))
            if held and len(rows := by_lane[number]):
                lane.low = int(held.offset[rows].min())
                lane.held = np.diff(_stamps(held, rows, lane.low), prepend=0).astype("<i8").tobytes()
            lanes.append(lane)
        return pack(IntakeHead(self.first_start, lanes + self._absent))

    def fit(self, starts: Mapping[Partition, int], ends: Mapping[Partition, int], metrics: Metrics) -> None:
        """Move positions that the broker no longer has."""
        for number, (partition, lane) in enumerate(zip(self.partitions, self._saved, strict=True)):
            start = starts[partition]
            if lane.topic_id != self.inputs[partition.topic].id:
                _log.warning("%s was deleted and created again; reading it from its start", partition)
                self.positions[number] = self._read_before[number] = start
            elif lane.position > ends[partition]:
                _log.error("%s lost records that had been read; going on from its end", partition)
                self.positions[number] = self._read_before[number] = ends[partition]
            elif lane.low < start:
                if partition in self._known:
                    _log.error(
                        "%s: %d messages were deleted before they could be scored; going on from offset %d. "
                        "Give the topic a retention longer than the daemon's longest downtime",
                        *(partition, start - lane.low, start),
                    )
                    metrics.lost.labels(partition.topic).inc(start - lane.low)
                self.positions[number] = start


def _stamps(rows: Rows, which: NDArray[np.intp], low: int) -> NDArray[np.int64]:
    return (rows.offset[which] - low) << _PLACE_BITS | rows.place[which]


def read_head(cluster: Cluster, reader: Reader, topics: Topics) -> Generator[None, None, IntakeHead | None]:
    """The last head that can be read. Heads are many, so look near the end first."""
    partition = Partition(topics.intake, 0)
    start, end = cluster.starts([partition])[partition], cluster.ends([partition])[partition]
    span = 16
    while end > start:
        found: list[bytes | None] = []
        for records in scan(reader, partition, max(start, end - span), end):
            found += (record.value for record in records)
            yield
        for packed in reversed(found):
            try:
                return unpack(packed, _HEADS)
            except DamagedStateError as error:
                _log.error("Passing over a damaged record of %s: %s", partition, error)
        end, span = end - span, span * 8
    return None

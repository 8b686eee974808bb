"""How far each input partition has been passed on.

The group's offsets say so after every commit. They can expire or be reset, so now and then a topic does too.
"""

import logging
from collections.abc import Collection, Generator, Mapping

import msgspec

from streamdetect.daemon import format_1
from streamdetect.daemon.records import InputCheckpoint, pack, unpack
from streamdetect.daemon.topics import Topics, scan
from streamdetect.kafka.port import Cluster, CommittedOffset, Outgoing, Partition, Reader, Record
from streamdetect.outputs.metrics import Metrics
from streamdetect.types.errors import DamagedStateError

_log = logging.getLogger(__name__)

_CHECKPOINTS = msgspec.msgpack.Decoder(InputCheckpoint)
_HEADS = msgspec.msgpack.Decoder(format_1.IntakeHead)


def offset_of(checkpoint: InputCheckpoint, clock: int) -> CommittedOffset:
    return CommittedOffset(checkpoint.offset, f"{checkpoint.topic_id} {max(clock, 1)}")


def clock_in(committed: CommittedOffset | None, topic_id: str) -> int:
    """0 unless this offset is the daemon's own, for the topic as it is now."""
    written_for, _, clock = committed.token.rpartition(" ") if committed else ("", "", "")
    return int(clock) if written_for == topic_id and clock.isdecimal() else 0


def record_of(checkpoint: InputCheckpoint, partition: Partition, topics: Topics) -> Outgoing:
    return Outgoing(topics.checkpoints, str(partition).encode(), pack(checkpoint), 0)


def read_checkpoints(
    cluster: Cluster, reader: Reader, topics: Topics, wanted: Collection[Partition]
) -> Generator[None, None, dict[str, InputCheckpoint]]:
    """The last of each partition that can be read, by its name. They are many, so look near the end first."""
    partition = Partition(topics.checkpoints, 0)
    start, end = cluster.starts([partition])[partition], cluster.ends([partition])[partition]
    found: dict[str, InputCheckpoint] = {}
    seen: set[bytes | None] = set()
    span = 64
    while end > start and not (found and all(str(each) in found for each in wanted)):
        records: list[Record] = []
        for some in scan(reader, partition, max(start, end - span), end):
            records += some
            yield
        for record in reversed(records):
            try:
                found = found if record.key in seen else _checkpoints_in(record) | found
                seen.add(record.key)
            except DamagedStateError as error:
                _log.error("Passing over a damaged record of %s: %s", partition, error)
        end, span = end - span, min(span * 8, 100_000)
    return found


def _checkpoints_in(record: Record) -> dict[str, InputCheckpoint]:
    if record.key != format_1.CHECKPOINT_KEY:
        return {(record.key or b"").decode(errors="replace"): unpack(record.value, _CHECKPOINTS)}
    head = unpack(record.value, _HEADS)
    return {
        str(Partition(lane.topic, lane.partition)): InputCheckpoint(
            lane.topic_id, head.first_start, lane.low, lane
        )
        for lane in head.lanes
    }


def fit_to_broker(
    checkpoints: Mapping[Partition, InputCheckpoint], cluster: Cluster, metrics: Metrics
) -> None:
    """Move offsets that the broker no longer has. One of -1 goes to the start."""
    starts, ends = cluster.starts(checkpoints), cluster.ends(checkpoints)
    for partition, checkpoint in checkpoints.items():
        start, end = starts[partition], ends[partition]
        if checkpoint.offset > end:
            _log.error("%s lost records that had been read; going on from its end", partition)
            checkpoint.offset, checkpoint.unfinished = end, None
        elif 0 <= checkpoint.offset < start:
            _log.error(
                "%s: %d messages were deleted before they could be scored; going on from offset %d. "
                "Give the topic a retention longer than the daemon's longest downtime",
                *(partition, start - checkpoint.offset, start),
            )
            metrics.lost.labels(partition.topic).inc(start - checkpoint.offset)
        checkpoint.offset = max(checkpoint.offset, start)

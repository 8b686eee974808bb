"""kafka-python's fetcher, made to count in bytes and to unpack batches our way."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from crc32c import crc32c
from kafka import errors
from kafka.consumer.fetcher import Fetcher
from kafka.record.legacy_records import LegacyRecordBatch

from streamdetect.kafka.fields import OFFSET
from streamdetect.kafka.kafka_python.batches import HEADER, Header, Piece, lone_record, parse, unpack
from streamdetect.kafka.port import Partition
from streamdetect.kafka.records import Records

_RECORD_BYTES = 56  # What even an empty record takes in memory.
_PAUSED_FETCHES = 256
_LENGTH_END, _MAGIC, _CRC_END = 12, 16, 21  # Places in a batch.
_TRANSACTIONAL, _CONTROL = 0x10, 0x20


class _Fetched:
    """One partition's part of a fetch, with the names that the fetcher expects."""

    def __init__(
        self,
        fetch_offset: int,
        topic_partition: Any,
        records: Any,
        aborted_transactions: list[Any] | None,
        on_drain: Callable[[Any], None],
        **_: object,
    ) -> None:
        self.topic_partition, self.next_fetch_offset, self.leader_epoch = topic_partition, fetch_offset, -1
        self.bytes_read = 0
        self._partition, self._on_drain = Partition(*topic_partition), on_drain
        self._aborted = deque(sorted((t.first_offset, t.producer_id) for t in aborted_transactions or ()))
        self._aborting: set[int] = set()
        self._passed = fetch_offset  # The end of the last batch that is unpacked or left out.
        self._pieces: Iterator[Piece] | None = self._committed(bytes(records._buffer))

    def __bool__(self) -> bool:
        return self._pieces is not None

    def drain(self) -> None:
        if self:
            self._pieces = None
            self._on_drain(self)

    def take(self, room: int) -> list[Records]:
        """All in one item, if there are any."""
        taken: list[Records] = []
        while self and not taken:
            pieces, size = [], 0
            for piece in self._pieces or ():
                pieces.append(piece)
                if (size := size + len(piece.data) + _RECORD_BYTES * piece.records) >= room:
                    break
            if pieces:
                records = parse(self._partition, pieces)
                if not (is_new := records.table[OFFSET] >= self.next_fetch_offset).all():
                    records = records[is_new]  # A fetch begins with a whole batch.
                if records:
                    taken, self.next_fetch_offset = [records], int(records.table[OFFSET, -1]) + 1
                    self.bytes_read += size
            self.next_fetch_offset = max(self.next_fetch_offset, self._passed)
            if size < room:  # Last, as the client gives a partition that had records a later turn.
                self.drain()
        return taken

    def _committed(self, data: bytes) -> Iterator[Piece]:
        for batch in self._checked(data):
            if batch[_MAGIC] < 2:
                for each in LegacyRecordBatch(batch, batch[_MAGIC]):
                    yield lone_record(each.offset, each.timestamp or -1, each.key, each.value)
                continue
            header = Header._make(HEADER.unpack_from(batch))
            self.leader_epoch, end = header.leader_epoch, header.first_offset + header.last_delta + 1
            while self._aborted and self._aborted[0][0] < end:
                self._aborting.add(self._aborted.popleft()[1])
            if header.attributes & _CONTROL:
                self._aborting.discard(header.producer_id)
            elif not (header.attributes & _TRANSACTIONAL and header.producer_id in self._aborting):
                yield from unpack(header, batch[HEADER.size :])
            self._passed = end

    def _checked(self, data: bytes) -> list[bytes]:
        """The whole batches before any damaged one, which fails the fetch that begins with it."""
        batches: list[bytes] = []
        start = 0
        while start + _CRC_END <= len(data):
            end = start + _LENGTH_END + int.from_bytes(data[start + 8 : start + _LENGTH_END])
            if end > len(data):
                break
            batch, start = data[start:end], end
            if not _is_intact(batch):
                if batches:
                    break
                where = f"{self._partition} at offset {self.next_fetch_offset}"
                raise errors.CorruptRecordError(f"the checksum fails in {where}")
            batches.append(batch)
        return batches


def _is_intact(batch: bytes) -> bool:
    if len(batch) < _CRC_END:
        return False
    if batch[_MAGIC] < 2:
        return bool(LegacyRecordBatch(batch, batch[_MAGIC]).validate_crc())
    return crc32c(memoryview(batch)[_CRC_END:]) == int.from_bytes(batch[_MAGIC + 1 : _CRC_END])


class ByteFetcher(Fetcher):  # type: ignore[misc]
    """Its `max_poll_records` is a number of bytes."""

    PartitionRecords = _Fetched

    def fetched_records(self, *arguments: Any, **options: Any) -> Any:
        # The client keeps a fetch for each paused partition. One that is dropped is fetched again.
        for paused in (self._paused_completed_fetches, self._paused_partition_records):
            while len(paused) > _PAUSED_FETCHES:
                del paused[next(iter(paused))]
        return super().fetched_records(*arguments, **options)

    def send_fetches(self) -> Any:
        """A call waits for the client's thread, so none is made while all brokers have a fetch to answer."""
        leaders = set(
            map(self._manager.cluster.leader_for_partition, self._subscriptions.fetchable_partitions())
        )
        is_waiting = not any(fetch.is_done for fetch in list(self._fetch_futures))
        return (
            []
            if is_waiting and leaders <= self._nodes_with_pending_fetch_requests
            else super().send_fetches()
        )

    def _append(self, drained: Any, part: _Fetched, room: int, update_offsets: bool) -> int:
        before = part.bytes_read
        super()._append(drained, part, room, update_offsets)
        return part.bytes_read - before

"""No record that a broker accepts stops the reader, stalls it or fills its memory."""

import gzip
import random
import tracemalloc
from contextlib import closing
from types import SimpleNamespace

import pytest
import zstandard
from crc32c import crc32c
from kafka import TopicPartition, errors
from kafka.codec import lz4_encode, snappy_encode
from kafka.protocol.producer import ProduceRequest
from kafka.record.legacy_records import LegacyRecordBatchBuilder
from kafka.record.memory_records import MemoryRecords
from kafka.record.util import encode_varint

from streamdetect.config.input import InputConfig
from streamdetect.inputs.formats import Decoder
from streamdetect.kafka.kafka_python.batches import HEADER, Header, parse, unpack
from streamdetect.kafka.kafka_python.fetcher import ByteFetcher
from streamdetect.kafka.port import Outgoing, Partition, TopicSpec
from streamdetect.kafka.records import Polled
from tests.daemon.sites import wait_for

PACKERS = [bytes, lambda body: gzip.compress(body, 1), snappy_encode, lz4_encode, zstandard.compress]
GZIP, LZ4, ZSTD = 1, 3, 4
POINT = b'{"series": "cpu", "value": 1}'
NOW = 1_767_225_600_000


@pytest.fixture
def client():
    return "kafka-python"  # Both have the same reader.


def number(value):
    written = bytearray()
    encode_varint(value, written.append)
    return bytes(written)


def sized(data):
    return number(-1) if data is None else number(len(data)) + data


def record(delta, key=None, value=POINT, headers=(), elapsed=0, attributes=0):
    fields = [bytes([attributes]), number(elapsed), number(delta), sized(key), sized(value)]
    return sized(b"".join([*fields, number(len(headers)), *(sized(n) + sized(v) for n, v in headers)]))


def batch(records, codec=0, time=NOW, last_delta=None, tail=b"", offset=0, flags=0, producer=-1):
    body, count = PACKERS[codec](b"".join(records)) + tail, len(records)
    last_delta = last_delta or count - 1
    whole = HEADER.pack(
        offset, 49 + len(body), -1, 2, 0, codec | flags, last_delta, time, time, producer, -1, -1, count
    )
    return whole[:17] + crc32c(whole[21:] + body).to_bytes(4) + whole[21:] + body


def append(admin, topic, data, partition=0):
    """Whether the broker took these very bytes."""
    request = ProduceRequest(
        acks=1, timeout_ms=30_000, topic_data=[(topic, [(partition, data)])], max_version=9
    )

    async def exchange():
        return await admin._manager.send(request)

    def answer():
        code = admin._manager.run(exchange).responses[0].partition_responses[0].error_code
        return code != errors.NotLeaderForPartitionError.errno and [code]

    return wait_for(answer) == [0]


def polls(site, wanted=lambda partitions: partitions):
    ends = site.ends(site.input)
    with closing(site.cluster.reader(patience=0.01)) as reader:
        for partition in ends:
            reader.seek(partition, 0)
        while unread := [each for each in ends if reader.position(each) < ends[each]]:
            yield [each for records in reader.poll(wanted(unread), 0.1).values() for each in records]


def fetched(data, offset=0):
    part = ByteFetcher.PartitionRecords(
        offset, TopicPartition("t", 0), MemoryRecords(data), aborted_transactions=None, on_drain=id
    )
    return [(each.offset, each.value) for some in part.take(1 << 30) for each in some], part.next_fetch_offset


def test_any_record_is_read_as_it_was_written(site):
    chance, expected = random.Random(13), []
    site.cluster.create(
        [TopicSpec(site.input, 1, {"retention.ms": "-1", "message.timestamp.after.max.ms": str(2**63 - 1)})]
    )

    def some_bytes():
        length = chance.choice([0, 1, 63, 64, 8_191, 8_192, 140_000, *[chance.randrange(200)] * 20])
        return chance.choice([None, POINT, chance.randbytes(length), bytes(length)])

    with site.admin() as admin:
        for _ in range(200):
            codec, time = chance.randrange(5), chance.choice([NOW, NOW, -1, 0, -(2**63), 2**63 - 1])
            records, written = [], []
            for index in range(chance.choice([1, 2, 30])):
                key, value, elapsed = some_bytes(), some_bytes(), chance.choice([0, -1, 70, 2**62, -(2**62)])
                headers = [(some_bytes() or b"\xff", some_bytes()) for _ in range(chance.choice([0, 0, 3]))]
                delta = index if codec else chance.choice([index, 0, -5, 10**6])
                records.append(record(delta, key, value, headers, elapsed, chance.randrange(256)))
                named = [(name.decode(errors="replace"), data or b"") for name, data in headers]
                written.append((key, value, named, time + elapsed if 0 <= time + elapsed < 2**63 else -1))
            if append(admin, site.input, batch(records, codec, time)):
                expected += written
    read = [each for records in polls(site) for each in records]
    assert len(expected) > 1_000
    assert [each.offset for each in read] == list(range(len(expected)))
    assert [(each.key, each.value, list(each.headers), each.timestamp) for each in read] == expected
    assert len(Decoder(InputConfig()).decode(read).batch) > 0


def test_a_huge_record_is_refused_and_its_neighbours_are_read(site):
    site.create_input(1)
    huge = bytes(30 << 20)
    kinds = [
        {"value": huge},
        {"key": huge},
        {"headers": [(b"h", huge)]},
        {"headers": [(b"", None)] * 200_000},
    ]
    with site.admin() as admin:
        for codec, kind in zip((GZIP, LZ4, ZSTD, ZSTD), kinds, strict=True):
            assert append(admin, site.input, batch([record(0), record(1, **kind), record(2)], codec))
    read = [each for records in polls(site) for each in records]
    decoded = Decoder(InputConfig()).decode(read)
    assert [(each.message, each.reason) for each in decoded.rejects] == [(n, "too_large") for n in (1, 4, 7)]
    assert len(decoded.batch) == 9


@pytest.mark.parametrize("field", ["value", "key"])
def test_memory_does_not_follow_the_backlog_or_its_compression(site, field):
    site.create_input(4)
    packed = batch([record(delta, **{field: bytes(500_000)}) for delta in range(100)], ZSTD)
    with site.admin() as admin:
        assert all(append(admin, site.input, packed, turn % 4) for turn in range(12))
    tracemalloc.start()
    try:
        counts = [len(records) for records in polls(site)]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (sum(counts), max(counts) <= 10, peak < 30 << 20) == (1_200, True, True), peak


def test_many_paused_partitions_lose_and_repeat_nothing(site):
    site.create_input(40)
    site.cluster.publish(Outgoing(site.input, None, bytes(20_000), n % 40) for n in range(800))
    chance = random.Random(1)
    some = polls(site, lambda unread: chance.choice([unread, unread[:1], unread[-2:]]))
    read = [(Partition(each.topic, each.partition), each.offset) for records in some for each in records]
    assert sorted(read, key=lambda each: each[0]) == [
        (p, n) for p in sorted(site.ends(site.input)) for n in range(20)
    ]


def test_a_batch_that_cannot_be_unpacked_is_one_bad_message():
    [(offset, value)], end = fetched(batch([record(0), record(1)], GZIP, tail=b"junk"))
    assert (offset, value.endswith(b"junk"), end) == (1, True, 2)


def test_records_of_any_bytes_are_read_within_their_batch():
    chance = random.Random(2)
    for _ in range(300):
        garbled = [bytearray(record(n, b"key", POINT, [(b"h", b"v")])) for n in range(3)]
        for each in garbled:
            each[chance.choice([*range(9), -5, -4, -2])] = chance.choice([0, 1, 3, 126, 255])
        read, end = fetched(batch(garbled))
        assert (end, [offset for offset, _ in read]) == (3, [0, 1, 2])
        assert all((value or b"") in b"".join(garbled) for _, value in read)


def test_a_poll_gives_the_same_as_columns_and_as_records():
    def read(number, *records):
        data = batch(records)
        return parse(
            Partition("t", number), [*unpack(Header._make(HEADER.unpack_from(data)), data[HEADER.size :])]
        )

    marked, lookalike = record(1, headers=[(b"a", None), (b"old", b"1")], elapsed=7), record(0, value=b"old")
    polled = Polled(
        [read(0, lookalike, marked), read(1, record(0, value=None), record(1, headers=[(b"a", b"")]))]
    )
    data, starts, ends = polled.values()
    assert [*map(data.__getitem__, map(slice, starts, ends))] == [b"old", POINT, b"", POINT]
    assert polled.with_header("old").tolist() == [False, True, False, False]
    assert polled.timestamps().tolist() == [NOW, NOW + 7, NOW, NOW]
    assert [(polled[n].partition, polled[n].offset) for n in range(4)] == [(0, 0), (0, 1), (1, 0), (1, 1)]


def test_compacted_and_old_batches_keep_their_offsets():
    assert fetched(batch([record(1), record(200)], last_delta=300), offset=2) == ([(200, POINT)], 301)
    old = LegacyRecordBatchBuilder(magic=1, compression_type=0, batch_size=1_000)
    for offset in range(3):
        old.append(offset, NOW, None, POINT)
    assert fetched(bytes(old.build()), offset=1) == ([(1, POINT), (2, POINT)], 3)


def test_of_interleaved_transactions_only_the_committed_are_read():
    for chance in map(random.Random, range(300)):
        batches, kept, aborted, begun, end = [], [], [], {}, 0
        while len(batches) < 15 or begun:
            producer = chance.randrange(3)
            if producer in begun and chance.random() < 0.5:
                own, count, flags = begun.pop(producer), 1, 0x30  # A marker.
                if chance.random() < 0.5:
                    kept += own
                else:
                    aborted.append((end, SimpleNamespace(producer_id=producer, first_offset=own[0])))
            else:
                count, flags = chance.randrange(1, 4), 0x10 * (producer > 0)
                (begun.setdefault(producer, []) if flags else kept).extend(range(end, end + count))
            data = batch([*map(record, range(count))], offset=end, flags=flags, producer=producer)
            batches.append((end := end + count, data))
        start, read = chance.randrange(end), []
        data = MemoryRecords(b"".join(data for after, data in batches if after > start))
        listed = [each for marker, each in aborted if marker >= start]
        part = ByteFetcher.PartitionRecords(start, TopicPartition("t", 0), data, listed, id)
        while part:
            read += [each.offset for some in part.take(chance.choice([1, 300, 10**6])) for each in some]
            assert read == sorted(offset for offset in kept if start <= offset < part.next_fetch_offset)
        assert part.next_fetch_offset == end


def test_a_damaged_batch_is_named_after_those_before_it_are_read():
    damaged = batch([record(0)])[:-2] + b"??"
    assert fetched(batch([record(0)]) + damaged) == ([(0, POINT)], 1)
    with pytest.raises(errors.CorruptRecordError, match=r"t\[0\] at offset 0"):
        fetched(damaged)

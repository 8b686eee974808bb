"""Unpacks a record batch a little at a time, whatever a producer has put in it.

Both client libraries unpack a batch whole, so a few compressed kilobytes can fill the memory.
"""

import gzip
import struct
from collections.abc import Callable, Iterator, Sequence
from io import BytesIO
from typing import Any, NamedTuple

import lz4.frame
import numpy as np
import zstandard
from kafka.codec import snappy_decode
from kafka.record.util import decode_varint, encode_varint

from streamdetect.kafka.fields import FIELDS, find_fields, whole_records
from streamdetect.kafka.port import LARGEST_RECORD, Partition
from streamdetect.kafka.records import Records

HEADER = struct.Struct(">qiibIhiqqqhii")
_PIECE_BYTES = 128 << 10
_SMALLEST_RECORD = 7
_CODEC_BITS, _BROKER_TIME = 0x07, 0x08
_CODECS: dict[int, Callable[[bytes], Any]] = {
    0: BytesIO,
    1: lambda body: gzip.open(BytesIO(body)),  # noqa: SIM115
    2: lambda body: BytesIO(snappy_decode(body)),  # Snappy packs 21 to 1 at best.
    3: lambda body: lz4.frame.open(BytesIO(body)),
    4: lambda body: zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True),
}


class Header(NamedTuple):
    """Of a batch in message format 2."""

    first_offset: int
    length: int
    leader_epoch: int
    magic: int
    crc: int
    attributes: int
    last_delta: int
    first_timestamp: int
    last_timestamp: int
    producer_id: int
    producer_epoch: int
    sequence: int
    records: int


class Piece(NamedTuple):
    """Whole records, unpacked. Only one that is over the limit is cut short."""

    data: bytes
    records: int
    offset: int
    timestamp: int
    has_gaps: int = False  # From compaction. Otherwise nobody has checked a record's own offset.
    has_broker_time: int = False


def unpack(header: Header, body: bytes) -> Iterator[Piece]:
    """What cannot be unpacked is one record of raw bytes."""
    offset, left, is_stamped = header.first_offset, header.records, header.attributes & _BROKER_TIME
    time, has_gaps = (
        header.last_timestamp if is_stamped else header.first_timestamp,
        left <= header.last_delta,
    )
    try:
        read, data = _CODECS[header.attributes & _CODEC_BITS](body).read, b""
        while left > 0:
            data += (more := read(_PIECE_BYTES))
            if len(more) < _PIECE_BYTES and left * _SMALLEST_RECORD <= len(data):
                count, end = left, len(data)
            else:
                count, end = whole_records(np.frombuffer(data, np.uint8), left)
            if not count:
                count, data = 1, _completed(data, read)
                end = len(data)
            yield Piece(data[:end], count, offset, time, has_gaps, is_stamped)
            data, left, offset = data[end:], left - count, offset + count * (not has_gaps)
    except Exception:  # Each codec has errors of its own. The checksum held, so the producer wrote this.
        yield lone_record(header.first_offset + header.last_delta, header.last_timestamp, None, body)


def lone_record(offset: int, timestamp: int, key: bytes | None, value: bytes | None) -> Piece:
    return Piece(_sized(b"\0\0\0%b%b\0" % (_sized(key), _sized(value))), 1, offset, timestamp)


def parse(partition: Partition, pieces: Sequence[Piece]) -> Records:
    buffers, *facts = zip(*pieces, strict=True)
    data, layout = b"".join(buffers), np.array([[*map(len, buffers)], *facts], np.int64)
    table = np.zeros((FIELDS, sum(facts[0])), np.int64)
    find_fields(np.frombuffer(data, np.uint8), layout, table, LARGEST_RECORD)
    return Records(partition, data, table)


def compile_kernels() -> None:
    parse(Partition("", 0), [lone_record(0, 0, None, None)])
    whole_records(np.frombuffer(b"\0", np.uint8), 1)


def _sized(data: bytes | None) -> bytes:
    length = bytearray()
    encode_varint(-1 if data is None else len(data), length.append)
    return bytes(length) + (data or b"")


def _completed(start: bytes, read: Callable[[int], bytes]) -> bytes:
    """Reads the rest of a record, and keeps no more than the limit."""
    length, at = decode_varint(start, 0)
    if at + length <= len(start):
        raise ValueError("a record has no length")
    kept = start + read(at + min(length, LARGEST_RECORD) - len(start))
    surplus = at + length - len(kept)
    while surplus and (skipped := len(read(min(surplus, _PIECE_BYTES)))):
        surplus -= skipped
    return kept

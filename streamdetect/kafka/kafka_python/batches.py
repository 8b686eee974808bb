"""Unpacks a record batch a little at a time, whatever a producer has put in it.

Both client libraries unpack a batch whole, so a few compressed kilobytes can fill the memory.
"""

import gzip
import struct
from collections.abc import Callable, Iterator, Sequence
from io import BytesIO
from typing import Any, NamedTuple

import lz4.frame
import zstandard
from kafka.codec import snappy_decode
from kafka.record.util import decode_varint

from streamdetect.kafka.port import LARGEST_RECORD, Partition, Stored

HEADER = struct.Struct(">qiibIhiqqqhii")
_PIECE_BYTES = 128 << 10
_LENGTH_BYTES = 5
_NULL = 1  # The length -1.
_MOST_HEADERS = 1_000
_CODEC_BITS, _BROKER_TIME = 0x07, 0x08
_CODECS: dict[int, Callable[[bytes], Any]] = {
    0: BytesIO,
    1: lambda body: gzip.open(BytesIO(body)),  # noqa: SIM115
    2: lambda body: BytesIO(snappy_decode(body)),  # Snappy packs 21 to 1 at best.
    3: lambda body: lz4.frame.open(BytesIO(body)),
    4: lambda body: zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True),
}

_Headers = Sequence[tuple[str, bytes]]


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


def unpack(partition: Partition, header: Header, body: bytes) -> Iterator[tuple[list[Stored], int]]:
    """The records in pieces, each with its size. What cannot be unpacked is one record of raw bytes."""
    try:
        yield from _pieces(partition, header, _CODECS[header.attributes & _CODEC_BITS](body).read)
    except Exception:  # Each codec has errors of its own. The checksum held, so the producer wrote this.
        last = header.first_offset + header.last_delta
        yield [Stored(*partition, last, header.last_timestamp, None, body, ())], len(body)


def _pieces(
    partition: Partition, header: Header, read: Callable[[int], bytes]
) -> Iterator[tuple[list[Stored], int]]:
    """The loop runs for every message, so it reads the usual short numbers without a call.

    A number takes 7 bits of each byte, the lowest first. The top bit says that more follow,
    and the number's own lowest bit is its sign.
    """
    topic, number = partition
    first_offset, _, _, _, _, attributes, last_delta, first_time, last_time, _, _, _, count = header
    broker_time = attributes & _BROKER_TIME
    has_gaps = count <= last_delta  # From compaction. Otherwise nobody has checked a record's own offset.
    records: list[Stored] = []
    key: bytes | None
    value: bytes | None
    data, end = read(_PIECE_BYTES), 0
    size = len(data)
    for offset in range(first_offset, first_offset + count):
        if end + _LENGTH_BYTES > size:
            yield records, end
            records, data, end = [], data[end:] + read(_PIECE_BYTES), 0
            size = len(data)
        if (low := data[end]) < 128:
            length, at = low >> 1, end + 1
        elif (high := data[end + 1]) < 128:
            length, at = (low >> 1) + (high - 1) * 64, end + 2
        else:
            length, at = decode_varint(data, end)
        end = at + length
        if end > size:
            yield records, at
            records, data = [], _completed(data[at:], length, read)
            at, end, size = 0, len(data), len(data)

        if (low := data[at + 1]) & 129:
            elapsed, at = decode_varint(data, at + 1)
        else:
            elapsed, at = low >> 1, at + 2
        timestamp = last_time if broker_time else first_time + elapsed
        if timestamp >> 63:  # Negative, or past 64 bits.
            timestamp = -1
        if has_gaps:
            offset = first_offset + decode_varint(data, at)[0]
        while data[at] > 127:
            at += 1

        if (low := data[at + 1]) == _NULL:
            key, at = None, at + 2
        elif low & 129:
            key, at = _sized(data, at + 1)
        else:
            key = data[at + 2 : (at := at + 2 + (low >> 1))]
        if length > LARGEST_RECORD:
            key, value, headers = _clipped(data, key, at)
        else:
            value, at = _sized(data, at)
            headers = _headers(data, at) if data[at] else ()
        records.append(Stored(topic, number, offset, timestamp, key, value, headers))
    yield records, end


def _completed(start: bytes, length: int, read: Callable[[int], bytes]) -> bytes:
    """Reads the rest of a record, and keeps no more than the limit."""
    kept = start + read(min(length, LARGEST_RECORD) - len(start))
    surplus = length - len(kept)
    while surplus and (skipped := len(read(min(surplus, _PIECE_BYTES)))):
        surplus -= skipped
    return kept


def _clipped(data: bytes, key: bytes | None, at: int) -> tuple[bytes | None, bytes, _Headers]:
    """Whichever part made the record too large, its value shows that."""
    if at > _PIECE_BYTES:
        return None, data, ()
    return key, data[decode_varint(data, at)[1] :], ()


def _headers(data: bytes, at: int) -> _Headers:
    count, at = decode_varint(data, at)
    headers = []
    for _ in range(min(count, _MOST_HEADERS)):
        name, at = _sized(data, at)
        value, at = _sized(data, at)
        headers.append(((name or b"").decode(errors="replace"), value or b""))
    return headers


def _sized(data: bytes, at: int) -> tuple[bytes | None, int]:
    """Bytes that follow their length, and where they end."""
    if (low := data[at]) < 128:
        coded, at = low, at + 1
    elif (high := data[at + 1]) < 128:
        coded, at = low - 128 + (high << 7), at + 2
    else:
        length, at = decode_varint(data, at)
        coded = 2 * length if length >= 0 else _NULL
    if coded & 1:
        return None, at
    end = at + (coded >> 1)
    return data[at:end], end

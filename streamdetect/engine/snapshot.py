"""The format of an engine's state as bytes.

A snapshot is a header and then groups of series, each a part of its own. A part is MAGIC, the format
number in two bytes, a CRC-32 in four, and a zstd frame of MessagePack. Arrays are stored as their raw
little-endian records, so a change to any record layout needs a new format number and a migration.
Format 1 lacks the fields that have a default.
"""

import struct
from typing import TypeVar
from zlib import crc32

import msgspec
import zstandard

from streamdetect.types.errors import DamagedStateError, NewerStateError
from streamdetect.types.events import Event
from streamdetect.types.points import Source

FORMAT = 2
MAGIC = b"SDST"
_PREFIX = struct.Struct("<4sH")
_CHECKSUM = struct.Struct("<I")
_Part = TypeVar("_Part")


class Header(msgspec.Struct):
    detector: str  # JSON, as are the rules.
    rules: list[str]
    series: int | None = None


class Group(msgspec.Struct, kw_only=True):
    series: list[Source]
    channels: list[list[Source]]
    events: list[Event]
    timings: bytes
    tracks: bytes
    channel_records: bytes = msgspec.field(name="lanes")
    buckets: bytes
    scorers: dict[str, dict[str, bytes]]
    ranks: list[int] = []  # The order in which the series arrived.
    skips: bytes = b""
    recent: list[bytes] = msgspec.field(default_factory=list, name="trails")


def seal(content: Header | Group) -> bytes:
    prefix, body = _PREFIX.pack(MAGIC, FORMAT), zstandard.compress(msgspec.msgpack.encode(content), 1)
    return prefix + _CHECKSUM.pack(crc32(body, crc32(prefix))) + body


def unseal(part: bytes, kind: type[_Part]) -> _Part:
    split = _PREFIX.size + _CHECKSUM.size
    prefix, checksum, body = part[: _PREFIX.size], part[_PREFIX.size : split], part[split:]
    # The checksum covers the format number, so that damage never passes for a newer release.
    if not prefix.startswith(MAGIC) or checksum != _CHECKSUM.pack(crc32(body, crc32(prefix))):
        raise DamagedStateError("a part of the snapshot fails its checksum")
    if (written := _PREFIX.unpack(prefix)[1]) > FORMAT:
        raise NewerStateError(
            f"the saved state has format {written}, and this release reads up to format {FORMAT}; "
            "run the newer release again, or use another kafka.group_id to start afresh"
        )
    try:
        return msgspec.msgpack.decode(zstandard.decompress(body), type=kind)
    except (msgspec.MsgspecError, zstandard.ZstdError) as error:
        raise DamagedStateError(f"a part of the snapshot cannot be read: {error}") from None

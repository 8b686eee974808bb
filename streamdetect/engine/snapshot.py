"""The format of an engine's state as bytes.

A snapshot is a header and then groups of series, each a part of its own. A part is MAGIC, the format
number in two bytes, a CRC-32 in four, and a zstd frame of MessagePack. Arrays of records carry their
layouts (`detector/packing.py`), and older formats go through `migrations`.
"""

import struct
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar
from zlib import crc32

import msgspec
import zstandard

from streamdetect.engine.migrations import MIGRATIONS, OLDEST, Upgrade
from streamdetect.engine.processes import Family, FamilyKey
from streamdetect.engine.state import Lesson
from streamdetect.engine.sums import SavedSums
from streamdetect.types.errors import DamagedStateError, NewerStateError
from streamdetect.types.events import Event
from streamdetect.types.points import Source

FORMAT = OLDEST + len(MIGRATIONS)
MAGIC = b"SDST"
_PREFIX = struct.Struct("<4sH")
_CHECKSUM = struct.Struct("<I")
_Part = TypeVar("_Part")


class Header(msgspec.Struct):
    detector: str  # JSON, as are the rules.
    rules: list[str]
    series: int
    drop_labels: tuple[str, ...] = ()
    extras: int = 0  # Parts.
    has_pupils: bool = False
    tidied: int = 0
    clock: tuple[int, int, int] | None = None


class Extras(msgspec.Struct):
    """A piece of the state that belongs to no series in the index."""

    families: list[tuple[FamilyKey, Family]] = []
    sums: SavedSums | None = None
    lessons: list[tuple[str, Lesson, int | None]] = []  # Each with its entry in `State.waiting`.
    expected: list[int] = []


class Group(msgspec.Struct, omit_defaults=True):
    """Series, or `extras`, or a part of the pupils' own snapshot."""

    series: list[Source] = []
    channels: list[list[Source]] = []
    events: list[Event] = []
    timings: bytes = b""
    tracks: bytes = b""
    skips: bytes = b""
    channel_records: bytes = b""
    buckets: bytes = b""
    scorers: dict[str, dict[str, bytes]] = {}
    ranks: list[int] = []  # The order in which the series arrived.
    recent: bytes = b""
    recent_counts: list[int] = []  # How many of `recent` belong to each channel.
    extras: Extras | None = None
    pupils: bytes = b""


class Parcel(msgspec.Struct):
    """One series on its way to another engine."""

    detector: str
    rule: str
    group: Group


def seal(content: Header | Group | Parcel) -> bytes:
    prefix, body = _PREFIX.pack(MAGIC, FORMAT), zstandard.compress(msgspec.msgpack.encode(content), 1)
    return prefix + _CHECKSUM.pack(crc32(body, crc32(prefix))) + body


def unseal(parts: Iterable[bytes]) -> tuple[bool, Header, Iterator[Group]]:
    """Whether a snapshot is of an older format, and its content in the present one."""
    opened = map(_open, parts)
    written, body = next(opened, None) or _open(b"")
    if written == FORMAT:
        return False, _decode(body, Header), (_decode(each, Group) for _, each in opened)
    upgrade, encode = Upgrade(written, _decode(body, dict[str, Any])), msgspec.msgpack.encode
    groups = (upgrade.group(_decode(each, dict[str, Any])) for _, each in opened)
    return True, _decode(encode(upgrade.header), Header), (_decode(encode(each), Group) for each in groups)


def open_parcel(part: bytes) -> Parcel:
    return _decode(_open(part)[1], Parcel)


def _open(part: bytes) -> tuple[int, bytes]:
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
    if written < OLDEST:
        raise DamagedStateError(f"the snapshot has format {written}, which no release wrote")
    try:
        return written, zstandard.decompress(body)
    except zstandard.ZstdError as error:
        raise DamagedStateError(f"a part of the snapshot cannot be unpacked: {error}") from None


def _decode(body: bytes, kind: type[_Part]) -> _Part:
    try:
        return msgspec.msgpack.decode(body, type=kind)
    except msgspec.MsgspecError as error:
        raise DamagedStateError(f"a part of the snapshot cannot be read: {error}") from None

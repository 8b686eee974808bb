"""What the daemon writes to its own topics: a format number, then MessagePack in a checksummed zstd frame."""

from typing import TypeVar

import msgspec
import zstandard

from streamdetect.types.errors import DamagedStateError, NewerStateError

FORMAT = 1
_MAGIC = b"sd"

_Record = TypeVar("_Record")


class Points(msgspec.Struct, tag=True):
    """A Batch for one partition. Its arrays are little-endian."""

    now: int
    publish_from: int | None  # Events from before this time are kept off the output.
    sources: list[bytes]
    index: bytes
    time: bytes
    value: bytes
    first: bytes
    first_start: int = 0
    history: bytes = b""  # The places of the sources whose points were all sent before `first_start`.


class Tick(msgspec.Struct, tag=True):
    """Every point that was on the input at `now` comes before this record."""

    now: int
    publish_from: int | None


class Excuse(msgspec.Struct, tag=True):
    """The broker or the daemon was away until `now`, so the silence so far means nothing."""

    now: int


class Unheard(msgspec.Struct):
    """The first part of a snapshot: the newest point of each series known only from before `first_start`."""

    first_start: int = 0
    newest: dict[str, int] = {}


class Manifest(msgspec.Struct):
    """A whole snapshot. Its pieces are on the state topic, keyed by slot and number."""

    id: bytes
    slot: int
    offset: int  # The first record of the points topic that it does not include.
    start: int  # No piece comes before this offset of the state topic.
    parts: list[int]  # How many pieces each part was cut into.


class Head(msgspec.Struct):
    """All events of the records before `offset` are published, but for the last `unsent` of them."""

    offset: int = 0
    unsent: int = 0
    points_id: str = ""
    snapshots: list[Manifest] = []  # The newest first.


class Lane(msgspec.Struct):
    """One input partition. All before `position` is on the points topic, but for the rows in `held`."""

    topic: str
    partition: int
    topic_id: str
    position: int
    low: int  # The offset of the first held row, or else `position`.
    held: bytes = b""


class IntakeHead(msgspec.Struct):
    first_start: int
    lanes: list[Lane] = []


def pack(record: msgspec.Struct) -> bytes:
    frame = zstandard.ZstdCompressor(level=1, write_checksum=True).compress(msgspec.msgpack.encode(record))
    return _MAGIC + bytes([FORMAT]) + frame


def unpack(packed: bytes | None, decoder: msgspec.msgpack.Decoder[_Record]) -> _Record:
    if not packed or len(packed) < 3 or not packed.startswith(_MAGIC):
        raise DamagedStateError("it was not written by streamdetect")
    if packed[2] > FORMAT:
        raise NewerStateError(
            f"the saved state has format {packed[2]}, but this release reads up to {FORMAT}; "
            "run the newer release again, or start afresh with a new kafka.group_id"
        )
    try:
        return decoder.decode(zstandard.decompress(packed[3:]))
    except (zstandard.ZstdError, msgspec.DecodeError, MemoryError) as error:
        raise DamagedStateError(str(error)) from None

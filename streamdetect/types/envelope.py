"""Stored state as bytes: a magic word, the format in two bytes, a CRC-32, and a zstd frame of MessagePack."""

from collections.abc import Callable
from typing import Any, TypeVar
from zlib import crc32

import msgspec
import zstandard

from streamdetect.types.errors import DamagedStateError, NewerStateError

_Content = TypeVar("_Content")


def wrap(magic: bytes, format: int, content: object, enc_hook: Callable[[Any], Any] | None = None) -> bytes:
    prefix = magic + format.to_bytes(2, "little")
    frame = zstandard.compress(msgspec.msgpack.encode(content, enc_hook=enc_hook), 1)
    return prefix + _checksum(prefix, frame) + frame


def unwrap(magic: bytes, newest: int, stored: bytes) -> tuple[int, bytes]:
    """Its format, and the frame for `read`."""
    split = len(magic) + 2
    prefix, checksum, frame = stored[:split], stored[split : split + 4], stored[split + 4 :]
    # The checksum covers the format number, so that damage never passes for a newer release.
    if not prefix.startswith(magic) or checksum != _checksum(prefix, frame):
        raise DamagedStateError("the saved state fails its checksum")
    if (written := int.from_bytes(prefix[-2:], "little")) > newest:
        raise NewerStateError(
            f"the saved state has format {written}, and this release reads up to format {newest}; "
            "run the newer release again, or use another kafka.group_id to start afresh"
        )
    return written, frame


def read(frame: bytes, decoder: msgspec.msgpack.Decoder[_Content]) -> _Content:
    try:
        return decoder.decode(zstandard.decompress(frame))
    except (zstandard.ZstdError, msgspec.MsgspecError, MemoryError) as error:
        raise DamagedStateError(f"the saved state cannot be read: {error}") from None


def _checksum(prefix: bytes, frame: bytes) -> bytes:
    return crc32(frame, crc32(prefix)).to_bytes(4, "little")

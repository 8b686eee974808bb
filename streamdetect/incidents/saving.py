"""The stage's state as bytes: MAGIC, a format number, a CRC-32, and a zstd frame of MessagePack.

Fields load by name, so one with a default may be added. Any other change raises FORMAT.
"""

import struct
from typing import TypeVar
from zlib import crc32

import msgspec
import zstandard

from streamdetect.detector.jit import Records
from streamdetect.detector.packing import pack, unpack
from streamdetect.incidents.evidence import REPORT
from streamdetect.types.errors import DamagedStateError, NewerStateError

FORMAT = 1
MAGIC = b"SDIN"
_PREFIX = struct.Struct("<4sHI")
_State = TypeVar("_State")


def encode(state: msgspec.Struct) -> bytes:
    body = zstandard.compress(msgspec.msgpack.encode(state, enc_hook=pack), 1)
    return _PREFIX.pack(MAGIC, FORMAT, crc32(body, FORMAT)) + body


def decode(content: bytes, kind: type[_State]) -> _State:
    body = content[_PREFIX.size :]
    magic, written, checksum = _PREFIX.unpack_from(content.ljust(_PREFIX.size))
    if magic != MAGIC or checksum != crc32(body, written):
        raise DamagedStateError("the saved state of incidents fails its checksum")
    if written > FORMAT:
        raise NewerStateError(
            f"the incidents' state has format {written}, and this release reads up to format {FORMAT}; "
            "run the newer release again, or use another kafka.group_id to start afresh"
        )
    try:
        return msgspec.msgpack.decode(zstandard.decompress(body), type=kind, dec_hook=_reports)
    except (msgspec.MsgspecError, zstandard.ZstdError) as error:
        raise DamagedStateError(f"the saved state of incidents cannot be read: {error}") from None


def _reports(_: type, packed: bytes) -> Records:
    """The only arrays in the state."""
    return unpack(packed, REPORT)

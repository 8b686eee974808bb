"""The stage's state as bytes.

Fields load by name, so one with a default may be added. Any other change raises FORMAT.
"""

from typing import TypeVar

import msgspec

from streamdetect.detector.jit import Records
from streamdetect.detector.packing import pack, unpack
from streamdetect.incidents.evidence import REPORT
from streamdetect.types import envelope

FORMAT = 1
MAGIC = b"SDIN"
_State = TypeVar("_State")


def encode(state: msgspec.Struct) -> bytes:
    return envelope.wrap(MAGIC, FORMAT, state, pack)


def decode(content: bytes, kind: type[_State]) -> _State:
    _, frame = envelope.unwrap(MAGIC, FORMAT, content)
    return envelope.read(frame, msgspec.msgpack.Decoder(kind, dec_hook=_reports))


def _reports(_: type, packed: bytes) -> Records:
    """The only arrays in the state."""
    return unpack(packed, REPORT)

"""Bytes to points, and points to bytes."""

from streamdetect.inputs.formats.decoder import Decoder
from streamdetect.inputs.formats.encoding import encode_points
from streamdetect.inputs.formats.messages import (
    HISTORY_HEADER,
    Decoded,
    Message,
    Record,
    RegistryUnavailableError,
    Reject,
)

__all__ = [
    "HISTORY_HEADER",
    "Decoded",
    "Decoder",
    "Message",
    "Record",
    "RegistryUnavailableError",
    "Reject",
    "encode_points",
]

"""Bytes to points, and points and events to bytes."""

from streamdetect.adapters.formats.decoder import Decoder
from streamdetect.adapters.formats.encoding import decode_event, encode_event, encode_points
from streamdetect.adapters.formats.messages import Decoded, Message, Record, RegistryUnavailableError, Reject

__all__ = [
    "Decoded",
    "Decoder",
    "Message",
    "Record",
    "RegistryUnavailableError",
    "Reject",
    "decode_event",
    "encode_event",
    "encode_points",
]

"""Bytes to points, and points and events to bytes."""

from streamdetect.inputs.formats.decoder import Decoder
from streamdetect.inputs.formats.encoding import decode_event, encode_event, encode_points
from streamdetect.inputs.formats.messages import Decoded, Message, Record, RegistryUnavailableError, Reject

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

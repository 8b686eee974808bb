"""What goes into the decoder, and what comes out."""

import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamdetect.types.errors import StreamdetectError
from streamdetect.types.points import Batch

Headers = Sequence[tuple[str, bytes | None]]

COMMENTS = rb"\s*+(?:#[^\n]*+\s*+)*+"  # A pattern for what may open a message of lines.
FIRST_WORD = COMMENTS + rb"(?:[^\\\s]++|\\.)++[ \t]++"

HISTORY_HEADER = "streamdetect-history"  # Marks a message whose points teach their series and page nobody.
SCHEMA_HEADER = "__value_schema_id"


class Record(Protocol):
    """A Kafka record, as the client returns it."""

    @property
    def value(self) -> bytes | None: ...
    @property
    def key(self) -> bytes | None: ...
    @property
    def timestamp(self) -> int | None: ...
    @property
    def topic(self) -> str: ...
    @property
    def headers(self) -> Headers: ...


class Message(msgspec.Struct, frozen=True, gc=False):
    value: bytes | None
    key: bytes | None = None
    timestamp: int | None = None  # Milliseconds; None or negative if there is none.
    topic: str = ""
    headers: Headers = ()


def schema_id_in_header(record: Record) -> bytes:
    """A producer can put the schema's id, or its GUID, in a header instead of before the body."""
    for key, value in record.headers:
        if key == SCHEMA_HEADER and value and (value[0], len(value)) in ((0, 5), (1, 17)):
            return value[1:]
    return b""


# Each is a label of a metric, from the start.
RejectReason = Literal[
    "bad_avro",
    "bad_field",
    "bad_json",
    "bad_line",
    "bad_protobuf",
    "bad_schema",
    "bad_text",
    "bad_timestamp",
    "bad_value",
    "empty",
    "label_too_long",
    "missing_field",
    "needs_mapping",
    "needs_registry",
    "no_name",
    "no_timestamp",
    "no_value",
    "not_a_metric",
    "too_deep",
    "too_large",
    "too_many_channels",
    "too_many_labels",
    "too_many_points",
    "unknown_format",
    "unknown_schema",
]


class Reject(NamedTuple):
    message: int  # Its place among the messages.
    reason: RejectReason
    detail: str


@dataclass(frozen=True, slots=True)
class Decoded:
    """A message has at most one reject. It has rows as well if only some of its points are bad."""

    batch: Batch
    message: NDArray[np.int64]  # Each row's place among the messages.
    rejects: list[Reject]


class RegistryUnavailableError(StreamdetectError):
    """The schema registry gave no answer. The messages are not at fault: decode them again later."""


class UnreadableError(Exception):
    """A point or a message cannot be read."""

    def __init__(self, reason: RejectReason, detail: str) -> None:
        self.reason = reason
        self.detail = detail


class OversizeError(UnreadableError):
    """A message is past a limit, so none of it is read."""


_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 60
_SHORT.maxlevel = 2


def quote(found: object) -> str:
    """A piece of input for an error: short, and with control characters escaped."""
    return _SHORT.repr(found)

"""What the daemon writes to its own topics."""

from typing import TypeVar

import msgspec

from streamdetect.daemon import format_1
from streamdetect.daemon.keying import Keying
from streamdetect.incidents.evidence import Evidence
from streamdetect.types import envelope
from streamdetect.types.answers import Answer, Deviation

FORMAT = 2
_MAGIC = b"sd"

_Record = TypeVar("_Record")


class Columns(msgspec.Struct):
    """Rows of points. The arrays are little-endian; `rows.py` says what they mean."""

    sources: list[bytes] = []
    index: bytes = b""
    time: bytes = b""
    value: bytes = b""
    first: bytes = b""
    partition: bytes = b""
    sent: bytes = b""
    clock: bytes = b""


class Progress(msgspec.Struct):
    """How far one instance has passed on its share of the input."""

    group: int  # A digest of the members, among whom the input was dealt.
    members: int
    place: int
    clock: int  # That of its slowest partition.
    read_through: int  # All that could be read at this time comes before.
    complete_through: int  # And all that was on the input at this one, also behind an open transaction.
    keyed: bool  # Its messages have keys, and no topic has just gained partitions.


class Input(msgspec.Struct, tag=True):
    """What one instance passes to one shard. It holds all that the shard needs to act alike in a replay."""

    now: int
    first_start: int
    publish_from: int | None  # Events from before this time are kept off the output.
    wait: int | None  # How long a point waits for earlier ones; None where the input is one partition.
    columns: Columns
    progress: Progress | None = None
    after_outage: bool = False  # The broker or the machine was away, so a pause so far means nothing.
    is_history: bool = False  # Its points teach, and raise nothing.


class Replaced(msgspec.Struct, tag=True):
    """From the incident stage to a shard: series that others have replaced, and when."""

    series: dict[str, int]


class Model(msgspec.Struct, tag=True):
    """From one shard to another: a series that belongs there now, or a piece of it."""

    id: bytes
    place: int
    pieces: int
    piece: bytes


class Answers(msgspec.Struct, tag=True):
    """Feedback and silences, each under a key by which a further copy is known."""

    now: int
    answers: dict[str, Answer]


class Receipt(msgspec.Struct, omit_defaults=True):
    """What an answer did on one shard. Only the commands read it."""

    key: str  # That of the answer; with `spans`, the silence's id.
    series: int = 0
    closed: int = 0
    deviations: list[Deviation] = []
    spans: dict[str, tuple[int, int]] = {}


class Report(msgspec.Struct, tag=True):
    """From a shard to the incident stage."""

    shard: int
    place: tuple[int, int, int]  # The shard's epoch, the offset that gave it, and which of that one's it is.
    read_through: int
    publish_from: int | None
    evidence: Evidence


class Merging(msgspec.Struct):
    """The second part of a snapshot: the rows that a shard holds back, and what it knows of the input."""

    shares: dict[int, Progress] = {}
    through: tuple[int, int] = (
        0,
        0,
    )  # As `read_through` and `complete_through`, for the rows that have left.
    promised: tuple[tuple[int, int], int] | None = None  # The next `through`, and when it was told.
    try_at: int = 0  # The number of held rows at which to look for a surplus again.
    held: Columns | None = None
    keying: Keying = msgspec.field(default_factory=Keying)


class SavedNoData(msgspec.Struct):
    """The first part of a snapshot."""

    first_start: int = 0
    newest: dict[str, int] = {}  # The newest point of each series known only from before `first_start`.
    swept: int = 0
    hidden: set[str] = set()  # Those of them whose no_data was kept off the output.


class Manifest(msgspec.Struct):
    """A whole snapshot. Its pieces are on the state topic, keyed by slot and number."""

    id: bytes
    slot: int
    offset: int  # The first record of the points topic that it does not include.
    start: int  # No piece comes before this offset of the state topic.
    parts: list[int]  # How many pieces each part was cut into.
    format: int = 1


class Checkpoint(msgspec.Struct):
    """All events of the records before `offset` are published, but for the last `unsent` of them."""

    offset: int = 0
    unsent: int = 0
    points_id: str = ""  # Of the topic that `offset` is in.
    snapshots: list[Manifest] = []  # The newest first.
    epoch: int = 0  # Rises when that topic begins anew.


class InputCheckpoint(msgspec.Struct):
    """One input partition: all before `offset` is on the points topic."""

    topic_id: str
    first_start: int
    offset: int
    unfinished: format_1.Lane | None = None


def pack(record: object) -> bytes:
    return envelope.wrap(_MAGIC, FORMAT, record)


def unpack(packed: bytes | None, decoder: msgspec.msgpack.Decoder[_Record]) -> _Record:
    if packed and packed.startswith(format_1.PREFIX):
        return envelope.read(packed.removeprefix(format_1.PREFIX), decoder)
    return envelope.read(envelope.unwrap(_MAGIC, FORMAT, packed or b"")[1], decoder)

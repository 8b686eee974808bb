"""The format of an engine's state as bytes.

A snapshot is a header and then groups of series, each a part of its own. Arrays of records carry
their layouts (`detector/packing.py`), and older formats go through `migrations`.
"""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import msgspec

from streamdetect.engine.feedback.standing import Standing
from streamdetect.engine.migrations import MIGRATIONS, OLDEST, Upgrade
from streamdetect.engine.processes import Family, FamilyKey
from streamdetect.engine.state import Lesson
from streamdetect.engine.sums import SavedSums
from streamdetect.types import envelope
from streamdetect.types.answers import Silence
from streamdetect.types.errors import DamagedStateError
from streamdetect.types.events import Event
from streamdetect.types.points import Source

FORMAT = OLDEST + len(MIGRATIONS)
MAGIC = b"SDST"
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
    feedback: Standing | None = None
    silences: list[tuple[Silence, bool]] = []  # Each with whether it goes by arrival.
    opened: dict[str, int] = {}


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
    return envelope.wrap(MAGIC, FORMAT, content)


def unseal(parts: Iterable[bytes]) -> tuple[bool, Header, Iterator[Group]]:
    """Whether a snapshot is of an older format, and its content in the present one."""
    opened = map(_open, parts)
    written, frame = next(opened, None) or _open(b"")
    if written == FORMAT:
        return False, _read(frame, Header), (_read(each, Group) for _, each in opened)
    upgrade = Upgrade(written, _read(frame, dict[str, Any]))
    groups = (upgrade.group(_read(each, dict[str, Any])) for _, each in opened)
    return True, _convert(upgrade.header, Header), (_convert(each, Group) for each in groups)


def open_parcel(part: bytes) -> Parcel:
    return _read(_open(part)[1], Parcel)


def _open(part: bytes) -> tuple[int, bytes]:
    written, frame = envelope.unwrap(MAGIC, FORMAT, part)
    if written < OLDEST:
        raise DamagedStateError(f"the snapshot has format {written}, which no release wrote")
    return written, frame


def _read(frame: bytes, kind: type[_Part]) -> _Part:
    return envelope.read(frame, msgspec.msgpack.Decoder(kind))


def _convert(upgraded: object, kind: type[_Part]) -> _Part:
    try:
        return msgspec.msgpack.decode(msgspec.msgpack.encode(upgraded), type=kind)
    except msgspec.MsgspecError as error:
        raise DamagedStateError(f"the migrated state cannot be read: {error}") from None

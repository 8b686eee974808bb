"""The records of release 0.1 that nothing writes now. A group that it has run still holds them.

There, one instance put all input in order, and wrote the wall clock as records of its own.
"""

import msgspec
import numpy as np
from numpy.typing import NDArray

PREFIX = b"sd\x01"  # Then a zstd frame with a checksum of its own.
CHECKPOINT_KEY = b"head"

_PLACE_BITS = 24


class Points(msgspec.Struct, tag=True):
    now: int
    publish_from: int | None
    sources: list[bytes]  # Each begins with hashes.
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
    """The broker or the daemon was away until `now`."""

    now: int


class Lane(msgspec.Struct):
    """One input partition. All before `position` is on the points topic, but for the rows in `held`."""

    topic: str
    partition: int
    topic_id: str
    position: int
    low: int  # The offset of the first held row, or else `position`.
    held: bytes = b""

    def lacks(self, offsets: NDArray[np.int64], places: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Which rows, given by their message and their place in it, are not yet on the points topic."""
        held = np.frombuffer(self.held, "<i8").cumsum()
        return (offsets >= self.position) | np.isin((offsets - self.low) << _PLACE_BITS | places, held)


class IntakeHead(msgspec.Struct):
    first_start: int
    lanes: list[Lane] = []

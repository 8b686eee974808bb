"""The latest points of each channel. All have a short ring, and a fixed number have a long one."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from streamdetect.detector.jit import Records
from streamdetect.detector.packing import pack_raw, unpack
from streamdetect.detector.table import Table, grow
from streamdetect.engine import rings

MOST_LONG = 128


class RecentPoints:
    def __init__(self) -> None:
        self._rings: Records = np.zeros(0, rings.RING)
        self._long = Table(rings.LONG_RING)
        self._favoured: OrderedDict[int, None] = OrderedDict()  # Channels, the least recently wanted first.
        self.tables = self._rings, self._long.records  # They grow in place.

    def record(self, rows: Records, verdicts: Records, outcomes: Records, channels: int) -> None:
        """`channels` is how many there are."""
        grow(self._rings, channels)
        if len(self._favoured) < min(channels, MOST_LONG):
            # Not at once, or label sets that come and go would take all the room.
            for channel in rows["channel"][rows["age"] == rings.SHORT // 2].tolist():
                if len(self._favoured) < MOST_LONG:
                    self.favour(channel)
        rings.record(rows, verdicts, outcomes, *self.tables)

    def favour(self, channel: int) -> None:
        """Let this channel's ring grow long, if need be at the cost of the one least recently wanted."""
        if channel in self._favoured:
            self._favoured.move_to_end(channel)
            return
        if len(self._favoured) >= MOST_LONG:
            self._shorten(next(iter(self._favoured)))
        marks = self.read(channel)
        self._rings["long"][channel], self._favoured[channel] = self._long.add() + 1, None
        self._write(channel, marks)

    def read(self, channel: int, most: int = rings.LONG) -> Records:
        """A copy of the newest marks, oldest first."""
        ring, written = self._ring(channel), int(self._rings["written"][channel])
        return ring.take(np.arange(max(0, written - min(most, ring.size)), written), mode="wrap")

    def forget(self, channel: int) -> None:
        if channel in self._favoured:
            self._shorten(channel)
        self._write(channel, np.zeros(0, rings.MARK))

    def save(self, channels: Sequence[int]) -> tuple[bytes, list[int]]:
        """The marks of all these channels, and how many each has."""
        pieces = [self.read(channel).tobytes() for channel in channels]
        return pack_raw(b"".join(pieces), rings.MARK), [len(each) // rings.MARK.itemsize for each in pieces]

    def load(self, channels: Sequence[int], saved: bytes, counts: Sequence[int]) -> None:
        marks = unpack(saved, rings.MARK)
        for channel, count, end in zip(channels, counts, accumulate(counts), strict=True):
            self._load(channel, marks[end - count : end])

    def _load(self, channel: int, marks: Records) -> None:
        if marks.size > rings.SHORT or (marks.size > rings.SHORT // 2 and len(self._favoured) < MOST_LONG):
            self.favour(channel)
            if marks.size <= rings.SHORT:  # It gives way to one that has more to keep.
                self._favoured.move_to_end(channel, last=False)
        self._write(channel, marks)

    def _shorten(self, channel: int) -> None:
        marks = self.read(channel, rings.SHORT)
        self._long.remove(int(self._rings["long"][channel]) - 1)
        self._rings["long"][channel] = 0
        del self._favoured[channel]
        self._write(channel, marks)

    def _write(self, channel: int, marks: Records) -> None:
        self._ring(channel)[: marks.size] = marks
        self._rings["written"][channel] = marks.size

    def _ring(self, channel: int) -> Records:
        grow(self._rings, channel + 1)
        long = int(self._rings["long"][channel])
        ring: Records = self._long.records["marks"][long - 1] if long else self._rings["marks"][channel]
        return ring

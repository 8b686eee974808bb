"""The latest points of each lane. All have a short trail, and a fixed number have a long one."""

from collections import OrderedDict
from collections.abc import Sequence

import numpy as np

from streamdetect.detector.jit import Records
from streamdetect.detector.table import Table, grow
from streamdetect.engine import rings

MOST_LONG = 128


class Trails:
    def __init__(self) -> None:
        self._trails: Records = np.zeros(0, rings.TRAIL)
        self._long = Table(rings.LONG_RING)
        self._favoured: OrderedDict[int, None] = OrderedDict()  # Lanes, the least recently wanted first.

    def record(self, rows: Records, verdicts: Records, outcomes: Records, lanes: int) -> None:
        """`lanes` is how many there are."""
        grow(self._trails, lanes)
        if len(self._favoured) < min(lanes, MOST_LONG):
            # Not at once, or label sets that come and go would take all the room.
            for lane in rows["lane"][rows["age"] == rings.SHORT // 2].tolist():
                if len(self._favoured) < MOST_LONG:
                    self.favour(lane)
        rings.record(rows, verdicts, outcomes, self._trails, self._long.records)

    def favour(self, lane: int) -> None:
        """Let this lane's trail grow long, if need be at the cost of the one least recently wanted."""
        if lane in self._favoured:
            self._favoured.move_to_end(lane)
            return
        if len(self._favoured) >= MOST_LONG:
            self._shorten(next(iter(self._favoured)))
        marks = self.read(lane)
        self._trails["long"][lane], self._favoured[lane] = self._long.add() + 1, None
        self._write(lane, marks)

    def read(self, lane: int, most: int = rings.LONG) -> Records:
        """A copy of the newest marks, oldest first."""
        ring, written = self._ring(lane), int(self._trails["written"][lane])
        return ring.take(np.arange(max(0, written - min(most, ring.size)), written), mode="wrap")

    def forget(self, lane: int) -> None:
        if lane in self._favoured:
            self._shorten(lane)
        self._write(lane, np.zeros(0, rings.MARK))

    def save(self, lanes: Sequence[int]) -> list[bytes]:
        return [self.read(lane).tobytes() for lane in lanes]

    def load(self, lane: int, saved: bytes) -> None:
        marks = np.frombuffer(saved, rings.MARK)
        if marks.size > rings.SHORT or (marks.size > rings.SHORT // 2 and len(self._favoured) < MOST_LONG):
            self.favour(lane)
            if marks.size <= rings.SHORT:  # It gives way to one that has more to keep.
                self._favoured.move_to_end(lane, last=False)
        self._write(lane, marks)

    def _shorten(self, lane: int) -> None:
        marks = self.read(lane, rings.SHORT)
        self._long.remove(int(self._trails["long"][lane]) - 1)
        self._trails["long"][lane] = 0
        del self._favoured[lane]
        self._write(lane, marks)

    def _write(self, lane: int, marks: Records) -> None:
        self._ring(lane)[: marks.size] = marks
        self._trails["written"][lane] = marks.size

    def _ring(self, lane: int) -> Records:
        grow(self._trails, lane + 1)
        long = int(self._trails["long"][lane])
        ring: Records = self._long.records["marks"][long - 1] if long else self._trails["marks"][lane]
        return ring

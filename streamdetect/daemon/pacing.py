"""Keeps the input partitions in step during a backlog, so that a shard needs little memory to merge them.

Each partition has a clock: about when the messages that it has come to were sent. One that is a window
ahead of the slowest in the whole group is paused.
"""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from streamdetect.daemon.probes import Probes
from streamdetect.types.times import SECOND

_WINDOW_ROWS = 300_000
_LEAST_ROWS = 2_000
_LEEWAY = 10 * SECOND


class Pacing:
    def __init__(self, clocks: list[int], probes: Probes) -> None:
        self.clocks, self._probes = np.array(clocks, np.int64), probes
        self._window = max(_WINDOW_ROWS // max(len(clocks), 1), _LEAST_ROWS)
        self._ahead: list[deque[tuple[int, int]]] = [deque() for _ in clocks]  # Clocks, and rows at each.
        self._last_times = self.clocks.copy()
        self._rows_ahead = np.zeros(len(clocks), np.int64)

    @property
    def paused(self) -> NDArray[np.bool_]:
        return self._rows_ahead >= self._window

    @property
    def nearly_paused(self) -> bool:
        return bool(np.any(2 * self._rows_ahead >= self._window))

    def advance(
        self, place: int, sent: NDArray[np.int64], offset: int, rows: int, now: int
    ) -> NDArray[np.int64]:
        """Move a partition's clock over messages with these Kafka timestamps, which end before `offset`.

        Returns a time for each message: its timestamp, as far as that is in order and can be believed.
        """
        before = clock = int(self.clocks[place])
        usual = int(np.sort(sent)[len(sent) // 2]) * 1000  # Some producers' clocks are wrong.
        read_through, ahead = self._probes.around(place, offset)
        is_believable = max(clock - _LEEWAY, 0) < usual < now + _LEEWAY
        if ahead and not is_believable:  # Go by the share of the backlog that is read.
            left = int(ahead.readable[place]) - offset + len(sent)
            usual = clock + (ahead.time - clock) * len(sent) // left
        # Messages of one millisecond count, so that the partitions take turns on those too.
        self.clocks[place] = clock = max(clock, min(max(clock + len(sent), usual, read_through), now))
        self._ahead[place].append((clock, rows))
        self._rows_ahead[place] += rows
        times = np.maximum.accumulate(sent.clip(0, now // 1000)) * 1000
        least = max(int(self._last_times[place]), read_through)
        if clock != usual or not is_believable:
            times[:] = clock
        times = times.clip(least, max(least, min(3 * clock - 2 * before, now)))
        self._last_times[place] = times[-1]
        return times

    def catch_up(self, offsets: NDArray[np.int64]) -> None:
        """After a probe: a partition with nothing to read holds up no other."""
        if latest := self._probes.latest:
            idle = latest.readable <= offsets
            self.clocks[idle] = np.maximum(self.clocks[idle], latest.time)

    def release(self, slowest_elsewhere: int) -> None:
        slowest = self.clocks.min(initial=slowest_elsewhere)
        for place in np.flatnonzero(self._rows_ahead).tolist():
            ahead = self._ahead[place]
            while ahead and ahead[0][0] <= slowest:
                self._rows_ahead[place] -= ahead.popleft()[1]

"""When a shard looks for silent series, and which no_data it does not report."""

from datetime import timedelta

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamdetect.daemon.records import SavedNoData, pack, unpack
from streamdetect.engine.core import Engine
from streamdetect.types.events import Event
from streamdetect.types.points import Batch
from streamdetect.types.times import SECOND, span_micros

_SAVED = msgspec.msgpack.Decoder(SavedNoData)
# After a longer pause than a restart takes, the broker and the producers may have been down too.
_LONGEST_PAUSE = 300 * SECOND


class NoData:
    def __init__(self, engine: Engine, saved: bytes | None = None) -> None:
        self._engine = engine
        self._state = SavedNoData() if saved is None else unpack(saved, _SAVED)

    def sweep(self, complete_through: int) -> list[Event]:
        state = self._state
        pause = complete_through - state.swept
        if not complete_through or -_LONGEST_PAUSE < pause <= 0:
            return []
        if state.swept and abs(pause) >= _LONGEST_PAUSE:
            self.excuse(complete_through)
        state.swept = complete_through
        return [event for event in self._engine.sweep(complete_through) if not self.hides(event)]

    def excuse(self, now: int) -> None:
        self._engine.excuse_no_data(now)
        self._state.swept = 0

    def note(self, batch: Batch, sent: NDArray[np.int64], first_start: int) -> None:
        """Call once the engine has stepped the batch.

        It goes by when a point was sent, so a series that is always late is not taken for a dead one.
        """
        if not (old := (sent >= 0) & (sent < first_start // 1000)).any():
            return
        self._state.first_start = first_start
        for place in np.setdiff1d(batch.index[old], batch.index[~old]).tolist():
            series = batch.sources[place].series
            if (newest := self._engine.newest(series)) is not None:
                self._state.newest[series] = newest

    def hides(self, event: Event) -> bool:
        """Whether this is no_data that was already too long at the group's first start."""
        if (event.kind, event.type) != ("no_data", "opened"):
            return False
        hidden = self._state.hidden  # After a silence, the same pause is found again, and is longer.
        if was_dead := self.was_dead(
            event.series, timedelta(0) if event.series in hidden else event.time - event.start
        ):
            hidden.add(event.series)
        return was_dead

    def was_dead(self, series: str, pause: timedelta) -> bool:
        """Whether it had paused for longer than this at the first start, and has sent nothing since."""
        newest = self._state.newest.get(series)
        overdue = newest is not None and newest + span_micros(pause) < self._state.first_start
        return overdue and self._engine.newest(series) in (newest, None)

    def save(self) -> bytes:
        state = self._state
        state.newest = {s: time for s, time in state.newest.items() if self._engine.newest(s) == time}
        state.hidden.intersection_update(state.newest)
        return pack(state)

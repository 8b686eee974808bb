"""Series that were already dead when the group first started. They never fell silent on our watch."""

from datetime import timedelta

import msgspec
import numpy as np

from streamdetect.daemon.records import Points, Unheard, pack, unpack
from streamdetect.engine.core import Engine
from streamdetect.types.events import Event
from streamdetect.types.points import Batch
from streamdetect.types.times import span_micros

_UNHEARD = msgspec.msgpack.Decoder(Unheard)


class History:
    """Goes by when a point was sent, so a series that is always late is not taken for a dead one."""

    def __init__(self, engine: Engine, saved: bytes | None = None) -> None:
        self._engine = engine
        self._unheard = Unheard() if saved is None else unpack(saved, _UNHEARD)

    def note(self, points: Points, batch: Batch) -> None:
        """Call once the engine has stepped the batch."""
        if not points.history:
            return
        self._unheard.first_start = points.first_start
        for place in np.frombuffer(points.history, "<i4").tolist():
            series = batch.sources[place].series
            if (newest := self._engine.newest(series)) is not None:
                self._unheard.newest[series] = newest

    def hides(self, event: Event) -> bool:
        """Whether this is a silence that was already too long at the first start."""
        is_silence = (event.kind, event.type) == ("no_data", "opened")
        return is_silence and self.was_dead(event.series, event.time - event.start)

    def was_dead(self, series: str, pause: timedelta) -> bool:
        """Whether it had paused for longer than this at the first start, and has sent nothing since."""
        newest = self._unheard.newest.get(series)
        overdue = newest is not None and newest + span_micros(pause) < self._unheard.first_start
        return overdue and self._engine.newest(series) in (newest, None)

    def save(self) -> bytes:
        unheard = self._unheard
        unheard.newest = {s: time for s, time in unheard.newest.items() if self._engine.newest(s) == time}
        return pack(unheard)

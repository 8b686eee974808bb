"""Everything that an engine holds. A snapshot is a copy of it."""

from typing import Protocol
from weakref import WeakSet

import msgspec
from numpy.typing import ArrayLike

from streamdetect.config import Config
from streamdetect.engine.ensemble import Ensemble
from streamdetect.engine.feedback.standing import Standing
from streamdetect.engine.open_events import OpenEvents
from streamdetect.engine.preprocessing.preprocessor import Preprocessor
from streamdetect.engine.processes import Processes
from streamdetect.engine.recent_points import RecentPoints
from streamdetect.engine.rulebook import Rulebook
from streamdetect.engine.series_index import SeriesIndex
from streamdetect.engine.sums import Sums


class Lesson(msgspec.Struct):
    """The history that one series is being taught."""

    start: int
    newest: int
    born: int  # The first live point; NEVER until there is one, as is the next.
    until: int  # Later history is left to the live points.
    earlier: int = 0  # Points in a row from before `start`.
    tried: bool = False


class _Saver(Protocol):
    def protect(self, slots: ArrayLike) -> None: ...


class State:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.rulebook = Rulebook(config.rules, config.detector.sensitivity)
        self.processes = Processes(config.input.drop_labels)
        self.sums = Sums(self.rulebook, config.series.max_per_partition)
        self.index = SeriesIndex(self.rulebook, config.series.max_per_partition)
        self.preprocessor = Preprocessor(config, self.rulebook, self.index)
        self.windows, self.feedback = self.preprocessor.windows, Standing()
        self.recent = RecentPoints()
        self.ensemble = Ensemble(config.detector, self.rulebook, self.index, self.recent)
        self.open_events = OpenEvents()
        self.tidied = 0  # The hour in which ended processes and members were last forgotten.
        # For `teaching`:
        self.pupils: State | None = None
        self.lessons: dict[str, Lesson] = {}
        self.waiting: dict[str, int] = {}  # Series whose pupils know more; the time to wait for, or 0.
        self.waiting_slots: set[int] = set()  # Of all those that are in the index.
        self.savers: WeakSet[_Saver] = WeakSet()  # Snapshots that are under way.

    @property
    def rewrites_batches(self) -> bool:
        """Whether even a batch of known series may have to be added to, or cut."""
        return bool(self.sums.is_used or self.feedback.scheduled or self.feedback.real_pauses)

    def note_waiting(self, series: str) -> None:
        """Call when a series may have entered or left `waiting`, or the index."""
        if (slot := self.index.slot_of.get(series)) is not None:
            (self.waiting_slots.add if series in self.waiting else self.waiting_slots.discard)(slot)

    def protect(self, slots: ArrayLike) -> None:
        """Call before the models or recent points of these series change."""
        for saver in self.savers:
            saver.protect(slots)

    def remove(self, slot: int) -> None:
        self.protect([slot])
        for channel in self.index.channels_of[slot]:
            self.ensemble.forget(channel)
            self.recent.forget(channel)
        self.windows.forget(slot)
        self.feedback.forget(self.index.identity[slot].series)
        self.open_events.opened.pop(self.index.identity[slot].series, None)
        self.index.remove(slot)
        self.waiting_slots.discard(slot)

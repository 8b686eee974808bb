"""How a later stage follows an engine's work."""

from collections.abc import Sequence
from typing import Protocol

from streamdetect.detector.jit import Records
from streamdetect.engine.state import State
from streamdetect.types.events import Event, Reason


class Observer(Protocol):
    """It may read the engine's state during these calls, and must not change it."""

    def attach(self, state: State) -> None:
        """Called first, and again when a new config has given the series other slots."""

    def added(self, slots: Sequence[int]) -> None:
        """These series are new, and none of their points has been scored."""

    def removing(self, slot: int) -> None:
        """This series is about to be forgotten. Its closings have been announced."""

    def scored(self, rows: Records, verdicts: Records, outcomes: Records, likes: Records) -> None:
        """A verdict for each row and an outcome for each point, grouped by series.

        `likes` says which rows are like something that feedback has called FINE or REAL.
        """

    def muted(self, slot: int, reason: Reason, time: int) -> None:
        """Whatever was wrong with this series up to this time is to be let go. Later points come later."""

    def announced(self, events: Sequence[Event], now: int | None) -> None:
        """Messages on series that are still in the index, after the points that led to them.

        `now` is the wall time by which no_data was timed, or None for the data's clock.
        """

"""How a later stage follows an engine's work."""

from collections.abc import Sequence
from typing import Protocol

from streamdetect.detector.jit import Records
from streamdetect.engine.state import State
from streamdetect.types.events import Event


class Observer(Protocol):
    """It may read the engine's state during these calls, and must not change it."""

    def attach(self, state: State) -> None:
        """Called first, and again when a new config has given the series other slots."""

    def added(self, slots: Sequence[int]) -> None:
        """These series are new, and none of their points has been scored."""

    def removing(self, slot: int) -> None:
        """This series is about to be forgotten. Its closings have been announced."""

    def scored(self, rows: Records, verdicts: Records, outcomes: Records) -> None:
        """A verdict for each row and an outcome for each point, grouped by series."""

    def announced(self, events: Sequence[Event], now: int | None) -> None:
        """Messages on series that are still in the index, after the points that led to them.

        `now` is the wall time by which silences were timed, or None for the data's clock.
        """

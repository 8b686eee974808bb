"""What a person on call tells the detector: feedback on an event or an incident, and silences.

As JSON, these are the messages of the feedback topic, and the lines of a file for `detect --feedback`.
"""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Literal, TypeVar

import msgspec

from streamdetect.types.errors import UsageError
from streamdetect.types.events import Event, EventKind
from streamdetect.types.times import EARLIEST, LATEST, to_micros

Verdict = Literal["fine", "real", "undo"]
Moment = Annotated[int, msgspec.Meta(ge=EARLIEST, le=LATEST)]
Size = Annotated[float, msgspec.Meta(ge=0)]


class Deviation(msgspec.Struct, omit_defaults=True, gc=False):
    """How one channel strayed in an event or an incident. Later ones are compared with it."""

    series: str
    channel: str = ""
    kind: EventKind = "anomaly"
    event: str | None = None
    start: Moment = 0
    lasted: Annotated[int, msgspec.Meta(ge=0, le=LATEST - EARLIEST)] = 0
    ongoing: bool = False  # So `lasted` and `zeros` are only the least.
    usual: float = 0.0  # What was expected at the start.
    up: Size = 0.0  # The furthest from the expected value, as is the next.
    down: Size = 0.0
    pattern: bool = False  # Its values were usual, and their shape was not.
    zeros: Size | None = None  # Its points at next to nothing of the usual value, if that is known.
    time_left: Size = 0.0  # The least until a limit; 0 for none.
    learned: bool = False  # It has become the new normal.
    score: Size = 0.0
    after: Moment | None = None  # The feedback holds for the series' points after this time.

    @classmethod
    def of(cls, event: Event) -> "Deviation":
        """As far as one message tells."""
        usual, start = event.expected or 0.0, to_micros(event.start)
        distance = 0.0 if event.direction == "pattern" else (event.value or 0.0) - usual
        return cls(
            event.series,
            event.channels[0].name if event.channels else "",
            event.kind,
            event.id,
            start,
            max(to_micros(event.end or event.time) - start, 0),
            ongoing=event.type != "closed",
            usual=usual,
            up=max(distance, 0.0),
            down=max(-distance, 0.0),
            pattern=event.direction == "pattern",
            learned=event.reason == "new_normal",
            score=event.score,
        )


class Feedback(msgspec.Struct, frozen=True, omit_defaults=True, tag="feedback"):
    """The latest for an id replaces the earlier ones."""

    id: str
    verdict: Verdict
    time: datetime | None = None  # When it was given.
    of: Literal["event", "incident"] | None = None
    summary: str = ""
    deviations: list[Deviation] = []


class Silence(msgspec.Struct, frozen=True, omit_defaults=True, tag="silence"):
    """One with the same id and an earlier end cuts it short."""

    id: str
    matcher: str
    start: datetime
    end: datetime
    comment: str = ""
    # For some series, the first and the last timestamp that it mutes, in place of `start` and `end`.
    spans: dict[str, tuple[Moment, Moment]] = {}

    def is_on(self, time: int) -> bool:
        return to_micros(self.start) <= time < to_micros(self.end)


Answer = Feedback | Silence
_Found = TypeVar("_Found")


def checked_id(written: str) -> str:
    """Tables show the first 8 characters of an id, and those will do."""
    if not re.fullmatch("[0-9a-f]{6,16}", id := written.strip().lower()):
        raise UsageError(
            f"{written[:40]!r} is no id; give its 16 characters, or at least the first 6, as in 5d1c0b6e"
        )
    return id


def only_one(found: Mapping[str, _Found], id: str, what: str, fix: str = "check the id") -> _Found:
    """`found` has all whose ids begin with `id`."""
    if not found:
        raise UsageError(f"no {what} has the id {id}; {fix}")
    if len(found) > 1:
        raise UsageError(f"several ids begin with {id}: {', '.join(found)}; give the whole one")
    return next(iter(found.values()))

"""What the browser is given. Times are milliseconds since 1970, and NaN is written as null."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from msgspec import Struct

from streamdetect.engine.wording import span
from streamdetect.types.events import Event
from streamdetect.types.recorded import Floats, Integers
from streamdetect.types.times import to_micros

Tone = Literal["critical", "warning", "good", "info", "muted"]

_LONGEST_SUMMARY = 400


class Tile(Struct):
    label: str
    figure: str
    detail: str = ""
    tone: Tone = "muted"


class Mark(Struct, gc=False):
    """An event, or an interval of `analyze`."""

    id: str
    series: str
    kind: str
    severity: Tone
    start: float
    end: float | None
    lasted: str
    score: float
    summary: str
    channel: str | None = None  # The most to blame.


class Entry(Struct):
    """A row of the list of series."""

    id: str
    state: str
    tone: Tone
    figure: float | None = None


class Verdict(Struct):
    state: str
    tone: Tone
    sentence: str
    notes: list[str] = []


class Table(Struct):
    title: str
    total: int
    marks: list[Mark]
    empty: str


class Overview(Struct):
    badge: str
    tone: Tone
    subtitle: str
    tiles: list[Tile]
    tables: list[Table]
    notices: list[str]
    featured: str | None  # The series to open on.


Chart = dict[str, list[float]]


def mark(event: Event) -> Mark:
    start, end = to_micros(event.start), to_micros(event.end) if event.end else None
    return Mark(
        event.id,
        event.series,
        event.kind,
        event.severity,
        start / 1000,
        None if end is None else end / 1000,
        "open" if end is None else lasted(start, end),
        event.score,
        clipped(event.summary, _LONGEST_SUMMARY),
        event.channels[0].name if event.channels else None,
    )


def lasted(start: int, end: int) -> str:
    return f"for {span(end - start)}" if end > start else "one point"


def clipped(text: str, most: int) -> str:
    """The middle goes: a summary ends in its numbers."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-most // 2 :]}"


def chart(time: Integers, curves: Mapping[str, Floats]) -> Chart:
    """Values stay exact. The other curves lose the digits that no zoom would show."""
    rounded = {name: curves[name].round(4) for name in ("score", "threshold") if name in curves}
    if "upper" in curves:
        width = curves["upper"] - curves["lower"]
        has_width = width > 1e-18
        scale = 10 ** np.maximum(2 - np.floor(np.log10(np.where(has_width, width, 1))), 0)
        for name in ("expected", "lower", "upper"):
            rounded[name] = np.where(has_width, np.rint(curves[name] * scale) / scale, curves[name])
    moments = time / 1000 if (time % 1000).any() else time // 1000
    return {name: curve.tolist() for name, curve in {"time": moments, **curves, **rounded}.items()}


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"

"""What the browser is given. Times are milliseconds since 1970, and NaN is written as null."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Literal

import numpy as np
from msgspec import Struct

from streamdetect.engine.wording import span
from streamdetect.types.events import Event
from streamdetect.types.incidents import Incident, Member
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


class IncidentMark(Struct):
    id: str
    severity: Tone
    start: float
    end: float | None
    until: float  # An open one has lasted at least until then.
    lasted: str
    summary: str
    scope: list[str]
    series_count: int


class IncidentList(Struct):
    total: int
    marks: list[IncidentMark]
    empty: str  # Why none is open, if so.
    featured: str | None  # The one to open on.


class Overview(Struct):
    badge: str
    tone: Tone
    subtitle: str
    tiles: list[Tile]
    tables: list[Table]
    notices: list[str]
    featured: str | None  # The series to open on, if no incident is.
    incidents: IncidentList | None = None


Chart = dict[str, list[float]]


class LeadingSeries(Struct):
    series: str
    channel: str
    kind: str
    event: str | None
    summary: str
    note: str  # Why it has no chart, if so.
    chart: Chart | None = None


class IncidentDetail(Struct):
    incident: IncidentMark | None
    members: list[LeadingSeries] = []
    note: str = ""  # Why there is no incident, if so.


def mark(event: Event) -> Mark:
    start, end = to_micros(event.start), to_micros(event.end) if event.end else None
    summary = event.summary
    if event.kind == "no_data":  # Its length at the opening is soon out of date.
        summary = re.sub(
            r"(has sent nothing) for [^ ]+ \w+$", rf"\1 since {event.start:%Y-%m-%d %H:%M:%S}", summary
        )
    return Mark(
        event.id,
        event.series,
        event.kind,
        event.severity,
        start / 1000,
        None if end is None else end / 1000,
        "open" if end is None else lasted(start, end),
        event.score,
        clipped(summary, _LONGEST_SUMMARY),
        event.channels[0].name if event.channels else None,
    )


def incident_mark(incident: Incident) -> IncidentMark:
    start, end = to_micros(incident.start), to_micros(incident.end) if incident.end else None
    return IncidentMark(
        incident.id,
        incident.severity,
        start / 1000,
        None if end is None else end / 1000,
        to_micros(incident.time) / 1000,
        "open" if end is None else lasted(start, end),
        clipped(incident.summary, _LONGEST_SUMMARY),
        [clipped(f"{name}={value}", _LONGEST_SUMMARY) for name, value in sorted(incident.scope.items())],
        incident.series_count,
    )


def channel_of(member: Member, channels: Sequence[str], marks: Iterable[Mark]) -> str:
    """The one that its summary is about, or else the one that its event blames."""
    named = (channel for channel in channels if member.summary.startswith(f"{channel} of {member.name}"))
    blamed = (mark.channel for mark in marks if mark.id == member.event and mark.channel in channels)
    return next(chain(named, blamed, channels), None) or ""


def leading_series(member: Member, channel: str, note: str, chart: Chart | None = None) -> LeadingSeries:
    summary = clipped(member.summary, _LONGEST_SUMMARY)
    return LeadingSeries(member.series, channel, member.kind, member.event, summary, note, chart)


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

"""What the browser is given. Times are milliseconds since 1970, and NaN is written as null."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Literal

import numpy as np
from msgspec import Struct

from streamdetect.engine.wording import span, subject_of
from streamdetect.outputs.commands import Commands
from streamdetect.outputs.page.tense import in_the_past
from streamdetect.types.events import Event
from streamdetect.types.incidents import Incident, Member
from streamdetect.types.recorded import Floats, Integers
from streamdetect.types.times import to_micros

Tone = Literal["critical", "warning", "good", "info", "muted"]

_LONGEST_SUMMARY = 400
_LEAST_SHARE = 0.25  # Of the leading channel's blame, for another to count as blamed too.
_NOTHING = 1e-30  # The band of a channel that stays at 0 is as thin as arithmetic allows.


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
    until: float  # An open one has lasted at least until then.
    lasted: str
    score: float
    summary: str
    channels: list[str]  # Those to blame, the most first.
    why: list[str] = []
    commands: Commands | None = None


class Entry(Struct):
    """A row of the list of series."""

    id: str
    state: str
    tone: Tone
    figure: float | None = None
    channel: str | None = None  # The one that was searched for.


class Verdict(Struct):
    state: str
    tone: Tone
    sentence: str
    notes: list[str] = []


class Table(Struct):
    title: str
    total: int | None  # None while it is not known.
    marks: list[Mark]  # Those that matter most first.
    empty: str


class IncidentMark(Struct):
    id: str
    severity: Tone
    start: float
    end: float | None
    until: float
    lasted: str
    summary: str
    scope: list[str]
    series_count: int


class IncidentList(Struct):
    total: int
    marks: list[IncidentMark]
    empty: str  # Why none is open, if so.
    featured: str | None  # The one to open on.


class AnswerRow(Struct):
    """A silence, or feedback."""

    state: str
    text: str
    command: str  # That takes it back.


class AnswerList(Struct):
    total: int
    rows: list[AnswerRow]


class Overview(Struct):
    badge: str
    tone: Tone
    subtitle: str
    tiles: list[Tile]
    tables: list[Table]
    notices: list[str]
    featured: str | None  # The series to open on, if no incident is.
    nothing: str  # Why there is none, if so.
    incidents: IncidentList | None = None
    answers: AnswerList | None = None


Chart = dict[str, list[float]]


class LeadingSeries(Struct):
    series: str
    channel: str
    kind: str
    event: str | None
    summary: str
    why: list[str]
    note: str  # Why it has no chart, if so.
    chart: Chart | None = None


class IncidentDetail(Struct):
    incident: IncidentMark | None
    members: list[LeadingSeries] = []
    note: str = ""  # Why there is no incident, if so.
    commands: Commands | None = None


def mark(event: Event, until: int = 0) -> Mark:
    """`until` is how far an open one is known to go."""
    summary, blamed = in_the_past(event.summary), event.channels or []
    why = event.why
    if event.kind == "no_data" and why:  # Its first phrase has the silence's length at that time.
        why = [f"it opened after {why[0]}", *why[1:]]
    if event.kind == "no_data" and not event.end:
        summary = re.sub(
            r" fell silent$", f" has sent nothing since {event.start:%Y-%m-%d %H:%M:%S}", summary
        )
    return Mark(
        event.id,
        event.series,
        event.kind,
        event.severity,
        *_times(event, until),
        event.score,
        clipped(summary),
        [each.name for each in blamed if each.share >= _LEAST_SHARE * blamed[0].share],
        why,
    )


def incident_mark(incident: Incident, until: int = 0) -> IncidentMark:
    return IncidentMark(
        incident.id,
        incident.severity,
        *_times(incident, until),
        clipped(in_the_past(incident.summary)),
        [clipped(f"{name}={value}") for name, value in sorted(incident.scope.items())],
        incident.series_count,
    )


def _times(message: Event | Incident, until: int) -> tuple[float, float | None, float, str]:
    start = to_micros(message.start)
    if message.end:
        end = to_micros(message.end)
        return start / 1000, end / 1000, end / 1000, lasted(start, end)
    text = f"open {lasted(start, until)}" if until > start else "open"
    return start / 1000, None, max(until, to_micros(message.time)) / 1000, text


def channel_of(member: Member, channels: Sequence[str], marks: Iterable[Mark]) -> str:
    """The one that its summary is about, or else the one that its event blames."""
    named = (channel for channel in channels if member.summary.startswith(subject_of(member, channel)))
    blamed = (each for mark in marks if mark.id == member.event for each in mark.channels if each in channels)
    return next(chain(named, blamed, channels), "")


def leading_series(
    member: Member, channel: str, marks: Iterable[Mark], note: str, chart: Chart | None = None
) -> LeadingSeries:
    summary = clipped(in_the_past(member.summary))
    why = next((mark.why for mark in marks if mark.id == member.event), [])
    return LeadingSeries(member.series, channel, member.kind, member.event, summary, why, note, chart)


def lasted(start: int, end: int) -> str:
    return f"for {span(end - start)}" if end > start else "one point"


def clipped(text: str, most: int = _LONGEST_SUMMARY) -> str:
    """The middle goes: a summary ends in its numbers."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-most // 2 :]}"


def chart(time: Integers, curves: Mapping[str, Floats]) -> Chart:
    """Values stay exact. The other curves lose the digits that no zoom would show."""
    rounded = {name: curves[name].round(4) for name in ("score", "threshold") if name in curves}
    if "upper" in curves:
        width = curves["upper"] - curves["lower"]
        has_width = width > 1e-18
        scale = 10 ** np.maximum(2 - np.floor(np.log10(np.where(has_width, width, 1))), 0)
        sizes = np.abs(curves["value"])
        least = 0 if ((sizes > 0) & (sizes < _NOTHING)).any() else _NOTHING
        for name in ("expected", "lower", "upper"):
            curve = np.where(has_width, np.rint(curves[name] * scale) / scale, curves[name])
            rounded[name] = np.where(np.abs(curve) < least, 0.0, curve)
    moments = time / 1000 if (time % 1000).any() else time // 1000
    return {name: curve.tolist() for name, curve in {"time": moments, **curves, **rounded}.items()}


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"

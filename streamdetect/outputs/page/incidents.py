"""The incidents on the live page. One instance has them all, and may have only some of their series."""

import heapq
from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from streamdetect.outputs.commands import commands
from streamdetect.outputs.page.shapes import (
    IncidentDetail,
    IncidentList,
    LeadingSeries,
    Mark,
    channel_of,
    chart,
    incident_mark,
    leading_series,
)
from streamdetect.outputs.status import StateReader, Status
from streamdetect.types.incidents import Incident, Member
from streamdetect.types.points import CURVES
from streamdetect.types.times import to_micros

_MOST_OPEN = 100
_CONTEXT = 240  # Points on either side of an incident.


def listed(status: Status, has_events: bool) -> IncidentList:
    """The page opens on the last closed one only if there is no open event to show."""
    if not status.runs_incidents:
        return IncidentList(0, [], _why_none(status), None)
    worst = heapq.nlargest(
        _MOST_OPEN, status.open_incidents, key=lambda i: (i.severity == "critical", i.start)
    )
    marks = [incident_mark(each) for each in (*worst, *reversed(status.recent_incidents))]
    total = len(status.open_incidents) + len(status.recent_incidents)
    featured = marks[0].id if marks and (worst or not has_events) else None
    return IncidentList(
        total, marks, "" if worst else "None is open." if status.ready else _why_none(status), featured
    )


def detail(
    state_reader: StateReader, wanted: str, marks_of: Callable[[str], Sequence[Mark]]
) -> IncidentDetail:
    status = state_reader.status
    if not status.runs_incidents:
        return IncidentDetail(None, note=_why_none(status))
    for incident in chain(status.open_incidents, status.recent_incidents):
        if incident.id == wanted:
            members = [_drawn(state_reader, incident, each, marks_of(each.series)) for each in incident.top]
            return IncidentDetail(
                incident_mark(incident), members, "", commands(incident, state_reader.config)
            )
    note = "It is neither open nor recent. `streamdetect tail --incidents --from-start` prints older ones."
    return IncidentDetail(None, note=note)


def _why_none(status: Status) -> str:
    if not status.ready:
        return f"Not known yet: this instance is {status.condition}."
    return "The instance that covers partition 0 has the incidents. Open its page."


def _drawn(
    state_reader: StateReader, incident: Incident, member: Member, marks: Sequence[Mark]
) -> LeadingSeries:
    if not (facts := state_reader.facts(member.series)):
        return leading_series(member, "", marks, _why_absent(state_reader.status))
    channel = channel_of(member, facts.channels, marks)
    recent = state_reader.recent_points(member.series, channel)
    start, end = to_micros(incident.start), to_micros(incident.end) if incident.end else np.inf
    first, last = np.searchsorted(recent.time, [start, end], "right").tolist()
    if not last:
        return leading_series(
            member, channel, marks, "No chart: its points from that time are no longer kept."
        )
    rows = slice(max(0, first - _CONTEXT), last + _CONTEXT)
    curves = {name: getattr(recent, name)[rows] for name in CURVES}
    return leading_series(member, channel, marks, "", chart(recent.time[rows], curves))


def _why_absent(status: Status) -> str:
    if not status.ready:
        return f"No chart yet: this instance is {status.condition}."
    if len(status.partitions) < status.of_partitions:
        return "No chart here: another instance scores it, unless it has ended. Search that one's page."
    return "No chart: the series has ended, and its points are gone."

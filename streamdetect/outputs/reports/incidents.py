"""The incidents of a report. Their charts are those of its series."""

import heapq
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from streamdetect.outputs.page.shapes import (
    IncidentDetail,
    IncidentList,
    IncidentMark,
    Tile,
    Tone,
    incident_mark,
    leading_series,
)
from streamdetect.outputs.reports.selection import Selection
from streamdetect.types.incidents import Incident

MOST_INCIDENTS = 200


class Incidents:
    def __init__(self) -> None:
        self._latest: dict[str, Incident] = {}
        self._until: dict[str, int] = {}  # Of those that were open when their input ended.
        self._total = 0

    def note(self, incident: Incident) -> None:
        self._total += incident.type == "opened"
        self._latest[incident.id] = incident
        if len(self._latest) > 4 * MOST_INCIDENTS:
            self._latest = {each.id: each for each in self.strongest()}

    def end_input(self, time: int) -> None:
        self._until = {key: self._until.get(key, time) for key, each in self._latest.items() if not each.end}

    def mark(self, incident: Incident) -> IncidentMark:
        return incident_mark(incident, self._until.get(incident.id, 0))

    def strongest(self) -> list[Incident]:
        return heapq.nlargest(MOST_INCIDENTS, self._latest.values(), key=_strength)

    def tile(self) -> Tile:
        kept = self.strongest()
        tone: Tone = "good" if not kept else kept[0].severity
        return Tile(
            "Incidents", f"{self._total:,}", "one page each" if kept else "nobody would be paged", tone
        )

    def listed(self) -> IncidentList:
        kept = self.strongest()
        marks = sorted(map(self.mark, kept), key=lambda mark: mark.start)
        return IncidentList(
            self._total, marks, "" if kept else "None was found.", kept[0].id if kept else None
        )

    def details(self, chosen: Selection, short: Callable[[str], str]) -> Iterator[IncidentDetail]:
        for incident in self.strongest():
            members = []
            for member in incident.top:
                channel, marks = chosen.channel_of(member), chosen.marks.get(member.series, ())
                is_drawn = channel in chosen.charts.get(member.series, ())
                note = "" if is_drawn else "No chart: this report had no room for it."
                shortened = replace(member, series=short(member.series))
                members.append(leading_series(shortened, short(channel), marks, note))
            yield IncidentDetail(self.mark(incident), members)


def _strength(incident: Incident) -> tuple[bool, bool, int, float]:
    lead = incident.top[0]
    return incident.severity == "critical", lead.kind == "anomaly", incident.series_count, lead.score

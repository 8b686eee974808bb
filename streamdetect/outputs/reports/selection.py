"""Chooses the series, channels and points that a report draws, so that its size is bounded."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Protocol

from streamdetect.outputs.page.shapes import Mark, channel_of, incident_mark
from streamdetect.outputs.reports.thinning import Rows, Thinner
from streamdetect.types.incidents import Incident, Member

ChannelId = tuple[str, str]  # A series and one of its channels.

MOST_SERIES = 200
MOST_CHARTS = 300
MOST_POINTS = 240_000
MOST_POINTS_A_CHART = 20_000
_LEADING_SHARE = 0.75  # Of the series, at most, are there for leading an incident.
_EVENT_WEIGHT = 3  # A series with events gets this many times the points of one without.


class Points(Protocol):
    @property
    def sizes(self) -> Mapping[ChannelId, int]: ...
    def pieces(self, ids: Collection[ChannelId]) -> Iterator[tuple[ChannelId, Rows]]:
        """Each channel's rows in order, in pieces that are not empty."""


class Selection:
    def __init__(
        self, points: Points, incidents: Sequence[Incident], marks: Sequence[Mark], flagged: Iterable[str]
    ) -> None:
        """Incidents and marks come strongest first. `flagged` are all the series that have a finding."""
        self.sizes = points.sizes
        self.marks, self.channels = defaultdict[str, list[Mark]](list), defaultdict[str, list[str]](list)
        for mark in marks:
            self.marks[mark.series].append(mark)
        for series, channel in points.sizes:
            self.channels[series].append(channel)

        moments = defaultdict[str, list[float | None]](list)
        leading = dict[ChannelId, None]()
        for incident in incidents:
            shown = incident_mark(incident)
            for member in incident.top:
                moments[member.series] += shown.start, shown.end
                if member.series in self.channels and len(leading) < int(MOST_SERIES * _LEADING_SHARE):
                    leading[member.series, self.channel_of(member)] = None
        for mark in marks:
            moments[mark.series] += mark.start, mark.end
        ranked = dict.fromkeys(chain((series for series, _ in leading), self.marks, flagged, self.channels))
        self.charts: dict[str, dict[str, Rows]] = {series: {} for series in islice(ranked, MOST_SERIES)}
        self.left_out = len(ranked) - len(self.charts)
        for (series, channel), rows in _thinned(points, self._to_draw(leading), moments).items():
            self.charts[series][channel] = rows

    def channel_of(self, member: Member) -> str:
        return channel_of(member, self.channels.get(member.series, ()), self.marks.get(member.series, ()))

    def _to_draw(self, leading: Iterable[ChannelId]) -> list[ChannelId]:
        """Those that lead incidents, one of each series, those that events blame most, then the others."""
        first, blamed, others = list[ChannelId](), list[ChannelId](), list[ChannelId]()
        for series in self.charts:
            own = [(series, name) for name in self.channels[series]]
            named = ((series, name) for mark in self.marks[series] for name in mark.channels[:1])
            to_blame = [each for each in named if each in self.sizes]
            first += (to_blame + own)[:1]
            blamed += to_blame
            others += own
        return list(islice(dict.fromkeys(chain(leading, first, blamed, others)), MOST_CHARTS))


def _thinned(
    points: Points, ids: list[ChannelId], moments: Mapping[str, list[float | None]]
) -> dict[ChannelId, Rows]:
    weights = {channel: _EVENT_WEIGHT if moments[channel[0]] else 1 for channel in ids}
    spare, claims, thinners = MOST_POINTS, sum(weights.values()), {}
    # The shortest first, so that what they leave over goes to the others.
    for channel in sorted(ids, key=lambda channel: points.sizes[channel] / weights[channel]):
        budget = min(points.sizes[channel], MOST_POINTS_A_CHART, spare * weights[channel] // claims)
        spare, claims = spare - budget, claims - weights[channel]
        times = [round(end * 1000) for end in dict.fromkeys(moments[channel[0]]) if end is not None]
        thinners[channel] = Thinner(points.sizes[channel], budget, times)
    for channel, rows in points.pieces([channel for channel in ids if moments[channel[0]]]):
        thinners[channel].locate(rows)
    for channel, rows in points.pieces(ids):
        thinners[channel].add(rows)
    return {channel: thinners[channel].result() for channel in ids}

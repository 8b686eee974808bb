"""Chooses what a report holds, so that its size is bounded whatever the input's."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from hashlib import blake2b
from itertools import chain, islice
from pathlib import Path
from typing import Protocol

import msgspec
import numpy as np

from streamdetect.engine.wording import span
from streamdetect.outputs.page import document, search
from streamdetect.outputs.page.reasons import REFUSED
from streamdetect.outputs.page.shapes import (
    Chart,
    Mark,
    Overview,
    Table,
    Tile,
    Tone,
    Verdict,
    channel_of,
    chart,
    clipped,
    counted,
    incident_mark,
    lasted,
)
from streamdetect.outputs.reports.incidents import Incidents
from streamdetect.outputs.reports.thinning import Rows, Thinner
from streamdetect.outputs.terminal import printable
from streamdetect.types.incidents import Member
from streamdetect.types.times import to_datetime

ChannelId = tuple[str, str]  # A series and one of its channels.

MOST_SERIES = 200
MOST_CHARTS = 300
MOST_MARKS = 2_000
MOST_NAMED = 10_000  # Series without a chart.
MOST_POINTS = 240_000
MOST_POINTS_A_CHART = 20_000
_LEADING_SHARE = 0.75  # Of the series, at most, are there for leading an incident.
_LONGEST_NAME = 500
_MUCH_UNJUDGED = 0.1
_EVENT_WEIGHT = 3  # A series with events gets this many times the points of one without.


class Points(Protocol):
    @property
    def sizes(self) -> Mapping[ChannelId, int]: ...
    def pieces(self, ids: Collection[ChannelId]) -> Iterator[tuple[ChannelId, Rows]]:
        """Each channel's rows in order, in pieces that are not empty."""


class _Included(msgspec.Struct):
    id: str
    verdict: Verdict
    marks: list[Mark]
    charts: list[tuple[str, Chart]]


class Report:
    def __init__(
        self, command: str, inputs: Sequence[str], noun: str, incidents: Incidents | None = None
    ) -> None:
        """`noun` is what the command finds in one series: "event" or "interval"."""
        self._incidents = incidents
        self._command, self._inputs, self._noun = command, inputs, noun
        self._marks: dict[str, Mark] = {}
        self._sizes: dict[str, float] = {}
        self._counts = Counter[str]()

    def note(self, mark: Mark, is_new: bool = True, size: float = 0.0) -> None:
        """A later message about an event replaces the earlier one. `size` decides between equal scores."""
        self._counts[mark.series] += is_new
        self._marks[mark.id], self._sizes[mark.id] = mark, size
        if len(self._marks) > 4 * MOST_MARKS:
            self._marks = {each.id: each for each in self._strongest()}
            self._sizes = {key: self._sizes[key] for key in self._marks}

    def end_input(self, time: int) -> None:
        """What is open now has lasted until then. The next input may have another clock."""
        for each in self._marks.values():
            if each.kind == "no_data" and each.lasted == "open":
                each.until, each.lasted = time / 1000, f"open {lasted(round(each.start * 1000), time)}"

    def render(
        self,
        points: Points,
        tiles: list[Tile],
        notices: list[str],
        unjudged: Mapping[str, Verdict],
        absent: Verdict,
    ) -> bytes:
        """`unjudged` says why of series that could have no finding, and `absent` of any other id."""
        marks, channels = self._strongest(), defaultdict[str, list[str]](list)
        own = defaultdict[str, list[Mark]](list)
        for mark in marks:
            own[mark.series].append(mark)
        for series, channel in points.sizes:
            channels[series].append(channel)

        def channel_for(member: Member) -> str:
            return channel_of(member, channels.get(member.series, ()), own.get(member.series, ()))

        moments = defaultdict[str, list[float | None]](list)
        leading = dict[ChannelId, None]()
        for incident in self._incidents.strongest() if self._incidents else ():
            shown = incident_mark(incident)
            for member in incident.top:
                moments[member.series] += shown.start, shown.end
                if member.series in channels and len(leading) < int(MOST_SERIES * _LEADING_SHARE):
                    leading[member.series, channel_for(member)] = None
        for mark in marks:
            moments[mark.series] += mark.start, mark.end
        ranked = dict.fromkeys(chain((series for series, _ in leading), own, self._counts, channels))
        chosen = list(islice(ranked, MOST_SERIES))
        ids = _channel_ids(leading, {series: (channels[series], own[series]) for series in chosen})
        thinned = self._thinned(points, ids, moments)

        charts = defaultdict[str, dict[str, Rows]](dict)
        for (series, channel), rows in thinned.items():
            charts[series][channel] = rows
        # Those that could not be judged come before the normal ones, as they are what is asked about.
        everything, included = dict.fromkeys(chain(chosen, self._counts, unjudged, channels)), []
        for series in islice(everything, len(chosen) + MOST_NAMED):
            drawn = charts.get(series, {})
            verdict = self._verdict(series, own[series], drawn, unjudged.get(series))
            if drawn:
                sizes = [points.sizes[series, channel] for channel in drawn]
                verdict.notes += self._omissions(
                    series, len(own[series]), drawn, sizes, len(channels[series])
                )
            elif series in channels:
                verdict.notes.append("This report had no room for its chart. Run it on this series alone.")
            shown_charts = [(_short(channel), _chart(rows)) for channel, rows in drawn.items()]
            included.append(_Included(_short(series), verdict, list(map(_shown, own[series])), shown_charts))
        if len(everything) > len(included):
            absent.notes.append(
                f"Or it is one of {len(everything) - len(included):,} that it had no room to name."
            )

        if left_out := len(ranked) - len(chosen):
            flagged = max(len(self._counts) - len(chosen), 0)
            notices = [
                *notices,
                f"Charts of {left_out:,} series are left out, {flagged:,} of them with {self._noun}s. "
                f"A report holds {MOST_SERIES}, those with the strongest findings first.",
            ]
        if self._counts.total() > len(marks):
            notices = [
                *notices,
                f"The strongest {len(marks):,} {self._noun}s are shown. Standard output has all.",
            ]
        taken = len(everything) - sum(each.state in REFUSED for each in unjudged.values())
        overview = self._overview(marks, taken, tiles, notices, _short(chosen[0]) if chosen else None)
        details = []
        if self._incidents:
            overview.incidents = self._incidents.listed()
            overview.tiles.insert(0, self._incidents.tile())
            details = list(self._incidents.details(channel_for, own, thinned, _short))
        data = {"overview": overview, "series": included, "incidents": details}
        return document.report(msgspec.json.encode(data | {"absent": absent, "patterns": search.PATTERNS}))

    def _overview(
        self, marks: list[Mark], series: int, tiles: list[Tile], notices: list[str], featured: str | None
    ) -> Overview:
        title, total = f"{self._noun.title()}s", self._counts.total()
        names = ["standard input" if name == "-" else printable(Path(name).name) for name in self._inputs[:3]]
        more = f" and {len(self._inputs) - 3:,} more" if self._inputs[3:] else ""
        return Overview(
            badge=self._command,
            tone="info",
            subtitle=", ".join(names) + more,
            tiles=[
                Tile(
                    title, f"{total:,}", f"in {len(self._counts):,} series", _tone(marks) if total else "good"
                ),
                Tile("Series", f"{series:,}", f"{series - len(self._counts):,} without {self._noun}s"),
                *tiles,
            ],
            tables=[Table(title, total, list(map(_shown, marks)), "None was found.")],
            notices=notices,
            featured=featured,
            nothing="No point was scored, so there is nothing to draw.",
        )

    def _strongest(self) -> list[Mark]:
        """Anomalies come before silences, which all score 1."""
        return heapq.nlargest(
            MOST_MARKS, self._marks.values(), key=lambda m: (m.kind != "no_data", m.score, self._sizes[m.id])
        )

    def _thinned(
        self, points: Points, ids: list[ChannelId], moments: Mapping[str, list[float | None]]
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

    def _verdict(
        self, series: str, marks: list[Mark], drawn: Mapping[str, Rows], unjudged: Verdict | None
    ) -> Verdict:
        if count := self._counts[series]:
            lead = "The strongest: " if count > 1 else ""
            sentence = f"{lead}{marks[0].summary}." if marks else "Stronger ones have taken their place here."
            return Verdict(
                counted(count, self._noun), _tone(marks), sentence, [unjudged.sentence] if unjudged else []
            )
        if unjudged:
            return unjudged
        if any(np.isnan(rows["score"]).mean() > _MUCH_UNJUDGED for rows in islice(drawn.values(), 1)):
            return Verdict("partly judged", "info", f"No {self._noun} was found where it could be judged.")
        return Verdict("normal", "good", f"No {self._noun} was found in it.")

    def _omissions(
        self, series: str, marks: int, drawn: Mapping[str, Rows], sizes: list[int], channels: int
    ) -> Iterator[str]:
        if (kept := sum(map(len, drawn.values()))) < sum(sizes):
            yield (
                f"Thinned to {kept:,} of {sum(sizes):,} values: the extremes, and the detail around the "
                f"strongest {self._noun}s."
            )
        first = next(iter(drawn.values()))
        if (scored := np.flatnonzero(~np.isnan(first["score"]))).size and scored[0]:
            until = to_datetime(int(first["time"][scored[0]]))
            yield f"Its points before {until:%Y-%m-%d %H:%M:%S} UTC have no score, so they could not alert."
        if len(drawn) < channels:
            yield f"{len(drawn)} of its {channels} channels are drawn, those to blame first."
        if marks < self._counts[series]:
            yield f"{marks:,} of its {self._counts[series]:,} {self._noun}s are marked."


def period(times: Sequence[int]) -> list[Tile]:
    if not times:
        return []
    first, last = (to_datetime(time).date().isoformat() for time in (min(times), max(times)))
    return [Tile("Period", span(max(times) - min(times)), first if first == last else f"{first} to {last}")]


def _channel_ids(
    leading: Iterable[ChannelId], chosen: Mapping[str, tuple[list[str], list[Mark]]]
) -> list[ChannelId]:
    """Those that lead incidents, one of each series, those that events blame most, and then the others."""
    blamed = {
        series: [name for mark in marks for name in mark.channels[:1] if name in names]
        for series, (names, marks) in chosen.items()
    }
    first = ((series, name) for series, (names, _) in chosen.items() for name in (blamed[series] + names)[:1])
    further = ((series, name) for series, names in blamed.items() for name in names)
    others = ((series, name) for series, (names, _) in chosen.items() for name in names)
    return list(islice(dict.fromkeys(chain(leading, first, further, others)), MOST_CHARTS))


def _chart(rows: Rows) -> Chart:
    return chart(rows["time"], {name: rows[name] for name in rows.dtype.names or () if name != "time"})


def _tone(marks: list[Mark]) -> Tone:
    return "critical" if any(mark.severity == "critical" for mark in marks) else "warning"


def _shown(mark: Mark) -> Mark:
    return msgspec.structs.replace(
        mark, series=_short(mark.series), channels=list(map(_short, mark.channels))
    )


def _short(name: str) -> str:
    """Names that differ stay different."""
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{clipped(name, _LONGEST_NAME)} #{blake2b(name.encode(), digest_size=4).hexdigest()}"

"""What a report says: its findings, a verdict on each series, and what it left out."""

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from hashlib import blake2b
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from streamdetect.engine.wording import span
from streamdetect.outputs.page import document, search
from streamdetect.outputs.page.shapes import (
    Chart,
    Mark,
    Overview,
    Table,
    Tile,
    Tone,
    Verdict,
    chart,
    clipped,
    counted,
    lasted,
)
from streamdetect.outputs.reports.incidents import Incidents
from streamdetect.outputs.reports.selection import Points, Selection
from streamdetect.outputs.reports.thinning import Rows
from streamdetect.outputs.terminal import printable
from streamdetect.types.times import to_datetime

MOST_MARKS = 2_000
MOST_NAMED = 10_000  # Series without a chart.
_LONGEST_NAME = 500
_MUCH_UNJUDGED = 0.1


class Tally(NamedTuple):
    """How the command's work went, beside its findings."""

    series: int
    tiles: list[Tile]
    notices: list[str]
    unjudged: Mapping[str, Verdict]  # On series in which nothing could be found.
    absent: Verdict  # On any other id.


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

    def render(self, points: Points, tally: Tally) -> bytes:
        marks, incidents = self._strongest(), self._incidents
        chosen = Selection(points, incidents.strongest() if incidents else (), marks, self._counts)
        # Those that could not be judged come before the normal ones, as they are what is asked about.
        everything = dict.fromkeys(chain(chosen.charts, self._counts, tally.unjudged, chosen.channels))
        named = islice(everything, len(chosen.charts) + MOST_NAMED)
        included = [self._included(series, chosen, tally.unjudged.get(series)) for series in named]
        if unnamed := len(everything) - len(included):
            tally.absent.notes.append(f"Or it is one of {unnamed:,} that this report had no room to name.")
        overview, details = self._overview(marks, chosen, tally), []
        if incidents:
            overview.incidents = incidents.listed()
            overview.tiles.insert(0, incidents.tile())
            details = list(incidents.details(chosen, _short))
        data = {"overview": overview, "series": included, "incidents": details, "absent": tally.absent}
        return document.report(msgspec.json.encode(data | {"patterns": search.PATTERNS}))

    def _overview(self, marks: list[Mark], chosen: Selection, tally: Tally) -> Overview:
        notices, series = list(tally.notices), tally.series
        if chosen.left_out:
            flagged = sum(each not in chosen.charts for each in self._counts)
            notices.append(
                f"Charts of {chosen.left_out:,} series are left out, {flagged:,} of them with {self._noun}s. "
                f"A report holds {len(chosen.charts)}, those with the strongest findings first."
            )
        if self._counts.total() > len(marks):
            notices.append(f"The strongest {len(marks):,} {self._noun}s are shown. Standard output has all.")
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
                *tally.tiles,
            ],
            tables=[Table(title, total, list(map(_shown, marks)), "None was found.")],
            notices=notices,
            featured=next(map(_short, chosen.charts), None),
            nothing="No point was scored, so there is nothing to draw.",
        )

    def _strongest(self) -> list[Mark]:
        """Anomalies come before silences, which all score 1."""
        return heapq.nlargest(
            MOST_MARKS, self._marks.values(), key=lambda m: (m.kind != "no_data", m.score, self._sizes[m.id])
        )

    def _included(self, series: str, chosen: Selection, unjudged: Verdict | None) -> _Included:
        marks, drawn = chosen.marks[series], chosen.charts.get(series, {})
        verdict = self._verdict(series, marks, drawn, unjudged)
        if drawn:
            verdict.notes += self._omissions(series, chosen)
        elif chosen.channels.get(series):
            verdict.notes.append("This report had no room for its chart. Run it on this series alone.")
        charts = [(_short(channel), _chart(rows)) for channel, rows in drawn.items()]
        return _Included(_short(series), verdict, list(map(_shown, marks)), charts)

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

    def _omissions(self, series: str, chosen: Selection) -> Iterator[str]:
        drawn, marks, channels = (
            chosen.charts[series],
            len(chosen.marks[series]),
            len(chosen.channels[series]),
        )
        sizes = [chosen.sizes[series, channel] for channel in drawn]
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

"""The report of `analyze`."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from streamdetect.engine.wording import numbers
from streamdetect.hindsight.results import Analysis, Trace
from streamdetect.outputs.page.reasons import ID_FORM
from streamdetect.outputs.page.shapes import Mark, Tile, Tone, Verdict, clipped, counted, lasted
from streamdetect.outputs.reports.contents import Report, Tally, period
from streamdetect.outputs.reports.selection import ChannelId
from streamdetect.outputs.reports.thinning import Rows
from streamdetect.tadgan.frozen import FARTHEST
from streamdetect.types.recorded import Floats, Interval, Recorded

_LEFT_OUT: dict[str, tuple[str, Tone, str]] = {
    "recorded": ("too short", "info", "too short or too slow to analyse"),
    "admitted": ("not scored", "warning", "left out, as none of the points could be used"),
    "ignored": ("ignored", "muted", "ignored by a rule"),
    "over_limit": ("over the limit", "warning", "left out, past the limit of series.max_per_partition"),
}


def render(
    results: Sequence[Analysis],
    recorded: Sequence[Recorded],
    seen: Mapping[str, str],
    method: str,
    inputs: Sequence[str],
) -> bytes:
    report, traces = Report(f"analyze, {method}", inputs, "interval"), _Traces(results)
    for number, analysis in enumerate(results):
        for interval in analysis.intervals:
            report.note(_mark(f"{number}-{interval.start}-{interval.end}", analysis, interval))
    times = [int(trace.time[end]) for each in results for trace in each.traces for end in (0, -1)]
    tiles = [Tile("Steps scored", f"{sum(traces.sizes.values()):,}", "with hindsight"), *period(times)]
    analysed, stages = (
        {each.series for each in results},
        {**seen, **{each.series: "recorded" for each in recorded}},
    )
    causes = {series: _LEFT_OUT[stage] for series, stage in stages.items() if series not in analysed}
    left_out = {
        series: Verdict(state, tone, f"It was {why}.") for series, (state, tone, why) in causes.items()
    }
    counts = Counter(why for *_, why in causes.values())
    notices = [f"{counted(count, 'series was', 'series were')} {why}." for why, count in counts.items()]
    absent = Verdict("never seen", "muted", "The input has no series with this id.", [ID_FORM])
    if set(seen.values()) - {"admitted"}:
        absent.notes.append("Or it was ignored or past the limit: only so many of those are remembered.")
    return report.render(traces, Tally(len(results), tiles, notices, left_out, absent))


class _Traces:
    def __init__(self, results: Sequence[Analysis]) -> None:
        self._traces = {(each.series, trace.channel): trace for each in results for trace in each.traces}
        self.sizes = {channel: trace.time.size for channel, trace in self._traces.items()}

    def pieces(self, ids: Collection[ChannelId]) -> Iterator[tuple[ChannelId, Rows]]:
        for channel in ids:
            trace = self._traces[channel]
            columns = {"time": trace.time, "value": trace.columns["value"], "score": trace.columns["score"]}
            if "reconstruction" in trace.columns:
                columns["expected"] = _reconstruction(trace)
            yield (
                channel,
                np.rec.fromarrays(columns.values(), [(name, c.dtype) for name, c in columns.items()]),
            )


def _reconstruction(trace: Trace) -> Floats:
    """In the values' own units. Any two steps that were neither imputed nor clipped give the scaling."""
    value, scaled = trace.columns["value"], trace.columns["scaled"]
    true = np.isfinite(value) & (np.abs(scaled) < FARTHEST)
    value, scaled = value[true], scaled[true]
    if not value.size or not np.ptp(scaled):
        return np.full(trace.time.size, np.nan)
    stretch = np.ptp(value) / np.ptp(scaled)
    unscaled: Floats = value.min() + (trace.columns["reconstruction"] - scaled.min()) * stretch
    return unscaled


def _mark(id: str, analysis: Analysis, interval: Interval) -> Mark:
    start, end, score = interval
    strengths = {trace.channel: _strength(trace, interval) for trace in analysis.traces}
    blamed, *others = sorted(analysis.traces, key=lambda trace: -strengths[trace.channel])
    subject = f"{blamed.channel} of {analysis.series}" if blamed.channel else analysis.series
    values = blamed.columns["value"][
        np.searchsorted(blamed.time, start) : np.searchsorted(blamed.time, end, "right")
    ]
    values = values[np.isfinite(values)]
    summary = f"{clipped(subject, 300)} was anomalous"
    if values.size:
        _, least, most = numbers(*map(float, (values.min(), values.min(), values.max())))
        summary += f", at {least}" if least == most else f", with values from {least} to {most}"
    channels = [blamed.channel, *(each.channel for each in others if np.isfinite(strengths[each.channel]))]
    times = start / 1000, end / 1000, end / 1000, lasted(start, end)
    return Mark(
        id, analysis.series, "interval", "warning", *times, score, summary, list(filter(None, channels))
    )


def _strength(trace: Trace, interval: Interval) -> float:
    inside = (
        found.score for found in trace.found if interval.start <= trace.time[found.start] <= interval.end
    )
    return max(inside, default=-np.inf)

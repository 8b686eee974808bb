"""Detected intervals against labelled ones. Counts add up, so that series can be pooled."""

import logging
import math
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from statistics import median
from typing import Any, Self

from streamdetect.types.recorded import Interval, Recorded
from streamdetect.types.times import DAY, SECOND

_log = logging.getLogger(__name__)

_Range = tuple[int, int]  # The end is not included.


@dataclass(frozen=True)
class Counts:
    tp: int = 0
    fp: int = 0
    fn: int = 0
    tn: int = 0

    def __add__(self, other: Self) -> "Counts":
        return Counts(*(ours + theirs for ours, theirs in zip(astuple(self), astuple(other), strict=True)))

    @property
    def precision(self) -> float:
        return _ratio(self.tp, self.tp + self.fp)

    @property
    def recall(self) -> float:
        return _ratio(self.tp, self.tp + self.fn)

    @property
    def f1(self) -> float:
        """Undefined only with no label and no detection: a detector that catches nothing scores 0."""
        return _ratio(2 * self.tp, 2 * self.tp + self.fp + self.fn)

    @property
    def accuracy(self) -> float:
        return _ratio(self.tp + self.tn, sum(astuple(self)))


@dataclass(frozen=True)
class Evaluation:
    weighted: Counts = Counts()  # In microseconds.
    overlap: Counts = Counts()
    delays: list[int] = field(default_factory=list)  # From the start of each label caught to its alert.

    def __add__(self, other: Self) -> "Evaluation":
        counts = self.weighted + other.weighted, self.overlap + other.overlap
        return Evaluation(*counts, self.delays + other.delays)

    def figures(self, live: bool = False) -> dict[str, Any]:
        """An undefined figure is NaN."""
        weighted, overlap, span = self.weighted, self.overlap, sum(astuple(self.weighted))
        rates = ("precision", "recall", "f1")
        figures = {
            "weighted": {name: getattr(weighted, name) for name in ("accuracy", *rates)},
            "overlap": {name: getattr(overlap, name) for name in (*rates, "tp", "fp", "fn")},
            "flagged_share": _ratio(weighted.tp + weighted.fp, span),
        }
        if live:
            figures["time_to_detect_seconds"] = median(self.delays) / SECOND if self.delays else math.nan
            figures["false_alerts_per_day"] = _ratio(overlap.fp * DAY, span)
        return figures


def compare_all(
    recorded: Iterable[Recorded],
    labels: Mapping[str, Sequence[Interval]],
    detected: Mapping[str, Sequence[Interval]],
) -> dict[str, Evaluation]:
    results = {}
    for each in recorded:
        known, found = labels.get(each.series, []), detected.get(each.series, [])
        start, end = each.start, each.end
        if outside := sum(one.end < start or one.start > end for one in (*known, *found)):
            _log.warning(
                "%d intervals of %r lie outside its data, which skews the figures; "
                "check their times, or leave them out",
                outside,
                each.series,
            )
        results[each.series] = compare(known, found, (start, end))
    return results


def compare(
    labels: Sequence[Interval], detected: Sequence[Interval], span: Sequence[int], unit: int = SECOND
) -> Evaluation:
    """`span` is the series' first and last time. An interval lasts until one `unit` after its end."""
    found = sorted(detected)
    delays = []
    for label in labels:
        alert = next((each.start for each in found if each.end >= label.start), math.inf)
        if alert <= label.end:
            delays.append(max(0, int(alert) - label.start))
    return Evaluation(
        weighted_segments(labels, found, span, unit), overlapping_segments(labels, found), delays
    )


def weighted_segments(
    labels: Sequence[Interval], detected: Sequence[Interval], span: Sequence[int] = (), unit: int = 1
) -> Counts:
    """How much time is labelled, detected, both or neither. Intervals outside the span widen it."""
    either = _union([*labels, *detected], unit)
    labelled, flagged, covered = map(_length, (_union(labels, unit), _union(detected, unit), either))
    edges = [*span, *(edge for pair in either for edge in pair)]
    whole = max(edges, default=0) - min(edges, default=0)
    return Counts(labelled + flagged - covered, covered - labelled, covered - flagged, whole - covered)


def overlapping_segments(labels: Sequence[Interval], detected: Sequence[Interval]) -> Counts:
    """Labels that a detection touches, detections that touch no label, and labels that none touches."""
    caught = _touching(labels, _union(detected, 1))
    return Counts(caught, len(detected) - _touching(detected, _union(labels, 1)), len(labels) - caught)


def _union(intervals: Iterable[Interval], unit: int) -> list[_Range]:
    ranges: list[_Range] = []
    for start, end, _ in sorted(intervals):
        if ranges and start <= ranges[-1][1]:
            ranges[-1] = ranges[-1][0], max(ranges[-1][1], end + unit)
        else:
            ranges.append((start, end + unit))
    return ranges


def _touching(intervals: Iterable[Interval], ranges: list[_Range]) -> int:
    count = 0
    for start, end, _ in intervals:
        begun = bisect_left(ranges, (end + 1,))
        count += begun > 0 and ranges[begun - 1][1] > start
    return count


def _length(ranges: list[_Range]) -> int:
    return sum(end - start for start, end in ranges)


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else math.nan

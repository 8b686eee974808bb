"""The report of `detect`. Which series will have events is known only at the end, so scores wait on disk."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import compress, count

import numpy as np

from streamdetect.engine.core import Engine
from streamdetect.outputs.base import Message, Output
from streamdetect.outputs.page import reasons
from streamdetect.outputs.page.shapes import Tile, Verdict, clipped, mark
from streamdetect.outputs.reports.contents import Report, Tally, period
from streamdetect.outputs.reports.incidents import Incidents
from streamdetect.outputs.reports.selection import ChannelId
from streamdetect.outputs.reports.thinning import Rows
from streamdetect.types.errors import StreamdetectError
from streamdetect.types.events import Event
from streamdetect.types.points import CURVES, Scores

_ROW = np.dtype([("time", "i8"), *((name, "f8") for name in CURVES)])
_SPOOLED = np.dtype([("channel", "i4"), ("row", _ROW)])
_ROWS_AT_ONCE = 2**18


class DetectReport(Output):
    def __init__(self, inputs: Sequence[str]) -> None:
        self._incidents = Incidents()
        self._report = Report("detect", inputs, "event", self._incidents)
        self._numbers = defaultdict[ChannelId, int](count().__next__)
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        self.sizes: dict[ChannelId, int] = {}

    def close(self) -> None:
        with suppress(OSError):  # It would flush again what a full disk has refused.
            self._spool.close()

    def write(self, messages: Sequence[Message]) -> None:
        for each in messages:
            if isinstance(each, Event):
                self._report.note(mark(each), each.type == "opened", _size(each))
            else:
                self._incidents.note(each)

    def end_input(self, clock: int) -> None:
        self._report.end_input(clock)
        self._incidents.end_input(clock)

    def keep(self, scores: Scores) -> None:
        spooled = np.empty(len(scores.time), _SPOOLED)
        ids = map(self._numbers.__getitem__, zip(scores.series, scores.channel, strict=True))
        spooled["channel"] = np.fromiter(ids, np.int32, spooled.size)
        for name in ("time", *CURVES):
            spooled["row"][name] = getattr(scores, name)
        try:
            self._spool.write(spooled.data)
            self._spool.flush()
        except OSError as error:
            raise StreamdetectError(
                f"cannot keep the scores for --report in {tempfile.gettempdir()}: {error.strerror}; "
                "set TMPDIR to a folder with room"
            ) from None

    def render(self, engine: Engine, unreadable: Counter[str], interrupted: bool) -> bytes:
        skipped = unreadable + engine.skipped
        notices = ["The run was interrupted. This covers what was scored until then."] * interrupted
        sizes, judged = np.zeros((2, len(self._numbers)), np.int64)
        times = []
        for block in self._blocks():
            sizes += np.bincount(block["channel"], minlength=sizes.size)
            judged[block["channel"][~np.isnan(block["row"]["score"])]] = 1
            times += [int(block["row"]["time"].min()), int(block["row"]["time"].max())]
        self.sizes = {
            channel: size for channel, size in zip(self._numbers, sizes.tolist(), strict=True) if size
        }
        drawn = dict.fromkeys(series for series, _ in self.sizes)
        warm = {series for series, _ in compress(self._numbers, judged)}
        unjudged = {series: _too_short() for series in drawn if series not in warm}
        if unscored := [series for series in engine.inspector.series() if series not in drawn]:
            names = ", ".join(clipped(series, 200) for series in unscored[:3]) + ", …" * (len(unscored) > 3)
            notices.append(f"{len(unscored):,} series had no point that could be scored: {names}")
            unjudged |= {series: _why_unscored(series, engine) for series in unscored}
        causes = ", ".join(f"{number:,} {cause}" for cause, number in skipped.most_common())
        sensitivity = f"at sensitivity {engine.config.detector.sensitivity:g}"
        tiles = [
            Tile("Points scored", f"{engine.points:,}", sensitivity),
            Tile("Skipped", f"{skipped.total():,}", causes or "no point was left out"),
            *period(times),
        ]
        return self._report.render(self, Tally(engine.series_seen, tiles, notices, unjudged, _absent(engine)))

    def pieces(self, ids: Collection[ChannelId]) -> Iterator[tuple[ChannelId, Rows]]:
        wanted = {self._numbers[channel]: channel for channel in ids}
        for block in self._blocks() if wanted else ():
            places = np.flatnonzero(np.isin(block["channel"], list(wanted)))
            places = places[np.argsort(block["channel"][places], kind="stable")]
            numbers, starts = np.unique(block["channel"][places], return_index=True)
            for number, own in zip(numbers.tolist(), np.split(places, starts)[1:], strict=True):
                yield wanted[number], block["row"][own]

    def _blocks(self) -> Iterator[Rows]:
        self._spool.seek(0)
        while block := self._spool.read(_ROWS_AT_ONCE * _SPOOLED.itemsize):
            yield np.frombuffer(block, _SPOOLED, len(block) // _SPOOLED.itemsize)


def _too_short() -> Verdict:
    return Verdict(
        "too short", "info", "It has too few points to get past warm-up, so no anomaly could be found."
    )


def _why_unscored(series: str, engine: Engine) -> Verdict:
    facts = engine.inspector.facts(series, 0)
    assert facts
    skipped = Verdict(
        "not scored", "warning", "None of its points could be scored.", list(reasons.notes(facts))
    )
    return reasons.refusal(facts, engine.config) or skipped


def _absent(engine: Engine) -> Verdict:
    notes = [reasons.ID_FORM]
    for cause, what in (("ignored", "ignored by a rule"), ("series_limit", "past series.max_per_partition")):
        if engine.skipped[cause] >= engine.config.series.max_per_partition:
            notes.append(f"Or it was {what}: only so many of those series are remembered.")
    return Verdict("never seen", "muted", "The input has no series with this id.", notes)


def _size(event: Event) -> float:
    """In widths of the band. Every blatant incident scores 1, so the score alone cannot rank them."""
    if event.value is None or event.expected is None or event.lower is None or event.upper is None:
        return 0.0
    return abs(event.value - event.expected) / max(event.upper - event.lower, 1e-30)

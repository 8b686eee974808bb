"""The feedback that stands, and what it makes of the scorers' verdicts."""

from collections.abc import Callable, Iterator
from functools import cached_property

import msgspec
import numpy as np
from msgspec.structs import replace

from streamdetect.detector import causes
from streamdetect.detector.constants import BAND, STAY
from streamdetect.detector.jit import Records
from streamdetect.detector.rows import NEVER, VERDICT
from streamdetect.engine.feedback.history import History
from streamdetect.engine.feedback.likeness import HOLD_EVERY, LARGER, Fine, Point, Real, reach
from streamdetect.engine.open_events import to_surprise
from streamdetect.engine.series_index import SeriesIndex
from streamdetect.types.answers import Deviation, Feedback
from streamdetect.types.events import EventKind

FINE, REAL = -1, 1  # What a row is like; 0 for neither.
_CHANNEL = np.dtype([("up", "f8"), ("down", "f8"), ("fine", "?"), ("real", "?")])


class ClosedNoData(msgspec.Struct, gc=False):
    """A pause that goes on although its event was closed."""

    newest: int
    events: int = 0  # So far, so that the next has an id of its own.
    until: int = -NEVER  # None opens before.


class Standing(msgspec.Struct, dict=True):
    given: dict[str, Feedback] = {}  # By id, without their deviations.
    by_series: dict[str, dict[str, Feedback]] = {}  # And then by id, each with that series' deviations.
    scheduled: dict[str, list[Feedback]] = {}  # By series: what holds only after a point that is yet to come.
    history: History = msgspec.field(default_factory=History)
    fine: dict[tuple[str, str], Fine] = {}  # By series and channel, as is the next.
    real: dict[tuple[str, str], Real] = {}
    closed: dict[str, ClosedNoData] = {}

    def __post_init__(self) -> None:
        self._table: tuple[int, Records] | None = None

    def put(self, series: str, feedback: Feedback) -> None:
        """`feedback` has this series' deviations only."""
        self._table = None
        vars(self).pop("real_pauses", None)
        own = self.by_series.setdefault(series, {})
        # Copies, as `Fine` completes those that go on.
        own[feedback.id] = replace(feedback, deviations=[replace(each) for each in feedback.deviations])
        self.given[feedback.id] = replace(feedback, deviations=[])
        if feedback.verdict == "undo":
            del own[feedback.id], self.given[feedback.id]
        if not own:
            del self.by_series[series]
        for channel in {each.channel for each in feedback.deviations}:
            for verdict, states in (("fine", self.fine), ("real", self.real)):
                if not self.called(verdict, series, "anomaly", channel):
                    states.pop((series, channel), None)

    def forget(self, series: str) -> None:
        """What was said of it stands, in case it comes back."""
        self.history.events.pop(series, None)
        self.closed.pop(series, None)

    def called(self, verdict: str, series: str, kind: EventKind, channel: str = "") -> list[Deviation]:
        return [
            each
            for feedback in self.by_series.get(series, {}).values()
            if feedback.verdict == verdict
            for each in feedback.deviations
            if each.kind == kind and (each.channel == channel or kind == "no_data")
        ]

    @cached_property
    def real_pauses(self) -> dict[str, list[Deviation]]:
        return {series: own for series in self.by_series if (own := self.called("real", series, "no_data"))}

    def closed_pause(self, series: str, newest: int) -> ClosedNoData:
        closed = self.closed.get(series)
        return closed if closed and closed.newest == newest else ClosedNoData(newest)

    def no_data_due(self, series: str, newest: int, heard: int, timeout: int) -> int:
        lengths = (int(LARGER * each.lasted) for each in self.called("fine", series, "no_data"))
        return max(heard + max([timeout, *lengths]), self.closed_pause(series, newest).until)

    def score(
        self,
        index: SeriesIndex,
        thresholds: Records,
        rows: Records,
        score: Callable[[Records], tuple[Records, Records]],
    ) -> tuple[Records, Records, Records]:
        """The verdicts and authors that `score` gives, as feedback changes them, and each row's like."""
        own, likes = self._channels(index)[rows["channel"]], np.zeros(rows.size, np.int8)
        if not own["real"].any():
            verdicts, authors = score(rows)
        else:
            verdicts, authors = np.zeros(rows.size, VERDICT), np.zeros(rows.size, np.int8)
            for piece in _pieces(rows, own["real"]):
                watched = piece[own["real"][piece]]
                for channel in np.unique(rows["channel"][watched]).tolist():
                    source = index.source_of[channel]
                    if self.real.setdefault((source.series, source.channel), Real()).holds:
                        rows["hold"][watched[rows["channel"][watched] == channel]] = True
                verdicts[piece], authors[piece] = score(rows[piece])
                self._find_real(index, thresholds, rows, verdicts, watched, likes)
        if (excusable := own["fine"] & (likes != REAL)).any():
            off = verdicts["away"] | (verdicts["surprise"] > STAY * thresholds)
            size = rows["value"] - verdicts["expected"]
            likes[excusable & ~off & (size <= own["up"]) & (-size <= own["down"])] = FINE
            self._hide_fine(index, thresholds, rows, verdicts, np.flatnonzero(excusable & off), likes)
        return verdicts, authors, likes

    def _hide_fine(
        self,
        index: SeriesIndex,
        thresholds: Records,
        rows: Records,
        verdicts: Records,
        places: Records,
        likes: Records,
    ) -> None:
        for place, point, key, deviations in self._points("fine", index, thresholds, rows, verdicts, places):
            surprise, verdict = self.fine.setdefault(key, Fine()).surprise(point, deviations), verdicts[place]
            if surprise is None:
                _hide(verdicts, likes, place)
            elif surprise > point.surprise:
                verdict["surprise"] = surprise * thresholds[place]
                causes.put_first(verdict["why"], causes.BEYOND_FINE, 1.0)

    def _find_real(
        self,
        index: SeriesIndex,
        thresholds: Records,
        rows: Records,
        verdicts: Records,
        places: Records,
        likes: Records,
    ) -> None:
        looks = set(places[rows["age"][places] % HOLD_EVERY == HOLD_EVERY - 1].tolist())
        for place, point, key, deviations in self._points("real", index, thresholds, rows, verdicts, places):
            real = self.real[key]
            if found := real.find(point, deviations):
                (deviation, usual), verdict, likes[place] = found, verdicts[place], REAL
                least = max(to_surprise(deviation.score), LARGER * thresholds[place])
                verdict["surprise"] = max(verdict["surprise"], least)
                verdict["side"] = 0 if usual is None else np.sign(point.value - usual)
                causes.put_first(verdict["why"], causes.CALLED_REAL, 1.0)
                verdict["away"], verdict["adopted"], verdict["adds"] = True, False, False
                if usual is not None and (usual != point.expected or point.is_inside):
                    width = min(BAND * real.spread, abs(point.value - usual) / 2)
                    verdict["expected"] = usual
                    verdict["lower"], verdict["upper"] = usual - width, usual + width
            elif real.learned:  # The values are back, which must not be news to anyone but the model.
                _hide(verdicts, likes, place)
            if place in looks:
                real.holds = real.is_running(point)

    def _points(
        self,
        verdict: str,
        index: SeriesIndex,
        thresholds: Records,
        rows: Records,
        verdicts: Records,
        places: Records,
    ) -> Iterator[tuple[int, Point, tuple[str, str], list[Deviation]]]:
        places = places[np.isfinite(verdicts["surprise"][places] + verdicts["expected"][places])]
        own, seen = rows[places], verdicts[places]
        seen["surprise"] /= thresholds[places]
        columns = [
            own["time"] - own["skew"],
            own["step"],
            own["value"],
            *(seen[name] for name in Point._fields[3:]),
        ]
        known = {}
        for channel in np.unique(own["channel"]).tolist():
            series, name = index.source_of[channel].series, index.source_of[channel].channel
            known[channel] = (series, name), self.called(verdict, series, "anomaly", name)
        points = map(Point, *(column.tolist() for column in columns))
        for place, channel, point in zip(places.tolist(), own["channel"].tolist(), points, strict=True):
            yield place, point, *known[channel]

    def _channels(self, index: SeriesIndex) -> Records:
        """For each channel, which feedback it has, and the distances that are fine."""
        version = index.version + len(index.source_of) * (1 << 40)
        if not self._table or self._table[0] != version:
            table = np.zeros(index.channels.records.size, _CHANNEL)
            for series in self.by_series.keys() & index.slot_of.keys():
                for channel in index.channels_of[index.slot_of[series]]:
                    name = index.source_of[channel].channel
                    fine, real = (self.called(each, series, "anomaly", name) for each in ("fine", "real"))
                    up, down = (LARGER * max((reach(d, side) for d in fine), default=0) for side in (1, -1))
                    table[channel] = up, down, bool(fine), bool(real)
            self._table = version, table
        return self._table[1]


def _hide(verdicts: Records, likes: Records, place: int) -> None:
    verdict = verdicts[place]
    verdict["surprise"], verdict["time_left"], likes[place] = 0.0, 0.0, FINE
    verdict["away"] = verdict["outage"] = verdict["adopted"] = False


def _pieces(rows: Records, watched: Records) -> Iterator[Records]:
    """Places of rows, cut after each point at which a watched channel is looked at, whatever the batch."""
    points = np.cumsum(rows["first"]) - 1
    looks = np.bincount(points, watched & (rows["age"] % HOLD_EVERY == HOLD_EVERY - 1)) > 0
    before: Records = (np.cumsum(looks) - looks)[points]
    before -= before[np.searchsorted(rows["series"], rows["series"])]
    order = np.argsort(before, kind="stable")
    yield from np.split(order, np.flatnonzero(np.diff(before[order])) + 1)

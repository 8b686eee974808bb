"""Points in, events out: the daemon's engine, without Kafka."""

import logging
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from operator import attrgetter
from pathlib import Path
from typing import Any, Self, TypeAlias, get_args

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from streamdetect.config import Config
from streamdetect.disk import write_whole
from streamdetect.engine.core import Engine
from streamdetect.engine.one_point import QUIET
from streamdetect.engine.point_by_point import REFUSED, PointByPoint
from streamdetect.engine.windows import new_silence
from streamdetect.incidents.local import LocalStage, identify
from streamdetect.inputs.formats.times import NO_TIME
from streamdetect.inputs.tables.frames import COLUMN_KEYS, cells
from streamdetect.inputs.tables.frames.arrays import Points, check_channel_count, checked_labels, read_arrays
from streamdetect.library import state
from streamdetect.library.results import in_time_order
from streamdetect.types.answers import Feedback, Silence, Verdict
from streamdetect.types.errors import UsageError
from streamdetect.types.events import Event
from streamdetect.types.incidents import Incident
from streamdetect.types.points import Batch, Scores
from streamdetect.types.times import EARLIEST, to_datetime, to_micros

_log = logging.getLogger(__name__)

Timestamp: TypeAlias = datetime | date | np.datetime64 | str | float | np.number[Any] | None
Value: TypeAlias = float | np.number[Any] | None

_ROWS_AT_ONCE = 1 << 17
_MOST_REMEMBERED = 1 << 17
_LOST = {
    "no_timestamp": "it has no timestamp",
    "late": "it is older than its series' newest point; pass each series in time order",
    "stray_time": "it is far later than the point before it",
    "series_limit": "there are too many series; raise max_per_partition",
}


class Detector:
    """Watches any number of series, and gives the events that `streamdetect detect` gives on their points.

    `config` is the path of a config file. Keywords overrule it: `rules`, and the keys of its sections
    `detector` and `series`, such as `sensitivity=0.7`. With `keep_scores`, see `take_scores`, and with
    `keep_incidents`, `take_incidents`.
    A detector must not be used by two threads at once.
    """

    def __init__(
        self,
        config: Path | str | None = None,
        *,
        keep_scores: bool = False,
        keep_incidents: bool = False,
        **settings: Any,
    ) -> None:
        self._lone: PointByPoint | None = None
        self._engine = Engine(state.configure(config, settings))
        self._stage = LocalStage(self._engine) if keep_incidents else None
        self._replaced: list[Event] = []  # Closings that go out with the next events.
        self._checked: int | None = None  # For silence, through this time.
        self._scores: list[Scores] | None = [] if keep_scores else None
        self._blanks: dict[tuple[object, ...], Batch] = {}
        self._frames: Any = None
        self._timeless = 0
        self._unwarned = dict(_LOST)

    def update(
        self,
        series: str,
        timestamp: Timestamp,
        value: Value | Mapping[str, Value],
        labels: Mapping[str, object] | None = None,
    ) -> list[Event]:
        """Score one point. A dict of values, or a row of a DataFrame, is a point with several channels."""
        time = cells.time_of(timestamp)
        if type(value) is not float and value is not None and hasattr(value, "items"):
            channels = dict(value.items())
            numbers = list(map(cells.number_of, channels.values()))
            batch = self._blank(series, labels, tuple(channels))
        else:
            batch, numbers = self._blank(series, labels, ("",)), [cells.number_of(value)]
        if time == NO_TIME:
            return self._take(Points(batch[:0], 1))
        lone = self._lone = self._lone or self._engine.point_by_point(self._scores)
        status = lone.step(batch.sources, time, numbers)
        if status == QUIET and not self._replaced:
            return []
        if status == REFUSED:
            batch.time[:], batch.value[:], before = time, numbers, self._engine.points
            events = self._step(batch)
        else:
            before, events = None, self._swept(lone.settle(status))
        if before in (None, self._engine.points):
            self._warn_of_losses()
        return events

    def update_many(
        self,
        series: str | ArrayLike,
        timestamps: Any,
        values: Any,
        labels: Mapping[str, object] | None = None,
    ) -> list[Event]:
        """Score arrays of points, in time order. A dict of arrays or a 2-D array holds several channels.

        `series` and each label are one text for all points, or an array with one for each.
        """
        return self._take(read_arrays(series, timestamps, values, labels))

    def update_frame(self, data: Any, series: str | None = None, **columns: Any) -> list[Event]:
        """Score a DataFrame, a pandas Series or a dict of arrays, as `detect` scores a table.

        `series` names the series where the data does not. Keywords are those keys of the config's `files`
        section that concern columns: `time_column`, `labels`, `ignore`, `number_columns`, `date_order`
        and `decimal`.
        """
        from streamdetect.inputs.tables.frames.tables import FrameReader  # It brings in DuckDB.

        self._frames = self._frames or FrameReader()
        keywords = self.config.files.model_dump(include=set(COLUMN_KEYS)) | columns
        return self._take(self._frames.read(data, keywords, series))

    def check_silence(self, now: Timestamp = None) -> list[Event]:
        """Report the series that have been silent for too long by `now`, which is the present by default.

        Under a rule with `gaps_as_zero`, this also scores the zeros up to then.
        """
        time = cells.time_of(now)
        self._checked = cells.time_of(datetime.now(UTC)) if time == NO_TIME else time
        events, self._replaced = self._replaced + self._engine.sweep(self._checked, self._scores), []
        return events

    def feedback(self, target: Event | Incident | str, verdict: Verdict) -> list[Event]:
        """Say that an event or an incident was "fine" or "real", or "undo" that. Gives closings.

        `target` is one of its messages, or its id.
        """
        if verdict not in get_args(Verdict):
            raise UsageError(f'the verdict is "fine", "real" or "undo", not {verdict!r}')
        told = [target] if isinstance(target, Event) else []
        id = target if isinstance(target, str) else target.id
        return self._engine.feedback(identify(Feedback(id, verdict), self._engine, self._stage, told))[0]

    def silence(
        self, matcher: str, duration: timedelta | str, start: Timestamp = None, comment: str = ""
    ) -> Silence:
        """Mute the points of these series that are dated within `duration`, such as "2h", from `start`.

        By default that is just after the newest point, or the present if there has been none.
        """
        time = self._present() if start is None else cells.time_of(start)
        silence = new_silence(matcher, to_datetime(time), duration, comment)
        self._engine.silence(silence)
        return silence

    def end_silence(self, silence: Silence | str) -> None:
        """End a silence, given as it is or by its id, just after the newest point."""
        id = silence if isinstance(silence, str) else silence.id
        if not (found := next((each for each in self._engine.inspector.silences() if each.id == id), None)):
            raise UsageError(f"there is no silence {id!r}; pass what `silence` returned")
        self._engine.silence(replace(found, end=min(found.end, to_datetime(self._present()))))

    def take_incidents(self) -> list[Incident]:
        """The messages on incidents since the last call. Call it once all series have had their points."""
        self._replaced += self._incident_stage().catch_up(self._checked)
        return self._incident_stage().take_incidents()

    def take_scores(self) -> Scores:
        """How each point since the last call was seen, in time order."""
        if self._scores is None:
            raise UsageError("this detector keeps no scores; make it with keep_scores=True")
        self._flush()
        taken = in_time_order(Scores.join(self._scores))
        self._scores.clear()
        return taken

    @property
    def config(self) -> Config:
        return self._engine.config

    @property
    def open_events(self) -> list[Event]:
        """The latest message of each event that has not closed."""
        return self._engine.open_events()

    @property
    def open_incidents(self) -> list[Incident]:
        """The latest message of each incident that had not closed at the last `take_incidents`."""
        return self._incident_stage().correlator.open_incidents()

    @property
    def warming_up(self) -> list[str]:
        """The series that have had too few points to alert."""
        return self._engine.unwarmed()

    @property
    def skipped(self) -> Counter[str]:
        """The values that were not scored, by cause."""
        return self._engine.skipped + Counter(no_timestamp=self._timeless)

    def reconfigure(self, config: Path | str | None = None, **settings: Any) -> list[Event]:
        """Change settings, and keep what has been learned. Gives closings of events that cannot go on."""
        times = (max(to_micros(e.time), self._engine.newest(e.series) or EARLIEST) for e in self.open_events)
        new = state.configure(config or self.config, settings)
        events, self._lone = self._engine.reconfigure(new, max(times, default=EARLIEST)), None
        return events

    def save(self, path: Path | str) -> None:
        """Write the settings and all that has been learned. A crash leaves the old file or the new one."""
        write_whole(path, state.encode(self._engine, self._stage))

    @classmethod
    def load(cls, path: Path | str, *, keep_scores: bool = False, keep_incidents: bool = False) -> Self:
        """The file holds no pickle, so loading it runs no code."""
        detector = cls(keep_scores=keep_scores)
        detector._engine, detector._stage = state.decode(state.read(path), keep_incidents)
        return detector

    def __getstate__(self) -> dict[str, Any]:
        """For `copy.deepcopy` and for worker processes."""
        return vars(self) | {
            "_unflushed": state.encode(self._engine, self._stage),
            "_lone": None,
            "_stage": bool(self._stage),
            "_blanks": {},
        }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved)
        self._engine, self._stage = state.decode(saved["_unflushed"], saved["_stage"])

    def _present(self) -> int:
        newest = self._engine.newest_of_all()
        return max(filter(None, [newest, self._checked]), default=cells.time_of(datetime.now(UTC))) + 1

    @property
    def _engine(self) -> Engine:
        self._flush()
        return self._unflushed

    @_engine.setter
    def _engine(self, engine: Engine) -> None:
        self._unflushed, self._lone = engine, None

    def _flush(self) -> None:
        if self._lone:
            self._lone.flush()

    def _incident_stage(self) -> LocalStage:
        self._flush()
        if not self._stage:
            raise UsageError("this detector keeps no incidents; make or load it with keep_incidents=True")
        return self._stage

    def _blank(self, series: str, labels: Mapping[str, object] | None, channels: tuple[str, ...]) -> Batch:
        """A batch for one point of this series. Making it costs more than scoring it, so it is kept."""
        try:
            return self._blanks[(series, channels, *labels.items()) if labels else (series, channels)]
        except (KeyError, TypeError, AttributeError, ValueError):
            pass
        labels = checked_labels(labels)
        if not (np.isscalar(series) or series is None):
            raise UsageError(
                f"`series` is a name, not a {type(series).__name__}; for many points use update_many"
            )
        check_channel_count(len(channels))
        sources, index = (
            [cells.source_of(series, labels, name) for name in channels],
            np.arange(len(channels)),
        )
        batch = Batch(sources, index, index.copy(), np.empty(index.size), index == 0)
        # Only text makes a sound key: 1 and True are equal in Python.
        if all(isinstance(part, str) for part in (series, *channels, *labels, *labels.values())):
            if len(self._blanks) >= _MOST_REMEMBERED:
                self._blanks.clear()
            self._blanks[series, channels, *labels.items()] = batch
        return batch

    def _take(self, points: Points) -> list[Event]:
        batch, events = points.batch, []
        self._timeless += points.timeless
        starts = np.flatnonzero(batch.first)
        cuts = starts[np.diff(starts // _ROWS_AT_ONCE, prepend=-1) > 0].tolist()
        for start, end in pairwise([*cuts, len(batch)]):
            events += self._step(batch[start:end])
        self._warn_of_losses()
        return events

    def _step(self, batch: Batch) -> list[Event]:
        if self._scores is None:
            events = self._engine.step(batch)
        else:
            events, scores = self._engine.score(batch)
            self._scores.append(scores)
        return self._swept(events)

    def _swept(self, events: list[Event]) -> list[Event]:
        events += self._engine.sweep()
        if self._replaced:
            events, self._replaced = self._replaced + events, []
        return sorted(events, key=attrgetter("time")) if events else events

    def _warn_of_losses(self) -> None:
        for cause in sorted(self._unwarned.keys() & self.skipped.keys()):
            _log.warning(
                "Skipped a point: %s. Further ones are only counted, in `skipped`", self._unwarned.pop(cause)
            )

"""The forest as one of river's anomaly detectors."""

from collections.abc import Hashable, Mapping
from datetime import timedelta
from typing import Any

import numpy as np
from river import base

from streamdetect.config.detector import DetectorConfig, ForestConfig
from streamdetect.config.rules import Aggregate
from streamdetect.config.sources import checked
from streamdetect.detector import scoring
from streamdetect.detector.forest_scorer import ForestScorer
from streamdetect.detector.jit import Records
from streamdetect.detector.rows import ROW, VERDICT
from streamdetect.engine.open_events import to_score
from streamdetect.engine.preprocessing.extremes import PLAIN
from streamdetect.inputs.tables.frames.arrays import check_channel_count
from streamdetect.inputs.tables.frames.cells import number_of
from streamdetect.types.errors import UsageError
from streamdetect.types.times import span_micros

_DEFAULT = ForestConfig()
_FILLED = ["time", "decided", "local", "step", "value", "age", "name_hash", "channel", "first"]


class RiverForest(base.AnomalyDetector):
    """streamdetect's sliding-window isolation forest, for points that come evenly and in order.

    Each feature is a channel with its own model, and needs no scaling. The score is that of the most unusual
    channel, from 0 to 1, with 0.5 at its own threshold. It is 0 while `warming_up`, as river needs a number.

    `interval` is the distance between points, by which daily and weekly patterns are learned. The other
    parameters are those of `detector.forest` in the config.

    >>> model = RiverForest()
    >>> for step in range(500):
    ...     model.learn_one({"load": step % 10})
    >>> model.score_one({"load": 0}) < 0.5 < model.score_one({"load": 50})
    True
    """

    def __init__(
        self,
        interval: str | timedelta = "1m",
        window_size: int = _DEFAULT.window_size,
        n_trees: int = _DEFAULT.n_trees,
        max_depth: int = _DEFAULT.max_depth,
        sample_frac: float = _DEFAULT.sample_frac,
        refit_every: int = _DEFAULT.refit_every,
    ) -> None:
        self.interval, self.window_size, self.n_trees = interval, window_size, n_trees
        self.max_depth, self.sample_frac, self.refit_every = max_depth, sample_frac, refit_every
        self._step = span_micros(checked(Aggregate, {"interval": interval}).interval or timedelta(0))
        forest = checked(ForestConfig, {name: getattr(self, name) for name in ForestConfig.model_fields})
        self._channels = _Channels(DetectorConfig(forest=forest))
        self._numbers: dict[Hashable, int] = {}
        self._ages: list[int] = []
        self._time = 0
        self._warm = False

    @property
    def warming_up(self) -> bool:
        return not self._warm

    def score_one(self, x: Mapping[Any, Any]) -> float:
        """As if `x` were the next point. Features that have not been learned yet do not count."""
        most = self._channels.judge(self._read(x), self._ages, self._time, self._step, learn=False)
        return float(to_score(most)) if most > 0 else 0.0

    def learn_one(self, x: Mapping[Any, Any]) -> None:
        x = dict(x)  # It may be a row of a DataFrame.
        if new := [feature for feature in x if feature not in self._numbers]:
            self._enrol(x, new)
        values = self._read(x)
        self._warm |= self._channels.judge(values, self._ages, self._time, self._step, learn=True) >= 0
        for channel, _ in values:
            self._ages[channel] += 1
        self._time += self._step

    def _enrol(self, x: Mapping[Any, Any], new: list[Hashable]) -> None:
        check_channel_count(len(self._numbers) + len(new))
        for feature in x:  # A point that is refused leaves no channel behind.
            _number(x, feature)
        for feature in sorted(new, key=repr):  # The order within a dict must not matter.
            self._numbers[feature] = len(self._ages)
            self._ages.append(0)
        self._channels.widen(len(self._ages))

    def _read(self, x: Mapping[Any, Any]) -> list[tuple[int, float]]:
        return [
            (channel, value)
            for feature, channel in self._numbers.items()
            if abs(value := _number(x, feature)) < PLAIN
        ]


def _number(x: Mapping[Any, Any], feature: Hashable) -> float:
    try:
        return number_of(x.get(feature))
    except UsageError as error:
        raise UsageError(f"the feature {feature!r}: {error}; leave it out with compose.Discard") from None


class _Channels(ForestScorer):
    """One series' forests, a point at a time. A channel's slot is its number."""

    def __init__(self, config: DetectorConfig) -> None:
        super().__init__(config)
        self.widen(0)

    def widen(self, count: int) -> None:
        self._bytes: list[tuple[Records, Records]] = []  # The tables may move.
        for channel in range(count):
            self._give_model(channel)
        self._rows, self._verdicts = np.zeros(count, ROW), np.zeros(count, VERDICT)
        self._rows["usual"] = self._rows["limit"] = np.nan
        self._cells = self._rows[_FILLED]  # A view.
        self._slot_of_row = np.zeros(count, np.int64)
        self._tables = self._models.records, self._forests
        self._trial = tuple(np.zeros_like(table) for table in self._tables)
        self._bytes = [
            (a.view(np.uint8), b.view(np.uint8)) for a, b in zip(self._tables, self._trial, strict=True)
        ]
        self._verdict_bytes, self._surprises = self._verdicts.view(np.uint8), self._verdicts["surprise"]

    def judge(
        self, values: list[tuple[int, float]], ages: list[int], time: int, step: int, learn: bool
    ) -> float:
        """The highest surprise, or -1 for none. The kernel always learns, so it may be given copies."""
        rows, count = self._rows, len(values)
        for i, (channel, value) in enumerate(values):
            self._cells[i] = (time, time, time, step, value, ages[channel], channel + 1, channel, not i)
            self._slot_of_row[i] = channel  # Anew each time, as the kernel writes to it.
        for table, trial in () if learn else self._bytes:
            trial[:] = table
        self._verdict_bytes.fill(0)
        models, forests = self._tables if learn else self._trial
        rows = rows if count == rows.size else rows[:count]
        scoring.score(rows, self._slot_of_row, models, forests, self._shared, self._verdicts, self._evidence)
        return float(max([-1.0, *self._surprises.tolist()[:count]]))  # NaN is never the greater.

    def __getstate__(self) -> tuple[DetectorConfig, int, dict[str, bytes]]:
        return self._config, self._rows.size, self.save(range(self._rows.size))

    def __setstate__(self, state: tuple[DetectorConfig, int, dict[str, bytes]]) -> None:
        config, count, saved = state
        super().__init__(config)
        self.widen(count)
        if count:
            self.load(range(count), saved, config)

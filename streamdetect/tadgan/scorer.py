"""The frozen TadGAN on a stream: how badly it rebuilds the newer half of each channel's newest window."""

import logging
from collections.abc import Callable, Mapping, Sequence
from math import fsum, inf, nan
from statistics import median, multimode
from typing import NamedTuple

import msgspec
import numpy as np

from streamdetect.config.detector import DetectorConfig
from streamdetect.detector.jit import Records
from streamdetect.detector.rows import VERDICT
from streamdetect.tadgan.frozen import FARTHEST, FrozenModel, Profile
from streamdetect.types.points import Source
from streamdetect.types.recorded import Floats

_log = logging.getLogger(__name__)

_MOST_WARNINGS = 10
_LONGEST_GAP = 3  # Empty buckets that a straight line may bridge; after more, the window starts anew.
# Errors are in units of the channel's threshold. Fit and misfit always go by the one from training.
_USUAL = 0.7  # About one training window in a hundred is above it. Up to here, the surprise is 0.
_CALM = 0.8  # Below it, a window fits the model.
_PATIENCE = 5  # Windows of misfit after which it is the model that is out of date.
_MEMORY = 50  # Windows for which the peak of a misfit is remembered.
_ABOVE_PEAK = 1.4  # How far an error must exceed a peak that the channel has reached twice.
_ROWS_AT_ONCE = 1024  # With more, their objects live long enough to cost full garbage collections.
_ADDING = ("sum", "count")  # An empty bucket is 0, and so no gap.

_REDUCE: dict[str, Callable[[list[float]], float]] = {
    "mean": lambda values: fsum(value / len(values) for value in values),
    "median": median,
    "mode": lambda values: min(multimode(values)),
    "min": min,
    "max": max,
    "sum": sum,
    "count": len,
}


class _Opinion(NamedTuple):
    error: float = nan
    residual: float = nan  # Of the newest bucket. Unlike its expected value, it holds until the next window.
    margin: float = nan
    away: bool = False


class _ChannelState(msgspec.Struct, array_like=True):
    anchor: int  # The start of bucket 0.
    closed: int = -1  # The newest bucket in `window`.
    filling: int = 0
    pending: list[float] = []
    window: list[float] = []
    due: int = 0  # The next bucket whose window is scored.
    profile: int | None = None
    # The model's outputs change only what follows, so that a whole batch's windows can be cut first.
    trusted: bool = False
    calm: int = 0  # Buckets for which the windows have fitted, or have not.
    misfit: int = 0
    opinion: _Opinion = _Opinion()
    model: bytes = b""  # The checksum of the one that all this holds for.
    peak: float = 0.0  # The highest error of the present misfit; infinite for one that must not be learned.
    peaks: list[tuple[float, int]] = []  # Those of earlier ones, each with the `clock` that forgets it.
    clock: int = 0  # Buckets whose windows were weighed.


class _Job(NamedTuple):
    window: list[float]
    profile: Profile
    points: int  # Those that add up to the newest bucket's value.


def live_errors(windows: Floats, rebuilt: Records) -> Floats:
    """The root mean square over each window's newer half. Training sets its thresholds on the same."""
    errors: Floats = np.sqrt(np.square(windows - rebuilt)[:, windows.shape[1] // 2 :].mean(axis=1))
    return errors


def is_too_slow(step: int, interval: int, aggregate: str) -> bool:
    """Points this far apart leave gaps that cannot be bridged."""
    return aggregate not in _ADDING and step > (_LONGEST_GAP + 1.5) * interval


class TadganScorer:
    name = "tadgan"

    def __init__(
        self,
        models: Sequence[FrozenModel | None],
        stride: int,
        source_of: Mapping[int, Source],
        rules_of: Callable[[Records], Records],
    ) -> None:
        """`models` has each rule's model, and `rules_of` gives each row's rule, which must have one."""
        distinct = [*dict.fromkeys(filter(None, models))]
        self._states: dict[int, _ChannelState] = {}
        self._scorers = [_ModelScorer(model, stride, source_of, self._states) for model in distinct]
        self._places = np.array([distinct.index(model) if model else -1 for model in models])
        self._rules_of = rules_of
        self.warm_up = max(model.card.window for model in distinct) * 3 // 2

    def score(self, rows: Records) -> Records:
        verdicts, places = np.zeros(rows.size, VERDICT), self._places[self._rules_of(rows)]
        for place in np.unique(places).tolist():
            own = np.flatnonzero(places == place)
            for some in np.split(own, range(_ROWS_AT_ONCE, own.size, _ROWS_AT_ONCE)):
                verdicts[some] = self._scorers[place].score(rows[some])
        return verdicts

    def forget(self, channel: int) -> None:
        self._states.pop(channel, None)

    def save(self, channels: Sequence[int]) -> dict[str, bytes]:
        return {"channels": msgspec.msgpack.encode([self._states.get(channel) for channel in channels])}

    def load(
        self, channels: Sequence[int], saved: Mapping[str, bytes], written_under: DetectorConfig
    ) -> None:
        states = msgspec.msgpack.decode(saved["channels"], type=list[_ChannelState | None])
        for channel, state in zip(channels, states, strict=True):
            if state:
                self._states[channel] = state
                if "model" in saved:  # Release 0.1 had one model, and kept an expected value as `residual`.
                    state.model, state.opinion = saved["model"], state.opinion._replace(residual=0.0)


class _ModelScorer:
    def __init__(
        self,
        model: FrozenModel,
        stride: int,
        source_of: Mapping[int, Source],
        states: dict[int, _ChannelState],
    ) -> None:
        self._model, self._card, self._stride, self._source_of = model, model.card, stride, source_of
        self._adds_up, self._states = model.card.aggregate in _ADDING, states
        self._warned: set[str] = set()

    def score(self, rows: Records) -> Records:
        card, checksum = self._card, self._model.checksum
        seen: list[tuple[_ChannelState, _Job | None]] = []
        for channel, age, time, step, value in rows[["channel", "age", "time", "step", "value"]].tolist():
            state = self._states.get(channel)
            if not (age and state and state.model == checksum):
                state = self._states[channel] = _ChannelState(time, model=checksum)
            points = self._add(state, time, step, value)
            if (
                len(state.window) == 1
                and age >= card.window
                and is_too_slow(step, card.interval, card.aggregate)
            ):
                self._warn(channel, "its points are too far apart for the model's interval")
            seen.append((state, self._job(channel, state, points) if points else None))
        fresh = iter(self._infer([job for _, job in seen if job and job.window]))
        opinions, verdicts = [], np.zeros(rows.size, VERDICT)
        for row, (state, job) in enumerate(seen):
            if job and job.window:
                verdicts["adopted"][row] = self._weigh(state, next(fresh), rows["hold"][row])
                if not state.trusted and state.misfit > self._card.window:
                    self._warn(int(rows["channel"][row]))
            elif job:
                state.opinion = _Opinion()
            opinions.append(state.opinion)
        error, residual, margin, away = np.array(opinions).reshape(-1, 4).T
        # As with the forest, usual points must have none, or each would be evidence for an incident.
        verdicts["surprise"] = np.clip((error - _USUAL) / (1 - _USUAL), 0, error)
        expected = rows["value"] - residual
        verdicts["expected"], verdicts["away"] = expected, away > 0
        verdicts["lower"], verdicts["upper"] = expected - margin, expected + margin
        verdicts["side"] = 1 * (rows["value"] > verdicts["upper"]) - (rows["value"] < verdicts["lower"])
        return verdicts

    def _add(self, state: _ChannelState, time: int, step: int, value: float) -> int:
        """Put a value in its bucket. Gives the size of the bucket that this has closed, if any."""
        interval, points = self._card.interval, 0
        offset = time - state.anchor + min(step, interval) // 2  # So that jitter crosses no bucket's edge.
        bucket = offset // interval
        if state.pending and bucket > state.filling:
            points = self._close(state)
        if bucket > state.closed:
            state.filling = bucket
            state.pending.append(value)
            if (offset + step) // interval > bucket:  # No further point is due in it.
                points = self._close(state)
        return points

    def _close(self, state: _ChannelState) -> int:
        window, points, gap = state.window, len(state.pending), state.filling - state.closed - 1
        value = float(_REDUCE[self._card.aggregate](state.pending))
        if self._adds_up and gap < self._card.window:
            window += [0.0] * gap
        elif gap > _LONGEST_GAP:
            window.clear()
        elif gap and window:
            window += np.linspace(window[-1], value, gap + 2)[1:-1].tolist()
        window.append(value)
        del window[: -self._card.window]
        state.closed, state.pending = state.filling, []
        return points

    def _job(self, channel: int, state: _ChannelState, points: int) -> _Job | None:
        """None keeps the last opinion, and a job with no window withdraws it."""
        profiles = self._card.profiles
        if len(state.window) < self._card.window:
            return _Job([], profiles[0], 0)
        if state.closed < state.due:
            return None
        state.due = state.closed + self._stride
        if state.profile is None:
            source = self._source_of[channel]
            state.profile = self._model.profile_for(source.series, source.channel, median(state.window))
        if state.profile is None:
            self._warn(channel)
            return None
        return _Job(state.window.copy(), profiles[state.profile], points if self._adds_up else 1)

    def _warn(self, channel: int, advice: str = "train it on that series") -> None:
        if (
            len(self._warned) < _MOST_WARNINGS
            and (series := self._source_of[channel].series) not in self._warned
        ):
            self._warned.add(series)
            _log.warning("The TadGAN model does not fit %r, and is silent on it; %s", series, advice)

    def _infer(self, jobs: list[_Job]) -> list[_Opinion]:
        if not jobs:
            return []
        low, span = np.array([(job.profile.scaling.low, job.profile.scaling.span) for job in jobs]).T
        windows = (np.array([job.window for job in jobs]) - low[:, None]) / span[:, None] * 2 - 1
        windows = windows.clip(-FARTHEST, FARTHEST)
        rebuilt, _ = self._model.run(windows)
        return [
            _Opinion(
                error / profile.threshold,
                (window[-1] - profile.scaling.undo(newest)) / points,
                profile.band / points,
            )
            for (window, profile, points), error, newest in zip(
                jobs, live_errors(windows, rebuilt).tolist(), rebuilt[:, -1].tolist(), strict=True
            )
        ]

    def _weigh(self, state: _ChannelState, opinion: _Opinion, hold: bool) -> bool:
        """The model speaks only of a channel that it has been seen to fit. True if it gives it up."""
        if opinion.error < _CALM:
            state.calm, state.misfit = state.calm + self._stride, 0
        elif opinion.error > 1 or state.misfit:
            state.calm, state.misfit = 0, state.misfit + self._stride
        given_up = state.trusted and not hold and state.misfit > _PATIENCE * self._card.window
        state.trusted = not given_up and (state.trusted or state.calm >= self._card.window // 2)
        threshold = self._threshold(state, inf if hold else opinion.error)
        opinion = opinion._replace(error=opinion.error / threshold, away=state.peak > threshold)
        state.opinion = opinion if state.trusted else _Opinion()
        return given_up

    def _threshold(self, state: _ChannelState, error: float) -> float:
        """The training's, raised above a misfit that recurs: that is a shape which the model never saw."""
        state.clock += self._stride
        if not state.misfit and 0 < state.peak < inf:
            state.peaks.append((state.peak, state.clock + _MEMORY * self._card.window))
        state.peak = max(state.peak, error) if state.misfit else 0.0
        state.peaks = sorted(each for each in state.peaks if each[1] > state.clock)
        return _ABOVE_PEAK * state.peaks[-2][0] if state.peaks[1:] else 1

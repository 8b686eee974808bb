"""TadGAN's two pipelines: from recorded series to a frozen model, and from both to intervals."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import chain

import msgspec
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamdetect.config.base import format_duration
from streamdetect.config.tadgan import AnalyzeConfig, Reduction, TrainConfig
from streamdetect.hindsight.intervals import find_intervals
from streamdetect.hindsight.preparation import aggregate, impute, infer_interval, rolling_windows
from streamdetect.hindsight.results import Analysis, TooShortError, Trace, where_possible
from streamdetect.hindsight.scoring import critic_per_step, score_steps, unroll
from streamdetect.outputs.progress import Progress
from streamdetect.tadgan.frozen import FARTHEST, FORMAT, Card, FrozenModel, Profile, Scaling
from streamdetect.tadgan.scorer import is_too_slow, live_errors
from streamdetect.types.extras import needs_extra
from streamdetect.types.recorded import Channel, Floats, Recorded
from streamdetect.types.times import span_micros

_CALIBRATION_WINDOWS = 4096
_LEAST_ERROR = 0.02  # In scaled units: a hundredth of the range.


def fit(recorded: Sequence[Recorded], config: TrainConfig) -> FrozenModel:
    """One network for all channels of all series, and a scaling and a threshold for each."""
    with needs_extra("train", "training TadGAN"):
        from streamdetect.tadgan.training import export, loop, presets

    window, times = config.window_size, [channel.time for each in recorded for channel in each.channels]
    interval = span_micros(config.interval) if config.interval else infer_interval(times)

    def paced(each: Recorded) -> list[tuple[str, Channel]]:
        def checked(channel: Channel) -> tuple[str, Channel]:
            _check_pace(each.series, channel, interval, config.aggregate)
            return each.series, channel

        return where_possible(checked, each.channels)

    profiles, scaled, starts, longest, offset = [], [], [np.zeros(0, np.int64)], 0, 0
    for series, channel in chain.from_iterable(where_possible(paced, recorded)):
        values = aggregate(channel.time, channel.value, interval, config.aggregate)[1]
        longest = max(longest, known := int(np.isfinite(values).sum()))
        if known > window:
            profiles.append(Profile(series, channel.name, scaling := Scaling.fit(values)))
            scaled.append(scaling.apply(impute(values, scaling.mean, config.impute)))
            starts.append(offset + np.arange(0, values.size - window, config.step_size))
            offset += values.size
    fewest = presets.recipe_for(config).windows_a_step
    if sum(map(len, starts)) < fewest:
        raise TooShortError(
            f"training needs {window + 1 + (fewest - 1) * config.step_size:,} rows at the interval of "
            f"{written(interval)}, and the longest series has {longest:,}; give more data, "
            "or a shorter train.interval or train.window_size"
        )
    networks = loop.train(
        np.concatenate(scaled), np.concatenate(starts), config, Progress().report, len(scaled)
    )
    graph = export.to_onnx(networks)
    card = Card(FORMAT, config.preset, window, interval, config.aggregate, config.impute, profiles)
    draft = export.freeze(graph, card)
    profiles = [_calibrated(draft, *pair) for pair in zip(profiles, scaled, strict=True)]
    return export.freeze(graph, msgspec.structs.replace(card, profiles=profiles))


def analyze(recorded: Recorded, model: FrozenModel, config: AnalyzeConfig) -> Analysis:
    traces = where_possible(lambda each: _trace(recorded.series, each, model, config), recorded.channels)
    return Analysis(recorded.series, traces)


def _trace(series: str, channel: Channel, model: FrozenModel, config: AnalyzeConfig) -> Trace:
    card = model.card
    time, values = aggregate(channel.time, channel.value, card.interval, card.aggregate)
    if (known := int(np.isfinite(values).sum())) <= card.window:
        raise TooShortError(
            f"the model needs {card.window + 1:,} rows at the interval of {written(card.interval)}, "
            f"and {series!r} has {known:,}; give more data"
        )
    _check_pace(series, channel, card.interval, card.aggregate)
    profile = model.profile_for(series, channel.name, float(np.nanmedian(values)))
    scaling = Scaling.fit(values) if profile is None else card.profiles[profile].scaling
    scaled = scaling.apply(impute(values, scaling.mean, card.impute)).clip(-FARTHEST, FARTHEST)
    rebuilt, critic = model.run(rolling_windows(scaled, card.window).values)
    # As in Orion, each window leaves one row after it, so the last row has no score.
    judged = _steady_ends(critic_per_step(critic, card.window), card.window)
    scored = score_steps(scaled[:-1], unroll(rebuilt), judged, config.score)
    columns = {"value": values[:-1], "scaled": scaled[:-1], **scored._asdict()}
    # Scores are relative, so on a constant series they would magnify the network's own ripple.
    found = find_intervals(scored.score, config.threshold) if np.ptp(scaled) else []
    return Trace(channel.name, time[:-1], columns, found)


def _check_pace(series: str, channel: Channel, interval: int, method: Reduction) -> None:
    """Windows that are mostly imputed would teach, and find, shapes that the series does not have."""
    distances = np.diff(np.unique(channel.time)).astype(np.int64)
    if distances.size and is_too_slow(step := int(np.median(distances)), interval, method):
        raise TooShortError(
            f"the model needs a point about every {written(interval)}, and {series!r} has one every "
            f"{written(step)}; train a model at that interval"
        )


def _steady_ends(critic: Floats, window: int) -> Floats:
    """Few windows cover a series' first and last steps, so the critic's value there is mostly noise."""
    edge = window // 2 - 1
    return np.pad(critic[edge:-edge], edge, "edge")


def _calibrated(model: FrozenModel, profile: Profile, scaled: Floats) -> Profile:
    windows = sliding_window_view(scaled, model.card.window)
    windows = windows[:: len(windows) // _CALIBRATION_WINDOWS + 1]
    rebuilt, _ = model.run(windows)
    common, rare = np.quantile(live_errors(windows, rebuilt), [0.9, 0.99])
    # The second bound keeps incidents in the training data from raising the threshold.
    threshold = max(min(1.4 * rare, 2.5 * common), _LEAST_ERROR)
    band = np.quantile(np.abs(windows - rebuilt)[:, -1], 0.99) * profile.scaling.span / 2
    return msgspec.structs.replace(profile, threshold=float(threshold), band=float(band))


def written(interval: int) -> str:
    return format_duration(timedelta(microseconds=interval))

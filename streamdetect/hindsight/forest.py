"""`--method forest`: how few random cuts isolate each raw window of a series."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamdetect.config.tadgan import AnalyzeConfig
from streamdetect.hindsight.intervals import find_intervals
from streamdetect.hindsight.results import Analysis, TooShortError, Trace, where_possible
from streamdetect.hindsight.whole_forest import mean_paths, tree_dtype
from streamdetect.tadgan.frozen import Scaling
from streamdetect.types.recorded import Channel, Recorded

_WINDOW_PORTION = 0.75


def analyze(recorded: Recorded, config: AnalyzeConfig) -> Analysis:
    traces = where_possible(lambda each: _trace(recorded.series, each, config), recorded.channels)
    return Analysis(recorded.series, traces)


def _trace(series: str, channel: Channel, config: AnalyzeConfig) -> Trace:
    forest, size = config.forest, config.forest.window_size
    if channel.value.size < 2 * size:
        raise TooShortError(
            f"the forest needs {2 * size:,} rows, and {series!r} has {channel.value.size:,}; "
            "give more data, or lower analyze.forest.window_size"
        )
    scaled = Scaling.fit(channel.value).apply(channel.value)  # The trees' float32 would lose a large offset.
    windows = sliding_window_view(scaled.astype(np.float32), size)
    tree = np.zeros(1, tree_dtype(forest.max_depth))
    sample = max(2, int(forest.sample_frac * len(windows)))
    scores = 2.0 ** -mean_paths(windows, tree, forest.n_trees, sample, forest.seed)
    # A point's score is the mean of those of the windows that hold it.
    scores = np.convolve(np.pad(scores, size - 1, "reflect"), np.full(size, 1 / size), "valid")
    columns = {"value": channel.value, "scaled": scaled, "score": scores}
    return Trace(
        channel.name, channel.time, columns, find_intervals(scores, config.threshold, _WINDOW_PORTION)
    )

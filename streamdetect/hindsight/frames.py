"""The same calls on pandas DataFrames.

Data is read as `Detector.update_frame` reads it.
Keywords are those of `update_frame`, and the keys of the config's `train` and `analyze` sections.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from streamdetect.config.sources import checked
from streamdetect.config.tadgan import AnalyzeConfig, TrainConfig
from streamdetect.hindsight import tadgan
from streamdetect.hindsight.evaluation import Evaluation, compare_all
from streamdetect.hindsight.results import Analysis, where_possible
from streamdetect.inputs.formats.times import NO_TIME
from streamdetect.inputs.tables.frames import COLUMN_KEYS
from streamdetect.inputs.tables.frames.cells import as_column, times_of
from streamdetect.inputs.tables.frames.output import moments, pandas
from streamdetect.tadgan.files import load_model, save_model
from streamdetect.tadgan.frozen import FrozenModel
from streamdetect.types.errors import UsageError
from streamdetect.types.extras import needs_extra
from streamdetect.types.points import Source
from streamdetect.types.recorded import Channel, Integers, Interval, Recorded

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

_log = logging.getLogger(__name__)

Model = FrozenModel | Path | str


def fit(data: "DataFrame", out: Path | str | None = None, **settings: Any) -> FrozenModel:
    """Train TadGAN, and write it to `out` if that is given."""
    model = tadgan.fit(list(_recorded(data, _take_column_keys(settings))), checked(TrainConfig, settings))
    if out:
        save_model(model, out)
    return model


def detect(data: "DataFrame", model: Model | None = None, **settings: Any) -> "DataFrame":
    """The columns series, start, end and score: by a TadGAN model, or with none by the forest."""
    found = [(each.series, *one) for each in _analyses(data, model, settings) for one in each.intervals]
    frame: DataFrame = pandas().DataFrame(found, columns=["series", "start", "end", "score"])
    return frame.assign(**{end: moments(frame[end].to_numpy(np.int64)) for end in ("start", "end")})


def fit_detect(data: "DataFrame", **settings: Any) -> "DataFrame":
    finding = {key: settings.pop(key) for key in AnalyzeConfig.model_fields if key in settings}
    checked(AnalyzeConfig, finding)  # A mistake shows before the training, not after it.
    columns = _take_column_keys(settings)
    return detect(data, fit(data, **settings, **columns), **finding, **columns)


def analyze(data: "DataFrame", model: Model | None = None, **settings: Any) -> "DataFrame":
    """What lies behind `detect`, a row for each step of each channel."""
    pieces = []
    for analysis in _analyses(data, model, settings):
        for channel, time, columns, found in analysis.traces:
            flagged = np.zeros(time.size, bool)
            for first, last, _ in found:
                flagged[first : last + 1] = True
            names = {"series": analysis.series, "channel": channel, "timestamp": moments(time)}
            pieces.append(pandas().DataFrame(names | columns | {"flagged": flagged}))
    steps: DataFrame = pandas().concat(pieces, ignore_index=True)
    return steps


def evaluate(
    data: "DataFrame", labels: "DataFrame", detected: "DataFrame", /, **columns: Any
) -> dict[str, Any]:
    """The pooled figures of `streamdetect evaluate`, with each series' own under "series"."""
    recorded = list(_recorded(data, columns))
    names = [each.series for each in recorded]
    unnamed = len(names) == 1 and "series" not in getattr(data, "columns", ())
    known, found = _intervals(labels, names, unnamed), _intervals(detected, names, unnamed)
    results = compare_all(recorded, known, found)
    pooled = sum(results.values(), Evaluation())
    return pooled.figures() | {"series": {name: each.figures() for name, each in results.items()}}


def plot(steps: "DataFrame") -> "Figure":
    """Draw one channel of what `analyze` gave, with its intervals shaded."""
    with needs_extra("frames", "plotting"):
        from matplotlib.figure import Figure
    if "flagged" not in steps:
        raise UsageError("plot draws the steps that `analyze` gives; call that first")
    if len(steps.groupby(["series", "channel"])) != 1:
        raise UsageError("plot draws one channel of one series; select its rows first")
    panels = [names for names in (("scaled", "reconstruction"), ("error",), ("score",)) if names[0] in steps]
    figure, time = Figure(figsize=(12, 2.2 * len(panels)), layout="constrained"), steps["timestamp"]
    for axes, names in zip(figure.subplots(len(panels), sharex=True), panels, strict=True):
        for name in filter(steps.__contains__, names):
            axes.plot(time, steps[name], linewidth=0.6, label=name)
        across = axes.get_xaxis_transform()
        axes.fill_between(time, 0, 1, where=steps["flagged"], color="red", alpha=0.15, transform=across)
        axes.legend(loc="upper left")
    return figure


def _analyses(data: "DataFrame", model: Model | None, settings: dict[str, Any]) -> list[Analysis]:
    columns = _take_column_keys(settings)
    config, recorded = checked(AnalyzeConfig, settings), _recorded(data, columns)
    if model is None:
        from streamdetect.hindsight import forest

        return where_possible(lambda each: forest.analyze(each, config), recorded)
    frozen = model if isinstance(model, FrozenModel) else load_model(model)
    return where_possible(lambda each: tadgan.analyze(each, frozen, config), recorded)


def _take_column_keys(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: settings.pop(key) for key in COLUMN_KEYS if key in settings}


def _recorded(data: "DataFrame", columns: dict[str, Any]) -> Iterator[Recorded]:
    from streamdetect.inputs.tables.frames.tables import FrameReader  # It brings in DuckDB.

    batch, timeless = FrameReader().read(data, columns)
    if timeless:
        _log.warning("Passed over %s rows that have no timestamp", f"{timeless:,}")
    batch = batch[np.flatnonzero(np.isfinite(batch.value))]
    if not len(batch):
        raise UsageError("the data has no finite number with a time; check how it was read or filtered")
    places: dict[Source, int] = {}
    index = np.array([places.setdefault(source, len(places)) for source in batch.sources])[batch.index]
    runs = np.split(np.argsort(index, kind="stable"), np.cumsum(np.bincount(index))[:-1])
    channels = defaultdict(list)
    for source, rows in zip(places, runs, strict=False):
        if rows.size:
            channels[source.series].append(Channel(source.channel, batch.time[rows], batch.value[rows]))
    return (Recorded(series, channels[series]) for series in sorted(channels))


def _intervals(frame: "DataFrame", names: list[str], unnamed: bool) -> dict[str, list[Interval]]:
    if "start" not in frame or "end" not in frame:
        raise UsageError(f"intervals need the columns start and end; these have {list(frame)[:20]}")
    series = list(map(str, frame.get("series", [names[0]] * len(frame))))
    if unnamed and len(set(series)) == 1:
        series = names * len(frame)
    elif len(frame) and (not set(series) & set(names) or (names[1:] and "series" not in frame)):
        raise UsageError(
            "cannot tell which series the intervals belong to; give both frames a column `series`"
        )
    found = defaultdict(list)
    for name, start, end in zip(series, _micros(frame["start"]), _micros(frame["end"]), strict=True):
        if end < start:
            raise UsageError(f"an interval of {name} ends before it starts; swap its ends")
        found[name].append(Interval(int(start), int(end)))
    return found


def _micros(column: Any) -> Integers:
    times = times_of(as_column(column, "an interval's end"))
    if (times == NO_TIME).any():
        raise UsageError("an interval has no start or no end; fill it in, or drop its row")
    return times

"""The same calls on pandas DataFrames.

Data has a `timestamp` column (or a DatetimeIndex) and one or more number columns; `series` is optional.
Settings are those of the config's `train` and `analyze` sections, as keywords.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from pydantic import ValidationError

from streamdetect.adapters.formats.times import NO_TIME, epoch_micros_array
from streamdetect.adapters.models import load_model, save_model
from streamdetect.domain.config.base import Section
from streamdetect.domain.config.tadgan import AnalyzeConfig, TrainConfig
from streamdetect.domain.errors import UsageError
from streamdetect.domain.extras import needs_extra
from streamdetect.domain.recorded import Channel, Integers, Interval, Recorded
from streamdetect.hindsight import tadgan
from streamdetect.hindsight.evaluation import Evaluation, compare_all
from streamdetect.hindsight.results import Analysis, where_possible
from streamdetect.scorers.frozen import FrozenModel

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

Model = FrozenModel | Path | str
_Settings = TypeVar("_Settings", bound=Section)
_NO_CHANNELS = ("timestamp", "series", "label", "anomaly", "is_anomaly")
_UNNAMED = "series"


def fit(data: "DataFrame", out: Path | str | None = None, **settings: Any) -> FrozenModel:
    """Train TadGAN, and write it to `out` if that is given."""
    model = tadgan.fit(list(_recorded(data)), _settings(TrainConfig, settings))
    if out:
        save_model(model, out)
    return model


def detect(data: "DataFrame", model: Model | None = None, **settings: Any) -> "DataFrame":
    """The columns series, start, end and score: by a TadGAN model, or with none by the forest."""
    found = [(each.series, *one) for each in _analyses(data, model, settings) for one in each.intervals]
    frame: DataFrame = _pandas().DataFrame(found, columns=["series", "start", "end", "score"])
    return frame.assign(**{end: _moments(frame[end].to_numpy(np.int64)) for end in ("start", "end")})


def fit_detect(data: "DataFrame", **settings: Any) -> "DataFrame":
    finding = {key: settings.pop(key) for key in AnalyzeConfig.model_fields if key in settings}
    _settings(AnalyzeConfig, finding)  # A mistake shows before the training, not after it.
    return detect(data, fit(data, **settings), **finding)


def analyze(data: "DataFrame", model: Model | None = None, **settings: Any) -> "DataFrame":
    """What lies behind `detect`, a row for each step of each channel."""
    pandas, pieces = _pandas(), []
    for analysis in _analyses(data, model, settings):
        for channel, time, columns, found in analysis.traces:
            flagged = np.zeros(time.size, bool)
            for first, last, _ in found:
                flagged[first : last + 1] = True
            names = {"series": analysis.series, "channel": channel, "timestamp": _moments(time)}
            pieces.append(pandas.DataFrame(names | columns | {"flagged": flagged}))
    steps: DataFrame = pandas.concat(pieces, ignore_index=True)
    return steps


def evaluate(data: "DataFrame", labels: "DataFrame", detected: "DataFrame") -> dict[str, Any]:
    """The pooled figures of `streamdetect evaluate`, with each series' own under "series"."""
    recorded = list(_recorded(data))
    names = [each.series for each in recorded]
    known, found = _intervals(labels, names), _intervals(detected, names)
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
    config = _settings(AnalyzeConfig, settings)
    if model is None:
        from streamdetect.hindsight import forest

        return where_possible(lambda each: forest.analyze(each, config), _recorded(data))
    frozen = model if isinstance(model, FrozenModel) else load_model(model)
    return where_possible(lambda each: tadgan.analyze(each, frozen, config), _recorded(data))


def _recorded(data: "DataFrame") -> Iterator[Recorded]:
    pandas = _pandas()
    if isinstance(data, pandas.Series):
        data = data.to_frame("value")
    if not isinstance(data, pandas.DataFrame):
        raise UsageError(f"the data must be a pandas DataFrame, not a {type(data).__name__}")
    if isinstance(data.index, pandas.DatetimeIndex) and "timestamp" not in data:
        data = data.assign(timestamp=data.index)
    data = data.reset_index(drop=True)  # An index may share a column's name.
    names = [name for name in data.select_dtypes("number") if name not in _NO_CHANNELS]
    if "timestamp" not in data or not names:
        raise UsageError(f"the data needs a column `timestamp` and one of numbers; it has {list(data)[:20]}")
    if not np.isfinite(data[names].to_numpy(np.float64, na_value=np.nan)).any():
        raise UsageError(f"the data has no finite number in {names[:20]}; check how it was read or filtered")
    data = data.assign(timestamp=_micros(data["timestamp"])).sort_values("timestamp", kind="stable")
    for series, rows in data.groupby("series", dropna=False) if "series" in data else [(_UNNAMED, data)]:
        time, channels = rows["timestamp"].to_numpy(), []
        for name in names:
            value = rows[name].to_numpy(np.float64, na_value=np.nan)
            if (finite := np.isfinite(value)).any():
                channels.append(Channel(str(name) if names[1:] else "", time[finite], value[finite]))
        if channels:
            yield Recorded(str(series), channels)


def _intervals(frame: "DataFrame", names: list[str]) -> dict[str, list[Interval]]:
    if "start" not in frame or "end" not in frame:
        raise UsageError(f"intervals need the columns start and end; these have {list(frame)[:20]}")
    series = list(map(str, frame.get("series", [names[0]] * len(frame))))
    if names == [_UNNAMED] and len(set(series)) == 1:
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
    pandas = _pandas()
    if pandas.api.types.is_numeric_dtype(column):
        times = epoch_micros_array(column.to_numpy())
    else:
        moments = pandas.to_datetime(column, utc=True, format="ISO8601", errors="coerce")
        times = np.where(moments.isna(), NO_TIME, moments.dt.as_unit("us").array.asi8)
    if (unread := times == NO_TIME).any():
        raise UsageError(f"{column[unread].iloc[0]!r} is no ISO 8601 or epoch time; use pandas.to_datetime")
    return times


def _moments(times: Integers) -> Any:
    return _pandas().to_datetime(times, unit="us", utc=True)


def _settings(kind: type[_Settings], given: dict[str, Any]) -> _Settings:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        raise UsageError("a setting is wrong: " + "; ".join(problems)) from None


def _pandas() -> Any:
    with needs_extra("frames", "working on DataFrames"):
        import pandas
    return pandas

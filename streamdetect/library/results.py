"""Events and scores as tables."""

from collections.abc import Iterable
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from streamdetect.inputs.formats.times import NO_TIME
from streamdetect.inputs.tables.frames.output import moments, pandas
from streamdetect.types.events import Event
from streamdetect.types.points import Scores
from streamdetect.types.times import to_micros

if TYPE_CHECKING:
    from pandas import DataFrame


def in_time_order(scores: Scores) -> Scores:
    """Ties go by series, as the order in which they were scored depends on the calls."""
    rank = {series: place for place, series in enumerate(sorted(set(scores.series)))}
    order = np.lexsort((np.array([rank[series] for series in scores.series], np.int64), scores.time))
    columns = (getattr(scores, field.name) for field in fields(Scores))
    picked: list[Any] = [
        [column[i] for i in order.tolist()] if isinstance(column, list) else column[order]
        for column in columns
    ]
    return Scores(*picked)


def to_frame(results: Scores | Iterable[Event]) -> "DataFrame":
    """A row for each message, or for each scored point with the columns of `detect --scores`."""
    columns: dict[str, Any]
    if isinstance(results, Scores):
        columns = {each.name: getattr(results, each.name) for each in fields(Scores) if each.name != "lead"}
        columns["time"] = moments(results.time)
    else:
        events = list(results)
        columns = {name: [getattr(event, name) for event in events] for name in Event.__struct_fields__}
        for name in ("time", "start", "end"):
            columns[name] = moments(
                np.array([to_micros(t) if t else NO_TIME for t in columns[name]], np.int64)
            )
        for name in ("score", "value", "expected", "lower", "upper"):
            columns[name] = np.array(columns[name], float)
        columns["channels"] = [msgspec.to_builtins(blamed or None) for blamed in columns["channels"]]
    frame: DataFrame = pandas().DataFrame(columns)
    return frame.rename(columns={"time": "timestamp"}) if isinstance(results, Scores) else frame

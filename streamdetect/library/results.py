"""Events and scores as tables."""

from collections.abc import Iterable
from dataclasses import fields
from itertools import chain
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from streamdetect.adapters.formats.times import NO_TIME
from streamdetect.adapters.frames.output import moments, pandas
from streamdetect.domain.events import Event
from streamdetect.domain.points import Scores
from streamdetect.domain.times import to_micros

if TYPE_CHECKING:
    from pandas import DataFrame

_KINDS = {"series": object, "channel": object, "time": np.int64, "open": bool, "lead": bool}


def joined(pieces: list[Scores]) -> Scores:
    """In time order."""
    columns: dict[str, Any] = {}
    for field in fields(Scores):
        parts, kind = [getattr(piece, field.name) for piece in pieces], _KINDS.get(field.name, float)
        is_text = kind is object
        columns[field.name] = (
            np.fromiter(chain(*parts), kind) if is_text else np.concatenate([np.empty(0, kind), *parts])
        )
    order = np.argsort(columns["time"], kind="stable")
    columns = {name: column[order] for name, column in columns.items()}
    return Scores(**columns | {name: columns[name].tolist() for name in ("series", "channel")})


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

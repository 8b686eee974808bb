"""streamdetect's alerts and bands on a labelled set."""

import numpy as np

from benchmarks.quality.data import Series
from benchmarks.quality.measures import Quality, measure
from streamdetect.config import Config
from streamdetect.engine.core import Engine
from streamdetect.types.times import to_micros


def quality(corpus: list[Series], sensitivity: float = 0.5) -> Quality:
    config = Config.model_validate({"detector": {"sensitivity": sensitivity}})
    alerts = []
    for series in corpus:
        events = Engine(config).step(series.batch())
        opened = [to_micros(e.time) for e in events if e.type == "opened" and e.kind == "anomaly"]
        alerts.append(np.searchsorted(series.times, np.array(opened, np.int64)))
    return measure(corpus, alerts)


def band_coverage(corpus: list[Series]) -> float:
    """The share of the points outside all labels that fall inside their band."""
    inside = total = 0
    for series in corpus:
        _, scores = Engine(Config()).score(series.batch())
        normal = ~np.isnan(scores.lower)
        for first, last in series.windows:
            normal &= (scores.time < series.times[first]) | (scores.time > series.times[last])
        inside += np.sum(normal & (scores.lower <= scores.value) & (scores.value <= scores.upper))
        total += np.sum(normal)
    return inside / total


def scores(corpus: list[Series], sensitivity: float = 0.5) -> tuple[float, float]:
    result = quality(corpus, sensitivity)
    return result.f1, result.nab

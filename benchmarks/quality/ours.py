"""streamdetect's alerts and bands on a labelled set."""

from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

import numpy as np

from benchmarks.quality.data import Series
from benchmarks.quality.measures import Quality, measure
from streamdetect.config import Config
from streamdetect.detector import classifier
from streamdetect.engine.core import Engine
from streamdetect.types.times import to_micros


@contextmanager
def classifier_of(arrays: dict[str, np.ndarray]) -> Iterator[None]:
    """Engines made meanwhile use these weights."""
    with mock.patch.object(classifier, "shipped", return_value=classifier.assembled(arrays)):
        yield


def alerts(corpus: list[Series], config: Config) -> list[np.ndarray]:
    """The rows on which events opened."""
    found = []
    for series in corpus:
        events = Engine(config).step(series.batch())
        opened = [to_micros(e.time) for e in events if e.type == "opened" and e.kind == "anomaly"]
        found.append(np.searchsorted(series.times, np.array(opened, np.int64)))
    return found


def quality(corpus: list[Series], sensitivity: float = 0.5) -> Quality:
    return measure(corpus, alerts(corpus, Config.model_validate({"detector": {"sensitivity": sensitivity}})))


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

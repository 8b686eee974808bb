"""Builds batches from arrays, and runs them through an engine."""

import numpy as np

from streamdetect.config import Config
from streamdetect.engine.core import Engine
from streamdetect.types.points import Batch, Kind, Source
from streamdetect.types.times import MINUTE, SECOND, to_micros

START = 1_767_571_200 * SECOND  # A Monday, at midnight.


def minutes(count):
    return START + np.arange(count) * MINUTE


def noise(count, seed=0, level=50.0):
    return level + np.random.default_rng(seed).normal(size=count)


def series(values, times=None, name="cpu", kind=Kind.UNSTATED, channels=None, **labels):
    """`values` has one column for each of `channels`, if they are given."""
    values = np.asarray(values, float)
    times = minutes(len(values)) if times is None else np.asarray(times, np.int64)
    sources = [Source(name, tuple(sorted(labels.items())), channel, kind) for channel in channels or [""]]
    index = np.tile(np.arange(len(sources)), len(times))
    return Batch(sources, index, np.repeat(times, len(sources)), values.ravel(), index == 0)


def joined(*batches):
    offsets = np.cumsum([0] + [len(batch.sources) for batch in batches])
    return Batch(
        [source for batch in batches for source in batch.sources],
        np.concatenate([batch.index + offset for batch, offset in zip(batches, offsets, strict=False)]),
        *(
            np.concatenate([getattr(batch, column) for batch in batches])
            for column in ("time", "value", "first")
        ),
    )


def by_time(*batches):
    batch = joined(*batches)
    return batch[np.argsort(batch.time, kind="stable")]


def engine(**config):
    return Engine(Config.model_validate(config))


def detect(batch, **config):
    detector = engine(**config)
    return detector.step(batch) + detector.finish()


def of_type(events, type="opened", kind="anomaly"):
    return [event for event in events if event.type == type and event.kind == kind]


def rows(events, times=None):
    """The row on which each event was decided."""
    moments = np.array([to_micros(event.time) for event in events], np.int64)
    return ((moments - START) // MINUTE if times is None else np.searchsorted(times, moments)).tolist()

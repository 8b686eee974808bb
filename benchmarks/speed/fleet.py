"""The points that every section and every peer gets."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import duckdb
import numpy as np

from streamdetect.engine.core import Engine
from streamdetect.types.points import Batch, Source
from streamdetect.types.times import MINUTE, SECOND

START = 1_767_571_200 * SECOND
NAME = "cpu_load"
SHAPES = 500  # Series that are this far apart have the same cycle, so one can take over the other's model.
YOUNG = 100  # Soon after warm-up. A model is refitted whenever it has grown by a quarter,
MATURE = 3_000  # and every 256 points from 1,024 on. By this age it has also seen each hour twice.
LIMITS = 60, 170  # Of the values, for the peer that needs them.


def host(number: int) -> str:
    return f"web-{number}"


def source(number: int, channel: str = "") -> Source:
    return Source(NAME, (("host", host(number)),), channel)


class Fleet:
    """Series with a point a minute: daily cycles of all heights, with noise and rare spikes."""

    def __init__(self, series: int, seed: int, channels: int = 1) -> None:
        self.series, self.channels, self.step = series, channels, 0
        names = [f"c{channel}" for channel in range(channels)] if channels > 1 else [""]
        self.sources = [source(number, name) for number in range(series) for name in names]
        self._random = np.random.default_rng(seed)

    def advance(self, steps: int) -> tuple[np.ndarray, np.ndarray]:
        """The times of the next steps, and their values, with a column for each source."""
        step, shape = self.step + np.arange(steps), np.arange(len(self.sources)) % SHAPES
        self.step += steps
        cycles = np.sin(2 * np.pi * step[:, None] / 1440 + np.arange(min(SHAPES, shape.size)))[:, shape]
        values = 100 + shape % 7 * 5 * cycles + self._random.normal(size=cycles.shape)
        values += 30 * (self._random.random(cycles.shape) < 2e-4)
        return START + step * MINUTE, values.round(3)

    def batch(self, steps: int) -> Batch:
        return as_batch(self.sources, *self.advance(steps), self.channels)

    def batches(self, steps: int, each: int) -> Iterator[Batch]:
        return (self.batch(min(each, left)) for left in range(steps, 0, -each))

    def warm(self, engine: Engine, steps: int) -> Engine:
        """A few series at a time, which is quicker than taking turns and gives the same state."""
        times, values = self.advance(steps)
        width = self.channels * max(1, 100_000 // steps // self.channels)
        for at in range(0, len(self.sources), width):
            part = slice(at, at + width)
            engine.step(as_batch(self.sources[part], times, values[:, part], self.channels), now=START)
        assert engine.census()["warming"] == 0, "a series is still warming up"
        return engine

    def write(self, path: Path, steps: int, query: str = "FROM points", options: str = "FORMAT csv") -> Path:
        """A file with the columns series, timestamp and value."""
        batch = self.batch(steps)
        with duckdb.connect() as database:
            database.execute("SET enable_progress_bar = false")
            database.register("columns", {"host": batch.index, "time": batch.time, "value": batch.value})
            points = "SELECT 'web-' || host AS series, make_timestamp(time) AS timestamp, value FROM columns"
            database.execute(f"COPY (WITH points AS ({points}) {query}) TO '{path}' ({options})")
        return path


def as_batch(sources: Sequence[Source], times: np.ndarray, values: np.ndarray, channels: int = 1) -> Batch:
    index = np.tile(np.arange(len(sources)), len(times))
    return Batch(sources, index, np.repeat(times, len(sources)), values.flatten(), index % channels == 0)

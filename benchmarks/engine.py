"""The engine's points a second on one core, and its memory, beside Random Cut Forest on the same points.

Run from the repository's root: python -m benchmarks.engine
"""

import resource
import statistics
import time

import numpy as np

from benchmarks.peers import random_cut_forest
from streamdetect.domain.config import Config
from streamdetect.domain.points import Batch, Source
from streamdetect.domain.times import MINUTE, SECOND
from streamdetect.engine.core import Engine, compile_kernels

START = 1_767_571_200 * SECOND


def readings(steps: range, lanes: int) -> np.ndarray:
    """A row for each step: daily cycles of all heights, with noise and rare spikes."""
    random = np.random.default_rng(steps.start)
    lane, step = np.arange(lanes), np.array(steps)[:, None]
    cycles = 100 + lane % 7 * 5 * np.sin(2 * np.pi * step / 1440 + lane)
    return cycles + random.normal(size=cycles.shape) + 30 * (random.random(cycles.shape) < 2e-4)


def rate(series: int, channels: int, steps_in_a_batch: int, warm_steps: int, timed_steps: int) -> float:
    names = [f"c{channel}" if channels > 1 else "" for channel in range(channels)]
    sources = [Source("cpu", (("host", f"web-{i}"),), name) for i in range(series) for name in names]
    engine, spent = Engine(Config()), 0.0
    for start in range(0, warm_steps + timed_steps, steps_in_a_batch):
        steps = range(start, start + steps_in_a_batch)
        index = np.tile(np.arange(len(sources)), len(steps))
        times = np.repeat(START + np.array(steps) * MINUTE, len(sources))
        batch = Batch(sources, index, times, readings(steps, len(sources)).ravel(), index % channels == 0)
        began = time.process_time()
        engine.step(batch)
        spent += (time.process_time() - began) * (start >= warm_steps)
    return series * timed_steps / spent


def peer_rate() -> float:
    values = readings(range(20_000), 3)
    began = time.process_time()
    for lane in range(3):
        random_cut_forest(values[:, [lane]])
    return values.size / (time.process_time() - began)


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def main() -> None:
    compile_kernels(Config())
    before = peak_bytes()
    fleet = rate(20_000, 1, 1, 256, 512)
    each = (peak_bytes() - before) / 20_000
    print(f"20,000 series taking turns: {fleet:,.0f} points/s, {each:,.0f} bytes each")
    pairs = [(rate(100, 1, 500, 0, 20_000), peer_rate()) for _ in range(3)]
    ours, peer = (statistics.median(column) for column in zip(*pairs, strict=True))
    print(f"100 series in batches of 50,000: {ours:,.0f} points/s")
    print(f"Random Cut Forest: {peer:,.0f} points/s, so {ours / peer:.0f} times as many")
    print(f"4 series of 38 channels: {38 * rate(4, 38, 500, 0, 10_000):,.0f} values/s")
    print(f"1 series, one point a call: {rate(1, 1, 1, 300, 20_000):,.0f} points/s")


if __name__ == "__main__":
    main()

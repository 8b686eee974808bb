"""Made-up runs of a pump: few channels, slow drifts, and one fault of some minutes in each.

Run from the repository's root: python -m benchmarks.quality.pumps FIRST_SEED SEEDS
"""

import sys

import numpy as np

from benchmarks.peers import random_cut_forest
from benchmarks.quality import ours, tuned_peers
from benchmarks.quality.data import Series
from streamdetect.types.times import DAY, SECOND

SHAKING, SWAYING, CURRENT, PRESSURE, CASING, FLUID, VOLTAGE, FLOW = range(8)


def _lagging(values: np.ndarray, points: float) -> np.ndarray:
    """What a body with this time constant makes of `values`."""
    return np.convolve(values, np.exp(-np.arange(values.size) / points) / points)[: values.size]


def _drift(random: np.random.Generator, size: int, shortest: float, longest: float) -> np.ndarray:
    """A smooth wander, about 1 wide."""
    points = random.uniform(shortest, longest)
    walk = _lagging(_lagging(random.normal(size=3 * size), points), points / 4)[-size:]
    return (walk - walk.mean()) / walk.std()


def run(seed: int) -> Series:
    random = np.random.default_rng([seed, 4])
    size, start, length = random.integers(1000, 1200), random.integers(450, 620), random.integers(200, 400)
    rows = np.arange(size)
    values = random.normal(size=(size, 8))  # In standard deviations of each sensor's noise.
    for channel, widest in ((SHAKING, 1.5), (SWAYING, 1.5), (CURRENT, 0.5), (CASING, 8), (FLUID, 12)):
        values[:, channel] += random.uniform(0.2, 1) * widest * _drift(random, size, 30, 400)
    values[:, CASING] += random.normal() * 3 * _drift(random, size, 3, 15)  # Draughts.
    values[:, FLUID] += random.normal() * 40 * np.exp(-rows / random.uniform(300, 3000))  # Warming up.
    values[:, VOLTAGE] += values[:, CURRENT] / 2

    fault = _lagging(1.0 * ((start <= rows) & (rows < start + length)), random.uniform(2, 40))
    strength = np.exp(random.uniform(np.log(1.5), np.log(30)))  # Some are too faint to see.
    kind = random.choice(["valve", "valve", "imbalance", "cavitation", "hot water"])
    if kind == "valve":
        values[:, FLOW] -= strength * fault
        values[:, CASING] += random.uniform(-1, 1) * strength * _lagging(fault, 100)
    elif kind == "imbalance":
        values[:, [SHAKING, SWAYING]] += np.outer(strength * fault, random.uniform(0.3, 1, 2))
    elif kind == "cavitation":
        values[:, [SHAKING, FLOW]] += strength / 3 * fault[:, None] * random.normal(size=(size, 2))
    else:
        values[:, FLUID] += 20 * strength * _lagging(fault, 60)

    values[:, PRESSURE] = np.round(values[:, PRESSURE] * 0.7)  # Coarse sensors.
    values[:, FLOW] = np.round(values[:, FLOW] * 0.45) / 0.45 + random.normal(size=size) * random.choice(
        [0, 0.02]
    )
    values = values * [3e-4, 7e-4, 0.25, 0.33, 0.1, 0.005, 10, 0.45] + [0.03, 0.04, 1, 0.05, 70, 26, 230, 32]
    seconds = np.cumsum(1 + (random.random(size) < 0.05))  # The logger skips some.
    return Series(f"run{seed}", 20_000 * DAY + seconds * SECOND, values, [(int(start), int(start + length))])


def main(seeds: range) -> None:
    corpus = [run(seed) for seed in seeds]
    found = ours.quality(corpus)
    print(f"streamdetect: F1 {found.f1:.3f}; {found.alerts} events, {found.caught} of them in a fault")
    print(f"Random Cut Forest, tuned on the labels: F1 {tuned_peers.best(corpus, random_cut_forest)[0]:.3f}")


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:]) if len(sys.argv) == 3 else sys.exit(__doc__)
    main(range(first, first + count))

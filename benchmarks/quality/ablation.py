"""What the forest earns: the same measures with trees of one cut, and with none.

A tree of one cut sees one feature's range, as the ranks do, and no combination. Each variant gets its own
classifiers, trained for a short time.

Run from the repository's root: python -m benchmarks.quality.ablation DATA_FOLDER
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.quality import ours
from benchmarks.quality.data import Series, find_sets
from benchmarks.quality.measures import measure
from streamdetect.config import Config
from streamdetect.config.detector import ForestConfig
from training import faults, normal, simulator
from training.classifier import CAUTIOUS, FINAL, singles, weighted
from training.examples import Examples, examples
from training.network import fit

VARIANTS = {"The forest": ForestConfig().max_depth, "Trees of one cut": 1, "No trees": 0}
SEEDS = range(3)


def with_depth(depth: int) -> Config:
    """The config would refuse these depths."""
    config = Config()
    forest = config.detector.forest.model_copy(update={"max_depth": depth})
    return config.model_copy(update={"detector": config.detector.model_copy(update={"forest": forest})})


def on_real_sets(sets: dict[str, list[Series]], config: Config) -> list[float]:
    """For each seed, the mean F1 of the cautious network, with each set left out in turn."""
    found = {
        name: Examples.join([examples(simulator.as_labelled(series), config) for series in corpus])
        for name, corpus in singles(sets).items()
    }
    results = np.zeros((len(SEEDS), len(found)))
    for seed, place in np.ndindex(results.shape):
        name = list(found)[place]
        others = weighted([each for other, each in found.items() if other != name], 1.0)
        with ours.classifier_of(fit(others, CAUTIOUS, seed, own_bias=True).arrays()):
            results[seed, place] = measure(sets[name], ours.alerts(sets[name], config)).f1
    return results.mean(axis=1).tolist()


def half_way(seed: int) -> Series:
    random = np.random.default_rng([seed, 3])
    made = normal.two_states(random)
    at = made.values.size - 300
    _, length = faults.half_way(random, made, at)
    return Series("", made.times, made.values[:, None], [(at, at + length)])


def on_combinations(config: Config) -> str:
    """Series that switch between two levels, and then stand between them: each feature is in range."""
    lessons = [simulator.made_up(seed, {normal.two_states: 1, normal.noise: 1}) for seed in range(600)]
    network = fit(
        [Examples.join([examples(each, config) for each in lessons])], replace(FINAL, steps=1200), 0
    )
    corpus = [half_way(seed) for seed in range(200)]
    with ours.classifier_of(network.arrays()):
        result = measure(corpus, ours.alerts(corpus, config))
    return f"{result.caught} | {result.alerts - result.caught}"


def main(folder: Path) -> None:
    sets = find_sets(folder)
    print("| Variant | Mean F1, by seed | Half way: caught of 200 | False |\n|---|--:|--:|--:|")
    for title, depth in VARIANTS.items():
        means = ", ".join(f"{f1:.3f}" for f1 in on_real_sets(sets, with_depth(depth)))
        print(f"| {title} | {means} | {on_combinations(with_depth(depth))} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)

"""From lessons to the classifier.

Two networks learn from the labelled sets. A cautious one sees only how each point compares with its series'
past, which carries over to other sets; a thorough one also sees what kind of series it is, which helps on
sets like these. The classifier then learns their mean opinion of real series, their labels, and the truth
on made-up ones.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.quality.data import Series
from streamdetect.config import Config
from streamdetect.detector.evidence import NAMES, POOLS, RISING
from training import simulator
from training.examples import Examples, examples
from training.network import Recipe, fit

MADE_UP_SERIES = 8000
VARIATIONS = 100  # Of each set's series.
MISS_COST = 3.0  # Of a missed incident, in false events. F1 is highest at about this rate.
MADE_UP_SHARE = 1.5  # The weight of all made-up series over that of the two networks' opinions,
LABELLED_SHARE = 0.25  # and that of the real labels.

_POOLED = np.array([name.partition("/")[0] in POOLS for name in NAMES])
_RISING = np.arange(len(NAMES)) < len(RISING)
CAUTIOUS = Recipe(480, np.where(_POOLED, 0.1, np.where(_RISING, 1.0, np.inf)), decay=0.5)
THOROUGH = Recipe(600, np.where(_POOLED, 0.05, 0.25))
FINAL = Recipe(18_000, 0.02, decay=0.01)


@dataclass(frozen=True)
class Source:
    """The examples from one source of labelled series."""

    labelled: Examples
    varied: Examples

    @staticmethod
    def of(corpus: list[Series], config: Config) -> "Source":
        lessons = (simulator.varied(corpus[i % len(corpus)], i) for i in range(VARIATIONS))
        return Source(
            Examples.join([examples(simulator.as_labelled(series), config) for series in corpus]),
            Examples.join([examples(lesson, config) for lesson in lessons]),
        )


def made_up(config: Config) -> Examples:
    return Examples.join([examples(simulator.made_up(seed), config) for seed in range(MADE_UP_SERIES)])


def singles(sets: dict[str, list[Series]]) -> dict[str, list[Series]]:
    """The sets of single channels. Those named `x` and `x-more` are one source, called `x`."""
    joined = defaultdict(list)
    for name, corpus in sets.items():
        if corpus[0].values.shape[1] == 1:
            joined[name.partition("-")[0]] += corpus
    return dict(joined)


def sources(sets: dict[str, list[Series]], config: Config) -> dict[str, Source]:
    return {name: Source.of(corpus, config) for name, corpus in singles(sets).items()}


def weighted(sets: list[Examples], power: float) -> list[Examples]:
    """At a power of 1, all sets weigh the same, however many incidents they have."""
    return [each.weighted(weight := each.targets.sum() ** -power, MISS_COST * weight) for each in sets]


def teacher(sources: list[Source], seed: int) -> Callable[[np.ndarray], np.ndarray]:
    sets = weighted([Examples.join([source.labelled, source.varied]) for source in sources], 1.0)
    networks = [fit(sets, recipe, seed, own_bias=True) for recipe in (CAUTIOUS, THOROUGH)]
    return lambda evidence: np.mean([network.logits(evidence) for network in networks], axis=0)


def train(sources: list[Source], simulated: Examples, seed: int = 0) -> dict[str, np.ndarray]:
    opinion, random = teacher(sources, seed), np.random.default_rng(seed)
    real = Examples.join([each for source in sources for each in (source.labelled, source.varied)])
    logits = opinion(real.evidence)
    rows = np.union1d(real.leads(logits)[0], np.flatnonzero(random.random(logits.size) < 0.1))
    taught = Examples(
        real.evidence[rows],
        np.ones(rows.size, int),
        (1 + np.tanh(logits[rows] / 2)) / 2,
        np.full(rows.size, simulated.sizes.size / rows.size / MADE_UP_SHARE),
    )
    labelled = Examples.join(weighted([source.labelled for source in sources], 0.5))
    share = LABELLED_SHARE * taught.weights.sum() / labelled.weights.sum()
    return fit(
        [taught, labelled.weighted(share, share), replace(simulated, margin=1.0)], FINAL, seed
    ).arrays()

"""Alert quality on each set, with a classifier that was trained without it.

Run from the repository's root: python -m benchmarks.quality.left_out DATA_FOLDER
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.quality import ours
from benchmarks.quality.data import find_sets
from benchmarks.quality.table import print_head, print_row
from streamdetect.config import Config
from streamdetect.detector import classifier
from streamdetect.detector.jit import kernel
from training.classifier import made_up, sources, train
from training.examples import Examples

logit = kernel(classifier.logit)


BINS = (0.05, 0.2, 0.5, 0.8, 0.95, 1.01)


def calibration(arrays: dict[str, np.ndarray], examples: Examples) -> np.ndarray:
    """In each of BINS, the groups of points whose highest score fell there, and the incidents among them."""
    network = classifier.assembled(arrays)[()]
    _, logits = examples.leads(np.array([logit(network, row) for row in examples.evidence]))
    scores = 1 / (1 + np.exp(-logits))
    return np.array([np.histogram(scores, BINS, weights=each)[0] for each in (None, examples.targets)])


def main(folder: Path) -> None:
    sets, config = find_sets(folder), Config()
    found, simulated = sources(sets, config), made_up(config)
    results, counts = {}, 0
    for name, source in found.items():
        arrays = train([other for other in found.values() if other is not source], simulated)
        with ours.classifier_of(arrays):
            results[name] = ours.scores(sets[name])
        counts += calibration(arrays, source.labelled)
    print_head("Detector", results, "Mean")
    print_row("Each set left out", results, f"{np.mean([f1 for f1, _ in results.values()]):.3f}")
    print("\n| Highest score | Stretches | Incidents |\n|---|--:|--:|")
    for low, high, (stretches, incidents) in zip(BINS, BINS[1:], counts.T, strict=False):
        print(f"| {low} to {min(high, 1)} | {stretches:,.0f} | {incidents / stretches:.0%} |")


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)

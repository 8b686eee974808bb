"""Trains the classifier, and writes it into the package.

Run from the repository's root: python -m training DATA_FOLDER
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.quality.data import find_sets
from streamdetect.config import Config
from streamdetect.detector import classifier
from training.classifier import made_up, sources, train


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of labelled sets")
    parser.add_argument("--seed", type=int, default=0)
    arguments, config = parser.parse_args(), Config()
    found = sources(find_sets(arguments.data), config)
    np.savez(classifier.FILE, **train(list(found.values()), made_up(config), arguments.seed))
    print(f"Trained on {', '.join(found)}, and wrote {classifier.FILE}")


main()

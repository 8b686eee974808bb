"""The quality table, the sensitivity curve and the band's coverage.

Run from the repository's root: python -m benchmarks.quality DATA_FOLDER [--peers]
"""

import argparse
from pathlib import Path

from benchmarks.peers import PEERS
from benchmarks.quality import ours, tuned_peers
from benchmarks.quality.data import find_sets
from benchmarks.quality.table import print_head, print_row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of labelled sets, one such set, or a clone of NAB")
    parser.add_argument("--peers", action="store_true", help="also run the peers, which takes many minutes")
    arguments = parser.parse_args()
    # A set named `x-more` is only more of `x` to train on.
    sets = {name: corpus for name, corpus in find_sets(arguments.data).items() if "-" not in name}

    print_head("Detector", sets)
    print_row("streamdetect", {name: ours.scores(corpus) for name, corpus in sets.items()})
    for title, peer in PEERS.items() if arguments.peers else ():
        print_row(title, {name: tuned_peers.best(corpus, peer) for name, corpus in sets.items()})

    print_head("Sensitivity", sets)
    for tenths in range(11):
        print_row(f"{tenths / 10}", {name: ours.scores(corpus, tenths / 10) for name, corpus in sets.items()})

    print("\nNormal points inside the band:")
    print(", ".join(f"{name} {ours.band_coverage(corpus):.2%}" for name, corpus in sets.items()))


main()

"""The share of made-up cases that give exactly the wanted events, and the false events in pure noise.

Run from the repository's root: python -m benchmarks.quality.scenarios FIRST_SEED SEEDS
"""

import sys

import numpy as np

from streamdetect.types.times import HOUR, MINUTE, SECOND
from tests.detection.scenarios import MUST_ALERT, MUST_STAY_QUIET, NOISES, Maker, fault_of
from tests.points import START, detect, of_type, series


def false_events(draw, step: int, seed: int) -> int:
    times = START + np.arange(100_000) * step
    return len(of_type(detect(series(draw(np.random.default_rng(seed), times.size), times))))


def main(seeds: range) -> None:
    failed = {
        scenario.__name__: sum(fault_of(scenario(Maker(seed))) is not None for seed in seeds)
        for scenario in MUST_ALERT + MUST_STAY_QUIET
    }
    cases = len(failed) * len(seeds)
    print(f"{1 - sum(failed.values()) / cases:.1%} of {cases:,} cases\n\n| Scenario | Failed |\n|---|--:|")
    for name, count in sorted(failed.items(), key=lambda item: -item[1]):
        if count:
            print(f"| {name.replace('_', ' ').capitalize()} | {count} |")

    print(f"\n| Step | {' | '.join(NOISES)} |\n|---|{'--:|' * len(NOISES)}")
    for title, step in (("1 s", SECOND), ("1 min", MINUTE), ("1 h", HOUR)):
        means = (
            np.mean([false_events(draw, step, seed) for seed in seeds[:10]]) for draw, _ in NOISES.values()
        )
        print(f"| {title} | {' | '.join(f'{mean:.1f}' for mean in means)} |")


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:]) if len(sys.argv) == 3 else sys.exit(__doc__)
    main(range(first, first + count))

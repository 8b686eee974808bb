"""The sizing keeps to the daemon's limits, and the verdicts on requests can fail."""

import pytest

from benchmarks.speed import sizing
from benchmarks.speed.sections import live


@pytest.mark.parametrize(
    ("series", "micros", "instances", "partitions"),
    [
        (100_000, 5, 1, 8),
        (100_000, 150, 3, 9),  # By its CPU.
        (350_000, 5, 2, 8),  # By its series.
        (10_000_000, 5, 40, 160),
    ],
)
def test_sizing_keeps_to_the_caches_the_cores_and_the_cap(series, micros, instances, partitions):
    needs = sizing.needs(series, 10, sizing.Costs(micros, 1, 1, 1))
    assert (needs.instances, needs.partitions) == (instances, partitions)


@pytest.mark.parametrize(("slower", "missed"), [(1.5, []), (20, [3]), (101, [0, 1, 2, 3])])
def test_a_request_may_grow_only_with_what_it_looks_at(slower, missed):
    answers = {1_000: dict.fromkeys(live._ROUTES, 1.0), 100_000: dict.fromkeys(live._ROUTES, slower)}
    rows = live._routes((1_000, 100_000), answers).rows
    assert [number for number, row in enumerate(rows) if "missed" in row[-1]] == missed

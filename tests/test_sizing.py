"""The sizing keeps to the daemon's limits."""

import pytest

from benchmarks.speed import sizing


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

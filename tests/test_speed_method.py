"""The sizing keeps to the daemon's limits, and the verdicts on requests can fail."""

import pytest

from benchmarks.speed import sizing
from benchmarks.speed.sections import live


@pytest.mark.parametrize(
    ("series", "intake", "scoring", "groups", "instances"),
    [
        (100_000, 0.05, 0.05, 1, 1),
        (350_000, 0.01, 0.01, 1, 2),  # Too many for one instance.
        (10_000_000, 0.8, 0.8, 29, 2),  # By their CPU alone, two groups would do.
        (100_000, 0.5, 0.6, 1, 4),  # The intake's instance has room for a quarter of the scoring.
        (100_000, 0.69, 0.6, 2, 1),  # It has room for none.
    ],
)
def test_sizing_keeps_to_the_caches_and_the_cores(series, intake, scoring, groups, instances):
    assert sizing.layout(series, intake, scoring) == (groups, instances)


@pytest.mark.parametrize(("slower", "missed"), [(1.5, []), (20, [3]), (101, [0, 1, 2, 3])])
def test_a_request_may_grow_only_with_what_it_looks_at(slower, missed):
    answers = {1_000: dict.fromkeys(live._ROUTES, 1.0), 100_000: dict.fromkeys(live._ROUTES, slower)}
    rows = live._routes((1_000, 100_000), answers).rows
    assert [number for number, row in enumerate(rows) if "missed" in row[-1]] == missed

"""Input whose partitions do not follow the series, on the real broker."""

import secrets

import pytest

from tests.daemon import traffic
from tests.daemon.traffic import expected

KEYS = {
    "no key": lambda point: None,
    "random key": lambda point: secrets.token_bytes(4),
}


@pytest.mark.parametrize(
    ("backlog", "key", "order", "own_time"),
    [
        (False, "no key", traffic.fleet, False),
        (False, "random key", traffic.one_after_another, True),
        (True, "no key", traffic.one_after_another, True),
        (True, "random key", traffic.fleet, False),
    ],
)
def test_six_partitions_give_the_events_of_keyed_input(site, backlog, key, order, own_time):
    points = order(12, 1_500)
    site.create_input(6)
    daemons = [] if backlog else [site.run().ready()]
    site.send(points, KEYS[key], own_time)
    daemons.append(site.run())
    assert site.story() == expected(points)
    assert sum(daemon.metric("points_skipped_total") for daemon in daemons) == 0


def test_input_that_gains_partitions(site):
    points = traffic.fleet(8, 1_500)
    site.create_input(2)
    site.send(points[:5_000])
    daemon = site.run()
    site.catch_up()
    with site.admin() as admin:
        admin.create_partitions({site.input: 5})
    daemon.logs(r"\(5 partitions\)")
    site.send(points[5_000:])
    assert site.story() == expected(points)

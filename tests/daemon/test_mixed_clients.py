"""One client takes over from the other, or shares a group with it. `client` is there first."""

import signal

import pytest

from tests.conftest import CLIENTS
from tests.daemon import traffic
from tests.daemon.sites import wait_for
from tests.daemon.test_crashes import load, scores_more
from tests.daemon.traffic import expected


@pytest.fixture
def other(client):
    return CLIENTS[1 - CLIENTS.index(client)]


def test_the_other_client_takes_over_after_a_stop_and_hands_back_after_a_crash(site, other):
    points = traffic.fleet(6, 1_500)
    site.create_input(3)
    site.send(points[:4_200])
    first = site.run()
    site.catch_up()
    first.stop()
    site.send(points[4_200:6_600])
    second = site.run(kafka__client=other, sabotage=["die_before_commit"])
    assert second.exit_status() == -signal.SIGKILL
    site.send(points[6_600:])
    third = site.run()
    assert site.story() == expected(points)
    assert "Restored " in second.log
    assert third.metric("points_skipped_total") == 0
    assert not any(word in second.log + third.log for word in ("ERROR", "created again", "from its start"))


def test_both_clients_share_a_group_and_fence_each_other(site, other):
    site.create_input(4)
    site.settings["state.partitions"] = 4
    first = site.run().ready()  # It leads the group, and so its assignor deals out the partitions.
    with load(site, traffic.fleet(12, 60_000), per_second=1_000) as sent:
        daemons = [first, site.run(kafka__client=other)]
        for frozen, awake in (daemons, daemons[::-1]):
            wait_for(lambda: [daemon.metric("partitions") for daemon in daemons] == [2, 2])
            scores_more(frozen)
            frozen.signal(signal.SIGSTOP)
            awake.until(lambda awake=awake: awake.metric("partitions") == 4)
            scores_more(awake)
            frozen.signal(signal.SIGCONT)
        wait_for(lambda: [daemon.metric("partitions") for daemon in daemons] == [2, 2])
        first.until(lambda: len(sent) > 10_000)
    assert site.story() == expected(sent)

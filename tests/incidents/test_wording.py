"""The summaries of incidents with several series."""

import pytest

from tests.incidents.fleets import Fleet, detect, host, pages


def summary(fleet):
    [page] = pages(detect(fleet.batch())[0])
    return page.summary


def test_a_value_that_is_unclear_alone_has_its_key():
    fleet = Fleet(0)
    for number in range(24):
        fleet.add_server({"shard": str(number), "tier": "edge" if number < 3 else "cart"})
    fleet.scale({"tier": "edge"}, ["delay"], 300, 20, 5)
    assert summary(fleet).startswith("tier edge: delay on shard=0, shard=1 and shard=2 is ")


@pytest.mark.parametrize(("mounts", "subject"), [(["/var"], "delay"), (["/var", "/tmp"], "delay on /var")])
def test_the_leading_series_is_told_from_its_siblings_in_the_scope(mounts, subject):
    fleet = Fleet(0)
    for number in range(12):
        fleet.add_server(host(number), names=["cpu"])
        for mount in mounts:
            fleet.add_server(host(number) | {"mount": mount}, names=["delay"])
    fleet.scale(host(0) | {"mount": "/var"}, ["delay"], 300, 20, 30)
    fleet.scale(host(0), ["cpu"], 300, 20, 2)
    assert summary(fleet).startswith(f"k8s.node n0: {subject} is ")

"""A group that release 0.1.0 has run is taken over in place. The release itself runs here."""

import subprocess
from collections import Counter

import pytest

from tests.daemon import traffic
from tests.daemon.sites import ROOT, wait_for

RELEASE = "fde1895"
LENGTH, MID_OUTAGE = 1_000, 730


def spiking(name, seed):
    """Quiet, but for one spike right after the upgrade, which only a kept model can know."""
    points = traffic.series(name, 590, seed, traffic.START + 200 * traffic.STEP)
    points += [p._replace(timestamp=p.timestamp + 590 * traffic.STEP) for p in points[: LENGTH - 790]]
    points[MID_OUTAGE - 185] = points[MID_OUTAGE - 185]._replace(value=400.0)
    return points


POINTS = sorted(
    [*traffic.outage("busy", LENGTH), *(point for seed in range(5) for point in spiking(f"s{seed}", seed))],
    key=lambda point: point.timestamp,
)


def between(start, end):
    return [point for point in POINTS if start <= (point.timestamp - traffic.START) // traffic.STEP < end]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    archive = subprocess.run(["git", "archive", RELEASE, "streamdetect"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("this copy lacks the history")
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return folder


def assert_taken_over(site, before):
    site.catch_up()
    events = [event for event in site.events() if event["kind"] == "anomaly"]
    assert events[: len(before)] == before
    assert max(Counter((event["id"], event["revision"]) for event in events).values()) == 1
    told = traffic.story(events)
    *going_on, closing = told.pop("busy")
    assert [event["type"] for event in going_on].count("opened") == 1
    assert (closing["id"], closing["reason"]) == (before[0]["id"], "recovered")
    spikes = {name: [e["value"] for e in own if e["type"] == "opened"] for name, own in told.items()}
    assert spikes == {f"s{seed}": [400.0] for seed in range(5)}


@pytest.mark.parametrize("client", ["kafka-python"])
def test_after_a_kill_with_points_still_waiting(site, release):
    site.create_input(3)
    site.send(between(0, MID_OUTAGE), key=lambda _: None)
    first = site.run(root=release)
    site.catch_up()
    before = site.events()
    first.stop()
    old = site.run(root=release, kafka__reorder_wait="6s").ready()
    site.send(between(MID_OUTAGE, 735), key=lambda _: None)
    old.until(lambda: old.metric("points_total") == 30)
    site.send(between(735, 750), key=lambda _: None)
    written = site.ends(f"{site.group}-intake")
    wait_for(lambda: sum(site.ends(f"{site.group}-intake").values()) > sum(written.values()) + 4)
    scored = old.metric("points_total")
    old.kill()
    site.send(between(750, LENGTH), key=lambda _: None)
    new = site.run()
    assert_taken_over(site, before)
    assert scored + new.metric("points_total") == len(between(MID_OUTAGE, LENGTH))
    assert new.metric("points_skipped_total") == 0
    assert "ERROR" not in new.log
    new.stop()
    again = site.run(root=release)
    assert (again.exit_status(), "newer release" in again.log) == (1, True)


@pytest.mark.parametrize("client", ["confluent"])
def test_one_instance_after_another(site, release):
    site.create_input(3)
    site.send(between(0, MID_OUTAGE))
    old = site.run(root=release)
    site.catch_up()
    before = site.events()
    new = site.run().ready()
    new.logs("earlier release")
    site.send(between(MID_OUTAGE, 750))
    old.stop()
    site.send(between(750, LENGTH))
    assert_taken_over(site, before)
    assert new.metric("points_skipped_total") == 0

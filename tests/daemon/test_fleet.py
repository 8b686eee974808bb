"""What takes several shards together: incidents, replaced series, sums, and series that move."""

import json
import random
from itertools import chain

import numpy as np
import pytest

from streamdetect.config import Config
from streamdetect.daemon import shard, worker
from streamdetect.daemon.reload import reload
from streamdetect.inputs.formats import HISTORY_HEADER
from streamdetect.kafka.port import Outgoing
from tests.daemon import traffic
from tests.daemon.rig import FATES, Rig, fail_commits
from tests.daemon.test_merge import small_window
from tests.daemon.traffic import START, STEP, Point


class Labelled:
    def __init__(self, series, labels, timestamp, value):
        self.key = json.dumps(labels).encode()
        self.json = json.dumps(
            {"series": series, "labels": labels, "timestamp": timestamp, "value": value}
        ).encode()


def hosts(steps, value, start=START - 2_000 * STEP):
    """Twelve hosts in three zones, with three metrics each."""
    noise = np.random.default_rng(0).normal(100, 2, (steps, 12, 3)).round(2).tolist()
    return [
        Labelled(name, {"host": f"h{host}", "zone": "abc"[host % 3]}, start + step * STEP, found)
        for step in range(steps)
        for host in range(12)
        for metric, name in enumerate(("cpu", "latency", "load"))
        if (found := value(step, host, noise[step][host][metric])) is not None
    ]


def two_faults(step, host, usual):
    return usual * 3 if (host == 4 and 400 <= step < 420) or (host % 3 == 2 and 600 <= step < 620) else usual


@pytest.mark.parametrize(("instances", "faults", "backlog"), [(1, 0, True), (3, 0, True), (2, 40, False)])
def test_the_incidents_are_those_of_detect_whatever_fails(
    monkeypatch, tmp_path, capsys, instances, faults, backlog
):
    chance, points = random.Random(instances), hosts(700, two_faults)
    small_window(monkeypatch, rows=8_000, fetch=1_500)
    monkeypatch.setattr(worker, "_EVENTS_PER_COMMIT", 2)
    fates = ([chance.choice(FATES), "none", "none"] for _ in range(faults))
    fail_commits(monkeypatch, chain.from_iterable(fates))
    rig = Rig(monkeypatch, 3, instances, state={"partitions": 4, "snapshot_every": "3s"})
    for step in range(700):
        rig.send(
            points[36 * step :][:36],
            lambda point: sum(point.key) % 3,
            lambda point: point.key if backlog else None,
        )
        rig.clock.sleep(0.02)
        if not backlog and step % 50 == 0:
            rig.run(0.5)
    rig.run(20)
    assert rig.incidents() == traffic.detected(points, tmp_path, capsys, "--incidents")
    assert [each["scope"] for each in rig.incidents() if each["type"] == "closed"] == [
        {"host": "h4"},
        {"zone": "c"},
    ]


def test_pods_that_a_deploy_replaces_close_as_replaced_and_page_nobody(monkeypatch):
    rig, chance = Rig(monkeypatch, 1, 2, state={"partitions": 4}), random.Random(0)
    for step in range(110):
        pods = [{"app": "shop", "pod": f"shop-{step >= 70}-{number}"} for number in range(6)]
        rig.send(Labelled("latency", pod, int(rig.clock.now), chance.gauss(100, 2)) for pod in pods)
        rig.run(5)
    assert rig.incidents() == []
    assert [event["reason"] for event in rig.events() if event["type"] == "closed"] == ["replaced"] * len(
        [event for event in rig.events() if event["type"] == "opened"]
    )
    assert sum(rig.metric("series", state=state) for state in ("warming", "watched", "silent")) == 6


SUMS = [{"match": {"name": "load"}, "aggregate": {"by": ["zone"], "method": "sum"}}]


def test_a_sum_gets_its_members_from_all_partitions(monkeypatch):
    points, rig = hosts(630, two_faults), Rig(monkeypatch, 3, 2, rules=SUMS, state={"partitions": 4})
    rig.send(points, lambda point: sum(point.key) % 3, lambda point: point.key)
    rig.run(20)
    told = traffic.story(rig.events())
    assert told['load:sum{zone="c"}'] == traffic.expected(points, rig.config)['load:sum{zone="c"}']


@pytest.mark.parametrize("crash_after", [None, 0.1, 0.3])
def test_series_take_their_models_to_the_shard_of_a_new_sum(monkeypatch, crash_after):
    monkeypatch.setattr(shard, "_PIECE_BYTES", 3_000)
    points, rig = hosts(410, two_faults), Rig(monkeypatch, 1, 2, state={"partitions": 4})
    rig.send(points[: 36 * 395])
    rig.run(3)
    rig.config = Config.model_validate({"state": {"partitions": 4}, "rules": SUMS})
    for daemon in rig.daemons:
        reload(daemon, lambda: rig.config)
    if crash_after:
        rig.run(crash_after)
        rig.restart()
    rig.run(3)
    rig.send(points[36 * 395 :])
    rig.run(3)
    assert rig.metric("series", state="watched") == 36
    opened = [event["series"] for event in rig.events() if event["type"] == "opened"]
    assert opened.count('load{host="h4",zone="b"}') == 1


def test_history_teaches_a_live_series_and_raises_nothing(monkeypatch):
    rig, points = Rig(monkeypatch, 2, 2), traffic.series("cpu", 1_000, 1, START - 1_000 * STEP)
    rig.send(points[-5:])
    rig.run(5)
    rig.cluster.publish(Outgoing("metrics", b"cpu", p.json, 1, [(HISTORY_HEADER, b"1")]) for p in points[:-5])
    rig.run(5)
    assert (rig.events(), rig.incidents(), rig.metric("points_skipped_total", reason="late")) == ([], [], 0)
    rig.restart()
    rig.send([Point("cpu", START, 1_000.0)])
    rig.run(10)
    assert [event["value"] for event in rig.events()] == [1_000]

"""However series are spread over partitions, each is scored whole and in order."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdetect.daemon import merge, rows
from streamdetect.kafka import memory
from streamdetect.kafka.port import Partition
from tests.daemon import traffic
from tests.daemon.rig import Rig
from tests.daemon.traffic import Point, expected

YEAR = 365 * 86_400


def placed(points, lanes, burst, chance):
    """As a producer does that sticks to a partition for `burst` messages. The last lane stays idle."""
    for start in range(0, len(points), burst):
        lane = chance.randrange(lanes - 1)
        yield from ((lane, point) for point in points[start : start + burst])


def small_window(patch, rows, fetch):
    patch.setattr(merge, "_ROWS", rows)
    patch.setattr(merge, "_LEAST_ROWS_PER_LANE", 1)
    read = memory.MemoryCluster.read
    patch.setattr(
        memory.MemoryCluster,
        "read",
        lambda self, p, at: read(self, p, at)[: fetch if p.topic == "metrics" else None],
    )


def send(rig, placements):
    for lane, point in placements:
        rig.send([point], lambda _, lane=lane: lane)


def assert_whole(rig, points):
    assert rig.story() == expected(points)
    assert rig.metric("points_total") >= len(points) - 2


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    # A series' first points must come into view together, so there a burst is small beside the window.
    st.tuples(st.just(traffic.fleet), st.sampled_from([1, 7, 150, 2_000]))
    | st.tuples(st.just(traffic.one_after_another), st.sampled_from([1, 7])),
    st.integers(3, 7),
    st.sampled_from([0, -50 * YEAR, 5 * YEAR]),
    st.integers(0, 99),
)
def test_a_backlog_far_larger_than_the_window(sending, lanes, stray, seed):
    order, burst = sending
    chance, points = random.Random(seed), order(8, 1_000)
    sent = list(points)
    if stray:
        at = chance.choice([i for i, point in enumerate(points) if i % 1_000 > 200])
        sent.insert(at, points[at]._replace(timestamp=points[at].timestamp + stray))
    with pytest.MonkeyPatch.context() as patch:
        small_window(patch, rows=300 * lanes, fetch=100)
        rig = Rig(patch, lanes)
        send(rig, placed(sent, lanes, burst, chance))
        assert_whole(rig, points)


def test_producers_whose_batches_overlap(monkeypatch):
    """No cut across the partitions parts earlier points from later ones."""
    chance, sources = random.Random(0), [traffic.series(f"s{n}", 3_000, n) for n in range(4)]
    small_window(monkeypatch, rows=4_000, fetch=200)
    rig, batches = Rig(monkeypatch, 4), {}
    for point in traffic.interleaved(sources):
        batch = batches.setdefault((lane := chance.randrange(4), point.series), [])
        batch.append((lane, point))
        if len(batch) == 50:
            send(rig, batches.pop((lane, point.series)))
    for batch in batches.values():
        send(rig, batch)
    assert_whole(rig, traffic.interleaved(sources))


def test_a_rare_series_among_busy_keyed_ones(monkeypatch):
    small_window(monkeypatch, rows=2_000, fetch=100)
    rig, rare = Rig(monkeypatch, 2), traffic.series("rare", 40)
    heavy, light = traffic.series("heavy", 12_000), traffic.series("light", 3_000)
    for turn, point in enumerate(rare):
        send(rig, [(0, p) for p in heavy[turn * 300 :][:300]] + [(1, p) for p in light[turn * 75 :][:75]])
        send(rig, [(int(turn % 8 > 0), point)])
    rig.run(60)
    assert rig.metric("points_total") == 15_040


def test_live_points_wait_for_a_partition_that_is_behind(monkeypatch):
    rig, points, late = Rig(monkeypatch, 3), traffic.fleet(3, 1_000), []
    for start in range(0, len(points), 100):
        placements = list(placed(points[start : start + 100], 3, 1, random.Random(start)))
        send(rig, late + [each for each in placements if each[0] == 0])
        late = [each for each in placements if each[0] == 1]
        if start == 1_000:
            rig.send([Point("s0", traffic.START + 5 * YEAR, 100.0)])
        rig.run(2)
    send(rig, late)
    assert_whole(rig, points)


@pytest.mark.parametrize(("key", "waits"), [(b"one host", False), (None, True)])
def test_series_that_keep_to_their_partitions_do_not_wait(monkeypatch, key, waits):
    rig, points = Rig(monkeypatch, 2), traffic.fleet(2, 101)
    options = {"lane": lambda point: int(point.series[1]), "key": lambda _: key}
    rig.send(points[:200], **options)
    rig.run(6)
    rig.send(points[200:], **options)
    rig.run(0.5)
    assert rig.metric("points_total") == (200 if waits else 202)


def test_the_channels_of_a_point_stay_together(monkeypatch):
    class Wide(Point):
        @property
        def json(self):
            values = {"a": self.value, "b": self.timestamp % 7}
            return json.dumps({"series": self.series, "timestamp": self.timestamp, "values": values}).encode()

    points = [Wide(*point) for point in traffic.fleet(3, 1_000)]
    small_window(monkeypatch, rows=1_001, fetch=33)
    monkeypatch.setattr(rows, "_ROWS_PER_RECORD", 15)
    rig = Rig(monkeypatch, 4)
    send(rig, placed(points, 4, 1, random.Random(0)))
    assert_whole(rig, points)


@pytest.mark.parametrize("stray", [0, traffic.START + 5 * YEAR])
def test_a_stray_timestamp_in_a_small_backlog_is_set_aside(monkeypatch, stray):
    rig, points = Rig(monkeypatch, 4), traffic.fleet(2, 1_000)
    send(rig, placed([*points[:900], Point("s0", stray, 100.0), *points[900:]], 4, 1, random.Random(0)))
    assert_whole(rig, points)


def test_a_steady_fleet_is_never_forgotten_and_a_passing_one_is():
    computed = []
    memo = rows.Memo(lambda key: computed.append(key) or [key])
    for turn in range(40):
        for key in [*range(1_000), *((turn, n) for n in range(100))]:
            assert memo[key] == [key]
        memo.age()
    assert len(computed) == 1_000 + 40 * 100
    assert len(memo) + len(memo._older) < 2_500


def test_series_that_take_turns_cost_few_bytes_a_point(monkeypatch):
    rig, count = Rig(monkeypatch), 4_000
    rig.send(Point(f"cpu-of-host-{number}", traffic.START, 1.0) for number in range(count))
    rig.run(2)
    written = [record for n in (0, 1) for record in rig.cluster.read(Partition("streamdetect-points", n), 0)]
    assert rig.metric("points_total") == count
    assert sum(len(record.value) for record in written) < 8 * count

"""However series are spread over partitions, each is scored whole and in order."""

import json
import random

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from streamdetect.daemon import merge, pacing, rows
from streamdetect.kafka import memory
from streamdetect.kafka.port import Partition
from tests.daemon import traffic
from tests.daemon.rig import Rig
from tests.daemon.traffic import Point, expected

YEAR = 365 * 86_400
ORDERS = traffic.fleet, traffic.one_after_another


def placed(points, partitions, burst, chance):
    """As a producer does that sticks to a partition for `burst` messages. The last partition stays idle."""
    for start in range(0, len(points), burst):
        partition = chance.randrange(partitions - 1)
        yield from ((partition, point) for point in points[start : start + burst])


def small_window(patch, rows, fetch):
    patch.setattr(merge, "_MARGIN_ROWS", rows)
    patch.setattr(pacing, "_WINDOW_ROWS", rows // 2)
    patch.setattr(pacing, "_LEAST_ROWS", 1)
    read = memory.MemoryCluster.read
    patch.setattr(
        memory.MemoryCluster,
        "read",
        lambda self, p, *at: read(self, p, *at)[: fetch if p.topic == "metrics" else None],
    )


def send(rig, placements, own_time=False):
    """A thousand messages a second, stamped when they are sent or with their points' own times."""
    now = rig.clock.now
    for partition, point in placements:
        now += 0.001
        rig.clock.now = point.timestamp if own_time else now
        rig.send([point], lambda _, partition=partition: partition)
    rig.clock.now = now


def assert_whole(rig, points):
    assert rig.story() == expected(points)
    assert rig.metric("points_total") >= len(points) - 2


@settings(max_examples=20, deadline=None, derandomize=True, phases=[Phase.generate])
@given(
    # Where Kafka's timestamps tell nothing, a burst must be small beside the window.
    st.tuples(st.sampled_from(ORDERS), st.sampled_from([1, 7, 150, 2_000]), st.just(False))
    | st.tuples(st.sampled_from(ORDERS), st.sampled_from([1, 7]), st.just(True)),
    st.integers(1, 3),
    st.integers(3, 7),
    st.sampled_from([0, -50 * YEAR, 5 * YEAR]),
    st.integers(0, 99),
)
def test_a_backlog_far_larger_than_the_window(sending, instances, partitions, stray, seed):
    order, burst, own_time = sending
    chance, points = random.Random(seed), order(8, 1_000)
    sent = list(points)
    if stray:
        # Sorted to the very start of its series, it would cost the first true points, as in a file.
        ages = [i % 1_000 if order is traffic.one_after_another else i // 8 for i in range(len(points))]
        at = chance.choice([i for i, age in enumerate(ages) if age > 200 and i > 1_000 * partitions] or [-1])
        sent.insert(at, points[at]._replace(timestamp=points[at].timestamp + stray))
    with pytest.MonkeyPatch.context() as patch:
        small_window(patch, rows=300 * partitions, fetch=100)
        rig = Rig(patch, partitions, instances)
        send(rig, placed(sent, partitions, burst, chance), own_time)
        rig.clock.sleep(60)
        assert_whole(rig, points)


def test_producers_whose_batches_overlap(monkeypatch):
    """No cut across the partitions parts earlier points from later ones."""
    chance, sources = random.Random(0), [traffic.series(f"s{n}", 3_000, n) for n in range(4)]
    small_window(monkeypatch, rows=4_000, fetch=200)
    rig, batches = Rig(monkeypatch, 4), {}
    for point in traffic.interleaved(sources):
        batch = batches.setdefault((partition := chance.randrange(4), point.series), [])
        batch.append((partition, point))
        if len(batch) == 50:
            send(rig, batches.pop((partition, point.series)))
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


@pytest.mark.parametrize("instances", [1, 2, 3])
@pytest.mark.parametrize(
    ("key", "moves", "waits"),
    [(b"one host", False, False), (None, False, True), (b"one host", True, True)],
)
def test_series_that_keep_to_their_partitions_do_not_wait(monkeypatch, key, moves, waits, instances):
    rig, points = Rig(monkeypatch, 2, instances), traffic.fleet(2, 101)
    options = {
        "partition": lambda point: (int(point.series[1]) + moves * point.timestamp // 60) % 2,
        "key": lambda _: key,
    }
    rig.send(points[:200], **options)
    rig.run(6)
    rig.send(points[200:], **options)
    rig.run(0.5)
    assert rig.metric("points_total") == (200 if waits else 202)


@pytest.mark.parametrize("instances", [1, 2])
@pytest.mark.parametrize("before", [1, 2])
@pytest.mark.parametrize("running", [False, True])
def test_a_keyed_topic_that_grows_in_mid_backlog(monkeypatch, instances, before, running):
    small_window(monkeypatch, rows=1_000, fetch=50)
    rig, points = Rig(monkeypatch, before, instances), traffic.fleet(8, 1_000)
    rig.run(5 * running)
    for size, some in ((before, points[:5_500]), (4, points[5_500:])):
        rig.cluster.grow("metrics", size)
        for point in some:
            rig.clock.sleep(0.0005)
            rig.send([point], lambda p, size=size: int(p.series[1]) % size, lambda p: p.series.encode())
    assert_whole(rig, points)


def test_what_the_shards_hold_does_not_grow_with_the_backlog(monkeypatch):
    small_window(monkeypatch, rows=1_000, fetch=100)
    rig, points, most = Rig(monkeypatch, 5, 2), traffic.fleet(8, 4_000), 0
    send(rig, placed(points, 5, 500, random.Random(0)))
    rig.clock.sleep(60)
    while rig.metric("points_total") < len(points):
        rig.run(0.01)
        most = max(most, sum(s.merge.size for d in rig.daemons for s in d._worker.shards.values()))
    assert 1_000 < most < 5_000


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

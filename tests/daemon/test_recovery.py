"""Failed commits and crashes at exact places."""

import random
from collections import Counter
from itertools import chain, repeat

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from streamdetect.config import Config
from streamdetect.daemon import loop, merge, pacing, snapshots, worker
from streamdetect.kafka import memory
from streamdetect.kafka.port import CommittedOffset, Outgoing, Partition
from streamdetect.types.errors import UsageError
from tests.daemon import traffic
from tests.daemon.rig import FATES, Crash, Rig, fail_commits
from tests.daemon.traffic import Point, expected

POINTS = traffic.fleet(4, 1_200)


@settings(max_examples=10, deadline=None, derandomize=True, phases=[Phase.generate])
@given(
    st.lists(st.sampled_from(FATES), min_size=20, max_size=80),
    st.sampled_from([(1, 1), (3, 1), (1, 2), (3, 2), (4, 3)]),
    st.integers(0, 99),
)
def test_any_run_of_failed_commits_and_crashes_changes_nothing(fates, layout, seed):
    chance, (partitions, instances) = random.Random(seed), layout
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(worker, "_EVENTS_PER_COMMIT", 1)
        patch.setattr(worker, "_SNAPSHOT_BYTES_PER_COMMIT", 1)
        patch.setattr(snapshots, "_PIECE_BYTES", 4_000)
        patch.setattr(merge, "_MARGIN_ROWS", 1_500)
        patch.setattr(pacing, "_WINDOW_ROWS", 1_000)
        patch.setattr(pacing, "_LEAST_ROWS", 1)
        fail_commits(patch, chain.from_iterable([fate, *["none"] * chance.randrange(4)] for fate in fates))
        rig = Rig(patch, partitions, instances, state={"partitions": 2, "snapshot_every": "2s"})
        for start in range(0, len(POINTS), 600):
            rig.send(POINTS[start : start + 600], lambda _: chance.randrange(partitions))
            rig.cluster.publish([Outgoing("metrics", None, b"junk %d" % start, 0)])
            rig.run(1)
        rig.run(120)
        assert rig.story() == expected(POINTS)
        assert Counter(record.value for record in rig.read("streamdetect-dlq")).most_common()[0][1] == 1
        assert len(rig.read("streamdetect-dlq")) == 8


@pytest.mark.parametrize("survives", ["output", "changes", "checkpoints"])
def test_without_transactions_a_half_written_commit_loses_nothing(monkeypatch, survives):
    commit, turns = memory.MemoryMember.commit, iter(range(40))

    def half(member, writes, lease):
        if not writes.changes or next(turns, 1) % 2:
            return commit(member, writes, lease)
        for stage in ("output", "changes", "checkpoints"):
            rig.cluster.publish(getattr(writes, stage))
            if stage == survives:
                raise Crash

    monkeypatch.setattr(memory.MemoryMember, "commit", half)
    rig = Rig(monkeypatch)
    for start in range(0, len(POINTS), 100):
        rig.send(POINTS[start : start + 100])
        rig.run(1)
    rig.run(5)
    once = {(event["id"], event["revision"]): event for event in rig.events()}
    assert traffic.story(once.values()) == expected(POINTS)


@pytest.mark.parametrize("seed", range(4))
def test_a_count_that_stops_alerts_once_before_it_returns_whatever_fails(monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(worker, "_EVENTS_PER_COMMIT", 1)
    rules = [{"aggregate": {"interval": "10s", "method": "count"}, "gaps_as_zero": True, "no_data": "off"}]
    seconds = [second for second in range(-7_000, 900) if not 0 <= second < 300]
    points = [Point(name, traffic.START + second, 1.0) for second in seconds for name in "abc"]
    rig = Rig(monkeypatch, rules=rules, state={"partitions": 1, "snapshot_every": "20s"})
    rig.send(point for point in points if point.timestamp < traffic.START)
    rig.run(5)
    fail_commits(monkeypatch, [chance.choice(FATES[1:]), "none"] * 3)
    rig.run(200)
    assert [event["series"] for event in rig.events() if event["type"] == "opened"] == ["a", "b", "c"]
    rig.restart()
    rig.run(95)
    rig.send(point for point in points if point.timestamp >= traffic.START)
    rig.run(10)
    assert traffic.story(rig.events()) == expected(points, rig.config)


def test_expired_group_offsets_repeat_nothing(monkeypatch):
    rig = Rig(monkeypatch)
    rig.send(POINTS[:3_500])
    rig.run(5)
    rig.cluster.committed_offsets.clear()
    rig.restart()
    rig.send(POINTS[3_500:])
    assert rig.story() == expected(POINTS)


def test_group_offsets_that_are_reset_to_the_end_lose_nothing(monkeypatch):
    rig = Rig(monkeypatch)
    rig.run(2)
    rig.send(POINTS)
    while not rig.metric("lag_messages", stage="scoring") and not rig.metric("points_total"):
        rig.run(0.01)
    rig.cluster.committed_offsets.update(
        {log: CommittedOffset(end) for log, end in rig.cluster.ends(rig.cluster.committed_offsets).items()}
    )
    rig.restart()
    assert rig.story() == expected(POINTS)


def test_a_rebalance_that_does_not_end_is_not_ready(monkeypatch, caplog):
    rig = Rig(monkeypatch)
    rig.run(2)
    monkeypatch.setattr(rig.cluster, "lease", lambda _: None)
    rig.run(15)
    assert (rig.daemon.status.phase, caplog.text.count("its rebalance")) == ("joining the group", 1)


def test_of_two_daemons_that_start_together_on_unlike_topics_one_gives_way(monkeypatch):
    monkeypatch.setattr(worker, "refuse_foreign_group", lambda *_: None)
    rig = Rig(monkeypatch)
    rig.run(0.01)
    rig.config = Config.model_validate({"input": {"topic": "other"}})
    with pytest.raises(UsageError, match="reads metrics"):
        rig.new_daemon().step()


def steady(rig, seconds, names):
    for _ in range(seconds // 5):
        rig.send(Point(name, int(rig.clock.now), 1.0) for name in names)
        rig.run(5)


def test_silence_opens_one_event_and_a_return_closes_it(monkeypatch):
    rig = Rig(monkeypatch)
    steady(rig, 300, ["stays", "goes"])
    steady(rig, 150, ["stays"])
    rig.restart()
    steady(rig, 150, ["stays"])
    steady(rig, 20, ["stays", "goes"])
    told = [(event["series"], event["type"], event["reason"]) for event in rig.events()]
    assert told == [("goes", "opened", None), ("goes", "closed", "recovered")]


@pytest.mark.parametrize(
    ("instances", "killed_after", "down"), [(1, 5, 12), (1, 25, 12), (1, 40, 12), (1, 25, 60), (2, 25, 12)]
)
def test_a_kill_during_a_silence_does_not_hide_it(monkeypatch, instances, killed_after, down):
    rig = Rig(monkeypatch, 2, instances)
    steady(rig, 300, ["goes"])
    returns = rig.clock.now + 60
    rig.run(killed_after)
    rig.restart()
    rig.clock.sleep(min(down, returns - rig.clock.now))
    rig.run(returns - rig.clock.now)
    steady(rig, 20, ["goes"])
    told = [(event["type"], event["reason"]) for event in rig.events()]
    assert told == [("opened", None), ("closed", "recovered")]


def test_the_points_that_no_snapshot_needs_are_deleted(monkeypatch):
    rig = Rig(monkeypatch, state={"partitions": 1, "snapshot_every": "10s"})
    log = Partition("streamdetect-points", 0)
    for start in range(0, len(POINTS), 50):
        rig.send(POINTS[start : start + 50])
        rig.run(1)
        if start == 3_000:
            rig.restart()
    kept = rig.cluster.ends([log])[log] - rig.cluster.starts([log])[log]
    assert 10 < kept < rig.cluster.ends([log])[log] / 3
    assert rig.story() == expected(POINTS)
    assert rig.metric("restores_total", result="partial") == 0


def test_skipped_points_are_logged_but_not_each_time(monkeypatch, caplog):
    rig = Rig(monkeypatch)
    rig.send(POINTS[:400])
    for start in (0, 8):
        rig.send(point._replace(value=101.0) for point in POINTS[start : start + 4])
        rig.run(2)
    (told,) = (message for message in caplog.messages if "skipped" in message)
    assert "came after later ones" in told
    assert rig.metric("points_skipped_total", reason="late") == 8


def test_a_whole_topic_that_falls_silent_is_told_once_through_crashes(monkeypatch):
    monkeypatch.setattr(worker, "_EVENTS_PER_COMMIT", 3)
    rig, names = Rig(monkeypatch), [f"s{number}" for number in range(40)]
    steady(rig, 300, names)
    while not rig.events():
        rig.run(0.01)
    assert len(rig.events()) < len(names)
    fail_commits(monkeypatch, ["crash after", "crash before", "answer lost"] * 3)
    rig.run(200)
    assert sorted(event["series"] for event in rig.events("no_data")) == sorted(names)


@pytest.mark.parametrize("trouble", ["stopped", "asleep", "lagging", "broker away"])
def test_our_own_trouble_is_not_silence(monkeypatch, trouble):
    rig = Rig(monkeypatch)
    steady(rig, 300, ["steady"])
    with monkeypatch.context() as patch:
        if trouble == "stopped":
            rig.clock.sleep(600)
            rig.restart()
        elif trouble == "asleep":
            rig.clock.sleep(600)
        elif trouble == "lagging":
            read = rig.cluster.read
            patch.setattr(rig.cluster, "read", lambda p, *at: [] if p.topic == "metrics" else read(p, *at))
            steady(rig, 600, ["steady"])
        else:
            fail_commits(patch, repeat("refused"))
            rig.run(600)
    rig.run(10)
    steady(rig, 60, ["steady"])
    assert rig.events() == []
    rig.run(300)
    assert len(rig.events("no_data")) == 1


def test_history_is_learned_but_its_events_can_be_kept_off_the_output(monkeypatch):
    points = traffic.series("spiky", 2_000, 1) + traffic.outage("down", 2_000)
    dead = traffic.series("dead", 700)[:500]
    first_start = traffic.START + 730 * traffic.STEP
    rig = Rig(monkeypatch, output={"past_events": False})
    rig.clock.now = first_start
    rig.send(point for point in points + dead if point.timestamp < first_start)
    rig.run(5)
    assert rig.events() == []
    rig.send(point for point in points if point.timestamp >= first_start)
    told, whole = rig.story(), expected(points)
    assert 0 < len(told["spiky"]) < len(whole["spiky"])
    assert told["spiky"] == whole["spiky"][-len(told["spiky"]) :]
    assert [event["type"] for event in told["down"]] == ["opened", "closed"]  # It was still going on.
    rig.run(1_000)
    assert {event["series"] for event in rig.events("no_data")} == {"spiky", "down"}


@pytest.mark.parametrize("restarts", [False, True])
def test_series_that_died_before_the_first_start_raise_no_alarm(monkeypatch, restarts):
    rig = Rig(monkeypatch, state={"partitions": 2, "snapshot_every": "20s"})
    now, ages = int(rig.clock.now), {"dead": 3_600, "back": 3_600, "always late": 1_200, "just now": 10}
    for name, age in ages.items():
        rig.send(Point(name, now - age - 10 * step, 1.0) for step in reversed(range(60)))

    def wait(*spans):
        for seconds in spans:
            rig.run(seconds)
            if restarts:
                rig.restart()

    rig.clock.sleep(1)
    rig.run(1)
    rig.send([Point("always late", now - 1_190, 1.0)])
    wait(5, 30, 100, 100)
    assert sorted(event["series"] for event in rig.events()) == ["always late", "just now"]
    rig.send([Point("back", int(rig.clock.now), 1.0)])
    wait(5, 100)
    assert [(event["series"], event["type"]) for event in rig.events()[2:]] == [("back", "opened")]


def test_an_instance_that_never_caught_up_shows_a_growing_lag(monkeypatch):
    rig = Rig(monkeypatch)
    rig.send(POINTS[:1])
    with monkeypatch.context() as patch:
        patch.setattr(
            rig.cluster, "read", lambda p, *at, read=rig.cluster.read: read(p, *at) * (p.topic != "metrics")
        )
        rig.run(100)
        assert 95 < rig.metric("lag_seconds") <= 101
    rig.run(5)
    assert rig.metric("lag_seconds") < 3


def test_the_log_says_when_a_quick_start_is_done(monkeypatch, caplog):
    monkeypatch.setattr(loop, "_LOG_SECONDS", 0)
    caplog.set_level("INFO")
    rig = Rig(monkeypatch)
    rig.run(2)
    rig.send(POINTS)
    rig.run(5)
    assert caplog.messages[-1].startswith("Scored 4,800 points; 4 series watched")

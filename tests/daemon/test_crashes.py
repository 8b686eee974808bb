"""Whatever happens to the processes or the broker, the output is that of an undisturbed run."""

import random
import signal
import threading
import time
from collections import Counter
from contextlib import contextmanager

import pytest

from tests.daemon import traffic
from tests.daemon.sites import wait_for
from tests.daemon.traffic import expected


@contextmanager
def load(site, points, per_second, **options):
    """Send steadily until the block ends, and yield the list of points sent."""
    sent, done, failures = [], threading.Event(), []

    def send():
        try:
            with site.producer(delivery_timeout_ms=600_000) as producer:  # It outlasts any outage.
                for start in range(0, len(points), per_second // 10):
                    chunk = points[start : start + per_second // 10]
                    keyed = options.get("keyed", True)
                    sends = [
                        producer.send(site.input, p.json, p.series.encode() if keyed else None) for p in chunk
                    ]
                    for each in sends:
                        each.get(600)
                    sent.extend(chunk)
                    # It slows as the points run out, so that they last on a busy machine too.
                    if done.wait(0.1 * len(points) / (len(points) - start)):
                        return
        except Exception as error:
            failures.append(error)

    thread = threading.Thread(target=send, daemon=True)
    thread.start()
    try:
        yield sent
    finally:
        done.set()
        thread.join()
        assert not failures


def scores_more(daemon):
    before = daemon.metric("points_total")
    daemon.until(lambda: daemon.metric("points_total") > before)


@pytest.mark.timeout(900)
def test_twenty_kills_under_load_with_two_instances(site):
    chance = random.Random(4)
    site.create_input(4)
    site.settings["state.snapshot_every"] = "2s"
    daemons = [site.run().ready(), site.run().ready()]
    with load(site, traffic.fleet(12, 30_000), per_second=1_000) as sent:
        for kill in range(20):
            victim = chance.randrange(2)
            # Mostly one that is at work; at times one that may be joining or restoring.
            if kill % 3:
                scores_more(daemons[victim])
            else:
                daemons[victim].logs("metrics on")
            time.sleep(chance.uniform(0, 1))
            assert daemons[victim].running
            daemons[victim].kill()
            daemons[victim] = site.run()
    assert site.story() == expected(sent)
    told = Counter((incident["id"], incident["revision"]) for incident in site.incidents())
    assert max(told.values()) == 1
    assert all((incident, revision - 1) in told for incident, revision in told if revision > 1)


def test_kills_inside_a_transaction_a_snapshot_and_a_restore(site):
    points = traffic.fleet(6, 2_000)
    site.create_input(1)
    site.send(points[:3_000])
    first = site.run()
    site.catch_up()
    first.stop()
    faults = ["die_before_offsets", "die_before_commit", "die_in_snapshot", "die_in_restore"]
    for turn, fault in enumerate(faults):
        site.send(points[3_000 + turn * 2_250 :][:2_250])
        assert site.run(sabotage=[fault], state__snapshot_every="1s").exit_status() == -signal.SIGKILL
        if fault == "die_before_offsets":  # Even a subscriber with default isolation has seen none of them.
            assert site.count_uncommitted(site.output) == len(site.events())
    last = site.run()
    assert site.story() == expected(points)
    assert last.metric("restores_total", result="exact") >= 3
    assert last.metric("snapshots_damaged_total") == 0


@pytest.mark.parametrize("fenced", [True, False], ids=["as it is", "without fencing"])
def test_a_zombie_publishes_nothing_twice(site, fenced):
    points = traffic.fleet(6, 1_500)
    site.create_input(1)
    site.send(points[:6_000])
    zombie = site.run(sabotage=["freeze_before_publishing", *["no_fencing"] * (not fenced)])
    zombie.logs("Freezing")
    site.run()
    assert site.story() == expected(points[:6_000])
    zombie.signal(signal.SIGCONT)
    # Without fencing, it may get back a partition that it has just overwritten, and so restore nothing.
    zombie.logs(r"Freezing[\s\S]*" + ("Restored " if fenced else "Owning [12] of 3"))
    site.send(points[6_000:])
    assert (site.story() == expected(points)) == fenced


@pytest.mark.parametrize("changelog", [True, False], ids=["as it is", "without the changelog"])
def test_an_event_that_is_open_at_a_crash_is_closed_once(site, changelog):
    points = traffic.outage("busy", 900)
    site.create_input(1)
    site.send(points[:730])
    first = site.run()
    assert site.story() == expected(points[:730])
    first.kill()
    site.send(points[730:])
    site.run(sabotage=["no_changelog"] * (not changelog))
    assert (site.story() == expected(points)) == changelog


def test_from_one_instance_to_three_and_back_on_unkeyed_input(site):
    site.create_input(6)
    first = site.run().ready()
    with load(site, traffic.fleet(12, 20_000), per_second=1_000, keyed=False) as sent:
        first.until(lambda: first.metric("events_total"))
        daemons = [first, site.run(), site.run()]
        wait_for(lambda: [daemon.metric("partitions") for daemon in daemons] == [1, 1, 1])
        for daemon in daemons:
            scores_more(daemon)
        for daemon in daemons[:2]:
            daemon.stop()
        last = daemons[2]
        last.until(lambda: last.metric("partitions") == 3)
        scores_more(last)
    assert site.story() == expected(sent)
    assert last.metric("points_skipped_total") == 0


def test_a_broker_restart_under_load(site_on, start_broker):
    broker = start_broker({"broker.session.timeout.ms": 3_000, "broker.heartbeat.interval.ms": 500})
    site = site_on(broker.address)
    site.create_input(4)
    daemons = [site.run().ready(), site.run().ready()]
    with load(site, traffic.fleet(12, 20_000), per_second=1_000) as sent:
        wait_for(lambda: any(daemon.metric("events_total") for daemon in daemons))
        for outage, kill in enumerate([False, True], 1):
            broker.stop(kill)
            for daemon in daemons:
                daemon.until(lambda d=daemon, n=outage: d.log.count("Waiting for Kafka") >= n)
            broker.start()
            for daemon in daemons:
                scores_more(daemon.ready())
    site.cluster.close()
    assert site.story() == expected(sent)
    assert all("ERROR" not in daemon.log and "Kafka is back" in daemon.log for daemon in daemons)
    broker.stop(kill=True)
    daemons[0].stop()  # With no broker to take leave of.


def test_at_least_once_loses_nothing_and_uses_no_transactions(site):
    site.create_input(4)
    site.settings |= {"kafka.guarantee": "at_least_once", "state.snapshot_every": "2s"}
    with load(site, traffic.fleet(6, 20_000), per_second=1_000) as sent:
        for _ in range(2):
            daemon = site.run()
            daemon.until(lambda d=daemon: d.metric("events_total"))
            daemon.kill()
    site.run()
    told = site.story()
    once = {
        name: list({(e["id"], e["revision"]): e for e in events}.values()) for name, events in told.items()
    }
    assert once == expected(sent)
    # A transaction would have left its markers between the records.
    assert sum(site.ends(site.output).values()) == len(site.events())

"""State that is damaged, deleted, from another config or from a newer release."""

import json

import pytest
from kafka import TopicPartition

from streamdetect.kafka.port import Outgoing
from streamdetect.types.envelope import wrap
from tests.daemon import traffic
from tests.daemon.traffic import expected

POINTS = traffic.outage("busy", 1_000)


@pytest.fixture
def stopped(site):
    """A group that was stopped in mid-outage."""
    site.settings["state.partitions"] = 1
    site.create_input(1)
    site.send(POINTS[:730])
    daemon = site.run()
    site.catch_up()
    daemon.stop()
    return site


def damage(site, suffix, of_incidents=False):
    pieces = {record.key: record.value for record in site.read(f"{site.group}-{suffix}")}
    site.cluster.publish(
        Outgoing(f"{site.group}-{suffix}", key, value[:-1] + bytes([value[-1] ^ 1]), 0)
        for key, value in pieces.items()
        if value and key.startswith(b"incidents/") == of_incidents
    )


def delete_all(site, topic):
    with site.admin() as admin:
        admin.delete_records({TopicPartition(*partition): end for partition, end in site.ends(topic).items()})


def test_damaged_snapshots_are_reported_and_rebuilt(stopped):
    damage(stopped, "state")
    stopped.send(POINTS[730:])
    daemon = stopped.run()
    assert stopped.story() == expected(POINTS)
    assert daemon.metric("snapshots_damaged_total") == 2
    daemon.stop()
    assert "is damaged" in daemon.log
    assert "ERROR" not in stopped.run().ready().log


def test_the_incident_stage_is_rebuilt_too(stopped):
    damage(stopped, "state", of_incidents=True)
    stopped.send(POINTS[730:])
    daemon = stopped.run()
    stopped.catch_up()
    assert daemon.metric("snapshots_damaged_total") > 0
    daemon.until(lambda: stopped.incidents()[-1]["type"] == "closed")
    assert [each["type"] for each in stopped.incidents() if each["type"] != "updated"] == ["opened", "closed"]


def test_a_damaged_changelog_falls_back_on_its_earlier_records(stopped):
    damage(stopped, "ledger")
    damage(stopped, "intake")
    stopped.send(POINTS[730:])
    daemon = stopped.run()
    assert stopped.story() == expected(POINTS)
    assert daemon.log.count("damaged record") == 3  # The open event, and a head on each topic.


def test_with_nothing_left_to_rebuild_from_open_events_are_closed(stopped):
    damage(stopped, "state")
    delete_all(stopped, f"{stopped.group}-points")
    daemon = stopped.run().ready()
    *before, closing = stopped.story()["busy"]
    assert before == expected(POINTS[:730])["busy"]
    assert (closing["id"], closing["type"], closing["reason"]) == (before[-1]["id"], "closed", "state_lost")
    assert "retention has deleted" in daemon.log


def test_deleted_input_is_reported_once_and_passed_over(stopped):
    stopped.send(POINTS[730:740])
    delete_all(stopped, stopped.input)
    stopped.send(POINTS[740:])
    daemon = stopped.run()
    assert stopped.story() == expected(POINTS[:730] + POINTS[740:])
    assert daemon.metric("messages_lost_total", topic=stopped.input) == 10
    daemon.stop()
    assert "10 messages were deleted" in daemon.log
    assert "ERROR" not in stopped.run().ready().log


def test_an_input_topic_that_is_created_anew_is_read_from_its_start(stopped):
    daemon = stopped.run().ready()
    with stopped.admin() as admin:
        admin.delete_topics([stopped.input])
    daemon.logs("Waiting for the input topic")
    stopped.create_input(1)
    stopped.send(POINTS[730:])
    daemon.until(lambda: daemon.metric("points_total") == 270)
    assert stopped.story() == expected(POINTS)


def test_a_config_change_keeps_what_is_valid_and_closes_the_rest(stopped):
    unrelated = stopped.run(rules=json.dumps([{"match": {"name": "other"}, "ignore": True}]))
    stopped.send(POINTS[730:740])
    assert stopped.story() == expected(POINTS[:740])
    assert unrelated.metric("series", state="watched") == 1
    unrelated.stop()
    stopped.run(rules=json.dumps([{"match": {"name": "busy"}, "ignore": True}])).ready()
    assert stopped.story()["busy"][-1]["reason"] == "config_changed"


def test_a_newer_format_stops_the_daemon_and_is_left_untouched(stopped):
    for topic in (f"{stopped.group}-ledger", f"{stopped.group}-intake"):
        last = {record.key for record in stopped.read(topic) if record.value.startswith(b"sd")}
        stopped.cluster.publish(Outgoing(topic, key, wrap(b"sd", 3, {}), 0) for key in last)
    topics = [f"{stopped.group}-{suffix}" for suffix in ("ledger", "state", "points", "intake", "out")]
    before = stopped.ends(*topics)
    daemon = stopped.run()
    assert daemon.exit_status() == 1
    assert "format 3" in daemon.log
    assert stopped.ends(*topics) == before


def test_a_points_topic_deleted_under_a_running_daemon_costs_no_model(stopped):
    daemon = stopped.run().ready()
    with stopped.admin() as admin:
        admin.delete_topics([f"{stopped.group}-points"])
    daemon.logs("was deleted")
    stopped.send(POINTS[730:])
    assert stopped.story() == expected(POINTS)

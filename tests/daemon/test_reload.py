"""A new config takes effect while the daemon runs, and the state stays."""

import signal

import pytest

from streamdetect.config import Config
from streamdetect.daemon.reload import reload
from streamdetect.kafka.port import Outgoing, TopicSpec
from tests.daemon import traffic
from tests.daemon.rig import Rig
from tests.daemon.traffic import expected

BUSY, OTHER = traffic.outage("busy", 1_000), traffic.outage("other", 1_000)
POINTS, MID_OUTAGE = traffic.interleaved([BUSY, OTHER]), 2 * 730
IGNORE_OTHER = [{"match": {"name": "other"}, "ignore": True}]


@pytest.fixture
def rig(monkeypatch):
    rig = Rig(monkeypatch)
    rig.send(POINTS[:MID_OUTAGE])
    rig.run(5)
    return rig


def change(rig, **settings):
    rig.config = Config.model_validate({"state": {"partitions": 2}} | settings)
    reload(rig.daemon, lambda: rig.config)


@pytest.mark.parametrize("crash_after", [None, 0, 0.05, 0.1, 2])
def test_a_new_rule_closes_its_own_event_and_no_other(rig, crash_after):
    change(rig, rules=IGNORE_OTHER)
    if crash_after is not None:
        rig.run(crash_after)
        rig.restart()
    rig.run(3)
    rig.send(POINTS[MID_OUTAGE:])
    story = rig.story()
    assert story["busy"] == expected(BUSY)["busy"]
    assert [(e["type"], e["reason"]) for e in story["other"]] == [
        ("opened", None),
        ("closed", "config_changed"),
    ]
    assert rig.daemon.state_reader.facts("other").state == "ignored"
    assert len(rig.daemon.state_reader.recent_points("busy").time) == len(BUSY)


def test_counters_neither_restart_nor_count_twice(rig):
    rig.send(POINTS[:10])  # Late.
    rig.run(1)
    refits = rig.metric("refits_total")
    change(rig, detector={"sensitivity": 0.4})
    rig.run(1)
    assert rig.metric("refits_total") == refits > 0
    rig.send(POINTS[:4] + POINTS[MID_OUTAGE:])
    rig.run(1)
    assert rig.metric("points_total") == len(POINTS)
    assert rig.metric("points_skipped_total", reason="late") == 14
    assert rig.metric("config_reloads_total", result="applied") == 1


def test_turning_no_data_off_closes_the_silence(rig):
    rig.run(400)
    change(rig, rules=[{"match": {"name": "other"}, "no_data": "off"}])
    rig.run(5)
    told = sorted((e["series"], e["type"], e["reason"]) for e in rig.events("no_data"))
    assert told == [
        ("busy", "opened", None),
        ("other", "closed", "config_changed"),
        ("other", "opened", None),
    ]


def test_an_unpublished_event_from_the_past_does_not_outlive_its_model(monkeypatch):
    rig = Rig(monkeypatch, output={"past_events": False})
    rig.clock.now += 730 * traffic.STEP
    rig.send(POINTS[:MID_OUTAGE])
    rig.run(5)
    change(rig, output={"past_events": False}, rules=IGNORE_OTHER)
    rig.run(3)
    rig.send(POINTS[MID_OUTAGE:])
    assert list(rig.story()) == ["busy"]


def test_a_further_input_topic_is_read_and_the_first_not_again(rig):
    third = traffic.outage("third", 1_000)
    rig.cluster.create([TopicSpec("more", 1)])
    rig.cluster.publish(Outgoing("more", None, point.json, 0) for point in third)
    rig.send(POINTS[MID_OUTAGE:])
    change(rig, input={"topic": ["metrics", "more"]})
    assert rig.story() == expected(POINTS + third)
    assert rig.metric("points_total") == len(POINTS + third)


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"kafka": {"group_id": "new"}, "rules": IGNORE_OTHER}, "a change of kafka.group_id needs a restart"),
        ({"input": {"topic": "anomalies"}}, "anomalies"),
    ],
)
def test_what_cannot_be_applied_is_refused_whole(rig, caplog, settings, cause):
    change(rig, **settings)
    rig.send(POINTS[MID_OUTAGE:])
    assert rig.story() == expected(POINTS)
    assert rig.metric("config_reloads_total", result="refused") == 1
    assert "Keeping the old config" in caplog.text
    assert cause in caplog.text
    assert rig.metric("config_last_reload_successful") == 0
    change(rig)
    assert rig.metric("config_last_reload_successful") == 1


def test_recent_events_survive_a_restart_and_stay_few(monkeypatch):
    rig = Rig(monkeypatch, state={"partitions": 1})
    rig.send(traffic.fleet(30, 1_500))
    rig.run(5)
    closed = [event["id"] for event in rig.events() if event["type"] == "closed"]
    still_open = {event["id"] for event in rig.events()} - set(closed)
    assert len(closed) > 64
    for _ in range(2):
        status = rig.daemon.status
        assert {event.id for event in status.recent_events} == set(closed[-64:])
        assert {event.id for event in status.open_events} == still_open
        rig.restart()
        rig.daemon.state_reader.status = type(status)("starting", taken=0)
        rig.run(5)


@pytest.mark.parametrize("client", ["confluent"])
def test_sighup_reloads_the_file_and_a_bad_one_is_refused(site, tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text("rules: []")
    site.create_input(1)
    site.send(POINTS[:MID_OUTAGE])
    daemon = site.command("run", "--config", path).ready()
    site.catch_up()

    path.write_text("rules: [{ignroe: true}]")
    daemon.signal(signal.SIGHUP)
    daemon.logs(r"Keeping the old config: .*did you mean rules.ignore")
    path.write_text("rules: [{match: {name: other}, ignore: true}]")
    daemon.signal(signal.SIGHUP)
    daemon.until(lambda: daemon.metric("events_total", type="closed") == 1)

    site.send(POINTS[MID_OUTAGE:])
    story = site.story()
    assert (story["busy"], story["other"][-1]["reason"]) == (expected(BUSY)["busy"], "config_changed")
    assert daemon.metric("restores_total") == 0

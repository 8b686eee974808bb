"""What on-call people get, on a clock of our own."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdetect.inputs.formats import encode_points
from streamdetect.kafka.port import Outgoing
from streamdetect.outputs.alertmanager.active import ActiveAlerts
from streamdetect.outputs.alertmanager.triage import Triage
from streamdetect.types.points import Source
from tests.daemon import traffic
from tests.daemon.rig import Rig
from tests.monitoring.night import Night
from tests.monitoring.scene import closed, incident, opened, raised, updated
from tests.points import noise, series

MINUTE, HOUR, DAY = 60, 3600, 86_400
HOLD = 6 * MINUTE


@pytest.fixture(params=["incidents", "events"])
def send(request):
    return request.param


@pytest.fixture
def night(send):
    return Night(send)


def test_a_long_incident_is_one_alert_that_ends_with_it(night):
    night.commit(event := opened("a", night.now))
    assert night.firing == ["a warning"]
    night.wait(3 * HOUR)
    night.commit(closed(event, night.now))
    assert night.story == [["a warning"], []]


def test_an_event_within_one_commit_outlasts_the_default_group_interval(night):
    event = opened("a", night.now - 5)
    night.commit(event, closed(event, night.now))
    night.wait(5 * MINUTE + 30)
    assert night.firing == ["a warning"]
    night.wait(MINUTE)
    assert night.story == [["a warning"], []]


def test_a_rise_replaces_the_warning_with_no_gap(night):
    night.commit(event := opened("a", night.now))
    night.commit(event := raised(event, night.now))
    night.commit(closed(event, night.now))
    night.wait(HOUR)
    assert night.story == [["a warning"], ["a critical"], []]


@pytest.mark.parametrize(("pause", "alerts"), [(10, 1), (HOLD + 20, 2)])
def test_an_earlier_end_never_resolves_a_relapse(pause, alerts):
    night = Night("events")
    night.commit(event := opened("a", night.now), closed(event, night.now))
    night.wait(pause)
    night.commit(opened("a", night.now))
    night.wait(2 * HOUR)
    assert night.story == ([["a warning"], []] * alerts)[:-1]


def test_a_silence_during_an_anomaly_does_not_end_it(night):
    night.commit(opened("a", night.now, "critical"), silence := opened("a", night.now, kind="no_data"))
    night.commit(closed(silence, night.now))
    night.wait(HOUR)
    assert night.firing == ["a critical"]


@pytest.mark.parametrize("behind", [None, 500], ids=["other instance reads", "this one reads"])
def test_history_pages_only_for_what_is_still_open(night, behind):
    night.report, at = {"behind": behind}, night.now - 3 * DAY
    night.commit(quick := opened("quick", at), closed(quick, at + 60), slow := opened("slow", at))
    night.commit(dead := opened("dead", at), closed(dead, night.now, "expired"), opened("lasting", at))
    for hour in range(60):
        night.scene.newest = dict.fromkeys(("slow", "lasting"), at + (hour + 1) * HOUR)
        night.wait(9)
    night.commit(closed(slow, at + 61 * HOUR))
    night.report = {}
    night.wait(MINUTE)
    assert night.story == [["lasting warning"]]
    assert len(night.alerts) == 1


@pytest.mark.parametrize("restarts", [False, True])
def test_a_first_start_pages_for_no_series_that_died_in_an_incident_long_ago(monkeypatch, send, restarts):
    rig, points = Rig(monkeypatch, rules=[{"no_data": "off"}], alertmanager={"send": send}), traffic.outage
    rig.clock.now += 730 * traffic.STEP + 5 * HOUR
    rig.send(points("dead", 1_000)[:730] + points("late", 1_000)[:730])
    rig.run(2)
    if restarts:
        rig.restart()
    state_reader, metrics = rig.daemon.state_reader, rig.daemon.metrics
    triage = Triage(state_reader, metrics, active := ActiveAlerts(state_reader, metrics))
    for point in points("late", 1_000)[730:736]:
        rig.send([point])
        rig.run(traffic.STEP)
        triage.step(state_reader.status, rig.clock.now)
    assert len([*state_reader.status.open_events, *state_reader.status.recent_events]) == 2
    due = active.continuing(active.due(0, True, rig.clock.now), [], rig.clock.now)
    assert [posted.labels["metric"] for _, posted in due] == ["late"]


@pytest.mark.parametrize("offset", [-5 * HOUR, -3000 * DAY, 5 * HOUR])
@pytest.mark.parametrize("lasts", [0, 20 * MINUTE])
def test_a_stream_on_another_clock_pages(night, offset, lasts):
    night.wait(2 * MINUTE)
    night.scene.newest["a"] = night.now + offset
    night.commit(event := opened("a", night.now + offset))
    for _ in range(lasts // 5):
        night.scene.newest["a"] = night.now + offset
        night.wait(5)
    night.commit(closed(event, night.now + offset))
    night.wait(HOLD + 20)
    assert night.story == [["a warning"], []]


def test_an_old_file_sent_to_a_live_daemon_pages_nobody(night):
    night.wait(2 * MINUTE)
    at = night.now - 100 * DAY
    night.scene.newest["a"] = at + DAY
    night.commit(event := opened("a", at), closed(event, at + 60))
    night.wait(HOUR)
    assert night.alerts == {}


@pytest.mark.parametrize("offset", [0, -5 * HOUR])
def test_a_restart_resolves_nothing_but_what_has_closed(night, offset):
    night.commit(opened("a", night.now + offset), event := opened("b", night.now + offset))
    night.wait(HOUR)
    night.record(closed(event, night.now + offset))  # Committed, but the crash came before the post.
    night.now += 20 * MINUTE
    night.restart()
    assert night.firing == ["a warning"]
    night.wait(2 * HOUR)
    assert night.story == [["a warning", "b warning"], ["a warning"]]


@pytest.mark.parametrize("lasts", [0, HOUR])
def test_a_restart_keeps_a_hold_and_fires_no_ended_alert_again(night, lasts):
    night.commit(event := opened("a", night.now))
    night.wait(lasts)
    night.commit(closed(event, night.now))
    night.restart()
    assert night.firing == ([] if lasts else ["a warning"])
    night.wait(HOLD)
    assert night.story == [["a warning"], []]


def test_a_restart_ends_a_held_alert_that_a_milder_event_has_followed(night):
    night.commit(event := opened("a", night.now, "critical"), closed(event, night.now))
    night.commit(opened("a", night.now))
    night.restart()
    night.wait(HOLD)
    assert night.firing == ["a warning"]


def test_a_partition_that_moves_away_is_neither_resolved_nor_renewed():
    night = Night("events")
    night.commit(opened("a", night.now), opened("b", night.now))
    night.report = {"partitions": [0]}
    night.wait(50 * MINUTE)
    assert night.firing == ["a warning", "b warning"]
    night.wait(20 * MINUTE)  # The new owner would have renewed it.
    assert night.firing == ["a warning"]


def test_a_partition_that_comes_back_brings_what_its_other_owner_did(night):
    kept = [0] if night.send == "events" else [1]
    night.commit(event := opened("b1", night.now))
    night.wait(HOUR)
    night.report = {"partitions": kept}
    night.wait(10)
    night.record(closed(event, night.now), opened("b2", night.now))
    night.report = {}
    night.wait(1)
    assert night.firing == ["b2 warning"]


def test_a_lone_instance_keeps_its_alerts_through_a_kafka_outage(night):
    night.commit(opened("a", night.now))
    night.report = {"phase": "waiting for Kafka", "partitions": []}
    night.wait(3 * HOUR)
    assert night.story == [["a warning"]]


def test_an_alertmanager_that_was_away_hears_what_it_missed(night):
    night.commit(before := opened("before", night.now))
    night.is_away = True
    night.commit(closed(before, night.now), opened("open", night.now))
    night.commit(missed := opened("missed", night.now), closed(missed, night.now))
    night.wait(30 * MINUTE)
    night.is_away = False
    night.wait(1)
    assert night.firing == ["missed warning", "open warning"]
    night.wait(HOLD + 5)
    assert night.firing == ["open warning"]


def test_a_storm_is_capped_and_leaves_room_for_critical_alerts(send):
    night = Night(send, max_alerts=3)
    storm = [opened(f"a{number}", night.now) for number in range(500)]
    night.commit(*storm)
    night.commit(opened("fire", night.now, "critical"))
    night.wait(20 * MINUTE)
    assert night.story[-1] == ["a0 warning", "a1 warning", "a2 warning", "fire critical", "storm critical"]
    for first in range(0, 499, 50):
        night.commit(*(closed(event, night.now) for event in storm[first : min(first + 50, 499)]))
        night.wait(10)
    night.wait(10 * MINUTE)
    assert night.firing == ["a499 warning", "fire critical"]
    assert len(night.alerts) == 6


def test_an_alert_ends_though_a_storm_has_crowded_its_closing_out_of_the_changelog(night):
    night.commit(*(storm := [opened(f"a{number}", night.now) for number in range(100)]))
    night.wait(HOUR)
    assert len(night.firing) == 100
    night.commit(*(closed(event, night.now) for event in storm))
    assert night.firing == []


@pytest.mark.parametrize("later", [20, DAY])
@pytest.mark.parametrize("restarts", [False, True])
def test_retired_series_leave_room_for_a_dead_host_and_an_anomaly(send, later, restarts):
    night = Night(send, max_alerts=10)
    night.commit(*(retired := [opened(f"old{number}", night.now, kind="no_data") for number in range(11)]))
    night.wait(min(later, 2 * HOUR))
    assert ("storm critical" in night.firing) == (later < HOUR)
    if restarts:
        night.restart()
    night.commit(opened("dead", night.now, kind="no_data"), opened("slow", night.now))
    assert {"dead warning", "slow warning"} <= set(night.firing)
    night.restart()
    night.commit(*(closed(each, night.now, "expired") for each in retired))
    night.wait(HOUR)
    assert night.firing == ["dead warning", "slow warning"]
    assert len(night.pages) == 10 + 1 + 2


def test_a_fleet_that_falls_silent_bit_by_bit_stays_under_the_cap(send):
    night = Night(send, max_alerts=10)
    for second in range(60):
        night.commit(*(opened(f"s{second}_{number}", night.now, kind="no_data") for number in range(8)))
    assert len(night.pages) == 10 + 1


def host(name, at, **labels):
    return [opened(metric, at, labels={"host": name, "zone": "c", **labels}) for metric in ("cpu", "load")]


def own_labels(page):
    return {name: page[name] for name in page.keys() - {"alertname", "detector", "incident"}}


@pytest.mark.parametrize("moves", ["never", "by a restart", "to another instance and back"])
def test_an_incident_that_spreads_pages_again_only_when_it_turns_critical(moves):
    night = Night()

    def commit(message):
        if moves == "never":
            return night.commit(message)
        night.report = {"partitions": [1]} if "another" in moves else {}
        night.wait(1)
        night.record(message)  # Before anything is posted of it.
        night.report = {}
        return night.restart() if "restart" in moves else night.wait(1)

    first, second = host("web-1", night.now, team="web"), host("db-1", night.now, team="db")
    commit(latest := incident(*first, scope={"host": "web-1"}))
    wider = incident(*second, *first, scope={"zone": "c"})
    commit(latest := updated(latest, night.now, scope=wider.scope, top=wider.top, series_count=4))
    assert [each.annotations["scope"] for each in night.alerts.values()] == ["zone=c"]
    commit(latest := raised(latest, night.now))
    commit(latest := updated(latest, night.now, scope={}))
    night.wait(HOLD)
    commit(closed(latest, night.now))
    assert night.story == [["incident warning"], ["incident critical"], []]
    assert list(map(own_labels, night.pages)) == [
        {"host": "web-1", "team": "web", "zone": "c", "severity": "warning"},
        {"zone": "c", "severity": "critical"},
    ]


@pytest.mark.parametrize(
    ("scope", "labels"),
    [({"zone": "c"}, {"region": "eu"}), ({"host": "web-1"}, {"region": "eu", "team": "web", "zone": "c"})],
)
def test_labels_that_only_the_leading_series_share_do_not_route_it(scope, labels):
    night = Night()
    leading = host("web-1", night.now, team="web", region="eu")
    for event in (*leading, *host("db-1", night.now, team="db", region="eu"), opened("up", 0, labels=scope)):
        night.scene.known[event.series] = Source(event.name, tuple(event.labels.items()))
    night.commit(incident(*leading, scope=scope, series_count=600))
    assert list(map(own_labels, night.pages)) == [scope | labels | {"severity": "warning"}]


@pytest.mark.parametrize("has_neighbour", [False, True])
def test_a_replayed_incident_whose_series_are_on_other_instances_pages_nobody(has_neighbour):
    night = Night()
    night.wait(2 * MINUTE)
    night.scene.known = {"near": Source("near")} if has_neighbour else {}
    night.commit(event := opened("far", at := night.now - 9 * DAY))
    for hour in range(100 if has_neighbour else 20):
        night.scene.newest["near"] = at + (hour + 1) * HOUR
        night.wait(10)
    night.commit(closed(event, at + HOUR))
    night.wait(HOUR)
    assert night.alerts == {}
    night.commit(opened("lasting", at))
    night.wait(HOLD)
    assert night.firing == ["lasting warning"]


def test_a_crash_cuts_no_hold_short_though_the_trouble_began_long_before(night):
    night.commit(event := updated(opened("a", night.now - HOUR), night.now))
    night.record(closed(event, night.now))
    night.restart()
    night.wait(HOLD - 30)
    assert night.story == [["a warning"]]
    night.wait(MINUTE)
    assert night.story == [["a warning"], []]


def test_an_incident_within_a_short_downtime_pages(night):
    night.now += 9 * MINUTE
    night.restart()
    night.commit(event := opened("a", night.now - 8 * MINUTE), closed(event, night.now - 7 * MINUTE))
    assert night.firing == ["a warning"]


ACTS = st.sampled_from(["open", "raise", "close", "restart", "away", "back", "wait"])


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    st.sampled_from(["incidents", "events"]),
    st.lists(st.tuples(ACTS, st.sampled_from("ab"), st.sampled_from([1, 40, 400])), max_size=14),
)
def test_in_the_end_exactly_the_open_events_fire(send, acts):
    night, events = Night(send), {}
    for act, name, seconds in acts:
        event = events.get(name)
        if act == "open" and not event:
            night.commit(events.setdefault(name, opened(name, night.now)))
        elif act == "raise" and event and event.severity == "warning":
            events[name] = raised(event, night.now)
            night.commit(events[name])
        elif act == "close" and event:
            night.commit(closed(events.pop(name), night.now))
        elif act == "restart":
            night.restart()
        elif act in ("away", "back"):
            night.is_away = act == "away"
        night.wait(seconds)
        if not night.is_away:
            assert {f"{e.series} {e.severity}" for e in events.values()} <= set(night.firing)
    night.is_away = False
    night.wait(HOLD + 10 if all(act != "away" for act, *_ in acts) else HOUR + HOLD)
    assert night.firing == sorted(f"{event.series} {event.severity}" for event in events.values())


@pytest.mark.parametrize("send", ["incidents", "events"])
def test_the_daemon_pages_for_a_dead_host_and_an_anomaly_after_series_have_retired(monkeypatch, send):
    rig = Rig(monkeypatch, alertmanager={"send": send, "max_alerts": 10})
    state_reader, metrics = rig.daemon.state_reader, rig.daemon.metrics
    triage = Triage(state_reader, metrics, active := ActiveAlerts(state_reader, metrics))
    last = {f"job-{number}": 60 for number in range(11)} | {"dead": 75, "slow": 99, "sound": 99}
    for step in range(90):
        batches = (
            series(
                [noise(90, len(host))[step] + 90 * (host == "slow" and step > 84)],
                [rig.clock.now * 1e6],
                name,
                host=host,
            )
            for host, until in last.items()
            for name in ("cpu", "load")
            if step < until
        )
        rig.cluster.publish(Outgoing("metrics", *point) for each in batches for point in encode_points(each))
        for _ in range(10):
            rig.clock.sleep(1)
            rig.daemon.step()
        triage.step(state_reader.status, rig.clock.now)
    assert {"dead", "slow"} <= {posted.labels.get("host") for _, posted in active.due(0, True, rig.clock.now)}

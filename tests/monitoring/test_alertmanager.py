"""The daemon against the real Alertmanager, and its requests against a server that notes them."""

import logging
import socket
import ssl
import subprocess
import sys
import time
from contextlib import closing
from itertools import groupby
from urllib.parse import parse_qs, urlsplit

import pytest
import trustme

from streamdetect.config import Config
from streamdetect.config.monitoring import AlertmanagerConfig
from streamdetect.config.sources import load_config
from streamdetect.outputs import alertmanager as alerts
from streamdetect.outputs.alertmanager.client import NotDeliveredError
from streamdetect.outputs.metrics import Metrics
from streamdetect.types.errors import UsageError
from tests.monitoring.programs import Alertmanager, eventually, listening
from tests.monitoring.scene import Scene, closed, incident, opened, raised, updated
from tests.monitoring.site import CALM, HOSTILE_LABELS, HOSTILE_NAME, SPIKE, Site


def forwarding(scene):
    return closing(alerts.AlertmanagerOutput(scene, Metrics(scene)))


@pytest.fixture
def pager():
    with listening() as server:
        yield server


@pytest.fixture
def alertmanager(tmp_path, pager):
    return Alertmanager(tmp_path / "alertmanager", pager.url)


def pages(pager, name):
    told = [alert for post in pager.posts for alert in post["body"]["alerts"]]
    statuses = (alert["status"] for alert in told if alert["labels"]["metric"] == name)
    return [status for status, _ in groupby(statuses)]  # Each notification lists the whole group.


def names(alertmanager):
    return sorted(alert["labels"]["metric"] for alert in alertmanager.firing())


def changelog(send, opened=(), closed=()):
    form = incident if send == "incidents" else lambda event: event
    return {f"open_{send}": list(map(form, opened)), f"recent_{send}": list(map(form, closed))}


def test_an_event_fires_survives_a_restart_and_resolves(alertmanager, pager):
    ours = {
        "send": "events",
        "urls": [alertmanager.url],
        "hold": "3s",
        "page_url": "http://page.invalid",
        "labels": {"team": "a"},
    }
    site, labels = Site(alertmanager=ours), HOSTILE_LABELS | {"team": "b"}
    site.send("history", CALM + SPIKE + CALM, age=3 * 86_400)
    with alertmanager:
        with site.running():
            site.send(HOSTILE_NAME, CALM + SPIKE, labels)
            [alert] = eventually(alertmanager.firing)
            [event] = eventually(lambda: site.daemon.status.open_events)
            site.send("blip", CALM + SPIKE + CALM)
            eventually(lambda: pages(pager, "blip") == ["firing", "resolved"])
        with site.running():
            [again] = eventually(lambda: [a for a in alertmanager.firing() if a["endsAt"] > alert["endsAt"]])
            assert (again["fingerprint"], again["startsAt"]) == (alert["fingerprint"], alert["startsAt"])
            site.send(HOSTILE_NAME, CALM, labels)
            eventually(lambda: "resolved" in pages(pager, HOSTILE_NAME))

    assert pages(pager, HOSTILE_NAME) == ["firing", "resolved"]
    assert site.events("history") == ["opened", "closed"] and pages(pager, "history") == []
    assert alert["labels"].items() >= {
        ("alertname", "StreamAnomaly"), ("severity", "critical"), ("team", "a"), ("exported_team", "b"),
        ("exported_alertname", "theirs"), ("exported_severity", "theirs"), ("exported_series", "theirs"),
        ("job", "theirs"), ("host_name", "plain"), ("exported_host_name", "dotted"),
        ("exported___name__", "up"),
    }  # fmt: skip
    assert alert["annotations"]["event"] == event.id
    assert parse_qs(urlsplit(alert["generatorURL"]).query) == {"series": [event.series]}


def test_one_that_is_away_or_hangs_loses_nothing(alertmanager, monkeypatch):
    monkeypatch.setattr(alerts, "_RETRY_SECONDS", 0.2)
    monkeypatch.setattr(alerts, "_RESEND_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        urls = [f"http://127.0.0.1:{deaf.getsockname()[1]}", alertmanager.url]
        with Site(alertmanager={"urls": urls, "hold": "2s", "send": "events"}).running() as site:
            site.send("lasting", CALM + SPIKE)
            site.send("blip", CALM + SPIKE + CALM)
            eventually(lambda: site.events("lasting") + site.events("blip") == ["opened", "opened", "closed"])
            eventually(lambda: site.metric("alertmanager_posts_total", alertmanager=urls[1], result="failed"))
            with alertmanager:
                eventually(lambda: names(alertmanager) == ["blip", "lasting"])
                eventually(lambda: names(alertmanager) == ["lasting"])
            with alertmanager:  # It starts with no alerts.
                eventually(lambda: names(alertmanager) == ["lasting"])
            deaf.close()


def test_the_daemon_pages_once_for_a_host_by_default(alertmanager, pager):
    site = Site(alertmanager={"urls": alertmanager.url, "page_url": "http://page.invalid"})
    labels = HOSTILE_LABELS | {"incident": "theirs", "team": "b"}
    with alertmanager:
        with site.running():
            site.send(HOSTILE_NAME, CALM + SPIKE * 5, labels)
            [alert] = eventually(lambda: pager.posts and alertmanager.firing())
            [told] = site.daemon.status.open_incidents
        with site.running():
            [again] = eventually(lambda: [a for a in alertmanager.firing() if a["endsAt"] > alert["endsAt"]])
    assert (again["fingerprint"], pages(pager, HOSTILE_NAME)) == (alert["fingerprint"], ["firing"])
    assert alert["labels"].items() >= {
        ("alertname", "StreamIncident"), ("incident", told.id), ("team", "b"), ("exported_incident", "theirs")
    }  # fmt: skip
    assert alert["generatorURL"] == f"http://page.invalid/?incident={told.id}"


def test_two_incidents_are_two_pages_however_they_spread_and_move(alertmanager, pager):
    def told():
        return sorted((post["body"]["status"], post["body"]["commonLabels"]["host"]) for post in pager.posts)

    scene, now = Scene(alertmanager={"urls": alertmanager.url, "hold": "1s"}), time.time() - 5
    one, other = (incident(opened("cpu", now, labels={"host": host, "zone": "c"})) for host in "ab")
    with alertmanager:
        scene.report(open_incidents=[one, other])
        with forwarding(scene):
            eventually(lambda: len(told()) == 2)
        one = updated(one, now, scope={"zone": "c"}, top=incident(opened("load", now)).top, summary="wider")
        scene.report(open_incidents=[one, other], inherited={one.id, other.id})
        with forwarding(scene):
            eventually(lambda: "wider" in {each["annotations"]["summary"] for each in alertmanager.firing()})
        scene.report(
            open_incidents=[other], recent_incidents=[closed(one, now)], inherited={one.id, other.id}
        )
        with forwarding(scene):
            eventually(lambda: len(told()) == 3, 20)
        assert [each["labels"]["host"] for each in alertmanager.firing()] == ["b"]
    assert told() == [("firing", "a"), ("firing", "b"), ("resolved", "a")]


@pytest.mark.parametrize("send", ["incidents", "events"])
def test_a_rise_pages_as_critical_and_announces_no_end(alertmanager, pager, send):
    def told():
        sent = [alert for post in pager.posts for alert in post["body"]["alerts"]]
        return [(alert["labels"]["severity"], alert["status"]) for alert in sent]

    scene = Scene(alertmanager={"urls": alertmanager.url, "send": send})
    with alertmanager, forwarding(scene):
        scene.report(**changelog(send, [event := opened("a", time.time())]))
        eventually(told)
        scene.report(**changelog(send, [raised(event, time.time())]))
        eventually(lambda: len(told()) > 1)
        assert [alert["labels"]["severity"] for alert in alertmanager.firing()] == ["critical"]
    assert told() == [("warning", "firing"), ("critical", "firing")]


def test_the_events_of_a_host_that_goes_wrong_and_then_dies_are_two_pages(alertmanager, pager):
    scene = Scene(alertmanager={"urls": alertmanager.url, "send": "events"})
    host = [
        opened(f"metric_{number}", time.time(), kind=kind, labels={"host": "web-1"})
        for number in range(50)
        for kind in ("anomaly", "no_data")
    ]
    with alertmanager, forwarding(scene):
        scene.report(open_events=host)
        eventually(lambda: sum(len(post["body"]["alerts"]) for post in pager.posts) >= len(host))
    assert len(pager.posts) == 2


def test_a_restart_announces_only_the_ends_of_alerts_that_were_left_firing(alertmanager, pager):
    scene, then = (
        Scene(alertmanager={"urls": alertmanager.url, "send": "events", "hold": "1s"}),
        time.time() - 400,
    )
    lasting, left, unheard = (opened(name, then, labels={"zone": ""}) for name in ("on", "left", "unheard"))
    with alertmanager:
        scene.report(open_events=[lasting, left])
        with forwarding(scene):
            eventually(lambda: pager.posts)
        closings = [closed(left, then), closed(unheard, then)]
        scene.report(open_events=[lasting], recent_events=closings, inherited={left.id, unheard.id})
        with forwarding(scene):
            eventually(lambda: pages(pager, "left") == ["firing", "resolved"], 20)
    assert pages(pager, "unheard") == []


def test_a_fault_in_one_post_ends_no_later_one(pager, caplog, monkeypatch):
    monkeypatch.setattr(alerts, "_RETRY_SECONDS", 0.01)
    scene = Scene(alertmanager={"urls": pager.url})
    with forwarding(scene):
        with monkeypatch.context() as broken:
            broken.setattr(alerts.ActiveAlerts, "due", lambda *_: 1 / 0)
            eventually(lambda: "ZeroDivisionError" in caplog.text)
        scene.report(open_incidents=[incident(opened("a", time.time()))])
        eventually(lambda: any(post["body"] for post in pager.posts), 10)
    assert caplog.text.count("Traceback") == 1


def test_the_command_alerts(alertmanager):
    options = ["--set", "http.port=0", "--set", f"alertmanager.urls={alertmanager.url}"]
    command = [sys.executable, "-m", "streamdetect", "demo", *options]
    with alertmanager, subprocess.Popen(command, stdout=subprocess.DEVNULL) as demo:
        try:
            assert "StreamIncident" in {
                a["labels"]["alertname"] for a in eventually(alertmanager.firing, 180)
            }
        finally:
            demo.kill()


def test_it_follows_a_reload_and_keeps_what_works(pager, tmp_path, caplog):
    scene = Scene()
    scene.report(open_incidents=[first_one := incident(opened("a", time.time()))])
    with forwarding(scene):
        scene.config = Config(alertmanager={"urls": f"{pager.url}/prefix/api/v2/alerts"})
        first = eventually(lambda: [post for post in pager.posts if post["body"]])[0]
        assert (first["path"], first["body"][0]["labels"]["metric"]) == ("/prefix/api/v2/alerts", "a")
        scene.config = Config(alertmanager={"urls": pager.url, "token_file": tmp_path / "missing"})
        eventually(lambda: "cannot read alertmanager.token_file" in caplog.text)
        scene.report(open_incidents=[first_one, incident(opened("last", time.time()))])
    assert pager.posts[-1]["body"][-1]["labels"]["metric"] == "last"


def test_a_reload_to_events_ends_the_incidents_and_pages_for_nothing_closed(alertmanager):
    settings = {"urls": alertmanager.url, "hold": "1s"}
    scene, lasting, over = (
        Scene(alertmanager=settings),
        opened("on", time.time()),
        opened("over", time.time()),
    )
    scene.report(
        **changelog("incidents", [opened("on", time.time())]),
        **changelog("events", [lasting], [closed(over, time.time())]),
    )
    with alertmanager, forwarding(scene):
        eventually(alertmanager.firing)
        scene.config = Config(alertmanager=settings | {"send": "events"})
        eventually(lambda: any("series" in each["labels"] for each in alertmanager.firing()), 20)
        assert "over" not in names(alertmanager)
        eventually(lambda: [a["labels"]["alertname"] for a in alertmanager.firing()] == ["StreamAnomaly"], 20)


def post(url, **settings):
    alerts.connect(AlertmanagerConfig(urls=[url], **settings))[0].post([])


def test_logins_are_sent_and_a_token_file_is_read_anew(pager, tmp_path):
    post(pager.url, username="ann", password="sécret")
    token = tmp_path / "token"
    token.write_text("first\r\n", "utf-8-sig")
    [target] = alerts.connect(AlertmanagerConfig(urls=[pager.url], token_file=token))
    target.post([])
    token.write_text("second\n")
    target.post([])
    sent = [each["headers"]["Authorization"] for each in pager.posts]
    assert sent == ["Basic YW5uOnPDqWNyZXQ=", "Bearer first", "Bearer second"]


def test_a_private_authority_must_be_named(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with listening(context) as server:
        with pytest.raises(NotDeliveredError, match="certificate verify failed"):
            post(server.url)
        post(server.url, tls={"ca_file": tmp_path / "ca.pem"})
        assert len(server.posts) == 1


@pytest.mark.parametrize("status", [302, 400, 401, 404, 500])
def test_a_failure_is_logged_once_and_without_the_secret(pager, caplog, monkeypatch, status):
    monkeypatch.setattr(alerts, "_RETRY_SECONDS", 0.01)
    monkeypatch.setattr(alerts, "_STEP_SECONDS", 0.01)
    caplog.set_level(logging.DEBUG)
    pager.status, scene = status, Scene(alertmanager={"urls": pager.url, "token": "hunter2"})
    scene.report(open_incidents=[incident(opened("a", time.time()))])
    with forwarding(scene):
        eventually(lambda: len(pager.posts) > (0 if status == 400 else 3))
    assert caplog.text.count(f"HTTP {status}") == 1 and "hunter2" not in caplog.text
    assert status != 400 or len(pager.posts) <= 2


@pytest.mark.parametrize(
    ("assignments", "advice"),
    [
        (["urls=alertmanager:9093"], "write the address as"),
        (["urls=http://ann:hunter2@host.invalid"], "would show in logs"),
        (["urls=http://[1:2]"], "write the address as"),
        (["urls=http://ann:hunter2/x"], "write the address as"),
        (["urls=http://host.invalid/?token=hunter2"], "write the address as"),
        (["urls=http://host.invalid", "token=Bearer hunter2"], "without `Bearer`"),
        (["token=hunter2", "username=ann", "password=hunter2"], "keep one"),
        (["labels.severity=page"], "sets the label severity itself"),
        (["labels.incident=ours"], "sets the label incident itself"),
        (["labels={on-call: a}"], "cannot name a label"),
    ],
)
def test_wrong_settings_are_explained(assignments, advice):
    with pytest.raises(UsageError, match=advice) as refusal:
        alerts.connect(load_config(None, {}, [f"alertmanager.{each}" for each in assignments]).alertmanager)
    assert "hunter2" not in str(refusal.value)

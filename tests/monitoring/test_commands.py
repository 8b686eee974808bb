"""The commands beside an alert, as a real shell reads them."""

import subprocess

import pytest
from msgspec.structs import replace

from streamdetect.config import Config
from streamdetect.config.sources import load_config
from streamdetect.engine.selector import Selector
from streamdetect.outputs.commands import commands
from streamdetect.types.points import Source
from tests.monitoring.night import Night
from tests.monitoring.scene import incident, opened


def arguments(line):
    script = f"streamdetect() {{ printf '%s\\0' \"$@\"; }}; {line}"
    return subprocess.check_output(["sh", "-c", script], text=True).split("\0")[:-1]


@pytest.mark.parametrize(
    ("name", "labels", "selector"),
    [
        ("cpu", {"host": "web-1"}, 'cpu{host="web-1"}'),
        ("job:errors", {}, "job:errors"),
        ("--help", {"k8s.pod": "a b"}, '{__name__="--help","k8s.pod"="a b"}'),
        (
            "cpu",
            {"x": "'; echo $(echo a) `echo b` $HOME !*"},
            """cpu{x="'; echo $(echo a) `echo b` $HOME !*"}""",
        ),
        ("cpu", {"x": '"\\\n\r\x1b[201~\u202e\U000e0001é'}, r'cpu{x="\"\\\n\r\x1b[201~\u202e\U000e0001é"}'),
    ],
)
def test_names_and_labels_stay_text(name, labels, selector):
    line = commands(opened(name, 0, labels=labels), Config()).silence
    assert line.isprintable()
    assert arguments(line) == ["silence", selector, "--for", "2h"]
    assert Selector(selector).covers(Source(name, (*labels.items(), ("more", "a"))))
    assert not Selector(selector).covers(Source("other", tuple(labels.items())))


def test_an_incident_is_silenced_by_its_scope_and_never_with_the_whole_fleet():
    events = [opened("cpu", 0, labels={"host": host, "zone": "c"}) for host in "ab"]

    def selector(*members, **more):
        return arguments(commands(incident(*members, **more), Config()).silence or ":")[1:2]

    assert selector(*events, scope={"zone": "c"}) == ['{zone="c"}']
    assert selector(events[0], scope={}) == ['cpu{host="a",zone="c"}']
    assert selector(*events, scope={}) == selector(*events, scope={"rack": ""}) == []
    assert selector(*events, scope={"zone": "c" * 3_000}) == []


def test_they_reach_the_daemons_group_and_hold_nothing_of_its_login():
    sasl = {"mechanism": "PLAIN", "username": "someone", "password": "s3cret"}
    kafka = {"bootstrap_servers": "[::1]:9092,other:9093", "group_id": "payments"}
    output = {"topic": "alerts"}
    made = commands(event := opened("cpu", 0), Config(kafka=kafka | {"sasl": sasl}, output=output))
    command, event_id, verdict, *options = arguments(made.fine)
    assert (command, event_id, verdict) == ("feedback", event.id, "fine")
    assert load_config(None, {}, options[1::2]) == Config(kafka=kafka, output=output)
    assert "--config" in made.note
    assert not any(word in repr(made) for word in ("someone", "s3cret"))


@pytest.mark.parametrize(("send", "subject"), [("events", ""), ("incidents", "cpu on web-1: ")])
def test_an_alert_carries_them_and_says_why(send, subject):
    night = Night(send)
    event = replace(opened("cpu", night.now, labels={"host": "web-1"}), why=["a new high", "a sudden jump"])
    night.report = {"open_events": [event]} if send == "incidents" else {}
    night.commit(event)
    [alert] = night.alerts.values()
    assert alert.annotations["why"] == f"{subject}a new high; a sudden jump"
    assert alert.annotations["feedback_real"] == f"streamdetect feedback {event.id} real"
    assert alert.annotations["silence"].endswith("""{host="web-1"}' --for 2h""")

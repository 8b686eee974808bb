"""`feedback` and `silence` against the daemon, and their lists against `detect`."""

import json
import random
import re
from contextlib import nullcontext

import numpy as np
import pytest

from streamdetect.cli import feedback_topic, main
from streamdetect.kafka.port import Outgoing
from tests.daemon import traffic
from tests.daemon.rig import FATES, Rig, fail_commits
from tests.daemon.traffic import START, Point


def faulty(name, changes, length=2000, start=START - 2000 * 60, step=60):
    values = np.random.default_rng(list(name.encode())).normal(100, 2, length).round(3)
    for (first, end), size in changes.items():
        values[first:end] += size
    return [Point(name, start + i * step, value) for i, value in enumerate(values.tolist())]


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs a command against a rig, whose daemons go on while it waits."""

    def run(rig, *arguments, status=0):
        topic = feedback_topic.FeedbackTopic(rig.config, rig.cluster, rig.cluster.reader(0))
        monkeypatch.setattr(feedback_topic, "connect", lambda _: nullcontext(topic))
        waiting = type("Waiting", (), {"monotonic": rig.clock.monotonic, "sleep": rig.run})
        monkeypatch.setattr(feedback_topic, "time", waiting)
        capsys.readouterr()
        assert main(list(arguments)) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def told(messages):
    return [
        (each.get("series"), each["reason"] or each["type"]) for each in messages if each["type"] != "updated"
    ]


@pytest.mark.parametrize("seed", range(4))
def test_whatever_fails_detect_gives_the_same_from_the_list(monkeypatch, command, tmp_path, capsys, seed):
    chance = random.Random(seed)
    changes = {(600, 640): 40, (900, 930): 42, (1200, 1260): 41, (1500, 1520): 200, (1620, 2000): -40}
    points = traffic.interleaved([faulty(f"s{number}", changes) for number in range(4)])
    rig = Rig(monkeypatch, 1, 1 + seed % 3, state={"partitions": 3, "snapshot_every": "2s"})
    fail_commits(monkeypatch, (chance.choice([*FATES, *["none"] * 12]) for _ in range(400)))

    def send(start, end):
        rig.send(points[4 * start : 4 * end])
        rig.run(12)

    send(0, 620)
    first = {event["series"]: event["id"] for event in rig.events("anomaly")}
    assert "Closed 1 open event" in command(rig, "feedback", first["s0"][:8], "fine")
    send(620, 800)
    command(rig, "feedback", first["s1"], "fine")
    send(800, 1000)
    command(rig, "feedback", first["s1"], "undo")
    silence = re.search(r"--end (\w+)", command(rig, "silence", '{__name__=~"s[23]"}', "--for", "2h"))[1]
    send(1000, 1230)
    assert "its 2 series" in command(rig, "silence", "--end", silence)
    send(1230, 1700)
    command(
        rig, "feedback", [each for each in rig.events("anomaly") if each["series"] == "s3"][-1]["id"], "real"
    )
    send(1700, 2000)
    story = traffic.story(rig.events())
    openings = {
        series: [
            (np.datetime64(e["time"][:-1], "s").astype(int) - points[0].timestamp) // 600 * 10
            for e in own
            if e["type"] == "opened"
        ]
        for series, own in story.items()
    }
    assert openings["s0"] == [600, 1500, 1620] and openings["s1"] == [600, 1200, 1500, 1620]
    assert openings["s2"] == openings["s3"] == [600, 900, 1230, 1500, 1620]
    assert (story["s2"][-1]["reason"], story["s3"][-1]["reason"]) == ("new_normal", None)
    assert len(command(rig, "feedback", "--list").splitlines()) == 3
    (path := tmp_path / "answers.jsonl").write_text(command(rig, "feedback", "--all", "--format", "jsonl"))
    assert traffic.story(traffic.detected(points, tmp_path, capsys, "--feedback", str(path))) == story


@pytest.mark.parametrize("still_open", [True, False])
def test_feedback_on_an_incident_reaches_all_of_its_series(
    monkeypatch, command, tmp_path, capsys, still_open
):
    changes = {(600, 640): 40, (1200, 1240): 42, (1700, 1720): 200}
    points = traffic.interleaved([faulty(f"s{n}", changes if n < 14 else {}) for n in range(20)])
    rig, cut = Rig(monkeypatch, instances=2), 20 * (620 if still_open else 900)
    rig.send(points[:cut])
    rig.run(15)
    incident = rig.incidents()[0]["id"]
    assert "quiet on 14 series" in command(rig, "feedback", incident, "fine")
    rig.run(10)
    assert told(rig.incidents()) == [(None, "opened"), (None, "feedback" if still_open else "recovered")]
    rig.restart()
    rig.send(points[cut:])
    rig.run(20)
    assert [each["time"] for each in rig.incidents() if each["type"] == "opened"][1:] == [
        "2023-11-14T17:13:20Z"
    ]
    assert rig.metric("feedback", verdict="fine") == 2
    (path := tmp_path / "answers.jsonl").write_text(command(rig, "feedback", "--list", "--format", "jsonl"))
    options = "--feedback", str(path)
    assert traffic.story(traffic.detected(points, tmp_path, capsys, *options)) == traffic.story(rig.events())
    assert told(traffic.detected(points, tmp_path, capsys, "--incidents", *options)) == told(rig.incidents())


class Live:
    """A point of each series every 10 s. `wrong` and `gone` name those that are."""

    def __init__(self, rig, skews):
        self.rig, self.skews, self.wrong, self.gone = rig, skews, set(), set()
        self._random = np.random.default_rng(0)
        rig.send(
            traffic.interleaved(
                [faulty(name, {}, 400, START + skew - 4000, 10) for name, skew in skews.items()]
            )
        )

    def run(self, seconds):
        for _ in range(seconds // 10):
            values = {name: self._random.normal(100, 2) + 60 * (name in self.wrong) for name in self.skews}
            now = round(self.rig.clock.now)
            self.rig.send(
                Point(name, now + self.skews[name], values[name]) for name in values.keys() - self.gone
            )
            self.rig.run(10) if self.rig.daemons else self.rig.clock.sleep(10)


def test_a_silence_mutes_at_once_whatever_the_clocks_say_and_then_lets_go(monkeypatch, command):
    rig = Rig(monkeypatch, instances=2)
    live = Live(rig, {"c_right": 0, "c_behind": -7200, "c_ahead": 600, "c_open": 0, "c_gone": 0, "other": 0})
    live.wrong = {"c_open"}
    live.run(30)
    assert "mutes 5 series" in command(
        rig, "silence", '{__name__=~"c_.*"}', "--for", "3m", "--comment", "deploy"
    )
    live.wrong, live.gone = {"c_right", "c_behind", "c_ahead", "c_open"}, {"c_gone"}
    live.run(80)
    rig.restart()
    live.run(90)
    assert told(rig.events()) == [("c_open", "opened"), ("c_open", "silenced")]
    assert told(rig.incidents()) == [(None, "opened"), (None, "silenced")]
    assert "deploy" in command(rig, "silence", "--list") and rig.metric("silences") == 2
    facts = next(filter(None, (each.state_reader.facts("c_right") for each in rig.daemons)))
    assert [each.comment for each in facts.silences] == ["deploy"]
    live.run(100)
    assert sorted(told(rig.events())[2:]) == [(name, "opened") for name in sorted(live.wrong | live.gone)]
    assert told(rig.incidents())[2:3] == [(None, "opened")]
    assert command(rig, "silence", "--list") == "" and rig.metric("silences") == 0


@pytest.mark.parametrize("answer", ["feedback", "silenced"])
def test_an_incident_of_series_that_are_gone_can_be_answered(monkeypatch, command, answer):
    rig = Rig(monkeypatch)
    live = Live(rig, {"a": 0, "b": 0, "c": 0})
    live.run(20)
    live.gone = {"a", "b"}
    live.run(130)
    if answer == "feedback":
        assert "Closed 2 open events" in command(rig, "feedback", rig.incidents()[0]["id"], "fine")
    else:
        command(rig, "silence", '{__name__=~"a|b"}', "--for", "1m")
    live.run(30)
    rig.restart()
    live.run(30)
    assert told(rig.incidents()) == [(None, "opened"), (None, answer)]
    live.run(140)
    again = ["opened"] * (answer == "silenced")
    assert [what for series, what in told(rig.events()) if series == "a"] == ["opened", answer, *again]
    assert [what for _, what in told(rig.incidents())][2:] == again


def test_a_daemon_that_was_down_mutes_what_came_during_the_silence(monkeypatch, command):
    rig = Rig(monkeypatch)
    live = Live(rig, {"before": 0, "during": 0, "after": 0})
    live.run(20)
    rig.daemons.pop().close()
    for name in live.skews:
        if name == "during":
            assert "daemon is down" in command(rig, "silence", '{__name__=~".+"}', "--for", "1m")
        live.wrong = {name}
        live.run(30)
        live.wrong = set()
        live.run(400)
    rig.daemons.append(rig.new_daemon())
    live.run(30)
    assert {each["series"] for each in rig.events()} == {"before", "after"}


def test_junk_on_the_topic_and_unknown_ids_harm_nothing(monkeypatch, command):
    rig = Rig(monkeypatch)
    rig.run(1)
    silence = {
        "type": "silence",
        "id": "a",
        "start": "0001-01-01T00:00:00+12:00",
        "end": "9999-12-31T23:59:59-12:00",
    }
    junk = [None, b"\xff", b"[]", b'{"type":"feedback","id":"\\ud800","verdict":"undo"}']
    junk += [json.dumps(silence | {"matcher": each}).encode() for each in ("{", "nothing")]
    rig.cluster.publish(Outgoing("streamdetect-feedback", b"k", each, 0) for each in junk)
    rig.send(points := traffic.fleet(2, 1000))
    assert rig.story() == traffic.expected(points)
    assert "no event or incident has the id 0123abcd" in command(
        rig, "feedback", "0123abcd", "fine", status=2
    )
    assert "no feedback has" in command(rig, "feedback", rig.events()[0]["id"], "undo", status=2)
    assert "no silence has" in command(rig, "silence", "--end", "0123abcd", status=2)
    command(rig, "feedback", "--all")


def test_without_rights_on_the_topic_the_daemon_goes_on_until_it_has_them(monkeypatch, command, caplog):
    rig = Rig(monkeypatch)
    objection = rig.cluster.objection
    rig.cluster.objection = lambda spec: "denied" if spec.name.endswith("-feedback") else None
    rig.send(points := traffic.fleet(2, 1000))
    assert rig.story() == traffic.expected(points)
    assert caplog.text.count("without feedback and silences") == 1 and rig.daemon.status.answers_problem
    rig.cluster.objection = objection
    rig.run(30)
    assert "quiet on 1 series" in command(rig, "feedback", rig.events()[0]["id"], "fine")


def test_real_processes_heed_each_answer_once_through_a_kill(site, tmp_path, capsys):
    def command(*arguments):
        process = site.command(*arguments)
        assert process.exit_status() == 0, process.log
        return process.output

    changes = {(600, 640): 40, (900, 930): 42, (1200, 1220): 200}
    points = traffic.interleaved([faulty(f"s{number}", changes, 1300) for number in range(3)])
    site.create_input(1)
    first, second = site.run(), site.run()
    site.send(points[: 3 * 620])
    ids = {series: events[0]["id"] for series, events in site.story().items()}
    first.ready(), second.ready()
    command("feedback", ids["s0"], "fine")
    silence = re.search(r"--end (\w+)", command("silence", "s1", "--for", "1h"))[1]
    first.kill()
    site.send(points[3 * 620 : 3 * 1000])
    site.catch_up()
    second.kill()
    assert "daemon is down" in command("silence", "--end", silence)
    site.send(points[3 * 1000 :])
    site.run()
    story = site.story()
    assert {series: [each["reason"] for each in own if each["reason"]] for series, own in story.items()} == {
        "s0": ["feedback", "recovered"],
        "s1": ["silenced", "recovered"],
        "s2": ["recovered"] * 3,
    }
    (path := tmp_path / "answers.jsonl").write_text(command("feedback", "--all", "--format", "jsonl"))
    assert traffic.story(traffic.detected(points, tmp_path, capsys, "--feedback", str(path))) == story

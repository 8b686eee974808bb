"""The commands as a user runs them."""

import json
import random
import signal
from pathlib import Path

import pytest

from streamdetect.kafka.port import Outgoing, TopicSpec
from tests.broker import free_port
from tests.daemon import traffic
from tests.daemon.traffic import expected, story

NAB = Path(__file__).parents[2].parent / "shared" / "data" / "nab"


def finished(process):
    assert process.exit_status() == 0, process.log
    return process.output


def write_csv(path, points):
    path.write_text("timestamp,value\n" + "".join(f"{point.timestamp},{point.value}\n" for point in points))
    return path


@pytest.mark.skipif(not NAB.exists(), reason="the NAB data set is not beside the checkout")
def test_replayed_nab_files_give_the_events_of_detect(site):
    taxi = NAB / "realKnownCause" / "nyc_taxi.csv.gz"
    files = [taxi, *random.Random(0).sample(sorted(set(NAB.glob("*/*.csv.gz")) - {taxi}), 20)]
    site.create_input(4)
    site.run().ready()
    finished(site.command("replay", *files))
    detected = story(map(json.loads, finished(site.command("detect", "--format=jsonl", *files)).splitlines()))
    assert len(detected) >= 10
    assert site.story() == detected


def test_run_replay_tail_and_the_endpoints(site, tmp_path):
    site.forks = False
    name = "<b onclick=x>&"
    points = traffic.outage(name, 720)
    daemon = site.run().ready()
    daemon.logs(f"Waiting for the input topic {site.input}")
    live = site.command("tail")
    live.logs("Following")
    finished(site.command("replay", write_csv(tmp_path / f"{name}.csv", points)))
    assert site.story() == expected(points)

    events = site.events()
    daemon.until(lambda: daemon.metric("open_events") == 1)
    assert daemon.metric("points_total") == 720
    assert daemon.metric("series", state="watched") == 1
    assert daemon.metric("events_total") == len(events)
    assert daemon.get("/healthz")[0] == 200
    assert json.loads(daemon.get("/api/overview")[1])["featured"] == name

    old = site.command("tail", "--from-start", "--format=jsonl")
    old.until(lambda: old.output.count("\n") == len(events))
    assert list(map(json.loads, old.output.splitlines())) == events
    told = site.command("tail", "--incidents", "--from-start", "--format=jsonl")
    told.until(lambda: told.output.endswith("\n"))
    assert json.loads(told.output.splitlines()[0])["top"][0]["series"] == name
    live.until(lambda: events[-1]["id"][:8] in live.output)
    daemon.stop()
    assert "Stopped" in daemon.log
    assert daemon.output == ""


def test_silence_is_told_once_and_ends_with_the_next_point(site):
    points = traffic.series("quiet", 50)
    site.create_input(1)
    daemon = site.run(rules=json.dumps([{"no_data": "2s"}])).ready()
    site.send(points[:49])
    daemon.until(lambda: daemon.metric("events_total", kind="no_data"))
    daemon.kill()
    site.run(rules=json.dumps([{"no_data": "1h"}])).ready()
    site.send(points[49:])
    site.catch_up()
    told = [(event["kind"], event["type"], event["reason"]) for event in site.events()]
    assert told == [("no_data", "opened", None), ("no_data", "closed", "recovered")]


def test_replay_keeps_the_pace_of_the_recording(site, tmp_path):
    finished(
        site.command(
            "replay", "--speed=30", "--history", write_csv(tmp_path / "slow.csv", traffic.series("", 4))
        )
    )
    sent = [record.timestamp for record in site.read(site.input)]
    assert [dict(record.headers) for record in site.read(site.input)] == [{"streamdetect-history": b"1"}] * 4
    assert sent[-1] - sent[0] > 2_000  # Of 6 s, since a busy machine can be late with the first.


def test_unreadable_messages_become_dead_letters_and_stop_nothing(site):
    points = traffic.fleet(2, 800)
    bad = [b"\xff\xfe\x00", b'{"series": "s0", "value": "high"}', b"?" * 1_040_000]
    site.create_input(1)
    site.send(points[:700])
    site.cluster.publish(Outgoing(site.input, b"key", value) for value in bad)
    site.send([traffic.Point("s0", traffic.START + 5, 1.0), *points[700:]])
    daemon = site.run()
    assert site.story() == expected(points)
    letters = site.read(f"{site.group}-dlq")
    assert [letter.value for letter in letters] == [value[: 256 << 10] for value in bad]
    for offset, letter in enumerate(letters, 700):
        headers = dict(letter.headers)
        assert (headers["topic"], headers["offset"]) == (site.input.encode(), b"%d" % offset)
        assert headers["reason"] and headers["detail"]
    assert daemon.metric("messages_rejected_total") == 3
    assert daemon.metric("points_skipped_total") == 1
    assert "offset 701" in daemon.log


def test_several_topics_and_every_compression(site):
    codecs = ("gzip", "snappy", "lz4", "zstd")
    topics = [f"{site.input}-{codec}" for codec in codecs]
    site.cluster.create([TopicSpec(topic, 2) for topic in topics])
    points = []
    for seed, (site.input, codec) in enumerate(zip(topics, codecs, strict=True)):
        points += traffic.series(codec, 900, seed)
        site.send(points[-900:], compression_type=codec)
    site.run(input__topic=json.dumps(topics))
    assert site.story(*topics) == expected(points)


def test_a_missing_broker_is_waited_for_with_one_line(site_on):
    site = site_on(f"127.0.0.1:{free_port()}")
    daemon = site.run()
    daemon.logs("Waiting for Kafka")
    daemon.until(lambda: daemon.get("/readyz") == (503, "waiting for Kafka\n"))
    assert daemon.get("/healthz")[0] == 200
    daemon.stop()
    assert [line.split()[2] for line in daemon.log.splitlines()].count("WARNING") == 1
    assert "ERROR" not in daemon.log


def test_topics_that_would_lose_state_are_refused(site):
    site.cluster.create([TopicSpec(f"{site.group}-ledger", 3)])
    daemon = site.run()
    assert daemon.exit_status() == 1
    assert "cleanup.policy=delete" in daemon.log


def test_topics_that_cannot_be_created_are_printed(site):
    # Kafka refuses a name that differs from another only in '.' and '_'.
    site.cluster.create([TopicSpec(f"{site.output}.x", 1)])
    daemon = site.run(output__topic=f"{site.output}_x")
    assert daemon.exit_status() == 1
    assert f"--topic {site.group}-state --partitions 3" in daemon.log
    assert "--config cleanup.policy=compact" in daemon.log


@pytest.mark.parametrize("client", ["kafka-python"])
def test_demo_needs_no_broker_and_keeps_going(site_on):
    site = site_on(f"127.0.0.1:{free_port()}")
    site.forks = False
    demo = site.command("demo", "--format=jsonl")
    demo.until(lambda: "requests_per_second on web-3" in demo.output)
    demo.until(lambda: demo.metric("points_total") > 69 * 1_702 and '"recovered"' in demo.output)
    demo.signal(signal.SIGINT)
    assert {json.loads(line)["type"] for line in finished(demo).splitlines()} >= {"opened", "closed"}
    assert "Created the topics" not in demo.log

"""`run` and `check` on topics as producers fill them."""

import json

from kafka import KafkaAdminClient

from tests.connections.commands import (
    SECOND,
    check,
    create_topic,
    own_names,
    read_topic,
    running,
    send,
    spiking,
    wait_for_points,
    with_spike,
)
from tests.formats import producers


def test_run_reads_several_topics_in_every_compression_and_format(broker, client, tmp_path):
    topics = {codec: create_topic(broker) for codec in ("gzip", "snappy", "lz4", "zstd")}
    formats = {
        "gzip": ["own", "influx", "connect"],
        "snappy": ["telegraf_json", "prometheus", "mapped"],
        "lz4": ["vector", "graphite", "avro"],
        "zstd": ["otlp_proto", "otlp_json"],
    }
    names = [name for each in formats.values() for name in each]
    for codec, topic in topics.items():
        payloads = [
            payload for name in formats[codec] for payload in with_spike(getattr(producers, name), name)
        ]
        send(broker, topic, payloads, compression_type=codec)
    send(broker, topics["gzip"], [b"[" * 200_000], compression_type="gzip")

    with producers.MockRegistry() as registry:
        registry.status = 503
        settings = own_names(client) | {
            "kafka.bootstrap_servers": broker,
            "input.topic": ",".join(topics.values()),
            "input.mapping": json.dumps(producers.MAPPING),
            "input.registry.url": registry.url,
        }
        with running(tmp_path, settings) as daemon:
            daemon.logs("HTTP 503")
            registry.status = None
            wait_for_points(daemon, 700 * len(names))
            events = read_topic(
                broker, settings["output.topic"], lambda read: len(spiking(read)) >= len(names)
            )
            [letter] = read_topic(broker, f"{settings['kafka.group_id']}-dlq", bool)
            assert daemon.metric("points_total") == 700 * len(names)

    assert spiking(events) == {f'cpu_load{{host="{name}",site="a"}}' for name in names}
    assert dict(letter.headers)["reason"] == b"too_deep"


def test_check_shows_the_newest_value_of_each_series(broker, client, capsys):
    topic = create_topic(broker, partitions=3)
    old = [f"gone v=1 {SECOND}".encode()] * 10
    new = [
        f"net,host=\x1b[2J rx_total={step},load=0.5,temp=1 {SECOND + step}".encode() for step in range(2000)
    ]
    send(broker, topic, [*old, *new, b"???"])
    rules = json.dumps([{"match": {"name": "*_temp"}, "ignore": True}])

    settings = own_names(client) | {"kafka.bootstrap_servers": broker, "input.topic": topic, "rules": rules}
    status, output = check(capsys, settings)

    assert status == 0, output
    assert [line.split() for line in output.splitlines()[-3:]] == [
        ["2026-01-01", "00:33:19", value, reading, rule, f'net_{field}{{host="\\x1b[2J"}}']
        for field, value, reading, rule in [
            ("load", "0.5", "gauge?", "-"),
            ("rx_total", "1999", "counter?", "-"),
            ("temp", "1", "ignored", "1"),
        ]
    ]
    assert "1 had a problem (unknown_format)" in output


def test_check_says_what_each_topic_needs(broker, capsys):
    unknown, empty = create_topic(broker), create_topic(broker)
    send(broker, unknown, [producers.mapped({"host": "a"}, SECOND, 1.5)])

    def check_topic(topic):
        return check(capsys, {"kafka.bootstrap_servers": broker, "input.topic": topic})

    for topic, expected, words in [
        (unknown, 1, """--set 'input.mapping={"series": "metric", "labels": ["host"], "timestamp": "ts","""),
        (empty, 0, "holds no messages yet"),
        (empty[1:], 1, f"does not exist (did you mean {empty}?)"),
    ]:
        status, output = check_topic(topic)
        assert (status, words in output) == (expected, True), output


def test_check_finds_a_state_topic_that_would_lose_state(broker, client, capsys):
    settings = own_names(client) | {"kafka.bootstrap_servers": broker, "input.topic": create_topic(broker)}
    names = [
        f"{settings['kafka.group_id']}-{end}"
        for end in ("points", "ledger", "state", "intake", "dlq", "events")
    ]
    with KafkaAdminClient(bootstrap_servers=broker) as admin:
        admin.create_topics(names, wait_for_metadata=True)
    status, output = check(capsys, settings)
    assert (status, "cleanup.policy=delete" in output) == (1, True), output

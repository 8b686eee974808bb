"""What other programs do to the input stops nothing and blinds nothing, on the real broker."""

import json
import random
import re
import string
from pathlib import Path

import pytest
from confluent_kafka import Producer

from streamdetect.kafka.port import Outgoing, TopicSpec
from tests.daemon import traffic
from tests.daemon.traffic import expected


def test_an_open_transaction_holds_up_its_own_partition_alone(site):
    free, stuck = traffic.series("free", 1_000), traffic.series("stuck", 1_000, 1)
    site.create_input(2)
    daemon = site.run().ready()
    other = Producer({"bootstrap.servers": site.address, "transactional.id": site.input, "log_level": 0})
    other.init_transactions()
    other.begin_transaction()
    other.produce(site.input, stuck[0].json, b"stuck", partition=0)
    other.flush()
    site.cluster.publish(Outgoing(site.input, b"stuck", point.json, 0) for point in stuck[1:])
    site.cluster.publish(Outgoing(site.input, b"free", point.json, 1) for point in free)
    daemon.until(lambda: traffic.story(site.events()) == expected(free))
    daemon.logs(rf"transaction open on {site.input}\[0\]")
    daemon.until(lambda: daemon.metric("blocked_partitions") == 1 and daemon.metric("lag_seconds") > 10)
    other.commit_transaction()
    other.close()
    assert site.story() == expected(free + stuck)
    daemon.logs("has ended")


def test_a_point_with_the_longest_names_is_read_or_is_a_dead_letter(site):
    chance, points = random.Random(0), traffic.series("after", 1_000)
    names = ["".join(chance.choices(string.ascii_letters, k=6_000)) for _ in range(256)]
    unlike = {"series": "unlike", "timestamp": traffic.START, "values": dict.fromkeys(names, 1)}
    alike = unlike | {"series": names[0], "values": {f"c{number}": 1 for number in range(256)}}
    site.cluster.create([TopicSpec(site.input, 1, {"max.message.bytes": str(4 << 20)})])
    with site.producer(max_request_size=4 << 20) as producer:
        for point in (unlike, alike):
            producer.send(site.input, json.dumps(point).encode()).get(60)
    site.send(points)
    daemon = site.run()
    assert site.story() == expected(points)
    (letter,) = site.read(f"{site.group}-dlq")
    assert (dict(letter.headers)["offset"], dict(letter.headers)["reason"]) == (b"0", b"too_large")
    assert daemon.metric("points_total") == len(points) + 1


@pytest.mark.parametrize("client", ["kafka-python"])  # Both have one reader.
def test_a_dense_backlog_takes_little_memory(site):
    """Decoded at once, these few kilobytes on the broker would take a gigabyte."""
    site.forks = False
    site.create_input(4)
    site.settings["rules"] = json.dumps([{"match": {"name": "s*"}, "ignore": True}])
    lines = [b"s%d value=1 %d\n" % (number % 400, traffic.START + number) for number in range(2_500)]
    with site.producer(compression_type="zstd", batch_size=1 << 20) as producer:
        for number in range(1_600):
            producer.send(site.input, b"".join(lines), partition=number % 4)
    daemon = site.run()
    daemon.until(lambda: daemon.metric("points_skipped_total") == 1_600 * len(lines))
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 < 700e6


def test_a_daemon_of_another_input_may_not_join_the_group(site):
    site.create_input(1)
    first = site.run().ready()
    site.catch_up()
    second = site.run(input__topic="elsewhere")
    assert second.exit_status() == 2
    assert f"in use by a daemon that reads {site.input}" in second.log
    assert first.log.count("Owning") == 1
    first.kill()
    site.run(input__topic="elsewhere").ready()


@pytest.mark.parametrize("client", ["confluent"])
def test_instances_read_a_new_topic_while_some_lack_it(site):
    old, new = traffic.series("old", 1_000), traffic.series("new", 1_000, 1)
    topics = [site.input, f"{site.input}-2"]
    site.cluster.create([TopicSpec(name, 2) for name in topics])
    site.run().ready()
    site.run(input__topic=json.dumps(topics)).ready()
    for name, points in zip(topics, (old, new), strict=True):
        site.cluster.publish(Outgoing(name, None, point.json, n % 2) for n, point in enumerate(points))
    assert site.story(*topics) == expected(old + new)

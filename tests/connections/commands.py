"""Runs the commands as a user would, and feeds and reads their topics."""

import contextlib
import json
import random
import sys
import time
import uuid

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from streamdetect.cli import main
from tests.daemon.sites import Process

SECOND = 1_767_225_600


def unique(stem):
    return f"{stem}-{uuid.uuid4().hex[:8]}"


def arguments(settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


def own_names(client="kafka-python"):
    group = unique("group")
    return {
        "kafka.client": client,
        "kafka.group_id": group,
        "output.topic": f"{group}-events",
        "state.partitions": 1,
    }


def create_topic(address, partitions=1):
    name = unique("metrics")
    with KafkaAdminClient(bootstrap_servers=address) as admin:
        admin.create_topics({name: {"num_partitions": partitions}}, wait_for_metadata=True)
    return name


def send(address, topic, payloads, **options):
    with contextlib.closing(KafkaProducer(bootstrap_servers=address, linger_ms=50, **options)) as producer:
        for sent in [producer.send(topic, payload) for payload in payloads]:
            sent.get(30)


def with_spike(write, host, count=700):
    """Noise, and a spike at the last point."""
    noise = random.Random(0)
    values = [round(noise.gauss(50, 1), 2) for _ in range(count - 1)] + [500.0]
    return [
        write({"host": host, "site": "a"}, SECOND + 60 * step, value) for step, value in enumerate(values)
    ]


def read_topic(address, topic, enough):
    """Its committed records, once `enough` holds for them."""
    consumer = KafkaConsumer(
        bootstrap_servers=address,
        isolation_level="read_committed",
        auto_offset_reset="earliest",
        allow_auto_create_topics=False,
    )
    records, deadline = [], time.monotonic() + 60
    with contextlib.closing(consumer):
        consumer.assign([TopicPartition(topic, 0)])
        while not enough(records):
            assert time.monotonic() < deadline, records
            for fetched in consumer.poll(200).values():
                records += fetched
    return records


def spiking(records):
    events = [json.loads(record.value) for record in records]
    return {event["series"] for event in events if event["value"] == 500}


def check(capsys, settings):
    """The exit status and all output of `streamdetect check`."""
    status = main(["check", *arguments(settings)])
    return status, "".join(capsys.readouterr())


@contextlib.contextmanager
def running(folder, settings, *variables):
    """`streamdetect run`. Files in the settings are named from `folder`."""
    settings = {key: folder / value if key.endswith("_file") else value for key, value in settings.items()}
    command = [sys.executable, "-m", "streamdetect", "run", *arguments(settings | {"http.port": 0})]
    daemon = Process(["env", *variables, *command], folder / unique("run"))
    try:
        yield daemon
    finally:
        daemon.kill()
    assert "Traceback" not in daemon.log


def wait_for_points(daemon, count):
    daemon.until(lambda: daemon.metric("points_total") >= count)

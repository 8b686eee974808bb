"""A real Telegraf. It runs only if TEST_TELEGRAF names one, and a small one builds with Go:

plugins=inputs.cpu,inputs.mem,inputs.system,inputs.kernel,inputs.file,parsers.influx,outputs.kafka
plugins=$plugins,serializers.influx,serializers.json,serializers.graphite
GOBIN=$PWD/.cache go install -tags custom,$plugins github.com/influxdata/telegraf/cmd/telegraf@v1.37.2
"""

import contextlib
import os
import subprocess

import pytest

from streamdetect.config.input import InputConfig
from streamdetect.inputs.formats import Decoder
from tests.connections.commands import create_topic, own_names, read_topic, running, spiking, wait_for_points
from tests.formats.reading import rows

pytestmark = pytest.mark.skipif(
    "TEST_TELEGRAF" not in os.environ, reason="TEST_TELEGRAF names no telegraf program"
)

AGENT = """
[agent]
interval = "20ms"
flush_interval = "200ms"
[global_tags]
"odd key" = "a b,c=d"
[[inputs.cpu]]
[[inputs.mem]]
[[inputs.kernel]]
[[inputs.system]]
"""
OUTPUT = """
[[outputs.kafka]]
brokers = ["{broker}"]
topic = "{topic}"
version = "3.0.0"
"""


@contextlib.contextmanager
def telegraf(folder, config):
    (folder / "telegraf.conf").write_text(config)
    with subprocess.Popen([os.environ["TEST_TELEGRAF"], "--config", folder / "telegraf.conf"]) as process:
        try:
            yield
        finally:
            process.terminate()


def test_its_formats_give_the_same_points(broker, tmp_path):
    options = {
        "influx": "",
        "json": 'json_timestamp_units = "1ms"',
        "graphite": 'graphite_tag_support = true\ngraphite_separator = "_"',
    }
    topics = {name: create_topic(broker) for name in options}
    outputs = "".join(
        OUTPUT.format(broker=broker, topic=topic) + f'data_format = "{name}"\n{options[name]}\n'
        for name, topic in topics.items()
    )
    with telegraf(tmp_path, AGENT + outputs):
        records = {
            name: read_topic(broker, topic, lambda read: len(read) >= 100) for name, topic in topics.items()
        }
    decoded = {name: Decoder(InputConfig()).decode(read[:100]) for name, read in records.items()}

    assert [each.rejects for each in decoded.values()] == [[], [], []]
    influx, json, graphite = (set(rows(each.batch)) for each in decoded.values())
    assert influx == json
    assert {dict(source.labels)["odd key"] for source, _, _ in influx} == {"a b,c=d"}
    # Its Graphite has whole seconds, and rewrites tags.
    assert {(source.name, time, value) for source, time, value in graphite} == {
        (source.name, time - time % 10**6, value) for source, time, value in influx
    }


def test_run_scores_this_machine_with_no_config(broker, tmp_path):
    topic, level = create_topic(broker, partitions=3), tmp_path / "level"
    level.write_text("tank level=50\n")
    config = AGENT + f'[[inputs.file]]\nfiles = ["{level}"]\ndata_format = "influx"\n'
    settings = own_names() | {"kafka.bootstrap_servers": broker, "input.topic": topic}
    with running(tmp_path, settings) as daemon:
        daemon.logs(f"Reading {topic}")
        with telegraf(tmp_path, config + OUTPUT.format(broker=broker, topic=topic)):
            wait_for_points(daemon, 50_000)
            level.write_text("tank level=500\n")
            read_topic(
                broker, settings["output.topic"], lambda read: any("tank" in each for each in spiking(read))
            )
        assert daemon.metric("messages_rejected_total") == 0
        assert daemon.metric("series") >= 40

"""collectd, Metricbeat, Vector's logs and hits, Prometheus' text, and mappings that run through lists."""

import json
import re
import subprocess

import numpy as np
import pytest

from streamdetect.cli import main
from streamdetect.config import Config
from streamdetect.config.input import InputConfig, remaining_labels
from streamdetect.engine.core import Engine
from tests.formats import producers
from tests.formats.reading import SECOND, T0, decode, kinds, read, refusal, values
from tests.monitoring.programs import eventually, listening, program


@pytest.mark.parametrize("command", ["run", "check"])
def test_a_wrong_format_is_refused_at_once_with_the_right_ones(command, capsys):
    assert main([command, "--set", "input.format=telegraf"]) == 2
    assert "telegraf_json" in capsys.readouterr().err


@pytest.mark.parametrize("rates", ["true", "false"])
def test_the_real_collectd(tmp_path, rates):
    with listening() as server:
        (tmp_path / "conf").write_text(
            f'Hostname "a"\nFQDNLookup false\nBaseDir "{tmp_path}"\nPIDFile "{tmp_path}/pid"\nInterval 0.1\n'
            "LoadPlugin load\nLoadPlugin interface\nLoadPlugin write_http\n"
            f'<Plugin write_http>\n<Node "n">\nURL "{server.url}"\nFormat "JSON"\nStoreRates {rates}\n'
            "</Node>\n</Plugin>\n"
        )
        with subprocess.Popen([program("collectd"), "-f", "-C", tmp_path / "conf"]) as process:
            try:
                eventually(lambda: len(server.posts) > 1)
            finally:
                process.kill()
    messages = [post["body"] for post in server.posts]
    found = {source.series: source.kind.name for source, _, _ in read(*messages)}
    assert found['load_shortterm{host="a"}'] == "GAUGE"
    assert found['interface_if_octets_rx{host="a",plugin_instance="lo"}'] == "UNTYPED"
    assert len(read(*messages)) == sum(len(each["values"]) for message in messages for each in message)


def test_metricbeat_gives_the_modules_numbers_and_what_they_belong_to():
    event = {
        "@timestamp": "2026-01-01T00:00:00.000Z",
        "event": {"module": "system", "duration": 9},
        "metricset": {"name": "core", "period": 10_000},
        "agent": {"ephemeral_id": "x"},
        "host": {"name": "a", "ip": ["::1"], "os": {"version": "12"}},
        "system": {"core": {"id": 3, "state": "busy", "idle": {"pct": 0.5, "ticks": 7}}},
    }
    labels = '{host.name="a",system.core.id="3"}'
    assert values(event) == {f"system.core.idle.pct{labels}": 0.5, f"system.core.idle.ticks{labels}": 7}


def test_vectors_metric_to_log_keeps_its_host():
    log = {"name": "load", "kind": "absolute", "gauge": {"value": 1}, "host": "a"}
    assert values(log) == values({"log": log}) == {'load{host="a"}': 1}


@pytest.mark.parametrize("rules", [[], [{"sensitivity": 0.55}]])
def test_single_hits_are_counted_by_the_minute_also_after_a_restart(rules):
    gaps = np.random.default_rng(1).exponential(4, 6_000)
    gaps[4_500:] /= 20
    hits = [
        {
            "name": "errors",
            "kind": "incremental",
            "counter": {"value": 1 + (i % 50 == 9)},
            "timestamp": second,
        }
        for i, second in enumerate((SECOND + gaps.cumsum()).tolist())
    ]
    config, batch = Config.model_validate({"rules": rules}), decode(*hits).batch
    engine = Engine(config)
    assert engine.step(batch[:4_400]) == []
    [event] = [e for e in Engine.restore(config, engine.snapshot()).step(batch[4_400:]) if e.type == "opened"]
    assert abs(event.start.timestamp() - hits[4_500]["timestamp"]) < 120 and not event.channels
    assert kinds(hits[0] | {"interval_ms": 10_000}) == {"errors": "GAUGE"}


def test_prometheus_text_is_not_graphite():
    text = '# TYPE sent counter\nsent{to="a, \\"b\\""} 5\n{__name__="up", job="x"} 1 1767225600000\n'
    assert values(text) == {'sent{to="a, \\"b\\""}': 5, 'up{job="x"}': 1}
    assert kinds(text) == {"sent": "COUNTER", "up": "UNTYPED"}
    assert values('load{job="x"} 2 1767225600') == {'load{job="x"}': 2}


@pytest.mark.parametrize("path", ["C:\\", "\\\\server\\share", "C:\\temp\\new"])
def test_a_backslash_in_a_telegraf_tag(path):
    expected = read({"name": "disk", "tags": {"host": "a", "path": path}, "fields": {"used": 1}})
    assert read(f"disk,host=a,path={path} used=1") == read(f"disk,path={path},host=a used=1") == expected


@pytest.mark.parametrize(
    ("name", "count", "micros"),
    [
        ("org.apache.kafka.connect.data.Date", SECOND // 86_400, T0),
        ("io.debezium.time.Date", SECOND // 86_400, T0),
        ("org.apache.kafka.connect.data.Timestamp", 5, 5_000),
    ],
)
def test_connects_dates(name, count, micros):
    schema = {"fields": [{"field": "timestamp", "name": name}]}
    assert read({"schema": schema, "payload": {"timestamp": count, "value": 1}})[0][1] == micros


@pytest.mark.parametrize(
    ("document", "mapping", "expected"),
    [
        (
            {"box": "a", "all": [{"what": "x", "v": 1}, {"what": "y", "v": 2}]},
            {"series": "all.*.what", "labels": "box", "value": "all.*.v"},
            {'x{box="a"}': 1, 'y{box="a"}': 2},
        ),
        ({"cores": [1, 2]}, {"value": "cores.*"}, {'metrics{cores="0"}': 1, 'metrics{cores="1"}': 2}),
        ({"on": {"a": {"v": [1]}}}, {"value": "on.*.v.*"}, {'metrics{on="a",v="0"}': 1}),
        ({"t": [1, 2], "v": [3, 4]}, {"timestamp": "t.*", "value": "v.*"}, {"metrics": 4}),
    ],
)
def test_a_star_runs_through_a_list_or_an_object_and_merges_nothing(document, mapping, expected):
    assert values(document, mapping=mapping) == expected


def test_values_reach_into_nested_objects_and_lists():
    rows = read({"m": {"cpu": {"user": 1}, "load": [2, 3]}}, mapping={"values": "m"})
    assert [(source.channel, value) for source, _, value in rows] == [
        ("m.cpu.user", 1),
        ("m.load.0", 2),
        ("m.load.1", 3),
    ]


def test_a_proposed_mapping_works_and_scores_no_interval():
    readings = [{"name": "heat", "level": 20, "seq": 1}, {"name": "wind", "level": 3, "seq": 2}]
    document = {"device": "a", "ts": SECOND, "interval": 60, "schema_version": 2, "readings": readings}
    mapping = json.loads(re.search(r"mapping=(\{.*\})'", refusal(document).detail)[1])
    assert values(document, mapping=mapping) == {'heat{device="a"}': 20, 'wind{device="a"}': 3}


def test_labels_of_a_run_are_dropped_and_may_be_of_any_length():
    random, lasting = "9b1deb4d-3b7d-4bad-9bdd-2b0d7b3dcb6d", "web-1:9100"
    drop = InputConfig().drop_labels
    for instance, kept in ((random, ()), (lasting, (("service.instance.id", lasting),))):
        labels = {"process.command_line": "x" * 20_000, "process_pid": "7", "service.instance.id": instance}
        for write in (producers.own, producers.otlp_proto):
            [(source, _, _)] = read(write(labels, SECOND, 1.0))
            assert tuple(p for p in remaining_labels(source.labels, drop) if "scope" not in p[0]) == kept
    assert remaining_labels((("pod", "a"), ("pods", "b")), ("pod",)) == (("pods", "b"),)
    assert remaining_labels((("pod", "a"),), ()) == (("pod", "a"),)

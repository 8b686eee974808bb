"""Other JSON and Kafka Connect's envelope, read by a mapping."""

import re
import shlex

import pytest

from streamdetect.config.sources import load_config
from streamdetect.inputs.formats import Message
from streamdetect.types.errors import UsageError
from streamdetect.types.points import Source
from tests.formats import producers
from tests.formats.producers import MAPPING, dump
from tests.formats.reading import SECOND, T0, read, refusal, values

LABELS = {"host": "web-7", "site": "north"}
ROW = (Source("cpu_load", tuple(LABELS.items())), T0 + 10**6, 0.5)


@pytest.mark.parametrize(
    ("write", "format"),
    [
        (producers.mapped, "auto"),
        (producers.mapped, "json"),
        (producers.connect, "auto"),
        (producers.connect, "connect"),
    ],
)
def test_mapped_fields(write, format):
    assert read(write(LABELS, SECOND + 1, 0.5), mapping=MAPPING, format=format) == [ROW]


def test_paths_reach_into_objects_and_lists_and_keys_can_hold_dots():
    document = {"meta": {"host.name": "a", "tags": {"dc": "x"}}, "dc": "y", "data": [{"v": 1}, {"v": True}]}
    mapping = {"name": "n", "labels": "meta.host.name, meta.tags, dc, absent", "value": "data.1.v"}
    assert values(document, mapping=mapping) == {'n{dc="y",meta.host.name="a",meta.tags.dc="x"}': 1}


def test_several_values_are_channels():
    found = read({"heat": 1, "flow": {"in": 2, "out": "3"}}, mapping={"values": ["heat", "flow"]})
    assert [(source.name, source.channel, value) for source, _, value in found] == [
        ("metrics", "heat", 1),
        ("metrics", "flow.in", 2),
        ("metrics", "flow.out", 3),
    ]


def test_known_formats_are_still_read_beside_a_mapping():
    assert (
        len(read(producers.vector(LABELS, SECOND, 1), producers.own(LABELS, SECOND, 1), mapping=MAPPING)) == 2
    )


@pytest.mark.parametrize("setting", ["series", "timestamp", "value"])
def test_a_misspelt_field_is_named(setting):
    reject = refusal(producers.mapped(LABELS, SECOND, 1), mapping=MAPPING | {setting: "typo"})
    assert "no field 'typo'" in reject.detail
    assert reject.detail.endswith(f"input.mapping.{setting}")


@pytest.mark.parametrize(
    ("document", "series"),
    [
        ({"metric": "cpu", "host": "a", "ts": SECOND + 1, "value": 0.5}, 'cpu{host="a"}'),
        (
            {"series": "cpu", "tags": {"host": "a"}, "timestamp": SECOND + 1, "value": 0.5},
            'cpu{tags.host="a"}',
        ),
        ({"series": "cpu", "time": SECOND + 1, "value": 0.5}, "cpu"),
        (
            {"sensorId": 7, "createdAt": "2026-01-01T00:00:01Z", "data": {"heat": "0.5"}},
            'data.heat{sensorId="7"}',
        ),
        ({"it's $(a)": "x", "@timestamp": SECOND + 1, "response_time": 0.5}, 'response_time{it\'s $(a)="x"}'),
        ({"schema": None, "payload": {"name": "cpu", "ts": SECOND + 1, "a": 0.5, "b": 1}}, "cpu"),
    ],
)
def test_unknown_json_is_refused_with_a_mapping_that_works(document, series):
    reject = refusal(document)
    assert reject.reason == "needs_mapping"
    [assignment] = shlex.split(re.search(r"--set ('.*')", reject.detail)[1])
    source, time, value = read(document, mapping=load_config(None, {}, [assignment]).input.mapping)[0]
    assert (source.series, time, value) == (series, T0 + 10**6, 0.5)


def test_format_json_ignores_further_fields():
    assert values({"series": "cpu", "host": "a", "value": 1}, format="json") == {"cpu": 1}


def test_connect_decimals_wrapped_keys_and_tombstones():
    decimal = {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
    schema = {
        "type": "struct",
        "fields": [{"field": "in", "type": "struct", "fields": [{"field": "v", **decimal}]}],
    }
    key = dump({"schema": {"type": "string"}, "payload": "till"})
    payloads = [{"in": {"v": written}} for written in ("BOI=", "+x4=", "1234", 12.5)] + [None]
    messages = [Message(dump({"schema": schema, "payload": payload}), key, 0) for payload in payloads]
    assert read(*messages, mapping={"value": "in.v"}) == [
        (Source("till"), 0, value) for value in (12.5, -12.5, -26588.24, 12.5)
    ]


@pytest.mark.parametrize(
    ("assignment", "words"),
    [
        ("input.format=avro", "set input.registry.url"),
        ("input.mapping.series=metric", "set value"),
        ("input={format: vector, mapping: {value: v}}", "takes no mapping"),
        ("input.topic=my metrics", "not a topic name"),
        ("input.topic=[]", "at least one"),
        ("input.registry.url=registry:8081", "https://host:port"),
    ],
)
def test_a_wrong_input_section_gets_its_fix(assignment, words):
    with pytest.raises(UsageError, match=words):
        load_config(None, {}, [assignment])


@pytest.mark.parametrize("written", ["a,b", "a, b, a", "[a, b]"])
def test_several_topics(written):
    assert load_config(None, {"STREAMDETECT_INPUT__TOPIC": written}, []).input.topics == ("a", "b")

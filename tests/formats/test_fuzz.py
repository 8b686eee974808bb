"""No input crashes a parser, or changes what another message gives."""

import json
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdetect.config.input import InputConfig
from streamdetect.inputs.formats import HISTORY_HEADER, Decoder, Message, encode_points
from streamdetect.inputs.formats.registry import NAMES
from streamdetect.types.times import EARLIEST, LATEST
from tests.formats import producers
from tests.formats.reading import SECOND, rows

WRITERS = ["own", "influx", "telegraf_json", "prometheus", "vector", "graphite", "otlp_proto", "otlp_json"]
DECIMAL = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}, "field": "value"}
DATE = {"name": "org.apache.kafka.connect.data.Date", "field": "timestamp"}
SEEDS = [
    *(
        getattr(producers, name)({"host": "a", "site": "b"}, SECOND, 1.5)
        for name in [*WRITERS, "mapped", "connect", "avro"]
    ),
    b'{"series":"pump","type":"counter","values":{"a":1,"b":2}}',
    b'a\\ b,c=d\\,e f="g\\"\nh",i=2i,j=t 17\n# k\nl m=1',
    b'# TYPE a counter\na_total{b="c\\"",} 1 17 # {d="e"} 1\n{__name__="f"} NaN 1.5\n{"g.h"} 1',
    b'{"values":[1,null],"dstypes":["gauge","derive"],"dsnames":["a","b"],"plugin":"p","type":"t","time":1.5}',
    b'{"@timestamp":1,"metricset":{},"event":{"module":"m"},"host":{"name":"a"},"m":{"id":1,"n":"x","v":{"w":2}}}',
    b'{"name":"a","kind":"incremental","counter":{"value":1},"host":"h","tags":{"host":"i"}}',
    b'{"all":[{"t":1,"v":[1,2],"l":{"a":"b"}}],"by":{"k":{"v":1}}}',
    producers.dump({"schema": {"fields": [DATE]}, "payload": {"timestamp": 20_000, "value": 1}}),
    b'{"name":"a","kind":"incremental","distribution":{"samples":[{"value":1,"rate":1}]}}',
    producers.dump({"schema": {"fields": [DECIMAL]}, "payload": {"value": "BOI="}}),
    producers.dump(
        producers.otlp_request([{"name": "a", "histogram": {"dataPoints": [{"count": 1, "sum": 1}]}}])
    ),
]
PIECES = [bytes([char]) for char in b'\\"\n ,=;{}[]:#-.\0\xff'] + [b"NaN", b"1e999", b"\\ud800", b"9" * 30]

leaves = st.sampled_from(
    [None, True, 0, -1, 10**400, 1e308, float("nan"), "", "a", "1", "\ud800", "\x1b", "²"]
)
keys = st.sampled_from(["value", "name", "fields", "schema", "payload", "metrics", "\ud800", ""])
trees = st.recursive(
    leaves, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=2), max_leaves=4
)


@st.composite
def spliced(draw):
    data = draw(st.sampled_from(SEEDS))
    for _ in range(draw(st.integers(0, 3))):
        start = draw(st.integers(0, len(data)))
        piece = draw(st.sampled_from(PIECES) | st.binary(max_size=2))
        data = data[:start] + piece + data[start + draw(st.integers(0, 3)) :]
    return data


@st.composite
def grafted(draw):
    """Valid JSON of a known format, with one part replaced."""
    root = json.loads(draw(st.sampled_from([seed for seed in SEEDS if seed.startswith(b'{"')])))
    nodes, places = [root], []
    for node in nodes:
        for key in node if isinstance(node, dict) else range(len(node)):
            places.append((node, key))
            nodes += [node[key]] * isinstance(node[key], dict | list)
    node, key = places[draw(st.integers(0, len(places) - 1))]
    node[key] = draw(trees)
    return producers.dump(root)


headers = st.tuples(
    st.sampled_from(["__value_schema_id", HISTORY_HEADER, "", "\udcff", None]),
    st.sampled_from([None, b"", b"\0\0\0\0\1", b"\0\xff\xff\xff\xff", b"\1" * 17]) | st.binary(max_size=18),
)
messages = st.builds(
    Message,
    spliced() | grafted() | st.binary(max_size=20) | st.none(),
    st.sampled_from([None, b"k", b"\xff", b'{"schema":']),
    st.sampled_from([0, None, -1, -(2**63), 2**63 - 1]),
    st.just("metrics"),
    st.lists(headers, max_size=2),
)


@pytest.fixture(scope="module")
def decoders():
    with producers.MockRegistry() as registry:
        shared = {"registry": {"url": registry.url}}
        configs = [InputConfig(format=name, **shared) for name in NAMES]
        configs += [
            InputConfig(mapping=producers.MAPPING, **shared),
            InputConfig(mapping={"values": "values,value"}),
            InputConfig(mapping={"value": "all.*.v.*", "timestamp": "all.*.t", "labels": "all.*.l,by.*"}),
            InputConfig(mapping={"values": "by.*,all", "series": "all.*.t"}),
        ]
        yield [(Decoder(config), Decoder(config)) for config in configs]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(messages, min_size=3, max_size=8))
def test_any_messages_give_sound_rows_whatever_came_before(decoders, messages):
    for seasoned, forgetful in decoders:
        together = seasoned.decode(messages * 2)
        for place, message in enumerate(messages * 2):
            forgetful._rows.known.clear()
            alone = forgetful.decode([message])
            assert rows(together.batch[together.message == place]) == rows(alone.batch)
            assert [each[1:] for each in together.rejects if each.message == place] == [
                each[1:] for each in alone.rejects
            ]
        assert all(EARLIEST <= time <= LATEST for time in together.batch.time)
        assert len(list(encode_points(together.batch))) == together.batch.first.sum()
        assert all(reject.detail.isprintable() and len(reject.detail) < 1000 for reject in together.rejects)


@pytest.mark.parametrize("seed", range(len(SEEDS)))
def test_a_long_run_of_one_piece_neither_stalls_nor_spoils_the_next_message(seed):
    data, decoder, random = SEEDS[seed], Decoder(InputConfig()), Random(seed)
    for _ in range(15):
        start = random.randrange(len(data))
        piece = random.choice([data[start : start + random.randint(1, 6)], random.choice(PIECES)])
        message = Message(
            data[:start] + piece * (100_000 // len(piece)) + data[start:], timestamp=0, topic="t"
        )
        decoded = decoder.decode([message, Message(b"load 1 1774447500")])
        assert decoded.message[-1] == 1, (data[:start], piece)

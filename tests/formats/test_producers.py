"""What Telegraf, prometheus-kafka-adapter, Vector and Graphite clients write."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdetect.types.points import Kind, Source
from tests.formats import producers
from tests.formats.reading import SECOND, T0, decode, kinds, read, refusal, values

KINDS = {
    "influx": Kind.UNTYPED,
    "telegraf_json": Kind.UNTYPED,
    "prometheus": Kind.UNTYPED,
    "graphite": Kind.UNTYPED,
    "vector": Kind.GAUGE,
    "otlp_proto": Kind.GAUGE,
    "otlp_json": Kind.GAUGE,
}


@pytest.mark.parametrize("format", KINDS)
def test_each_format_gives_the_same_point_by_name_and_under_auto(format):
    payload = getattr(producers, format)({"site": "north", "host": "web-7"}, SECOND + 60, 0.42)
    source = Source("cpu_load", (("host", "web-7"), ("site", "north")), kind=KINDS[format])
    assert read(payload) == read(payload, format=format) == [(source, T0 + 60_000_000, 0.42)]
    for other in KINDS.keys() - {format}:
        assert refusal(payload, format=other).detail


def test_line_protocol_gives_a_series_for_each_number_and_boolean():
    fields = 'rx=91i,tx=7u,load=-1e-2,up=true,ok=F,note="x \\"y\\", z=1\nw v=2 3"'
    line = f"net,site=east\\ wing {fields} 1767225601000000000"
    assert values(f"# a comment\n\n{line}\r\n{line}\n") == {
        f'net_{field}{{site="east wing"}}': value
        for field, value in {"rx": 91, "tx": 7, "load": -0.01, "up": 1, "ok": 0}.items()
    }


def test_line_protocol_times():
    assert [time for _, time, _ in read("a b=1", "a b=1 1767225601", "a b=1 -1\r\n")] == [
        T0,
        T0 + 10**6,
        -(10**6),
    ]


def test_telegrafs_prometheus_input_keeps_its_names_and_types():
    assert kinds("prometheus jobs_total=1", "jobs counter=1", "heap gauge=1") == {
        "jobs_total": "UNTYPED",
        "jobs_counter": "COUNTER",
        "heap_gauge": "GAUGE",
    }


@pytest.mark.parametrize(
    "line", ["a b=", "a b=x 1", "a b=1,c 1", 'a b="open', "a,t b=1 1", ",t=1 b=1 1", "a b=1 1 1"]
)
def test_a_bad_line_costs_only_itself(line):
    decoded = decode(f"a b=1 1\n{line}\na b=2 2")
    assert decoded.batch.value.tolist() == [1, 2]
    assert [reject.reason for reject in decoded.rejects] == ["bad_line"]


words = st.text('ab ,="é\\', min_size=1, max_size=6).filter(lambda word: not word.endswith("\\"))


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    words,
    st.dictionaries(words, words, max_size=3),
    st.dictionaries(words, st.floats(-9, 9) | st.text(), min_size=1),
)
def test_line_protocol_and_json_agree_whatever_needs_escaping(name, tags, fields):
    def escape(text, special=" ,="):
        return "".join("\\" * (char in special) + char for char in text)

    def spell(value):
        return '"' + escape(value, '"\\') + '"' if isinstance(value, str) else repr(value)

    head = escape(name, " ,") + "".join(f",{escape(key)}={escape(text)}" for key, text in tags.items())
    line = f"{head} {','.join(f'{escape(key)}={spell(value)}' for key, value in fields.items())} {SECOND}\n"
    assert read(line * 2) == read({"metrics": [{"name": name, "tags": tags, "fields": fields}] * 2})


def test_telegraf_json_skips_strings_and_can_be_empty():
    metric = {"name": "net", "tags": {}, "timestamp": SECOND * 1000}
    assert values(metric | {"fields": {"up": True, "v": "1.2"}}, metric | {"fields": {}}) == {"net_up": 1}


def test_a_prometheus_stale_marker_is_routine():
    assert values(producers.prometheus({}, SECOND, "NaN")) == {"cpu_load": None}


def test_graphite_takes_fractions_and_the_time_of_receipt():
    assert read("a.b nan 1767225600.5\na.b\t2 -1\r\n") == [
        (Source("a.b", kind=Kind.UNTYPED), T0 + 500_000, None),
        (Source("a.b", kind=Kind.UNTYPED), T0, 2),
    ]


@pytest.mark.parametrize(
    ("kind", "shape", "expected"),
    [
        ("absolute", "gauge", "GAUGE"),
        ("incremental", "gauge", "CHANGE"),
        ("absolute", "counter", "COUNTER"),
        ("incremental", "counter", "GAUGE"),
    ],
)
def test_vector_says_what_a_value_means(kind, shape, expected):
    assert kinds({"name": "jobs_total", "kind": kind, shape: {"value": 3}}) == {"jobs_total": expected}


@pytest.mark.parametrize(
    "shape",
    [
        {"aggregated_histogram": {"buckets": [], "count": 3, "sum": 7}},
        {"aggregated_summary": {"quantiles": [], "count": 3, "sum": 7}},
        {
            "distribution": {
                "samples": [{"value": 2, "rate": 2}, {"value": 3, "rate": 1}],
                "statistic": "summary",
            }
        },
        {"sketch": {"sketch": {"AgentDDSketch": {"count": 3, "sum": 7, "min": 2}}}},
    ],
)
def test_vector_distributions_give_a_count_and_a_sum(shape):
    assert values({"name": "wait", "kind": "incremental", **shape}) == {"wait_count": 3, "wait_sum": 7}


def test_vector_sets_odd_tags_and_logs():
    metric = {
        "name": "users",
        "kind": "absolute",
        "tags": {"a": None, "b": ["x"]},
        "set": {"values": ["p", "q"]},
    }
    assert values(metric) == {'users{b="[\\"x\\"]"}': 2}
    assert refusal({"log": {"message": "hello"}}).reason == "not_a_metric"

"""OTLP, with the official SDK's encoder as the witness."""

import pytest
from google.protobuf.json_format import MessageToJson
from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from opentelemetry.sdk.metrics import Counter, Histogram, MeterProvider
from opentelemetry.sdk.metrics.export import AggregationTemporality, InMemoryMetricReader
from opentelemetry.sdk.metrics.view import ExponentialBucketHistogramAggregation, View
from opentelemetry.sdk.resources import Resource

from streamdetect.config.input import InputConfig
from streamdetect.inputs.formats import Decoder, Message, otlp
from tests.formats.producers import attributes, dump, otlp_gauge, otlp_request, protobuf
from tests.formats.reading import SECOND, decode, read, rows, values

ENCODINGS = [
    lambda request: request.SerializeToString(),
    lambda request: MessageToJson(request, use_integers_for_enums=True),
    MessageToJson,
]


@pytest.mark.parametrize("encode", ENCODINGS)
@pytest.mark.parametrize(("temporality", "total"), [("CUMULATIVE", "COUNTER"), ("DELTA", "GAUGE")])
def test_what_the_sdk_exports(encode, temporality, total):
    reader = InMemoryMetricReader(dict.fromkeys([Counter, Histogram], AggregationTemporality[temporality]))
    view = View(instrument_name="size", aggregation=ExponentialBucketHistogramAggregation())
    resource = Resource({"host.name": "web-7"})
    meter = MeterProvider([reader], resource, shutdown_on_exit=False, views=[view]).get_meter("shop", "1.2")
    given = {"code": 200, "cached": True, "share": 0.5, "path": ["a", "b"]}
    meter.create_counter("orders").add(5, given)
    meter.create_up_down_counter("queued").add(-2, given)
    meter.create_gauge("heat").set(0.0, given)
    for histogram in map(meter.create_histogram, ["wait", "size"]):
        histogram.record(1.5, given)
        histogram.record(2.5, given)
    data = reader.get_metrics_data()

    found = read(encode(encode_metrics(data)))

    assert {source.name: (source.kind.name, value) for source, _, value in found} == {
        "orders": (total, 5),
        "queued": ("GAUGE", -2),
        "heat": ("GAUGE", 0),
        **{f"{name}_count": (total, 2) for name in ("wait", "size")},
        **{f"{name}_sum": (total, 4) for name in ("wait", "size")},
    }
    labels = {"cached": "true", "code": "200", "host.name": "web-7", "otel_scope_name": "shop"}
    labels |= {"path": '["a","b"]', "share": "0.5"}
    assert {source.labels for source, _, _ in found} == {tuple(labels.items())}
    metrics = data.resource_metrics[0].scope_metrics[0].metrics
    assert {time for _, time, _ in found} == {
        each.data.data_points[0].time_unix_nano // 1000 for each in metrics
    }


@pytest.mark.parametrize("encode", [dump, protobuf])
class TestBothEncodings:
    def test_hosts_stay_apart_when_a_point_repeats_a_resource_key(self, encode):
        metric = {
            "name": "up",
            "gauge": {"dataPoints": [{"attributes": attributes({"id": "x"}), "asInt": "1"}]},
        }
        assert values(*(encode(otlp_request([metric], {"id": host})) for host in "ab")) == {
            'up{id="x",resource.id="a"}': 1,
            'up{id="x",resource.id="b"}': 1,
        }

    def test_a_point_without_a_value_is_never_zero(self, encode):
        points = [{"flags": 1, "asDouble": 0}, {}, {"asDouble": "NaN"}, {"asInt": "3"}]
        decoded = decode(encode(otlp_request([{"name": "up", "gauge": {"dataPoints": points}}])))
        assert str(decoded.batch.value.tolist()) == "[nan, nan, 3.0]"
        assert [reject.reason for reject in decoded.rejects] == ["no_value"]

    def test_a_sum_is_read_only_where_it_is_known(self, encode):
        histogram = {"name": "h", "histogram": {"aggregationTemporality": 2, "dataPoints": [{"count": "2"}]}}
        summary = {"name": "s", "summary": {"dataPoints": [{"count": "2"}]}}
        assert values(encode(otlp_request([histogram, summary]))) == {"h_count": 2, "s_count": 2, "s_sum": 0}


def test_protobuf_that_begins_like_json():
    payloads = [protobuf(otlp_gauge([({"pad": "x" * size}, SECOND, 1.0)])) for size in range(1, 100)]
    assert {b"\n{", b"\n["} <= {payload[:2] for payload in payloads}
    assert len(read(*payloads)) == len(payloads)


@pytest.mark.parametrize("encode", [dump, protobuf])
def test_known_series_are_read_as_new_ones_are_and_without_the_full_walk(encode, monkeypatch):
    def request(host, number):
        point = {"attributes": attributes({"disk": "a"}), "timeUnixNano": f"{SECOND + number}000000000"}
        total = {"dataPoints": [{**point, "asInt": str(number)}], "isMonotonic": True}
        metrics = [
            {"name": "heat", "gauge": {"dataPoints": [{**point, "asDouble": number, "flags": number % 2}]}},
            {"name": "reads", "sum": {**total, "aggregationTemporality": 2}},
            {"name": "reads", "sum": {**total, "aggregationTemporality": 1}},
            {"name": "wait", "histogram": {"dataPoints": [{**point, "count": "3", "sum": number}]}},
            {"name": "size", "histogram": {"dataPoints": [{**point, "count": str(number)}]}},
            {"name": "age", "summary": {"dataPoints": [{**point, "count": "4"}]}},
        ]
        return Message(encode(otlp_request(metrics, {"host": host})))

    later = [request(host, number) for number in (1, 2) for host in "ab"]
    expected = [row for message in later for row in read(message)]
    decoder = Decoder(InputConfig())
    decoder.decode([request(host, 0) for host in "ab"])
    monkeypatch.delattr(otlp, "read")
    assert rows(decoder.decode(later).batch) == expected

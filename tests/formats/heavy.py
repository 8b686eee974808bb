"""Decodes the costliest messages that we know, under caps on memory and processor time.

A program of its own, so that the caps bind nothing else. It prints how each message ended.
"""

import json
import resource
import signal

from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

from streamdetect.inputs.formats import Message
from streamdetect.inputs.formats.limits import MAX_MESSAGE_BYTES as FULL
from streamdetect.inputs.formats.limits import MAX_POINTS
from tests.formats.producers import (
    AVRO_SCHEMA,
    MockRegistry,
    attributes,
    dump,
    framed,
    otlp_request,
    protobuf,
)
from tests.formats.reading import decode

MEMORY_BYTES = 2**30
SECONDS_EACH = 10
QUOTES = '\\"' * 4000
LONG_TAGS = ",".join(f"{key}={'x' * 5000}" for key in "abc")


def fill(start, piece, end=b""):
    return start + piece * ((FULL - len(start) - len(end)) // len(piece)) + end


def fields(count):
    return ",".join(f"f{number}=1" for number in range(count))


def gauge(points, resource=None, name="m"):
    return otlp_request([{"name": name, "gauge": {"dataPoints": points}}], resource)


def empty_protobuf_points():
    request = MetricsData.FromString(protobuf(gauge([])))
    request.resource_metrics[0].scope_metrics[0].metrics[0].gauge.MergeFromString(b"\n\0" * (FULL // 2 - 50))
    return request.SerializeToString()


def connect_structs():
    schema = {"items": {"fields": [{"field": f"Decimal{number}"} for number in range(50_000)]}}
    return dump({"schema": schema, "payload": [{"series": "a", "value": 1}] * 50_000})


def beat(labels, count):
    own = labels | {f"v{number}": 1 for number in range(count)}
    return dump({"@timestamp": 1, "metricset": {"module": "m"}, "m": own})


def avro_with(kind, value):
    schema = {**AVRO_SCHEMA, "fields": [{"name": "value", "type": kind}]}
    registry.schemas["/schemas/ids/2"] = {"schema": json.dumps(schema)}
    return framed(2, schema, {"value": value})


CASES = {
    "a byte too long": (lambda: b" " * FULL + b"1", "too_large"),
    "padded point": (lambda: fill(b'{"series":"a","value":1', b" ", b"}"), 1),
    "open brackets": (lambda: fill(b"", b"["), "too_deep"),
    "empty objects": (lambda: fill(b"[", b"{},", b"{}]"), "too_many_points"),
    "unknown objects": (lambda: dump([{"a": 1}] * MAX_POINTS), "needs_mapping"),
    "long integer": (lambda: fill(b'{"value":', b"9", b"}"), "bad_json"),
    "long timestamp": (lambda: fill(b'{"value":1,"timestamp":"1.', b"9", b'"}'), 1),
    "most new series": (
        lambda: dump([{"series": f"s{n}", "value": 1} for n in range(MAX_POINTS)]),
        MAX_POINTS,
    ),
    "many channels": (lambda: dump([{"values": dict.fromkeys(range(256), 1)}] * 3000), "too_many_points"),
    "many lines": (lambda: fill(b"", b"a b=1\n"), "too_many_points"),
    "many fields": (lambda: fill(b"a ", b"b=1,", b"b=1 1"), "too_many_points"),
    "many tags": (lambda: b"a" + b",t=1" * MAX_POINTS + b" b=1 1", "too_many_labels"),
    "many graphite tags": (lambda: fill(b"a", b";t=1", b" 1 1"), "too_many_labels"),
    "tags times fields": (lambda: f"a,{LONG_TAGS} {fields(MAX_POINTS)} 1", "too_large"),
    "backslashes": (lambda: fill(b"", b"\\"), "unknown_format"),
    "open string": (lambda: fill(b'a b="', b'\\"'), "bad_line"),
    "open strings": (lambda: fill(b"", b'a b="' + b"x" * 100 + b"\n"), "bad_line"),
    "comments": (lambda: fill(b"", b"#\n"), "unknown_format"),
    "empty protobuf points": (empty_protobuf_points, "too_many_points"),
    "long metric name": (
        lambda: dump(gauge([{"asInt": 1}] * 9000, name="x" * (FULL // 2))),
        "label_too_long",
    ),
    "resource times points": (
        lambda: dump(
            gauge([{"asInt": 1, "attributes": attributes({"n": str(n)})} for n in range(50_000)], WIDE)
        ),
        "too_large",
    ),
    "connect fields times structs": (connect_structs, 50_000),
    "many envelopes": (lambda: dump([{"schema": None, "payload": {"value": 1}}] * MAX_POINTS), MAX_POINTS),
    "long key": (lambda: Message(dump([{"value": 1}] * MAX_POINTS), b"k" * FULL, 0), "label_too_long"),
    "empty tags": (lambda: f"a{',' * (FULL // 2)} {fields(MAX_POINTS)} 1", "bad_line"),
    "long tag repeated short": (
        lambda: f"a,t={'x' * (FULL // 2)},t=x {fields(MAX_POINTS)} 1",
        "label_too_long",
    ),
    "strings before a NaN": (lambda: fill(b"[", b'"",', b"NaN]"), "too_many_points"),
    "escaped labels": (lambda: "".join(f'a{{b="{n}{QUOTES}"}} 1 1\n' for n in range(1000)), 1000),
    "many prometheus labels": (
        lambda: ("a{" + "".join(f'k{n}="",' for n in range(3000)) + "} 1 1\n") * 250,
        "too_many_labels",
    ),
    "metricbeat labels times numbers": (lambda: beat({f"l{n}": "x" for n in range(100)}, 90_000), 90_000),
    "collectd values": (
        lambda: dump(
            {
                "plugin": "p" * 8000,
                "values": [1] * 500_000,
                "dstypes": [""] * 500_000,
                "dsnames": [""] * 500_000,
            }
        ),
        "too_many_points",
    ),
    "long avro decimal": (
        lambda: avro_with({"type": "bytes", "logicalType": "decimal", "precision": 9}, b"\1" * 600_000),
        "bad_avro",
    ),
    "long avro array": (lambda: avro_with({"type": "array", "items": "int"}, [0] * 10**6), "too_large"),
}
WIDE = {f"key{number}": "x" * 100 for number in range(120)}

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    with MockRegistry() as registry:
        for name, (build, _) in CASES.items():
            payload = build()
            signal.setitimer(signal.ITIMER_PROF, SECONDS_EACH)  # Its signal ends the process.
            decoded = decode(payload, registry={"url": registry.url})
            left, _ = signal.setitimer(signal.ITIMER_PROF, 0)
            outcome = len(decoded.batch) or decoded.rejects[0].reason
            print(json.dumps([name, outcome, round(SECONDS_EACH - left, 2)]), flush=True)

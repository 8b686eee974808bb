"""The same points as each producer writes them, and a schema registry on loopback."""

import json
from base64 import b64encode
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from threading import Thread

import fastavro
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

MAPPING = {"series": "metric", "labels": ["host", "site"], "timestamp": "ts", "value": "reading"}
AVRO_SCHEMA = {
    "type": "record",
    "name": "Reading",
    "fields": [
        {"name": "metric", "type": "string"},
        {"name": "host", "type": "string"},
        {"name": "site", "type": "string"},
        {"name": "ts", "type": "long"},
        {"name": "reading", "type": "double"},
    ],
}


def dump(document):
    return json.dumps(document, separators=(",", ":")).encode()


def iso(second):
    return datetime.fromtimestamp(second, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def own(labels, second, value):
    return dump({"series": "cpu_load", "labels": labels, "timestamp": iso(second), "value": value})


def influx(labels, second, value):
    tags = "".join(f",{key}={text}" for key, text in labels.items())
    return f"cpu{tags} load={value} {second}000000000\n".encode()


def telegraf_json(labels, second, value):
    return dump({"fields": {"load": value}, "name": "cpu", "tags": labels, "timestamp": second}) + b"\n"


def prometheus(labels, second, value):
    labels = {"__name__": "cpu_load", **labels}
    return dump({"labels": labels, "name": "cpu_load", "timestamp": iso(second), "value": str(value)})


def vector(labels, second, value):
    metric = {"name": "load", "namespace": "cpu", "tags": labels, "timestamp": iso(second)}
    return dump({"metric": {**metric, "kind": "absolute", "gauge": {"value": value}}})


def graphite(labels, second, value):
    tags = "".join(f";{key}={text}" for key, text in labels.items())
    return f"cpu_load{tags} {value} {second}\n".encode()


def _flat(labels, second, value):
    return {"metric": "cpu_load", **labels, "ts": second * 1000, "reading": value}


def mapped(labels, second, value):
    return dump(_flat(labels, second, value))


def connect(labels, second, value):
    types = {"metric": "string", "host": "string", "site": "string", "ts": "int64", "reading": "double"}
    fields = [{"type": kind, "optional": False, "field": name} for name, kind in types.items()]
    return dump({"schema": {"type": "struct", "fields": fields}, "payload": _flat(labels, second, value)})


def framed(schema_id, schema, datum):
    body = BytesIO()
    fastavro.schemaless_writer(body, schema, datum)
    return b"\0" + schema_id.to_bytes(4) + body.getvalue()


def avro(labels, second, value):
    return framed(1, AVRO_SCHEMA, _flat(labels, second, value))


def attributes(labels):
    return [{"key": key, "value": {"stringValue": text}} for key, text in labels.items()]


def otlp_request(metrics, resource=None):
    origin = {"attributes": attributes(resource or {})}
    return {"resourceMetrics": [{"resource": origin, "scopeMetrics": [{"metrics": metrics}]}]}


def otlp_gauge(points, resource=None):
    data = [
        {"attributes": attributes(labels), "timeUnixNano": f"{second}000000000", "asDouble": value}
        for labels, second, value in points
    ]
    return otlp_request([{"name": "cpu_load", "gauge": {"dataPoints": data}}], resource)


def protobuf(request):
    return ParseDict(request, MetricsData()).SerializeToString()


def otlp_json(*point):
    return dump(otlp_gauge([point]))


def otlp_proto(*point):
    return protobuf(otlp_gauge([point]))


class MockRegistry(ThreadingHTTPServer):
    """Serves `schemas`, by path. `status` makes it fail, and `login` makes it ask for one."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _RegistryHandler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.schemas = {"/schemas/ids/1": {"schema": json.dumps(AVRO_SCHEMA)}}
        self.requests = []
        self.status = self.login = None
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _RegistryHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry, path = self.server, self.path.partition("?")[0]
        registry.requests.append(path)
        path = self.path if self.path in registry.schemas else path
        if registry.status:
            status, body = registry.status, {}
        elif (
            registry.login and self.headers["Authorization"] != f"Basic {b64encode(registry.login).decode()}"
        ):
            status, body = 401, {"error_code": 401}
        elif path in registry.schemas:
            status, body = 200, registry.schemas[path]
        elif path == "/schemas/types":
            status, body = 200, ["AVRO"]
        else:
            status, body = 404, {"error_code": 40403 if path.startswith("/schemas/ids/") else 404}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(dump(body))

    def log_message(self, *_):
        pass

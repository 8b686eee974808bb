"""The wire formats, a line each."""

from collections.abc import Callable
from typing import Any, NamedTuple

from streamdetect.inputs.formats import (
    collectd,
    graphite,
    metricbeat,
    native,
    otlp_json,
    prometheus,
    prometheus_text,
    telegraf,
    vector,
)
from streamdetect.inputs.formats.messages import Record
from streamdetect.inputs.formats.rows import Rows
from streamdetect.types.errors import UsageError

Reader = Callable[[Any, Record, Rows], None]


class Format(NamedTuple):
    recognises: Callable[[Any], object]
    read: Reader


# Under `auto`, the first that recognises a message reads it. These are given a parsed JSON or Avro object,
DOCUMENTS = {
    "telegraf_json": Format(telegraf.recognises_json, telegraf.read_json),
    "prometheus": Format(prometheus.recognises, prometheus.read),
    "vector": Format(vector.recognises, vector.read),
    "otlp_json": Format(otlp_json.recognises, otlp_json.read),
    "collectd": Format(collectd.recognises, collectd.read),
    "metricbeat": Format(metricbeat.recognises, metricbeat.read),
    "json": Format(native.recognises, native.read),
}
# and these the message's bytes.
TEXTS = {
    "prometheus_text": Format(prometheus_text.recognises, prometheus_text.read_lines),
    "influx": Format(telegraf.recognises_lines, telegraf.read_lines),
    "graphite": Format(graphite.recognises, graphite.read_lines),
}
NAMES = ("auto", *DOCUMENTS, *TEXTS, "otlp_proto", "connect", "avro")  # The decoder reads the last three.


def check_format(name: str) -> None:
    if name not in NAMES:
        raise UsageError(f"input.format: {name!r} is no format; use one of {', '.join(sorted(NAMES))}")

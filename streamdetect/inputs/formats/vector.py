"""Vector's `json` and `native_json` codecs."""

from typing import Any, Literal

import msgspec

from streamdetect.inputs.formats.messages import Record, UnreadableError
from streamdetect.inputs.formats.rows import Rows
from streamdetect.inputs.formats.times import read_time
from streamdetect.inputs.formats.values import read_number
from streamdetect.types.points import Kind

_GAUGES = {"absolute": Kind.GAUGE, "incremental": Kind.CHANGE}
_COUNTERS = {"absolute": Kind.COUNTER, "incremental": Kind.GAUGE}


class _Value(msgspec.Struct, gc=False):
    value: Any


class _Totals(msgspec.Struct, gc=False):
    count: float
    sum: float | None


class _Sample(msgspec.Struct, gc=False):
    value: float
    rate: float


class _Distribution(msgspec.Struct, gc=False):
    samples: list[_Sample]


class _Set(msgspec.Struct, gc=False):
    values: list[str]


class _Sketch(msgspec.Struct, gc=False):
    sketch: dict[str, _Totals]  # Under the name of its algorithm.


class _Metric(msgspec.Struct, gc=False):
    name: str
    kind: Literal["absolute", "incremental"]
    namespace: str | None = None
    tags: dict[str, Any] | None = None
    host: Any = None  # `metric_to_log` moves it here from the tags.
    timestamp: Any = None
    interval_ms: Any = None
    gauge: _Value | None = None
    counter: _Value | None = None
    aggregated_histogram: _Totals | None = None
    aggregated_summary: _Totals | None = None
    distribution: _Distribution | None = None
    set: _Set | None = None
    sketch: _Sketch | None = None


def recognises(document: dict[str, Any]) -> bool:
    if len(document) != 1:
        return "name" in document and document.get("kind") in ("absolute", "incremental")
    [(key, inner)] = document.items()
    return type(inner) is dict and (key in ("log", "trace") or (key == "metric" and "kind" in inner))


def read(document: Any, record: Record, rows: Rows) -> None:
    if type(document) is dict and len(document) == 1:
        if type(log := document.get("log")) is dict and "name" in log and recognises(log):
            document = log  # From `metric_to_log`.
        elif "log" in document or "trace" in document:
            raise UnreadableError("not_a_metric", "this is a log or a trace; send those to another topic")
        document = document.get("metric", document)
    metric = msgspec.convert(document, _Metric)
    name = f"{metric.namespace}_{metric.name}" if metric.namespace else metric.name
    labels, time = metric.tags or {}, read_time(metric.timestamp, record)
    if metric.host and labels.get("host") != metric.host:
        labels = {**labels, "vector.host" if labels.get("host") else "host": metric.host}
    if metric.gauge:
        rows.add(rows.source(name, labels, _GAUGES[metric.kind]), time, read_number(metric.gauge.value))
    elif metric.counter:
        count = read_number(metric.counter.value)
        is_hit = count == 1 and metric.kind == "incremental" and not metric.interval_ms
        rows.add(rows.source(name, labels, Kind.HITS if is_hit else _COUNTERS[metric.kind]), time, count)
    elif metric.set:
        rows.add(rows.source(name, labels, Kind.GAUGE), time, len(metric.set.values))
    else:
        totals, kind = _totals(metric), _COUNTERS[metric.kind]
        rows.add(rows.source(f"{name}_count", labels, kind), time, totals.count)
        rows.add(rows.source(f"{name}_sum", labels, kind), time, read_number(totals.sum))


def _totals(metric: _Metric) -> _Totals:
    if totals := metric.aggregated_histogram or metric.aggregated_summary:
        return totals
    if metric.distribution:
        samples = metric.distribution.samples
        return _Totals(sum(each.rate for each in samples), sum(each.rate * each.value for each in samples))
    if metric.sketch and metric.sketch.sketch:
        return next(iter(metric.sketch.sketch.values()))
    raise UnreadableError("no_value", "the Vector metric has no value, such as `gauge` or `counter`")

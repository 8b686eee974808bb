"""OpenTelemetry metrics. Protobuf and JSON give trees with the same names, so one walk reads both."""

from collections.abc import Hashable, Sequence
from math import nan
from typing import Any, Protocol

from streamdetect.inputs.formats.limits import MAX_TEXT, check_label_count, check_lengths
from streamdetect.inputs.formats.messages import Record, UnreadableError, quote
from streamdetect.inputs.formats.rows import Rows
from streamdetect.inputs.formats.times import read_nanos
from streamdetect.inputs.formats.values import digest, read_number, sorted_labels
from streamdetect.types.points import Kind

_DELTA = (1, "AGGREGATION_TEMPORALITY_DELTA")  # Protobuf's JSON writer spells it out.
_GAUGE, _COUNTER = Kind.GAUGE, Kind.COUNTER
_NO_RECORDED_VALUE = 1


class Encoding(Protocol):
    """The little that differs between the two trees."""

    def which(self, node: Any, group: str) -> str | None:
        """The field that is set in a `oneof`."""

    def has_sum(self, point: Any) -> bool: ...

    def identity(self, attributes: Any) -> Hashable:
        """A cheap key that is equal only for equal attributes."""


def read(resources: Sequence[Any], encoding: Encoding, record: Record, rows: Rows) -> None:
    rows.read_each(resources, Walk(encoding).resource, record)


def _kind_of(shape: str, data: Any) -> Kind:
    if shape == "gauge" or (shape == "sum" and not data.is_monotonic):
        return _GAUGE
    return _GAUGE if shape != "summary" and data.aggregation_temporality in _DELTA else _COUNTER


class Walk:
    """Holds the resource, scope and metric that the walk is in."""

    def __init__(self, encoding: Encoding) -> None:
        self._which, self._has_sum, self._identity = encoding.which, encoding.has_sum, encoding.identity
        self._resource: dict[str, str] = {}
        self._scope_labels: dict[str, str] = {}
        self._resource_digest = self._origin = b""
        self._name = ""
        self._kind = Kind.GAUGE
        self._is_summary = False

    def resource(self, resource: Any, record: Record, rows: Rows) -> None:
        self._enter_resource(resource.resource, rows)
        rows.read_each(resource.scope_metrics, self._scope, record)

    def _scope(self, scope: Any, record: Record, rows: Rows) -> None:
        self._enter_scope(scope.scope, rows)
        rows.read_each(scope.metrics, self._metric, record)

    def _enter_resource(self, resource: Any, rows: Rows) -> None:
        self._resource, self._resource_digest = _shared(self._attributes(resource.attributes), rows)

    def _enter_scope(self, scope: Any, rows: Rows) -> None:
        # Not its version: an upgrade of a library would start every series afresh.
        attributes = self._attributes(scope.attributes)
        if scope.name:
            attributes["otel_scope_name"] = scope.name
        self._scope_labels, key = _shared(attributes, rows)
        self._origin = self._resource_digest + key

    def _metric(self, metric: Any, record: Record, rows: Rows) -> None:
        shape = self._which(metric, "data")
        if shape is None:
            raise UnreadableError("no_value", f"the OTLP metric {quote(metric.name)} holds no data")
        data = getattr(metric, shape)
        self._name, self._kind = metric.name, _kind_of(shape, data)
        self._is_summary = shape == "summary"
        if len(self._name) > MAX_TEXT:
            check_lengths([self._name])
        rows.read_each(data.data_points, self._number if shape in ("gauge", "sum") else self._totals, record)

    def _number(self, point: Any, record: Record, rows: Rows) -> None:
        if point.flags & _NO_RECORDED_VALUE:
            value = nan
        elif field := self._which(point, "value"):
            value = read_number(getattr(point, field))
        else:
            raise UnreadableError("no_value", f"a point of the OTLP metric {quote(self._name)} has no value")
        rows.add(self._source(self._name, point, rows), read_nanos(point.time_unix_nano, record), value)

    def _totals(self, point: Any, record: Record, rows: Rows) -> None:
        time, absent = read_nanos(point.time_unix_nano, record), point.flags & _NO_RECORDED_VALUE
        rows.add(
            self._source(f"{self._name}_count", point, rows),
            time,
            nan if absent else read_number(point.count),
        )
        if self._is_summary or self._has_sum(point):  # Only a histogram's sum is optional.
            rows.add(
                self._source(f"{self._name}_sum", point, rows),
                time,
                nan if absent else read_number(point.sum or 0),
            )

    def _source(self, name: str, point: Any, rows: Rows) -> int:
        key = (self._origin, name, self._kind, self._identity(point.attributes))
        source = rows.known.get(key)
        if source is None:
            labels = _merge(self._scope_labels, self._attributes(point.attributes), "scope")
            labels = _merge(self._resource, labels, "resource")
            return rows.learn(key, name, sorted_labels(labels.items()), self._kind)
        return source

    def _attributes(self, attributes: Any) -> dict[str, Any]:
        if not attributes:
            return {}
        check_label_count(len(attributes))
        return {attribute.key: self._plain(attribute.value) for attribute in attributes}

    def _plain(self, value: Any) -> Any:
        field = self._which(value, "value")
        if field == "array_value":
            return [self._plain(each) for each in value.array_value.values]
        if field == "kvlist_value":
            return self._attributes(value.kvlist_value.values)
        return field and getattr(value, field)


def _shared(attributes: dict[str, Any], rows: Rows) -> tuple[dict[str, str], bytes]:
    """Labels that many points share, checked once, and a short key for them."""
    if not attributes:
        return {}, bytes(16)
    labels = dict(rows.abridged(sorted_labels(attributes.items())))
    check_lengths([*labels, *labels.values()])
    return labels, digest(tuple(labels.items()))


def _merge(outer: dict[str, Any], inner: dict[str, Any], prefix: str) -> dict[str, Any]:
    """Where both have a key, both values stay: dropping the outer one would merge hosts."""
    hidden = {f"{prefix}.{key}": outer[key] for key in inner if key in outer and outer[key] != inner[key]}
    return outer | hidden | inner

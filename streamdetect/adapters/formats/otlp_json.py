"""OTLP as JSON. Protobuf's own JSON reader is pure Python, and many times slower than these structs."""

from collections.abc import Hashable
from typing import Any

import msgspec

from streamdetect.adapters.formats import otlp
from streamdetect.adapters.formats.messages import Record
from streamdetect.adapters.formats.rows import Rows


class _Node(msgspec.Struct, rename="camel", frozen=True, gc=False):
    pass


class _Array(_Node, frozen=True):
    values: tuple["_Value", ...] = ()


class _Pairs(_Node, frozen=True):
    values: tuple["_Attribute", ...] = ()


class _Value(_Node, frozen=True):
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: int | None = None
    double_value: float | None = None
    bytes_value: str | None = None
    array_value: _Array | None = None
    kvlist_value: _Pairs | None = None


class _Attribute(_Node, frozen=True):
    key: str = ""
    value: _Value = _Value()


class _Point(_Node, frozen=True):
    attributes: tuple[_Attribute, ...] = ()
    time_unix_nano: int = 0
    flags: int = 0
    as_double: Any = None
    as_int: Any = None
    count: Any = 0
    sum: Any = None


class _Data(_Node, frozen=True):
    data_points: tuple[_Point, ...] = ()
    aggregation_temporality: int | str = 0
    is_monotonic: bool = False


class _Metric(_Node, frozen=True):
    name: str = ""
    gauge: _Data | None = None
    sum: _Data | None = None
    histogram: _Data | None = None
    exponential_histogram: _Data | None = None
    summary: _Data | None = None


class _Origin(_Node, frozen=True):
    name: str = ""
    attributes: tuple[_Attribute, ...] = ()


class _ScopeMetrics(_Node, frozen=True):
    scope: _Origin = _Origin()
    metrics: tuple[_Metric, ...] = ()


class _ResourceMetrics(_Node, frozen=True):
    resource: _Origin = _Origin()
    scope_metrics: tuple[_ScopeMetrics, ...] = ()


class _Request(_Node, frozen=True):
    resource_metrics: tuple[_ResourceMetrics, ...]


_ONE_OF: dict[type, tuple[str, ...]] = {
    _Point: ("as_double", "as_int"),
    _Value: _Value.__struct_fields__,
    _Metric: _Metric.__struct_fields__[1:],
}


class _Json:
    @staticmethod
    def which(node: Any, group: str) -> str | None:
        for field in _ONE_OF[type(node)]:
            if getattr(node, field) is not None:
                return field
        return None

    @staticmethod
    def has_sum(point: _Point) -> bool:
        return point.sum is not None

    @staticmethod
    def identity(attributes: tuple[_Attribute, ...]) -> Hashable:
        return attributes


def read(document: object, record: Record, rows: Rows) -> None:
    # Not strict: 64-bit integers come as strings.
    otlp.read(msgspec.convert(document, _Request, strict=False).resource_metrics, _Json, record, rows)

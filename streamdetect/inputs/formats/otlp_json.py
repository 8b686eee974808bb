"""OTLP as JSON. Protobuf's own JSON reader is pure Python, and many times slower than these structs."""

from collections.abc import Hashable
from typing import Any, Generic, TypeVar

import msgspec

from streamdetect.inputs.formats import otlp
from streamdetect.inputs.formats.limits import check_json_nesting
from streamdetect.inputs.formats.messages import Record
from streamdetect.inputs.formats.otlp_known import KnownSeries
from streamdetect.inputs.formats.rows import Rows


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


class _Origin(_Node, frozen=True):
    name: str = ""
    attributes: tuple[_Attribute, ...] = ()


_NO_ORIGIN: Any = _Origin()
# Parsed for the full walk, and bytes in an outline.
Attributes = TypeVar("Attributes")
Origin = TypeVar("Origin")


class _Point(_Node, Generic[Attributes], frozen=True):
    attributes: Attributes = ()  # type: ignore[assignment]
    time_unix_nano: int = 0
    flags: int = 0
    as_double: Any = None
    as_int: Any = None
    count: Any = 0
    sum: Any = None


class _Data(_Node, Generic[Attributes], frozen=True):
    data_points: tuple[_Point[Attributes], ...] = ()
    aggregation_temporality: int | str = 0
    is_monotonic: bool = False


class _Metric(_Node, Generic[Attributes], frozen=True):
    name: str = ""
    gauge: _Data[Attributes] | None = None
    sum: _Data[Attributes] | None = None
    histogram: _Data[Attributes] | None = None
    exponential_histogram: _Data[Attributes] | None = None
    summary: _Data[Attributes] | None = None


class _ScopeMetrics(_Node, Generic[Origin, Attributes], frozen=True):
    scope: Origin = _NO_ORIGIN
    metrics: tuple[_Metric[Attributes], ...] = ()


class _ResourceMetrics(_Node, Generic[Origin, Attributes], frozen=True):
    resource: Origin = _NO_ORIGIN
    scope_metrics: tuple[_ScopeMetrics[Origin, Attributes], ...] = ()


class _Request(_Node, Generic[Origin, Attributes], frozen=True):
    resource_metrics: tuple[_ResourceMetrics[Origin, Attributes], ...]


class _Outline(_Request[msgspec.Raw, msgspec.Raw], frozen=True, forbid_unknown_fields=True):
    """A further field could make the message one of another format."""


class _Whole(_Request[_Origin, tuple[_Attribute, ...]], frozen=True):
    pass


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
    def has_sum(point: _Point[Any]) -> bool:
        return point.sum is not None

    @staticmethod
    def identity(attributes: tuple[_Attribute, ...]) -> Hashable:
        return attributes


def recognises(document: dict[str, Any]) -> bool:
    return "resourceMetrics" in document


def read(document: object, record: Record, rows: Rows) -> None:
    # Not strict: 64-bit integers come as strings.
    otlp.read(msgspec.convert(document, _Whole, strict=False).resource_metrics, _Json, record, rows)


_decode_outline = msgspec.json.Decoder(_Outline, strict=False).decode


def _outline(data: bytes) -> Any:
    check_json_nesting(data)
    try:
        return _decode_outline(data.decode()).resource_metrics  # As text: skipped strings are not checked.
    except ValueError:
        return ()


def _as_key(part: Any) -> bytes:
    return b"" if part is _NO_ORIGIN else bytes(part)


KNOWN = KnownSeries(_outline, _as_key, _Json)

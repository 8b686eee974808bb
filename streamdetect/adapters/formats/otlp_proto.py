"""OTLP as protobuf. Imported on first use, as the library is slow to load."""

from collections.abc import Hashable
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData

from streamdetect.adapters.formats import otlp
from streamdetect.adapters.formats.limits import check_label_count
from streamdetect.adapters.formats.messages import Record
from streamdetect.adapters.formats.rows import Rows


class _Protobuf:
    @staticmethod
    def which(node: Any, group: str) -> Any:
        return node.WhichOneof(group)

    @staticmethod
    def has_sum(point: Any) -> bool:
        return bool(point.HasField("sum"))

    @staticmethod
    def identity(attributes: Any) -> Hashable:
        check_label_count(len(attributes))
        return tuple(map(KeyValue.SerializeToString, attributes[:]))


def read(data: bytes, record: Record, rows: Rows) -> bool:
    """False if the bytes are not OTLP metrics."""
    try:
        resources = MetricsData.FromString(data).resource_metrics
    except DecodeError:
        return False
    if not any(resource.scope_metrics for resource in resources):
        return False
    otlp.read(resources, _Protobuf, record, rows)
    return True

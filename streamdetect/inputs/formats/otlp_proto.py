"""OTLP as protobuf. Imported on first use, as the library is slow to load."""

from collections.abc import Hashable
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.resource.v1 import resource_pb2

from streamdetect.inputs.formats import otlp
from streamdetect.inputs.formats.limits import check_label_count
from streamdetect.inputs.formats.messages import Record
from streamdetect.inputs.formats.otlp_known import KnownSeries
from streamdetect.inputs.formats.rows import Rows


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


def _outline_type() -> Any:
    """OTLP's own definition, but with resources, scopes and attributes as bytes."""
    pool = DescriptorPool()
    for file in (common_pb2, resource_pb2):
        pool.AddSerializedFile(file.DESCRIPTOR.serialized_pb)
    definition = FileDescriptorProto.FromString(MetricsData.DESCRIPTOR.file.serialized_pb)
    for field in (field for message in definition.message_type for field in message.field):
        if field.name in ("resource", "scope", "attributes"):
            # Repeated, because protobuf merges a message that comes twice, but keeps only the last bytes.
            field.type, field.label = field.TYPE_BYTES, field.LABEL_REPEATED
            field.ClearField("type_name")
    pool.AddSerializedFile(definition.SerializeToString())
    return GetMessageClass(pool.FindMessageTypeByName(MetricsData.DESCRIPTOR.full_name))


_Outline = _outline_type()


def _outline(data: bytes) -> Any:
    try:
        return _Outline.FromString(data).resource_metrics[:] if data[:1] == b"\n" else ()
    except DecodeError:
        return ()


_KNOWN = KnownSeries(_outline, lambda field: tuple(field[:]), _Protobuf)


def read(data: bytes, record: Record, rows: Rows) -> bool:
    """False if the bytes are not OTLP metrics."""
    try:
        resources = MetricsData.FromString(data).resource_metrics
    except DecodeError:
        return False
    if not any(resource.scope_metrics for resource in resources):
        return False
    otlp.read(resources, _Protobuf, record, rows)
    _KNOWN.remember(data, record, rows)
    return True

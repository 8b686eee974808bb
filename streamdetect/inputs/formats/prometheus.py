"""The JSON of prometheus-kafka-adapter."""

from typing import Any

import msgspec

from streamdetect.inputs.formats.messages import Record
from streamdetect.inputs.formats.rows import Rows
from streamdetect.inputs.formats.times import read_time
from streamdetect.inputs.formats.values import read_number
from streamdetect.types.points import Kind

_KEYS = frozenset({"name", "labels", "timestamp", "value"})
_UNTYPED = Kind.UNTYPED


class _Sample(msgspec.Struct, gc=False):
    name: str
    value: Any
    labels: dict[str, Any] = {}
    timestamp: Any = None


def recognises(document: dict[str, Any]) -> bool:
    return "name" in document and "value" in document and document.keys() <= _KEYS


def read(document: object, record: Record, rows: Rows) -> None:
    sample = msgspec.convert(document, _Sample)
    sample.labels.pop("__name__", None)
    source = rows.source(sample.name, sample.labels, _UNTYPED)
    rows.add(source, read_time(sample.timestamp, record), read_number(sample.value))

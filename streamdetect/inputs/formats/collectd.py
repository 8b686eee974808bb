"""collectd's JSON, from `write_kafka` or `write_http`."""

from typing import Any

import msgspec

from streamdetect.inputs.formats.limits import check_points
from streamdetect.inputs.formats.messages import Record, UnreadableError
from streamdetect.inputs.formats.rows import Rows
from streamdetect.inputs.formats.times import read_time
from streamdetect.inputs.formats.values import read_number
from streamdetect.types.points import Kind


class _ValueList(msgspec.Struct, gc=False):
    values: list[Any]
    dstypes: list[str]
    dsnames: list[str]
    plugin: str
    type: str = ""
    host: str = ""
    plugin_instance: str = ""
    type_instance: str = ""
    time: Any = None


def recognises(document: dict[str, Any]) -> bool:
    return "dsnames" in document and "plugin" in document


def read(document: object, record: Record, rows: Rows) -> None:
    found = msgspec.convert(document, _ValueList)
    if not len(found.values) == len(found.dstypes) == len(found.dsnames):
        raise UnreadableError("bad_field", "values, dstypes and dsnames differ in length; check the producer")
    check_points(len(found.values))
    labels = {
        "host": found.host,
        "plugin_instance": found.plugin_instance,
        "type_instance": found.type_instance,
    }
    time = read_time(found.time, record)
    stem = [found.plugin, *[found.type] * (found.type not in ("", found.plugin))]
    for value, kind, part in zip(found.values, found.dstypes, found.dsnames, strict=True):
        name = "_".join(stem if part == "value" else [*stem, part])
        # With StoreRates, a counter arrives as its rate, and is still called a counter.
        stated = Kind.UNTYPED if kind in ("counter", "derive") else Kind.GAUGE
        rows.add(rows.source(name, labels, stated), time, read_number(value))

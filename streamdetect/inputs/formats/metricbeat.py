"""Metricbeat's events. Each number that a module reports is a series of its own."""

import re
from typing import Any

from streamdetect.inputs.formats.limits import check_points
from streamdetect.inputs.formats.messages import Record, UnreadableError
from streamdetect.inputs.formats.rows import Rows
from streamdetect.inputs.formats.times import read_time
from streamdetect.inputs.formats.values import digest, leaves, read_number, sorted_labels
from streamdetect.types.points import Kind

# Outside a module's own fields, only these say what was measured. The rest describes the agent or the host.
_SUBJECT = (
    *("host.name", "service.address", "process.name", "process.pid", "container.name", "container.id"),
    *("kubernetes.namespace", "kubernetes.node.name", "kubernetes.pod.name", "kubernetes.container.name"),
    *("cloud.instance.id", "cloud.region"),
)
_NAMES_IN_DIGITS = re.compile(r"(p[pg]?)?id|port|partition|[a-z_]*_id")
_PASSING = re.compile(r".*(state|status|phase|health|time|date|created|version|message|cmdline|uid)|p[pg]id")


def recognises(document: dict[str, Any]) -> bool:
    return "metricset" in document and "@timestamp" in document


def read(document: Any, record: Record, rows: Rows) -> None:
    fields = dict(leaves(document))
    module = fields.get("event.module") or fields.get("metricset.module")
    labels = {"host.name": fields.get("beat.hostname"), "service.address": fields.get("metricset.host")}
    labels |= {path: fields[path] for path in _SUBJECT if path in fields}
    numbers, own = {}, f"{module}."
    for path, value in fields.items():
        key = path.rpartition(".")[2]
        if not path.startswith(own) or isinstance(value, list | None):
            continue
        if path.startswith("prometheus.labels."):
            labels[key] = value
        elif not isinstance(value, str) and not _NAMES_IN_DIGITS.fullmatch(key):
            numbers[path] = float(value) if type(value) is bool else read_number(value)
        elif key == "pid":
            labels["process.pid"] = value
        elif not _PASSING.fullmatch(key) and ".labels." not in path and ".env." not in path:
            labels[path] = value
    if not numbers and "error.message" in fields:
        raise UnreadableError("no_value", "Metricbeat reports an error in place of numbers; read its log")
    check_points(len(numbers))
    time = read_time(fields.get("@timestamp"), record)
    ordered = sorted_labels(labels.items())
    shared = digest(ordered)
    for path, number in numbers.items():
        if (source := rows.known.get((shared, path))) is None:
            source = rows.learn(
                (shared, path), path, ordered, Kind.GAUGE if path.endswith(".pct") else Kind.UNTYPED
            )
        rows.add(source, time, number)

"""Parses JSON, and hands each document to the reader of its format."""

import json
from collections.abc import Callable
from typing import Any

import msgspec

from streamdetect.config.input import InputConfig
from streamdetect.inputs.formats import connect, native, otlp_json, prometheus, telegraf, vector
from streamdetect.inputs.formats.advice import needs_mapping
from streamdetect.inputs.formats.limits import MAX_NESTING, check_json_nesting, check_line_count
from streamdetect.inputs.formats.mapped import MappedReader
from streamdetect.inputs.formats.messages import Record, UnreadableError, quote
from streamdetect.inputs.formats.rows import Rows

Reader = Callable[[Any, Record, Rows], None]

_READERS: dict[str, Reader] = {
    "telegraf_json": telegraf.read_json,
    "prometheus": prometheus.read,
    "vector": vector.read,
    "otlp_json": otlp_json.read,
}
_decode = msgspec.json.Decoder().decode


def parse_json(data: bytes) -> Any:
    if len(data) > 2 * MAX_NESTING:
        check_json_nesting(data)
    try:
        return _decode(data)
    except ValueError:
        pass
    try:
        return json.loads(data.decode())  # It also takes the bare NaN and Infinity that Python writes.
    except UnicodeError:
        raise
    except ValueError as error:
        raise UnreadableError(
            "bad_json", f"{quote(data[:200].decode(errors='replace'))} is not JSON: {error}"
        ) from None


class DocumentReader:
    def __init__(self, config: InputConfig) -> None:
        self._mapped = MappedReader(config.mapping) if config.mapping.is_set else None
        self._fixed = _READERS.get(config.format)
        self._may_be_otlp = config.format == "otlp_json" or (config.format == "auto" and not self._mapped)
        if config.format == "json":
            self._fixed = self._mapped.read if self._mapped else native.read

    def read_json(self, data: bytes, record: Record, rows: Rows) -> None:
        """One document, an array of them, or one on each line."""
        try:
            document = parse_json(data)
        except UnreadableError as error:
            check_line_count(data)
            lines = [line for line in data.split(b"\n") if line.strip()]
            # The lines of one broken, indented document must not be taken for points.
            if error.reason != "bad_json" or len(lines) < 2 or not lines[0].rstrip().endswith((b"}", b"]")):
                raise
            rows.read_each(lines, self._read_line, record)
        else:
            self.read(document, record, rows)
            if self._may_be_otlp and type(document) is dict and "resourceMetrics" in document:
                otlp_json.KNOWN.remember(data, record, rows)

    def _read_line(self, line: bytes, record: Record, rows: Rows) -> None:
        self.read(parse_json(line), record, rows)

    def read(self, document: Any, record: Record, rows: Rows) -> None:
        if type(document) is dict:
            if "payload" in document and connect.is_envelope(document):
                self.read(connect.unwrap(document, record.value or b""), record, rows)
            else:
                (self._fixed or self._recognise(document))(document, record, rows)
        elif type(document) is list:
            rows.read_each(document, self.read, record)
        elif document is not None:  # Null is a tombstone.
            raise UnreadableError("unknown_format", f"{quote(document)} is not a point; write a JSON object")

    def _recognise(self, document: dict[str, Any]) -> Reader:
        if self._mapped and self._mapped.recognises(document):
            return self._mapped.read
        if "name" in document:
            if "fields" in document and document.keys() <= telegraf.KEYS:
                return telegraf.read_json
            if "value" in document and document.keys() <= prometheus.KEYS:
                return prometheus.read
            if document.get("kind") in ("absolute", "incremental"):
                return vector.read
        if len(document) == 1:
            [(key, inner)] = document.items()
            if key == "metrics" and type(inner) is list and all(_has(each, "fields") for each in inner[:1]):
                return telegraf.read_json
            if (key == "metric" and _has(inner, "kind")) or (key in ("log", "trace") and type(inner) is dict):
                return vector.read
        if "resourceMetrics" in document:
            return otlp_json.read
        if native.recognises(document):
            return native.read
        if self._mapped:
            return self._mapped.read  # It says which field it misses.
        raise needs_mapping(document)


def _has(node: object, key: str) -> bool:
    return type(node) is dict and key in node

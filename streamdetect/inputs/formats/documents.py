"""Parses JSON, and hands each document to the reader of its format."""

import re
from typing import Any

import msgspec

from streamdetect.config.input import InputConfig
from streamdetect.inputs.formats import connect, otlp_json
from streamdetect.inputs.formats.advice import needs_mapping
from streamdetect.inputs.formats.limits import MAX_NESTING, check_json_nesting, check_line_count
from streamdetect.inputs.formats.mapped import MappedReader
from streamdetect.inputs.formats.messages import Record, UnreadableError, quote
from streamdetect.inputs.formats.registry import DOCUMENTS, Reader
from streamdetect.inputs.formats.rows import Rows

_decode = msgspec.json.Decoder().decode
_STRING_OR_NO_NUMBER = re.compile(
    rb'("(?:[^"\\]++|\\.)*+"?)|-?Infinity|NaN|-?[\d.]++(?:[eE]\+?\d{3,}+)?', re.DOTALL
)


def without_bare_nan(data: bytes) -> bytes:
    """Python writes NaN and Infinity, which JSON lacks. In quotes, they are read as numbers in a string."""
    if not re.search(rb"NaN|Infinity|\d[eE]\+?\d{3}", data):
        return data
    return _STRING_OR_NO_NUMBER.sub(lambda found: found[1] or _quoted(found[0]), data)


def _quoted(number: bytes) -> bytes:
    return b'"%b"' % number if re.search(rb"(?i)n|e\+?[3-9]\d\d", number) else number


def parse_json(data: bytes) -> Any:
    if len(data) > 2 * MAX_NESTING:
        check_json_nesting(data)
    try:
        return _decode(data)
    except msgspec.DecodeError as error:
        if (mended := without_bare_nan(data)) != data:
            return parse_json(mended)
        raise UnreadableError(
            "bad_json", f"{quote(data.decode()[:200])} is not JSON: {error!s:.100}"
        ) from None


class DocumentReader:
    def __init__(self, config: InputConfig) -> None:
        self._mapped = MappedReader(config.mapping) if config.mapping.is_set else None
        self._fixed = DOCUMENTS[config.format].read if config.format in DOCUMENTS else None
        self._may_be_otlp = config.format == "otlp_json" or (config.format == "auto" and not self._mapped)
        if config.format == "json" and self._mapped:
            self._fixed = self._mapped.read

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
        for recognises, read in DOCUMENTS.values():
            if recognises(document):
                return read
        if self._mapped:
            return self._mapped.read  # It says which field it misses.
        raise needs_mapping(document)

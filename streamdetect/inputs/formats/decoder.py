"""Turns messages into a batch of points."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import compress

import numpy as np

from streamdetect.config.input import InputConfig
from streamdetect.inputs.formats import bulk, native, prometheus_text
from streamdetect.inputs.formats.documents import DocumentReader
from streamdetect.inputs.formats.limits import MAX_MESSAGE_BYTES, check_size
from streamdetect.inputs.formats.messages import (
    Decoded,
    Record,
    Reject,
    UnreadableError,
    quote,
    schema_id_in_header,
)
from streamdetect.inputs.formats.registry import TEXTS
from streamdetect.inputs.formats.rows import Rows

_JSON = re.compile(rb"\s*+(?:[{\[]|null\s*+$)")


class Decoder:
    """What a message gives never depends on earlier ones. Not for use from several threads."""

    def __init__(self, config: InputConfig) -> None:
        self._rows = Rows(config.drop_labels)
        self._documents = DocumentReader(config)
        expects_native = config.format in ("auto", "json") and not config.mapping.is_set
        self._rows.short_cut = self._usual = native.read_usual if expects_native else None
        self._avro = None
        if config.registry.url:
            from streamdetect.inputs.formats.avro import AvroReader

            self._avro = AvroReader(config.registry)
        self._readers: dict[str | None, Callable[[bytes, Record, Rows], None]] = {
            "auto": self._read_any,
            **{name: format.read for name, format in TEXTS.items()},
            "otlp_proto": self._read_protobuf,
            "avro": self._read_framed,
        }
        self._reader = self._readers.get(config.format, self._documents.read_json)

    def decode(self, messages: Sequence[Record], columns: bulk.Bulk | None = None) -> Decoded:
        """Raises only RegistryUnavailableError: a bad message becomes a reject.

        `columns` are the same messages, and change only the speed.
        """
        self._rows.clear()
        is_left, points = np.ones(len(messages), np.bool_), None
        if columns and self._usual:
            points = bulk.read(columns, self._rows)
            is_left[points.message] = False
        places = np.flatnonzero(is_left)
        left: Iterable[Record] = map(messages.__getitem__, places.tolist())
        if 4 * len(places) > len(messages):
            left = compress(messages, is_left.tolist())
        ends, rejects = self._read_each(zip(places.tolist(), left, strict=True))
        return self._rows.collect(places, ends, rejects, points)

    def _read_each(self, messages: Iterable[tuple[int, Record]]) -> tuple[list[int], list[Reject]]:
        rows, short_cut, read = self._rows, self._rows.short_cut, self._read
        ends: list[int] = []
        rejects = []
        try_at = misses = 0
        for place, record in messages:
            data = record.value
            if data is None:
                pass  # A tombstone.
            elif (
                short_cut
                and place >= try_at
                and len(data) <= MAX_MESSAGE_BYTES
                and short_cut(data, record, rows)
            ):
                misses = 0
            else:
                if place >= try_at:  # Back off, so that other formats seldom pay for the attempt.
                    try_at = place + misses
                    misses += 1
                rows.short_cut = self._usual
                if reject := rows.read_message(place, read, record):
                    rejects.append(reject)
                short_cut = rows.short_cut
            ends.append(len(rows.time))
        if self._avro:
            self._avro.forget_refusals()
        return ends, rejects

    def _read(self, record: Record) -> None:
        data = record.value
        if not data:
            raise UnreadableError("empty", "the message is empty")
        if len(data) > MAX_MESSAGE_BYTES:
            check_size(len(data))
        self._reader(data.removeprefix(BOM_UTF8), record, self._rows)

    def _read_any(self, data: bytes, record: Record, rows: Rows) -> None:
        lead = data[:1]
        if lead == b"\0" or (record.headers and schema_id_in_header(record)):
            self._read_framed(data, record, rows)
        elif lead == b"{" and (data[1:2] == b'"' or not prometheus_text.recognises(data)):
            self._documents.read_json(data, record, rows)
        elif lead == b"\n" and _otlp_reader()(data, record, rows):  # Protobuf's tag for its first field.
            pass
        elif lead != b"{" and _JSON.match(data):
            self._documents.read_json(data, record, rows)
        else:
            for format in TEXTS.values():
                if format.recognises(data):
                    return format.read(data, record, rows)
            raise UnreadableError(
                "unknown_format",
                f"{quote(data[:200])} is not JSON, line protocol, Graphite, Prometheus' text, OTLP or framed "
                "Avro; check the producer and input.topic",
            )

    def _read_protobuf(self, data: bytes, record: Record, rows: Rows) -> None:
        if not _otlp_reader()(data, record, rows):
            raise UnreadableError("bad_protobuf", "the message holds no OTLP metrics; check input.format")

    def _read_framed(self, data: bytes, record: Record, rows: Rows) -> None:
        if schema_id := record.headers and schema_id_in_header(record):
            body = data
        elif data[:1] == b"\0" and len(data) >= 5:
            schema_id, body = data[1:5], data[5:]
        else:
            raise UnreadableError(
                "bad_avro", "the message does not begin with a schema id; check the producer"
            )
        if self._avro is None:
            raise UnreadableError("needs_registry", "the message looks like Avro; set input.registry.url")
        self._documents.read(self._avro.parse(schema_id, body, record.topic), record, rows)


@cache
def _otlp_reader() -> Callable[[bytes, Record, Rows], bool]:
    from streamdetect.inputs.formats import otlp_proto

    return otlp_proto.read

"""Turns messages into a batch of points."""

import json
from collections.abc import Iterable

from streamdetect.adapters.formats import native
from streamdetect.adapters.formats.messages import Decoded, Record, UnreadableError
from streamdetect.adapters.formats.rows import Rows
from streamdetect.domain.config.input import InputConfig


class Decoder:
    def __init__(self, config: InputConfig) -> None:
        self._rows = Rows()

    def decode(self, messages: Iterable[Record]) -> Decoded:
        rows, ends, rejects = self._rows, [], []
        rows.clear()
        for record in messages:
            if record.value is not None and not native.read_usual(record.value, record, rows):
                if reject := rows.read_message(len(ends), self._read, record):
                    rejects.append(reject)
            ends.append(len(rows.time))
        return rows.collect(ends, rejects)

    def _read(self, record: Record) -> None:
        try:
            document = json.loads(record.value or b"")
        except (ValueError, RecursionError) as error:
            raise UnreadableError("bad_json", f"the message is not JSON: {error}") from None
        self._rows.read_each(document if isinstance(document, list) else [document], native.read, record)

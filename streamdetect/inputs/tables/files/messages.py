"""Text messages, one a line, decoded just as the daemon decodes a topic's."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from streamdetect.config.input import InputConfig
from streamdetect.inputs.formats import Decoder, Message
from streamdetect.inputs.formats.bulk import Bulk
from streamdetect.inputs.formats.prometheus_text import TYPE, kind_of
from streamdetect.inputs.spans import WORTHWHILE_BYTES, Spans
from streamdetect.inputs.tables.files.inputs import BLOCK_BYTES, Input, Lines
from streamdetect.types.points import Batch, Source

_CONTENT = re.compile(r"(?m)^[ \t]*+[^#\s].*")
# Three words pass for Graphite, but its time comes last.
_EPOCH_NOT_LAST = re.compile(r"\s*(1\d{9}\S*\s+\S+\s|\S+\s+1\d{9}\S*\s+(?!1\d{9}|-1\b))\s*\S+\s*")
_SAMPLE_LINES = 20
_TELLING_LINES = 5


class _Messages(Sequence[Message]):
    """Made on request. A blank line or a comment is a tombstone."""

    def __init__(self, lines: Spans, topic: str) -> None:
        self._lines, self._topic = lines, topic

    def __len__(self) -> int:
        return len(self._lines)

    def __getitem__(self, place: Any) -> Any:
        return self._message(self._lines.data[self._lines.starts[place] : self._lines.ends[place]])

    def __iter__(self) -> Iterator[Message]:
        return map(self._message, self._lines.data.split(b"\n")[:-1])

    def _message(self, line: bytes) -> Message:
        return Message(line if line.strip() and line[:1] != b"#" else None, None, None, self._topic)


def opening(text: Iterator[Lines], config: InputConfig) -> Lines | None:
    """Enough lines to tell messages from a table: a stream may start with a comment, or in mid-line."""
    start = next((lines for lines in text if not lines.text.isspace()), None)
    while start and len(_sample(start)) < _TELLING_LINES and len(start.text) < BLOCK_BYTES:
        if holds_messages(start, config) or not (more := next(text, None)):
            break
        start = Lines(start.first, start.text + more.text)
    return start


def holds_messages(start: Lines, config: InputConfig) -> bool:
    sample = _sample(start)
    if config.format != "auto" or start.text.lstrip().startswith(("{", "[")) or TYPE.search(start.text):
        return True
    if all(map(_EPOCH_NOT_LAST.fullmatch, sample)):
        return False
    # With a record's time, so that messages that lack their own are told so.
    decoded = Decoder(config).decode([Message(_bytes(line), timestamp=1, topic="sample") for line in sample])
    objects = [place for place, line in enumerate(sample) if line.startswith('{"')]  # May need a mapping.
    return 2 * len({*decoded.message.tolist(), *objects}) >= len(sample)


def read_messages(source: Input, text: Iterable[Lines], config: InputConfig) -> Iterator[Batch]:
    decoder, types = Decoder(config), dict[str, str]()
    for lines in text:
        # In Prometheus' text, a line's type stands in an earlier one.
        if "# TYPE " in lines.text and config.format in ("auto", "prometheus_text"):
            if not types and TYPE.search(lines.text):
                decoder = Decoder(config.model_copy(update={"format": "prometheus_text"}))
            types |= dict(TYPE.findall(lines.text))
        written = Spans.split(_bytes(lines.text), b"\n")
        is_large = len(written.data) >= WORTHWHILE_BYTES
        columns = Bulk(written, np.full(len(written), -1)) if is_large else None
        decoded = decoder.decode(_Messages(written, source.name), columns)
        for reject in decoded.rejects:
            source.reject(reject.reason, lines.first + reject.message, reject.detail)
        sources = [
            Source(s.name, s.labels, "", kind_of(s.name, types)) for s in decoded.batch.sources if types
        ]
        yield replace(decoded.batch, sources=sources) if types else decoded.batch


def _sample(start: Lines) -> list[str]:
    return [line[0] for line in islice(_CONTENT.finditer(start.text), _SAMPLE_LINES)]


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")

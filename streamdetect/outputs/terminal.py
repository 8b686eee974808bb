"""Events on a terminal or in a pipe."""

import json
import re
from collections.abc import Sequence
from typing import TextIO

import msgspec

from streamdetect.outputs.base import Message, Output
from streamdetect.types.events import Event
from streamdetect.types.incidents import Incident

# Fixed widths, because rows are printed as they come. The summary is last, since it can be long.
_ROW = "{:<19}  {:<7}  {:<8}  {:>5}  {:<8}  {}"
_HEADING = _ROW.format("TIME (UTC)", "EVENT", "SEVERITY", "SCORE", "ID", "SUMMARY")
_INCIDENT_ROW = "{:<19}  {:<8}  {:<8}  {:>6}  {:<8}  {}"
_INCIDENT_HEADING = _INCIDENT_ROW.format("TIME (UTC)", "INCIDENT", "SEVERITY", "SERIES", "ID", "SUMMARY")


def printable(text: str) -> str:
    """Escape the characters that a terminal would obey, or would not show."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


class EventPrinter(Output):
    """Writes the events, or else the incidents, as "table" or "jsonl", and flushes them at once."""

    def __init__(self, format: str, stream: TextIO, incidents: bool = False) -> None:
        self._render = _table_row if format == "table" else json_line
        self._encoding = stream.encoding or "utf-8"
        self._heading = f"{_INCIDENT_HEADING if incidents else _HEADING}\n" if format == "table" else ""
        self._stream, self._kind = stream, Incident if incidents else Event

    def write(self, messages: Sequence[Message]) -> None:
        wanted = (each for each in messages if isinstance(each, self._kind))
        if lines := "".join(f"{self._render(each, self._encoding)}\n" for each in wanted):
            self._stream.write(self._heading + lines)
            self._stream.flush()
            self._heading = ""


def _table_row(event: Message, encoding: str) -> str:
    time = event.time.replace(tzinfo=None).isoformat(" ", "seconds")
    layout, size = (
        (_ROW, f"{event.score:.2f}") if isinstance(event, Event) else (_INCIDENT_ROW, event.series_count)
    )
    row = layout.format(time, event.type, event.severity, size, event.id[:8], event.summary)
    return printable(row).encode(encoding, "backslashreplace").decode(encoding)


def json_line(event: msgspec.Struct, encoding: str) -> str:
    line = msgspec.json.encode(event).decode()
    # JSON allows raw C1 controls and line separators, which terminals and splitlines() act on.
    if line.isprintable() and (line.isascii() or encoding.lower() == "utf-8"):
        return line
    return re.sub(r"[^ -~]", lambda char: json.dumps(char[0])[1:-1], line)

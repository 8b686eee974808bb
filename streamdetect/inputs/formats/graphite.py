"""Graphite's plain text: a path, a value and a time on each line."""

import re

from streamdetect.inputs.formats.limits import MAX_LABELS, check_line_count
from streamdetect.inputs.formats.messages import FIRST_WORD, Record, UnreadableError, quote
from streamdetect.inputs.formats.rows import Rows
from streamdetect.inputs.formats.times import read_time
from streamdetect.inputs.formats.values import read_number, sorted_labels
from streamdetect.types.points import Kind

recognises = re.compile(FIRST_WORD + rb"(?:[-+.\d]|(?i:nan|inf))\S*+[ \t]++[-\d]").match


def read_lines(data: bytes, record: Record, rows: Rows) -> None:
    check_line_count(data)
    text = data.decode()
    rows.read_each(text.strip().split("\n"), _read_line, record)


def _read_line(line: str, record: Record, rows: Rows) -> None:
    parts = line.split(None, 3)
    if len(parts) != 3:
        if parts:
            raise _bad_line(line)
        return
    path, value, stamp = parts
    source = rows.known.get(path)
    if source is None:
        name, *tags = path.split(";", MAX_LABELS + 1)
        pairs = [tag.partition("=") for tag in tags]
        if not all(key and equals for key, equals, _ in pairs):
            raise _bad_line(line)
        source = rows.learn(path, name, sorted_labels([(key, text) for key, _, text in pairs]), Kind.UNTYPED)
    rows.add(source, read_time(None if stamp == "-1" else stamp, record), read_number(value))


def _bad_line(line: str) -> UnreadableError:
    return UnreadableError("bad_line", f"{quote(line)} is not Graphite; write `path;tag=text 1.5 timestamp`")

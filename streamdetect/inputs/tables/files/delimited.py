"""CSV and its kin."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from streamdetect.config.files import FilesConfig
from streamdetect.inputs.formats.limits import MAX_MESSAGE_BYTES
from streamdetect.inputs.spans import WORTHWHILE_BYTES, Spans
from streamdetect.inputs.tables.blocks import Cells
from streamdetect.inputs.tables.files.grid import HEAD_LINES, Piece, Rows, pieces
from streamdetect.inputs.tables.files.inputs import BLOCK_BYTES, Input, Lines
from streamdetect.inputs.tables.header import Header, find_header

_CELL_LINES = 20  # A quote that is not closed within these is a stray one.

csv.field_size_limit(max(csv.field_size_limit(), MAX_MESSAGE_BYTES))


def read_delimited(source: Input, text: Iterator[Lines], config: FilesConfig) -> Iterator[Piece]:
    start = ""
    for lines in text:
        start = (start or "\n" * (lines.first - 1)) + lines.text
        head = start.lstrip("\n").split("\n", HEAD_LINES)[:-1]
        first = 1 + len(start) - len(start.lstrip("\n"))
        if found := _find_header(Lines(first, "\n".join(head) + "\n"), config):
            header, line = found
            below = chain([Lines(line, start.split("\n", line - 1)[-1])], text)
            yield from pieces(source, header, _rows(below, header.delimiter, source.reject), config)
            return
        if len(head) == HEAD_LINES:
            break
    if start.strip().count("\n") < 3 and not re.search(r'(?m)(^|[,;\t|]|\w )[ "]*\d+[-.,;:/\d]', start):
        return  # A header alone, as in the export of a day without data.
    wanted = f"a column {config.time_column!r}" if config.time_column else "a column of times"
    raise source.error(
        f"found no table with {wanted} beside a column of numbers; it starts with {start.lstrip()[:80]!r}. "
        "Name the column with --set files.time_column=NAME, or what parts the cells with files.delimiter"
    )


def _find_header(head: Lines, config: FilesConfig) -> tuple[Header, int] | None:
    """Under the delimiter that makes the most rows as wide as their header; and the line below it."""
    found = []
    for delimiter in config.delimiter or [mark for mark in "\t;|," if mark in head.text]:
        parts = list(_rows([head], delimiter, lambda *_: None))
        rows, lines = (
            [row for part in parts for row in part.texts()],
            [n for part in parts for n in part.lines],
        )
        if header := find_header(rows, config.time_column):
            fitting = sum(len(row) == len(header.names) for row in rows[header.rows_above :])
            found.append((fitting, replace(header, delimiter=delimiter), int(lines[header.rows_above])))
    return max(found, key=lambda each: each[0])[1:] if found else None


def _rows(text: Iterable[Lines], delimiter: str, reject: Callable[[str, int, str], None]) -> Iterator[Rows]:
    split = partial(csv.reader, delimiter=delimiter, strict=True, skipinitialspace=delimiter != " ")
    held, padding = Lines(0, ""), re.compile(f'" ++(?={re.escape(delimiter)}|$)')
    ends = re.escape(delimiter) + "\n"
    needless_quotes = re.compile(f'(?:[^"]*+(?<![^{ends}])"[^"{ends}]*+"(?=[{ends}]))*+[^"]*+')
    for more in chain(text, [None]):
        first, whole = (
            held.first if held.text or not more else more.first,
            held.text + (more.text if more else ""),
        )
        held = Lines(0, "")
        if '"' not in whole or needless_quotes.fullmatch(whole):
            yield from [_plain_rows(whole.replace('"', ""), first, delimiter)] if whole else ()
            continue
        lines = whole.split("\n")[:-1]
        with suppress(csv.Error):
            if len(rows := list(split(lines))) == len(lines):
                yield Rows.of(rows, range(first, first + len(rows)))
                continue
        # Row by row, so that a stray quote cannot swallow the rows below it.
        lines, rows, numbers, at = [padding.sub('"', line) + "\n" for line in lines], [], [], 0
        while at < len(lines):
            reader = split(lines[at : at + _CELL_LINES])
            try:
                rows.append(next(reader))
                numbers.append(first + at)
                at += reader.line_num
            except csv.Error:
                if more and len(lines) - at < _CELL_LINES and sum(map(len, lines[at:])) < BLOCK_BYTES:
                    held = Lines(first + at, "".join(lines[at:]))
                    break
                reject("bad_row", first + at, "a quote is not closed at the end of its cell")
                at += 1
        yield Rows.of(rows, numbers)


def _plain_rows(text: str, first: int, delimiter: str) -> Rows:
    """Without quotes, at several times the speed."""
    data = text.encode(errors="surrogatepass")
    spans = Spans.split(data + b"\n", f"{delimiter}\n".encode())
    ends = np.flatnonzero(np.frombuffer(data, np.uint8)[spans.ends[:-1]] == ord("\n")) + 1
    widths, lines = np.diff(ends, prepend=0), first + np.arange(len(ends))
    if len(data) >= WORTHWHILE_BYTES:
        return Rows(Cells(spans), ends - widths, widths, lines)
    cells = text.replace("\n", delimiter).split(delimiter)
    return Rows(np.fromiter(cells, object, len(cells)), ends - widths, widths, lines)

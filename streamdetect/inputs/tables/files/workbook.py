"""Excel's .xlsx. Each sheet is read as it is unpacked."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

from streamdetect.config.files import FilesConfig
from streamdetect.inputs.tables.blocks import MAX_COLUMNS
from streamdetect.inputs.tables.files.grid import BLOCK_CELLS, HEAD_LINES, Piece, Rows, pieces
from streamdetect.inputs.tables.files.inputs import Input
from streamdetect.inputs.tables.header import find_header
from streamdetect.types.errors import StreamdetectError

_log = logging.getLogger(__name__)

MAGIC = b"PK\x03\x04"


def read_workbook(source: Input, path: Path, config: FilesConfig) -> Iterator[Piece]:
    from openpyxl import load_workbook

    warnings.filterwarnings("ignore", module="openpyxl")  # Of styles and extensions that it leaves out.
    passed = []
    try:
        with path.open("rb") as file, closing(load_workbook(file, read_only=True, data_only=True)) as book:
            for sheet in book.worksheets:
                rows = _rows(source, sheet)
                head = next(rows)
                if not (header := find_header(head.texts(), config.time_column)):
                    passed.append(sheet.title)
                    continue
                for found, number, block in pieces(
                    source, header, chain([head[header.rows_above :]], rows), config
                ):
                    yield found, sheet.title if number == "1" else f"{sheet.title} {number}", block
    except StreamdetectError:
        raise
    except Exception as error:  # The library raises many kinds.
        raise source.error(
            f"it is no .xlsx workbook, or a damaged one ({error!r:.100}); unpack it, or save it as CSV"
        ) from None
    if len(passed) == len(book.worksheets):
        raise source.error(
            "no sheet has a column of times; name it with --set files.time_column=NAME, "
            "or transpose a sheet whose times run along a row"
        )
    if passed:
        _log.info("Left out of %r, for want of a column of times: the sheets %r", source.title, passed[:20])


def _rows(source: Input, sheet: Any) -> Iterator[Rows]:
    sheet.reset_dimensions()  # Many writers state them wrongly.
    cells, lines, size = sheet.iter_rows(values_only=True), count(1), HEAD_LINES
    while (rows := list(islice(cells, size))) or size == HEAD_LINES:
        # A row ends at its last filled cell, but is not too short for that.
        width = min(max(map(len, rows), default=0), MAX_COLUMNS + 1)
        filled = [
            ["" if cell is None else cell for cell in row[:width]] + [""] * (width - len(row)) for row in rows
        ]
        yield (block := Rows.of([row if any(cell != "" for cell in row) else [""] for row in filled], lines))
        size = max(HEAD_LINES + 1, BLOCK_CELLS // max(width, 50))
        source.on_progress(f"Reading {source.title}", int(block.lines.max(initial=0)), 0)

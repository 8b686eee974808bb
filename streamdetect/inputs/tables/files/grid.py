"""Rows of cells, from text or a sheet, as blocks under their headings. They may hold several tables."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamdetect.config.files import FilesConfig
from streamdetect.inputs.tables.blocks import MAX_COLUMNS, Block, Cells, Column, Context, text_of, tidy
from streamdetect.inputs.tables.header import Header, is_time, later_header, without_midnight
from streamdetect.types.recorded import Integers

HEAD_LINES = 100  # The header and a row of data must be among these.
BLOCK_CELLS = 500_000
_LOOK_AHEAD = 10


@dataclass(frozen=True)
class Rows:
    cells: NDArray[Any] | Cells  # Those of all rows, one after another, and then an empty one.
    starts: Integers
    widths: Integers
    lines: Integers

    @staticmethod
    def of(rows: Sequence[Any], lines: Iterable[int]) -> "Rows":
        widths = np.fromiter(map(len, rows), np.int64, len(rows))
        cells = np.fromiter(chain(chain.from_iterable(rows), [""]), object)
        return Rows(cells, widths.cumsum() - widths, widths, np.fromiter(lines, np.int64, len(rows)))

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice | NDArray[np.bool_]) -> "Rows":
        return Rows(self.cells, self.starts[rows], self.widths[rows], self.lines[rows])

    def __add__(self, other: "Rows") -> "Rows":
        return Rows.of([*self.lists(), *other.lists()], chain(self.lines, other.lines))

    def lists(self) -> list[NDArray[Any]]:
        return [
            self.cells[start : start + width] for start, width in zip(self.starts, self.widths, strict=True)
        ]

    def texts(self, count: int = HEAD_LINES) -> list[list[str]]:
        """The first rows."""
        return [list(map(_spell, row[: MAX_COLUMNS + 1])) for row in self[:count].lists()]

    def column(self, place: int) -> Column:
        missing = self.widths <= place
        if len(self) > 1 and not missing.any() and np.ptp(steps := np.diff(self.starts)) == 0:
            return Column(self.cells[self.starts[0] + place :: steps[0]][: len(self)], missing)  # No copy.
        return Column(self.cells.take(np.where(missing, -1, self.starts + place)), missing)


Piece = tuple[Header, str, Block]  # With the name of its table.


def pieces(context: Context, header: Header, rows: Iterable[Rows], config: FilesConfig) -> Iterator[Piece]:
    """`rows` are those below the header. Tables are numbered from 1."""
    held, number, has_data = None, 1, False
    for more in rows:
        block = held + more if held else more
        is_filled = block.widths > 1
        if not is_filled.all():
            is_filled[~is_filled] = [cell != "" for cell in block[~is_filled].column(0).cells]
            block = block[is_filled]
        start, held, odd = 0, None, _odd_rows(block, header)
        is_odd = set(odd)
        for row in odd:
            has_data = has_data or any(
                above not in is_odd for above in range(max(start, row - _LOOK_AHEAD), row)
            )
            if row < start or not has_data:
                continue
            if len(block) - row <= _LOOK_AHEAD and is_odd.issuperset(range(row, len(block))):
                block, held = block[:row], block[row:]  # What it is depends on the rows to come.
                break
            is_set_off = row > 0 and block.lines[row] - block.lines[row - 1] > 1
            if found := later_header(header, block[row:].texts, is_set_off, config):
                end = row
                while end - 1 in is_odd and end > max(start, row - _LOOK_AHEAD) and block.widths[end - 1] < 2:
                    end -= 1  # Its titles.
                yield from _blocks(context, header, number, block[start:end])
                header, number, start, has_data = (
                    replace(found, title=header.title),
                    number + 1,
                    row + 1,
                    False,
                )
        has_data = has_data or len(block) - start > sum(row >= start for row in odd)
        yield from _blocks(context, header, number, block[start:])
    yield from _blocks(context, header, number, held) if held else ()


def _spell(cell: Any) -> str:
    return tidy(cell) if type(cell) is str else without_midnight(text_of(cell))


def _odd_rows(rows: Rows, header: Header) -> list[int]:
    """Those that may be no data, found without a look at each row."""
    cells = rows.column(header.time).cells
    if isinstance(cells, Cells):
        initials = np.frombuffer(cells.spans.data, np.uint8)[cells.spans.starts]
    else:
        initials = cells.astype("U1").view(np.uint32)
    unsure = np.flatnonzero((initials < ord("0")) | (initials > ord("9")))
    written = cells[unsure].tolist()
    known = {cell: is_time(tidy(text_of(cell))) for cell in {*written}}
    return [row for row, cell in zip(unsure.tolist(), written, strict=True) if not known[cell]]


def _blocks(context: Context, header: Header, number: int, rows: Rows) -> Iterator[Piece]:
    if (width := len(header.names)) > MAX_COLUMNS:
        raise context.error(
            f"it has over {MAX_COLUMNS:,} columns; write the series' names in a column `series`"
        )
    for start in range(0, len(rows), step := max(1, BLOCK_CELLS // width)):
        some = rows[start : start + step]
        # One column more than the header shows the rows that have too many cells.
        yield header, str(number), Block([*map(some.column, range(width + 1))], some.lines, some.widths)

"""What every table becomes: blocks of columns, each with the type that its file or frame gave it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from itertools import count
from typing import Any, Protocol
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from streamdetect.inputs.spans import Spans
from streamdetect.types.errors import StreamdetectError, UsageError
from streamdetect.types.recorded import Integers

MAX_COLUMNS = 2_000


class Context(Protocol):
    """The file or frame that a table is in."""

    title: str
    name: str  # For a series that the table does not name.
    is_stream: bool  # Its first rows may be very few.
    units: dict[str, tuple[str, ...]]  # What earlier files' columns were read in, by heading.

    def error(self, cause_and_fix: str) -> StreamdetectError: ...
    def reject(self, reason: str, line: int, cause: str) -> None: ...
    def setting(self, key: str, value: str = "") -> str:
        """How its user would write one of the `files` settings."""


def is_missing(cell: Any) -> bool:
    """None, NaN, NaT and pandas' NA."""
    try:
        return cell is None or bool(cell != cell)
    except TypeError:  # NA is neither true nor false.
        return True
    except ValueError:  # Nor is an array.
        return False


def text_of(cell: Any) -> str:
    """As a name or label. 80.0 is 80: one missing cell turns a column of whole numbers into floats."""
    if type(cell) is str or isinstance(cell, np.datetime64):
        return str(cell)
    cell = cell.item() if isinstance(cell, np.generic) else cell.value if isinstance(cell, Enum) else cell
    if isinstance(cell, bytes):
        return cell.decode(errors="surrogateescape")
    if is_missing(cell):
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


def tidy(text: str) -> str:
    """Without padding, and with one spelling for a space and for each accented letter."""
    if not text.isascii():
        text = normalize("NFC", text).replace("\xa0", " ").replace("\u202f", " ").strip("\ufeff\u200b")
    return text.strip(" \t\n\0")


class Cells:
    """Stands in for an array of `str`, whose cells are still places in a file's text."""

    dtype = np.dtype(object)

    def __init__(self, spans: Spans) -> None:
        self.spans, self.size = spans, len(spans)

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, rows: Any) -> Any:
        return self.take(rows) if isinstance(rows, slice | np.ndarray) else next(iter(self.take([rows])))

    def __iter__(self) -> Iterator[str]:
        return (cell.decode(errors="surrogatepass") for cell in self.spans.tolist())

    def __reduce__(self) -> tuple[Any, ...]:
        return np.array, (self.tolist(), object)  # Or each column would store the whole text.

    def take(self, rows: Any) -> "Cells":
        return Cells(self.spans[rows])

    def joined(self) -> str:
        return self.spans.joined(b"\n").decode(errors="surrogatepass")

    def tolist(self) -> list[str]:
        return self.joined().split("\n") if self.size else []


@dataclass(eq=False)
class Column:
    cells: NDArray[Any] | Cells  # Where one is missing, it may hold anything.
    missing: NDArray[np.bool_]
    holds_names: bool = False  # Its type says so, even if they are digits.
    is_zoned: bool = False  # Its typed times are in UTC, not on a local clock.
    spell: Callable[[Any], str] = text_of

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Column":
        return replace(self, cells=self.cells[rows], missing=self.missing[rows])

    @property
    def present(self) -> NDArray[Any] | Cells:
        return self.cells[~self.missing] if self.missing.any() else self.cells

    def joined(self) -> str | None:
        """The cells that are there, a line each; None unless each is a `str` of one line."""
        if isinstance(cells := self.present, Cells):
            return cells.joined()
        with suppress(TypeError):
            text = "\n".join(cells.tolist()) if cells.dtype.kind in "OU" else ""
            return text if text and text.count("\n") == cells.size - 1 else None
        return None

    @cached_property
    def coded(self) -> tuple[list[Any], Integers]:
        """The different cells, and each row's place among them. A missing cell is ""."""
        if isinstance(self.cells, Cells):  # Its missing cells are empty.
            different, codes = self.cells.spans.coded()
            return Cells(different).tolist(), codes
        if self.cells.dtype.kind in "biufmM":
            cells, places = np.unique(self.cells[~self.missing], return_inverse=True)
            codes = np.full(self.cells.size, len(cells))
            codes[~self.missing] = places
            return [*cells, *[""] * bool(self.missing.any())], codes
        found = defaultdict[Any, int](count().__next__)
        cells = np.where(self.missing, "", self.cells) if self.missing.any() else self.cells
        try:
            codes = np.fromiter(map(found.__getitem__, cells.tolist()), np.int64, cells.size)
        except TypeError:
            raise UsageError("a cell holds a list or a dict; give each part its own column") from None
        return [*found], codes

    @cached_property
    def texts(self) -> list[str]:
        """Those of the different cells."""
        cells = self.coded[0]
        return cells if {*map(type, cells)} == {str} else list(map(self.spell, cells))

    def head(self, rows: int) -> list[str]:
        """The first cells as text."""
        pairs = zip(self.cells[:rows], self.missing[:rows], strict=True)
        return ["" if missing else tidy(self.spell(cell)) for cell, missing in pairs]


@dataclass(eq=False)
class Block:
    columns: list[Column]
    lines: Integers  # Each row's number in its file.
    widths: Integers | None = None  # Each row's number of cells, where rows can differ in that.


def distinct(columns: Sequence[Column], size: int) -> tuple[list[tuple[str, ...]], Integers]:
    """The different rows of these columns as text, and each row's place among them."""
    if not columns:
        return [()], np.zeros(size, np.int64)
    places = columns[0].coded[1]
    for column in columns[1:]:
        places = np.unique(places * len(column.texts) + column.coded[1], return_inverse=True)[1]
    examples = np.zeros(places.max(initial=-1) + 1, np.int64)
    examples[places] = np.arange(size)
    cells = (np.array(column.texts, object)[column.coded[1][examples]].tolist() for column in columns)
    return list(zip(*cells, strict=True)), places

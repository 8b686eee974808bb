"""DuckDB, which splits and converts the cells of tables, a block of rows at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

# Stands for a line break within a cell, so that each row is one line.
CELL_BREAK = "\x1e"

# Blocks are small, so more threads would gain little and cost memory.
_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "enable_external_file_cache": False,
    "temp_directory": "",
    "threads": 1,
}


@dataclass(frozen=True)
class Block:
    """Some rows of a table, as text in the columns c0, c1 and so on. A cell that a row lacks is NULL."""

    rows: str  # SQL, to follow FROM.
    first_line: int
    scratch: Path | None = None  # To be removed after use.

    @property
    def numbered(self) -> str:
        return f"(SELECT row_number() OVER () - 1 AS place, * FROM {self.rows})"

    def cells(self, columns: Sequence[int], where: str = "true", limit: int | None = None) -> str:
        """A row for each cell of these columns: its row's `place`, its `col` and the `cell`."""
        names = ", ".join(f"c{column}" for column in columns)
        rows = f"(FROM {self.numbered} WHERE {where} LIMIT {limit or 'NULL'})"
        return f"(SELECT place, unnest({list(columns)}) AS col, unnest([{names}]) AS cell FROM {rows})"


@cache
def _connection() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config=_SETTINGS)
    connection.execute("SET TimeZone = 'UTC'; SET Calendar = 'gregorian'; SET enable_progress_bar = false")
    return connection


def fetch_rows(query: str) -> list[tuple[Any, ...]]:
    return _connection().execute(query).fetchall()


def fetch_columns(query: str) -> list[NDArray[Any]]:
    """A column that holds NULL is a masked array."""
    return [np.asanyarray(column) for column in _connection().execute(query).fetchnumpy().values()]


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''").replace("\0", "") + "'"


def literals(texts: Sequence[str]) -> str:
    return f"[{', '.join(map(literal, texts))}]"


def tidy(cell: str) -> str:
    """SQL for a cell without its padding, and with one spelling for each accented letter."""
    return f"replace(nfc_normalize(trim({cell}, ' \t\xa0' || chr(0))), '{CELL_BREAK}', chr(10))"


def let(name: str, value: str, body: str) -> str:
    """SQL for `body`, with `value` computed once."""
    return f"list_transform([{value}], lambda {name}: {body})[1]"

"""Parquet, as blocks of typed columns."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from streamdetect.config.files import FilesConfig
from streamdetect.inputs.tables.blocks import MAX_COLUMNS, Block, Column, text_of
from streamdetect.inputs.tables.files import grid
from streamdetect.inputs.tables.files.inputs import Input
from streamdetect.inputs.tables.header import typed_header

MAGIC = b"PAR1"

# Blocks are small, so more threads would gain little and cost memory.
_SETTINGS: dict[str, Any] = {"threads": 1, "temp_directory": "", "enable_external_file_cache": False}
_SETTINGS |= {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
_ZONED = "TIMESTAMP WITH TIME ZONE"
_NATIVE = ("BOOLEAN", "DOUBLE", "DATE", "INTEGER", "TINYINT", "SMALLINT", "BIGINT")


def read_parquet(source: Input, path: Path, config: FilesConfig) -> Iterator[grid.Piece]:
    import duckdb

    try:
        with duckdb.connect(config=_SETTINGS) as database:
            database.execute("SET enable_progress_bar = false")
            yield from _pieces(source, database, path, config)
    except duckdb.Error as error:
        cause = str(error).partition("\n")[0].replace(f"{path.parent}/", "")
        raise source.error(f"cannot read it ({cause}); copy or export it again") from None


def _pieces(source: Input, database: Any, path: Path, config: FilesConfig) -> Iterator[grid.Piece]:
    file = "read_parquet('{}', hive_partitioning = false)".format(str(path).replace("'", "''"))
    names, cells, kinds = zip(*_columns(database, file, "*"), strict=True)
    if len(names) > MAX_COLUMNS:
        raise source.error(
            f"it has over {MAX_COLUMNS:,} columns; write the series' names in a column `series`"
        )
    selection = ", ".join(f"{cell} AS c{place}" for place, cell in enumerate(cells))
    [(count,)], header = database.execute(f"SELECT count(*) FROM {file}").fetchall(), None
    for first in range(0, count, step := max(1, grid.BLOCK_CELLS // max(len(names), 4))):
        source.on_progress(f"Reading {source.title}", first, count)
        rows = f"{file} WHERE file_row_number >= {first} AND file_row_number < {first + step}"
        arrays = database.execute(f"SELECT {selection} FROM {rows}").fetchnumpy().values()
        columns = [
            Column(
                np.ma.getdata(a),
                np.ma.getmaskarray(a),
                False,
                kind == _ZONED,
                str if kind == "DOUBLE" else text_of,
            )
            for a, kind in zip(arrays, kinds, strict=True)
        ]
        if not (header := header or typed_header(names, columns, config.time_column)):
            raise source.error(
                f"found no column of times among {names[:20]}; name it with --set files.time_column=NAME"
            )
        # Digits that were saved as text beside true numbers are labels, such as a status code.
        has_numbers = any(kind != "VARCHAR" for place, kind in enumerate(kinds) if place != header.time)
        for column, kind in zip(columns, kinds, strict=True):
            column.holds_names = has_numbers and kind == "VARCHAR"
        yield header, "1", Block(columns, first + 1 + np.arange(columns[0].cells.size))


def _columns(database: Any, file: str, selection: str, prefix: str = "") -> Iterator[tuple[str, str, str]]:
    """Each column's name, SQL for its cells, and its type. The fields of a struct are columns too."""
    for name, kind, *_ in database.execute(f"DESCRIBE SELECT {selection} FROM {file}").fetchall():
        column = prefix + '"' + name.replace('"', '""') + '"'
        if kind.startswith("STRUCT") and kind.endswith(")"):
            yield from _columns(database, file, f"unnest({column})", f"{column}.")
        elif kind.startswith("TIMESTAMP") and not kind.endswith("]"):
            yield name.strip(), f"make_timestamp(epoch_us({column}))" if kind == _ZONED else column, kind
        elif kind == "FLOAT":  # The decimal that was meant: 0.1, not 0.10000000149.
            yield name.strip(), f"{column}::VARCHAR::DOUBLE", "DOUBLE"
        else:
            yield name.strip(), column if kind.removeprefix("U") in _NATIVE else f"{column}::VARCHAR", kind

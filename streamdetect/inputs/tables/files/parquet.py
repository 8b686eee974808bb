"""Parquet, as a header and blocks of cells. As text, a double keeps every bit, and follows CSV's rules."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from streamdetect.config.files import FilesConfig
from streamdetect.inputs.tables.files.database import Block, fetch_rows, literal
from streamdetect.inputs.tables.files.header import name_columns
from streamdetect.inputs.tables.files.inputs import Input
from streamdetect.inputs.tables.files.table import MAX_COLUMNS, Table

MAGIC = b"PAR1"

_BLOCK_CELLS = 1_000_000


def open_parquet(source: Input, config: FilesConfig, folder: Path) -> Table | None:
    """None if there are no rows."""
    # DuckDB would take the file's own name for a pattern.
    path = folder / "table"
    if source.content is source.raw and Path(source.path).is_file() and not source.live:
        path.symlink_to(Path(source.path).resolve())
    else:
        with path.open("wb") as copy:
            shutil.copyfileobj(source.content, copy)
    file = f"read_parquet({literal(path)}, hive_partitioning = false)"
    count = fetch_rows(f"SELECT count(*) FROM {file}")[0][0]
    if not count:
        return None
    names, cells, kinds = zip(*_columns(file, "*"), strict=True)
    if len(names) > MAX_COLUMNS:
        raise source.error(
            f"it has over {MAX_COLUMNS:,} columns; write the series' names in a column `series`"
        )
    text = ", ".join(f"coalesce({cell}, '') AS c{column}" for column, cell in enumerate(cells))
    header = name_columns(names, fetch_rows(f"SELECT {text} FROM {file} LIMIT 100"), config.time_column)
    if not header:
        raise source.error(
            f"found no column of times among {names[:20]}; name it with --set files.time_column=NAME"
        )

    def blocks() -> Iterator[Block]:
        step = _BLOCK_CELLS // max(len(names), 8)
        for first in range(0, count, step):
            source.on_progress(f"Reading {source.title}", first, count)
            rows = f"{file} WHERE file_row_number >= {first} AND file_row_number < {first + step}"
            yield Block(f"(SELECT {text}, NULL::VARCHAR AS c{len(names)} FROM {rows})", first + 1)

    # Digits that were saved as text beside true numbers are labels, such as a status code.
    others = [column for column in range(len(names)) if column != header.time]
    texts = frozenset(column for column in others if kinds[column] == "VARCHAR")
    return Table(replace(header, texts=texts) if len(texts) < len(others) else header, blocks(), ",")


def _columns(file: str, selection: str, prefix: str = "") -> Iterator[tuple[str, str, str]]:
    """Each column's name, SQL for its text, and its type. The fields of a struct are columns too."""
    for name, kind, *_ in fetch_rows(f"DESCRIBE SELECT {selection} FROM {file}"):
        column = prefix + '"' + name.replace('"', '""') + '"'
        if kind.startswith("STRUCT") and kind.endswith(")"):
            yield from _columns(file, f"unnest({column})", f"{column}.")
        elif kind == "TIMESTAMP WITH TIME ZONE":
            yield name, f"make_timestamp(epoch_us({column}))::VARCHAR || 'Z'", kind
        else:
            yield name.strip(), f"{column}::VARCHAR", kind

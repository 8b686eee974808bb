"""Tables of `series,start,end`, with times in any spelling that a table of points may use."""

from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np

from streamdetect.config.files import FilesConfig
from streamdetect.inputs.formats.times import NO_TIME
from streamdetect.inputs.tables.files.database import Block, fetch_rows, tidy
from streamdetect.inputs.tables.files.dates import Dates
from streamdetect.inputs.tables.files.delimited import open_delimited
from streamdetect.inputs.tables.files.header import Header, word
from streamdetect.inputs.tables.files.inputs import Input, open_input
from streamdetect.types.errors import StreamdetectError
from streamdetect.types.recorded import Interval

_COLUMNS = "it needs the columns series, start and end"
_SERIES_HEADINGS = ("series", "signal", "metric", "name")


def read_intervals(path: str, config: FilesConfig) -> dict[str, list[Interval]]:
    """By series, which is "" without that column. A bad row is an error: it would change the figures."""

    def refuse(reason: str, detail: str) -> None:
        raise StreamdetectError(detail)

    with open_input(path, refuse, lambda *_: None, {}) as source, TemporaryDirectory() as folder:
        try:
            return _read(source, config.model_copy(update={"time_column": "start"}), Path(folder))
        except duckdb.Error:
            raise source.error(f"cannot read it as CSV; {_COLUMNS}") from None


def _read(source: Input, config: FilesConfig, folder: Path) -> dict[str, list[Interval]]:
    try:
        table = open_delimited(source, source.lines(config.encoding), config, folder)
    except StreamdetectError:
        raise source.error(f"found no intervals; {_COLUMNS}") from None
    if not table:
        return {}
    names, blocks = [word(name) for name in table.header.names], list(table.blocks)
    if "end" not in names:
        raise source.error(_COLUMNS)
    ends = [Header(table.header.names, [names.index(end)], "{}", 0) for end in ("start", "end")]
    starts, stops = (_times(source, Dates(config, header), blocks) for header in ends)
    heading = next((heading for heading in _SERIES_HEADINGS if heading in names), None)
    name = tidy(f"c{names.index(heading)}") if heading else "''"
    filled = tidy(f"concat({', '.join(f'c{column}' for column in range(len(names)))})")
    query = f"SELECT place, coalesce({name}, ''), {filled} <> '' FROM "
    rows = [(block.first_line, *row) for block in blocks for row in fetch_rows(query + block.numbered)]
    found = defaultdict(list)
    for (first_line, place, series, is_filled), start, end in zip(rows, starts, stops, strict=True):
        if is_filled and (NO_TIME in (start, end) or end < start):
            raise source.error(f"line {first_line + place} needs two times, the start and then the end")
        if is_filled:
            found[str(series)].append(Interval(start, end))
    return found


def _times(source: Input, dates: Dates, blocks: list[Block]) -> list[int]:
    for block in blocks:
        dates.study(block)
    if dates.doubt:
        raise source.error(dates.doubt)
    times = []
    for block in blocks:
        [(count,)] = fetch_rows(f"SELECT count(*) FROM {block.rows}")
        times += dates.read(block, np.arange(count, dtype=np.uint64)).tolist()
    return times

"""CSV and its kin, as a header and blocks of cells."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import duckdb

from streamdetect.config.files import FilesConfig
from streamdetect.inputs.formats.limits import MAX_MESSAGE_BYTES
from streamdetect.inputs.tables.files.database import CELL_BREAK, Block, fetch_rows, literal, tidy
from streamdetect.inputs.tables.files.header import Header, find_header
from streamdetect.inputs.tables.files.inputs import BLOCK_BYTES, Input, Lines
from streamdetect.inputs.tables.files.table import MAX_COLUMNS, Table

_log = logging.getLogger(__name__)

_HEAD_LINES = 100  # The header and a row of data must be among these.
_CELL_LINES = 20  # A quote that is not closed within these is a stray one.
_LINE_BYTES = 4 * (MAX_MESSAGE_BYTES + BLOCK_BYTES)
_DIALECT = f"quote = '\"', escape = '\"', strict_mode = false, max_line_size = {_LINE_BYTES}"


def open_delimited(source: Input, text: Iterator[Lines], config: FilesConfig, folder: Path) -> Table | None:
    """None if there are no rows."""
    start = ""
    for lines in (text := _encodable(source, text)):
        start = start or "\n" * (lines.first - 1)
        start += lines.text
        head = start.split("\n", _HEAD_LINES)[:-1]
        for delimiter in [config.delimiter] if config.delimiter else _delimiters(source, head, folder):
            rows = _split(source, head, delimiter, folder)
            if header := find_header(rows, config.time_column):
                data = Lines(header.rows_above + 1, start.split("\n", header.rows_above)[-1])
                return Table(
                    header, _blocks(source, chain([data], text), header, delimiter, folder), delimiter
                )
        if len(head) == _HEAD_LINES:
            break
    if start.strip().count("\n") < 3 and not re.search(r'(?m)(^|[,;\t|]|\w )[ "]*\d+[-.,;:/\d]', start):
        # A header alone, as in the export of a day without data.
        return None
    wanted = f"a column {config.time_column!r}" if config.time_column else "a column of times"
    raise source.error(
        f"found no table with {wanted} beside a column of numbers; it starts with {start.lstrip()[:80]!r}. "
        "Name the column with --set files.time_column=NAME, or what parts the cells with files.delimiter"
    )


def _delimiters(source: Input, head: list[str], folder: Path) -> Iterator[str]:
    """DuckDB's guesses: taking ragged rows for titles or for faults, then also hiding decimal commas."""
    # Without the quotes, as one stray quote makes it give up.
    sample = re.sub(r'"([^"\n]*")?', "x", "\n".join(head) + "\n")
    for text in (sample, re.sub(r"(?<=\d),(?=\d)", ".", sample)):
        path = _write(folder / "sample", text)
        for ragged in ("null_padding", "ignore_errors"):
            with suppress(duckdb.InvalidInputException):
                options = f"{_DIALECT}, all_varchar = true, {ragged} = true"
                yield fetch_rows(f"SELECT Delimiter FROM sniff_csv({literal(path)}, {options})")[0][0]


def _split(source: Input, head: list[str], delimiter: str, folder: Path) -> list[list[str]]:
    text, _, _ = _one_row_a_line("\n".join(head) + "\n", delimiter, last=True)
    width = 1 + max(line.count(delimiter) for line in text.split("\n"))
    if width > MAX_COLUMNS:
        raise source.error(
            f"it has over {MAX_COLUMNS:,} columns; write the series' names in a column `series`"
        )
    cells = ", ".join(f"c{column}" for column in range(width))
    rows = _read_csv(_write(folder / "head", text), delimiter, width)
    query = f"SELECT [{tidy('cell')} FOR cell IN [{cells}] IF cell IS NOT NULL] FROM {rows}"
    return [row for (row,) in fetch_rows(query)]


def _blocks(
    source: Input, text: Iterable[Lines], header: Header, delimiter: str, folder: Path
) -> Iterator[Block]:
    held = Lines(0, "")
    for lines in chain(text, [None]):
        first = held.first if held.text or not lines else lines.first
        rows, strays, rest = _one_row_a_line(held.text + (lines.text if lines else ""), delimiter, not lines)
        held = Lines(first + rows.count("\n"), rest)
        for stray in strays:
            source.reject("bad_row", first + stray, "a quote is not closed at the end of its cell")
        if rows:
            path = _write(folder / str(first), rows)
            # One column more than the header shows the rows that have too many cells.
            yield Block(_read_csv(path, delimiter, len(header.names) + 1), first, path)


def _one_row_a_line(text: str, delimiter: str, last: bool) -> tuple[str, list[int], str]:
    """Keeps a stray quote from swallowing the rows below it, and each row on its line's number.

    Returns the rows, the places of those with a stray quote (now blank), and a tail that needs more text.
    """
    if '"' not in text:
        return text, [], ""
    mark = re.escape(delimiter)
    row = rf'(?: ?"(?:[^"BREAK]++|"")*+" *+|(?! ?")[^{mark}\n]*+)(?:{mark}(?!\Z)|(?=\n))'
    row = rf"(?:(?!\n){row})*+\n"
    sound_lines = re.compile(f"(?:{row})*+".replace("BREAK", r"\n"))
    broken_row = re.compile(row.replace("BREAK", ""))
    rows: list[str] = []
    strays: list[int] = []
    at = count = 0
    may_go_on = (
        len(text) if last else len(text.rsplit("\n", _CELL_LINES)[0]) * (text.count("\n") > _CELL_LINES)
    )
    while (sound := sound_lines.match(text, at)) and sound.end() < len(text):
        rows.append(sound[0])
        count += sound[0].count("\n")
        at = sound.end()
        broken = broken_row.match(text, at)
        if broken and (breaks := broken[0].count("\n")) <= _CELL_LINES:
            rows.append(broken[0][:-1].replace("\n", CELL_BREAK) + "\n" * breaks)
            at, count = broken.end(), count + breaks
        elif at >= may_go_on and len(text) - at < BLOCK_BYTES:
            return "".join(rows), strays, text[at:]
        else:
            rows.append("\n")
            strays.append(count)
            at, count = text.index("\n", at) + 1, count + 1
    return "".join(rows) + text[at:], strays, ""


def _encodable(source: Input, text: Iterable[Lines]) -> Iterator[Lines]:
    warned = False
    for lines in text:
        if not lines.text.isascii():
            clean = lines.text.encode(errors="surrogateescape").decode(errors="backslashreplace")
            if clean != lines.text and not warned:
                _log.warning("%r is not UTF-8; to get its names right, set files.encoding", source.title)
                warned = True
            lines = Lines(lines.first, clean)
        yield lines


def _write(path: Path, text: str) -> Path:
    # DuckDB would drop an empty line, and so lose count of the lines.
    if text.startswith("\n") or "\n\n" in text:
        text = re.sub(r"(?m)^\n", " \n", text)
    path.write_bytes(text.encode())
    return path


def _read_csv(path: Path, delimiter: str, width: int) -> str:
    columns = ", ".join(f"c{column}: 'VARCHAR'" for column in range(width))
    return (
        f"read_csv({literal(path)}, columns = {{{columns}}}, delim = {literal(delimiter)}, {_DIALECT}, "
        f"buffer_size = {_LINE_BYTES}, auto_detect = false, header = false, null_padding = true, "
        "nullstr = chr(1), parallel = false, hive_partitioning = false)"
    )

"""Hands a file to the reader of its format."""

import logging
import re
import shutil
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from streamdetect.config import Config
from streamdetect.inputs.tables.files import exports, parquet, workbook
from streamdetect.inputs.tables.files.delimited import read_delimited
from streamdetect.inputs.tables.files.inputs import Input, OnProgress, OnReject, Units, open_input
from streamdetect.inputs.tables.files.messages import holds_messages, opening, read_messages
from streamdetect.inputs.tables.files.spool import Spool
from streamdetect.inputs.tables.files.tables import read_tables
from streamdetect.types.points import Batch

_log = logging.getLogger(__name__)

_HOPELESS_LINES = 10_000
_BINARY = {parquet.MAGIC: parquet.read_parquet, workbook.MAGIC: workbook.read_workbook}
_UNFINISHED_JSON = re.compile(r"\s*+([{\[](?!.*[}\]][ \t]*\n)|\Z)")


def read_as_written(
    path: str, config: Config, on_reject: OnReject, on_progress: OnProgress, units: Units
) -> Iterator[Batch]:
    with open_input(path, on_reject, on_progress, units) as source:
        empty = True
        for batch in _batches(source, config):
            if len(batch):
                empty = False
                yield batch
            elif empty and source.rejects > _HOPELESS_LINES:
                break
        if empty and source.first_reject:
            raise source.error(
                f"found no point, and {source.rejects:,} unreadable lines; {source.first_reject}"
            )
        if empty:
            _log.warning("%r holds no points", source.title)


def _batches(source: Input, config: Config) -> Iterator[Batch]:
    if read := _BINARY.get(source.content.peek(4)[:4]):
        with TemporaryDirectory(prefix="streamdetect-") as folder:
            pieces = read(source, _as_plain_file(source, Path(folder, "table")), config.files)
            yield from _whole(source, read_tables(source, pieces, config.files))
        return
    chunks, start = source.text(config.files.encoding), ""
    while len(start) < 65_536 and _UNFINISHED_JSON.match(start) and (more := next(chunks, None)) is not None:
        start += more
    if "\0" in start.lstrip()[:100].partition("\n")[0]:
        raise source.error(
            f"it is not {config.files.encoding} text, Parquet or .xlsx. Save a workbook as .xlsx or CSV, "
            "unpack an archive, or name the encoding, as with --set files.encoding=utf-16"
        )
    if exports.holds_documents(start, config.input):
        yield from _whole(source, exports.read_documents(source, start, chunks, config.input))
        return
    text = source.lines(chain([start], chunks))
    if not (first := opening(text, config.input)):
        return
    is_table = source.suffix in (".csv", ".tsv") and not first.text.startswith(
        ('{"', '[{"', "# HELP", "# TYPE")
    )
    if not is_table and holds_messages(first, config.input):
        yield from read_messages(source, chain([first], text), config.input)
    else:
        yield from read_tables(
            source, read_delimited(source, chain([first], text), config.files), config.files
        )


def _as_plain_file(source: Input, path: Path) -> Path:
    """Unpacked, and under a name that no library takes for a pattern."""
    if source.content is source.raw and Path(source.path).is_file() and not source.is_stream:
        path.symlink_to(Path(source.path).resolve())
    else:
        with path.open("wb") as copy:
            shutil.copyfileobj(source.content, copy)
    return path


def _whole(source: Input, batches: Iterator[Batch]) -> Iterator[Batch]:
    """What must be read to its end anyway is sorted, even from standard input."""
    if not source.is_stream:
        yield from batches
        return
    source.is_stream = False
    with TemporaryFile() as file:
        yield from (spool := Spool(file)).read([spool.add(source.title, batches)])

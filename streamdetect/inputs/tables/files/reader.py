"""Hands a file to the reader of its format."""

import logging
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from streamdetect.config import Config
from streamdetect.inputs.tables.files import parquet
from streamdetect.inputs.tables.files.delimited import open_delimited
from streamdetect.inputs.tables.files.inputs import Input, OnProgress, OnReject, Units, open_input
from streamdetect.inputs.tables.files.messages import holds_messages, opening, read_messages
from streamdetect.inputs.tables.files.table import TableReader
from streamdetect.types.points import Batch

_log = logging.getLogger(__name__)

_HOPELESS_LINES = 10_000


def read_as_written(
    path: str, config: Config, on_reject: OnReject, on_progress: OnProgress, units: Units
) -> Iterator[Batch]:
    with (
        open_input(path, on_reject, on_progress, units) as source,
        TemporaryDirectory(prefix="streamdetect-") as folder,
    ):
        empty = True
        try:
            for batch in _batches(source, config, Path(folder)):
                if len(batch):
                    empty = False
                    yield batch
                elif empty and source.rejects > _HOPELESS_LINES:
                    break
        except duckdb.Error as error:
            cause = str(error).partition("\n")[0].replace(f"{folder}/", "")
            raise source.error(f"cannot read it ({cause}); check the file and the settings files.*") from None
        if empty and source.first_reject:
            raise source.error(
                f"found no point, and {source.rejects:,} unreadable lines; {source.first_reject}"
            )
        if empty:
            _log.warning("%r holds no points", source.title)


def _batches(source: Input, config: Config, folder: Path) -> Iterator[Batch]:
    if source.content.peek(len(parquet.MAGIC)).startswith(parquet.MAGIC):
        table = parquet.open_parquet(source, config.files, folder)
    else:
        text = source.lines(config.files.encoding)
        start = opening(text, config.input)
        if not start:
            return
        if "\0" in start.text[:100].partition("\n")[0]:
            raise source.error(
                f"it is not {config.files.encoding} text or Parquet. Save a workbook as CSV, "
                "unpack an archive, or name the encoding, as with --set files.encoding=utf-16"
            )
        if start.text.lstrip().partition("\n")[0].strip() in ("[", "{", "[{"):
            raise source.error(
                "its JSON runs over several lines; write one point a line, as `jq -c '.[]'` does"
            )
        is_table = source.plain_name.suffix.lower() in (".csv", ".tsv") and not start.text.startswith('{"')
        if not is_table and holds_messages(start, config.input):
            yield from read_messages(source, chain([start], text), config.input)
            return
        table = open_delimited(source, chain([start], text), config.files, folder)
    if table:
        yield from TableReader(source, table, config.files).batches()

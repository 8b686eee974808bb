"""Reads the tables of one file, and keeps those that cover the same period apart."""

import logging
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from tempfile import SpooledTemporaryFile

import numpy as np

from streamdetect.config.files import FilesConfig
from streamdetect.inputs.formats.rows import compact
from streamdetect.inputs.tables.blocks import Block
from streamdetect.inputs.tables.files.grid import Piece
from streamdetect.inputs.tables.files.inputs import Input
from streamdetect.inputs.tables.files.overlap import Overlap, labelled
from streamdetect.inputs.tables.header import Header
from streamdetect.inputs.tables.reader import TableReader
from streamdetect.inputs.tables.zones import zone_of_heading
from streamdetect.types.points import Batch, Labels, Source

_log = logging.getLogger(__name__)

_WAITING_MEMORY = 16 << 20


@dataclass(eq=False)
class _Span:
    channels: set[str]
    start: int
    end: int
    overlap: Overlap = field(default_factory=Overlap)


def read_tables(source: Input, pieces: Iterable[Piece], config: FilesConfig) -> Iterator[Batch]:
    """In file order. Blocks wait on disk while a later one may still settle how they are read."""
    readers: dict[tuple[str, ...], TableReader] = {}
    waiting: list[tuple[TableReader, str]] = []
    tables, judged = _Tables(source), 0

    def convert(reader: TableReader, table: str, block: Block) -> Batch:
        nonlocal judged
        batch = tables.tell_apart(reader, table, reader.convert(block))
        if (
            source.is_stream and reader.sample and reader.sample.times.size > 2 * judged
        ):  # It may have no end.
            judged = reader.sample.times.size
            reader.check_mixing(warn=False)
        return batch

    def release() -> Iterator[Batch]:
        store.seek(0)
        yield from (convert(reader, table, pickle.load(store)) for reader, table in waiting)
        waiting.clear()
        store.seek(0)

    with SpooledTemporaryFile(_WAITING_MEMORY) as store:
        for header, table, block in pieces:
            reader = readers.get(key := _key(header)) or readers.setdefault(
                key, TableReader(source, header, config)
            )
            reader.study(block)
            if source.is_stream or (reader.is_settled and (not waiting or len(readers) == 1)):
                yield from release()
                yield convert(reader, table, block)
            else:
                pickler = pickle.Pickler(store)
                pickler.fast = True  # It need not look for cells that are one object.
                pickler.dump(replace(block, columns=[column[:] for column in block.columns]))
                waiting.append((reader, table))
        yield from release()
    has_numbers = any(reader.roles.channels for reader in readers.values())
    for reader in readers.values():
        if not has_numbers:
            reader.check_numbers()
        elif not reader.roles.channels:
            _log.warning(
                "Left out of %r: the table %r, which holds no numbers", source.title, reader.roles.names[:20]
            )
        reader.check_mixing()


def _key(header: Header) -> tuple[str, ...]:
    return (*header.names, header.template, zone_of_heading("", header.title)[1], *map(str, header.stamp))


class _Tables:
    """A later table continues a series, unless it covers the same period or measures other things."""

    def __init__(self, source: Input) -> None:
        self._source = source
        self._spans: dict[tuple[str, Labels], _Span] = {}
        self._label_of: dict[TableReader, str] = {}
        self._said: dict[object, str] = {}
        self._table, self._label, self._span = "", "", _Span(set(), 0, 0)
        self._checked: set[Source] = set()

    def tell_apart(self, reader: TableReader, table: str, batch: Batch) -> Batch:
        if reading := reader.describe():
            self._say(reader, "Columns of %r: " + reading.replace("%", "%%"))
        if not len(batch):
            return batch
        self._check_text(batch := compact(batch))
        if table != self._table:
            self._begin(reader, table, batch)
        self._span.start = min(self._span.start, int(batch.time.min()))
        self._span.end = max(self._span.end, int(batch.time.max()))
        self._span.overlap.add(batch)
        if not self._label:
            return batch
        return replace(batch, sources=[labelled(each, "table", self._label) for each in batch.sources])

    def _say(self, subject: object, message: str) -> None:
        if self._said.get(subject) != message:
            self._said[subject] = message
            _log.info(message, self._source.title)

    def _check_text(self, batch: Batch) -> None:
        try:
            for source in filterfalse(self._checked.__contains__, batch.sources):
                (source.series + source.channel).encode()
        except UnicodeEncodeError as error:
            raise self._source.error(
                f"the name {error.object[:80]!r} is not in the expected encoding; "
                "name the right one, as with --set files.encoding=cp1252"
            ) from None
        self._checked = {*batch.sources}

    def _begin(self, reader: TableReader, table: str, batch: Batch) -> None:
        channels = {reader.roles.names[column] for column in reader.roles.channels}
        middle, start, end = int(np.median(batch.time)), int(batch.time.min()), int(batch.time.max())
        for label in ("", self._label_of.get(reader, table), table):
            series = [(each.name, labelled(each, "table", label).labels) for each in batch.sources]
            earlier = [*dict.fromkeys(self._spans[each] for each in series if each in self._spans)]
            if not any(
                span.start < middle < span.end
                or not span.channels & channels
                or span.overlap.contradicts(batch)
                for span in earlier
            ):
                break
        if label:
            self._say("label", "%r holds several tables of one series; adding a label `table`")
        elif earlier:
            self._say("join", "%r holds tables that follow one another; reading them as one")
        self._table, self._label, self._span = (
            table,
            label,
            earlier[0] if earlier else _Span(channels, start, end),
        )
        self._spans |= dict.fromkeys(series, self._span)
        if label:
            self._label_of.setdefault(reader, label)
            reader.sample = None  # It would take the tables for one.

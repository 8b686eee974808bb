"""Puts points in time order on disk, so that memory does not grow with a file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import IO

import numpy as np
from numpy.typing import NDArray

from streamdetect.inputs.formats.rows import compact
from streamdetect.types.points import Batch, Source

_ROW = np.dtype([("time", "i8"), ("value", "f8"), ("index", "i4"), ("first", "?")])
_PAGE_ROWS = 256
_BATCH_PAGES = 512


@dataclass(eq=False)
class Recording:
    """One file's points in the spool."""

    path: str
    points: int = 0
    sources: dict[Source, int] = field(default_factory=dict)
    pages: list[NDArray[np.int64]] = field(default_factory=list)  # Rows of: first time, start, end.
    times: list[int] = field(default_factory=list)  # An even sample, with the earliest and the latest.


class Spool:
    """Each batch is stored sorted, in pages. Reading merges the pages in the order of their first times."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._rows = 0
        self.sources: list[Source] = []

    def add(self, path: str, batches: Iterable[Batch]) -> Recording:
        recording = Recording(path)
        for batch in batches:
            if len(batch):
                self._store(
                    batch if _rises(batch.time) else batch[batch.time.argsort(kind="stable")], recording
                )
        return recording

    def _place(self, batch: Batch, recording: Recording) -> NDArray[np.int64]:
        """Each row's place in `sources`."""
        batch = compact(batch)
        for source in filterfalse(recording.sources.__contains__, batch.sources):
            recording.sources[source] = len(self.sources)
            self.sources.append(source)
        return np.array([*map(recording.sources.__getitem__, batch.sources)], np.int64)[batch.index]

    def _store(self, batch: Batch, recording: Recording) -> None:
        rows = np.empty(len(batch), _ROW)
        rows["index"] = self._place(batch, recording)
        rows["time"], rows["value"], rows["first"] = batch.time, batch.value, batch.first
        self._file.seek(self._rows * _ROW.itemsize)
        self._file.write(rows.tobytes())
        points = np.flatnonzero(batch.first)
        starts = points[np.diff(points // _PAGE_ROWS, prepend=-1) > 0]  # No page parts a point's channels.
        ends = np.append(starts[1:], len(batch))
        recording.pages.append(np.stack([batch.time[starts], self._rows + starts, self._rows + ends], axis=1))
        recording.times += batch.time[np.linspace(0, len(batch) - 1, 21).astype(int)].tolist()
        recording.points += len(points)
        self._rows += len(batch)

    def read(self, recordings: Sequence[Recording]) -> Iterator[Batch]:
        """Their points in time order. Among equal times, the order in which they were added is kept."""
        pages = np.concatenate(
            [np.empty((0, 3), np.int64), *(page for one in recordings for page in one.pages)]
        )
        pages = pages[np.lexsort((pages[:, 1], pages[:, 0]))]
        rows, places = np.empty(0, _ROW), np.empty(0, np.int64)
        next_page = 0
        while next_page < len(pages):
            # At least as many rows as are waiting, so that sorting those again stays a fixed share.
            count = max(_BATCH_PAGES, len(rows) // _PAGE_ROWS)
            spans = _without_seams(pages[next_page : next_page + count, 1:])
            next_page += count
            rows = np.frombuffer(b"".join([rows.tobytes(), *(self._load(*span) for span in spans)]), _ROW)
            places = np.concatenate([places, *(np.arange(*span) for span in spans)])
            if not (_rises(places) and _rises(rows["time"])):
                order = np.lexsort((places, rows["time"]))
                rows, places = rows.take(order), places[order]
            ready = len(rows)
            if next_page < len(pages):  # Rows after that page's first must wait for it.
                time, place, _ = pages[next_page]
                earlier = (rows["time"] < time) | ((rows["time"] == time) & (places < place))
                ready = int(earlier.sum())
            index, time, value, first = (
                rows[name][:ready].copy() for name in ("index", "time", "value", "first")
            )
            yield compact(Batch(self.sources, index.astype(np.int64), time, value, first))
            rows, places = rows[ready:], places[ready:]

    def _load(self, start: int, end: int) -> bytes:
        self._file.seek(start * _ROW.itemsize)
        return self._file.read((end - start) * _ROW.itemsize)


def _rises(numbers: NDArray[np.int64]) -> bool:
    return bool(np.all(numbers[1:] >= numbers[:-1]))


def _without_seams(spans: NDArray[np.int64]) -> list[list[int]]:
    """Starts and ends, with those that adjoin as one."""
    breaks = spans[1:, 0] != spans[:-1, 1]
    return np.stack([spans[np.append(True, breaks), 0], spans[np.append(breaks, True), 1]], 1).tolist()  # type: ignore[no-any-return]

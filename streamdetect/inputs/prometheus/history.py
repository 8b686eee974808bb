"""Reads a period in pages that fit the server's limits and our memory, and then follows the present."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import msgspec
import numpy as np

from streamdetect.inputs.prometheus.client import Client, TooMuchError
from streamdetect.inputs.prometheus.query import Query
from streamdetect.inputs.prometheus.replies import batch_of
from streamdetect.types.errors import StreamdetectError, UsageError
from streamdetect.types.points import Batch, Source
from streamdetect.types.recorded import Floats, Integers
from streamdetect.types.times import MINUTE, SECOND

_log = logging.getLogger(__name__)

_PAGE_SAMPLES = 200_000
_BATCH_ROWS = 1 << 16
_FIRST_SPAN = 10 * MINUTE
_POLL_SECONDS = 5
_OVERLAP = 2 * MINUTE  # A sample can be stored this long after its time, so each poll looks back so far.
_SETTLING = 30 * SECOND  # An expression is evaluated only once, so it waits for most such samples.


class _Family(msgspec.Struct):
    type: str


class _Metadata(msgspec.Struct):
    data: dict[str, list[_Family]]


def now() -> int:
    return int(time.time()) * SECOND


class History:
    def __init__(self, client: Client, queries: Sequence[Query], start: int, end: int) -> None:
        self._client, self._queries = client, queries
        self._delay = 0 if all(query.is_raw for query in queries) else _SETTLING
        self._start, self._end = start, min(end, now() - self._delay)
        self._shortest = min(query.step for query in queries)
        self._longest = min(query.longest for query in queries)
        self._span = max(self._shortest, min(_FIRST_SPAN, self._longest))
        self._newest: dict[Source, int] = {}
        self._types: dict[str, str] = {}
        client.get("query", msgspec.Raw, query="1")  # A wrong address or login shows before any other work.
        with suppress(StreamdetectError):  # Not every server keeps types. Names and values then decide.
            for name, families in client.get("metadata", _Metadata).data.items():
                if len({family.type for family in families}) == 1:
                    self._types[name] = families[0].type

    def past(self, on_progress: Callable[[str, int, int], None]) -> Iterator[Batch]:
        """The period's points in time order."""
        silent = set(self._queries)
        for batch, reached in self._pages(self._start, self._end, silent):
            yield batch
            on_progress(f"Reading {self._client.url}", reached - self._start, self._end - self._start)
        for query in filter(silent.__contains__, self._queries):
            _log.warning(
                "%r gives no sample in that period; try it on the server, or a longer --since", query.text
            )

    def present(self) -> Iterator[Batch]:
        """What comes after the period, for ever."""
        self._client.never_gives_up = True
        while True:
            time.sleep(_POLL_SECONDS)
            start = max(self._start, self._end - _OVERLAP)
            self._end = max(self._end, now() - self._delay)
            yield from (batch for batch, _ in self._pages(start, self._end, set()))

    def _pages(self, start: int, end: int, silent: set[Query]) -> Iterator[tuple[Batch, int]]:
        ceiling = self._longest
        while start < end:
            stop = min(start + self._span, end)
            try:
                found = [list(query.fetch(self._client, self._types, start, stop)) for query in self._queries]
            except TooMuchError as error:
                if stop - start <= self._shortest:
                    raise StreamdetectError(
                        f"even the shortest period is too much for {self._client.url} ({error}); "
                        "narrow --query to fewer series"
                    ) from None
                ceiling = self._span = self._whole((stop - start) / 2)
                continue
            silent -= {query for query, series in zip(self._queries, found, strict=True) if series}
            self._check_names(found)
            batch = self._join([one for series in found for one in series], stop)
            if stop < end:
                ceiling = min(self._whole(1.05 * ceiling + self._shortest), self._longest)
                self._span = min(self._whole(self._span * min(4, _PAGE_SAMPLES / (len(batch) + 1))), ceiling)
            start = stop
            for at in range(0, len(batch), _BATCH_ROWS):
                yield batch[at : at + _BATCH_ROWS], stop

    def _check_names(self, found: list[list[tuple[Source, Integers, Floats]]]) -> None:
        """Only selectors are sure to mean the same samples by one name."""
        givers: dict[str, Query] = {}
        for query, series in zip(self._queries, found, strict=True) if found[1:] else ():
            for source, _, _ in series:
                other = givers.setdefault(source.series, query)
                if other.text != query.text and not (other.is_selector and query.is_selector):
                    raise UsageError(
                        f"{other.text!r} and {query.text!r} both give {source.series!r}; "
                        "give one a name of its own, as with --query 'NAME=(PROMQL) + 0'"
                    )

    def _whole(self, span: float) -> int:
        return max(1, int(span / self._shortest)) * self._shortest

    def _join(self, found: list[tuple[Source, Integers, Floats]], reached: int) -> Batch:
        """Without what an earlier page or another query gave. The order does not depend on the pages."""
        fresh = []
        for source, moments, numbers in sorted(found, key=lambda one: (one[0].name, one[0].labels)):
            if (new := moments > self._newest.get(source, self._start)).any():
                self._newest[source] = int(moments.max())
                fresh.append((source, moments[new], numbers[new]))
        self._newest = {
            source: newest for source, newest in self._newest.items() if newest > reached - _OVERLAP
        }
        batch = batch_of(fresh)
        return batch[np.argsort(batch.time, kind="stable")]

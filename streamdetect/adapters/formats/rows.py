"""Collects the rows that the readers find, and remembers the series that they belong to."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from math import inf, nan
from typing import Any, TypeVar

import msgspec
import numpy as np

from streamdetect.adapters.formats.limits import (
    MAX_LABELS,
    MAX_MESSAGE_TEXT,
    MAX_POINTS,
    MAX_SERIES_TEXT,
    MAX_TEXT,
    check_points,
)
from streamdetect.adapters.formats.messages import (
    Decoded,
    OversizeError,
    Record,
    Reject,
    UnreadableError,
    quote,
)
from streamdetect.domain.points import Batch, Kind, Labels, Source

T = TypeVar("T")

_CACHE_BYTES = 64 * 2**20


class Rows:
    """Readers look a series up in `known`, by any key that its spelling gives cheaply, and `learn`
    it if it is new. Only speed depends on what is known.
    """

    def __init__(self) -> None:
        self.index: list[int] = []
        self.time: list[int] = []
        self.value: list[float] = []
        self.further: list[int] = []  # The rows that are not the first channel of their point.
        self.known: dict[Hashable, int] = {}
        self.problem: UnreadableError | None = None  # The first one in the current message.
        self._sources: list[Source] = []
        self._sizes: list[int] = []
        self._cached_bytes = 0
        self._new_text = 0
        self._parts = 0

    def add(self, source: int, time: int, value: float) -> None:
        self.index.append(source)
        self.time.append(time)
        self.value.append(value)

    def learn(self, key: Hashable, name: str, labels: Labels, kind: Kind, channel: str = "") -> int:
        if not name:
            raise UnreadableError("no_name", "the series has no name; give it one")
        texts = [name, channel, *(text for pair in labels for text in pair)]
        size = sum(map(len, texts))
        if size > MAX_TEXT:
            _check_lengths(texts, size)
        "".join(texts).encode()  # Refuses half a surrogate pair, which no event could carry.
        self._new_text += size
        _check_text(self._new_text)
        self._cached_bytes += 400 + 2 * size + 200 * len(labels)  # Roughly, with the key.
        self._sizes.append(size)
        self._sources.append(Source(name, labels, channel, kind))
        self.known[key] = len(self._sources) - 1
        return len(self._sources) - 1

    def read_each(
        self, parts: Sequence[T], read: Callable[[T, Record, "Rows"], None], record: Record
    ) -> None:
        """Reads the lines or points of a message. A bad one does not take the others with it."""
        self._parts += len(parts)
        check_points(self._parts // 2)  # Halved for the parts that only hold other parts.
        for part in parts:
            try:
                read(part, record, self)
            except OversizeError:
                raise
            except BAD_INPUT as error:
                self.problem = self.problem or explain(error)

    def read_message(self, place: int, read: Callable[[Record], None], record: Record) -> Reject | None:
        start = len(self.time)
        self._new_text = self._parts = 0
        try:
            read(record)
            if len(self.time) - start > min(MAX_POINTS, MAX_MESSAGE_TEXT // MAX_SERIES_TEXT):
                check_points(len(self.time) - start)
                _check_text(sum(map(self._sizes.__getitem__, self.index[start:])))
        except BAD_INPUT as error:
            self.problem = explain(error)
            self._drop_from(start)
        if self.problem is None:
            return None
        problem, self.problem = self.problem, None
        kept = f" (values read from the rest of the message: {len(self.time) - start:,})"
        return Reject(place, problem.reason, problem.detail + kept * (len(self.time) > start))

    def collect(self, ends: list[int], rejects: list[Reject]) -> Decoded:
        """`ends` has the number of rows after each message."""
        used, index = np.unique(np.array(self.index, np.int64), return_inverse=True)
        first = np.ones(len(index), np.bool_)
        first[self.further] = False
        sources = list(map(self._sources.__getitem__, used.tolist()))
        batch = Batch(sources, index, np.array(self.time, np.int64), np.array(self.value, np.float64), first)
        counts = np.diff(np.array(ends, np.int64), prepend=0)
        return Decoded(batch, np.repeat(np.arange(len(ends)), counts), rejects)

    def clear(self) -> None:
        self._drop_from(0)
        self.problem = None
        if self._cached_bytes > _CACHE_BYTES:
            self.known, self._sources, self._sizes, self._cached_bytes = {}, [], [], 0

    def _drop_from(self, start: int) -> None:
        del self.index[start:], self.time[start:], self.value[start:]
        while self.further and self.further[-1] >= start:
            self.further.pop()


BAD_INPUT = (UnreadableError, msgspec.DecodeError, UnicodeError)


def explain(error: Exception) -> UnreadableError:
    if isinstance(error, UnreadableError):
        return error
    if isinstance(error, UnicodeError):
        return UnreadableError("bad_text", "the text is not valid UTF-8; write it in that encoding")
    return UnreadableError("bad_field", f"a field does not fit the format: {str(error)[:200]}")


def sorted_labels(pairs: Iterable[tuple[str, Any]]) -> Labels:
    """As in Prometheus, an empty label is an absent one. Other values than text become their JSON."""
    labels = {key: value for key, value in pairs if value is not None and value != ""}
    if len(labels) > MAX_LABELS:
        raise UnreadableError(
            "too_many_labels",
            f"a series has {len(labels):,} labels, over the limit of {MAX_LABELS}; drop some",
        )
    return tuple(sorted((key, as_text(value)) for key, value in labels.items()))


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    return msgspec.json.encode(value, order="sorted").decode().strip('"')


def read_number(written: Any) -> float:
    """A number, also in a string. Null and an empty string are NaN, which the engine counts."""
    if type(written) is float:
        return written
    try:
        if type(written) is not bool:
            return float(written)
    except OverflowError:
        return inf
    except (TypeError, ValueError):
        if written is None or (type(written) is str and written.strip().lower() in ("", "null")):
            return nan
    raise UnreadableError("bad_value", f"the value {quote(written)} is not a number")


def _check_lengths(texts: list[str], size: int) -> None:
    longest = max(texts, key=len)
    if len(longest) > MAX_TEXT:
        raise UnreadableError(
            "label_too_long",
            f"the name or label {quote(longest)} has over {MAX_TEXT:,} characters; shorten it",
        )
    if size > MAX_SERIES_TEXT:
        raise UnreadableError(
            "label_too_long",
            f"the name and labels of {quote(texts[0])} have over {MAX_SERIES_TEXT:,} characters; drop some",
        )


def _check_text(size: int) -> None:
    if size > MAX_MESSAGE_TEXT:
        raise OversizeError(
            "too_large",
            f"the names and labels of the message's points add up to over {MAX_MESSAGE_TEXT:,} characters; "
            "split it",
        )

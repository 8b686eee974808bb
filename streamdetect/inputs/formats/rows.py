"""Collects the rows that the readers find, and remembers the series that they belong to."""

from collections import deque
from collections.abc import Callable, Hashable, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from streamdetect.config.input import remaining_labels
from streamdetect.inputs.formats.limits import (
    MAX_BAD_POINTS,
    MAX_MESSAGE_TEXT,
    MAX_POINTS,
    MAX_SERIES_TEXT,
    check_lengths,
    check_points,
    check_text,
)
from streamdetect.inputs.formats.messages import (
    Decoded,
    OversizeError,
    Record,
    Reject,
    UnreadableError,
)
from streamdetect.inputs.formats.values import sorted_labels
from streamdetect.types.points import Batch, Kind, Labels, Source
from streamdetect.types.recorded import Floats, Integers

T = TypeVar("T")

ShortCut = Callable[[bytes, Record, "Rows"], bool]

_CACHE_BYTES = 64 * 2**20  # At first; it doubles while the series that were forgotten keep coming back.
_MOST_CACHE_BYTES = 2**30
_LONGEST_DROPPED = 256
_SAMPLED = 64  # Of forgotten series, one in so many leaves its hash.
SURELY_FEW = min(MAX_POINTS, MAX_MESSAGE_TEXT // MAX_SERIES_TEXT)  # Rows that can pass no limit.


class Points(NamedTuple):
    message: Integers
    source: Integers
    time: Integers
    value: Floats


class Rows:
    """Readers look a series up in `known`, by any key that its spelling gives cheaply, and `learn`
    it if it is new. Only speed depends on what is known.
    """

    def __init__(self, drop_labels: tuple[str, ...]) -> None:
        self._drop_labels = drop_labels
        self.index: list[int] = []
        self.time: list[int] = []
        self.value: list[float] = []
        self.further: list[int] = []  # The rows that are not the first channel of their point.
        self.known: dict[Hashable, int] = {}
        self.problem: UnreadableError | None = None  # The first one in the current message.
        self.short_cut: ShortCut | None = None  # For messages like the last; if it refuses, it adds no row.
        self._sources: list[Source] = []
        self._sizes: list[int] = []
        self._cached_bytes, self._room = 0, _CACHE_BYTES
        self._forgotten: deque[int] = deque(maxlen=2**15)
        self._start = 0  # Of the current message; so are those below.
        self._new_text = 0
        self._parts = 0
        self._bad_parts = 0

    def add(self, source: int, time: int, value: float) -> None:
        self.index.append(source)
        self.time.append(time)
        self.value.append(value)

    def source(self, name: str, labels: dict[str, Any], kind: Kind, channel: str = "") -> int:
        try:
            return self.known[name, channel, kind, *labels.items()]
        except (KeyError, TypeError):
            pass
        ordered = sorted_labels(labels.items())
        # Only text makes a sound key: 1, 1.0 and true are equal in Python, and a list has no hash.
        is_text = all(type(value) is str for value in labels.values())
        key = (name, channel, kind, *(labels.items() if is_text else ordered))
        return self.known[key] if key in self.known else self.learn(key, name, ordered, kind, channel)

    def learn(self, key: Hashable, name: str, labels: Labels, kind: Kind, channel: str = "") -> int:
        if not name:
            raise UnreadableError("no_name", "the series has no name; give it one")
        labels = self.abridged(labels)
        texts = [name, channel, *(text for pair in labels for text in pair)]
        size = check_lengths(texts)
        "".join(texts).encode()  # Refuses half a surrogate pair, which no event could carry.
        self._new_text += size
        # Both limits are checked on the finished message; this stops the work early.
        check_text(self._new_text)
        check_points(len(self.time) - self._start)
        self._cached_bytes += 400 + size + 200 * len(labels)
        self._sizes.append(size)
        self._sources.append(Source(name, labels, channel, kind))
        self.known[key] = len(self._sources) - 1
        return len(self._sources) - 1

    def abridged(self, labels: Labels) -> Labels:
        """A label that the engine drops only tells processes apart, so a digest can stand for a long one."""
        if not (long := tuple(pair for pair in labels if len(pair[1]) > _LONGEST_DROPPED)):
            return labels
        dropped = {key for key, _ in long} - {key for key, _ in remaining_labels(long, self._drop_labels)}
        return tuple(
            (
                key,
                f"{text[:100]}…{blake2b(text.encode(), digest_size=8).hexdigest()}"
                if key in dropped
                else text,
            )
            for key, text in labels
        )

    def alias(self, keys: Sequence[Hashable], size: int) -> None:
        """Further keys, of `size` bytes in all, for the series of the current message's rows."""
        if self.problem is None and len(keys) == len(self.index) - self._start:
            before = len(self.known)
            self.known.update(zip(keys, self.index[self._start :], strict=True))
            if new := len(self.known) - before:
                self._cached_bytes += size + 300 * new

    def also_known_as(self, key: Hashable) -> None:
        """A further key for the series of the last row, made of the same texts as its name and labels."""
        self.known[key] = source = self.index[-1]
        self._cached_bytes += 300 + self._sizes[source]

    def read_each(
        self, parts: Sequence[T], read: Callable[[T, Record, "Rows"], None], record: Record
    ) -> None:
        """Reads the lines or points of a message. A bad one does not take the others with it."""
        self._parts += len(parts)
        if self._parts > MAX_POINTS:
            check_points(max(len(parts), self._parts // 4))  # OTLP can wrap each point in three more parts.
        for part in parts:
            try:
                read(part, record, self)
            except OversizeError:
                raise
            except BAD_INPUT as error:
                self.problem = self.problem or explain(error)
                self._bad_parts += 1
                if self._bad_parts > MAX_BAD_POINTS:
                    detail = f"{self.problem.detail} (given up after {MAX_BAD_POINTS:,} bad points)"
                    raise OversizeError(self.problem.reason, detail) from None

    def start_message(self, kept_bytes: int = 0) -> int:
        self._start, self._cached_bytes = len(self.time), self._cached_bytes + kept_bytes
        self._new_text = self._parts = self._bad_parts = 0
        return self._start

    def read_message(self, place: int, read: Callable[[Record], None], record: Record) -> Reject | None:
        start = self.start_message()
        try:
            read(record)
            if len(self.time) - start > SURELY_FEW:
                check_points(len(self.time) - start)
                check_text(sum(map(self._sizes.__getitem__, self.index[start:])))
        except BAD_INPUT as error:
            self.problem = explain(error)
            self._drop_from(start)
        if self._new_text:  # The keys can keep as much of the message alive.
            self._cached_bytes += len(record.value or b"")
        if self.problem is None:
            return None
        problem, self.problem = self.problem, None
        kept = f" (values read from the rest of the message: {len(self.time) - start:,})"
        return Reject(place, problem.reason, problem.detail + kept * (len(self.time) > start))

    def collect(
        self, places: Integers, ends: list[int], rejects: list[Reject], bulk: Points | None
    ) -> Decoded:
        """`ends` has the number of rows after each of the messages at `places`. The others are in `bulk`."""
        message, first = np.repeat(places, np.diff([0, *ends])), np.ones(len(self.index), np.bool_)
        first[self.further] = False
        index, time = np.array(self.index, np.int64), np.array(self.time, np.int64)
        columns: list[Any] = [message, index, time, np.array(self.value, np.float64), first]
        if bulk:
            own, columns = columns, [*bulk, np.ones(len(bulk.time), np.bool_)]
            if len(message):
                order = np.argsort(np.concatenate([message, bulk.message]), kind="stable")
                columns = [np.concatenate(pair)[order] for pair in zip(own, columns, strict=True)]
        message, *rows = columns
        return Decoded(compact(Batch(self._sources, *rows)), message, rejects)

    def clear(self) -> None:
        self._drop_from(0)
        self.problem = None
        if self._cached_bytes > self._room:
            self._make_room()

    def _make_room(self) -> None:
        """A fleet that is larger than the cache would miss it every time. A passing flood is forgotten."""
        sample = {code for code in map(hash, self._sources) if code % _SAMPLED == 0}
        returned = sample.intersection(self._forgotten)
        if 2 * len(returned) > len(sample) and self._room < _MOST_CACHE_BYTES:
            self._room *= 2
        else:
            self._forgotten += sample - returned
            self.known, self._sources, self._sizes, self._cached_bytes = {}, [], [], 0

    def _drop_from(self, start: int) -> None:
        del self.index[start:], self.time[start:], self.value[start:]
        while self.further and self.further[-1] >= start:
            self.further.pop()


def compact(batch: Batch) -> Batch:
    """Without the sources that no row uses."""
    if len(batch.sources) > 8 * len(batch):
        used, index = np.unique(batch.index, return_inverse=True)
    else:
        is_used = np.bincount(batch.index) > 0
        used, index = np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[batch.index]
    return Batch(
        [*map(batch.sources.__getitem__, used.tolist())], index, batch.time, batch.value, batch.first
    )


BAD_INPUT = (UnreadableError, msgspec.DecodeError, UnicodeError)


def explain(error: Exception) -> UnreadableError:
    if isinstance(error, UnreadableError):
        return error
    if isinstance(error, UnicodeError):
        return UnreadableError("bad_text", "the text is not valid UTF-8; write it in that encoding")
    return UnreadableError("bad_field", f"a field does not fit the format: {str(error)[:200]}")

"""Which series and channels an engine knows, and where their state lives."""

from collections import OrderedDict
from collections.abc import Sequence
from hashlib import blake2b
from itertools import repeat
from zlib import crc32

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from streamdetect.detector.rows import NEVER
from streamdetect.detector.table import Table, grow
from streamdetect.detector.tracker import TRACK
from streamdetect.engine.limits import limit_and_ceiling
from streamdetect.engine.preprocessing.admission import IGNORED, SERIES_LIMIT, SKIPS
from streamdetect.engine.preprocessing.buckets import BUCKET
from streamdetect.engine.preprocessing.counters import CHANNEL, GAUGE
from streamdetect.engine.preprocessing.timing import TIMING
from streamdetect.engine.rulebook import Rulebook, channel_kind, doubt
from streamdetect.types.points import MAX_CHANNELS, Batch, Kind, Labels, Source

_UNKNOWN = -1
_KINDS = tuple(Kind)


def name_hash(channel: str) -> int:
    return int.from_bytes(blake2b(channel.encode(), digest_size=7).digest())


def _checksum(series: str) -> int:
    return crc32(series.encode(errors="replace"))


class SeriesIndex:
    """A series has a slot in `timings` and `tracks`; each of its channels has one in `channels`."""

    def __init__(self, rulebook: Rulebook, limit: int) -> None:
        self.timings, self.channels, self.buckets = Table(TIMING), Table(CHANNEL), Table(BUCKET)
        self.tracks, self.skips = np.zeros(0, TRACK), np.zeros(0, SKIPS)
        self.enrolled = 0
        self.version = 0  # Rises whenever `slot_of` or `refused` changes.
        self.refused: dict[str, Source] = {}  # Recent series that are ignored or over the limit.
        self.expected: OrderedDict[int, bool] = (
            OrderedDict()
        )  # Checksums of series that were forgotten early.
        self._ignored: list[Source] = []  # Those whose refusal stands in `channel_of`.
        self.slot_of: dict[str, int] = {}
        self.identity: dict[int, Source] = {}
        self.channels_of: dict[int, tuple[int, ...]] = {}
        self.source_of: dict[int, Source] = {}
        self.channel_of: dict[Source, int] = {}
        self._rulebook, self._limit = rulebook, limit

    def slots(self) -> NDArray[np.int64]:
        return np.fromiter(self.identity, np.int64, len(self.identity))

    def names(self, channels: NDArray[np.int64]) -> tuple[list[str], list[str]]:
        """The series id and the name of each channel."""
        distinct, places = np.unique(channels, return_inverse=True)
        sources = [self.source_of[channel] for channel in distinct.tolist()]
        series, names = [each.series for each in sources], [each.channel for each in sources]
        return np.array(series, object)[places].tolist(), np.array(names, object)[places].tolist()

    def look_up(self, batch: Batch) -> tuple[NDArray[np.int64], list[Source]]:
        """Each row's channel, and the sources that have none yet, in order of arrival."""
        few_rows = len(batch) < len(batch.sources)
        sources = [batch.sources[i] for i in batch.index.tolist()] if few_rows else batch.sources
        found = list(map(self.channel_of.get, sources, repeat(_UNKNOWN)))
        channels = np.array(found, np.int64) if few_rows else np.array(found, np.int64)[batch.index]
        if _UNKNOWN not in found:
            return channels, []
        unknown = dict.fromkeys(batch.index[channels == _UNKNOWN].tolist())
        return channels, list(dict.fromkeys(batch.sources[i] for i in unknown))

    def wanted(self, source: Source) -> bool:
        return not self._rulebook.rules[self._rulebook.find(source)].ignore

    def excess(self, arriving: Sequence[Source]) -> int:
        """The channels that would have to go for these to fit."""
        room = self._limit - len(self.channels)
        if len(arriving) <= room:
            return 0
        return max(sum(self.wanted(each) and self._twin(each) is None for each in arriving) - room, 0)

    def enrol(self, batch: Batch, channels: NDArray[np.int64], sources: Sequence[Source]) -> None:
        """Give the new `sources` slots, and fill in `channels`; a refusal is its cause, negated."""
        given = {source: self.admit(source) for source in sources}
        unknown = channels == _UNKNOWN
        used, places = np.unique(batch.index[unknown], return_inverse=True)
        channels[unknown] = np.array([given[batch.sources[i]] for i in used.tolist()])[places]

    def admit(self, source: Source) -> int:
        """A source's channel, which is made if need be, or the cause for refusing it, negated."""
        if (channel := self.channel_of.get(source, self._twin(source))) is not None:
            self.channel_of[source] = channel
            return channel
        if not self.wanted(source):
            self._refuse(source)
            self._ignored.append(source)
            self.channel_of[source] = -IGNORED
            return -IGNORED
        if len(self.channels) >= self._limit:
            self._refuse(source)
            return -SERIES_LIMIT
        slot = self.add_series(source)
        return self.add_channel(slot, source) if len(self.channels_of[slot]) < MAX_CHANNELS else -SERIES_LIMIT

    def _twin(self, source: Source) -> int | None:
        """The channel of a source that differs in its kind alone."""
        own = self.channels_of.get(self.slot_of.get(source.series, -1), ())
        return next((channel for channel in own if self.source_of[channel].channel == source.channel), None)

    def _refuse(self, source: Source) -> None:
        if max(len(self.refused), len(self._ignored)) >= self._limit:
            for ignored in self._ignored:
                del self.channel_of[ignored]
            self.refused, self._ignored = {}, []
        if (series := source.series) not in self.refused:
            self.refused[series] = source
            self.version += 1

    def add_series(self, source: Source) -> int:
        series = source.series
        if series not in self.slot_of:
            slot = self.slot_of[series] = self.timings.add()
            self.enrolled, self.version = self.enrolled + 1, self.version + 1
            self.identity[slot], self.channels_of[slot] = source, ()
            self.refused.pop(series, None)
            timing = self.timings.records[slot]
            timing["rule"], timing["life"] = self._rulebook.assign(source), 1
            timing["heard"] = timing["timeout"] = NEVER
            has_come_back = bool(self.expected) and self.expected.pop(_checksum(series), False)
            timing["recurs"] = has_come_back or self._rulebook.rules[timing["rule"]].gaps_as_zero
            grow(self.tracks, slot + 1)
            grow(self.skips, slot + 1)
        return self.slot_of[series]

    def add_channel(self, slot: int, source: Source) -> int:
        rule = self._rulebook.rules[self.timings.records[slot]["rule"]]
        channel = self.channel_of[source] = self.channels.add()
        self.source_of[channel] = source
        self.channels_of[slot] += (channel,)
        record = self.channels.records[channel]
        record["series"], record["declared"] = slot, GAUGE if rule.combines else channel_kind(source, rule)
        record["doubt"] = doubt(source)
        record["limit"], record["ceiling"] = limit_and_ceiling(source, rule)
        if (
            rule.aggregate and rule.combines and rule.aggregate.method == "sum"
        ):  # Percentages add up past 100.
            is_ceiling = rule.limit is None and record["limit"] == record["ceiling"]
            record["limit"], record["ceiling"] = np.nan if is_ceiling else record["limit"], np.nan
        record["name_hash"] = name_hash(source.channel)
        has_buckets = (rule.aggregate and rule.aggregate.interval) or rule.gaps_as_zero
        record["bucket"] = self.buckets.add() if has_buckets else -1
        return channel

    def rename(self, slot: int, labels: Labels) -> None:
        del self.slot_of[self.identity[slot].series]
        self.identity[slot] = replace(self.identity[slot], labels=labels)
        self.slot_of[self.identity[slot].series] = slot
        for channel in self.channels_of[slot]:
            source = self.source_of[channel] = replace(self._unlist(channel), labels=labels)
            self.channel_of[source] = channel
        self.version += 1

    def expect_back(self, slot: int) -> None:
        """Call before a series is forgotten early. If it returns, as a daily job does, it stays longer."""
        self.expected[_checksum(self.identity[slot].series)] = True
        if len(self.expected) > self._limit:
            self.expected.popitem(last=False)

    def _unlist(self, channel: int) -> Source:
        source = self.source_of.pop(channel)
        for kind in _KINDS:
            self.channel_of.pop(Source(source.name, source.labels, source.channel, kind), None)
        return source

    def remove(self, slot: int) -> None:
        for channel in self.channels_of.pop(slot):
            self._unlist(channel)
            if (bucket := int(self.channels.records[channel]["bucket"])) >= 0:
                self.buckets.remove(bucket)
            self.channels.remove(channel)
        del self.slot_of[self.identity.pop(slot).series]
        self.timings.remove(slot)
        self.tracks[slot], self.skips[slot] = np.zeros((), TRACK), np.zeros((), SKIPS)
        self.version += 1

"""Which series and channels an engine knows, and where their state lives."""

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from streamdetect.detector.rows import NEVER, NEWCOMER_POINTS
from streamdetect.detector.table import Table, grow
from streamdetect.detector.tracker import TRACK
from streamdetect.engine.limits import limit_and_ceiling
from streamdetect.engine.preprocessing.admission import IGNORED, SERIES_LIMIT, SKIPS
from streamdetect.engine.preprocessing.buckets import BUCKET
from streamdetect.engine.preprocessing.counters import CHANNEL
from streamdetect.engine.preprocessing.timing import TIMING
from streamdetect.engine.rulebook import Rulebook, channel_kind, doubt
from streamdetect.types.points import MAX_CHANNELS, Batch, Kind, Source

_UNKNOWN = -1


def name_hash(channel: str) -> int:
    return int.from_bytes(blake2b(channel.encode(), digest_size=7).digest())


class SeriesIndex:
    """A series has a slot in `timings` and `tracks`; each of its channels has one in `channels`."""

    def __init__(self, rulebook: Rulebook, limit: int) -> None:
        self.timings, self.channels, self.buckets = Table(TIMING), Table(CHANNEL), Table(BUCKET)
        self.tracks, self.skips = np.zeros(0, TRACK), np.zeros(0, SKIPS)
        self.enrolled = 0
        self.version = 0  # Rises whenever `slot_of` or `refused` changes.
        self.refused: dict[str, Source] = {}  # Recent series that are ignored or over the limit.
        self._ignored: list[Source] = []  # Those whose refusal stands in `_channel_of`.
        self.slot_of: dict[str, int] = {}
        self.identity: dict[int, Source] = {}
        self.channels_of: dict[int, tuple[int, ...]] = {}
        self.source_of: dict[int, Source] = {}
        self._channel_of: dict[Source, int] = {}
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
        found = list(map(self._channel_of.get, sources, repeat(_UNKNOWN)))
        channels = np.array(found, np.int64) if few_rows else np.array(found, np.int64)[batch.index]
        if _UNKNOWN not in found:
            return channels, []
        unknown = dict.fromkeys(batch.index[channels == _UNKNOWN].tolist())
        return channels, list(dict.fromkeys(batch.sources[i] for i in unknown))

    def wanted(self, source: Source) -> bool:
        return not self._rulebook.rules[self._rulebook.find(source)].ignore

    def surplus(self, arriving: int, busy: NDArray[np.int64]) -> Iterator[int]:
        """Series to drop so that `arriving` channels fit: only those that have barely begun, oldest first."""
        if len(self.channels) + arriving <= self._limit:
            return
        slots = self.slots()
        slots = slots[self.timings.records["points"][slots] <= NEWCOMER_POINTS]
        slots = slots[~np.isin(slots, self.channels.records["series"][busy[busy >= 0]])]
        for slot in slots.tolist():
            if len(self.channels) + arriving <= self._limit:
                return
            yield slot

    def enrol(self, batch: Batch, channels: NDArray[np.int64], sources: Sequence[Source]) -> None:
        """Give the new `sources` slots, and fill in `channels`; a refusal is its cause, negated."""
        given = {source: self._admit(source) for source in sources}
        unknown = channels == _UNKNOWN
        used, places = np.unique(batch.index[unknown], return_inverse=True)
        channels[unknown] = np.array([given[batch.sources[i]] for i in used.tolist()])[places]

    def _admit(self, source: Source) -> int:
        if not self.wanted(source):
            self._refuse(source)
            self._ignored.append(source)
            self._channel_of[source] = -IGNORED
            return -IGNORED
        for channel in self.channels_of.get(self.slot_of.get(source.series, _UNKNOWN), ()):
            known = self.source_of[channel]
            if Kind.HITS in (known.kind, source.kind) and known.channel == source.channel:
                return channel  # One hit, and several at once, are the same series.
        if len(self.channels) >= self._limit:
            self._refuse(source)
            return -SERIES_LIMIT
        slot = self.add_series(source)
        return self.add_channel(slot, source) if len(self.channels_of[slot]) < MAX_CHANNELS else -SERIES_LIMIT

    def _refuse(self, source: Source) -> None:
        if max(len(self.refused), len(self._ignored)) >= self._limit:
            for ignored in self._ignored:
                del self._channel_of[ignored]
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
            grow(self.tracks, slot + 1)
            grow(self.skips, slot + 1)
        return self.slot_of[series]

    def add_channel(self, slot: int, source: Source) -> int:
        rule = self._rulebook.rules[self.timings.records[slot]["rule"]]
        channel = self._channel_of[source] = self.channels.add()
        self.source_of[channel] = source
        self.channels_of[slot] += (channel,)
        record = self.channels.records[channel]
        record["series"], record["declared"] = slot, channel_kind(source, rule)
        record["doubt"] = doubt(source)
        record["limit"], record["ceiling"] = limit_and_ceiling(source, rule)
        record["name_hash"] = name_hash(source.channel)
        record["bucket"] = self.buckets.add() if rule.aggregate or rule.gaps_as_zero else -1
        return channel

    def remove(self, slot: int) -> None:
        for channel in self.channels_of.pop(slot):
            del self._channel_of[self.source_of.pop(channel)]
            if (bucket := int(self.channels.records[channel]["bucket"])) >= 0:
                self.buckets.remove(bucket)
            self.channels.remove(channel)
        del self.slot_of[self.identity.pop(slot).series]
        self.timings.remove(slot)
        self.tracks[slot], self.skips[slot] = np.zeros((), TRACK), np.zeros((), SKIPS)
        self.version += 1

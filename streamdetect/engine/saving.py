"""Takes a snapshot a part at a time, while the engine goes on.

The small tables are copied at once. The models are not: a series that is about to change is saved first.
"""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from streamdetect.detector.packing import pack_raw
from streamdetect.detector.rows import NEWCOMER_POINTS
from streamdetect.detector.table import raw
from streamdetect.detector.tracker import TRACK
from streamdetect.engine.open_events import KINDS
from streamdetect.engine.preprocessing.admission import SKIPS
from streamdetect.engine.preprocessing.buckets import BUCKET
from streamdetect.engine.preprocessing.counters import CHANNEL
from streamdetect.engine.preprocessing.timing import TIMING
from streamdetect.engine.snapshot import Group, Header, seal
from streamdetect.engine.state import State

_MODELS_IN_A_PART = 15


class Saver(Iterator[bytes]):
    def __init__(self, state: State) -> None:
        index, config, slots = state.index, state.config, state.index.slots()
        self._ensemble, self._recent = state.ensemble, state.recent
        self._identity, self._channels_of = index.identity.copy(), index.channels_of.copy()
        self._source_of, self._open = index.source_of.copy(), state.open_events.latest.copy()
        self._timings, self._tracks, self._skips, self._channels, self._buckets = (
            raw(table).copy()
            for table in (
                *(index.timings.records, index.tracks, index.skips),
                *(index.channels.records, index.buckets.records),
            )
        )
        self._bucket_of = index.channels.records["bucket"].copy()
        self._has_model = index.timings.records["points"] > NEWCOMER_POINTS
        self._rank = np.full(len(self._timings), -1)  # -1 once saved.
        self._rank[slots] = np.arange(slots.size)
        self._rest = iter(slots.tolist())
        rules = [rule.model_dump_json() for rule in config.rules]
        self._ready = deque([seal(Header(config.detector.model_dump_json(), rules, slots.size))])

    def __next__(self) -> bytes:
        if not self._ready:
            self._fill_part(iter(()))
        if not self._ready:
            raise StopIteration
        return self._ready.popleft()

    def protect(self, slots: ArrayLike) -> None:
        """Call before the models or recent points of these series change."""
        known = np.asarray(slots)
        known = known[known < self._rank.size]
        urgent = np.unique(known[self._rank[known] >= 0])
        pending = iter(urgent.tolist())
        while urgent.size and self._rank[urgent[-1]] >= 0:
            self._fill_part(pending)

    def _fill_part(self, urgent: Iterator[int]) -> None:
        ranks: dict[int, int] = {}
        weight = 0.0
        for slot in self._unsaved(urgent, self._rest):
            ranks[slot], self._rank[slot] = int(self._rank[slot]), -1
            weight += max(len(self._channels_of[slot]), 1) * (1 if self._has_model[slot] else 1 / 32)
            if weight >= _MODELS_IN_A_PART:
                break
        if ranks:
            self._ready.append(seal(self._group(list(ranks), list(ranks.values()))))

    def _unsaved(self, *sources: Iterable[int]) -> Iterator[int]:
        return (slot for slots in sources for slot in slots if self._rank[slot] >= 0)

    def _group(self, slots: list[int], ranks: list[int]) -> Group:
        channels = [channel for slot in slots for channel in self._channels_of[slot]]
        buckets, series = self._bucket_of[channels], [self._identity[slot] for slot in slots]
        keys = [(source.series, kind) for source in series for kind in KINDS] if self._open else []
        recent, recent_counts = self._recent.save(channels)
        return Group(
            series=series,
            channels=[[self._source_of[channel] for channel in self._channels_of[slot]] for slot in slots],
            events=[self._open[key] for key in keys if key in self._open],
            timings=pack_raw(self._timings[slots].tobytes(), TIMING),
            tracks=pack_raw(self._tracks[slots].tobytes(), TRACK),
            channel_records=pack_raw(self._channels[channels].tobytes(), CHANNEL),
            buckets=pack_raw(self._buckets[buckets[buckets >= 0]].tobytes(), BUCKET),
            scorers=self._ensemble.save(channels),
            ranks=ranks,
            skips=pack_raw(self._skips[slots].tobytes(), SKIPS),
            recent=recent,
            recent_counts=recent_counts,
        )

"""Takes a snapshot a part at a time, while the engine goes on.

The small tables are copied at once. The models are not: a series that is about to change is saved first.
"""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from streamdetect.detector.packing import pack_raw
from streamdetect.detector.table import raw
from streamdetect.detector.tracker import TRACK
from streamdetect.engine.newcomers import MODEL_AGE
from streamdetect.engine.open_events import KINDS
from streamdetect.engine.preprocessing.admission import SKIPS
from streamdetect.engine.preprocessing.buckets import BUCKET
from streamdetect.engine.preprocessing.counters import CHANNEL
from streamdetect.engine.preprocessing.timing import TIMING
from streamdetect.engine.snapshot import Extras, Group, Header, seal
from streamdetect.engine.state import State

_MODELS_IN_A_PART = 15
_EXTRAS_IN_A_PART = 1000


class Saver(Iterator[bytes]):
    def __init__(self, state: State, whole: bool = True) -> None:
        """Unless `whole`, it serves only for calls of `group`, before the state changes."""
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
        self._has_model = index.timings.records["points"] > MODEL_AGE
        self._rank = np.full(len(self._timings), -1)  # -1 once saved.
        self._rank[slots] = np.arange(slots.size)
        self._rest = iter(slots.tolist())
        if not whole:
            return
        state.savers.add(self)
        self._pupils: Iterator[bytes] = Saver(state.pupils) if state.pupils else iter(())
        self._ready = deque(seal(Group(extras=each)) for each in _extras(state))
        detector, rules = config.detector.model_dump_json(), [rule.model_dump_json() for rule in config.rules]
        header = Header(
            detector,
            rules,
            slots.size,
            config.input.drop_labels,
            len(self._ready),
            bool(state.pupils),
            state.tidied,
            state.preprocessor.saved_clock(),
            state.feedback,
            [(each.with_spans(), each.by_arrival) for each in state.windows.silences.values()],
            state.open_events.opened,
        )
        self._ready.appendleft(seal(header))

    def __next__(self) -> bytes:
        if not self._ready:
            self._fill_part(iter(()))
        return self._ready.popleft() if self._ready else seal(Group(pupils=next(self._pupils)))

    def protect(self, slots: ArrayLike) -> None:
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
            self._ready.append(seal(self.group(list(ranks), list(ranks.values()))))

    def _unsaved(self, *sources: Iterable[int]) -> Iterator[int]:
        return (slot for slots in sources for slot in slots if self._rank[slot] >= 0)

    def group(self, slots: list[int], ranks: list[int]) -> Group:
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


def _extras(state: State) -> Iterator[Extras]:
    families, expected = list(state.processes.families.items()), list(state.index.expected)
    lessons = [(series, lesson, state.waiting.get(series)) for series, lesson in state.lessons.items()]
    for start in range(0, max(len(families), len(lessons), len(expected)), _EXTRAS_IN_A_PART):
        own = slice(start, start + _EXTRAS_IN_A_PART)
        yield Extras(families[own], None, lessons[own], expected[own])
    yield from (Extras(sums=each) for each in state.sums.save())

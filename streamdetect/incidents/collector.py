"""Turns one engine's scored points and events into evidence."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec
import numpy as np

from streamdetect.config import Config
from streamdetect.detector.jit import Records
from streamdetect.detector.packing import pack, unpack
from streamdetect.detector.table import grow
from streamdetect.engine.core import Engine
from streamdetect.engine.preprocessing.timing import SHORTEST_SILENCE
from streamdetect.engine.state import State
from streamdetect.incidents import saving, signals
from streamdetect.incidents.evidence import (
    ANSWERED,
    ENDED,
    LEVEL,
    REASONS,
    REPORT,
    RETURNED,
    SIGNAL,
    SILENT,
    Evidence,
    Report,
    series_key,
)
from streamdetect.incidents.thinning import Thinner, least_weight, sample_cutoff
from streamdetect.types.events import Event, Reason
from streamdetect.types.points import Batch, Source
from streamdetect.types.times import HOUR, SECOND, to_micros

HEARTBEAT = 2 * SECOND  # Between the records of an idle shard.
_LARGEST_RECORD = 256 << 10
_LAG = 1_000_000  # Points of all shards, after which a series that sent none is no longer waited for.
_PART = 400 << 10
_CLOCK_SERIES = 256  # Enough for a median.


class _Progress(msgspec.Struct):
    points: int = 0
    last_batch: int = 0
    clock: int | None = None  # As last sent, as is the next.
    now: int | None = None
    thinner: Thinner = msgspec.field(default_factory=Thinner)
    waiting: list[Evidence] = []


class _Saved(msgspec.Struct):
    progress: _Progress
    series: bytes
    channels: bytes
    channel_keys: bytes


class Collector:
    """Follows `engine`, one of `shards`, from now on and through `Engine.reconfigure`.

    Its state follows from the engine's calls and its own. `saved` is what `save` gave at the moment of the
    engine's snapshot; damage raises DamagedStateError. Without it, the engine's series count as old ones.
    An engine that times no_data by the data's clock needs `data_clock`, and a sweep before each `take`.
    """

    def __init__(
        self, engine: Engine, shards: int = 1, saved: Iterable[bytes] = (), *, data_clock: bool = False
    ) -> None:
        self._shards, self._data_clock, self._progress = shards, data_clock, _Progress()
        self._state: State | None = None
        self._series: Records = np.zeros(0, signals.SERIES)
        self._channels: Records = np.zeros(0, signals.CHANNEL)
        self._scratch: Records = np.zeros(0, REPORT)
        self._reports: list[Records] = []
        self._notices: list[Report] = []
        self._latest = self._latest_slots = self._scratch[:0]  # The last batch's signals, and their series.
        self._gone: dict[tuple[int, int], Source] = {}  # By key and channel.
        engine.observe(self)
        if content := b"".join(saved):
            self._load(saving.decode(content, _Saved))

    def take(self, now: int | None = None) -> list[Evidence]:
        """What is ready, to be sent in this order. Call it after each step and sweep, also in a replay.

        After `Engine.sweep(now)` pass that wall time, through which the shard has scored all input.
        Every shard must be swept, even one with no series: the correlator waits for each.
        """
        progress = self._progress
        self._pack()
        records, progress.waiting = progress.waiting, []
        beats = now is not None and (progress.now is None or not 0 <= now - progress.now < HEARTBEAT)
        if not (records or beats or now is None):
            return []
        status = self._status(now)
        if not (records or beats or _second(status.complete) != _second(progress.clock)):
            return []
        progress.clock, progress.now = status.complete, progress.now if now is None else now
        last = records.pop() if records else Evidence()
        return [*records, msgspec.structs.replace(status, reports=last.reports, sources=last.sources)]

    def finish(self) -> list[Evidence]:
        """All that is left, at the end of the input."""
        records, newest = self.take(), self._index.timings.records["newest"][self._index.slots()]
        return [*records, Evidence(clock=int(newest.max()), series=newest.size)] if newest.size else records

    def reached(self) -> int | None:
        """The time of the newest point, but for series whose clocks are far ahead of the others'."""
        status, newest = self._status(None), self._index.timings.records["newest"][self._index.slots()]
        if status.clock is None:
            return None
        return int(
            newest[newest <= max(status.clock, status.timed or status.clock) + 32 * status.step + HOUR].max()
        )

    def save(self) -> list[bytes]:
        """The state as it is now, in any number of parts, each under 512 KB."""
        content = saving.encode(self._saved())
        return [content[start : start + _PART] for start in range(0, len(content), _PART)]

    def attach(self, state: State) -> None:
        saved = self._saved() if self._state else None
        self._state, self._index = state, state.index
        self._series, self._channels = np.zeros(0, signals.SERIES), np.zeros(0, signals.CHANNEL)
        self.added(list(state.index.identity))
        if saved:
            self._load(saved)
        for event in state.open_events.latest.values():
            if event.kind == "anomaly":
                self._note_event(event)

    def added(self, slots: Sequence[int]) -> None:
        grow(self._series, self._index.timings.records.size)
        grow(self._channels, self._index.channels.records.size)
        self._series["key"][list(slots)] = [series_key(self._index.identity[slot].series) for slot in slots]

    def removing(self, slot: int) -> None:
        key = int(self._series["key"][slot])
        self._gone[key, -1 - slot] = self._index.identity[slot]
        for channel in self._index.channels_of[slot]:
            self._gone[key, channel], self._channels[channel] = self._index.source_of[channel], 0
        self._series[slot] = 0

    def scored(self, rows: Records, verdicts: Records, outcomes: Records, likes: Records) -> None:
        assert self._state
        progress, index = self._progress, self._index
        if outcomes.size:
            progress.points, progress.last_batch = progress.points + outcomes.size, outcomes.size
        if self._scratch.size < rows.size:
            self._scratch = np.zeros(2 * rows.size, REPORT)
        cutoff = sample_cutoff(len(index.identity) * self._shards)
        pasts = np.empty(rows.size, signals.PAST)
        count = signals.follow_levels(rows, self._series, self._channels, cutoff, pasts, self._scratch)
        self._keep(LEVEL, count)
        tables = index.timings.records, self._state.rulebook.policies, self._series
        count = signals.weigh(rows, verdicts, outcomes, *tables, pasts, likes, progress.points, self._scratch)
        self._latest = self._keep(SIGNAL, count)
        self._latest_slots = index.channels.records["series"][self._latest["source"]]

    def muted(self, slot: int, reason: Reason, time: int) -> None:
        self._series["muted"][slot] = time
        self._notices.append(self._notice(slot, ENDED, time, reason))

    def announced(self, events: Sequence[Event], now: int | None) -> None:
        timings = self._index.timings.records
        for event in events:
            if event.kind == "anomaly" and event.type != "closed":
                self._note_event(event)
                continue
            if event.kind == "anomaly" and event.reason in REASONS[ANSWERED:]:  # `muted` has told.
                continue
            slot, time = self._index.slot_of[event.series], to_micros(event.time)
            by_point = event.kind == "anomaly" and event.reason in ("recovered", "new_normal")
            if not (by_point or self._data_clock):  # The wall timed it, so count on from the series' clock.
                time = int(timings["newest"][slot]) + max(time - int(timings["heard"][slot]), 0)
            report = self._notice(slot, ENDED if event.kind == "anomaly" else RETURNED, time, event.reason)
            if event.type != "closed":
                report.kind, report.event = SILENT, int(event.id, 16)
                report.lasted = to_micros(event.time) - to_micros(event.start)
                # A silence puts the event off, and makes the series no slower.
                waited = min(report.lasted, 2 * max(int(timings["timeout"][slot]), SHORTEST_SILENCE))
                report.step, report.age = max(waited // 5, 1), int(timings["points"][slot])
                if report.source >= 0:
                    own = self._channels[report.source]
                    report.level, report.spread = float(own["level"]), float(own["spread"])
                    report.lower, report.upper = float(own["lows"].min()), float(own["highs"].max())
                self._series["untold"][slot] = False
            if report.kind != RETURNED or not self._series["untold"][slot]:
                self._notices.append(report)

    def _notice(self, slot: int, kind: int, time: int, reason: Reason | None) -> Report:
        # A series that was adopted after lost state has no channel yet.
        channel = next(iter(self._index.channels_of[slot]), -1 - slot)
        number = REASONS.index(reason if reason in REASONS else "expired") if reason else 0
        return Report(kind, time, int(self._series["key"][slot]), channel, reason=number)

    def _keep(self, kind: int, count: int) -> Records:
        if not count:
            return self._scratch[:0]
        used = self._scratch[:count].view(np.uint8)
        reports: Records = used.copy().view(REPORT)
        reports["kind"], used[:] = kind, 0
        self._reports.append(reports)
        return reports

    def _note_event(self, event: Event) -> None:
        """The kernel has reported its points already, and could not know the id or the severity."""
        slot, id, critical = (
            self._index.slot_of[event.series],
            int(event.id, 16),
            event.severity == "critical",
        )
        self._series["event"][slot], self._series["critical"][slot] = id, critical
        if self._latest.size:
            own = self._latest[slice(*np.searchsorted(self._latest_slots, [slot, slot + 1]))]
            later = own["open"] & (own["time"] >= to_micros(event.time))
            own["event"][later], own["critical"][later] = id, critical

    def _pack(self) -> None:
        """Thin the reports so far, and make records of them."""
        if self._notices:
            self._reports.append(np.array([*map(msgspec.structs.astuple, self._notices)], REPORT))
        if self._reports:
            reports = np.concatenate([each.view(np.uint8) for each in self._reports]).view(REPORT)
            reports = reports.take(np.argsort(reports["time"], kind="stable"))
            fleet, kind = len(self._index.identity) * self._shards, reports["kind"]
            kept = self._progress.thinner.within_quota(reports, self._shards)
            kept |= (reports["key"] < sample_cutoff(fleet)) & (kind < SIGNAL)
            kept &= (kind != SIGNAL) | reports["open"] | (reports["weight"] >= least_weight(fleet / 2))
            if (untold := reports["key"][~kept & (kind == SILENT)]).size:
                self._series["untold"] |= np.isin(self._series["key"], untold)
            self._progress.waiting += self._records(reports.compress(kept))
        self._reports, self._notices, self._gone, self._latest = [], [], {}, self._scratch[:0]

    def _records(self, reports: Records) -> Iterator[Evidence]:
        if not reports.size:
            return
        if reports.nbytes < _LARGEST_RECORD:
            own = reports.copy()
            _, firsts, own["source"] = np.unique(
                reports["key"] ^ reports["source"], return_index=True, return_inverse=True
            )
            named = zip(reports["key"][firsts].tolist(), reports["source"][firsts].tolist(), strict=True)
            record = Evidence(pack(own), [self._gone.get(each) or self._source(each[1]) for each in named])
            if reports.size == 1 or len(msgspec.msgpack.encode(record.sources)) < _LARGEST_RECORD - 4096:
                yield record
                return
        yield from self._records(reports[: reports.size // 2])
        yield from self._records(reports[reports.size // 2 :])

    def _source(self, channel: int) -> Source:
        return self._index.source_of[channel] if channel >= 0 else self._index.identity[-1 - channel]

    def _status(self, now: int | None) -> Evidence:
        """Medians over the series that are reporting, so that a few wrong clocks do not count."""
        assert self._state
        count, progress = len(self._index.identity), self._progress
        stride = count // _CLOCK_SERIES + 1
        series, timings = self._series[::stride], self._index.timings.records[: self._series.size : stride]
        series = series[: timings.size]
        known = (series["key"] > 0) & (timings["points"] > 0)
        recent = series["heard"] > progress.points - max(2 * count, progress.last_batch)
        reporting = known & recent & ~timings["silent"]
        chosen = np.flatnonzero(reporting if reporting.any() else known)
        if not chosen.size:
            return Evidence(series=count, now=now)
        middle = timings[chosen[np.argsort(timings["newest"][chosen], kind="stable")[chosen.size // 2]]]
        # In a backlog, the series of one input partition can be many points behind those of another.
        lagging = series["heard"] > progress.points - 2 * count - _LAG // self._shards
        behind = np.sort(timings["newest"][known & lagging & ~timings["silent"]])
        slowest = int(behind[behind.size // 20]) if behind.size else None
        return Evidence(
            clock=int(middle["newest"]),
            timed=self._state.preprocessor.clock if self._data_clock else slowest,
            series=count,
            reporting=int(reporting.sum()) * stride,
            step=int(middle["step"]),
            now=now,
            waited=0 if now is None else max(now - int(middle["heard"]), 0),
        )

    def _channel_keys(self) -> tuple[Records, Records]:
        """The slots of all channels, and a key for each."""
        slots = np.fromiter(self._index.source_of, np.int64)
        records = self._index.channels.records
        return slots, self._series["key"][records["series"][slots]] ^ records["name_hash"][slots]

    def _saved(self) -> _Saved:
        self._pack()
        slots, keys = self._channel_keys()
        series = self._series[self._series["key"] > 0]
        return _Saved(self._progress, pack(series), pack(self._channels[slots]), keys.tobytes())

    def _load(self, saved: _Saved) -> None:
        """Slots differ after a restore, so records find their places by key."""
        self._progress, series = saved.progress, unpack(saved.series, signals.SERIES)
        _, ours, theirs = np.intersect1d(self._series["key"], series["key"], return_indices=True)
        self._series[ours] = series[theirs]
        slots, keys = self._channel_keys()
        _, ours, theirs = np.intersect1d(
            keys, np.frombuffer(saved.channel_keys, np.int64), return_indices=True
        )
        self._channels[slots[ours]] = unpack(saved.channels, signals.CHANNEL)[theirs]


def _second(time: int | None) -> int | None:
    return None if time is None else time // SECOND


def compile_kernels() -> None:
    """Compile the collector's kernels, or load them from the cache, so that no batch has to wait."""
    engine, none = Engine(Config()), np.zeros(0, np.int64)
    Collector(engine)
    engine.step(Batch([], none, none, np.zeros(0), np.zeros(0, bool)))

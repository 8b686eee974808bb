"""The engine: a batch of points in, events out. One serves one partition, or one run of `detect`."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from operator import itemgetter
from typing import Self
from weakref import WeakSet

import numpy as np
from msgspec import UNSET, UnsetType
from numpy.typing import ArrayLike

from streamdetect.config import Config
from streamdetect.detector import jit, tracker
from streamdetect.detector.jit import Records
from streamdetect.detector.rows import AUTO, NEVER
from streamdetect.engine import recovery
from streamdetect.engine.calendar import maintenance_left
from streamdetect.engine.inspection import Inspector
from streamdetect.engine.loading import load
from streamdetect.engine.observer import Observer
from streamdetect.engine.open_events import to_score
from streamdetect.engine.preprocessing import admission, timing
from streamdetect.engine.preprocessing.preprocessor import SHORTEST_LIVE_SILENCE
from streamdetect.engine.saving import Saver
from streamdetect.engine.state import State
from streamdetect.types.events import Blame, Event, Reason
from streamdetect.types.points import Batch, Scores, Source
from streamdetect.types.times import SECOND, span_micros


class Engine:
    def __init__(self, config: Config) -> None:
        self.config_changed = False
        self.migrated = False  # Its state is an older release's, which may have scored differently.
        self.points = 0
        self._observers: list[Observer] = []
        self._adopt(State(config))

    def _adopt(self, state: State) -> None:
        self.config, self.inspector, self._state = state.config, Inspector(state), state
        self._rulebook, self._index, self._preprocessor = state.rulebook, state.index, state.preprocessor
        self._ensemble, self._open_events = state.ensemble, state.open_events
        self._savers: WeakSet[Saver] = WeakSet()
        for observer in self._observers:
            observer.attach(state)

    def observe(self, observer: Observer) -> None:
        self._observers.append(observer)
        observer.attach(self._state)

    def step(self, batch: Batch, now: int | None = None) -> list[Event]:
        """Score a batch. `now` is when it arrived, and times silences alone; None is the data's clock."""
        return self._step(batch, now)[0]

    def score(
        self, batch: Batch, now: int | None = None, every_channel: bool = False
    ) -> tuple[list[Event], Scores]:
        """`step`, with how each point was seen: by its most unusual channel, or with a row for each."""
        events, rows, verdicts, outcomes = self._step(batch, now)
        return events, self._scores(rows, verdicts, outcomes, every_channel)

    def _scores(self, rows: Records, verdicts: Records, outcomes: Records, every_channel: bool) -> Scores:
        if every_channel:
            outcomes = outcomes[np.cumsum(rows["first"]) - 1]
        else:
            rows, verdicts = rows[outcomes["lead"]], verdicts[outcomes["lead"]]
        return Scores(
            *self._index.names(rows["channel"]),
            time=rows["time"] - rows["skew"],
            value=rows["value"].copy(),
            expected=verdicts["expected"].copy(),
            lower=verdicts["lower"].copy(),
            upper=verdicts["upper"].copy(),
            score=to_score(outcomes["surprise"]),
            threshold=to_score(outcomes["threshold"]),
            open=outcomes["open"].copy(),
            lead=(outcomes["lead"] == np.arange(rows.size)) | (not every_channel),
        )

    def sweep(self, now: int | None = None, scores: list[Scores] | None = None) -> list[Event]:
        """Report silent series and forget idle ones, given that all input up to `now` has been stepped.

        Given `now`, it also scores the zeros of gaps that are still going on, and adds those to `scores`.
        On the data's clock it does not: anomalies must not depend on how far other series have been read.
        """
        if now is None and not self._preprocessor.anything_due:
            return []
        clock = self._preprocessor.clock if now is None else now
        timings, slots = self._index.timings.records, self._index.slots()
        heard, timeout = timings["heard"][slots], timings["timeout"][slots]
        if now is not None:
            learned = self._rulebook.policies["no_data"][timings["rule"][slots]] == AUTO
            timeout = np.where(learned, np.maximum(timeout, SHORTEST_LIVE_SILENCE), timeout)
        events = [] if now is None else self._fill_gaps(slots, now, scores)
        silences = []
        for i in np.flatnonzero((clock - heard > timeout) & ~timings["silent"][slots]).tolist():
            slot, since = int(slots[i]), int(heard[i])
            if (due := self._silence_due(slot, since, int(timeout[i]))) < clock:
                timings["silent"][slot] = True
                newest = int(timings["newest"][slot])
                silences.append(
                    self._open_events.silence(self._index.identity[slot], newest, since, now or due)
                )
        events += self._announce(silences, now)
        expiry = heard + timing.idle_limits(timings, span_micros(self.config.series.expire_after))[slots]
        if now is None:
            expiry[timings["step"][slots] == 0] = NEVER  # With one point so far, it may be a slow series.
            deadlines = np.where(timings["silent"][slots], expiry, np.minimum(expiry, heard + timeout))
            self._preprocessor.nothing_due_before(int(deadlines.min(initial=NEVER)))
        idle = clock > expiry
        if now is None:
            events += self._fill_gaps(slots[idle], None)
        for slot, due in zip(slots[idle].tolist(), expiry[idle].tolist(), strict=True):
            events += self._drop(slot, "expired", now or due, now)
        return events

    def finish(self) -> list[Event]:
        """End a file. The next one has a clock of its own, on which nothing has been silent yet."""
        events = self._fill_gaps(self._index.slots(), None) + self.sweep()
        self._index.timings.records["heard"] = NEVER
        self._preprocessor.rewind()
        return events

    def retire(self, series_ids: Iterable[str], time: int) -> list[Event]:
        """Forget series that others have replaced, and close their events.

        A series that is unknown is passed over, and so is one that has been heard since `time`.
        """
        events: list[Event] = []
        timings = self._index.timings.records
        for slot in map(self._index.slot_of.get, series_ids):
            if slot is not None and (timings["silent"][slot] or not time < timings["heard"][slot] < NEVER):
                events += self._drop(slot, "replaced", time, None)
        return events

    def teach(self, batch: Batch, now: int) -> list[Event]:
        """Learn from history. Not built yet: the points are passed over."""
        return []

    def hand_over(
        self, is_mine: Callable[[str], bool], now: int
    ) -> tuple[list[Event], list[tuple[str, bytes]]]:
        """Remove the series whose home is not mine. Not built yet: all stay."""
        return [], []

    def take_over(self, part: bytes) -> list[Event]:
        """Adopt a series that `hand_over` gave. Not built yet."""
        return []

    def excuse_silence(self, now: int) -> None:
        """Give every series its full timeout again: we could not have heard it."""
        timings = self._index.timings.records
        # The others keep their clocks, or regular restarts would keep a dead series from ever expiring.
        timed = ~timings["silent"] & (timings["timeout"] < NEVER)
        timings["heard"][timed | (timings["heard"] > now)] = now
        timings["excused"] = now
        self._preprocessor.nothing_due_before(-NEVER)

    def snapshot(self) -> list[bytes]:
        return list(self.start_snapshot())

    def start_snapshot(self) -> Iterator[bytes]:
        """The parts of the state as it is now. The engine may go on while they are drawn."""
        saver = Saver(self._state)
        self._savers.add(saver)
        return saver

    @classmethod
    def restore(cls, config: Config, parts: Iterable[bytes]) -> Self:
        engine = cls(config)
        engine.config_changed, engine.migrated = load(engine._state, parts)
        return engine

    def reconfigure(self, config: Config, now: int) -> list[Event]:
        """Go on under another config, as after a restart. Returns closings for events that cannot go on."""
        state, published = State(config), self.open_events()
        self.config_changed, _ = load(state, self.start_snapshot())
        self._adopt(state)
        return self.reconcile(published, now)

    def reconcile(self, published: Iterable[Event], now: int) -> list[Event]:
        """Make the open events those that readers have seen. Returns closings for any that cannot go on."""
        reason: Reason = "config_changed" if self.config_changed else "state_lost"
        self._preprocessor.nothing_due_before(-NEVER)
        known = len(self._index.identity)
        closings = recovery.reconcile(published, self._state, reason, now)
        self._note_added(known)
        return closings

    @property
    def skipped(self) -> Counter[str]:
        return self._preprocessor.skipped

    @property
    def refits(self) -> int:
        return self._ensemble.refits

    @property
    def clock(self) -> int:
        """The time that the data has reached, which times silences where no wall time is given."""
        return self._preprocessor.clock

    def open_events(self) -> list[Event]:
        return list(self._open_events.latest.values())

    @property
    def series_seen(self) -> int:
        return self._index.enrolled

    def newest(self, series: str) -> int | None:
        """The time of a series' newest point."""
        slot = self._index.slot_of.get(series)
        return None if slot is None else int(self._index.timings.records["newest"][slot])

    def unwarmed(self) -> list[str]:
        warm = self._index.tracks["warm"].tolist()
        return [series for series, slot in self._index.slot_of.items() if not warm[slot]]

    def census(self) -> dict[str, int]:
        slots = self._index.slots()
        silent, warm = self._index.timings.records["silent"][slots], self._index.tracks["warm"][slots]
        states = {"warming": ~warm & ~silent, "watched": warm & ~silent, "silent": silent}
        return {state: int(members.sum()) for state, members in states.items()}

    def warm_up(self) -> float:
        """How far the channels that are warming up have come, from 0 to 1."""
        ages = self._index.channels.records["age"]
        ages = ages[(ages > 0) & (ages <= self._ensemble.warm_up)]
        return float(ages.mean() / self._ensemble.warm_up) if ages.size else float(self.points > 0)

    def _step(self, batch: Batch, now: int | None) -> tuple[list[Event], Records, Records, Records]:
        index = self._index
        events: list[Event] = []
        channels, unknown = index.look_up(batch)
        if unknown:
            for slot in index.surplus(sum(map(index.wanted, unknown)), channels):
                events += self._drop(slot, "expired", now or int(batch.time[0]), now)
            known = len(index.identity)
            index.enrol(batch, channels, unknown)
            self._note_added(known)
        rows, notices = self._preprocessor.admit(batch, channels, now)
        news, verdicts, outcomes = self._judge(rows, notices)
        return events + self._announce(news, now), rows, verdicts, outcomes

    def _note_added(self, known: int) -> None:
        """`known` is how many series there were before."""
        identity = self._index.identity
        for observer in self._observers:
            observer.added(list(islice(reversed(identity), len(identity) - known)))

    def _announce(self, events: list[Event], now: int | None) -> list[Event]:
        for observer in self._observers if events else ():
            observer.announced(events, now)
        return events

    def _fill_gaps(self, slots: Records, now: int | None, scores: list[Scores] | None = None) -> list[Event]:
        if not (self._rulebook.fills_gaps and slots.size):
            return []
        rows = self._preprocessor.fill_gaps(slots, now)
        events, verdicts, outcomes = self._judge(rows, np.zeros(0, admission.NOTICE))
        if scores is not None and rows.size:
            scores.append(self._scores(rows, verdicts, outcomes, every_channel=False))
        return self._announce(events, now)

    def _judge(self, rows: Records, notices: Records) -> tuple[list[Event], Records, Records]:
        index = self._index
        events: list[Event] = []
        if self._savers:
            self._protect(rows["series"])
        verdicts, authors = self._ensemble.score(rows)
        outcomes, changes = np.empty(rows.size, tracker.OUTCOME), np.empty(rows.size, tracker.CHANGE)
        point_count, change_count = tracker.track(
            rows,
            verdicts,
            index.timings.records,
            index.channels.records,
            index.tracks,
            self._rulebook.policies,
            outcomes,
            changes,
        )
        self.points += point_count
        outcomes, changes = outcomes[:point_count], changes[:change_count]
        self._state.recent.record(rows, verdicts, outcomes, index.channels.records.size)
        for observer in self._observers:
            observer.scored(rows, verdicts, outcomes)
        if not (change_count or notices.size):
            return events, verdicts, outcomes
        news = [(int(notice["origin"]), False, notice) for notice in notices]
        news += [(int(rows["origin"][change["row"]]), True, change) for change in changes]
        for _, is_change, item in sorted(news, key=itemgetter(0, 1)):  # In the order of their points.
            events += self._on_change(item, rows, authors) if is_change else self._on_notice(item)
        return events, verdicts, outcomes

    def _on_change(self, change: jit.Record, rows: Records, authors: Records) -> Iterator[Event]:
        row = rows[change["row"]]
        source = self._index.identity[int(row["series"])]
        if change["what"] == tracker.OPENED or (source.series, "anomaly") in self._open_events.latest:
            self._state.recent.favour(int(row["channel"]))
            blamed = self._blame(int(row["series"]), change["peak"]["blame"])
            yield self._open_events.anomaly(
                source, change, row, self._ensemble.names[authors[change["row"]]], blamed
            )

    def _blame(self, slot: int, blame: jit.Record) -> list[Blame] | UnsetType:
        own = self._index.channels_of[slot]
        names = [self._index.source_of[channel].channel for channel in own]
        if not any(names):
            return UNSET
        name_of = dict(zip(self._index.channels.records["name_hash"][list(own)].tolist(), names, strict=True))
        shares = zip(blame["name_hashes"].tolist(), blame["shares"].tolist(), strict=True)
        return [Blame(name_of[name], round(share, 3)) for name, share in shares if share and name in name_of]

    def _on_notice(self, notice: jit.Record) -> Iterator[Event]:
        _, slot, what, time, newest, heard, timeout = notice.item()
        source = self._index.identity[slot]
        if what == admission.RETURNED:
            yield from self._open_events.end_silence(source.series, time)
        elif what == admission.EXPIRED:
            yield from self._open_events.close_all(source.series, "expired", time)
        elif (due := self._silence_due(slot, heard, timeout)) < time:
            yield self._open_events.silence(source, newest, heard, due)

    def _silence_due(self, slot: int, heard: int, timeout: int) -> int:
        """When a silence becomes an event: after maintenance, the series gets its full timeout again."""
        windows = self._rulebook.rules[self._index.timings.records["rule"][slot]].maintenance
        due = heard + timeout
        for _ in range(16 if windows else 0):  # Bounded, as windows may cover all time.
            left = int(maintenance_left(windows, np.array([due]), self.config.detector.timezone)[0])
            if not left:
                return due
            due += left + timeout
        return NEVER if windows else due

    def _drop(self, slot: int, reason: Reason, time: int, now: int | None) -> list[Event]:
        events = list(self._open_events.close_all(self._index.identity[slot].series, reason, time))
        self._announce(events, now)
        for observer in self._observers:
            observer.removing(slot)
        self._protect([slot])
        self._state.remove(slot)
        return events

    def _protect(self, slots: ArrayLike) -> None:
        for saver in self._savers:
            saver.protect(slots)


def compile_kernels(config: Config) -> None:
    """Compile every kernel, or load it from the cache, so that no later batch has to wait for it."""
    rules = [{"aggregate": {"interval": "1s"}, "gaps_as_zero": True}] if config.rules else []
    engine = Engine(Config.model_validate({"detector": config.detector, "rules": rules}))
    times = np.arange(8) * SECOND
    engine.step(Batch([Source("")], np.zeros(8, np.int64), times, np.zeros(8), np.ones(8, bool)))
    engine.sweep(8 * SECOND)
    Engine.restore(engine.config, engine.snapshot())

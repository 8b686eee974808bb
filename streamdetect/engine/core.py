"""The engine: a batch of points in, events out. One serves one partition, or one run of `detect`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Self

import numpy as np
from msgspec import UNSET, UnsetType

from streamdetect.domain.config import Config
from streamdetect.domain.events import Blame, Event, Reason
from streamdetect.domain.points import Batch, Scores, Source
from streamdetect.domain.times import SECOND, span_micros
from streamdetect.engine import recovery, snapshot
from streamdetect.engine.calendar import maintenance_left
from streamdetect.engine.intake import Intake
from streamdetect.engine.ledger import Ledger, to_score
from streamdetect.engine.panel import Panel
from streamdetect.engine.roster import Roster
from streamdetect.engine.rulebook import Rulebook
from streamdetect.kernels import intake, jit, timing, tracker
from streamdetect.kernels.jit import Records
from streamdetect.kernels.rows import AUTO, NEVER

SHORTEST_LIVE_SILENCE = 30 * SECOND  # Producers hold points back for some seconds before they send.
_MOST_BLAMED = 10


class Engine:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.config_changed = False
        self.points = 0
        self._rulebook = Rulebook(config.rules, config.detector.sensitivity)
        self._roster = Roster(self._rulebook, config.series.max_per_partition)
        self._intake = Intake(config, self._rulebook, self._roster)
        self._panel = Panel(config.detector, self._rulebook, self._roster)
        self._ledger = Ledger()

    def step(self, batch: Batch, now: int | None = None) -> list[Event]:
        """Score a batch. `now` is when it arrived, and times silences alone; None is the data's clock."""
        return self._step(batch, now)[0]

    def score(self, batch: Batch, now: int | None = None) -> tuple[list[Event], Scores]:
        """`step`, with how each point was seen."""
        events, rows, verdicts, outcomes = self._step(batch, now)
        rows, verdicts = rows[outcomes["lead"]], verdicts[outcomes["lead"]]
        lanes, places = np.unique(rows["lane"], return_inverse=True)
        sources = [self._roster.source_of[lane] for lane in lanes.tolist()]
        return events, Scores(
            series=np.array([source.series for source in sources], object)[places].tolist(),
            channel=np.array([source.channel for source in sources], object)[places].tolist(),
            time=rows["time"].copy(),
            value=rows["value"].copy(),
            expected=verdicts["expected"].copy(),
            lower=verdicts["lower"].copy(),
            upper=verdicts["upper"].copy(),
            score=to_score(outcomes["surprise"]),
            threshold=to_score(outcomes["threshold"]),
            open=outcomes["open"].copy(),
        )

    def sweep(self, now: int | None = None) -> list[Event]:
        """Report silent series and forget idle ones, given that all input up to `now` has been stepped."""
        clock = self._intake.clock if now is None else now
        timings, slots = self._roster.timings.records, self._roster.slots()
        heard, timeout = timings["heard"][slots], timings["timeout"][slots]
        if now is not None:
            learned = self._rulebook.policies["no_data"][timings["rule"][slots]] == AUTO
            timeout = np.where(learned, np.maximum(timeout, SHORTEST_LIVE_SILENCE), timeout)
        events: list[Event] = []
        for i in np.flatnonzero((clock - heard > timeout) & ~timings["silent"][slots]).tolist():
            slot, since = int(slots[i]), int(heard[i])
            if (due := self._silence_due(slot, since, int(timeout[i]))) < clock:
                timings["silent"][slot] = True
                newest = int(timings["newest"][slot])
                events.append(self._ledger.silence(self._roster.identity[slot], newest, since, now or due))
        expiry = heard + timing.idle_limits(timings, span_micros(self.config.series.expire_after))[slots]
        # On the data's clock a series with one point has shown no step yet, and may be a slow one.
        idle = (clock > expiry) & ((now is not None) | (timings["step"][slots] > 0))
        for slot, due in zip(slots[idle].tolist(), expiry[idle].tolist(), strict=True):
            events += self._drop(slot, now or due)
        return events

    def finish(self) -> list[Event]:
        """End a file. The next one has a clock of its own, on which nothing has been silent yet."""
        events = self.sweep()
        self._roster.timings.records["heard"] = NEVER
        self._intake.rewind()
        return events

    def excuse_silence(self, now: int) -> None:
        """Give every series its full timeout again: we could not have heard it."""
        timings = self._roster.timings.records
        # The others keep their clocks, or regular restarts would keep a dead series from ever expiring.
        timed = ~timings["silent"] & (timings["timeout"] < NEVER)
        timings["heard"][timed | (timings["heard"] > now)] = now

    def snapshot(self) -> list[bytes]:
        return snapshot.save(self.config, self._roster, self._ledger, self._panel)

    @classmethod
    def restore(cls, config: Config, parts: Iterable[bytes]) -> Self:
        engine = cls(config)
        header = snapshot.load(parts, engine._rulebook, engine._roster, engine._ledger, engine._panel)
        engine.config_changed = header != snapshot.describe(config, header.groups)
        return engine

    def reconcile(self, published: Iterable[Event], now: int) -> list[Event]:
        """Make the open events those that readers have seen. Returns closings for any that cannot go on."""
        reason: Reason = "config_changed" if self.config_changed else "state_lost"
        return recovery.reconcile(published, self._roster, self._ledger, reason, now)

    @property
    def skipped(self) -> Counter[str]:
        return self._intake.skipped

    def open_events(self) -> list[Event]:
        return list(self._ledger.open.values())

    @property
    def series_seen(self) -> int:
        return self._roster.enrolled

    def newest(self, series: str) -> int | None:
        """The time of a series' newest point."""
        slot = self._roster.slot_of.get(series)
        return None if slot is None else int(self._roster.timings.records["newest"][slot])

    def unwarmed(self) -> list[str]:
        warm = self._roster.tracks["warm"].tolist()
        return [series for series, slot in self._roster.slot_of.items() if not warm[slot]]

    def census(self) -> dict[str, int]:
        slots = self._roster.slots()
        silent, warm = self._roster.timings.records["silent"][slots], self._roster.tracks["warm"][slots]
        states = {"warming": ~warm & ~silent, "watched": warm & ~silent, "silent": silent}
        return {state: int(members.sum()) for state, members in states.items()}

    def warm_up(self) -> float:
        """How far the channels that are warming up have come, from 0 to 1."""
        ages = self._roster.lanes.records["age"]
        ages = ages[(ages > 0) & (ages <= self._panel.warm_up)]
        return float(ages.mean() / self._panel.warm_up) if ages.size else float(self.points > 0)

    def _step(self, batch: Batch, now: int | None) -> tuple[list[Event], Records, Records, Records]:
        roster = self._roster
        events: list[Event] = []
        lanes, unknown = roster.look_up(batch)
        if unknown:
            for slot in roster.surplus(sum(map(roster.wanted, unknown)), lanes):
                events += self._drop(slot, now or int(batch.time[0]))
            roster.enrol(batch, lanes, unknown)
        rows, notices = self._intake.admit(batch, lanes, now)
        verdicts, authors = self._panel.score(rows)
        outcomes, changes = np.empty(rows.size, tracker.OUTCOME), np.empty(rows.size, tracker.CHANGE)
        point_count, change_count = tracker.track(
            rows,
            verdicts,
            roster.timings.records,
            roster.lanes.records,
            roster.tracks,
            self._rulebook.policies,
            outcomes,
            changes,
        )
        self.points += point_count
        changes = changes[:change_count]
        news = [(int(notice["origin"]), False, notice) for notice in notices]
        news += [(int(rows["origin"][change["row"]]), True, change) for change in changes]
        for _, is_change, item in sorted(news, key=itemgetter(0, 1)):  # In the order of their points.
            events += self._on_change(item, rows, verdicts, authors) if is_change else self._on_notice(item)
        return events, rows, verdicts, outcomes[:point_count]

    def _on_change(
        self, change: jit.Record, rows: Records, verdicts: Records, authors: Records
    ) -> Iterator[Event]:
        row = rows[change["row"]]
        source = self._roster.identity[int(row["series"])]
        if change["what"] == tracker.OPENED or (source.series, "anomaly") in self._ledger.open:
            point = slice(change["row"], change["row_end"])
            channels = self._blame(rows["lane"][point], verdicts["surprise"][point])
            author = authors[point][np.nan_to_num(verdicts["surprise"][point]).argmax()]
            yield self._ledger.anomaly(source, change, row, self._panel.names[author], channels)

    def _blame(self, lanes: Records, surprises: Records) -> list[Blame] | UnsetType:
        names = [self._roster.source_of[lane].channel for lane in lanes.tolist()]
        if not any(names):
            return UNSET
        weights = np.nan_to_num(surprises**2) + 1e-9
        shares = sorted(zip((-weights / weights.sum()).tolist(), names, strict=True))[:_MOST_BLAMED]
        return [Blame(name, round(-share, 3)) for share, name in shares]

    def _on_notice(self, notice: jit.Record) -> Iterator[Event]:
        _, slot, what, time, newest, heard, timeout = notice.item()
        source = self._roster.identity[slot]
        if what == intake.RETURNED:
            yield from self._ledger.end_silence(source.series, time)
        elif what == intake.EXPIRED:
            yield from self._ledger.close_all(source.series, "expired", time)
        elif (due := self._silence_due(slot, heard, timeout)) < time:
            yield self._ledger.silence(source, newest, heard, due)

    def _silence_due(self, slot: int, heard: int, timeout: int) -> int:
        """When a silence becomes an event: after maintenance, the series gets its full timeout again."""
        windows = self._rulebook.rules[self._roster.timings.records["rule"][slot]].maintenance
        due = heard + timeout
        for _ in range(16 if windows else 0):  # Bounded, as windows may cover all time.
            left = int(maintenance_left(windows, np.array([due]), self.config.detector.timezone)[0])
            if not left:
                return due
            due += left + timeout
        return NEVER if windows else due

    def _drop(self, slot: int, time: int) -> list[Event]:
        events = list(self._ledger.close_all(self._roster.identity[slot].series, "expired", time))
        for lane in self._roster.lanes_of[slot]:
            self._panel.forget(lane)
        self._roster.remove(slot)
        return events


def compile_kernels(config: Config) -> None:
    """Compile every kernel, or load it from the cache, so that no later batch has to wait for it."""
    rules = [{"aggregate": {"interval": "1s"}}] if config.rules else []
    engine = Engine(Config.model_validate({"detector": config.detector, "rules": rules}))
    times = np.arange(8) * SECOND
    engine.step(Batch([Source("")], np.zeros(8, np.int64), times, np.zeros(8), np.ones(8, bool)))
    engine.sweep()
    Engine.restore(engine.config, engine.snapshot())

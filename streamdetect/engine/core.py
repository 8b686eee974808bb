"""The engine: a batch of points in, events out. One serves one partition, or one run of `detect`."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Self

import numpy as np

from streamdetect.config import Config
from streamdetect.detector import forest_scorer, scoring
from streamdetect.detector.jit_cache import compiled_meanwhile
from streamdetect.detector.rows import NEVER
from streamdetect.engine import moving, no_data, recovery, teaching
from streamdetect.engine.feedback import giving
from streamdetect.engine.inspection import Inspector
from streamdetect.engine.loading import load
from streamdetect.engine.observer import Observer
from streamdetect.engine.pipeline import Output, Pipeline
from streamdetect.engine.point_by_point import PointByPoint
from streamdetect.engine.saving import Saver
from streamdetect.engine.state import State
from streamdetect.types.answers import Feedback, Silence
from streamdetect.types.events import Event, Reason
from streamdetect.types.points import Batch, Scores, Source
from streamdetect.types.times import SECOND


class Engine:
    def __init__(self, config: Config) -> None:
        self.config_changed = False
        self.migrated = False  # Its state is an older release's, which may have scored differently.
        self._earlier_points = 0  # Under other configs.
        self._observers: list[Observer] = []
        self._adopt(State(config))

    def _adopt(self, state: State) -> None:
        self.config, self.inspector, self._state = state.config, Inspector(state), state
        self._index, self._preprocessor, self._ensemble = state.index, state.preprocessor, state.ensemble
        self._pipeline = Pipeline(state, self._observers)
        for observer in self._observers:
            observer.attach(state)

    def observe(self, observer: Observer) -> None:
        self._observers.append(observer)
        observer.attach(self._state)

    def step(self, batch: Batch, now: int | None = None, sent: int | None = None) -> list[Event]:
        """Score a batch. `now` is when it arrived, and times no_data alone; None is the data's clock.

        If it has waited on its way, `sent` is the time that counts for silences that go by arrival.
        """
        self._state.windows.arrived = sent or now or -NEVER
        return self._step(batch, now, Output([]))

    def score(
        self, batch: Batch, now: int | None = None, every_channel: bool = False
    ) -> tuple[list[Event], Scores]:
        """`step`, with how each point was seen: by its most unusual channel, or with a row for each."""
        scores: list[Scores] = []
        events = self._step(batch, now, Output([], scores, every_channel))
        return events, scores[0] if len(scores) == 1 else Scores.join(scores)

    def point_by_point(self, scores: list[Scores] | None) -> PointByPoint:
        """It serves until `reconfigure`, and adds to `scores`."""
        return PointByPoint(self._pipeline, scores)

    def teach(self, batch: Batch, now: int) -> list[Event]:
        """Learn from history, which opens no event. A series has what it learned from its next point on."""
        teaching.teach(self._pipeline, batch, now)
        return []

    def sweep(
        self, now: int | None = None, scores: list[Scores] | None = None, in_order: bool = False
    ) -> list[Event]:
        """Report silent series and forget idle ones, given that all input up to `now` has been stepped.

        Given `now`, it also scores the zeros of gaps that are still going on, and adds those to `scores`.
        On the data's clock it does not: anomalies must not depend on how far other series have been read.
        For that reason a silent series' anomaly closes there only if all input is `in_order` of time.
        """
        out, state = Output([], scores), self._state
        if now is not None:
            teaching.sweep(state, now)
            state.windows.advance(now)
        if now is not None or self._preprocessor.anything_due:
            no_data.sweep(self._pipeline, now, in_order, out)
        if state.windows.silences:
            out.events.extend(no_data.close_silenced(self._pipeline, now))
        if state.feedback.scheduled:
            out.events.extend(giving.catch_up(self._pipeline, at_end=False))
        return out.events

    def silence(self, silence: Silence, by_arrival: bool = False) -> None:
        """Mute the points that are dated within it, or those that arrive within it. Or change its end."""
        self._state.windows.add(silence, by_arrival)
        self._preprocessor.nothing_due_before(-NEVER)

    def feedback(self, feedback: Feedback, now: int | None = None) -> tuple[list[Event], Feedback]:
        """It holds from now on. Returns closings, and the feedback for `schedule` to do the same with."""
        feedback = giving.completed(self._state, feedback, now)
        return giving.give(self._pipeline, feedback, now), feedback

    def schedule(self, answers: Iterable[Feedback | Silence]) -> None:
        """Each takes hold when the points reach its times."""
        for answer in answers:
            if isinstance(answer, Silence):
                self.silence(answer)
            else:
                giving.schedule(self._state, answer)

    def finish(self) -> list[Event]:
        """End a file. The next one has a clock of its own, on which nothing has been silent yet."""
        events = self._identify_and_score(None, [], None, Output([]))
        events += giving.catch_up(self._pipeline, at_end=True)
        self._pipeline.fill_gaps(self._index.slots(), None, Output(events))
        self._preprocessor.nothing_due_before(-NEVER)
        events += self.sweep(in_order=True)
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
                events += self._pipeline.drop(slot, "replaced", time, None)
        return events

    def hand_over(
        self, is_mine: Callable[[str], bool], now: int
    ) -> tuple[list[Event], list[tuple[str, bytes]]]:
        """Remove the series whose home, by `routing.homes`, is not mine.

        Returns closings for their events, and for each series its home and the bytes for `take_over`.
        """
        return moving.hand_over(self._pipeline, is_mine, now)

    def take_over(self, part: bytes) -> list[Event]:
        """Adopt a series, unless its model here has seen more. Returns closings for one that gives way."""
        self._preprocessor.nothing_due_before(-NEVER)
        return moving.take_over(self._pipeline, part)

    def excuse_no_data(self, now: int) -> None:
        """Give every series its full timeout again: we could not have heard it."""
        no_data.excuse(self._state, now)

    def snapshot(self) -> list[bytes]:
        return list(self.start_snapshot())

    def start_snapshot(self) -> Iterator[bytes]:
        """The parts of the state as it is now. The engine may go on while they are drawn."""
        return Saver(self._state)

    @classmethod
    def restore(cls, config: Config, parts: Iterable[bytes]) -> Self:
        engine = cls(config)
        engine.config_changed, engine.migrated = load(engine._state, parts)
        return engine

    def reconfigure(self, config: Config, now: int) -> list[Event]:
        """Go on under another config, as after a restart. Returns closings for events that cannot go on."""
        state, published = State(config), self.open_events()
        self.config_changed, _ = load(state, self.start_snapshot())
        self._earlier_points = self.points
        self._adopt(state)
        return self.reconcile(published, now)

    def reconcile(self, published: Iterable[Event], now: int) -> list[Event]:
        """Make the open events those that readers have seen. Returns closings for any that cannot go on."""
        reason: Reason = "config_changed" if self.config_changed else "state_lost"
        self._preprocessor.nothing_due_before(-NEVER)
        known = len(self._index.identity)
        closings = recovery.reconcile(published, self._state, reason, now)
        self._pipeline.note_added(known)
        return closings

    @property
    def points(self) -> int:
        return self._earlier_points + self._pipeline.points

    @property
    def skipped(self) -> Counter[str]:
        return self._preprocessor.skipped

    @property
    def refits(self) -> int:
        return self._ensemble.forest.refits

    @property
    def clock(self) -> int:
        """The time that the data has reached, which times no_data where no wall time is given."""
        return self._preprocessor.clock

    def open_events(self) -> list[Event]:
        return list(self._state.open_events.latest.values())

    @property
    def series_seen(self) -> int:
        return self._index.enrolled

    def newest(self, series: str) -> int | None:
        """The time of a series' newest point."""
        slot = self._index.slot_of.get(series)
        return None if slot is None else int(self._index.timings.records["newest"][slot])

    def newest_of_all(self) -> int | None:
        slots = np.fromiter(self._index.slot_of.values(), np.int64)
        return int(self._index.timings.records["newest"][slots].max()) if slots.size else None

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

    def _step(self, batch: Batch, now: int | None, out: Output) -> list[Event]:
        state, (channels, unknown) = self._state, self._index.look_up(batch)
        if (
            unknown
            or state.rewrites_batches
            or (state.waiting_slots and teaching.may_wait(state, channels).any())
        ):
            return self._identify_and_score(batch, unknown, now, out)
        self._pipeline.score(batch, channels, now, out)
        return out.events

    def _identify_and_score(
        self, batch: Batch | None, unknown: list[Source], now: int | None, out: Output
    ) -> list[Event]:
        pipeline = self._pipeline
        for identified in pipeline.identify(batch, unknown, now, out):
            for piece in giving.around_feedback(pipeline, identified, now, out):
                for part in teaching.around_lessons(pipeline, piece, now, out):
                    pipeline.score(part, pipeline.enrol(part, now, out), now, out)
        return out.events


def compile_kernels(config: Config, *others: Callable[[], object]) -> None:
    """Compile every kernel, or load it from the cache, so that no later batch has to wait for it.

    `others` do so for further stages, and must score no point.
    """
    rules: list[object] = [{"aggregate": {"interval": "1s"}, "gaps_as_zero": True}] if config.rules else []
    rules += [{"aggregate": {"by": []}}] if any(rule.combines for rule in config.rules) else []
    engine = Engine(Config.model_validate({"detector": config.detector, "rules": rules}))
    batch = Batch([Source("")], np.zeros(8, np.int64), np.arange(8) * SECOND, np.zeros(8), np.ones(8, bool))
    with compiled_meanwhile(scoring.score, by=forest_scorer.compile_kernel):
        engine.step(batch[:0])
        engine.sweep(0)
        for other in others:
            other()
    engine.step(batch)
    engine.sweep(8 * SECOND)
    Engine.restore(engine.config, engine.snapshot())

"""Follows the ledger, and tells incidents from history."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from itertools import chain, islice, takewhile

from streamdetect.engine.preprocessing.pauses import SILENT_STEPS
from streamdetect.outputs.alertmanager.board import LEASE, Board, Key, key_of
from streamdetect.outputs.metrics import Metrics
from streamdetect.outputs.status import Lookout, Status
from streamdetect.types.events import Event
from streamdetect.types.times import SECOND

_FRESH = 600.0  # An event this near to our clock is news, whatever else is going on.
_WATCH = 10.0  # How long the series of any other event is watched, to see whether history is being read.
_WATCH_IN_BACKLOG = 300.0
_LIVE_AFTER = 60.0
_MOST_VERDICTS = 2000  # In one step; each asks the engine.


@dataclass(slots=True)
class _Doubt:
    event: Event
    since: float
    reached: float  # The series' own time then.
    leaps: int = 0  # Watches in which that time ran faster than ours. One may be a batch that came late.


class Triage:
    def __init__(self, lookout: Lookout, metrics: Metrics, board: Board) -> None:
        self._lookout, self._board, self._past = lookout, board, metrics.alerts_skipped.labels("past")
        self.doubts: dict[Key, _Doubt] = {}  # Oldest first.
        self.is_sure = False  # That no other instance has closed its events while it was cut off from Kafka.
        self._status = Status("starting")  # The last one that was followed.
        self._seen: dict[str, Event] = {}
        self._live_since: float | None = None

    def step(self, status: Status, now: float) -> None:
        lag_allowed = self._lookout.config.kafka.reorder_wait.total_seconds() + _WATCH / 2
        if not status.ready or (status.behind or 0) > lag_allowed:
            self._live_since = None
        elif self._live_since is None:
            self._live_since = now
        if status.ready or status.partitions:
            self._follow(status, now)
        self.is_sure = status.ready or 0 < len(self._status.partitions) == self._status.of_partitions
        if status.ready:
            self._judge(now)

    def _follow(self, status: Status, now: float) -> None:
        last, self._status = self._status, status
        if moved := set(last.partitions).difference(status.partitions):
            self._hand_over(moved)
        if (last.open_events, last.recent_events) == (status.open_events, status.recent_events):
            return
        seen, self._seen = self._seen, {e.id: e for e in chain(status.recent_events, status.open_events)}
        gone = [e for e in seen.values() if e.type != "closed" and e.id not in self._seen]
        news = [e for e in self._seen.values() if e.id not in seen or seen[e.id].revision != e.revision]
        # Oldest first, so that after a restart the limit lets the same ones through.
        opened = sorted((event for event in news if event.type != "closed"), key=lambda event: event.time)
        relapsed = {(key_of(event), event.severity) for event in opened}
        # In a storm, a closing can be crowded out of the ledger before it is seen.
        closings = [e.closed("recovered", e.time) for e in gone] + [e for e in news if e.type == "closed"]
        for event in closings:
            if self._board.is_open(key_of(event)) or event.id not in status.inherited:
                self._take(event, now)
            else:
                self.doubts.pop(key_of(event), None)
                age = min(now, self._clock_of(event)[0]) - event.time.timestamp()
                if age < LEASE and (key_of(event), event.severity) not in relapsed:
                    self._board.take_over_closed(event, now)
        for event in opened:
            self._take(event, now)

    def _hand_over(self, partitions: set[int]) -> None:
        """Without a word: their new owner goes on with the same alerts."""

        @cache
        def is_ours(key: Key) -> bool:
            return self._lookout.partition_of(key[0]) not in partitions

        self._board.keep_only(is_ours)
        self.doubts = {key: doubt for key, doubt in self.doubts.items() if is_ours(key)}
        self._seen = {event.id: event for event in self._seen.values() if is_ours(key_of(event))}

    def _take(self, event: Event, now: float) -> None:
        key = key_of(event)
        if key in self.doubts and self.doubts[key].event.id != event.id:
            self._dismiss(key)
        doubt = self.doubts.get(key) or _Doubt(event, now, event.time.timestamp())
        by_a_point = event.reason in (None, "recovered", "new_normal")  # Else its time is our clock's.
        came_live = self._live_since is not None and doubt.since - self._live_since > _LIVE_AFTER
        if self._board.is_open(key) or (by_a_point and abs(now - event.time.timestamp()) < _FRESH):
            self.doubts.pop(key, None)
            self._board.show(event, now)
        elif event.type != "closed" or (by_a_point and came_live):  # The stream may run late.
            doubt.event, self.doubts[key] = event, doubt
        else:
            self._dismiss(key)

    def _judge(self, now: float) -> None:
        watch = _WATCH_IN_BACKLOG if self._live_since is None else _WATCH
        ripe = takewhile(lambda doubt: now - doubt.since >= watch, self.doubts.values())
        for doubt in list(islice(ripe, _MOST_VERDICTS)):
            event, key = doubt.event, key_of(doubt.event)
            newest, step = self._clock_of(event)
            if event.type == "closed" and (doubt.leaps > 1 or newest - event.time.timestamp() > LEASE):
                self._dismiss(key)
                continue
            del self.doubts[key]
            leapt = newest - doubt.reached > 2 * (now - doubt.since) + step
            pause = timedelta(seconds=_FRESH + SILENT_STEPS * step)
            if leapt or (event.kind == "anomaly" and self._lookout.was_dead(event, pause)):
                self.doubts[key] = _Doubt(event, now, newest, doubt.leaps + leapt)
            else:
                self._board.show(event, now)

    def _dismiss(self, key: Key) -> None:
        self.doubts.pop(key, None)
        self._past.inc()

    def _clock_of(self, event: Event) -> tuple[float, float]:
        facts = self._lookout.facts(event.series)
        if not facts or facts.newest is None:
            return event.time.timestamp(), 0
        return facts.newest / SECOND, facts.step / SECOND

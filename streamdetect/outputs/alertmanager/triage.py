"""Follows the daemon's incidents or events, and tells what is happening from replayed history."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from itertools import chain, islice, takewhile
from typing import NamedTuple

from streamdetect.engine.facts import SeriesFacts
from streamdetect.engine.preprocessing.pauses import SILENT_STEPS
from streamdetect.outputs.alertmanager.active import LEASE, ActiveAlerts
from streamdetect.outputs.alertmanager.messages import INCIDENT, Key, is_silence, key_of, members_of
from streamdetect.outputs.base import Message
from streamdetect.outputs.metrics import Metrics
from streamdetect.outputs.status import StateReader, Status
from streamdetect.types.incidents import Incident
from streamdetect.types.times import SECOND

_FRESH = 600.0  # A message this near to our clock is news, whatever else is going on.
_WATCH = 10.0  # How long the series of any other are watched, to see whether history is being read.
_LONG_WATCH = 300.0  # While the input lags, or if all of those series are on other instances.
_LIVE_AFTER = 60.0
_MOST_VERDICTS = 2000  # In one step; each asks the engine.
_STAND_INS = 10


@dataclass(slots=True)
class _Doubt:
    message: Message
    since: float
    reached: float  # The series' own time then.
    leaps: int = 0  # Watches in which that time ran faster than ours. One may be a batch that came late.
    blind: float = 0.0  # For how long there was no series to watch.


class _Clock(NamedTuple):
    """The time of a message's series, as far as this instance has them."""

    newest: float
    step: float
    series: Sequence[str]


class Triage:
    def __init__(self, state_reader: StateReader, metrics: Metrics, active: ActiveAlerts) -> None:
        self._state_reader, self._active, self._past = (
            state_reader,
            active,
            metrics.alerts_skipped.labels("past"),
        )
        self.doubts: dict[Key, _Doubt] = {}  # Oldest first.
        self.is_sure = (
            False  # That no other instance has closed its messages while it was cut off from Kafka.
        )
        self._status = Status("starting")  # The last one that was followed.
        self._send = state_reader.config.alertmanager.send
        self._followed: tuple[Sequence[Message], Sequence[Message]] = (), ()
        self._seen: dict[str, Message] = {}
        self._live_since: float | None = None

    def step(self, status: Status, now: float) -> None:
        lag_allowed = self._state_reader.config.kafka.reorder_wait.total_seconds() + _WATCH / 2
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
        moved = set(last.partitions).difference(status.partitions)
        if moved or last.runs_incidents > status.runs_incidents:
            self._hand_over(moved)
        sent, self._send = self._send, self._state_reader.config.alertmanager.send
        followed = self._followed
        if self._send == "incidents":
            self._followed = status.recent_incidents, status.open_incidents
        else:
            self._followed = status.recent_events, status.open_events
        if sent != self._send:  # These have been paged for in the other form.
            self._seen |= {message.id: message for message in self._followed[0]}
        if followed != self._followed:
            self._compare({message.id: message for message in chain(*self._followed)}, now)

    def _compare(self, current: dict[str, Message], now: float) -> None:
        seen, self._seen = self._seen, current
        gone = [m for m in seen.values() if m.type != "closed" and m.id not in current]
        news = [m for m in current.values() if m.id not in seen or seen[m.id].revision != m.revision]
        # Oldest first, so that after a restart the limit lets the same ones through.
        opened = sorted((m for m in news if m.type != "closed"), key=lambda message: message.time)
        relapsed = {(key_of(message), message.severity) for message in opened}
        # In a storm, a closing can be crowded out of the changelog before it is seen.
        closings = [m.closed("recovered", m.time) for m in gone] + [m for m in news if m.type == "closed"]
        for message in closings:
            key = key_of(message)
            if self._active.is_open(key) or message.id not in self._status.inherited:
                self._take(message, now)
            else:
                self.doubts.pop(key, None)
                if min(now, self._clock_of(message).newest) - message.time.timestamp() < LEASE:
                    self._active.take_over_closed(message, relapsed, now)
        for message in opened:
            self._take(message, now)

    def _hand_over(self, partitions: set[int]) -> None:
        """Without a word: their new owner goes on with the same alerts."""

        @cache
        def is_ours(key: Key) -> bool:
            if key[1] == INCIDENT:
                return self._status.runs_incidents
            return self._state_reader.partition_of(key[0]) not in partitions

        self._active.keep_only(is_ours)
        self.doubts = {key: doubt for key, doubt in self.doubts.items() if is_ours(key)}
        self._seen = {each.id: each for each in self._seen.values() if is_ours(key_of(each))}

    def _take(self, message: Message, now: float) -> None:
        key = key_of(message)
        if key in self.doubts and self.doubts[key].message.id != message.id:
            self._dismiss(key)
        doubt = self.doubts.get(key) or _Doubt(message, now, message.time.timestamp())
        by_a_point = message.reason in (None, "recovered", "new_normal")  # Else its time is our clock's.
        came_live = self._live_since is not None and doubt.since - self._live_since > _LIVE_AFTER
        if self._active.is_open(key) or (by_a_point and abs(now - message.time.timestamp()) < _FRESH):
            self.doubts.pop(key, None)
            self._active.show(message, now)
        elif message.type != "closed" or (by_a_point and came_live):  # The stream may run late.
            doubt.message, self.doubts[key] = message, doubt
        else:
            self._dismiss(key)

    def _judge(self, now: float) -> None:
        watch = _LONG_WATCH if self._live_since is None else _WATCH
        ripe = takewhile(lambda doubt: now - doubt.since >= watch, self.doubts.values())
        for doubt in list(islice(ripe, _MOST_VERDICTS)):
            message, key = doubt.message, key_of(doubt.message)
            newest, step, series = self._clock_of(message)
            is_blind = isinstance(message, Incident) and not series
            is_old = doubt.leaps > 1 or newest - message.time.timestamp() > LEASE
            if message.type == "closed" and (is_old or is_blind):
                self._dismiss(key)
                continue
            del self.doubts[key]
            leapt = newest - doubt.reached > 2 * (now - doubt.since) + step
            blind = doubt.blind + now - doubt.since if is_blind and not leapt else 0.0
            pause = timedelta(seconds=_FRESH + SILENT_STEPS * step)
            was_dead = series and all(self._state_reader.was_dead(each, pause) for each in series)
            if leapt or 0 < blind < _LONG_WATCH or (was_dead and not is_silence(message)):
                self.doubts[key] = _Doubt(message, now, newest, doubt.leaps + leapt, blind)
            else:
                self._active.show(message, now)

    def _dismiss(self, key: Key) -> None:
        self.doubts.pop(key, None)
        self._past.inc()

    def _clock_of(self, message: Message) -> _Clock:
        known = self._facts([member.series for member in members_of(message)])
        if not known and isinstance(message, Incident):  # Others in its scope stand in for its own.
            stand_ins = islice(self._active.scopes.series_in(message.scope), _STAND_INS)
            known = self._facts([source.series for source in stand_ins])
        times = [(facts.newest, facts.step) for facts in known.values() if facts.newest is not None]
        if not times:
            return _Clock(message.time.timestamp(), 0, ())
        newest, step = max(times)
        return _Clock(newest / SECOND, step / SECOND, list(known))

    def _facts(self, ids: Sequence[str]) -> dict[str, SeriesFacts]:
        return {series: facts for series in ids if (facts := self._state_reader.facts(series))}

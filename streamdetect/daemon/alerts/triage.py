"""Tells incidents from history, and takes over the alerts of partitions that come to this instance."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

from streamdetect.daemon.alerts.board import LEASE, Board, Key, key_of
from streamdetect.domain.events import Event
from streamdetect.domain.times import SECOND
from streamdetect.views.metrics import Metrics
from streamdetect.views.status import Lookout, Status

_FRESH = 600.0  # An event this near to our clock is news, whatever else is going on.
_WATCH = 10.0  # How long the series of any other event is watched, to see whether history is being read.
_WATCH_IN_BACKLOG = 300.0
_LIVE_AFTER = 60.0
_COMPARE_EVERY = 30.0
_MOST_VERDICTS = 2000  # In one step; each asks the engine.


@dataclass(slots=True)
class _Doubt:
    event: Event
    since: float
    reached: float  # The series' own time then.
    inherited: bool = False  # An earlier owner may have fired for it.
    leaps: int = 0  # Watches in which that time ran faster than ours. One may be a batch that came late.


class Triage:
    def __init__(self, lookout: Lookout, metrics: Metrics, board: Board) -> None:
        self._lookout, self._board, self._past = lookout, board, metrics.alerts_skipped.labels("past")
        self._doubts: dict[Key, _Doubt] = {}  # Oldest first.
        self._status: Status | None = None
        self._owned: Sequence[int] | None = None
        self._compared = 0.0
        self._live_since: float | None = None
        self._is_alone = False

    @property
    def waiting(self) -> int:
        return len(self._doubts)

    @property
    def is_sure(self) -> bool:
        """False while it is cut off from Kafka, and another instance may have closed its events."""
        return self._is_alone or bool(self._status and self._status.ready)

    def see(self, status: Status, now: float) -> None:
        """Call with each status before the events that were committed after it."""
        if self._status and (status is self._status or status.taken < self._status.taken):
            return
        self._status = status
        lag_allowed = self._lookout.config.kafka.reorder_wait.total_seconds() + _WATCH / 2
        if not status.ready or (status.behind or 0) > lag_allowed:
            self._live_since = None
        elif self._live_since is None:
            self._live_since = now
        if status.ready and (status.partitions != self._owned or now - self._compared > _COMPARE_EVERY):
            self._compare(status, now)

    def take(self, event: Event, now: float) -> None:
        key = key_of(event)
        doubt = self._doubts.get(key)
        if self._board.is_open(key):
            self._board.show(event, now)
        elif event.type != "closed":
            self._open(event, now, inherited=event.type == "updated" and (not doubt or doubt.inherited))
        elif not doubt or doubt.inherited:
            self._doubts.pop(key, None)
            self._board.take_over_closed(event, now)
        elif event.reason not in ("recovered", "new_normal"):  # Then its time is not that of a point.
            self._dismiss(key)
        elif _is_fresh(event, now):
            del self._doubts[key]
            self._board.show(event, now)
        elif self._live_since is not None and doubt.since - self._live_since > _LIVE_AFTER:
            doubt.event = event  # It may be the newest of a stream that runs late.
        else:
            self._dismiss(key)

    def advance(self, now: float) -> None:
        if not self._status or not self._status.ready:
            return
        watch = _WATCH_IN_BACKLOG if self._live_since is None else _WATCH
        ripe = takewhile(lambda doubt: now - doubt.since >= watch, self._doubts.values())
        for doubt in list(islice(ripe, _MOST_VERDICTS)):
            event, key = doubt.event, key_of(doubt.event)
            newest, step = self._clock_of(event)
            if event.type == "closed" and (doubt.leaps > 1 or newest - event.time.timestamp() > LEASE):
                self._dismiss(key)
                continue
            del self._doubts[key]
            if newest - doubt.reached > 2 * (now - doubt.since) + step:
                self._doubts[key] = _Doubt(event, now, newest, doubt.inherited, doubt.leaps + 1)
            else:
                self._board.show(event, now)

    def _open(self, event: Event, now: float, inherited: bool) -> None:
        key = key_of(event)
        doubt = self._doubts.get(key)
        if doubt and doubt.event.id != event.id:
            self._dismiss(key)
            doubt = None
        if _is_fresh(event, now):
            self._doubts.pop(key, None)
            self._board.show(event, now)
        elif doubt:
            doubt.event = event
        else:
            self._doubts[key] = _Doubt(event, now, event.time.timestamp(), inherited)

    def _dismiss(self, key: Key) -> None:
        del self._doubts[key]
        self._past.inc()

    def _clock_of(self, event: Event) -> tuple[float, float]:
        facts = self._lookout.facts(event.series)
        if not facts or facts.newest is None:
            return event.time.timestamp(), 0
        return facts.newest / SECOND, facts.step / SECOND

    def _compare(self, status: Status, now: float) -> None:
        """Bring the alerts in line with the ledger, which also holds what other owners have done."""
        before, self._owned, self._compared = self._owned, status.partitions, now
        owned, partition_of = set(status.partitions), self._lookout.partition_of
        self._is_alone = len(owned) == status.of_partitions
        ledger = {key_of(event): event for event in status.open_events}

        def is_ours(key: Key) -> bool:
            return self._is_alone or key in ledger or partition_of(key[0]) in owned

        self._board.keep_only(is_ours)
        self._doubts = {key: doubt for key, doubt in self._doubts.items() if is_ours(key)}
        known = {key: doubt.event for key, doubt in self._doubts.items() if doubt.event.type != "closed"}
        known |= self._board.open_events()
        recent = sorted(status.recent_events, key=lambda event: event.time)
        closings = {key_of(event): event for event in recent}
        for key in known.keys() - ledger.keys():
            event, closing = known[key], closings.get(key)
            self.take(closing if closing and closing.id == event.id else _lost(event), now)
        # Oldest first, so that after a restart the limit lets the same ones through.
        for event in sorted((e for key, e in ledger.items() if key not in known), key=lambda e: e.time):
            self._open(event, now, inherited=True)

        if gained := owned.difference(before or ()):
            ours = [closing for closing in recent if partition_of(closing.series) in gained]
            self._see_out(ours, closings | ledger, now)

    def _see_out(self, closings: Sequence[Event], newest: dict[Key, Event], now: float) -> None:
        """The alerts of these may still be firing, with nobody else to end them."""
        for closing in closings:
            successor = newest[key_of(closing)]
            if min(now, self._clock_of(closing)[0]) - closing.time.timestamp() > LEASE:
                continue
            if successor is closing and key_of(closing) not in self._doubts:
                self._board.take_over_closed(closing, now)
            elif successor.severity != closing.severity and not self._board.knows(closing):
                self._board.end(closing, now)


def _is_fresh(event: Event, now: float) -> bool:
    return abs(now - event.time.timestamp()) < _FRESH


def _lost(event: Event) -> Event:
    return event.closed("state_lost", event.time)

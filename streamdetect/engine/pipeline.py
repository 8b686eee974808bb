"""Takes points through an engine's state, makes the messages that follow, and tells the observers."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from msgspec import UNSET, UnsetType

from streamdetect.detector import tracker
from streamdetect.detector.jit import Record, Records
from streamdetect.detector.rows import NEVER
from streamdetect.engine import eviction
from streamdetect.engine.calendar import maintenance_left
from streamdetect.engine.observer import Observer
from streamdetect.engine.open_events import to_score
from streamdetect.engine.preprocessing import admission, extremes
from streamdetect.engine.state import State
from streamdetect.types.events import Blame, Event, Reason
from streamdetect.types.points import Batch, Scores, Source

_NO_NOTICES = np.zeros(0, admission.NOTICE)


class Output(NamedTuple):
    """What a call has given so far."""

    events: list[Event]
    scores: list[Scores] | None = None  # None if they are not wanted.
    every_channel: bool = False


class Pipeline:
    def __init__(self, state: State, observers: Sequence[Observer] = ()) -> None:
        self.state, self.points = state, 0
        self._index, self._open_events, self._observers = state.index, state.open_events, observers

    def identify(
        self, batch: Batch | None, unknown: Iterable[Source], now: int | None, out: Output
    ) -> Iterator[Batch]:
        """The points under their series' ids, with those of sums. Score each batch before taking the next.

        With None, the points that still wait to be told apart.
        """
        processes = self.state.processes
        for resolved, vacated in processes.finish() if batch is None else processes.resolve(batch, unknown):
            summed, refused = self.state.sums.add(resolved, now)
            self.state.preprocessor.count(admission.SERIES_LIMIT, refused)
            yield summed
            if vacated and (slot := self._index.slot_of.get(vacated[0])) is not None:
                out.events.extend(self.drop(slot, "replaced", vacated[1], now))

    def enrol(self, batch: Batch, now: int | None, out: Output) -> Records:
        """Each row's channel, for which new series get slots."""
        index = self._index
        channels, unknown = index.look_up(batch)
        if not unknown:
            return channels
        if excess := index.excess(unknown):
            time = int(batch.time[channels < 0].max())
            for slot in eviction.candidates(self.state, channels, time, now):
                excess -= len(index.channels_of[slot])
                out.events.extend(self.drop(slot, "expired", now or time, now))
                self.state.preprocessor.count(admission.EVICTED, 1)
                if excess <= 0:
                    break
        known = len(index.identity)
        index.enrol(batch, channels, unknown)
        self.note_added(known)
        return channels

    def score(self, batch: Batch, channels: Records, now: int | None, out: Output) -> None:
        rows, notices = self.state.preprocessor.admit(batch, channels, now)
        self._judge(rows, notices, batch.time, now, out)

    def fill_gaps(self, slots: Records, now: int | None, out: Output) -> None:
        if self.state.rulebook.fills_gaps and slots.size:
            self._judge(self.state.preprocessor.fill_gaps(slots, now), _NO_NOTICES, None, now, out)

    def drop(self, slot: int, reason: Reason, time: int, now: int | None) -> list[Event]:
        events = list(self._open_events.close_all(self._index.identity[slot].series, reason, time))
        self.announce(events, now)
        for observer in self._observers:
            observer.removing(slot)
        self.state.remove(slot)
        return events

    def note_added(self, known: int) -> None:
        """`known` is how many series there were before."""
        identity = self._index.identity
        for observer in self._observers:
            observer.added(list(islice(reversed(identity), len(identity) - known)))

    def announce(self, events: list[Event], now: int | None) -> list[Event]:
        for observer in self._observers if events else ():
            observer.announced(events, now)
        return events

    def silence_due(self, slot: int, heard: int, timeout: int) -> int:
        """When a silence is noticed: after maintenance, the series gets its full timeout again."""
        windows = self.state.rulebook.rules[self._index.timings.records["rule"][slot]].maintenance
        due = heard + timeout
        for _ in range(16 if windows else 0):  # Bounded, as windows may cover all time.
            left = int(maintenance_left(windows, np.array([due]), self.state.config.detector.timezone)[0])
            if not left:
                return due
            due += left + timeout
        return NEVER if windows else due

    def _judge(
        self, rows: Records, notices: Records, times: Records | None, now: int | None, out: Output
    ) -> None:
        """`times` are the timestamps that the rows' origins refer to."""
        state = self.state
        if state.savers:
            state.protect(rows["series"])
        verdicts, authors = state.ensemble.score(rows)
        if notices.size:
            notices = notices[[not self._is_excused(notice) for notice in notices]]
        outcomes, changes = self._track(rows, verdicts, notices)
        self.points += outcomes.size
        state.recent.record(rows, verdicts, outcomes, self._index.channels.records.size)
        for observer in self._observers:
            observer.scored(rows, verdicts, outcomes)
        if out.scores is not None and rows.size:
            out.scores.append(self._scores(rows, verdicts, outcomes, out.every_channel))
        if not (changes.size or notices.size):
            return
        events: list[Event] = []
        news = [(int(notice["origin"]), False, notice) for notice in notices]
        news += [(int(rows["origin"][change["row"]]), True, change) for change in changes]
        for origin, is_change, item in sorted(news, key=itemgetter(0, 1)):  # In the order of their points.
            if is_change:
                sent = NEVER if times is None else int(times[origin])
                events += self._on_change(item, rows[item["row"]], authors[item["row"]], sent)
            else:
                events += self._on_notice(item)
        out.events.extend(self.announce(events, now))

    def _is_excused(self, notice: Record) -> bool:
        _, slot, what, time, newest, heard, timeout, _ = notice.item()
        if what not in (admission.PAUSED, admission.FELL_SILENT):
            return False
        return bool(self.silence_due(slot, newest if what == admission.PAUSED else heard, timeout) >= time)

    def _track(self, rows: Records, verdicts: Records, notices: Records) -> tuple[Records, Records]:
        """The outcomes and the changes. A series' anomaly ends at a pause, so the tracker stops at each."""
        index = self._index
        outcomes, changes = np.empty(rows.size, tracker.OUTCOME), np.empty(rows.size, tracker.CHANGE)
        tables = index.timings.records, index.channels.records, index.tracks, self.state.rulebook.policies
        if not notices.size:
            points, changed = tracker.track(rows, verdicts, *tables, outcomes, changes)
            return outcomes[:points], changes[:changed]
        start = point_count = change_count = 0
        for end, slot in [*_pauses(rows, notices), (rows.size, None)]:
            own_outcomes, own_changes = outcomes[point_count:], changes[change_count:]
            points, changed = tracker.track(
                rows[start:end], verdicts[start:end], *tables, own_outcomes, own_changes
            )
            if start:
                own_outcomes["lead"][:points] += start
                own_changes["row"][:changed] += start
            if slot is not None:
                index.tracks["phase"][slot] = tracker.QUIET
            start, point_count, change_count = end, point_count + points, change_count + changed
        return outcomes[:point_count], changes[:change_count]

    def _on_change(self, change: Record, row: Record, author: int, sent: int) -> Iterator[Event]:
        source = self._index.identity[int(row["series"])]
        if change["what"] == tracker.OPENED or (source.series, "anomaly") in self._open_events.latest:
            self.state.recent.favour(int(row["channel"]))
            blamed = self.blame(int(row["series"]), change["peak"]["blame"])
            yield self._open_events.anomaly(
                source, change, row, sent, self.state.ensemble.names[author], blamed
            )

    def blame(self, slot: int, blame: Record) -> list[Blame] | UnsetType:
        own = self._index.channels_of[slot]
        names = [self._index.source_of[channel].channel for channel in own]
        if not any(names):
            return UNSET
        name_of = dict(zip(self._index.channels.records["name_hash"][list(own)].tolist(), names, strict=True))
        shares = zip(blame["name_hashes"].tolist(), blame["shares"].tolist(), strict=True)
        return [Blame(name_of[name], round(share, 3)) for name, share in shares if share and name in name_of]

    def _on_notice(self, notice: Record) -> Iterator[Event]:
        _, slot, what, time, newest, heard, timeout, step = notice.item()
        source = self._index.identity[slot]
        if what == admission.RETURNED:
            yield from self._open_events.end_silence(source.series, time)
        elif what == admission.EXPIRED:
            yield from self._open_events.close_all(source.series, "expired", time)
        elif what == admission.PAUSED:
            yield from self._open_events.cut_short(
                source.series, newest, self.silence_due(slot, newest, timeout)
            )
        else:
            yield self._open_events.silence(
                source, newest, heard, self.silence_due(slot, heard, timeout), step
            )

    def _scores(self, rows: Records, verdicts: Records, outcomes: Records, every_channel: bool) -> Scores:
        if every_channel:
            outcomes = outcomes[np.cumsum(rows["first"]) - 1]
        else:
            rows, verdicts = rows[outcomes["lead"]], verdicts[outcomes["lead"]]
        return Scores(
            *self._index.names(rows["channel"]),
            time=rows["time"] - rows["skew"],
            value=extremes.expanded(rows["value"]),
            expected=extremes.expanded(verdicts["expected"]),
            lower=extremes.expanded(verdicts["lower"]),
            upper=extremes.expanded(verdicts["upper"]),
            score=to_score(outcomes["surprise"]),
            threshold=to_score(outcomes["threshold"]),
            open=outcomes["open"].copy(),
            lead=(outcomes["lead"] == np.arange(rows.size)) | (not every_channel),
        )


def _pauses(rows: Records, notices: Records) -> list[tuple[int, int]]:
    """For each pause in order, the first row after it and its series."""
    ends = notices[(notices["what"] == admission.PAUSED) | (notices["what"] == admission.EXPIRED)]
    places = np.searchsorted(
        rows["series"].astype(np.int64) << 32 | rows["origin"], ends["series"] << 32 | ends["origin"]
    )
    return sorted(zip(places.tolist(), ends["series"].tolist(), strict=True))

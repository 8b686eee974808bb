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
from streamdetect.engine.observer import Observer
from streamdetect.engine.open_events import to_score
from streamdetect.engine.preprocessing import admission, extremes
from streamdetect.engine.state import State
from streamdetect.types.events import Blame, Event, EventKind, Reason
from streamdetect.types.points import Batch, Scores, Source

_NO_NOTICES = np.zeros(0, admission.NOTICE)
_SILENCED = -1  # A notice of a series' first point in a silence.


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
        self.judge(rows, notices, batch.time, now, out)

    def fill_gaps(self, slots: Records, now: int | None, out: Output) -> None:
        if self.state.rulebook.fills_gaps and slots.size:
            self.judge(self.state.preprocessor.fill_gaps(slots, now), _NO_NOTICES, None, now, out)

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
        if events:
            self.state.feedback.history.note_messages(events)
            for observer in self._observers:
                observer.announced(events, now)
        return events

    def close(self, slot: int, kind: EventKind, reason: Reason, time: int, now: int | None) -> list[Event]:
        """Close an open event at someone's word. After a silence, a pause that goes on is a new event."""
        series, timing = self._index.identity[slot].series, self._index.timings.records[slot]
        if kind == "anomaly":
            self._index.tracks["phase"][slot] = tracker.QUIET
            self.note_muted(slot, reason, time)
        else:
            closed = self.state.feedback.closed_pause(series, int(timing["newest"]))
            closed.events, closed.until = closed.events + 1, time if reason == "silenced" else NEVER
            self.state.feedback.closed[series], timing["silent"] = closed, reason != "silenced"
            self.state.preprocessor.nothing_due_before(-NEVER)
        return self.announce(list(self._open_events.close(series, kind, reason, time)), now)

    def note_muted(self, slot: int, reason: Reason, time: int) -> None:
        for observer in self._observers:
            observer.muted(slot, reason, time)

    def open_no_data(self, slot: int, newest: int, heard: int, time: int, step: int) -> Event:
        source = self._index.identity[slot]
        earlier = self.state.feedback.closed_pause(source.series, newest).events
        return self._open_events.no_data(source, newest + earlier, heard, time, step)

    def no_data_due(self, slot: int, newest: int, heard: int, timeout: int) -> int:
        due = self.state.feedback.no_data_due(self._index.identity[slot].series, newest, heard, timeout)
        return self.state.windows.due(slot, due, timeout, silences=True)

    def pause_due(self, slot: int, heard: int, patience: int) -> int:
        """When a pause ends an anomaly. A silence would close it anyway, so only maintenance delays that."""
        return self.state.windows.due(slot, heard + patience, patience, silences=False)

    def judge(
        self, rows: Records, notices: Records, times: Records | None, now: int | None, out: Output
    ) -> None:
        """`times` are the timestamps that the rows' origins refer to."""
        state = self.state
        if state.savers:
            state.protect(rows["series"])
        if state.feedback.by_series and rows.size:
            rules = self._index.timings.records["rule"][rows["series"]]
            thresholds = state.rulebook.policies["strictness"][rules]
            verdicts, authors, likes = state.feedback.score(
                self._index, thresholds, rows, state.ensemble.score
            )
        else:
            (verdicts, authors), likes = state.ensemble.score(rows), np.zeros(rows.size, np.int8)
        if notices.size:
            notices = notices[[not self._is_excused(notice) for notice in notices]]
        if state.windows.begun:
            notices = np.append(notices, self._begin_silences())
        outcomes, changes = self._track(rows, verdicts, notices)
        state.recent.record(rows, verdicts, outcomes, self._index.channels.records.size)
        self.report(rows, verdicts, outcomes, authors, likes, changes, notices, times, now, out)

    def report(
        self,
        rows: Records,
        verdicts: Records,
        outcomes: Records,
        authors: Records,
        likes: Records,
        changes: Records,
        notices: Records,
        times: Records | None,
        now: int | None,
        out: Output,
    ) -> None:
        """All that follows once rows are judged."""
        self.points += outcomes.size
        for observer in self._observers:
            observer.scored(rows, verdicts, outcomes, likes)
        if out.scores is not None and rows.size:
            out.scores.append(self._scores(rows, verdicts, outcomes, out.every_channel))
        if changes.size or notices.size:
            out.events.extend(self.announce(self._messages(rows, authors, changes, notices, times), now))
        if np.count_nonzero(outcomes["open"]):
            self.state.feedback.history.note_rows(self._index, rows, verdicts, outcomes)

    def _begin_silences(self) -> Records:
        begun, self.state.windows.begun = self.state.windows.begun, []
        for _, slot, time in begun:
            self.note_muted(slot, "silenced", time)
        notices = np.zeros(len(begun), admission.NOTICE)
        notices[["origin", "series", "time"]], notices["what"] = begun, _SILENCED
        return notices

    def _messages(
        self, rows: Records, authors: Records, changes: Records, notices: Records, times: Records | None
    ) -> list[Event]:
        events: list[Event] = []
        news = [(int(notice["origin"]), False, notice) for notice in notices]
        news += [(int(rows["origin"][change["row"]]), True, change) for change in changes]
        for origin, is_change, item in sorted(news, key=itemgetter(0, 1)):  # In the order of their points.
            if is_change:
                sent = NEVER if times is None else int(times[origin])
                events += self._on_change(item, rows[item["row"]], authors[item["row"]], sent)
            else:
                events += self._on_notice(item)
        return events

    def _is_excused(self, notice: Record) -> bool:
        _, slot, what, time, newest, heard, timeout, _ = notice.item()
        if what == admission.PAUSED:
            return bool(self.pause_due(slot, newest, timeout) >= time)
        return bool(what == admission.FELL_SILENT and self.no_data_due(slot, newest, heard, timeout) >= time)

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
            yield from self._open_events.end_no_data(source.series, time)
        elif what == admission.EXPIRED:
            yield from self._open_events.close_all(source.series, "expired", time)
        elif what == admission.PAUSED:
            yield from self._open_events.cut_short(
                source.series, newest, self.pause_due(slot, newest, timeout)
            )
        elif what == _SILENCED:
            yield from self._open_events.close(source.series, "anomaly", "silenced", time)
        else:
            yield self.open_no_data(slot, newest, heard, self.no_data_due(slot, newest, heard, timeout), step)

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
    ends = notices[np.isin(notices["what"], (admission.PAUSED, admission.EXPIRED, _SILENCED))]
    places = np.searchsorted(
        rows["series"].astype(np.int64) << 32 | rows["origin"], ends["series"] << 32 | ends["origin"]
    )
    return sorted(zip(places.tolist(), ends["series"].tolist(), strict=True))

"""Puts feedback into force: at once, or after the point at which a daemon once did."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
from msgspec.structs import replace

from streamdetect.detector import tracker
from streamdetect.detector.constants import QUICK
from streamdetect.detector.rows import NEVER
from streamdetect.engine.feedback.likeness import LARGER, Fine, Real
from streamdetect.engine.pipeline import Output, Pipeline
from streamdetect.engine.preprocessing import timing
from streamdetect.engine.state import State
from streamdetect.types.answers import Deviation, Feedback
from streamdetect.types.events import Event
from streamdetect.types.points import Batch


def completed(state: State, feedback: Feedback, now: int | None) -> Feedback:
    """With all that this engine knows of its events, and holding from each series' next point on."""
    standing, timings = state.feedback, state.index.timings.records
    given = feedback.deviations
    if feedback.verdict == "undo" or not given:
        given = [
            d
            for own in standing.by_series.values()
            if feedback.id in own
            for d in own[feedback.id].deviations
        ]
    found: list[Deviation] = []
    for _, part in _by_series(replace(feedback, deviations=given)):
        told = part.deviations[0]
        known = [] if feedback.verdict == "undo" else standing.history.find(told.series, told.event)
        own = known or [replace(each, after=None) for each in part.deviations]
        if (slot := state.index.slot_of.get(told.series)) is not None:
            newest, heard = int(timings["newest"][slot]), int(timings["heard"][slot])
            is_open = _open_event(state, told) is not None
            for each in own:
                each.after = newest
                if each.kind == "anomaly" and each.event:
                    each.ongoing = is_open and bool(state.index.tracks["calm"][slot] < QUICK)
                elif is_open:
                    each.lasted = max(each.lasted, (now or state.preprocessor.clock) - heard)
                    each.after += each.lasted
        found += own
    return replace(feedback, deviations=found)


def give(pipeline: Pipeline, feedback: Feedback, now: int | None) -> list[Event]:
    return [event for series, own in _by_series(feedback) for event in _apply(pipeline, series, own, now)]


def schedule(state: State, feedback: Feedback) -> None:
    for series, own in _by_series(feedback):
        waiting = state.feedback.scheduled.setdefault(series, [])
        waiting.append(own)
        waiting.sort(key=_after)


def around_feedback(pipeline: Pipeline, batch: Batch, now: int | None, out: Output) -> Iterator[Batch]:
    """The batch in parts, between which feedback takes hold. Score each before taking the next."""
    state, standing = pipeline.state, pipeline.state.feedback
    cuts: defaultdict[int, list[str]] = defaultdict(list)
    for series, rows in _rows_of(batch, standing.scheduled.keys() | standing.real_pauses.keys()).items():
        times, waiting = np.maximum.accumulate(batch.time[rows]), standing.scheduled.get(series, [])
        places = np.searchsorted(times, [_after(each) for each in waiting], "right")
        pauses = [*standing.real_pauses.get(series, ()), *(d for each in waiting for d in each.deviations)]
        if lengths := [each.lasted for each in pauses if each.kind == "no_data"]:
            (long,) = np.nonzero(LARGER * np.diff(times, prepend=times[0]) >= min(lengths))
            places = np.append(places, np.searchsorted(times, times[long], "right"))
        for row in rows[places[places < rows.size]].tolist():
            cuts[row].append(series)
    start = 0
    for end in [*sorted(cuts), len(batch)]:
        if end > start or not len(batch):
            yield batch[start:end]
        for series in cuts.get(end, ()):
            out.events.extend(_apply_due(pipeline, series, int(batch.time[end]) - 1, now))
        for series in standing.real_pauses:
            _unlearn_pauses(state, series)
        start = end


def catch_up(pipeline: Pipeline, at_end: bool) -> Iterator[Event]:
    """Apply what no point is going to: feedback on a pause that goes on, and `at_end` that on last points."""
    state = pipeline.state
    for series, waiting in list(state.feedback.scheduled.items()):
        if (slot := state.index.slot_of.get(series)) is None:
            continue
        if at_end:
            yield from _apply_due(pipeline, series, int(state.index.timings.records["newest"][slot]), None)
        if waiting and (series, "no_data") in state.open_events.latest:
            yield from _apply_due(pipeline, series, state.preprocessor.clock, None)


def _apply_due(pipeline: Pipeline, series: str, through: int, now: int | None) -> Iterator[Event]:
    scheduled = pipeline.state.feedback.scheduled
    while series in scheduled and _after(scheduled[series][0]) <= through:
        feedback = scheduled[series].pop(0)
        if not scheduled[series]:
            del scheduled[series]
        yield from _apply(pipeline, series, feedback, now)


def _apply(pipeline: Pipeline, series: str, feedback: Feedback, now: int | None) -> list[Event]:
    state, standing, after = pipeline.state, pipeline.state.feedback, _after(feedback)
    standing.put(series, feedback)
    if (slot := state.index.slot_of.get(series)) is None:
        return []
    events: list[Event] = []
    still_open = [each for each in feedback.deviations if _open_event(state, each)]
    if feedback.verdict == "fine":
        for each in feedback.deviations:
            if each.kind == "anomaly" and (each.ongoing or each in still_open):
                standing.fine[series, each.channel] = Fine(
                    each.start, after, each.usual, each.zeros or 0, True
                )
        if kinds := {each.kind for each in still_open}:
            events += pipeline.close(slot, kinds.pop(), "feedback", after, now)
        elif feedback.of == "incident" and (series, "anomaly") not in state.open_events.latest:
            pipeline.note_muted(slot, "feedback", after)
        return events
    closed = standing.closed.get(series)
    if closed and closed.until == NEVER and any(each.kind == "no_data" for each in feedback.deviations):
        closed.until, state.index.timings.records["silent"][slot] = after, False  # It was fine, and is not.
        state.preprocessor.nothing_due_before(-NEVER)
    for each in feedback.deviations if feedback.verdict == "real" else ():
        if each.kind == "no_data":
            _unlearn_pauses(state, series)
        elif each.ongoing or each.learned:
            standing.real[series, each.channel] = Real(each.usual, 0.0, after, True, each.learned)
            state.index.tracks["adopted"][slot] &= state.index.tracks["phase"][slot] == tracker.QUIET
    return events


def _unlearn_pauses(state: State, series: str) -> None:
    """A pause like a real one must not become a habit."""
    if (slot := state.index.slot_of.get(series)) is None:
        return
    own = state.index.timings.records[slot : slot + 1]
    for pause in state.feedback.real_pauses[series]:
        for name in ("pauses", "routine", "last_pause"):
            not_longer = pause.ongoing | (own[name] <= LARGER * pause.lasted)
            own[name][(LARGER * own[name] >= pause.lasted) & not_longer] = 0
    own["pauses"][0] = sorted(own["pauses"][0], reverse=True)
    timing.renew_timeouts(own, state.rulebook.policies)


def _open_event(state: State, deviation: Deviation) -> Event | None:
    event = state.open_events.latest.get((deviation.series, deviation.kind))
    return event if event and event.id == deviation.event else None


def _after(feedback: Feedback) -> int:
    """Of one series' feedback. Unless it says, it holds once the deviation is over."""
    return max(d.start + d.lasted if d.after is None else d.after for d in feedback.deviations)


def _by_series(feedback: Feedback) -> Iterator[tuple[str, Feedback]]:
    own: defaultdict[str, list[Deviation]] = defaultdict(list)
    for deviation in feedback.deviations:
        own[deviation.series].append(deviation)
    return ((series, replace(feedback, deviations=deviations)) for series, deviations in own.items())


def _rows_of(batch: Batch, wanted: Iterable[str]) -> dict[str, np.ndarray]:
    numbers = {series: number for number, series in enumerate(wanted)}
    if not numbers:
        return {}
    used, places = np.unique(batch.index, return_inverse=True)
    own = np.array([numbers.get(batch.sources[i].series, -1) for i in used.tolist()], np.int64)[places]
    order = np.argsort(own, kind="stable")
    starts = np.searchsorted(own[order], np.arange(len(numbers) + 1)).tolist()
    return {
        series: order[starts[n] : starts[n + 1]] for series, n in numbers.items() if starts[n + 1] > starts[n]
    }

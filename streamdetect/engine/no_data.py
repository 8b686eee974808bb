"""What follows when no point comes: no_data, the end of an anomaly, and at last forgetting."""

import numpy as np

from streamdetect.detector import tracker
from streamdetect.detector.jit import Records
from streamdetect.detector.rows import NEVER
from streamdetect.engine.pipeline import Output, Pipeline
from streamdetect.engine.preprocessing import timing
from streamdetect.engine.state import State
from streamdetect.types.events import Event
from streamdetect.types.times import HOUR, span_micros


def sweep(pipeline: Pipeline, now: int | None, in_order: bool, out: Output) -> None:
    state, index = pipeline.state, pipeline.state.index
    clock, expire_after = (
        state.preprocessor.clock if now is None else now,
        span_micros(state.config.series.expire_after),
    )
    timings, slots = index.timings.records, index.slots()
    timeout, patience, retention = timing.silence_limits(
        timings, slots, state.rulebook.policies, expire_after
    )
    heard = timings["heard"][slots]
    if now is None:
        timeout = timings["timeout"][slots]
    else:
        pipeline.fill_gaps(slots, now, out)
    waited = clock - heard
    if now is None and not in_order:  # Only a series that is about to be forgotten has surely ended.
        patience[waited <= retention] = NEVER
    if np.count_nonzero(waited > np.minimum(timeout, patience)):
        events = _open_no_data(pipeline, slots, timeout, clock, now)
        out.events.extend(pipeline.announce(events + _end_anomalies(pipeline, slots, patience, clock), now))

    expiry = heard + retention
    if now is None:
        expiry[timings["step"][slots] == 0] = NEVER  # With one point so far, it may be a slow series.
        timeout[timings["silent"][slots]] = patience[index.tracks["phase"][slots] == tracker.QUIET] = NEVER
        deadlines = np.minimum(expiry, heard + np.minimum(timeout, patience))
        state.preprocessor.nothing_due_before(int(deadlines.min(initial=NEVER)))
    idle = clock > expiry
    tidy(state, clock)
    if not np.count_nonzero(idle):
        return
    if now is None:
        pipeline.fill_gaps(slots[idle], None, Output(out.events))
    for slot, due, kept in zip(*(each[idle].tolist() for each in (slots, expiry, retention)), strict=True):
        if kept < expire_after:
            index.expect_back(slot)
        out.events.extend(pipeline.drop(slot, "expired", now or due, now))


def close_silenced(pipeline: Pipeline, now: int | None) -> list[Event]:
    """An anomaly closes at its series' first point in a silence. These series have none."""
    state, events = pipeline.state, []
    for series in [series for series, kind in state.open_events.latest if kind == "no_data"]:
        slot = state.index.slot_of[series]
        if muting := next(state.windows.on(slot, now or state.preprocessor.clock), None):
            events += pipeline.close(slot, "no_data", "silenced", muting.start, now)
    return events


def tidy(state: State, clock: int) -> None:
    """Once an hour, forget the processes and the members of sums that have ended."""
    if clock // HOUR != state.tidied:
        state.tidied = clock // HOUR
        state.processes.tidy(state.index.slot_of)
        state.sums.tidy(clock, state.index.slot_of)


def excuse(state: State, now: int, slots: Records | slice = slice(None)) -> None:
    """Give these series their full timeouts again."""
    timings = state.index.timings.records
    heard = timings["heard"][slots]
    # The others keep their clocks, or regular restarts would keep a dead series from ever expiring.
    timed = ~timings["silent"][slots] & (timings["timeout"][slots] < NEVER)
    timings["heard"][slots], timings["excused"][slots] = np.where(timed | (heard > now), now, heard), now
    state.preprocessor.nothing_due_before(-NEVER)


def _open_no_data(
    pipeline: Pipeline, slots: Records, timeout: Records, clock: int, now: int | None
) -> list[Event]:
    index, events = pipeline.state.index, []
    timings = index.timings.records
    for i in np.flatnonzero((clock - timings["heard"][slots] > timeout) & ~timings["silent"][slots]).tolist():
        slot = int(slots[i])
        heard, newest = int(timings["heard"][slot]), int(timings["newest"][slot])
        if (due := pipeline.no_data_due(slot, newest, heard, int(timeout[i]))) < clock:
            timings["silent"][slot] = True
            step = int(timings["step"][slot] * timings["regular"][slot])
            events.append(pipeline.open_no_data(slot, newest, heard, now or due, step))
    return events


def _end_anomalies(pipeline: Pipeline, slots: Records, patience: Records, clock: int) -> list[Event]:
    """The messages are on the series' own clock, and so the same as if its return had shown the pause."""
    index, events = pipeline.state.index, list[Event]()
    timings, phases = index.timings.records, index.tracks["phase"]
    (active,) = (phases[slots] != tracker.QUIET).nonzero()
    heard = np.maximum(timings["heard"][slots[active]], timings["excused"][slots[active]])
    overdue = clock - heard > patience[active]
    for i, since in zip(active[overdue].tolist(), heard[overdue].tolist(), strict=True):
        slot, waited = int(slots[i]), int(patience[i])
        if pipeline.pause_due(slot, since, waited) < clock:
            phases[slot], newest = tracker.QUIET, int(timings["newest"][slot])
            due = pipeline.pause_due(slot, newest, waited)
            events += pipeline.state.open_events.cut_short(
                index.identity[slot].series, newest, due if due < NEVER else newest + waited
            )
    return events

"""After a restore, the published events are the truth, and the engine's own open events give way."""

from collections.abc import Iterable

from msgspec.structs import replace

from streamdetect.detector import tracker
from streamdetect.detector.jit import Record
from streamdetect.detector.rows import NEVER
from streamdetect.engine.open_events import DIRECTIONS, to_surprise
from streamdetect.engine.preprocessing.extremes import compress
from streamdetect.engine.series_index import name_hash
from streamdetect.engine.state import State
from streamdetect.types.events import Event, Reason
from streamdetect.types.points import Source
from streamdetect.types.times import to_datetime, to_micros


def reconcile(published: Iterable[Event], state: State, reason: Reason, now: int) -> list[Event]:
    index, open_events = state.index, state.open_events
    replayed, open_events.latest = open_events.latest, {}
    for series, kind in replayed:
        if kind == "anomaly":
            index.tracks["phase"][index.slot_of[series]] = tracker.QUIET
    index.timings.records["silent"] = False
    closings = []
    by_id = {event.id: event for event in replayed.values()}
    for event in published:
        if own := by_id.get(event.id):  # Its series may have been renamed since.
            event = replace(event, series=own.series, labels=own.labels)
        source = Source(event.name, tuple(sorted(event.labels.items())))
        slot, was_replayed = index.slot_of.get(event.series), (event.series, "anomaly") in replayed
        if event.kind == "no_data" and _minds_no_data(state, source):
            slot = index.add_series(source)
            timing = index.timings.records[slot]
            timing["silent"], timing["heard"] = True, min(to_micros(event.start), now)
        elif event.kind == "anomaly" and slot is not None and (was_replayed or index.tracks["warm"][slot]):
            _resume(
                index.tracks[slot], event, int(index.timings.records["skew"][slot]), keep_peak=was_replayed
            )
        else:
            closings.append(event.closed(reason, to_datetime(now)))
            continue
        open_events.record(event)
    return closings


def _minds_no_data(state: State, source: Source) -> bool:
    timeout = state.rulebook.policies["no_data"][state.rulebook.find(source)]
    return bool(state.index.wanted(source) and timeout != NEVER and not state.processes.drops_from(source))


def _resume(track: Record, event: Event, skew: int, keep_peak: bool) -> None:
    track["phase"], track["critical"] = tracker.OPEN, event.severity == "critical"
    if keep_peak:
        if not track["peak"]["blame"]["shares"].any():
            note_blame(track["peak"], event)
        return
    track["start"], track["end"] = to_micros(event.start) + skew, to_micros(event.time) + skew
    track["calm"], track["adopted"] = 0, False
    peak = track["peak"]
    peak["surprise"] = to_surprise(event.score)
    for name in ("value", "expected", "lower", "upper"):
        peak[name] = compress(getattr(event, name))
    peak["side"] = next(side for side, name in DIRECTIONS.items() if name == event.direction)
    peak["time_left"] = 0.0  # Else an earlier event's would turn this one into a limit ahead.
    peak["why"]["causes"] = 0
    note_blame(peak, event)


def note_blame(peak: Record, event: Event) -> None:
    """Make a peak blame the channels that a message names."""
    hashes, shares = peak["blame"]["name_hashes"], peak["blame"]["shares"]
    hashes[:], shares[:] = 0, 0.0
    for place, blamed in enumerate((event.channels or [])[: hashes.size]):
        hashes[place], shares[place] = name_hash(blamed.name), blamed.share

"""Gives a stored series the id that `input.drop_labels` now gives its points."""

from msgspec.structs import replace

from streamdetect.detector.jit import Record
from streamdetect.engine.preprocessing.timing import BRIEF
from streamdetect.engine.processes import Processes
from streamdetect.engine.state import State
from streamdetect.types.points import Labels, Source


def claim(state: State, source: Source, timing: Record) -> tuple[Labels | None, int | None]:
    """The labels for a series that comes with all of its own, and the slot of the one that it displaces.

    The labels are None if the series that has them is worth more.
    """
    labels, is_same = state.processes.place(source, int(timing["newest"]), int(timing["step"]))
    rival = state.index.slot_of.get(Source(source.name, labels).series)
    if rival is None:
        return labels, None
    other = state.index.timings.records[rival]
    later = max(other, timing, key=lambda each: each["newest"])
    # Of two runs, the later one knows the present, if it knows enough.
    wins = later is timing if not is_same and later["points"] >= BRIEF else timing["points"] > other["points"]
    return (labels, rival) if wins else (None, None)


def rename_all(state: State, stored: Processes) -> list[int]:
    """`stored` has the families as they were saved. Returns the slots whose series have been renamed."""
    index, timings = state.index, state.index.timings.records
    before = {slot: source.series for slot, source in index.identity.items()}
    events, state.open_events.latest = state.open_events.latest, {}
    slot_of = index.slot_of.copy()
    for slot, source in list(index.identity.items()):
        if (labels := stored.all_labels(source)) != source.labels:
            index.rename(slot, labels)
    moving = [slot for slot, source in index.identity.items() if state.processes.drops_from(source)]
    for slot in sorted(moving, key=lambda slot: -timings["newest"][slot]):
        claimed, displaced = claim(state, index.identity[slot], timings[slot])
        if claimed is None or displaced is not None:
            state.remove(slot if displaced is None else displaced)
        if claimed is not None:
            index.rename(slot, claimed)
    for event in events.values():  # An open event goes on, with its id.
        if owner := index.identity.get(slot_of[event.series]):
            state.open_events.record(replace(event, series=owner.series, labels=dict(owner.labels)))
    return [slot for slot, source in index.identity.items() if source.series != before[slot]]

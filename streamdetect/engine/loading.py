"""Fills an empty engine from a snapshot, keeping all that is valid under the engine's config."""

from collections.abc import Iterable, Sequence

import numpy as np

from streamdetect.config.detector import DetectorConfig
from streamdetect.config.rules import Rule
from streamdetect.detector.tracker import TRACK
from streamdetect.engine.preprocessing import timing
from streamdetect.engine.preprocessing.admission import SKIPS
from streamdetect.engine.preprocessing.buckets import BUCKET
from streamdetect.engine.preprocessing.counters import LANE
from streamdetect.engine.snapshot import Group, Header, unseal
from streamdetect.engine.state import State
from streamdetect.types.errors import DamagedStateError


def load(state: State, parts: Iterable[bytes]) -> bool:
    """Returns whether the snapshot was taken under another config."""
    parts, roster = iter(parts), state.roster
    header = unseal(next(parts, b""), Header)
    detector = DetectorConfig.model_validate_json(header.detector)
    rules = [*map(Rule.model_validate_json, header.rules), Rule()]
    ranks: dict[int, int] = {}
    count = 0
    for part in parts:
        group = unseal(part, Group)
        slots = _load_group(state, group, detector, rules)
        ranks.update(zip(slots, group.ranks or range(count, count + len(slots)), strict=True))
        count += len(slots)
    if header.series not in (None, count):
        raise DamagedStateError(f"the snapshot has {count} of its {header.series} series")
    roster.identity = {slot: roster.identity[slot] for slot in sorted(roster.identity, key=ranks.__getitem__)}
    timing.renew_timeouts(roster.timings.records, state.rulebook.policies)
    return (detector.model_dump(), rules[:-1]) != (state.config.detector.model_dump(), [*state.config.rules])


def _load_group(state: State, group: Group, detector: DetectorConfig, rules: Sequence[Rule]) -> list[int]:
    """A series whose values now mean something else is left out. Returns the slots that they were given."""
    roster, old_timings = state.roster, np.frombuffer(group.timings, timing.TIMING)
    slots = [roster.add_series(source) for source in group.series]
    numbers = roster.timings.records["rule"][slots]
    roster.timings.records[slots], roster.tracks[slots] = old_timings, np.frombuffer(group.tracks, TRACK)
    roster.timings.records["rule"][slots] = numbers
    if group.skips:
        roster.skips[slots] = np.frombuffer(group.skips, SKIPS)

    lanes = [
        roster.add_lane(slot, each) for slot, own in zip(slots, group.channels, strict=True) for each in own
    ]
    fresh, kept = roster.lanes.records[lanes], np.frombuffer(group.lanes, LANE).copy()
    buckets = fresh["bucket"][kept["bucket"] >= 0]
    roster.buckets.records[buckets[buckets >= 0]] = np.frombuffer(group.buckets, BUCKET)[buckets >= 0]
    kept["series"], kept["bucket"] = fresh["series"], fresh["bucket"]
    roster.lanes.records[lanes] = kept
    state.panel.load(lanes, group.scorers, detector)
    for lane, marks in zip(lanes, group.trails, strict=False):
        state.trails.load(lane, marks)

    for slot, old, new in zip(slots, old_timings["rule"].tolist(), numbers.tolist(), strict=True):
        if _meaning(rules[old]) != _meaning(state.rulebook.rules[new]):
            state.remove(slot)
    for event in group.events:
        if event.series in roster.slot_of:
            state.ledger.record(event)
    return slots


def _meaning(rule: Rule) -> tuple[object, ...]:
    return rule.ignore, rule.type, rule.aggregate, rule.gaps_as_zero

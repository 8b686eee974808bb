"""Fills an empty engine from a snapshot, keeping all that is valid under the engine's config."""

from collections.abc import Iterable, Sequence

import numpy as np

from streamdetect.config.detector import DetectorConfig
from streamdetect.config.rules import Rule
from streamdetect.detector.packing import unpack
from streamdetect.detector.tracker import TRACK
from streamdetect.engine.open_events import KINDS
from streamdetect.engine.preprocessing import timing
from streamdetect.engine.preprocessing.admission import SKIPS
from streamdetect.engine.preprocessing.buckets import BUCKET
from streamdetect.engine.preprocessing.counters import CHANNEL
from streamdetect.engine.processes import Processes
from streamdetect.engine.renaming import rename_all
from streamdetect.engine.rulebook import with_hits
from streamdetect.engine.snapshot import Extras, Group, unseal
from streamdetect.engine.state import State
from streamdetect.types.errors import DamagedStateError


def load(state: State, parts: Iterable[bytes]) -> tuple[bool, bool]:
    """Returns whether the snapshot was taken under another config, and whether in an older format."""
    index, (migrated, header, groups) = state.index, unseal(parts)
    detector = DetectorConfig.model_validate_json(header.detector)
    rules = [*map(Rule.model_validate_json, header.rules), Rule()]
    numbered = with_hits(rules)
    ranks: dict[int, int] = {}
    count, extras, pupils = 0, list[Extras](), list[bytes]()
    for group in groups:
        if group.extras:
            extras.append(group.extras)
        elif group.pupils:
            pupils.append(group.pupils)
        else:
            slots = _load_group(state, group, detector, numbered)
            ranks.update(zip(slots, group.ranks, strict=True))
            count += len(slots)
    if header.series != count:
        raise DamagedStateError(f"the snapshot has {count} of its {header.series} series")
    if header.extras != len(extras):
        raise DamagedStateError("a part of the snapshot is missing")
    if header.has_pupils:
        state.pupils = State(state.config)
        load(state.pupils, pupils)
    state.tidied, state.feedback = header.tidied, header.feedback or state.feedback
    state.open_events.opened = header.opened
    for silence, by_arrival in header.silences:
        state.windows.add(silence, by_arrival)
    stored = state.processes if header.drop_labels == state.config.input.drop_labels else Processes(())
    for each in extras:
        _load_extras(state, each, stored, _sums(rules) == _sums(state.config.rules))
    index.identity = {slot: index.identity[slot] for slot in sorted(index.identity, key=ranks.__getitem__)}
    renamed = [] if stored is state.processes else rename_all(state, stored)
    for slot in renamed:
        old = state.rulebook.rules[index.timings.records["rule"][slot]]
        index.timings.records["rule"][slot] = state.rulebook.assign(index.identity[slot])
        _check_meaning(state, slot, old)
    timing.renew_timeouts(index.timings.records, state.rulebook.policies)
    state.preprocessor.resume(header.clock)
    # A release may shape its trees differently by default, which is no change of the user's.
    ignored = {"forest": {"n_trees", "max_depth", "sample_frac"}} if migrated else None
    changed = detector.model_dump(exclude=ignored) != state.config.detector.model_dump(exclude=ignored)
    old_rules, new_rules = ([rule.model_dump() for rule in each] for each in (rules[:-1], state.config.rules))
    return changed or bool(renamed) or old_rules != new_rules, migrated


def load_series(state: State, group: Group, detector: str, rule: str) -> int | None:
    """Add a group of one series, which was saved under these settings. Returns its slot, if it is kept."""
    number = int(unpack(group.timings, timing.TIMING)["rule"][0])
    rules = [Rule.model_validate_json(rule)] * (number + 1)
    (slot,) = _load_group(state, group, DetectorConfig.model_validate_json(detector), rules)
    timing.renew_timeouts(state.index.timings.records[slot : slot + 1], state.rulebook.policies)
    return slot if slot in state.index.identity else None


def _load_extras(state: State, extras: Extras, processes: Processes, same_sums: bool) -> None:
    processes.families.update(extras.families)
    state.index.expected.update(dict.fromkeys(extras.expected, True))
    for series, lesson, waiting in extras.lessons:
        state.lessons[series] = lesson
        if waiting is not None:
            state.waiting[series] = waiting
            state.note_waiting(series)
    if extras.sums and same_sums:
        state.sums.load(extras.sums)


def _load_group(state: State, group: Group, detector: DetectorConfig, rules: Sequence[Rule]) -> list[int]:
    """A series whose values now mean something else is left out. Returns the slots that they were given."""
    index, old_timings = state.index, unpack(group.timings, timing.TIMING)
    slots = [index.add_series(source) for source in group.series]
    numbers = index.timings.records["rule"][slots]
    index.timings.records[slots], index.tracks[slots] = old_timings, unpack(group.tracks, TRACK)
    index.timings.records["rule"][slots] = numbers
    first_points = old_timings["newest"] - np.maximum(old_timings["points"] - 1, 0) * old_timings["step"]
    index.timings.records["born"][slots] = np.where(old_timings["born"], old_timings["born"], first_points)
    index.skips[slots] = unpack(group.skips, SKIPS)

    channels = [
        index.add_channel(slot, each) for slot, own in zip(slots, group.channels, strict=True) for each in own
    ]
    fresh, kept = index.channels.records[channels], unpack(group.channel_records, CHANNEL).copy()
    buckets = fresh["bucket"][kept["bucket"] >= 0]
    index.buckets.records[buckets[buckets >= 0]] = unpack(group.buckets, BUCKET)[buckets >= 0]
    for name in ("series", "bucket", "doubt", "limit", "ceiling"):
        kept[name] = fresh[name]
    index.channels.records[channels] = kept
    state.ensemble.load(channels, group.scorers, detector)
    state.recent.load(channels, group.recent, group.recent_counts)

    for event in group.events:
        state.open_events.record(event)
    for slot, old in zip(slots, old_timings["rule"].tolist(), strict=True):
        _check_meaning(state, slot, rules[old])
    return slots


def _check_meaning(state: State, slot: int, old: Rule) -> None:
    source, new = state.index.identity[slot], state.rulebook.rules[state.index.timings.records["rule"][slot]]
    if _meaning(old) != _meaning(new) or state.rulebook.membership.is_hidden(source):
        for kind in KINDS:
            state.open_events.latest.pop((source.series, kind), None)
        state.remove(slot)


def _sums(rules: Sequence[Rule]) -> list[object]:
    return [_meaning(rule) for rule in rules if rule.combines]


def _meaning(rule: Rule) -> tuple[object, ...]:
    aggregate = rule.aggregate and rule.aggregate.model_copy(update={"members": True})
    return rule.ignore, rule.type, aggregate, rule.gaps_as_zero, rule.combines and rule.match

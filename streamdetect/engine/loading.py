"""Fills an empty engine from a snapshot, keeping all that is valid under the engine's config."""

from collections.abc import Iterable, Sequence

from streamdetect.config.detector import DetectorConfig
from streamdetect.config.rules import Rule
from streamdetect.detector.packing import unpack
from streamdetect.detector.tracker import TRACK
from streamdetect.engine.preprocessing import timing
from streamdetect.engine.preprocessing.admission import SKIPS
from streamdetect.engine.preprocessing.buckets import BUCKET
from streamdetect.engine.preprocessing.counters import CHANNEL
from streamdetect.engine.rulebook import with_hits
from streamdetect.engine.snapshot import Group, unseal
from streamdetect.engine.state import State
from streamdetect.types.errors import DamagedStateError


def load(state: State, parts: Iterable[bytes]) -> tuple[bool, bool]:
    """Returns whether the snapshot was taken under another config, and whether in an older format."""
    index, (migrated, header, groups) = state.index, unseal(parts)
    detector = DetectorConfig.model_validate_json(header.detector)
    rules = [*map(Rule.model_validate_json, header.rules), Rule()]
    ranks: dict[int, int] = {}
    count = 0
    for group in groups:
        slots = _load_group(state, group, detector, with_hits(rules))
        ranks.update(zip(slots, group.ranks, strict=True))
        count += len(slots)
    if header.series != count:
        raise DamagedStateError(f"the snapshot has {count} of its {header.series} series")
    index.identity = {slot: index.identity[slot] for slot in sorted(index.identity, key=ranks.__getitem__)}
    timing.renew_timeouts(index.timings.records, state.rulebook.policies)
    state.preprocessor.resume()
    # A release may shape its trees differently by default, which is no change of the user's.
    ignored = {"forest": {"n_trees", "max_depth", "sample_frac"}} if migrated else None
    changed = detector.model_dump(exclude=ignored) != state.config.detector.model_dump(exclude=ignored)
    return changed or rules[:-1] != [*state.config.rules], migrated


def _load_group(state: State, group: Group, detector: DetectorConfig, rules: Sequence[Rule]) -> list[int]:
    """A series whose values now mean something else is left out. Returns the slots that they were given."""
    index, old_timings = state.index, unpack(group.timings, timing.TIMING)
    slots = [index.add_series(source) for source in group.series]
    numbers = index.timings.records["rule"][slots]
    index.timings.records[slots], index.tracks[slots] = old_timings, unpack(group.tracks, TRACK)
    index.timings.records["rule"][slots] = numbers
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

    for slot, old, new in zip(slots, old_timings["rule"].tolist(), numbers.tolist(), strict=True):
        if _meaning(rules[old]) != _meaning(state.rulebook.rules[new]):
            state.remove(slot)
    for event in group.events:
        if event.series in index.slot_of:
            state.open_events.record(event)
    return slots


def _meaning(rule: Rule) -> tuple[object, ...]:
    return rule.ignore, rule.type, rule.aggregate, rule.gaps_as_zero

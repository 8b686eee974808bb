"""An engine's state as bytes.

A snapshot is a header and then groups of series, each a part of its own. A part is MAGIC, the format
number in two bytes, a CRC-32 in four, and a zstd frame of MessagePack. Arrays are stored as their raw
little-endian records, so a change to any record layout needs a new format number and a migration.
"""

import struct
from collections.abc import Iterable, Iterator
from typing import TypeVar
from zlib import crc32

import msgspec
import numpy as np
import zstandard

from streamdetect.domain.config import Config
from streamdetect.domain.config.detector import DetectorConfig
from streamdetect.domain.config.rules import Rule
from streamdetect.domain.errors import DamagedStateError, NewerStateError
from streamdetect.domain.events import Event
from streamdetect.domain.points import Source
from streamdetect.engine.ledger import KINDS, Ledger
from streamdetect.engine.panel import Panel
from streamdetect.engine.roster import Roster
from streamdetect.engine.rulebook import Rulebook
from streamdetect.kernels import timing
from streamdetect.kernels.buckets import BUCKET
from streamdetect.kernels.counters import LANE
from streamdetect.kernels.rows import NEWCOMER_POINTS
from streamdetect.kernels.tracker import TRACK

FORMAT = 1
MAGIC = b"SDST"
_PREFIX = struct.Struct("<4sH")
_CHECKSUM = struct.Struct("<I")
_MODELS_IN_A_PART = 15
_Part = TypeVar("_Part")


class Header(msgspec.Struct):
    groups: int
    detector: str  # JSON, as are the rules.
    rules: list[str]


class Group(msgspec.Struct):
    series: list[Source]
    channels: list[list[Source]]
    events: list[Event]
    timings: bytes
    tracks: bytes
    lanes: bytes
    buckets: bytes
    scorers: dict[str, dict[str, bytes]]


def describe(config: Config, groups: int = 0) -> Header:
    return Header(
        groups, config.detector.model_dump_json(), [rule.model_dump_json() for rule in config.rules]
    )


def save(config: Config, roster: Roster, ledger: Ledger, panel: Panel) -> list[bytes]:
    parts = []
    for slots in _grouped(roster):
        lanes = [lane for slot in slots for lane in roster.lanes_of[slot]]
        buckets = roster.lanes.records["bucket"][lanes]
        keys = [(roster.identity[slot].series, kind) for slot in slots for kind in KINDS]
        group = Group(
            series=[roster.identity[slot] for slot in slots],
            channels=[[roster.source_of[lane] for lane in roster.lanes_of[slot]] for slot in slots],
            events=[ledger.open[key] for key in keys if key in ledger.open],
            timings=roster.timings.records[slots].tobytes(),
            tracks=roster.tracks[slots].tobytes(),
            lanes=roster.lanes.records[lanes].tobytes(),
            buckets=roster.buckets.records[buckets[buckets >= 0]].tobytes(),
            scorers=panel.save(lanes),
        )
        parts.append(_seal(group))
    return [_seal(describe(config, len(parts))), *parts]


def load(parts: Iterable[bytes], rulebook: Rulebook, roster: Roster, ledger: Ledger, panel: Panel) -> Header:
    """Fill an empty engine's pieces. A series whose values now mean something else is left out."""
    parts = iter(parts)
    header = _unseal(next(parts, b""), Header)
    detector = DetectorConfig.model_validate_json(header.detector)
    old_rules = [*map(Rule.model_validate_json, header.rules), Rule()]
    count = 0
    for part in parts:
        group, count = _unseal(part, Group), count + 1
        timings, tracks = np.frombuffer(group.timings, timing.TIMING), np.frombuffer(group.tracks, TRACK)
        old_lanes, buckets = (
            iter(np.frombuffer(group.lanes, LANE)),
            iter(np.frombuffer(group.buckets, BUCKET)),
        )
        lanes, outdated = [], []
        for identity, channels, old, track in zip(group.series, group.channels, timings, tracks, strict=True):
            slot, number = roster.add_series(identity), rulebook.find(identity)
            roster.timings.records[slot], roster.tracks[slot] = old, track
            roster.timings.records[slot]["rule"] = number
            for source in channels:
                lane, record = roster.add_lane(slot, source), next(old_lanes).copy()
                bucket = roster.lanes.records[lane]["bucket"]
                if record["bucket"] >= 0:
                    contents = next(buckets)
                    if bucket >= 0:
                        roster.buckets.records[bucket] = contents
                record["series"], record["bucket"] = slot, bucket
                roster.lanes.records[lane] = record
                lanes.append(lane)
            if _meaning(old_rules[old["rule"]]) != _meaning(rulebook.rules[number]):
                outdated.append(slot)
        panel.load(lanes, group.scorers, detector)
        for slot in outdated:
            for lane in roster.lanes_of[slot]:
                panel.forget(lane)
            roster.remove(slot)
        for event in group.events:
            if event.series in roster.slot_of:
                ledger.record(event)
    if count != header.groups:
        raise DamagedStateError(f"the snapshot has {count} of its {header.groups} parts")
    timing.renew_timeouts(roster.timings.records, rulebook.policies)
    return header


def _meaning(rule: Rule) -> tuple[object, ...]:
    return rule.ignore, rule.type, rule.aggregate, rule.gaps_as_zero


def _grouped(roster: Roster) -> Iterator[list[int]]:
    slots: list[int] = []
    weight = 0.0
    points = roster.timings.records["points"].tolist()
    for slot, lanes in roster.lanes_of.items():
        slots.append(slot)
        weight += max(len(lanes), 1) * (1 if points[slot] > NEWCOMER_POINTS else 1 / 32)
        if weight >= _MODELS_IN_A_PART:
            yield slots
            slots, weight = [], 0.0
    if slots:
        yield slots


def _seal(content: Header | Group) -> bytes:
    prefix, body = _PREFIX.pack(MAGIC, FORMAT), zstandard.compress(msgspec.msgpack.encode(content), 1)
    return prefix + _CHECKSUM.pack(crc32(body, crc32(prefix))) + body


def _unseal(part: bytes, kind: type[_Part]) -> _Part:
    split = _PREFIX.size + _CHECKSUM.size
    prefix, checksum, body = part[: _PREFIX.size], part[_PREFIX.size : split], part[split:]
    # The checksum covers the format number, so that damage never passes for a newer release.
    if not prefix.startswith(MAGIC) or checksum != _CHECKSUM.pack(crc32(body, crc32(prefix))):
        raise DamagedStateError("a part of the snapshot fails its checksum")
    if (written := _PREFIX.unpack(prefix)[1]) > FORMAT:
        raise NewerStateError(
            f"the saved state has format {written}, and this release reads up to format {FORMAT}; "
            "run the newer release again, or use another kafka.group_id to start afresh"
        )
    try:
        return msgspec.msgpack.decode(zstandard.decompress(body), type=kind)
    except (msgspec.MsgspecError, zstandard.ZstdError) as error:
        raise DamagedStateError(f"a part of the snapshot cannot be read: {error}") from None

"""Moves series, with their models, from one engine to another."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from streamdetect.detector import tracker
from streamdetect.detector.packing import unpack
from streamdetect.engine import loading, no_data
from streamdetect.engine.membership import Membership
from streamdetect.engine.pipeline import Pipeline
from streamdetect.engine.preprocessing.timing import TIMING
from streamdetect.engine.renaming import claim
from streamdetect.engine.routing import homes
from streamdetect.engine.saving import Saver
from streamdetect.engine.snapshot import Group, Parcel, open_parcel, seal
from streamdetect.types.events import Event
from streamdetect.types.points import Labels


def hand_over(
    pipeline: Pipeline, is_mine: Callable[[str], bool], now: int
) -> tuple[list[Event], list[tuple[str, bytes]]]:
    state, home_of = pipeline.state, homes(pipeline.state.config)
    index = state.index
    leaving = {slot: home for slot, source in index.identity.items() if not is_mine(home := home_of(source))}
    if not leaving:
        return [], []
    slots = np.array(list(leaving))
    no_data.excuse(state, now, slots)
    index.tracks["phase"][slots] = tracker.QUIET
    saver, closings, parcels = Saver(state, whole=False), list[Event](), []
    detector = state.config.detector.model_dump_json()
    membership = Membership(state.config.rules)
    for slot, home in leaving.items():
        if membership.maker(index.identity[slot]) is not None:  # It may have had only some of its members.
            continue
        group = _relabelled(saver.group([slot], [0]), state.processes.all_labels(index.identity[slot]))
        rule = state.rulebook.rules[index.timings.records["rule"][slot]]
        parcels.append((home, seal(Parcel(detector, rule.model_dump_json(), group))))
    for slot in leaving:
        state.processes.forget(index.identity[slot])
        closings += pipeline.drop(slot, "repartitioned", now, now)
    return closings, parcels


def take_over(pipeline: Pipeline, part: bytes) -> list[Event]:
    state, parcel = pipeline.state, open_parcel(part)
    index, (source,), (timing,) = state.index, parcel.group.series, unpack(parcel.group.timings, TIMING)
    labels, displaced = claim(state, source, timing)
    if labels is None:
        return []
    closings, heard, silent, now = [], timing["heard"], timing["silent"], int(timing["excused"])
    if displaced is not None:
        rival = index.timings.records[displaced]
        if rival["points"] and rival["newest"] > timing["newest"]:
            heard, silent = max(heard, rival["heard"]), rival["silent"]
        closings = pipeline.drop(displaced, "repartitioned", now, now)
    membership = Membership(state.config.rules)
    for share in (share for channel in parcel.group.channels[0] for share in membership.shares(channel)):
        if (
            lacking := index.slot_of.get(share.result.series)
        ) is not None:  # It was learned without this one.
            closings += pipeline.drop(lacking, "repartitioned", now, now)
    known = len(index.identity)
    slot = loading.load_series(state, _relabelled(parcel.group, labels), parcel.detector, parcel.rule)
    if slot is not None:
        index.timings.records["heard"][slot], index.timings.records["silent"][slot] = heard, silent
        state.note_waiting(index.identity[slot].series)
        pipeline.note_added(known)
    return closings


def _relabelled(group: Group, labels: Labels) -> Group:
    """A group of one series, without its events."""
    channels = [replace(source, labels=labels) for source in group.channels[0]]
    return replace(group, series=[replace(group.series[0], labels=labels)], channels=[channels], events=[])

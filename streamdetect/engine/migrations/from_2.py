"""From format 2, the first release's, to format 3, whose detector is new and whose arrays carry layouts."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from streamdetect.config.detector import ForestConfig
from streamdetect.config.rules import Rule
from streamdetect.detector.jit import Records
from streamdetect.detector.packing import by_name, pack, pack_raw
from streamdetect.detector.tracker import OPEN, TRACK
from streamdetect.engine.migrations import layouts_2 as old
from streamdetect.engine.migrations.models_2 import Owner, convert_models, value_range
from streamdetect.engine.preprocessing.counters import CHANNEL
from streamdetect.engine.preprocessing.kinds import PROOF
from streamdetect.engine.preprocessing.pauses import SILENT_STEPS
from streamdetect.engine.preprocessing.timing import TIMING
from streamdetect.engine.recovery import note_blame
from streamdetect.types.events import Event
from streamdetect.types.points import Source
from streamdetect.types.times import span_micros


def header(part: dict[str, Any]) -> dict[str, Any]:
    return part


def group(part: dict[str, Any], header: dict[str, Any]) -> dict[str, Any]:
    scorers, forest = part["scorers"], part["scorers"]["forest"]
    timings, channels = np.frombuffer(part["timings"], old.TIMING), np.frombuffer(part["lanes"], old.CHANNEL)
    models, present = np.frombuffer(forest["models"], old.MODEL), np.frombuffer(forest["present"], bool)
    owners = _owners(timings, channels, present, part["channels"], header)
    # Without trees, the scorer grows them anew.
    scorers["forest"] = {
        "present": forest["present"],
        "models": pack(convert_models(models, owners, _forest(header))),
    }
    for name in scorers.keys() - {"forest"}:
        scorers[name]["channels"] = scorers[name].pop("lanes")
    return {
        **{key: part[key] for key in ("series", "channels", "events", "ranks")},
        "timings": pack(_timings(timings)),
        "tracks": pack(_tracks(np.frombuffer(part["tracks"], old.TRACK), part)),
        "skips": pack_raw(part["skips"], old.SKIPS),
        "channel_records": pack(_channels(channels, models, present)),
        "buckets": pack_raw(part["buckets"], old.BUCKET),
        "scorers": scorers,
        "recent": pack_raw(b"".join(part["trails"]), old.MARK),
        "recent_counts": [len(marks) // old.MARK.itemsize for marks in part["trails"]],
    }


def _forest(header: dict[str, Any]) -> ForestConfig:
    """The settings that the models will most likely run under: what was left at its default follows it."""
    settings = json.loads(header["detector"])["forest"]
    return ForestConfig(
        **{key: value for key, value in settings.items() if old.FOREST_SHAPE.get(key) != value}
    )


def _owners(
    timings: Records,
    channels: Records,
    present: Records,
    sources: Sequence[Sequence[Any]],
    header: dict[str, Any],
) -> list[Owner]:
    steps = np.maximum(timings["step"], 1)
    for number in set(timings["rule"].tolist()):
        rules = header["rules"]
        aggregate = Rule.model_validate_json(rules[number]).aggregate if number < len(rules) else None
        if aggregate and aggregate.interval:
            steps[timings["rule"] == number] = span_micros(aggregate.interval)
    series = np.repeat(np.arange(len(sources)), np.array([len(own) for own in sources], np.int64))[present]
    columns = series, channels["age"][present], steps[series], channels["signed"][present]
    return [Owner(*each) for each in zip(*(column.tolist() for column in columns), strict=True)]


def _timings(saved: Records) -> Records:
    """A pause that had come twice was a habit at any time of day, and stays one for as long as it recurs."""
    timings = by_name(saved, TIMING)
    habit = saved["pauses"][:, 1] * (saved["pauses"][:, 1] > SILENT_STEPS * saved["step"])
    timings["routine"], timings["routine_end"] = habit, saved["pause_ends"].max(axis=1)
    return timings


def _tracks(saved: Records, part: dict[str, Any]) -> Records:
    """Only an event's last message knew which channels were to blame."""
    tracks = by_name(saved, TRACK)
    tracks["critical"] &= saved["phase"] == OPEN  # Else it is left from an earlier event.
    tracks["peak"]["limit"] = np.nan
    if part["events"]:
        series = [source.series for source in msgspec.convert(part["series"], list[Source])]
        for event in msgspec.convert(part["events"], list[Event]):
            if event.kind == "anomaly":
                note_blame(tracks[series.index(event.series)]["peak"], event)
    return tracks


def _channels(saved: Records, models: Records, present: Records) -> Records:
    """A counter's rises were not counted. One that has lasted must not pass for a gauge that never rose."""
    channels = by_name(saved, CHANNEL)
    proven = np.isin(saved["kind"], old.RATES) & (saved["age"] >= PROOF) & (saved["falls"] < 0.2)
    channels["proven"], channels["rises"] = proven, np.maximum(saved["rises"], 3 * proven)
    lowest, highest = channels["lowest"], channels["highest"]
    lowest[present], highest[present] = value_range(models)
    lowest[:] = np.where(saved["signed"], np.minimum(lowest, -1e-300), np.maximum(lowest, 0.0))
    return channels

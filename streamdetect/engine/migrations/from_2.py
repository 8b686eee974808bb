"""From format 2, whose arrays were bare records, to format 3, in which each carries its layout."""

import json
from typing import Any

import numpy as np

from streamdetect.detector.jit import Records
from streamdetect.detector.model import MODEL
from streamdetect.detector.packing import by_name, pack, pack_raw
from streamdetect.detector.tracker import TRACK
from streamdetect.engine.migrations import layouts_2 as old
from streamdetect.engine.preprocessing.counters import CHANNEL
from streamdetect.engine.preprocessing.kinds import PROOF
from streamdetect.engine.preprocessing.pauses import SILENT_STEPS
from streamdetect.engine.preprocessing.timing import TIMING


def convert_models(models: Records) -> Records:
    """Records of `old.MODEL` as records of `MODEL`."""
    return by_name(models, MODEL)


def convert_tracks(tracks: Records) -> Records:
    """Records of `old.TRACK` as records of `TRACK`."""
    return by_name(tracks, TRACK)


def header(part: dict[str, Any]) -> dict[str, Any]:
    return part


def group(part: dict[str, Any], header: dict[str, Any]) -> dict[str, Any]:
    scorers = part["scorers"]
    scorers["forest"] = _forest(scorers["forest"], json.loads(header["detector"])["forest"])
    for name in scorers.keys() - {"forest"}:
        scorers[name]["channels"] = scorers[name].pop("lanes")
    return {
        **{key: part[key] for key in ("series", "channels", "events", "ranks")},
        "timings": pack(_timings(np.frombuffer(part["timings"], old.TIMING))),
        "tracks": pack(convert_tracks(np.frombuffer(part["tracks"], old.TRACK))),
        "skips": pack_raw(part["skips"], old.SKIPS),
        "channel_records": pack(_channels(np.frombuffer(part["lanes"], old.CHANNEL))),
        "buckets": pack_raw(part["buckets"], old.BUCKET),
        "scorers": scorers,
        "recent": pack_raw(b"".join(part["trails"]), old.MARK),
        "recent_counts": [len(marks) // old.MARK.itemsize for marks in part["trails"]],
    }


def _timings(saved: Records) -> Records:
    """A pause that had come twice was a habit at any time of day, and stays one for as long as it recurs."""
    timings = by_name(saved, TIMING)
    habit = saved["pauses"][:, 1] * (saved["pauses"][:, 1] > SILENT_STEPS * saved["step"])
    timings["routine"], timings["routine_end"] = habit, saved["pause_ends"].max(axis=1)
    return timings


def _channels(saved: Records) -> Records:
    """A counter's rises were not counted. One that has lasted must not pass for a gauge that never rose."""
    channels = by_name(saved, CHANNEL)
    proven = np.isin(saved["kind"], old.RATES) & (saved["age"] >= PROOF) & (saved["falls"] < 0.2)
    channels["proven"], channels["rises"] = proven, np.maximum(saved["rises"], 3 * proven)
    return channels


def _forest(saved: dict[str, bytes], settings: dict[str, Any]) -> dict[str, bytes]:
    return {
        "present": saved["present"],
        "models": pack(convert_models(np.frombuffer(saved["models"], old.MODEL))),
        "forests": pack_raw(saved["forests"], old.forest(settings["n_trees"], settings["max_depth"])),
    }

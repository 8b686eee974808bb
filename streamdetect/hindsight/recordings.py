"""Whole series, as the engine's scorers would see them: counters as rates, and with the rules applied."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from streamdetect.config import Config
from streamdetect.detector.jit import Records
from streamdetect.engine.preprocessing.preprocessor import Preprocessor
from streamdetect.engine.rulebook import Rulebook
from streamdetect.engine.series_index import SeriesIndex
from streamdetect.inputs.tables.files import read_files
from streamdetect.outputs.problems import ProblemLog
from streamdetect.outputs.progress import Progress
from streamdetect.types.errors import StreamdetectError
from streamdetect.types.points import Batch
from streamdetect.types.recorded import Channel, Recorded

_log = logging.getLogger(__name__)

_KEPT = np.dtype([("time", "i8"), ("value", "f8"), ("usual", "f8"), ("channel", "i4"), ("rate", "?")])


def record_files(paths: Sequence[str], config: Config, seen: dict[str, str] | None = None) -> list[Recorded]:
    with read_files(paths, config, ProblemLog().report, Progress().report) as files:
        return record(files, config, seen)


def record(
    streams: Iterable[Iterable[Batch]], config: Config, seen: dict[str, str] | None = None
) -> list[Recorded]:
    """Each stream has a clock of its own. `seen` gets each series, as admitted, ignored or over_limit."""
    rulebook = Rulebook(config.rules, config.detector.sensitivity)
    index = SeriesIndex(rulebook, config.series.max_per_partition)
    preprocessor, pieces = Preprocessor(config, rulebook, index), [np.zeros(0, _KEPT)]
    for batches in streams:
        for batch in batches:
            channels, unknown = index.look_up(batch)
            if unknown:
                index.enrol(batch, channels, unknown)
            rows = preprocessor.admit(batch, channels, None)[0]
            rows["time"] -= rows["skew"]
            pieces.append(rows[list(_KEPT.names or ())].astype(_KEPT))
        preprocessor.rewind()
    if seen is not None:
        seen |= {
            key: "over_limit" if index.wanted(each) else "ignored" for key, each in index.refused.items()
        }
        seen |= dict.fromkeys(index.slot_of, "admitted")
    if preprocessor.skipped:
        _log.info(
            "Skipped: %s", ", ".join(f"{count:,} {cause}" for cause, count in preprocessor.skipped.items())
        )
    rows = np.concatenate(pieces)
    if not rows.size:
        raise StreamdetectError("found no points to work on; check the input, and any rule with `ignore`")
    rows = rows[np.lexsort((rows["time"], rows["channel"]))]
    by_series = defaultdict(list)
    for own in np.split(rows, np.flatnonzero(np.diff(rows["channel"])) + 1):
        source = index.source_of[int(own["channel"][0])]
        by_series[source.series].append(_channel(source.channel, own))
    return [Recorded(series, by_series[series]) for series in sorted(by_series)]


def _channel(name: str, rows: Records) -> Channel:
    for end in np.flatnonzero(~np.isnan(rows["usual"]))[
        :1
    ]:  # A gauge that was taken for a counter until then.
        rows["value"][:end], rows["rate"][:end] = rows["usual"][end], False
    rows = rows[rows["rate"] == rows["rate"][-1]]  # Leaves out those from before a counter was recognised.
    return Channel(name, rows["time"].copy(), rows["value"].copy())

"""`evaluate`: detections against labelled intervals."""

import logging
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from streamdetect.cli.analyze import analyses
from streamdetect.config import Config
from streamdetect.engine.core import Engine, compile_kernels
from streamdetect.hindsight.evaluation import Evaluation, compare_all
from streamdetect.hindsight.recordings import record, record_files
from streamdetect.inputs.tables.files import read_files
from streamdetect.inputs.tables.files.intervals import read_intervals
from streamdetect.inputs.tables.files.paths import checked_inputs
from streamdetect.outputs import findings
from streamdetect.outputs.problems import ProblemLog
from streamdetect.outputs.progress import Progress
from streamdetect.tadgan.files import read_model
from streamdetect.types.errors import UsageError
from streamdetect.types.events import Event
from streamdetect.types.points import Batch
from streamdetect.types.recorded import Interval, Recorded
from streamdetect.types.times import to_micros

_log = logging.getLogger(__name__)

_BySeries = dict[str, list[Interval]]


def evaluate(
    paths: Sequence[str],
    config: Config,
    labels_path: str,
    method: str,
    model: Path | None,
    detected_path: str | None,
    format: str,
) -> None:
    paths = checked_inputs(paths)
    checked_inputs([labels_path, *filter(None, [detected_path])])
    labels = read_intervals(labels_path, config.files)
    found = read_intervals(detected_path, config.files) if detected_path else {}
    if live := method == "live":
        read_model(config)
        recorded, found = run_live(paths, config)
    else:
        recorded = record_files(paths, config)
    labels = _matched(labels, recorded, labels_path)
    if detected_path:
        found = _matched(found, recorded, detected_path)
    elif not live:
        found = {each.series: each.intervals for each in analyses(recorded, config, method, model)}
    results = compare_all(recorded, labels, found)
    pooled = sum(results.values(), Evaluation()).figures(live)
    sys.stdout.write(findings.figures(pooled, {n: each.figures(live) for n, each in results.items()}, format))


def run_live(paths: Sequence[str], config: Config) -> tuple[list[Recorded], _BySeries]:
    """The series, and their anomaly events: each from its alert to its last anomalous point."""
    engine, events = Engine(config), list[Event]()

    def stepped(batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            events.extend(engine.step(batch) + engine.sweep(in_order=True))
            yield batch
        events.extend(engine.finish())

    with read_files(paths, config, ProblemLog().report, Progress().report) as files:
        compile_kernels(config)
        recorded = record(map(stepped, files), config)
    last_point, found = {each.series: each.end for each in recorded}, defaultdict(list)
    ends = {event.id: to_micros(event.end) for event in events if event.end}
    for event in events:
        if (event.type, event.kind) == ("opened", "anomaly"):
            alert, last = to_micros(event.time), last_point[event.series]
            found[event.series].append(Interval(alert, max(alert, min(ends.get(event.id, last), last))))
    return recorded, found


def _matched(intervals: _BySeries, recorded: list[Recorded], path: str) -> _BySeries:
    """Intervals that name no series belong to the only one."""
    names = [each.series for each in recorded]
    if unnamed := intervals.pop("", None):
        if names[1:]:
            raise UsageError(
                f"{path} has intervals that name no series, and the data holds {len(names):,}; "
                f"write a name such as {names[0]!r} in the column `series` of each row"
            )
        intervals.setdefault(names[0], []).extend(unnamed)
    if intervals and not intervals.keys() & set(names):
        raise UsageError(
            f"{path} names none of the series in the data, such as {names[0]!r}; it has "
            f"{next(iter(intervals))!r}. Write those names in its column `series`"
        )
    if others := intervals.keys() - set(names):
        _log.warning(
            "Left out %d series of %r that are not in the data, such as %r", len(others), path, min(others)
        )
    return intervals

"""`analyze`: the anomalous intervals of whole series."""

import sys
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from streamdetect.config import Config
from streamdetect.hindsight import forest, tadgan
from streamdetect.hindsight.recordings import record_files
from streamdetect.hindsight.report import render
from streamdetect.hindsight.results import COLUMNS, Analysis, column, where_possible
from streamdetect.inputs.tables.files.paths import check_output, checked_inputs
from streamdetect.outputs import findings
from streamdetect.outputs.progress import Progress
from streamdetect.outputs.reports.file import check_report, save_report
from streamdetect.tadgan.files import load_model
from streamdetect.types.errors import StreamdetectError
from streamdetect.types.recorded import Recorded

_HEADING = ",".join(("series", "channel", "timestamp", *COLUMNS)).encode() + b"\n"


def analyze(
    paths: Sequence[str],
    config: Config,
    method: str,
    model: Path | None,
    format: str,
    scores: Path | None,
    report: Path | None,
) -> None:
    paths = checked_inputs(paths)
    if scores:
        check_output("--scores", scores, paths, _HEADING)
    if report:
        check_report(report, paths, scores)
    seen: dict[str, str] = {}
    recorded = record_files(paths, config, seen)
    results = analyses(recorded, config, method, model)
    found = [(each.series, interval) for each in results for interval in each.intervals]
    try:
        sys.stdout.write(findings.intervals(found, format))
    finally:  # A reader that has had enough, such as `head`, must not cost the files.
        if scores:
            _write_scores(results, scores)
        if report:
            save_report(render(results, recorded, seen, method, paths), report)
    print(f"Analysed {len(results):,} series. Intervals: {len(found):,}.", file=sys.stderr)


def analyses(recorded: Sequence[Recorded], config: Config, method: str, path: Path | None) -> list[Analysis]:
    model, progress, done = load_model(path) if path else None, Progress(), count()

    def analysis(each: Recorded) -> Analysis:
        progress.report(f"Analysing {len(recorded):,} series", next(done), len(recorded))
        if method == "forest":
            return forest.analyze(each, config.analyze)
        return tadgan.analyze(each, model or tadgan.fit([each], config.train), config.analyze)

    return where_possible(analysis, recorded)


def _write_scores(results: list[Analysis], path: Path) -> None:
    try:
        with path.open("wb") as file:
            file.write(_HEADING)
            for analysis in results:
                for trace in analysis.traces:
                    columns = [column(trace, name) for name in COLUMNS]
                    file.writelines(findings.steps(analysis.series, trace.channel, trace.time, columns))
    except OSError as error:
        raise StreamdetectError(f"cannot write {path}: {error.strerror}; choose another place") from None

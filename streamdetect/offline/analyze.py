"""`analyze`: the anomalous intervals of whole series."""

import logging
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from streamdetect.adapters.files.paths import check_output, checked_inputs
from streamdetect.adapters.models import load_model
from streamdetect.domain.config import Config
from streamdetect.domain.errors import StreamdetectError
from streamdetect.domain.recorded import Recorded
from streamdetect.hindsight import forest, tadgan
from streamdetect.hindsight.results import COLUMNS, Analysis, column
from streamdetect.offline.recordings import record_files
from streamdetect.views import findings
from streamdetect.views.progress import Progress
from streamdetect.views.terminal import printable

_log = logging.getLogger(__name__)

_HEADING = ",".join(("series", "channel", "timestamp", *COLUMNS)).encode() + b"\n"


def analyze(
    paths: Sequence[str], config: Config, method: str, model: Path | None, format: str, scores: Path | None
) -> None:
    paths = checked_inputs(paths)
    if scores:
        check_output("--scores", scores, paths, _HEADING)
    results = list(analyses(record_files(paths, config), config, method, model))
    found = [(each.series, interval) for each in results for interval in each.intervals]
    sys.stdout.write(findings.intervals(found, format))
    if scores:
        _write_scores(results, scores)
    print(f"Analysed {len(results):,} series. Intervals: {len(found):,}.", file=sys.stderr)


def analyses(
    recorded: Sequence[Recorded], config: Config, method: str, path: Path | None
) -> Iterator[Analysis]:
    """A series that is too short is passed over with a warning, unless all are."""
    model, progress, short = load_model(path) if path else None, Progress(), 0
    for done, each in enumerate(recorded):
        progress.report(f"Analysing {len(recorded):,} series", done, len(recorded))
        try:
            if method == "forest":
                yield forest.analyze(each, config.analyze)
            else:
                yield tadgan.analyze(each, model or tadgan.fit([each], config.train), config.analyze)
        except tadgan.TooShortError as error:
            if (short := short + 1) == len(recorded):
                raise
            _log.warning("Passed over %s", printable(f"{each.series}: {error}"))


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

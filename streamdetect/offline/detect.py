"""`detect`: files through the daemon's engine."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from streamdetect.adapters.files import read_files
from streamdetect.adapters.files.paths import check_output, checked_inputs
from streamdetect.domain.config import Config
from streamdetect.domain.errors import StreamdetectError
from streamdetect.domain.events import Event
from streamdetect.domain.points import Batch
from streamdetect.engine.core import Engine, compile_kernels
from streamdetect.engine.rulebook import Rulebook
from streamdetect.views import scores
from streamdetect.views.problems import ProblemLog
from streamdetect.views.progress import Progress
from streamdetect.views.terminal import EventPrinter, printable


def detect(paths: Sequence[str], config: Config, format: str, scores_path: Path | None) -> None:
    paths = checked_inputs(paths)
    if scores_path:
        check_output("--scores", scores_path, paths, scores.HEADING)
    problems, printer, opened = ProblemLog(), EventPrinter(format, sys.stdout), Counter[str]()

    def publish(events: list[Event]) -> None:
        printer.write(events)
        opened.update(event.kind for event in events if event.type == "opened")

    engine, rulebook = Engine(config), Rulebook(config.rules, config.detector.sensitivity)
    idle_rules = set(range(len(config.rules)))
    with read_files(paths, config, problems.report, Progress().report) as files:
        compile_kernels(config)
        with _stepper(engine, scores_path) as step:
            for batches in files:
                for batch in batches:
                    if idle_rules:
                        idle_rules -= {
                            rulebook.find(batch.sources[i]) for i in np.unique(batch.index).tolist()
                        }
                    publish(sorted(step(batch) + engine.sweep(), key=lambda event: event.time))
                publish(engine.finish())
    print(_summary(engine, opened, problems.counts), file=sys.stderr)
    if idle_rules:
        rules = ", ".join(f"rules[{number}]" for number in sorted(idle_rules))
        print(f"No series got {rules}. The first match wins, and letter case counts.", file=sys.stderr)


@contextmanager
def _stepper(engine: Engine, scores_path: Path | None) -> Iterator[Callable[[Batch], list[Event]]]:
    """The engine's step, which also writes the scores if they are wanted."""
    if not scores_path:
        yield engine.step
        return

    def step(batch: Batch) -> list[Event]:
        events, seen = engine.score(batch)
        file.writelines(scores.csv_rows(seen))
        file.flush()
        return events

    try:
        with scores_path.open("wb") as file:
            file.write(scores.HEADING)
            yield step
    except BrokenPipeError:
        raise
    except OSError as error:
        raise StreamdetectError(
            f"cannot write {scores_path}: {error.strerror}; choose another place"
        ) from None


def _summary(engine: Engine, opened: Counter[str], unreadable: Counter[str]) -> str:
    lines = [
        f"Scored {engine.points:,} points in {engine.series_seen:,} series. Events: {_tally(opened)}"
        + (f"; {len(engine.open_events()):,} still open." if engine.open_events() else ".")
    ]
    if skipped := unreadable + engine.skipped:
        lines.append(f"Skipped: {_tally(skipped)}.")
    if short := engine.unwarmed():
        names = ", ".join(map(printable, short[:3])) + ", …" * (len(short) > 3)
        lines.append(
            f"{len(short):,} series had too few points to get past warm-up, so could not alert: {names}"
        )
    return "\n".join(lines)


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items())) or "none"

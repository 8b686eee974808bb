"""`detect`: files or a server's history through the daemon's engine."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import fields
from itertools import compress
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from streamdetect.cli.origin import Origin
from streamdetect.config import Config
from streamdetect.detector.cores import all_cores
from streamdetect.engine.core import Engine, compile_kernels
from streamdetect.engine.rulebook import Rulebook
from streamdetect.incidents import collector
from streamdetect.incidents.local import LocalStage
from streamdetect.inputs.tables.files.paths import check_output
from streamdetect.outputs import scores
from streamdetect.outputs.problems import ProblemLog
from streamdetect.outputs.terminal import EventPrinter, printable
from streamdetect.types.answers import Answer
from streamdetect.types.errors import StreamdetectError
from streamdetect.types.events import Event
from streamdetect.types.points import Batch, Scores

if TYPE_CHECKING:
    from streamdetect.outputs.reports.detect import DetectReport


def detect(
    origin: Origin,
    config: Config,
    format: str,
    scores_path: Path | None,
    report_path: Path | None,
    incidents: bool = False,
    answers: Sequence[Answer] = (),
) -> None:
    if scores_path:
        check_output("--scores", scores_path, origin.paths, scores.HEADING)
    problems, printer, opened = ProblemLog(), EventPrinter(format, sys.stdout, incidents), Counter[str]()
    engine, rulebook = Engine(config), Rulebook(config.rules, config.detector.sensitivity)
    idle_rules, expired_young = set(range(len(config.rules))), set[str]()
    engine.schedule(answers)
    pages = 0

    def publish(events: list[Event]) -> None:
        nonlocal pages
        events, found = sorted(events, key=attrgetter("time")), stage.take_incidents()
        pages += sum(incident.type == "opened" for incident in found)
        opened.update(event.kind for event in events if event.type == "opened")
        if report:
            report.write([*events, *found])
        try:
            printer.write([*events, *found])
        except BrokenPipeError:
            if not (report or scores_path):  # A reader that has had enough, such as `head`, costs no file.
                raise

    def sweep_file() -> list[Event]:
        young, events = engine.unwarmed(), engine.sweep(in_order=True)
        if len(left := engine.unwarmed()) < len(young):
            expired_young.update(set(young).difference(left))
        return events

    with (
        _reporting(report_path, scores_path, origin, engine, problems) as report,
        origin.open(config, problems) as parts,
        all_cores(),
    ):
        compile_kernels(config, collector.compile_kernels)
        # Files that are read one after another may cover the same time, and so share their incidents.
        stage = LocalStage(
            engine, hold=bool(incidents or report) and len(parts) > 1 and not origin.is_endless
        )
        with _stepper(engine, scores_path, report) as step:
            for part in parts:
                # A stream's batches are tiny, and it may see new names for ever.
                sweep = engine.sweep if origin.is_endless and part is parts[-1] else sweep_file
                for batch in part.batches():
                    if idle_rules:
                        for i in np.unique(batch.index).tolist():
                            idle_rules -= rulebook.all_used_by(batch.sources[i])
                    publish(stage.follow(step(batch) + sweep()))
                clock, ended = engine.clock, engine.finish()
                publish(stage.follow(ended) if stage.hold and part is not parts[-1] else stage.finish(ended))
                if report:
                    report.end_input(clock)
    print(_summary(engine, opened, problems.counts, expired_young), file=sys.stderr)
    if incidents:
        still = len(stage.correlator.open_incidents())
        print(f"Incidents: {pages:,}" + (f"; {still:,} still open." if still else "."), file=sys.stderr)
    if idle_rules:
        rules = ", ".join(f"rule {number + 1}" for number in sorted(idle_rules))
        print(f"No series got {rules}. The first match wins, and letter case counts.", file=sys.stderr)


@contextmanager
def _reporting(
    path: Path | None, scores_path: Path | None, origin: Origin, engine: Engine, problems: ProblemLog
) -> Iterator["DetectReport | None"]:
    if not path:
        yield None
        return
    from streamdetect.outputs.reports.detect import DetectReport
    from streamdetect.outputs.reports.file import check_report, save_report

    check_report(path, origin.paths, scores_path)
    with closing(DetectReport(origin.names)) as report:
        try:
            yield report
        except KeyboardInterrupt:
            if origin.is_endless:  # A stream may have no other end.
                save_report(report.render(engine, problems.counts, interrupted=True), path)
            raise
        save_report(report.render(engine, problems.counts, interrupted=False), path)


@contextmanager
def _stepper(
    engine: Engine, scores_path: Path | None, report: "DetectReport | None"
) -> Iterator[Callable[[Batch], list[Event]]]:
    """The engine's step, which also passes the scores on if they are wanted."""

    def step(batch: Batch) -> list[Event]:
        events, seen = engine.score(batch, every_channel=report is not None)
        if report:
            report.keep(seen)
        if scores_path:
            file.writelines(scores.csv_rows(_leading(seen)))
            file.flush()
        return events

    if not scores_path:
        yield step if report else engine.step
        return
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


def _leading(seen: Scores) -> Scores:
    """One row a point."""
    if seen.lead.all():
        return seen
    columns = (getattr(seen, column.name) for column in fields(seen))
    kept: list[Any] = [list(compress(c, seen.lead)) if isinstance(c, list) else c[seen.lead] for c in columns]
    return Scores(*kept)


def _summary(engine: Engine, opened: Counter[str], unreadable: Counter[str], expired_young: set[str]) -> str:
    lines = [
        f"Scored {engine.points:,} points in {engine.series_seen:,} series. Events: {_tally(opened)}"
        + (f"; {len(engine.open_events()):,} still open." if engine.open_events() else ".")
    ]
    if skipped := unreadable + engine.skipped:
        lines.append(f"Skipped: {_tally(skipped)}.")
    if short := list(dict.fromkeys([*engine.unwarmed(), *sorted(expired_young)])):
        names = ", ".join(map(printable, short[:3])) + ", …" * (len(short) > 3)
        lines.append(
            f"{len(short):,} series had too few points to get past warm-up, so could not alert: {names}"
        )
    return "\n".join(lines)


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items())) or "none"

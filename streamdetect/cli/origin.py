"""Checks and opens what `detect` and `replay` read: files, or a Prometheus server."""

import re
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import chain
from typing import NamedTuple
from urllib.parse import urlsplit

from pydantic import TypeAdapter

from streamdetect.config import Config
from streamdetect.config.base import Duration
from streamdetect.config.security import check_address
from streamdetect.inputs.prometheus.client import Client
from streamdetect.inputs.prometheus.history import History, now
from streamdetect.inputs.prometheus.query import Query
from streamdetect.inputs.tables.files import STANDARD_INPUT, read_files
from streamdetect.inputs.tables.files.paths import checked_inputs
from streamdetect.outputs.problems import ProblemLog
from streamdetect.outputs.progress import Progress
from streamdetect.types.errors import StreamdetectError, UsageError
from streamdetect.types.points import Batch
from streamdetect.types.times import SECOND, span_micros, to_micros

_SERVER_OPTIONS = ("query", "since", "until", "step", "follow")


class Part(NamedTuple):
    """Points on one clock: a file, files that overlap, standard input or a server."""

    recorded: Iterator[Batch]
    followed: Iterator[Batch] = iter(())  # What a server gets after the command has started.

    def batches(self) -> Iterator[Batch]:
        return chain(self.recorded, self.followed)


class Origin:
    def __init__(self, arguments: Namespace) -> None:
        self._arguments = arguments
        if arguments.prometheus is None:
            if given := [name for name in _SERVER_OPTIONS if getattr(arguments, name)]:
                raise UsageError(f"--{given[0]} needs a server; add --prometheus URL")
            if not arguments.files:
                raise UsageError("nothing to read; name a FILE, or give --prometheus URL --query PROMQL")
        elif arguments.files:
            raise UsageError("both files and --prometheus are given; keep one, and put a query in quotes")
        elif not arguments.query:
            raise UsageError("--prometheus needs a query, such as --query node_load1")
        elif arguments.follow and arguments.until:
            raise UsageError("--follow has no end; leave out --until")
        self.paths = checked_inputs(arguments.files)
        self._url = "" if self.paths else _address(arguments.prometheus)
        self.names = self.paths or [urlsplit(self._url).netloc]
        self.is_endless: bool = arguments.follow or STANDARD_INPUT in self.paths  # Its last part is.

    @contextmanager
    def open(self, config: Config, problems: ProblemLog) -> Iterator[list[Part]]:
        if self.paths:
            with read_files(self.paths, config, problems.report, Progress().report) as files:
                yield [Part(batches) for batches in files]
            return
        arguments, present = self._arguments, now()
        start = _moment("--since", arguments.since or "14d", present) - SECOND  # A sample right on it counts.
        end = _moment("--until", arguments.until or "0s", present)
        if start >= min(end, present):
            raise UsageError("the period is empty; --since must be before now, and before --until")
        queries = [Query(text, _step(arguments.step)) for text in arguments.query]
        history = History(Client(self._url, config.input.prometheus), queries, start, end)
        past = history.past(Progress().report)
        if (first := next(past, None)) is None and not arguments.follow:  # A bad query shows here too.
            raise StreamdetectError(f"found no point on {self._url}; check --query and --since")
        yield [
            Part(chain([first] if first else [], past), history.present() if arguments.follow else iter(()))
        ]


def _address(written: str) -> str:
    """Also as it is copied from the server's own page."""
    url = written.partition("?")[0] if "@" not in written else written
    try:
        url = check_address(url if "://" in url else f"http://{url}")
    except ValueError as error:
        raise UsageError(f"--prometheus: {error}".replace("set user", "set input.prometheus.user")) from None
    return re.sub(r"(?<!/)/(api/v1(/query(_range)?)?|graph|query|vmui)$", "", url)


def _span(written: str) -> int | None:
    in_days = re.sub(r"(\d{1,5})([wy])", lambda n: f"{int(n[1]) * (7 if n[2] == 'w' else 365)}d", written)
    with suppress(ValueError):
        return span_micros(TypeAdapter(Duration).validate_python(in_days))
    return None


def _step(written: str | None) -> int | None:
    if written is None:
        return None
    if not (step := _span(written + "s" * written.isdecimal())) or step % SECOND:
        raise UsageError(f"--step {written!r} is not a duration of whole seconds; write it as 30s or 5m")
    return step


def _moment(option: str, written: str, present: int) -> int:
    try:
        ago = _span(written)
        moment = to_micros(datetime.fromisoformat(written)) if ago is None else present - ago
    except ValueError:
        raise UsageError(
            f"{option} {written!r} is no duration or time; write it as 14d, 2026-03-01 or 2026-03-01T12:00Z"
        ) from None
    return max(0, moment - moment % SECOND)

"""The tiles and notices at the top of the page."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import groupby

from streamdetect.engine.wording import span
from streamdetect.outputs.metrics import Metrics, total
from streamdetect.outputs.page.shapes import Tile, counted
from streamdetect.outputs.status import Status
from streamdetect.types.times import SECOND

_LATE_SECONDS = 30
_RATE_SECONDS = 10


class Health:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._readings: deque[tuple[float, int]] = deque(maxlen=_RATE_SECONDS)

    def tiles(self, status: Status, opened: int, critical: int) -> list[Tile]:
        return [
            _incidents(status),
            _open("Open events", opened, critical, status, len(status.partitions) == status.of_partitions),
            _series(status),
            self._points(),
            _lag(status),
            _partitions(status),
        ]

    def notices(self, status: Status) -> Iterator[str]:
        if not status.alive:
            yield "The daemon's loop has not turned for five minutes. Look at its log, and restart it."
        elif status.phase == "waiting for Kafka":
            yield "Kafka cannot be reached, so nothing is being scored. The daemon's log has the cause."
        elif status.inputs is not None and not status.inputs:
            yield "The input topic does not exist yet. Create it, or check input.topic."
        if status.answers_problem:
            yield f"Feedback and silences cannot be read: {status.answers_problem}"
        if status.blocked:
            yield f"An open transaction holds up {', '.join(status.blocked)}, and all no_data."
        if rejected := total(self._metrics.rejected):
            yield (
                f"{counted(rejected, 'message')} could not be read, and went to the dead-letter topic. "
                "`streamdetect check` shows how the newest decode."
            )
        if lost := total(self._metrics.lost):
            yield f"Retention deleted {counted(lost, 'message')} before they were read."

    def _points(self) -> Tile:
        now, points, skipped = time.monotonic(), total(self._metrics.points), total(self._metrics.skipped)
        readings = [each for each in self._readings.copy() if now - each[0] < 2 * _RATE_SECONDS]
        if not readings or now - readings[-1][0] > 1:
            self._readings.append((now, points))
        details = [f"{skipped:,} skipped"] * bool(skipped)
        if readings and now - readings[0][0] > 1:
            rate = (points - readings[0][1]) / (now - readings[0][0])
            details.insert(0, f"{rate:,.{int(0 < rate < 10)}f} a second")
        return Tile("Points scored", f"{points:,}", ", ".join(details) or "since the start")


def _incidents(status: Status) -> Tile:
    if status.ready and not status.runs_incidents:
        return Tile("Open incidents", "elsewhere", "on the instance with partition 0")
    critical = sum(each.severity == "critical" for each in status.open_incidents)
    return _open("Open incidents", len(status.open_incidents), critical, status, True)


def _open(label: str, opened: int, critical: int, status: Status, is_all: bool) -> Tile:
    """None is good news only as far as something is being watched."""
    if opened:
        counts = {"critical": critical, "warning": opened - critical}
        severities = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
        return Tile(label, f"{opened:,}", severities, "critical" if critical else "warning")
    if not status.ready:
        return Tile(label, "unknown", "not known yet")
    if not status.series["watched"]:
        return Tile(label, "0", "nothing is watched here")
    if status.open_incidents:
        return Tile(label, "0", "but an incident is open")
    if status.silences:
        return Tile(label, "0", f"with {counted(len(status.silences), 'silence')} on", "info")
    return Tile(label, "0", "all quiet" if is_all else "quiet on this instance", "good")


def _series(status: Status) -> Tile:
    if not status.ready and not status.series.total():
        return Tile("Series watched", "unknown", "not known yet")
    others = [f"{status.series[state]:,} {state}" for state in ("warming", "silent") if status.series[state]]
    detail = f"besides {' and '.join(others)}" if others else "none warming up"
    return Tile("Series watched", f"{status.series['watched']:,}", detail)


def _lag(status: Status) -> Tile:
    waiting = f"{counted(status.unread + status.unscored, 'message')} waiting"
    if status.behind is None or status.phase == "waiting for Kafka":
        return Tile("Input lag", "unknown", waiting if status.ready else "not known yet")
    figure = span(int(status.behind * SECOND)) if status.behind >= 2 else "< 2 s"
    return Tile("Input lag", figure, waiting, "warning" if status.behind > _LATE_SECONDS else "muted")


def _partitions(status: Status) -> Tile:
    owned = len(status.partitions)
    if not owned:
        return Tile("Partitions", "none", "no series are scored here", "warning")
    detail = (
        "this instance covers all" if owned == status.of_partitions else f"covers {_runs(status.partitions)}"
    )
    return Tile("Partitions", f"{owned} of {status.of_partitions}", detail)


def _runs(numbers: Sequence[int]) -> str:
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda n: n[1] - n[0]))
    return ", ".join(f"{run[0]} to {run[-1]}" if run[2:] else ", ".join(map(str, run)) for run in runs)

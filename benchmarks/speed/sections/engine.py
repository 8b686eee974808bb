"""The engine alone: beside the peers, and with a large fleet."""

import ctypes
import statistics
from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from benchmarks.speed import rivals
from benchmarks.speed.fleet import MATURE, NAME, SHAPES, START, YOUNG, Fleet, as_batch, source
from benchmarks.speed.run import Run, cpu_seconds, memory
from benchmarks.speed.tables import Table, figure
from streamdetect import Detector
from streamdetect.config import Config
from streamdetect.engine.core import Engine
from streamdetect.engine.snapshot import seal, unseal
from streamdetect.incidents.collector import Collector
from streamdetect.incidents.local import LocalStage
from streamdetect.types.points import Batch

_TURN = 5_000  # Points in a batch, where series take turns.
_BATCHES, _POINTS = "streamdetect, in batches", "streamdetect, by `Detector.update`"


def measure(run: Run) -> Iterator[Table]:
    yield _large_fleet(run)  # First, while no freed memory can hide what it takes.
    yield _beside_peers(run)


def _beside_peers(run: Run) -> Table:
    series, steps = run.size((100, 10_000), (10, 700))
    rates: dict[str, list[float]] = defaultdict(list)
    _point_by_point(Fleet(1, run.seed).batch(100))  # Compiles.
    for turn in range(run.size(3, 1)):
        fleet = Fleet(series, run.seed + turn)
        times, values = fleet.advance(steps)
        parts = (slice(at, at + 500) for at in range(0, steps, 500))
        batches = [as_batch(fleet.sources, times[part], values[part]) for part in parts]
        few = values[:, : run.size(3, 1)]
        rates[_BATCHES].append(_with_incidents(batches))
        rates[_POINTS].append(_point_by_point(as_batch(fleet.sources[: few.shape[1]], times, few)))
        for peer in rivals.PEERS:
            rates[peer].append(rivals.rate(peer, few))
    rate = {name: statistics.median(each) for name, each in rates.items()}
    columns = f"{series} series of {steps:,} points", "Points/s", "Batches are", "`Detector.update` is"
    table = Table("peers", columns, ["krcf", "river", "scikit-learn"])
    for name, own in rate.items():
        ratios = [f"{figure(rate[ours] / own)}×" for ours in (_BATCHES, _POINTS) if name in rivals.PEERS]
        table.add(name, own, *ratios)
    return table


def _with_incidents(batches: list[Batch]) -> float:
    """As `detect` does it, from the points to the decisions on incidents."""
    engine = Engine(Config())
    stage = LocalStage(engine)
    seconds = cpu_seconds(lambda: [stage.follow(engine.step(each) + engine.sweep()) for each in batches])
    return engine.points / (seconds + cpu_seconds(stage.finish, []))


def _point_by_point(batch: Batch) -> float:
    detector, labels = Detector(keep_incidents=True), [dict(each.labels) for each in batch.sources]
    columns = batch.index.tolist(), batch.time.tolist(), batch.value.tolist()
    points = [(NAME, time, value, labels[number]) for number, time, value in zip(*columns, strict=True)]
    seconds = cpu_seconds(lambda: [detector.update(*point) for point in points])
    return len(points) / (seconds + cpu_seconds(detector.take_incidents))


def _large_fleet(run: Run) -> Table:
    series = run.size(100_000, 2 * SHAPES)
    table = Table("fleet", [f"{series:,} series taking turns", "Result", "Refits meanwhile"])
    before, fleet = memory("VmRSS"), Fleet(series, run.seed)
    engine = fleet.warm(Engine(Config()), YOUNG)
    collector = Collector(engine)
    _add_turns(table, f"Young: {YOUNG} points each", engine, collector, fleet, run.size(32, 2))
    with_buffers = (memory("VmRSS") - before) / series / 1000
    ctypes.CDLL(None).malloc_trim(0)
    kilobytes = (memory("VmRSS") - before) / series / 1000
    del engine, collector

    age, ancestors = run.size(MATURE, YOUNG), Fleet(SHAPES, run.seed)
    engine = Engine.restore(Config(), _cloned(ancestors.warm(Engine(Config()), age), series // SHAPES))
    fleet.step, steps = age, run.size(256, 2)  # A refit each.
    _add_turns(table, f"Mature: {age:,} points each", engine, Collector(engine), fleet, steps)
    table.add("Resident memory, by series", f"{figure(kilobytes)} KB")
    table.add("With the freed buffers that the allocator keeps", f"{figure(with_buffers)} KB")
    return table


def _add_turns(
    table: Table, title: str, engine: Engine, collector: Collector, fleet: Fleet, steps: int
) -> None:
    """As a shard does it: it collects the evidence for incidents, and another stage decides on them."""

    def turns() -> Iterator[Batch]:
        for _ in range(steps):
            times, values = fleet.advance(1)
            for part in (slice(at, at + _TURN) for at in range(0, fleet.series, _TURN)):
                yield as_batch(fleet.sources[part], times, values[:, part])

    def step(batch: Batch) -> None:
        engine.step(batch, START)
        collector.take()

    refits, rate = engine.refits, fleet.series * steps / sum(cpu_seconds(step, batch) for batch in turns())
    assert engine.census()["watched"] == fleet.series
    table.add(title, f"{figure(rate)} points/s", engine.refits - refits)


def _cloned(engine: Engine, copies: int) -> Iterator[bytes]:
    """A snapshot with each model under many names. Growing 100,000 of them would take minutes."""
    _, header, parts = unseal(engine.snapshot())
    yield seal(replace(header, series=copies * SHAPES))
    groups, numbers = list(parts), {source(n): n for n in range(SHAPES)}
    for first in range(0, copies * SHAPES, SHAPES):
        for group in groups:
            ranks = [first + numbers[each] for each in group.series]
            series = list(map(source, ranks))
            yield seal(
                replace(group, series=series, channels=[[each] for each in series], events=[], ranks=ranks)
            )

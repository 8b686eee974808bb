"""The engine alone: beside the peers, and with a large fleet."""

import ctypes
import statistics
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from benchmarks.speed import rivals
from benchmarks.speed.fleet import MATURE, SHAPES, START, YOUNG, Fleet, as_batch, source
from benchmarks.speed.run import Run, cpu_seconds, memory
from benchmarks.speed.tables import Table, figure
from streamdetect.config import Config
from streamdetect.engine.core import Engine
from streamdetect.engine.snapshot import seal, unseal
from streamdetect.types.points import Batch

_TURN = 5_000  # Points in a batch, where series take turns.


def measure(run: Run) -> Iterator[Table]:
    yield _large_fleet(run)  # First, while no freed memory can hide what it takes.
    yield _beside_peers(run)


def _beside_peers(run: Run) -> Table:
    series, steps = run.size((100, 10_000), (10, 700))
    rates: dict[str, list[float]] = {"streamdetect": [], **{peer: [] for peer in rivals.PEERS}}
    for turn in range(run.size(3, 1)):
        fleet = Fleet(series, run.seed + turn)
        times, values = fleet.advance(steps)
        parts = (slice(at, at + 500) for at in range(0, steps, 500))
        batches = (as_batch(fleet.sources, times[part], values[part]) for part in parts)
        rates["streamdetect"].append(_rate(Engine(Config()), batches))
        for peer in rivals.PEERS:
            rates[peer].append(rivals.rate(peer, values[:, : run.size(3, 1)]))
    (name, ours), *peers = ((name, statistics.median(each)) for name, each in rates.items())
    columns = f"{series} series of {steps:,} points", "Points/s", "streamdetect is"
    table = Table("peers", columns, ["krcf", "river", "scikit-learn"])
    table.add(name, ours)
    for name, theirs in peers:
        table.add(name, theirs, f"{figure(ours / theirs)}×")
    return table


def _large_fleet(run: Run) -> Table:
    series = run.size(100_000, 2 * SHAPES)
    table = Table("fleet", [f"{series:,} series taking turns", "Result", "Refits meanwhile"])
    before, fleet = memory("VmRSS"), Fleet(series, run.seed)
    engine = fleet.warm(Engine(Config()), YOUNG)
    _add_turns(table, f"Young: {YOUNG} points each", engine, fleet, run.size(32, 2))
    with_buffers = (memory("VmRSS") - before) / series / 1000
    ctypes.CDLL(None).malloc_trim(0)
    kilobytes = (memory("VmRSS") - before) / series / 1000
    del engine

    age, ancestors = run.size(MATURE, YOUNG), Fleet(SHAPES, run.seed)
    engine = Engine.restore(Config(), _cloned(ancestors.warm(Engine(Config()), age), series // SHAPES))
    fleet.step = age
    _add_turns(table, f"Mature: {age:,} points each", engine, fleet, run.size(256, 2))  # A refit each.
    table.add("Resident memory, by series", f"{figure(kilobytes)} KB")
    table.add("With the freed buffers that the allocator keeps", f"{figure(with_buffers)} KB")
    return table


def _add_turns(table: Table, title: str, engine: Engine, fleet: Fleet, steps: int) -> None:
    def turns() -> Iterator[Batch]:
        for _ in range(steps):
            times, values = fleet.advance(1)
            for part in (slice(at, at + _TURN) for at in range(0, fleet.series, _TURN)):
                yield as_batch(fleet.sources[part], times, values[:, part])

    refits, rate = engine.refits, _rate(engine, turns(), START)
    assert engine.census()["watched"] == fleet.series
    table.add(title, f"{figure(rate)} points/s", engine.refits - refits)


def _rate(engine: Engine, batches: Iterable[Batch], now: int | None = None) -> float:
    before = engine.points
    seconds = sum(cpu_seconds(engine.step, batch, now) for batch in batches)
    return (engine.points - before) / seconds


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

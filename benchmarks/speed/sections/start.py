"""How soon commands answer."""

from collections.abc import Iterator

from benchmarks.speed.fleet import Fleet
from benchmarks.speed.run import Run, command
from benchmarks.speed.tables import Table


def measure(run: Run) -> Iterator[Table]:
    small = Fleet(1, run.seed).write(run.folder / "small.csv", 10_000)
    table = Table("start", ["Command", "Seconds"], ["duckdb"])
    seconds = run.median(lambda: command("--help").seconds, 5)
    table.add("`--help`", seconds)
    seconds = run.median(lambda: command("detect", small).seconds, 5)
    table.add("`detect` on 10,000 points", seconds)
    if not run.quick:
        first = command("detect", small, NUMBA_CACHE_DIR=str(run.folder / "empty"))
        table.add("The same for the very first time, which compiles", first.seconds)
    yield table

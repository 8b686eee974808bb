"""How soon commands answer."""

import os
from collections.abc import Iterator

from benchmarks.speed.fleet import Fleet
from benchmarks.speed.run import CORES, Run, command, use_cores
from benchmarks.speed.tables import Table


def measure(run: Run) -> Iterator[Table]:
    small = Fleet(1, run.seed).write(run.folder / "small.csv", 10_000)
    table = Table("start", ["Command", "Seconds"], ["duckdb"])
    seconds = run.median(lambda: command("--help").seconds, 5)
    table.add("`--help`", seconds)
    seconds = run.median(lambda: command("detect", small).seconds, 5)
    table.add("`detect` on 10,000 points", seconds)
    if not run.quick:
        before = os.times()
        with use_cores(CORES):
            first = command("detect", small, NUMBA_CACHE_DIR=str(run.folder / "empty"))
        table.add("The same for the very first time, which compiles on two cores", first.seconds)
        table.add("The CPU time of that", sum(os.times()[2:4]) - sum(before[2:4]))
    yield table

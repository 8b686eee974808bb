"""`detect` as a whole process, with its start, reading and incidents."""

from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.speed import rivals
from benchmarks.speed.fleet import Fleet
from benchmarks.speed.run import CORES, Cost, Run, command, use_cores
from benchmarks.speed.tables import Table, figure
from streamdetect.incidents import collector
from streamdetect.inputs.formats import bulk

_EUROPEAN = (
    "SELECT series, strftime(timestamp, '%d.%m.%Y %H:%M:%S') AS timestamp, "
    "replace(value::VARCHAR, '.', ',') AS value FROM points"
)


class Case(NamedTuple):
    title: str
    name: str = "points.csv"
    query: str = "FROM points"
    options: str = "FORMAT csv"
    flags: tuple[str, ...] = ()
    piped: bool = False


def measure(run: Run) -> Iterator[Table]:
    collector.compile_kernels()
    bulk.compile_kernels()
    peer = rivals.bare_forest(run)
    columns = "Input", "Series", "Points", "Points/s", "Peak MB", "× Random Cut Forest"
    table = Table("files", columns, ["duckdb", "krcf"])
    table.notes.append(f"Random Cut Forest scored {figure(peer)} points/s, with no file to read.")

    def add(case: Case, series: int, points: int) -> None:
        cost = _detect(run, case, series, points)
        rate = points / cost.seconds
        table.add(case.title, series, points, rate, cost.peak_bytes / 1e6, rate / peer)

    large, usual = run.size((10_000_000, 2_000_000), (20_000, 2_000))
    add(Case("CSV"), 100, large)
    add(Case("CSV"), large // 1_000, large)
    with use_cores(CORES):
        add(Case(f"CSV, on all {len(CORES)} cores"), 100, large)
    for case in [
        Case("CSV"),
        Case("CSV with `--scores`", flags=("--scores", str(run.folder / "scores.csv"))),
        Case("CSV on standard input", piped=True),
        Case("CSV, gzip", "points.csv.gz"),
        Case("CSV, series after series, newest first", query="FROM points ORDER BY series, timestamp DESC"),
        Case("CSV, European", query=_EUROPEAN, options="FORMAT csv, DELIMITER ';'"),
        Case("Parquet", "points.parquet", options="FORMAT parquet"),
        Case("JSON Lines", "points.jsonl", options="FORMAT json"),
    ]:
        add(case, 100, usual)
    yield table


def _detect(run: Run, case: Case, series: int, points: int) -> Cost:
    path = Fleet(series, run.seed).write(run.folder / case.name, points // series, case.query, case.options)
    cost = command(
        "detect", "-" if case.piped else path, "--incidents", "--format", "jsonl", *case.flags, stdin=path
    )
    assert f"Scored {points:,} points in {series:,} series" in cost.log, cost.log
    path.unlink()
    return cost

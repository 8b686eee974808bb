"""`detect` as a whole process, reading and start included."""

from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.speed import rivals
from benchmarks.speed.fleet import Fleet
from benchmarks.speed.run import Cost, Run, command
from benchmarks.speed.tables import Table, figure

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
    values = Fleet(100, run.seed).advance(run.size(10_000, 700))[1][:, :3]
    peer = run.median(lambda: rivals.rate(rivals.RANDOM_CUT_FOREST, values))
    columns = "Input", "Series", "Points", "Points/s", "Peak MB", "× Random Cut Forest"
    table = Table("files", columns, ["duckdb", "krcf"])
    table.notes.append(f"Random Cut Forest scored {figure(peer)} points/s, with no file to read.")

    def add(case: Case, series: int, points: int) -> None:
        cost = _detect(run, case, series, points)
        rate = points / cost.seconds
        table.add(case.title, series, points, rate, cost.peak_bytes / 1e6, rate / peer)

    large, usual = run.size((10_000_000, 2_000_000), (20_000, 2_000))
    add(Case("CSV"), 100, usual)
    add(Case("CSV"), 100, large)
    add(Case("CSV"), large // 1_000, large)
    for case in [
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
    cost = command("detect", "-" if case.piped else path, "--format", "jsonl", *case.flags, stdin=path)
    assert f"Scored {points:,} points in {series:,} series" in cost.log, cost.log
    path.unlink()
    return cost

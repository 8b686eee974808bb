"""Time and peak memory of `detect` on files of two sizes.

python benchmarks/files.py [POINTS]    (the larger size; default 10,000,000)
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SERIES = 100
DETECT = [sys.executable, "-m", "streamdetect", "detect", "--format", "jsonl"]
READ = [
    sys.executable,
    "-c",
    "import sys; from streamdetect.adapters.files import read_points\n"
    "from streamdetect.domain.config import Config\n"
    "for _ in read_points(sys.argv[1], Config(), sys.exit): pass",
]
# In a process of its own, since a child's peak memory starts from its parent's.
WRITE = [
    sys.executable,
    "-c",
    "import duckdb, sys; duckdb.execute('SET enable_progress_bar = false;' + sys.argv[1])",
]

PLAIN = "SELECT 'cpu-' || host AS series, timestamp, value FROM points"
EUROPEAN = (
    "SELECT 'cpu-' || host AS series, strftime(timestamp, '%d.%m.%Y %H:%M:%S') AS timestamp, "
    "replace(value::VARCHAR, '.', ',') AS value FROM points"
)
# What is measured, the file's name, its rows, and how DuckDB writes them.
CASES = [
    ("CSV", "a.csv", PLAIN, "FORMAT csv"),
    ("CSV with --scores", "a.csv", PLAIN, "FORMAT csv"),
    ("CSV on standard input", "a.csv", PLAIN, "FORMAT csv"),
    ("CSV, gzip", "a.csv.gz", PLAIN, "FORMAT csv"),
    ("CSV, series after series", "a.csv", f"{PLAIN} ORDER BY series, timestamp DESC", "FORMAT csv"),
    ("CSV, European", "a.csv", EUROPEAN, "FORMAT csv, DELIMITER ';'"),
    ("Parquet", "a.parquet", PLAIN, "FORMAT parquet"),
    ("JSON Lines", "a.jsonl", PLAIN, "FORMAT json"),
]


def write(path, count, rows, options, series=SERIES):
    points = (
        f"SELECT i % {series} AS host, TIMESTAMP '2026-01-01' + to_minutes(i // {series}) AS timestamp, "
        f"round(50 + 10 * sin(i // {series} * pi() / 720) + (hash(i) % 1000 + hash(-i) % 1000) / 500, "
        f"3) AS value FROM range({count}) AS r(i)"
    )
    subprocess.run([*WRITE, f"COPY (WITH points AS ({points}) {rows}) TO '{path}' ({options})"], check=True)


def measure(command, stdin=None):
    """Seconds, and peak memory in MB."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdin=stdin, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main(largest):
    with tempfile.TemporaryDirectory() as folder:
        small = Path(folder, "small.csv")
        write(small, 10_000, PLAIN, "FORMAT csv", series=1)
        measure([*DETECT, small])  # Compiles the kernels.
        print(f"A file of 10,000 points: {min(measure([*DETECT, small])[0] for _ in range(3)):.2f} s\n")
        print("| Input | Points | Reading alone, s | `detect`, s | Points/s | Peak MB |")
        print("|---|--:|--:|--:|--:|--:|")
        for title, name, rows, options in CASES:
            for count in (largest // 10, largest):
                write(path := Path(folder, name), count, rows, options)
                argument = "-" if "standard input" in title else path
                extra = ["--scores", Path(folder, "scores.csv")] if "--scores" in title else []
                with path.open("rb") as first, path.open("rb") as second:
                    reading, _ = measure([*READ, argument], first)
                    seconds, peak = measure([*DETECT, argument, *extra], second)
                cells = f"{count:,} | {reading:.1f} | {seconds:.1f} | {count / seconds:,.0f} | {peak:.0f}"
                print(f"| {title} | {cells} |", flush=True)
                path.unlink()


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000)

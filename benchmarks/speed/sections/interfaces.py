"""Each further way in, at a small and a large size."""

import io
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.speed.fleet import NAME, Fleet, host, source
from benchmarks.speed.run import Run, cpu_seconds
from benchmarks.speed.tables import Table, growth
from streamdetect import Detector, RiverForest, hindsight
from streamdetect.cli import main
from streamdetect.config import Config
from streamdetect.engine.core import Engine
from tests.prometheus.servers import victoria_metrics

Timer = Callable[[Run, int], float]  # Seconds of CPU for an item, at a size.


def measure(run: Run) -> Iterator[Table]:
    columns = "Interface", "Small", "Large", "µs a point, small", "µs a point, large", "Growth"
    table = Table("interfaces", columns, ["river", "onnxruntime"])
    cases: list[tuple[str, str, tuple[int, int], Timer]] = [
        ("38 channels, by value", "series", (3, 30), _channels),
        ("1,000 rules, a series' first point", "series", (10_000, 100_000), _rules_by_series),
        ("The same with 20,000 series", "rules", (100, 1_000), _rules_by_rules),
        ("Series that 1,000 rules ignore", "series", (10_000, 100_000), _ignored),
        ("1,000 rules with maintenance, 1,000 series", "rules", (100, 1_000), _maintenance),
        ("The TadGAN scorer", "series", (10, 100), _tadgan),
        ("A river scorer, HalfSpaceTrees", "series", (2, 20), _river_scorer),
        ("`Detector.update`, point by point", "points", (5_000, 50_000), _point_by_point),
        ("`Detector.update_frame`", "points", (200_000, 2_000_000), _frame),
        ("The same with incidents", "points", (200_000, 2_000_000), partial(_frame, keep_incidents=True)),
        ("10,000 series, among silences", "silences", (10, 1_000), _silences),
        ("With feedback on every series", "series", (100, 1_000), _feedback),
        ("`RiverForest`, score and learn", "points", (3_000, 30_000), _river_class),
        ("`analyze`", "points", (20_000, 200_000), partial(_command, "analyze", False)),
        ("`analyze --report`", "points", (20_000, 200_000), partial(_command, "analyze", True)),
        ("`detect --report`", "points", (200_000, 2_000_000), partial(_command, "detect", True)),
        ("`detect` on a workbook", "points", (10_000, 100_000), _workbook),
        ("`detect --prometheus`, without the server", "points", (100_000, 1_000_000), _prometheus),
    ]
    for title, unit, sizes, timer in cases:
        tiny = max(1, sizes[0] // 100)
        sizes = run.size(sizes, (tiny, 2 * tiny))
        if not run.quick:
            timer(run, tiny)  # Imports and compiles.
        costs = [timer(run, size) * 1e6 for size in sizes]
        table.add(title, *(f"{size:,} {unit}" for size in sizes), *costs, growth(costs))
    yield table


def _stepping(engine: Engine, fleet: Fleet, steps: int, each: int) -> float:
    seconds = sum(cpu_seconds(engine.step, batch) for batch in fleet.batches(steps, each))
    return seconds / steps / len(fleet.sources)


def _warm_stepping(run: Run, config: Config, fleet: Fleet, steps: int) -> float:
    engine = Engine(config)
    engine.step(fleet.batch(run.size(600, 50)))  # The further scorers warm up for longer than the forest.
    return _stepping(engine, fleet, run.size(steps, 50), 50)


def _channels(run: Run, series: int) -> float:
    return _warm_stepping(run, Config(), Fleet(series, run.seed, channels=38), 1_000)


def _rules(count: int, **effect: object) -> Config:
    """They differ only in a label, in four styles. Between them, a thousand cover every host."""
    styles = "web-{}", "web-{}*", "*-{}", "*b-{}*"
    patterns = [styles[number % 4].format(number) for number in range(count - 1, 0, -1)] + ["web-*"]
    return Config(rules=[{"match": {"name": NAME, "labels": {"host": each}}, **effect} for each in patterns])


def _rules_by_series(run: Run, series: int) -> float:
    return _stepping(Engine(_rules(run.size(1_000, 10), sensitivity=0.6)), Fleet(series, run.seed), 1, 1)


def _rules_by_rules(run: Run, rules: int) -> float:
    return _stepping(Engine(_rules(rules, sensitivity=0.6)), Fleet(run.size(20_000, 100), run.seed), 1, 1)


def _ignored(run: Run, series: int) -> float:
    engine, fleet = Engine(_rules(run.size(1_000, 10), ignore=True)), Fleet(series, run.seed)
    engine.step(fleet.batch(1))
    cost = _stepping(engine, fleet, 3, 1)
    assert engine.skipped == {"ignored": 4 * series}
    return cost


def _maintenance(run: Run, rules: int) -> float:
    config = _rules(rules, maintenance=[{"start": "22:00", "end": "23:00"}])
    return _warm_stepping(run, config, Fleet(run.size(1_000, 10), run.seed), 200)


@cache
def _model(run: Run) -> Path:
    """Barely trained, which costs the same to run, on a series whose range holds those of the others."""
    times, values = Fleet(7, run.seed).advance(1_440)
    hindsight.fit(
        pd.DataFrame({"timestamp": times, "value": values[:, -1]}), run.folder / "model.onnx", steps=2
    )
    return run.folder / "model.onnx"


def _tadgan(run: Run, series: int) -> float:
    config = Config(detector={"tadgan": {"model": _model(run)}})
    config.detector.tadgan.attach(_model(run).read_bytes())
    return _warm_stepping(run, config, Fleet(series, run.seed), 500)


def _river_scorer(run: Run, series: int) -> float:
    config = Config(detector={"river": {"model": "HalfSpaceTrees"}})
    return _warm_stepping(run, config, Fleet(series, run.seed), 1_024)


def _point_by_point(run: Run, points: int) -> float:
    batch, detector = Fleet(5, run.seed).batch(points // 5), Detector()
    columns = batch.index.tolist(), batch.time.tolist(), batch.value.tolist()
    rows = [(NAME, at, value, {"host": host(n)}) for n, at, value in zip(*columns, strict=True)]
    return cpu_seconds(lambda: [detector.update(*row) for row in rows]) / len(rows)


def _table(fleet: Fleet, steps: int) -> pd.DataFrame:
    batch = fleet.batch(steps)
    names, times = [*map(host, batch.index.tolist())], pd.to_datetime(batch.time, unit="us")
    return pd.DataFrame({"series": names, "timestamp": times, "value": batch.value})


def _frame(run: Run, points: int, keep_incidents: bool = False) -> float:
    frame = _table(Fleet(points // 2_000, run.seed), 2_000)
    return cpu_seconds(Detector(keep_incidents=keep_incidents).update_frame, frame) / len(frame)


def _silences(run: Run, silences: int) -> float:
    """Giving them is timed too. Each names one series."""
    fleet, detector = Fleet(run.size(10_000, 50), run.seed), Detector()
    detector.update_frame(_table(fleet, 60))
    frame = _table(fleet, 20)

    def work() -> None:
        for number in range(silences):
            detector.silence(f'{{__name__="{host(number)}"}}', "1h")
        detector.update_frame(frame)

    return cpu_seconds(work) / len(frame)


def _feedback(run: Run, series: int) -> float:
    """Giving it is timed too."""
    fleet, detector = Fleet(series, run.seed), Detector()
    detector.update_frame(_table(fleet, 300))
    events = detector.update_frame(_table(fleet, 1).assign(value=1_000.0))
    assert len(events) >= 0.9 * series
    frame = _table(fleet, 200)

    def work() -> None:
        for event in events:
            detector.feedback(event, "fine")
        detector.update_frame(frame)

    return cpu_seconds(work) / len(frame)


def _river_class(run: Run, points: int) -> float:
    model, rows = (
        RiverForest(),
        [{"value": value} for value in Fleet(1, run.seed).batch(points).value.tolist()],
    )
    return cpu_seconds(lambda: [(model.score_one(row), model.learn_one(row)) for row in rows]) / points


def _command(name: str, reports: bool, run: Run, points: int) -> float:
    series = 1 if name == "analyze" else 10
    path = Fleet(series, run.seed).write(run.folder / "points.csv", points // series)
    return _main(name, path, *["--report", run.folder / f"{name}-{points}.html"] * reports) / points


def _workbook(run: Run, points: int) -> float:
    _table(Fleet(10, run.seed), points // 10).to_excel(path := run.folder / "points.xlsx", index=False)
    return _main("detect", path) / points


def _prometheus(run: Run, points: int) -> float:
    minutes = points // 100
    start, values = (int(time.time()) // 60 - minutes) * 60, Fleet(100, run.seed).advance(minutes)[1]
    samples = [(source(n).series, value, start + 60 * i) for (i, n), value in np.ndenumerate(values)]
    with TemporaryDirectory() as folder, victoria_metrics(Path(folder), samples) as url:
        return _main("detect", "--prometheus", url, "--query", NAME, "--since", f"{minutes}m") / points


def _main(*words: object) -> float:
    """In this process, as the start of a new one would hide how the work grows."""

    def work() -> None:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as log:
            assert main([*map(str, words)]) == 0, log.getvalue()

    return cpu_seconds(work)

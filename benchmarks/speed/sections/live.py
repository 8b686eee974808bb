"""`run` on live traffic: latency, and a large fleet's memory, page, restore and sizing."""

import signal
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import numpy as np

from benchmarks.speed import latency, sizing
from benchmarks.speed.fleet import MATURE, YOUNG, Fleet, source
from benchmarks.speed.run import Run, memory
from benchmarks.speed.stage import (
    CLIENTS,
    LIBRARIES,
    PARTITIONS,
    Stage,
    Work,
    await_points,
    await_shares,
    broker,
    scored,
    stage,
)
from benchmarks.speed.tables import Table, figure, growth
from streamdetect.config import Config
from streamdetect.engine.core import Engine
from streamdetect.outputs.page.paced import _REST
from tests.daemon.sites import Process

_LEAD_IN_SECONDS = 5  # After a start, points wait until the daemon has seen that they are keyed.
_CHEAP_SCRAPES = {"metrics__max_series": 0, "metrics__max_events": 0}  # Ours must not count as its work.
_OVERVIEW = "/api/overview"
_CHART = "A series' chart"
_ROUTES = {
    "A scrape of `/metrics`": "/metrics",
    "The page's overview": _OVERVIEW,
    "A search": "/api/search?q=web-{turn}",
    _CHART: f"/api/series?series={quote(source(7).series)}",
}


def measure(run: Run) -> Iterator[Table]:
    sizes = few, many = run.size((1_000, 100_000), (100, 1_000))
    columns = "Client", "Series", "Events", "Refits", "Snapshots", "p50 ms", "p99 ms", "Most ms"
    delays, answers = Table("latency", columns, LIBRARIES), {}
    with broker() as address:
        for client in CLIENTS:
            with stage(run, address) as site:
                daemon = _time_events(run, site, client, Fleet(few, run.seed), delays)
                answers[few] = _time_routes(run, daemon)
        with stage(run, address) as site:
            fleet = Fleet(many, run.seed)
            daemon = _time_events(run, site, CLIENTS[0], fleet, delays)
            yield delays
            answers[many] = _time_routes(run, daemon)
            yield _routes(sizes, answers)
            yield from _restart_and_share(run, site, daemon, fleet)


def _time_events(run: Run, site: Stage, client: str, fleet: Fleet, table: Table) -> Process:
    rate, seconds = run.size((10_000, 30 if fleet.series > 10_000 else 20), (1_000, 3))
    config = run.folder / "config.yaml"
    config.write_text("{}")
    daemon = site.start(client, f"--config={config}").ready()
    lead_in = -(-rate * _LEAD_IN_SECONDS // fleet.series)
    site.warm(fleet, _step_of_most_refits(run) - 1 - lead_in, [daemon])
    assert daemon.metric("series", state="warming") == 0 or run.quick
    latency.delays(site, daemon, latency.plan(run, fleet, lead_in * fleet.series, 0), rate)

    spikes = min(fleet.series, 2_000)
    planned = latency.plan(run, fleet, rate * seconds, spikes)
    _reload(daemon, config, f"state: {{snapshot_every: {seconds // 2}s}}")
    counters = "refits_total", "snapshots_total"
    before = [daemon.metric(name) for name in counters]
    millis = latency.delays(site, daemon, planned, rate) * 1000
    refits, snapshots = (int(daemon.metric(name) - old) for name, old in zip(counters, before, strict=True))
    assert refits and snapshots, "the window had no refit or no snapshot"
    assert run.quick or millis.size >= 0.9 * spikes, f"only {millis.size} of {spikes} spikes gave an event"
    p50, p99, most = np.percentile(millis, [50, 99, 100]).tolist()
    events = f"{millis.size:,} of {spikes:,}"
    table.add(client, fleet.series, events, refits, snapshots, p50, p99, most)
    daemon.until(lambda: daemon.metric("snapshots_total") >= before[1] + PARTITIONS)
    _reload(daemon, config, "{}")
    return daemon


def _reload(daemon: Process, config: Path, text: str) -> None:
    before = daemon.metric("config_reloads_total")
    config.write_text(text)
    daemon.signal(signal.SIGHUP)
    daemon.until(lambda: daemon.metric("config_reloads_total") > before)
    assert not daemon.metric("config_reloads_total", result="refused"), daemon.log


def _step_of_most_refits(run: Run) -> int:
    """Young series that began together are refitted in waves. The window must hold one."""
    fleet = Fleet(200, run.seed)
    engine, totals = fleet.warm(Engine(Config()), YOUNG + 10), []
    for batch in fleet.batches(fleet.step // 4, 1):
        before = engine.refits
        engine.step(batch)
        totals.append(engine.refits - before)
    return YOUNG + 10 + int(np.argmax(totals))


def _time_routes(run: Run, daemon: Process) -> dict[str, float]:
    """The page keeps an answer for many times as long as it took, and a kept one must not be timed."""
    turns = iter(range(10, 100))

    def millis(path: str) -> float:
        began = time.perf_counter()
        assert daemon.get(path.format(turn=next(turns)))[0] == 200
        seconds = time.perf_counter() - began
        if path == _OVERVIEW:  # A search is new each time, and the others are not kept.
            time.sleep(_REST * seconds)
        return seconds * 1000

    return {
        title: run.median(lambda path=path: millis(path), 45 if title == _CHART else 9)  # It takes only 1 ms.
        for title, path in _ROUTES.items()
    }


def _routes(sizes: tuple[int, int], answers: dict[int, dict[str, float]]) -> Table:
    """By request: by series, a request's fixed cost at the small size would hide any growth."""
    table = Table("page", ["Request", *(f"ms, {size:,} series" for size in sizes), "Growth"])
    for title in _ROUTES:
        millis = [answers[size][title] for size in sizes]
        grown = growth(millis)
        table.add(title, *millis, grown)
    return table


def _restart_and_share(run: Run, site: Stage, old: Process, fleet: Fleet) -> Iterator[Table]:
    table = Table("memory", [f"`run` with {fleet.series:,} warm series", "Result"], LIBRARIES)

    def add_peak(title: str, daemon: Process) -> int:
        peak = memory("VmHWM", daemon.process.pid)
        table.add(title, f"{figure(peak / 1e9)} GB")
        return peak

    peak = add_peak("Peak memory, through snapshots of all partitions", old)
    old.stop()
    began, first = time.monotonic(), site.start("confluent", **_CHEAP_SCRAPES)
    await_shares([first])
    seconds = time.monotonic() - began
    first.until(lambda: first.metric("series", state="watched") == fleet.series)
    peak = max(peak, add_peak("Peak memory of a new process, through the restore", first))
    table.add("From its start until it is ready", f"{figure(seconds)} s")
    yield table

    pair = await_shares([first, site.start("confluent", instance=1, **_CHEAP_SCRAPES)])
    work, steps = Work(pair), fleet.step // 4  # As many as lie between two refits.
    goal = scored(pair) + steps * fleet.series
    site.feed(fleet, steps)
    micros = work.finish(goal).micros
    # At the pace of live traffic the records are small, and cost more a point.
    rate, seconds = run.size((10_000, 20), (1_000, 2))
    before, goal = site.disk("points"), scored(pair) + rate * seconds
    latency.send(site, latency.plan(run, fleet, rate * seconds, 0).messages, rate)
    await_points(pair, goal)
    point = (site.disk("points") - before) / (rate * seconds)
    yield _sizing(sizing.Costs(micros, peak / fleet.series, _snapshot_bytes(run), point))


def _snapshot_bytes(run: Run) -> float:
    """Of a mature series, among enough for the few long charts of a partition to count little."""
    fleet = Fleet(run.size(4_000, 50), run.seed)
    return sum(map(len, fleet.warm(Engine(Config()), MATURE).snapshot())) / fleet.series


def _sizing(costs: sizing.Costs) -> Table:
    columns = "Series", "Step", "Memory, GB", "Cores", "Instances", "`state.partitions`", "Broker disk, GB"
    table = Table("sizing", (*columns, "Points, MB/s", "Snapshots, MB/s"), LIBRARIES[1:])
    for series in (100_000, 1_000_000, 10_000_000):
        for step in (60, 10):
            memory, cores, instances, partitions, disk, *traffic = sizing.needs(series, step, costs)
            megabytes = (each / 1e6 for each in traffic)
            table.add(series, f"{step} s", memory / 1e9, cores, instances, partitions, disk / 1e9, *megabytes)
    table.notes.append(
        f"**Calculated, not measured**, from {figure(costs.micros)} µs of CPU and {figure(costs.point)} "
        f"bytes on the broker a point, and {figure(costs.memory / 1000)} KB of memory and "
        f"{figure(costs.snapshot / 1000)} KB of snapshot a series. No core is over {sizing.BUSY:.0%} busy, "
        f"and no instance has more than {sizing.SERIES_PER_INSTANCE:,} series."
    )
    return table

"""`run` on a backlog of one point a message, exactly once and with incidents: beside peers, and shared."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed import rivals
from benchmarks.speed.fleet import LIMITS, Fleet
from benchmarks.speed.run import ROOT, Run, use_measured_core
from benchmarks.speed.stage import CLIENTS, LIBRARIES, Stage, Work, await_shares, broker, stage
from benchmarks.speed.tables import Table, figure, growth

_SERIES = 100
_QUIX = ROOT / ".cache" / "quix"  # Its pins clash with ours.


def measure(run: Run) -> Iterator[Table]:
    table = Table(
        "throughput",
        ["Backlog", "Series", "Messages/s", "µs of CPU each", "× the peer"],
        [*LIBRARIES, "krcf"],
    )
    with broker() as address:
        _beside_forest(run, address, table)
        _beside_quix(run, address, table)
        yield table
        yield _scale_out(run, address, run.size(1_000_000, 50_000))
        yield _unkeyed(run, address)


def _work_off(
    site: Stage,
    fleet: Fleet,
    messages: int,
    client: str = "confluent",
    instances: int = 1,
    keyed: bool = True,
) -> Work:
    """The backlog becomes readable once all are ready, so that none of it is read before the clock starts."""
    with site.held_back():
        site.feed(fleet, messages // fleet.series, keyed)
        work = Work(await_shares([site.start(client, instance=n) for n in range(instances)]))
    work.finish(messages)
    for daemon in site.processes:
        daemon.kill()
    return work


def _beside_forest(run: Run, address: str, table: Table) -> None:
    (series, steps), peer = run.size((2_000, 1_500), (2_000, 50)), rivals.bare_forest(run)
    for client in CLIENTS:
        with stage(run, address) as site:
            work = _work_off(site, Fleet(series, run.seed), series * steps, client)
        table.add(f"`run` with {client}", series, work.rate, work.micros, work.rate / peer)
    table.add("Peer: Random Cut Forest, with nothing to read", "", peer, 1e6 / peer)


def _beside_quix(run: Run, address: str, table: Table) -> None:
    messages = run.size(3_000_000, 100_000)
    with stage(run, address) as site:
        work, quix = _work_off(site, Fleet(_SERIES, run.seed), messages), _quix(run, site)
    table.add("`run` with confluent", _SERIES, work.rate, work.micros, work.rate / quix["rate"])
    table.add("Peer: Quix Streams with HalfSpaceTrees", _SERIES, quix["rate"], quix["micros"])
    table.notes.append(
        f"Quix Streams was timed on {quix['timed']:,} messages, after its first {quix['untimed']:,}. "
        f"It ran on {quix['versions']}."
    )


def _quix(run: Run, filled: Stage) -> dict:
    python = _QUIX / "bin" / "python"
    if not (_QUIX / "complete").exists():
        subprocess.run([sys.executable, "-m", "venv", _QUIX], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "quixstreams", "river"], check=True)
        (_QUIX / "complete").touch()
    script = Path(__file__).parents[1] / "quix_pipeline.py"
    untimed, timed = run.size((100_000, 300_000), (1_000, 5_000))
    words = [python, "-P", script, filled.address, filled.input, *LIMITS, untimed, timed]
    with use_measured_core():
        done = subprocess.run([*map(str, words)], capture_output=True, text=True, cwd=run.folder, timeout=600)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1]) | {"untimed": untimed, "timed": timed}


def _scale_out(run: Run, address: str, messages: int) -> Table:
    columns = (
        "Series",
        "Instances",
        "Messages/s",
        "µs of CPU each",
        "Against one",
        "The idlest's share of CPU",
    )
    table = Table("scale-out", columns, LIBRARIES[1:])
    works = {}
    for count in (1, 2, 4):
        with stage(run, address) as site:
            works[count] = _work_off(site, Fleet(_SERIES, run.seed), messages, instances=count)
    for count, work in works.items():
        against = f"{figure(work.micros / works[1].micros)}×", f"{work.least_share:.0%}"
        table.add(_SERIES, count, work.rate, work.micros, *(against if count > 1 else ()))
    return table


def _unkeyed(run: Run, address: str) -> Table:
    sizes, works = run.size((400_000, 4_000_000), (10_000, 20_000)), []
    for messages in sizes:
        with stage(run, address) as site:
            works.append(_work_off(site, Fleet(_SERIES, run.seed), messages, keyed=False))
    table = Table("unkeyed", ["Messages", "Messages/s", "µs of CPU each", "Growth"], LIBRARIES[1:])
    table.add(sizes[0], works[0].rate, works[0].micros)
    table.add(sizes[1], works[1].rate, works[1].micros, growth([work.micros for work in works]))
    return table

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
        yield _scale_out(run, address, run.size(1_500_000, 100_000))
        yield _unkeyed(run, address)


def _work_off(run: Run, filled: Stage, messages: int, client: str) -> Work:
    """A new group reads the backlog. The clock starts when it is ready."""
    with stage(run, filled.address, **{"input.topic": filled.input}) as group:
        return Work([group.start(client).ready()]).finish(messages)


def _beside_forest(run: Run, address: str, table: Table) -> None:
    (series, steps), peer = run.size((2_000, 1_500), (2_000, 150)), rivals.bare_forest(run)
    with stage(run, address) as filled:
        filled.feed(Fleet(series, run.seed), steps)
        for client in CLIENTS:
            work = _work_off(run, filled, series * steps, client)
            table.add(f"`run` with {client}", series, work.rate, work.micros, work.rate / peer)
    table.add("Peer: Random Cut Forest, with nothing to read", "", peer, 1e6 / peer)


def _beside_quix(run: Run, address: str, table: Table) -> None:
    messages = run.size(3_000_000, 400_000)
    with stage(run, address) as filled:
        filled.feed(Fleet(_SERIES, run.seed), messages // _SERIES)
        work, quix = _work_off(run, filled, messages, "confluent"), _quix(run, filled)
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
    works = {
        count: _share_out(run, address, Fleet(_SERIES, run.seed), messages, count) for count in (1, 2, 4)
    }
    for count, work in works.items():
        against = f"{figure(work.micros / works[1].micros)}×", f"{work.least_share:.0%}"
        table.add(_SERIES, count, work.rate, work.micros, *(against if count > 1 else ()))
    return table


def _share_out(run: Run, address: str, fleet: Fleet, messages: int, instances: int) -> Work:
    with stage(run, address) as site:
        with site.held_back():
            site.feed(fleet, messages // fleet.series)
            work = Work(await_shares([site.start("confluent", instance=n) for n in range(instances)]))
        return work.finish(messages)


def _unkeyed(run: Run, address: str) -> Table:
    # Not smaller: a daemon has read some 50,000 messages by the time it is seen to be ready.
    sizes, works = run.size((500_000, 5_000_000), (10_000, 20_000)), []
    for messages in sizes:
        with stage(run, address) as unkeyed:
            unkeyed.feed(Fleet(_SERIES, run.seed), messages // _SERIES, keyed=False)
            works.append(_work_off(run, unkeyed, messages, "confluent"))
    table = Table("unkeyed", ["Messages", "Messages/s", "µs of CPU each", "Growth"], LIBRARIES[1:])
    table.add(sizes[0], works[0].rate, works[0].micros)
    table.add(sizes[1], works[1].rate, works[1].micros, growth([work.micros for work in works]))
    return table

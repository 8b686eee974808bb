"""`run` on a backlog of one point a message, exactly once: by client, beside Quix Streams, and in a pair."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.fleet import LIMITS, Fleet
from benchmarks.speed.run import ROOT, Run, use_measured_core
from benchmarks.speed.stage import CLIENTS, LIBRARIES, Stage, Work, await_shares, broker, stage
from benchmarks.speed.tables import Table, at_least, figure, growth

_SERIES, _MANY_SERIES = 100, 10_000
_TARGETS = {"kafka-python": 80_000, "confluent": 250_000}
_QUIX = ROOT / ".cache" / "quix"  # Its pins clash with ours.


def measure(run: Run) -> Iterator[Table]:
    messages = run.size(3_000_000, 600_000)
    with broker() as address:
        with stage(run, address) as keyed:
            keyed.feed(Fleet(_SERIES, run.seed), messages // _SERIES)
            alone = {client: _work_off(run, keyed, messages, client) for client in CLIENTS}
            yield _beside_quix(run, keyed, messages, alone)
            works = {_SERIES: [alone["confluent"], _work_off(run, keyed, messages, "confluent", instances=2)]}
        with stage(run, address) as wide:
            wide.feed(Fleet(_MANY_SERIES, run.seed), messages // _MANY_SERIES)
            works[_MANY_SERIES] = [_work_off(run, wide, messages, "confluent", count) for count in (1, 2)]
        yield _scale_out(works)
        yield _unkeyed(run, address)


def _work_off(run: Run, filled: Stage, messages: int, client: str, instances: int = 1) -> Work:
    """A new group reads the backlog. The clock starts when its instances are ready."""
    with stage(run, filled.address, **{"input.topic": filled.input}) as group:
        return Work(await_shares([group.start(client, instance=n) for n in range(instances)])).finish(
            messages
        )


def _beside_quix(run: Run, filled: Stage, messages: int, ours: dict[str, Work]) -> Table:
    columns = f"{messages:,} messages of {_SERIES} series", "Messages/s", "µs of CPU each", "Target"
    table = Table("throughput", columns, LIBRARIES)
    for client, work in ours.items():
        table.add(f"`run` with {client}", work.rate, work.micros, at_least(work.rate, _TARGETS[client]))
    quix = _quix(run, filled)
    table.add("Quix Streams with HalfSpaceTrees", quix["rate"], quix["micros"])
    lead = ours["confluent"].rate / quix["rate"]
    table.add("`run` with confluent, against that", f"{figure(lead)}×", "", at_least(lead, 10, "×"))
    table.notes.append(
        f"The peer was timed on {quix['timed']:,} of them, after its first {quix['untimed']:,}. "
        f"It ran on {quix['versions']}."
    )
    return table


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


def _scale_out(works: dict[int, list[Work]]) -> Table:
    columns = "Series", "Instances", "Messages/s", "Against one", "µs of CPU each", "Intake", "Scoring"
    table = Table("scale-out", columns, LIBRARIES[1:])
    for series, (one, two) in works.items():
        table.add(series, 1, one.rate, "", one.micros)
        table.add(series, 2, two.rate, f"{figure(two.rate / one.rate)}×", two.micros, *two.stages())
    return table


def _unkeyed(run: Run, address: str) -> Table:
    # Not smaller: a daemon has read some 50,000 messages by the time it is seen to be ready.
    sizes, works = run.size((1_000_000, 10_000_000), (10_000, 20_000)), []
    for messages in sizes:
        with stage(run, address) as unkeyed:
            unkeyed.feed(Fleet(_SERIES, run.seed), messages // _SERIES, keyed=False)
            works.append(_work_off(run, unkeyed, messages, "confluent"))
    table = Table("unkeyed", ["Messages", "Messages/s", "µs of CPU each", "Growth", "Target"], LIBRARIES[1:])
    table.add(sizes[0], works[0].rate, works[0].micros)
    table.add(sizes[1], works[1].rate, works[1].micros, *growth(sizes, [work.micros for work in works]))
    return table

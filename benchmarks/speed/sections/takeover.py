"""How long series go unscored: from the signal until a new point of each is scored."""

import signal
import time
from collections.abc import Iterator

from benchmarks.speed.fleet import YOUNG, Fleet
from benchmarks.speed.run import Run
from benchmarks.speed.stage import CLIENTS, LIBRARIES, await_points, await_shares, broker, scored, stage
from benchmarks.speed.tables import Table

_SINCE_SNAPSHOT = 180  # Half the points that a series with a 10 s step gets between two snapshots.


def measure(run: Run) -> Iterator[Table]:
    fleet = Fleet(run.size(10_000, 100), run.seed)
    table = Table("takeover", [f"{fleet.series:,} series", "SIGTERM, s", "`kill -9`, s"], LIBRARIES[:1])
    with broker() as address, stage(run, address) as site:
        old = site.start(CLIENTS[0]).ready()
        site.warm(fleet, YOUNG + 10, [old])
        for turn, title in enumerate(["A restart", "A second instance takes over half of them"]):
            seconds = []
            for how in (signal.SIGTERM, signal.SIGKILL):
                running = await_shares(
                    [old, site.start(CLIENTS[0], instance=len(seconds) + 1)] if turn else [old]
                )
                site.warm(fleet, _SINCE_SNAPSHOT, running)
                began = time.monotonic()
                old.signal(how)
                old.exit_status()
                new = next((each for each in running if each is not old), None) or site.start(CLIENTS[0])
                goal = scored([new]) + fleet.series
                site.feed(fleet, 1)
                await_points([new.ready()], goal)
                seconds.append(time.monotonic() - began)
                new.until(lambda new=new: new.metric("series", state="watched") == fleet.series)
                old = new
            table.add(title, *seconds)
    yield table

"""How long the partitions of a stopped or killed instance go unscored, under the default config.

python -m benchmarks.takeover [--series N]

The clock runs from the signal until the other instance has scored a new point of every series.
"""

import argparse
import signal
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.broker import named_or_fresh_broker
from tests.daemon.feed import Feed
from tests.daemon.sites import Site, wait_for

WARM_POINTS = 700
POINTS_SINCE_SNAPSHOT = 90  # What a series with a 10 s step gets in the 15 minutes between snapshots.


def take_over(site, feed, old, how, series):
    """Of two running instances, one ends."""
    new = site.run()
    wait_for(lambda: [daemon.metric("partitions") for daemon in (old, new)] == [4, 4], 600)
    feed.send(range(series), POINTS_SINCE_SNAPSHOT)
    site.catch_up()
    moved = old.metric("series")
    began = time.monotonic()
    old.signal(how)
    old.exit_status()
    before = new.metric("points_total")
    feed.send(range(series), 1)
    wait_for(lambda: new.metric("points_total") >= before + series and new.metric("partitions") == 8, 600)
    seconds = time.monotonic() - began
    assert new.metric("series", state="watched") == series, "a series had to warm up again"
    print(f"{how.name}: {seconds:.1f} s to take over {moved:,.0f} of {series:,} series", flush=True)
    return new


def restart(site, feed, old, how, series):
    """All series move, to a process that has yet to start."""
    feed.send(range(series), POINTS_SINCE_SNAPSHOT)
    site.catch_up()
    began = time.monotonic()
    old.signal(how)
    old.exit_status()
    exited = time.monotonic() - began
    new = site.run()
    feed.send(range(series), 1)
    wait_for(lambda: new.metric("points_total") >= series, 600)
    seconds = time.monotonic() - began
    wait_for(lambda: new.metric("series", state="watched") == series, 10)
    print(
        f"{how.name}: {seconds:.1f} s to restart with all {series:,} series ({exited:.1f} s to exit)",
        flush=True,
    )
    return new


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=10_000)
    series = parser.parse_args().series
    with (
        named_or_fresh_broker() as address,
        tempfile.TemporaryDirectory() as directory,
        closing(Site(address, Path(directory), settings={})) as site,
    ):
        site.create_input(1)
        feed, daemon = Feed(site), site.run().ready()
        feed.send(range(series), WARM_POINTS)
        wait_for(lambda: daemon.metric("series", state="watched") == series, 1_800)
        for scenario in (restart, take_over):
            for how in (signal.SIGTERM, signal.SIGKILL):
                daemon = scenario(site, feed, daemon, how, series)


if __name__ == "__main__":
    main()

"""The daemon's memory over time, while series come and go.

python -m benchmarks.soak [--minutes N]

1,000 series report three times a second. Each second 10 of them end and 10 new ones begin, so each
warms up, falls silent, opens a no_data event and expires. Another 200 stay throughout.
"""

import argparse
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.broker import named_or_fresh_broker
from tests.daemon.feed import Feed
from tests.daemon.sites import Site

STEADY, PASSING, NEW_PER_SECOND = 200, 1_000, 10
POINTS_PER_SECOND = 3
SETTINGS = {"series.expire_after": "1m", "state.snapshot_every": "2m"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=20)
    minutes = parser.parse_args().minutes
    with (
        named_or_fresh_broker() as address,
        tempfile.TemporaryDirectory() as directory,
        closing(Site(address, Path(directory), SETTINGS)) as site,
    ):
        site.create_input(4)
        feed, daemon = Feed(site, step=1 / POINTS_PER_SECOND), site.run().ready()
        print("minute  memory MB  series now  series so far     points   events  snapshots", flush=True)
        began = time.monotonic()
        for second in range(1, minutes * 60 + 1):
            first = STEADY + second * NEW_PER_SECOND
            feed.send([*range(STEADY), *range(first, first + PASSING)], POINTS_PER_SECOND)
            time.sleep(max(0, began + second - time.monotonic()))
            if second % 60 == 0:
                megabytes = daemon.metric("process_resident_memory_bytes") / 1e6
                series, points, events, snapshots = map(
                    daemon.metric, ("series", "points_total", "events_total", "snapshots_total")
                )
                print(
                    f"{second // 60:6} {megabytes:10.1f} {series:11,.0f} {first + PASSING:14,}"
                    f" {points:10,.0f} {events:8,.0f} {snapshots:10,.0f}",
                    flush=True,
                )
        daemon.stop()


if __name__ == "__main__":
    main()

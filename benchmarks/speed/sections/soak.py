"""The daemon's memory over 20 minutes, while series come and go.

1,200 series report three times a second. Each second 10 of them end and 10 new ones begin, so each warms
up, falls silent, opens a no_data event and expires. 200 stay throughout.
"""

import time
from collections.abc import Iterator

import numpy as np

from benchmarks.speed.fleet import START
from benchmarks.speed.run import Run, memory
from benchmarks.speed.stage import CLIENTS, LIBRARIES, broker, head, iso, message, stage
from benchmarks.speed.tables import Table
from streamdetect.types.times import SECOND

_STEADY, _PASSING, _NEW_PER_SECOND = 200, 1_000, 10
_STEPS_PER_SECOND = 3
_SETTINGS = {"series.expire_after": "1m", "state.snapshot_every": "2m"}
_COUNTS = "series", "points_total", "events_total", "snapshots_total"


def measure(run: Run) -> Iterator[Table]:
    seconds, random = run.size(1_200, 10), np.random.default_rng(run.seed)
    columns = "Second", "Memory, MB", "Series so far", "Series now", "Points", "Events", "Snapshots"
    table = Table("soak", columns, LIBRARIES[:1])
    with broker() as address, stage(run, address, **_SETTINGS) as site:
        daemon, began = site.start(CLIENTS[0]).ready(), time.monotonic()
        for second in range(1, seconds + 1):
            first = _STEADY + second * _NEW_PER_SECOND
            heads = [*map(head, [*range(_STEADY), *range(first, first + _PASSING)])]
            for step, row in enumerate(random.normal(100, 2, (_STEPS_PER_SECOND, len(heads)))):
                stamp = iso(START + second * SECOND + step * SECOND // _STEPS_PER_SECOND)
                for (key, start), value in zip(heads, row.tolist(), strict=True):
                    site.sender.produce(site.input, message(start, stamp, value), key)
            site.flush()
            time.sleep(max(0, began + second - time.monotonic()))
            if second % (seconds // 5) == 0:
                megabytes = memory("VmRSS", daemon.process.pid) / 1e6
                table.add(
                    second, megabytes, first + _PASSING, *(int(daemon.metric(name)) for name in _COUNTS)
                )
    yield table

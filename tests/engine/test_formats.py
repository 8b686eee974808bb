"""State of each format, as a release wrote it, must open whole in every later one.

format-N.msgpack holds the parts of a snapshot taken after `fleet()[:SAVED]`. It is never written again.
"""

from pathlib import Path

import msgspec
import numpy as np
import pytest

from streamdetect.config import Config
from streamdetect.engine.core import Engine
from streamdetect.engine.migrations import OLDEST
from streamdetect.engine.snapshot import FORMAT
from streamdetect.types.times import MINUTE
from tests.points import START, by_time, noise, of_type, rows, series

CONFIG = Config(rules=[{"match": {"name": "orders"}, "aggregate": {"interval": "10m", "method": "median"}}])
SAVED, END = 1700, 2100
SAVED_FORMATS = range(OLDEST, FORMAT + 1)
TIMES = START + np.arange(END) * 5 * MINUTE


def fleet():
    job = noise(END, 1) + 40 * (np.arange(END) % 288 == 36)
    outage, orders, growth, load = (
        noise(END, 2),
        noise(END, 3),
        noise(END, 4),
        20 * np.sin(np.arange(END) / 9),
    )
    pump = np.column_stack([load + noise(END, 5), noise(END, 6) - load])
    outage[1690:1750] = 0
    growth[1720] *= 10
    orders[1730:1734] += 40
    pump[1740, 1] += 300
    return by_time(
        series(job, TIMES, "backup"),
        series(outage, TIMES, host="web-1"),
        series(np.cumsum(growth), TIMES, "requests_total"),
        series(orders, TIMES, "orders"),
        series(pump, TIMES, "pump", channels=["flow", "pressure"]),
    )


@pytest.mark.parametrize("number", SAVED_FORMATS)
def test_a_snapshot_carries_on_where_it_stopped(number):
    parts = msgspec.msgpack.decode((Path(__file__).parent / f"format-{number}.msgpack").read_bytes())
    engine, batch = Engine.restore(CONFIG, parts), fleet()
    assert engine.census() == {"warming": 0, "watched": 5, "silent": 0}
    assert len(engine.inspector.recent_points("backup").time) == 1440
    (outage,) = engine.open_events()
    assert (outage.series, rows([outage], TIMES)) == ('cpu{host="web-1"}', [1690])

    events = engine.step(batch[batch.time >= TIMES[SAVED]])
    opened = of_type(events)
    assert [event.series for event in opened] == ["requests_total", "orders", "pump"]
    assert rows(opened, TIMES) == [1720, 1732, 1740]
    assert opened[0].expected == pytest.approx(50 / 300, rel=0.02)
    assert opened[2].channels[0].name == "pressure"
    assert [event.reason for event in events if event.id == outage.id] == ["recovered"]

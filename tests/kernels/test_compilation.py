"""The compiled engine against its own source run by Python, where every index is checked."""

import os
import subprocess
import sys
from pathlib import Path

SCRIPT = """
import numpy as np
from streamdetect.domain.times import HOUR
from tests.points import START, by_time, detect, noise, series

times = START + np.arange(1100) * HOUR // 2
values = noise(1100) + 20 * np.sin(np.arange(1100) * np.pi / 24)
values[400] += 40
values[600:] += 90
pair = np.column_stack([values, noise(1100, 1) - values])
batch = by_time(series(pair, times, channels="ab"), series(np.cumsum(values), times, name="sent_total"))
for event in detect(batch, rules=[{"match": {"name": "sent*"}, "aggregate": {"interval": "1h"}}]):
    print(event.series, event.type, event.time, event.reason)
"""


def events(**environment):
    command, root = [sys.executable, "-W", "ignore", "-c", SCRIPT], Path(__file__).parents[2]
    return subprocess.check_output(command, cwd=root, env=os.environ | environment, text=True)


def test_interpreted_and_compiled_kernels_give_the_same_events():
    compiled = events()
    assert "new_normal" in compiled
    assert events(NUMBA_DISABLE_JIT="1") == compiled

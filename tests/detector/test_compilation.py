"""The compiled engine against its own source run by Python, where every index is checked."""

import os
import re
import select
import shutil
import subprocess
import sys
from pathlib import Path

from streamdetect.detector import jit_cache

SCRIPT = """
import numpy as np
from streamdetect.types.times import HOUR
from tests.points import START, by_time, detect, noise, series

times = START + np.arange(1100) * HOUR // 2
values = noise(1100) + 20 * np.sin(np.arange(1100) * np.pi / 24)
values[400] += 40
values[600:] += 90
pair = np.column_stack([values, noise(1100, 1) - values])
pair[700:, 1] += 60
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


def test_the_name_of_the_cache_covers_every_kernel_and_what_it_imports():
    root, needed = Path(jit_cache.__file__).parents[2], set()
    for path in (root / "streamdetect").rglob("*.py"):
        if re.search(r"^@(kernel|helper|subroutine)$", text := path.read_text(), re.MULTILINE):
            needed.add(path)
            for module, names in re.findall(
                r"^from (streamdetect\S*) import (\([^)]*|.*)", text, re.MULTILINE
            ):
                place = root / module.replace(".", "/")
                inside = [place / f"{name}.py" for name in re.findall(r"(\w+)(?: as \w+)?", names)]
                needed.update(inside if place.is_dir() else [place.with_suffix(".py")])
    assert len(needed) > 5
    assert needed <= set(jit_cache.SOURCES)


ONE_KERNEL = """
import logging, numpy as np
logging.basicConfig(level=logging.INFO)
from streamdetect.detector.rows import ROW, by_series
by_series(np.zeros(3, ROW), places := np.zeros(2, np.int32), np.zeros(3, ROW))
print(places[0])
"""
READ_ONLY = "import os; os.access = lambda *_: False"  # Permissions would not stop root.


def test_compiling_is_announced_and_never_writes_to_the_install(tmp_path):
    install, package = tmp_path / "install", Path(__file__).parents[2] / "streamdetect"
    shutil.copytree(package, install / "streamdetect", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "file").touch()
    before = set(install.rglob("*"))

    def notice(cache, prelude=""):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / cache)}
        command = [sys.executable, "-B", "-c", prelude + ONE_KERNEL]
        done = subprocess.run(command, cwd=install, env=environment, text=True, capture_output=True)
        assert done.stdout == "3\n", done.stderr
        return done.stderr

    assert "is not writable" in notice("file/cache")
    assert "later starts skip this" in notice("cache")
    assert notice("cache") == ""
    for path in (tmp_path / "cache").rglob("*.nbc"):
        path.write_bytes(path.read_bytes()[:-100])
    assert "later starts skip this" in notice("cache")
    assert notice("cache", READ_ONLY) == ""
    assert set(install.rglob("*")) == before


def test_the_second_compiler_ends_with_a_process_that_is_killed(tmp_path):
    (tmp_path / "slow.py").write_text("import time\ndef wait():\n    with open('pipe', 'w'): time.sleep(60)")
    os.mkfifo(tmp_path / "pipe")
    code = """import slow, streamdetect.detector.jit_cache as jit_cache
with jit_cache.compiled_meanwhile(slow.wait, by=slow.wait): pass"""
    environment = os.environ | {"NUMBA_NUM_THREADS": "2"}
    parent = subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, env=environment)
    with (tmp_path / "pipe").open() as held_by_the_child:
        parent.kill()
        parent.wait()
        assert select.select([held_by_the_child], [], [], 30)[0]

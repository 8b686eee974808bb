"""What every section gets, and the ways to time a function or a command. Linux only."""

import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

T = TypeVar("T")

ROOT = Path(__file__).parents[2]
CORES = sorted(os.sched_getaffinity(0))

# A child's peak memory starts from its parent's, so a small process stands in between.
_LAUNCHER = """
import os, subprocess, sys, time
began = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - began, usage.ru_maxrss * 1024)
sys.exit(bool(status))
"""


@dataclass(frozen=True)
class Run:
    quick: bool
    seed: int
    folder: Path

    def size(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    def median(self, measure: Callable[[], float], times: int = 3) -> float:
        return statistics.median(measure() for _ in range(self.size(times, 1)))


@contextmanager
def use_cores(cores: list[int]) -> Iterator[None]:
    """For this thread, and for good for the threads and processes that it starts meanwhile."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def use_measured_core(instance: int = 0) -> AbstractContextManager[None]:
    return use_cores([CORES[-1 - instance % len(CORES)]])


def use_other_cores() -> AbstractContextManager[None]:
    return use_cores(CORES[:-1] or CORES)


def cpu_seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.process_time()
    work(*arguments)
    return time.process_time() - began


def memory(field: str, process: int | str = "self") -> int:
    """Bytes: VmRSS is what is resident now, and VmHWM its peak."""
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1])


class Cost(NamedTuple):
    seconds: float
    peak_bytes: float
    log: str


def command(*words: object, stdin: Path | None = None, **environment: str) -> Cost:
    """Times `streamdetect` as a whole process."""
    program = [sys.executable, "-m", "streamdetect", *map(str, words)]
    with Path(stdin or os.devnull).open("rb") as given:
        done = subprocess.run(
            [sys.executable, "-c", _LAUNCHER, *program],
            stdin=given,
            capture_output=True,
            text=True,
            cwd=ROOT,
            env=os.environ | environment,
        )
    if done.returncode:
        raise RuntimeError(f"{' '.join(program)} failed:\n{done.stderr}")
    return Cost(*map(float, done.stdout.split()), done.stderr)

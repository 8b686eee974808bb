"""What each part of the detector earns: the same measures with that part switched off.

Run from the repository's root: python -m benchmarks.quality.ablation DATA_FOLDER

Constants are compiled into the kernels, so each variant runs in a process of its own with a fresh cache.
"""

import importlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

# Constants of streamdetect.detector.model to replace. A bare name is a view, whose weight becomes 0.
VARIANTS = {
    "All parts": {},
    **{f"No {view} view": {view: 0} for view in ("level", "jump", "swell", "tide", "miss", "drift", "clock")},
    "No rougher view": {"rougher": 0},
    "No stiller view": {"stiller": 0},
    "No cycle views": {"cycle": 0, "cycle run": 0},
    "No path lengths": {"isolation.PATH": 0.0},
    "No isolation beyond the samples": {"isolation.LOUDEST": 1e-9, "isolation.UNDAMPED": 0.0},
    "No agreement between views": {"isolation.AGREEMENT": 0.0, "isolation.BOTH": 0.0},
    "No habit": {"threshold.HABIT": 0.0},
    "No whiteness": {"threshold.WHITE_BELOW": 1e-9},
    "No echo or fatigue": {"threshold.ECHO": 0.0, "threshold.FATIGUE": 0.0},
    "No records": {"reach.RECORD": 1e9},
    "No schedule": {"schedule.PUNCTUAL": 2.0},
}
SEEDS = range(2000, 2010)


def switch_off(changes: dict) -> None:
    views = importlib.import_module("streamdetect.detector.model.views")
    for name, value in changes.items():
        module, _, constant = name.partition(".")
        if constant:
            setattr(importlib.import_module(f"streamdetect.detector.model.{module}"), constant, value)
        else:
            views.WEIGHTS[np.array(views.NAMES) == name] = value


def measure(folder: Path, title: str) -> None:
    switch_off(VARIANTS[title])
    from benchmarks.quality import ours
    from benchmarks.quality.data import find_sets
    from benchmarks.quality.table import print_head, print_row
    from tests.detection.scenarios import MUST_ALERT, MUST_STAY_QUIET, Maker, fault_of

    sets = {name: corpus for name, corpus in find_sets(folder).items() if corpus[0].values.shape[1] == 1}
    cases = [scenario(Maker(seed)) for scenario in MUST_ALERT + MUST_STAY_QUIET for seed in SEEDS]
    if not VARIANTS[title]:
        print_head("Variant", sets, f"Scenarios failed, of {len(cases)}")
    failed = sum(fault_of(case) is not None for case in cases)
    print_row(title, {name: ours.scores(corpus) for name, corpus in sets.items()}, failed)


if __name__ == "__main__":
    if len(sys.argv) == 3:
        measure(Path(sys.argv[1]), sys.argv[2])
    elif len(sys.argv) == 2:
        for title in VARIANTS:
            with tempfile.TemporaryDirectory() as cache:
                command = [sys.executable, "-m", __spec__.name, sys.argv[1], title]
                subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
    else:
        sys.exit(__doc__)

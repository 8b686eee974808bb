"""Each section is a module whose `measure(run)` yields tables."""

import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.speed import tables
from benchmarks.speed.run import ROOT, Run, use_measured_core
from streamdetect.config import Config
from streamdetect.engine.core import compile_kernels

USUAL = ("engine", "start", "files", "formats", "interfaces", "throughput", "live", "takeover")
ON_REQUEST = ("soak",)
PAGE = ROOT / "docs" / "speed.md"


def run_section(name: str, quick: bool, seed: int) -> None:
    compile_kernels(Config())
    with tempfile.TemporaryDirectory(prefix="speed-") as folder, use_measured_core():
        for table in import_module(f"{__name__}.{name}").measure(Run(quick, seed, Path(folder))):
            text = table.markdown(f"python -m benchmarks.speed {name} --seed {seed}")
            print(text, end="\n\n", flush=True)
            if not quick:
                PAGE.write_text(tables.replaced(PAGE.read_text(), table.name, text))

"""Tables and their places on the page."""

import math
import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from importlib.metadata import version
from pathlib import Path

from benchmarks.speed.run import CORES


@dataclass
class Table:
    name: str
    columns: Sequence[str]
    libraries: Sequence[str] = ()
    notes: list[str] = field(default_factory=list)
    rows: list[Sequence[str]] = field(default_factory=list)

    def add(self, *cells: object) -> None:
        texts = [cell if isinstance(cell, str) else figure(cell) for cell in cells]
        self.rows.append(texts + [""] * (len(self.columns) - len(texts)))

    def markdown(self, command: str) -> str:
        rule = ["---", *["--:"] * (len(self.columns) - 1)]
        lines = [f"| {' | '.join(cells)} |" for cells in (self.columns, rule, *self.rows)]
        versions = ", ".join(f"{name} {version(name)}" for name in ("numba", *self.libraries))
        origin = (
            f"`{command}`, {date.today()}. {_hardware()}; Python {platform.python_version()}, {versions}."
        )
        return "\n\n".join(["\n".join(lines), *self.notes, f"<sub>{origin}</sub>"])


def figure(number: float) -> str:
    """A count as it is, and a measurement to three digits."""
    if isinstance(number, int) or not number or not math.isfinite(number):
        return f"{number:,}"
    places = 2 - math.floor(math.log10(abs(number)))
    return f"{round(number, places):,.{max(places, 0)}f}"


def growth(costs: Sequence[float]) -> str:
    """How the cost of an item changes from the small size to the large one."""
    return f"{costs[1] / costs[0]:.2f}×"


def replaced(page: str, name: str, text: str) -> str:
    before, start, rest = page.partition(f"<!-- table: {name} -->\n")
    _, end, after = rest.partition("<!-- end of table -->")
    if not end:
        raise LookupError(f"the page has no markers for the table {name}")
    return f"{before}{start}{text}\n{end}{after}"


def _hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    kibibytes = int(Path("/proc/meminfo").read_text().split()[1])
    return f"{len(CORES)} cores of {model[1] if model else platform.machine()}, {kibibytes / 2**20:.0f} GiB"

"""Draws the pictures of detection.md from the engine's own output. Needs the `bench` extra.

Run from the repository's root: python -m docs.figures [DATA_FOLDER]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.quality import ours
from benchmarks.quality.data import find_sets
from streamdetect.types.times import MINUTE
from tests.points import START, engine, noise, series

FOLDER = Path(__file__).parent / "images"


def examples():
    rows = np.arange(1500)
    steady = noise(1500)
    steady[500] += 12
    steady[700:800] -= 30
    steady[1000:] += 8
    yield "A spike, an outage, and a step that becomes the new normal", steady, MINUTE, 300
    cycle = 10 * np.sin(rows * 2 * np.pi / 50)
    cycle[1100:1150] = 0
    yield "One cycle flattened", cycle + noise(1500, 1), MINUTE, 800
    rows = np.arange(11 * 288)
    job = 25 * (rows % 288 == 36) * (rows // 288 != 9)
    yield (
        "A nightly job that fails to run",
        job - 8 * np.cos(rows * 2 * np.pi / 288) + noise(rows.size, 2),
        5 * MINUTE,
        1700,
    )


def draw_examples() -> None:
    figure, axes = plt.subplots(6, 1, figsize=(10, 8), height_ratios=[3, 1] * 3, layout="constrained")
    for (title, values, step, first), above, below in zip(examples(), axes[::2], axes[1::2], strict=True):
        _, scores = engine().score(series(values, START + np.arange(values.size) * step))
        rows = np.arange(first, values.size)
        above.fill_between(
            rows, scores.lower[rows], scores.upper[rows], color="C0", alpha=0.2, lw=0, label="band"
        )
        above.plot(rows, values[rows], color="0.2", lw=0.6, label="value")
        above.fill_between(
            rows,
            0,
            1,
            where=scores.open[rows],
            transform=above.get_xaxis_transform(),
            color="C3",
            alpha=0.2,
            lw=0,
            label="event open",
        )
        above.set(xticks=[], xlim=(first, values.size), ylim=(values.min() - 8, values.max() + 8))
        above.set_title(title, loc="left")
        below.plot(rows, scores.score[rows], color="C3", lw=0.7)
        below.axhline(0.5, color="0.5", ls=":")
        below.set(xlim=(first, values.size), ylim=(0, 1), ylabel="score")
    axes[0].legend(loc="lower right", ncols=3)
    figure.savefig(FOLDER / "examples.png", dpi=90)


def draw_sensitivity(data: Path) -> None:
    figure, (caught, false) = plt.subplots(1, 2, figsize=(10, 3.4), layout="constrained")
    settings = np.linspace(0, 1, 11)
    for name, corpus in find_sets(data).items():
        if "-" in name:  # More of another set.
            continue
        results, points = (
            [ours.quality(corpus, setting) for setting in settings],
            sum(len(s.times) for s in corpus),
        )
        caught.plot(settings, [100 * result.caught / result.incidents for result in results], label=name)
        false.semilogy(settings, [1e5 * (result.alerts - result.caught) / points for result in results])
    caught.set(title="Incidents caught, %", xlabel="detector.sensitivity", ylim=(0, 100))
    false.set(title="False alerts per 100,000 points", xlabel="detector.sensitivity")
    caught.legend(ncols=3, loc="lower right")
    figure.savefig(FOLDER / "sensitivity.png", dpi=90)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    draw_examples()
    if len(sys.argv) > 1:
        draw_sensitivity(Path(sys.argv[1]))

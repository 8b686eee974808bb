"""`detect --prometheus`, over a range and ten times that: python -m benchmarks.prometheus"""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.speed.run import command
from streamdetect.config import Config
from streamdetect.engine.core import compile_kernels
from tests.prometheus.servers import victoria_metrics

SERIES, DAYS = 200, (2, 20)


def main() -> None:
    compile_kernels(Config())
    minutes = max(DAYS) * 1440
    start = (int(time.time()) // 60 - minutes) * 60
    values = np.random.default_rng(0).normal(100, 2, (SERIES, minutes)).round(1).tolist()
    samples = [
        (f'load{{host="h{n}"}}', v, start + 60 * i) for n in range(SERIES) for i, v in enumerate(values[n])
    ]
    print("| Range | Points | Seconds | Peak MB |\n| --- | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as folder, victoria_metrics(Path(folder), samples) as url:
        for days in DAYS:
            cost = command("detect", "--prometheus", url, "--query", "load", "--since", f"{days}d")
            points = cost.log.partition("Scored ")[2].split()[0]
            print(f"| {days}d | {points} | {cost.seconds:.1f} | {cost.peak_bytes / 1e6:.0f} |", flush=True)


if __name__ == "__main__":
    main()

"""Points with plain incidents, and the events that they must give."""

import json
from collections import defaultdict
from typing import NamedTuple

import msgspec
import numpy as np

from streamdetect.cli import main
from streamdetect.config import Config
from streamdetect.engine.core import Engine
from streamdetect.inputs.formats import Decoder, Message

START = 1_700_000_000
STEP = 60


class Point(NamedTuple):
    series: str
    timestamp: int
    value: float

    @property
    def json(self):
        return json.dumps(self._asdict()).encode()


def series(name, length, seed=0, start=START):
    """Noise, and from point 600 on a spike or an outage of 60 points every 250 points."""
    random = np.random.default_rng(seed)
    values = random.normal(100, 2, length).round(3)
    for turn, at in enumerate(range(600 + int(random.integers(100)), length, 250)):
        if (turn + seed) % 2:
            values[at] += 200
        else:
            values[at : at + 60] = 0
    return [Point(name, start + i * STEP, value) for i, value in enumerate(values.tolist())]


def outage(name, length):
    """Drops to 0 from point 700 to 759, and is usual otherwise."""
    values = np.random.default_rng(1).normal(100, 2, length).round(3)
    values[700:760] = 0
    return [Point(name, START + i * STEP, value) for i, value in enumerate(values.tolist())]


def interleaved(all_series):
    return [point for points in zip(*all_series, strict=True) for point in points]


def fleet(count, length):
    return interleaved([series(f"s{number}", length, number) for number in range(count)])


def one_after_another(count, length):
    """As files from different years would be sent."""
    years = np.random.default_rng(0).integers(-4, 2, count)
    starts = [START + int(year) * 365 * 86_400 for year in years]
    return [point for n, start in enumerate(starts) for point in series(f"s{n}", length, n, start)]


def story(events):
    """The messages about anomalies, in order, for each series."""
    told = defaultdict(list)
    for event in events:
        if event["kind"] == "anomaly":
            told[event["series"]].append(event)
    return dict(told)


def expected(points, config=None):
    config = config or Config()
    batch = Decoder(config.input).decode([Message(point.json) for point in points]).batch
    told = story(json.loads(msgspec.json.encode(Engine(config).step(batch))))
    assert told, "these points hold no incident, so the test would show nothing"
    return told


def detected(points, folder, capsys, *options):
    (path := folder / "points.jsonl").write_bytes(b"\n".join(point.json for point in points))
    capsys.readouterr()
    assert main(["detect", str(path), "--format=jsonl", *options]) == 0
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

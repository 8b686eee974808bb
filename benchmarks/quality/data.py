"""Reads a labelled set: a folder of CSV files with a labels.csv, or a plain clone of NAB."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from streamdetect.types.points import Batch, Source


@dataclass(frozen=True)
class Series:
    name: str
    times: np.ndarray  # Microseconds.
    values: np.ndarray  # A column for each channel.
    windows: list[tuple[int, int]]  # First and last row of each labelled stretch.

    def batch(self) -> Batch:
        channels = self.values.shape[1]
        sources = [Source(self.name, channel=f"c{i}" if channels > 1 else "") for i in range(channels)]
        index = np.tile(np.arange(channels), len(self.times))
        return Batch(sources, index, np.repeat(self.times, channels), self.values.ravel(), index == 0)


def find_sets(folder: Path) -> dict[str, list[Series]]:
    """`folder` is one set, or holds several."""
    if (folder / "labels" / "combined_windows.json").exists():
        windows = json.loads((folder / "labels" / "combined_windows.json").read_text())
        return {"nab": [_read(folder / "data" / name, pairs) for name, pairs in sorted(windows.items())]}
    found = {}
    for listing in sorted([*folder.glob("labels.csv"), *folder.glob("*/labels.csv")]):
        labels = pd.read_csv(listing, dtype={"series": str})
        files = [
            path for path in listing.parent.rglob("*.csv*") if path.name not in ("labels.csv", "split.csv")
        ]
        found[listing.parent.name] = [
            _read(path, labels[labels.series == _name(path)][["start", "end"]].to_numpy().tolist())
            for path in sorted(files)
        ]
    if not found:
        raise SystemExit(f"{folder} holds no labels.csv and is no clone of NAB")
    return found


def _name(path: Path) -> str:
    return path.name.partition(".csv")[0]


def _read(path: Path, pairs: list) -> Series:
    table = pd.read_csv(path, float_precision="round_trip")
    times = _micros(table.iloc[:, 0])
    order = np.argsort(times, kind="stable")
    edges = _micros(pd.Series([edge for pair in pairs for edge in pair])) if pairs else np.zeros(0)
    firsts, lasts = (
        np.searchsorted(times[order], edges[::2]),
        np.searchsorted(times[order], edges[1::2], "right") - 1,
    )
    windows = sorted(zip(firsts.tolist(), lasts.tolist(), strict=True))
    return Series(_name(path), times[order], table.iloc[:, 1:].to_numpy(float)[order], windows)


def _micros(column: pd.Series) -> np.ndarray:
    unit = {"unit": "s"} if pd.api.types.is_numeric_dtype(column) else {"format": "ISO8601"}
    return (
        pd.to_datetime(column, utc=True, **unit)
        .dt.tz_localize(None)
        .to_numpy("datetime64[us]")
        .astype(np.int64)
    )

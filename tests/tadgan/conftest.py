from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from streamdetect import hindsight
from streamdetect.cli import main

START = 1_700_000_040
TINY = {"window_size": 40, "steps": 120}
RELEASED = Path(__file__).with_name("model-0.1.0.onnx")  # Of `wave(period=7)`, in windows of 20.


def wave(count=1_200, flat=None, seed=0, period=20):
    """A noisy cycle, a point a minute; from `flat` on, 20 points stand still."""
    noise = np.random.default_rng(seed).normal(0, 0.3, count)
    value = 50 + 10 * np.sin(np.arange(count) * 2 * np.pi / period) + noise
    if flat:
        value[flat : flat + 20] = 50 + noise[:20]
    return pd.DataFrame({"timestamp": START + 60 * np.arange(count), "value": value})


@pytest.fixture(scope="session")
def model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "wave.onnx"
    hindsight.fit(wave(), out=path, **TINY)
    return path


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command in a fresh folder. Gives its output, or its errors if it is meant to fail."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        got, (out, errors) = main(list(map(str, words))), capsys.readouterr()
        assert got == status, errors
        return errors if status else out

    return run

import numpy as np
import pandas as pd
import pytest

from streamdetect import hindsight
from streamdetect.cli import main

START = 1_700_000_040
TINY = {"window_size": 40, "steps": 200}


def wave(count=1_200, flat=None, seed=0):
    """A noisy cycle of 20 minutes; from `flat` on, one cycle stands still."""
    noise = np.random.default_rng(seed).normal(0, 0.3, count)
    value = 50 + 10 * np.sin(np.arange(count) * np.pi / 10) + noise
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

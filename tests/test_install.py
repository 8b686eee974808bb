"""The package works when it is installed away from the checkout."""

import json
import os
import random
import select
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository of its own, so that uncommitted work is tested too."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    shutil.copytree(
        ROOT / "streamdetect", folder / "streamdetect", ignore=shutil.ignore_patterns("__pycache__")
    )
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "--message", "Copy"]):
        run(*git, *step)
    return folder


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Holds the declared dependencies alone, so that an undeclared one shows."""
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_demo_and_detect_run(repository, environment, tmp_path, origin):
    target = f"git+{repository.as_uri()}"
    if origin == "wheel":
        run(environment / "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, repository)
        [target] = tmp_path.glob("*.whl")
    run(environment / "pip", "uninstall", "--yes", "streamdetect")
    run(environment / "pip", "install", "--no-compile", target)
    away = {"cwd": tmp_path, "env": {key: text for key, text in os.environ.items() if key != "PYTHONPATH"}}
    place = run(environment / "python", "-c", "import streamdetect; print(streamdetect.__file__)", **away)
    assert place.startswith(str(environment.parent))

    noise = random.Random(0)
    rows = (
        f"{1_710_000_000 + 60 * step},{noise.gauss(50, 1) + 40 * (step == 900)}\n" for step in range(1_000)
    )
    (tmp_path / "cpu.csv").write_text("timestamp,value\n" + "".join(rows))
    events = run(environment / "streamdetect", "detect", "--format", "jsonl", "cpu.csv", **away)
    assert "2024-03-10T07:00:00Z" in [json.loads(line)["time"] for line in events.splitlines()]

    command = [environment / "streamdetect", "demo", "--set", "http.port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0, **away) as demo:
        try:
            line = b"none yet"
            while line and b"opened" not in line:
                assert select.select([demo.stdout], [], [], 180)[0], "the demo showed no event"
                line = demo.stdout.readline()
            assert line, "the demo ended without an event"
            demo.send_signal(signal.SIGTERM)
            demo.communicate(timeout=60)
            assert demo.returncode == 0
        finally:
            demo.kill()

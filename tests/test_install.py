"""The package works when it is installed away from the checkout."""

import http.client
import json
import os
import random
import re
import select
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def get(address, path):
    with closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        connection.request("GET", path)
        return connection.getresponse().read().decode()


def assets_missing_from(html):
    """The frame is a template, so only its text before the first `$` can be found."""
    assets = (ROOT / "streamdetect/outputs/page/assets").iterdir()
    texts = {asset.name: asset.read_text("utf-8") for asset in assets}
    texts["frame.html"] = texts["frame.html"].partition("$")[0]
    return {name for name, text in texts.items() if text not in html}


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
    events = run(
        environment / "streamdetect", "detect", "--format=jsonl", "--report=cpu.html", "cpu.csv", **away
    )
    assert "2024-03-10T07:00:00Z" in [json.loads(line)["time"] for line in events.splitlines()]
    assert assets_missing_from((tmp_path / "cpu.html").read_text("utf-8")) == {"page.js"}

    command = [environment / "streamdetect", "demo", "--set", "http.port=0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0, **away
    ) as demo:
        try:
            line, shown = b"none yet", b""
            while line and b"opened" not in line:
                assert select.select([demo.stdout], [], [], 180)[0], "the demo showed no event"
                shown += (line := demo.stdout.readline())
            assert line, f"the demo ended without an event:\n{shown.decode()}"
            address = re.search(r"on http://(\S+)/", shown.decode())[1]
            assert assets_missing_from(get(address, "/")) == {"report.js"}
            assert "plotly.js v" in get(address, "/plotly.js")[:200]
            demo.send_signal(signal.SIGTERM)
            demo.communicate(timeout=60)
            assert demo.returncode == 0
        finally:
            demo.kill()

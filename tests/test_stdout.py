"""Commands whose output cannot be written."""

import subprocess
import sys
from pathlib import Path

import pytest

FULL = "cannot write to standard output: No space left on device"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("--help >/dev/full", FULL),
        ("--version >&-", "standard output: it is closed"),
        ('detect "$1" --scores "$1.scores" >/dev/full', FULL),
        ('detect "$1" --scores /dev/full', "cannot write /dev/full: No space"),
    ],
)
def test_the_cause_is_one_line(tmp_path, command, words):
    rows = (f"{1_767_225_600 + 60 * step},{900 if step == 700 else step * 7 % 5}\n" for step in range(720))
    (path := tmp_path / "cpu.csv").write_text("timestamp,value\n" + "".join(rows))
    shell = ["sh", "-c", f'"$0" -m streamdetect {command}', sys.executable, path]
    done = subprocess.run(shell, capture_output=True, text=True)
    assert (done.returncode, words in done.stderr.splitlines()[-1]) == (1, True), done.stderr
    assert "Traceback" not in done.stderr

"""Files for `detect --feedback` that someone has typed."""

import json

import pytest

from streamdetect.cli import main
from tests.daemon.test_answers import faulty
from tests.daemon.traffic import detected

POINTS = faulty("cpu", {(300, 320): 40, (700, 720): 42, (1000, 1400): -40}, 1400, 1_767_571_200)


@pytest.mark.parametrize(
    ("text", "story"),
    [
        ("", ["05:00", "recovered", "11:40", "recovered", "16:40", "new_normal"]),
        ("{first} fine", ["05:00", "recovered", "16:40", "new_normal"]),
        ("\ufeffid;verdict\r\n\r\n{first:.8};FINE\r\n", ["05:00", "recovered", "16:40", "new_normal"]),
        ('{{"id": "{incident}", "verdict": "fine"}}', ["05:00", "recovered", "16:40", "new_normal"]),
        ("# Tests\n{first} fine 2026-01-05 05:10 # load\n{last} real", ["05:00", "feedback", "16:40"]),
        ("silence cpu from 2026-01-05T11:00Z for 6h", ["05:00", "recovered", "17:00", "new_normal"]),
    ],
)
def test_typed_lines(text, story, tmp_path, capsys):
    first, _, last = (each["id"] for each in detected(POINTS, tmp_path, capsys) if each["type"] == "opened")
    incident = detected(POINTS, tmp_path, capsys, "--incidents")[0]["id"]
    (path := tmp_path / "feedback.txt").write_text(text.format(first=first, last=last, incident=incident))
    events = detected(POINTS, tmp_path, capsys, "--feedback", str(path))
    assert [each["reason"] or each["time"][11:16] for each in events if each["type"] != "updated"] == story


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("0123abcd fine", "no event or incident has the id 0123abcd"),
        ("0123abcd ok", "line 2: 'ok' is not fine, real or undo"),
        ("0123abcd fine 01/02/2026", "line 2: '01/02/2026' is no time"),
        ("silence cpu for 2h", "line 2: cannot read"),
        ("silence {} from 2026-01-05 for 2h", "line 2: the matcher"),
        (json.dumps({"id": "0123abcd", "verdict": "fine", "at": "2026-01-05"}), "line 2: 'at' is no key"),
        (json.dumps({"id": "0123abcd"}), "line 2: Object missing required field `verdict`"),
    ],
)
def test_a_bad_line_is_named(line, advice, tmp_path, capsys):
    (points := tmp_path / "points.jsonl").write_bytes(POINTS[0].json)
    (path := tmp_path / "feedback.txt").write_text(f"\n{line}\n")
    assert main(["detect", str(points), "--feedback", str(path)]) == 2
    assert advice in capsys.readouterr().err

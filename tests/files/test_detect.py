"""`detect` from the command line."""

import csv
import io
import json
import select
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

from streamdetect.cli import main

START, STEP, SPIKE = 1_710_000_000, 60, 1_500
DETECT = [sys.executable, "-m", "streamdetect", "detect"]


def points(seed=0, count=2_000, spike=SPIKE):
    values = np.random.default_rng(seed).normal(50, 1, count).round(3)
    values[spike : spike + 1] += 30
    return [(START + STEP * place, value) for place, value in enumerate(values.tolist())]


def table(rows, heading="timestamp,value"):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([heading.split(","), *rows])
    return text.getvalue()


def save(name, rows, heading="timestamp,value"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(table(rows, heading))
    return name


def at(place):
    return f"{datetime.fromtimestamp(START + STEP * place, UTC):%FT%TZ}"


def openings(events):
    return [(event["series"], event["kind"], event["time"]) for event in events if event["type"] == "opened"]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def detect(capsys):
    """Returns the events and the summary."""

    def detect(*arguments):
        assert main(["detect", "--format", "jsonl", *arguments]) == 0
        out, err = capsys.readouterr()
        return [json.loads(line) for line in out.splitlines()], err

    return detect


def test_finds_a_spike_and_sums_up(detect):
    rows = [("cpu", *point) for point in points()] + [("new", *point) for point in points()[-20:]]
    rows += [("cpu", "never", 1), ("cpu", START + 1, "")]
    events, summary = detect(save("fleet.csv", rows, "series,timestamp,value"))
    assert openings(events) == [("cpu", "anomaly", at(SPIKE))]
    assert "2,020 points in 2 series" in summary and "1 anomaly" in summary
    assert "1 bad_timestamp, 1 not_a_number" in summary
    assert "1 series had too few points" in summary


@pytest.mark.parametrize("order", ["abc", "cab"])
@pytest.mark.parametrize("overlap", [0, 50])
def test_a_series_goes_on_through_several_files_in_any_order(detect, order, overlap):
    whole, _ = detect(save("cpu.csv", points()))
    parts = {"a": points()[: 700 + overlap], "b": points()[700 : 1_450 + overlap], "c": points()[1_450:]}
    events, summary = detect(*(save(f"{name}/cpu.csv", parts[name]) for name in order))
    assert events == whole and openings(events)
    assert "2,000 points in 1 series" in summary and "late" not in summary


def test_a_stray_timestamp_does_not_part_a_series(detect):
    whole, _ = detect(save("cpu.csv", points()))
    events, _ = detect(save("a/cpu.csv", [*points()[:1_450], (4e9, 1)]), save("b/cpu.csv", points()[1_450:]))
    assert openings(events) == openings(whole)


def test_a_series_keeps_its_unit_in_the_next_file(detect):
    save("a/cpu.csv", [(START, "950 ms")])
    save("b/cpu.csv", [(START + STEP, "1.25 s")])
    detect("a/cpu.csv", "b/cpu.csv", "--scores", "out.csv")
    assert [row["value"] for row in csv.DictReader(Path("out.csv").read_text().splitlines())] == [
        "950.0",
        "1250.0",
    ]


def test_files_with_one_name_for_the_same_period_are_kept_apart(detect, caplog):
    events, summary = detect(
        save("a/cpu.csv", points()), save("b/cpu.csv", points(spike=1_000)), "./a/cpu.csv"
    )
    assert openings(events) == [
        ('cpu{file="a/cpu.csv"}', "anomaly", at(SPIKE)),
        ('cpu{file="b/cpu.csv"}', "anomaly", at(1_000)),
    ]
    assert "4,000 points" in summary and "for the same period" in caplog.text


def test_silence_is_judged_file_by_file(detect):
    steady = points(spike=9_999)
    events, _ = detect(save("early.csv", steady[:900]), save("late.csv", steady[900:]))
    assert events == []
    rows = [("a", *point) for point in steady[:900]] + [("b", *point) for point in steady[:1_000]]
    events, _ = detect(save("both.csv", rows, "series,timestamp,value"))
    assert [opening[:2] for opening in openings(events)] == [("a", "no_data")]


def test_scores_have_a_row_a_point_and_hold_no_formula(detect):
    rows = [("=1+1;@x\x1b", *point) for point in points()]
    for _ in range(2):  # An earlier result may be replaced.
        detect(save("in.csv", rows, "series,timestamp,value"), "--scores", "out.csv")
    scores = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [(row["timestamp"], float(row["value"])) for row in scores] == [
        (at(place), value) for place, (_, value) in enumerate(points())
    ]
    assert {row["series"] for row in scores} == {"'=1+1;'@x\\x1b"}
    assert (scores[0]["score"], scores[0]["open"], scores[SPIKE]["open"]) == ("", "0", "1")
    assert float(scores[SPIKE]["score"]) > float(scores[SPIKE]["threshold"])


@pytest.mark.parametrize("format", ["table", "jsonl"])
def test_control_characters_never_reach_the_terminal(capsys, format):
    rows = [("cpu\x1b[2J\x9b\u202e", *point) for point in points()]
    assert main(["detect", "--format", format, save("in.csv", rows, "series,timestamp,value")]) == 0
    lines = capsys.readouterr().out.split("\n")
    assert all(map(str.isprintable, lines))
    if format == "jsonl":
        assert json.loads(lines[0])["series"] == rows[0][0]
    else:
        assert lines[0].startswith("TIME") and "opened" in lines[1] and "cpu\\x1b[2J" in lines[1]


@pytest.mark.parametrize(("format", "shown"), [("table", b"Z\\xfcrich"), ("jsonl", b"Z\\u00fcrich")])
def test_a_terminal_without_unicode(monkeypatch, format, shown):
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(written := io.BytesIO(), "ascii"))
    assert main(["detect", "--format", format, save("Zürich.csv", points())]) == 0
    assert shown in written.getvalue()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["cpu.csv", "missing.csv"], "'missing.csv': No such file"),
        (["cpu.csv", "."], "is a folder"),
        (["cpu.csv", "--scores", "./cpu.csv"], "also an input"),
        (["cpu.csv", "--scores", "link.csv"], "also an input"),
        (["--scores", "cpu.csv", "mem.csv"], "holds other data"),
        (["cpu.csv", "--scores", "no/out.csv"], "folder that exists"),
    ],
)
def test_paths_are_checked_before_any_work(capsys, arguments, cause):
    save("cpu.csv", points())
    save("mem.csv", points())
    Path("link.csv").symlink_to("cpu.csv")
    assert main(["detect", *arguments]) == 2
    out, err = capsys.readouterr()
    assert not out and cause in err
    assert Path("cpu.csv").read_text() == table(points())


def test_an_unusable_file_stops_the_run_before_any_result(capsys):
    assert (
        main(["detect", save("cpu.csv", points()), save("bad.csv", [("01/02/2024", 1)]), "--scores", "s"])
        == 1
    )
    assert not capsys.readouterr().out and not Path("s").exists()


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_standard_input_is_scored_as_it_arrives(detect, form):
    expected, _ = detect(save("stdin.csv", points()))
    lines = table(points()).splitlines(keepends=True)
    if form == "jsonl":
        lines = ["\n", *(json.dumps({"timestamp": time, "value": value}) + "\n" for time, value in points())]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([*DETECT, "--format", "jsonl", "-"], **pipes) as process:
        process.stdin.write("".join(lines[: SPIKE + 2]).encode())
        assert select.select([process.stdout], [], [], 240)[0], "no event came while the input was open"
        first = process.stdout.readline()
        rest, _ = process.communicate("".join(lines[SPIKE + 2 :]).encode())
    assert [json.loads(line) for line in (first + rest).splitlines()] == expected
    assert process.returncode == 0


def trickle(monkeypatch, pieces):
    left = iter(pieces)

    class Trickle(io.RawIOBase):
        def readable(self):
            return True

        def readinto(self, buffer):
            piece = next(left, "").encode()
            buffer[: len(piece)] = piece
            return len(piece)

    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(Trickle())))


@pytest.mark.parametrize("titles", [1, 5])
def test_a_stream_can_arrive_a_line_at_a_time(detect, monkeypatch, titles):
    pieces = ["time;ho", "st;a;b\r", "\n1;x;1;\n", "2;y;2,5;3\n", "3;x;4;5"]
    trickle(monkeypatch, ["Report\n"] * titles + pieces)
    _, summary = detect("-", "--scores", "out.csv")
    scores = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert sorted(row["series"] for row in scores) == [f'stdin{{host="{host}"}}' for host in "xxy"]
    assert "bad_" not in summary


@pytest.mark.parametrize(
    ("heading", "cells"),
    [("errors_total", []), ('errors_total{job="api"}', []), ("metric,value", ["errors_total"])],
)
def test_a_column_named_like_a_counter_is_scored_as_a_rate(detect, heading, cells):
    errors = np.random.default_rng(0).poisson(0.02, 2_000)
    errors[SPIKE] = 60
    rows = [(START + STEP * place, *cells, total) for place, total in enumerate(errors.cumsum().tolist())]
    events, _ = detect(save("export.csv", rows, f"timestamp,{heading}"))
    assert [
        (event["name"], event["time"], event["value"]) for event in events if event["type"] == "opened"
    ] == [("export", at(SPIKE), 1.0)]


@pytest.mark.parametrize(
    "start", [['ue": 1}'], ["# DML", "# CONTEXT-DATABASE: x"], ["==> a <==", "", "ue=1"]]
)
@pytest.mark.parametrize("line", ["cpu value=1 %d", '{"series": "cpu", "timestamp": %d, "value": 1}'])
def test_a_stream_of_messages_may_start_with_other_lines(detect, monkeypatch, start, line):
    trickle(monkeypatch, [f"{text}\n" for text in start + [line % (START + place) for place in range(8)]])
    _, summary = detect("-")
    assert "Scored 8 points in 1 series" in summary


def test_a_rule_that_no_series_gets_is_named(detect):
    rules = "rules=[{match: {labels: {Env: prod}}}, {match: {labels: {env: prod}}}, {match: {name: cpu}}]"
    _, summary = detect(save("cpu.csv", [(START, "prod", 1)], "timestamp,Env,value"), "--set", rules)
    assert "No series got rule 1, rule 3." in summary


def test_a_short_series_is_named_although_it_has_expired(detect):
    rows = [(START + 3_600 * hour, "long", hour % 7) for hour in range(600)]
    rows += [(START + 3_600 * hour, "short", 1) for hour in range(10)]
    _, summary = detect(save("cpu.csv", rows, "timestamp,series,value"))
    assert "1 series had too few points to get past warm-up, so could not alert: short" in summary


def test_a_stream_that_mixes_series_is_refused_before_its_end(monkeypatch, capsys, caplog):
    rows = [(time, host, value) for time, value in points(count=40) for host in (1, 2)]
    trickle(monkeypatch, table([*rows, ("unread", 1, 1)], "timestamp,host,value").splitlines(keepends=True))
    assert main(["detect", "-"]) == 1
    errors = capsys.readouterr().err + caplog.text
    assert "files.labels=[host]" in errors and "unread" not in errors

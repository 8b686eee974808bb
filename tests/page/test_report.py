"""`--report`, from the command to Chromium."""

import csv
import errno
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas
import pytest
from playwright.sync_api import expect

from streamdetect.cli import main
from streamdetect.inputs.formats import encode_points
from streamdetect.outputs.reports import contents, selection
from streamdetect.outputs.terminal import EventPrinter
from tests.page.fleet import spiked
from tests.page.served import HOSTILE, as_shown, raised
from tests.points import by_time, minutes, noise, series


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lines(*batches):
    return b"".join(message + b"\n" for batch in batches for _, message in encode_points(batch))


def save(*batches, name="in.jsonl"):
    Path(name).write_bytes(lines(*batches))
    return name


def run(*arguments):
    assert main([*arguments, "--report", "out.html"]) == 0
    return Path("out.html").resolve().as_uri()


def content(path="out.html"):
    return json.loads(re.search(r'id="data">(.*?)</script>', Path(path).read_text("utf-8"))[1])


def test_detect_draws_several_files_and_channels_beside_unchanged_scores(open_tab, capsys):
    pump = np.column_stack([noise(600, 1), spiked(600, 400)])
    files = (
        save(series(noise(600))),
        save(series(pump, name="pump", channels=["flow", "heat"]), name="b.jsonl"),
    )
    main(["detect", *files, "--scores", "alone.csv"])
    alone = capsys.readouterr().out
    tab = open_tab(run("detect", *files, "--scores", "both.csv"))
    assert (capsys.readouterr().out, Path("both.csv").read_text()) == (alone, Path("alone.csv").read_text())

    tab["#members a"].click()
    assert pump[:, 1].tolist() in [trace["y"] for trace in tab.drawn()]
    expect(tab["#verdict"]).to_contain_text("1 eventheat of pump went back to normal")
    tab["#channel"].select_option("flow")
    assert pump[:, 0].tolist() in [trace["y"] for trace in tab.drawn()]
    tab[".event"].click()
    expect(tab["#channel"]).to_have_value("heat")
    assert tab.time_range()[0][:16] == "2026-01-05 05:40"
    tab["#search"].fill('CPU{""}')
    tab["#search"].press("Enter")
    expect(tab["#verdict"]).to_contain_text("No event was found")


@pytest.mark.parametrize("command", ["detect", "analyze"])
def test_names_stay_text(open_tab, command):
    batches = [series(spiked(900, 600), name=name) for name in HOSTILE]
    tab = open_tab(run(command, save(*batches, name="<img src=x>.jsonl")))
    tab.drawn("#stack" if command == "detect" else "#chart")
    expect(tab["#subtitle"]).to_have_text("<img src=x>.jsonl")
    shown = set()
    for link in tab["#list a"].all():
        link.click()
        expect(link).to_have_attribute("aria-current", "true")
        expect(tab["#figure"]).to_be_visible()
        shown.add(tab["#name"].text_content()[:200])
    assert shown == {as_shown(name)[:200] for name in HOSTILE}
    assert (tab["img"].count(), tab["script"].count(), tab["a[href^=https]"].count()) == (0, 3, 0)


def test_a_run_that_scores_nothing_still_has_a_report(open_tab):
    Path("ignore.yaml").write_text("rules: [{ignore: true}]")
    tab = open_tab(run("detect", save(series(noise(10))), "--config", "ignore.yaml"))
    expect(tab["#blank"]).to_have_text("No point was scored, so there is nothing to draw.")
    expect(tab["#tiles"]).to_contain_text("10 ignored")


def test_analyze_shows_the_intervals_that_it_prints_and_why_it_left_a_series_out(capsys):
    Path("config.yaml").write_text(
        "{rules: [{match: {name: debug}, ignore: true}], series: {max_per_partition: 3}}"
    )
    others = {"short": noise(3), "debug": noise(50), "void": noise(50) * np.nan, "extra": noise(50)}
    batches = series(spiked(900, 600) * 1e6), *(series(values, name=name) for name, values in others.items())
    run("analyze", save(*batches), "--format", "csv", "--config", "config.yaml")
    printed = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    starts = [np.datetime64(row["start"][:-1], "ms").astype(int) for row in printed]
    assert [mark["start"] for mark in content()["series"][0]["marks"]] == starts != []
    assert re.search(r"from [\d,]+ to [\d,]+$", content()["series"][0]["marks"][0]["summary"])
    states = {each["id"]: each["verdict"]["state"] for each in content()["series"][1:]}
    assert states == {
        "short": "too short",
        "debug": "ignored",
        "void": "not scored",
        "extra": "over the limit",
    }
    assert "1 series was ignored by a rule." in content()["overview"]["notices"]


@pytest.mark.parametrize("values", [np.r_[[0.4] * 400, 5e4], noise(400) / 1e9])
def test_the_band_is_drawn_where_it_is(values):
    run("detect", save(series(values, name="level")), "--scores", "scores.csv")
    drawn, exact = content()["series"][0]["charts"][0][1], pandas.read_csv("scores.csv")
    allowed = (exact["upper"] - exact["lower"]).to_numpy()[-100:] / 100 + abs(values[-100:]) * 1e-12
    for name in ("expected", "lower", "upper"):
        assert (abs(exact[name].to_numpy()[-100:] - drawn[name][-100:]) <= allowed).all()


def test_a_short_series_that_has_expired_is_not_called_normal():
    run("detect", save(series(noise(3), name="brief"), series(noise(12_000))))
    assert {each["id"]: each["verdict"]["state"] for each in content()["series"]}["brief"] == "too short"


def test_a_reader_that_leaves_does_not_cut_the_scores_short(monkeypatch, capsys):
    def refuse(*_):
        raise BrokenPipeError

    monkeypatch.setattr(EventPrinter, "write", refuse)
    files = (save(series(raised(40), name=name), name=f"{name}.jsonl") for name in "ab")
    assert main(["detect", *files, "--scores", "scores.csv"]) == 0
    assert len(pandas.read_csv("scores.csv")) == 800


def test_a_big_input_is_cut_down_and_says_how(monkeypatch):
    for name, limit in {"MOST_SERIES": 3, "MOST_CHARTS": 3, "MOST_POINTS": 3_000}.items():
        monkeypatch.setattr(selection, name, limit)
    monkeypatch.setattr(contents, "MOST_MARKS", 3)
    monkeypatch.setattr("streamdetect.outputs.reports.detect._ROWS_AT_ONCE", 1_000)
    long = spiked(20_000, 12_345, by=500)
    others = [series(raised(40 + n, last=1), name=f"odd{n}") for n in range(14)]
    run("detect", save(series(noise(400), name="calm"), *others, name="a.jsonl"), save(series(long)))
    found = content()
    drawn = sorted((each for each in found["series"] if each["charts"]), key=lambda each: each["id"])
    assert [each["id"] for each in drawn] == ["cpu", "odd12", "odd13"]
    calm = next(each["verdict"] for each in found["series"] if each["id"] == "calm")
    assert (calm["state"], "no room for its chart" in calm["notes"][0]) == ("normal", True)
    assert "Charts of 13 series are left out, 12 of them with events" in found["overview"]["notices"][0]
    assert sum(len(each["charts"][0][1]["time"]) for each in drawn) <= 3_000
    chart = drawn[0]["charts"][0][1]
    assert {long.min(), *long[12_300:12_400]} <= set(chart["value"])
    assert (chart["time"][0], chart["time"][-1]) == tuple(minutes(20_000)[[0, -1]] // 1000)
    assert "of 20,000 values" in drawn[0]["verdict"]["notes"][0]


@pytest.mark.parametrize("command", ["detect", "analyze"])
@pytest.mark.parametrize(
    "path", ["in.jsonl", "link.html", "other.html", "no/out.html", ".", "-", "scores.csv", "x" * 300]
)
def test_a_bad_path_fails_before_the_work_and_harms_nothing(command, path, capsys):
    Path("link.html").symlink_to(save(series(raised(40))))
    Path("other.html").write_text("<!doctype html>\nmine")
    before = {each: each.read_bytes() for each in Path().iterdir()}
    assert main([command, "in.jsonl", "--scores", "scores.csv", "--report", path]) == 2
    out, err = capsys.readouterr()
    assert (out, "--report" in err) == ("", True)
    assert {each: each.read_bytes() for each in Path().iterdir()} == before


def test_a_full_disk_leaves_the_earlier_report(monkeypatch, capsys):
    run("detect", save(series(raised(40))))
    earlier = Path("out.html").read_bytes()

    def disk_is_full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", disk_is_full)
    assert main(["detect", "in.jsonl", "--report", "out.html"]) == 1
    assert "cannot write out.html: No space left" in capsys.readouterr().err
    assert sorted(each.name for each in Path().iterdir()) == ["in.jsonl", "out.html"]
    assert Path("out.html").read_bytes() == earlier


@pytest.mark.parametrize("ending", ["interrupt", "reader leaves"])
def test_standard_input_gets_its_report_however_it_ends(ending):
    command = [sys.executable, "-m", "streamdetect", "detect", "-", "--format=jsonl", "--report=out.html"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(lines(series(raised(40))))
        process.stdin.flush()
        assert b"opened" in process.stdout.readline()
        if ending == "interrupt":
            process.send_signal(signal.SIGINT)
        else:
            process.stdout.close()
            process.stdin.write(lines(series(raised(40), name="later")))
            process.stdin.close()
        assert process.wait(120) == (130 if ending == "interrupt" else 0)
    overview = content()["overview"]
    assert overview["subtitle"] == "standard input"
    assert (overview["tables"][0]["total"], len(overview["notices"])) == (
        (1, 1) if ending == "interrupt" else (2, 0)
    )


def test_it_says_why_of_each_series_that_could_not_alert(open_tab):
    Path("config.yaml").write_text(
        "{rules: [{match: {name: debug}, ignore: true}, {no_data: off}], series: {max_per_partition: 4}}"
    )
    counts = {"calm": 900, "debug": 50, "short": 5, "young": 100, "void": 50, "extra": 50}
    batches = (series(noise(n) * (np.nan if name == "void" else 1), name=name) for name, n in counts.items())
    tab = open_tab(run("detect", save(by_time(*batches)), "--config", "config.yaml"))
    for name, words in {
        "debug": "rule 1 (debug) ignores it",
        "short": "too few points",
        "young": "partly judged",
        "void": "None of its points could be scored",
        "extra": "at the limit of 4 series",
        "clam": "The input has no series with this id",
    }.items():
        tab["#search"].fill(name)
        tab["#search"].press("Enter")
        expect(tab["#verdict"]).to_contain_text(words)
    expect(tab["#tiles"]).to_contain_text("Series4")


def test_the_strongest_event_has_a_link_and_a_silence_its_length(open_tab):
    hours = minutes(30 * 1440)[::60]
    batches = [series(spiked(720, 200 + by // 10, by), hours, name=f"by{by}") for by in (40, 4000, 400)]
    first = save(by_time(*batches, series(noise(600), hours[:600], name="gone")))
    tab = open_tab(run("detect", first, save(series(noise(50), hours[:50] + 10**14), name="later.jsonl")))
    expect(tab["#tables .event"].filter(has_text="gone")).to_contain_text(re.compile("open for 5 d$"))
    tab["#tables h2 a"].click()
    expect(tab["#name"]).to_have_text("by4000")
    tab["#tables"].get_by_role("button", name="Strength").click()
    expect(tab["#tables .said"]).to_contain_text(["by4000 ", "by400 ", "by40 ", "gone"])


def test_a_channel_without_a_chart_is_not_replaced_by_another(open_tab, monkeypatch):
    monkeypatch.setattr(selection, "MOST_CHARTS", 1)
    pump = np.column_stack([spiked(900, 300, by=400), spiked(900, 700, seed=1)])
    monkeypatch.setattr(selection, "_LEADING_SHARE", 0)
    tab = open_tab(run("detect", save(series(pump, name="pump", channels=["flow", "heat"]))))
    tab["#tables .event"].filter(has_text="heat").click()
    expect(tab["#notes"]).to_contain_text("no chart of the channel heat")
    expect(tab["#figure"]).to_be_hidden()

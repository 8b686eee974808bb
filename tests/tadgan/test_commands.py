import io
import json
import re
import shlex
import uuid
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from streamdetect import hindsight
from streamdetect.hindsight import intervals, preparation
from streamdetect.tadgan.files import load_model
from streamdetect.types.errors import UsageError
from streamdetect.types.times import MINUTE
from tests.tadgan.conftest import RELEASED, START, wave

ROOT = Path(__file__).parents[2]
TAXI = ROOT.parent / "shared/data/nab/realKnownCause/nyc_taxi.csv.gz"
QUICK = "--set", "train.steps=2"


def at(row):
    return START + 60 * row


def plateau():
    value = np.sin(np.linspace(0, 200, 1000))
    value[400:425] = 0
    return wave(1000).assign(value=value)


@pytest.mark.parametrize("seed", range(5))
def test_the_forest_finds_the_plateau_and_nothing_else(run, seed):
    plateau().to_csv("sine.csv", index=False)
    out = run("analyze", "sine.csv", "--format=csv", "--scores=s.csv", f"--set=analyze.forest.seed={seed}")
    [(series, start, end, _)] = pd.read_csv(io.StringIO(out), parse_dates=["start", "end"]).to_numpy()
    assert series == "sine" and at(330) < start.timestamp() <= at(412) <= end.timestamp() < at(495)
    assert 397 <= pd.read_csv("s.csv")["score"].idxmax() <= 427  # The edges are its strangest part.


def test_analyze_and_evaluate_agree_with_the_python_calls(run, model_path):
    (frame := wave(flat=600, seed=1)).to_csv("a.csv", index=False)
    labels = pd.DataFrame({"series": "a", "start": [at(600), at(900)], "end": [at(619), at(910)]})
    labels.to_csv("labels.csv", index=False)
    method = "--method", "tadgan", "--model", model_path
    Path("found.csv").write_text(run("analyze", "a.csv", *method, "--format", "csv"))
    evaluate = "evaluate", "a.csv", "--labels", "labels.csv", "--format", "json"
    figures = json.loads(run(*evaluate, *method))
    assert figures["overlap"] == {"precision": 1, "recall": 0.5, "f1": 2 / 3, "tp": 1, "fp": 0, "fn": 1}
    assert figures == json.loads(run(*evaluate, "--detected", "found.csv"))
    ours = hindsight.evaluate(frame, labels, hindsight.fit_detect(frame, window_size=20, steps=20))
    assert ours["overlap"] == figures["overlap"]
    assert (
        hindsight.evaluate(frame, labels, hindsight.detect(frame, model_path))["weighted"]
        == figures["weighted"]
    )
    live = json.loads(run(*evaluate, f"--set=detector.tadgan.model={model_path}"))
    assert 0 <= live["time_to_detect_seconds"] < 1200 and live["false_alerts_per_day"] == 0


@pytest.mark.parametrize(
    "labels",
    [
        f"series,start,end\na,{at(10)},{at(20)}\n",
        "\ufeffSeries;Start;End\r\na;14.11.2023 22:24;14.11.2023 22:34\r\n\r\n",
        "start,end,note\n2023-11-14T23:24:00+01:00,2023-11-14 22:34:00,deploy\n",
    ],
)
def test_labels_are_read_as_people_save_them(run, labels):
    wave(101).to_csv("a.csv", index=False)
    Path("labels.csv").write_text(labels)
    Path("found.csv").write_text(f"series,start,end\na,{at(10)},{at(20)}\n")
    figures = json.loads(
        run("evaluate", "a.csv", "--labels=labels.csv", "--detected=found.csv", "--format=json")
    )
    assert figures["weighted"]["f1"] == 1 and figures["flagged_share"] == 601 / 6000


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("train --out m.onnx", 2, "either FILE... or --from-topic"),
        ("train a.csv --out labels.csv", 2, "holds other data"),
        ("train a.csv --out m.onnx --preset big", 2, "train.preset"),
        ("train a.csv --out m.onnx --interval 1h", 1, "needs 132 rows at the interval of 1h"),
        ("train a.csv --out m.onnx --interval 1ms --set train.aggregate=sum", 2, "at most 1,000,000"),
        ("train a.csv --out m.onnx --interval 1s", 1, "about every 1s, and 'a' has one every 1m"),
        ("analyze a.csv --model m.onnx", 2, "--model goes with --method tadgan"),
        ("analyze a.csv --seed 3", 2, "--seed is for training"),
        ("analyze a.csv --method tadgan --model m.onnx --interval 1h", 2, "--interval is for training"),
        ("evaluate a.csv --labels none.csv", 2, "cannot read 'none.csv'"),
        ("evaluate a.csv --labels labels.csv --set detector.tadgan.model=m.onnx", 2, "cannot read the model"),
        ("check --set detector.tadgan.model=m.onnx", 2, "cannot read the model m.onnx"),
        ("check --set 'rules=[{model: m.onnx}]'", 2, "cannot read the model m.onnx"),
        ("check --set 'rules=[{model: m.onnx, scorers: [forest]}]'", 2, "its scorers lack tadgan"),
        ("check --set 'rules=[{model: m.onnx}, {scorers: [tadgan]}]'", 2, "set detector.tadgan.model"),
        ("analyze a.csv --set analyze.forest.window_size=400", 1, "needs 800 rows"),
        ("detect a.csv --set detector.tadgan.model=m.onnx", 2, "cannot read the model m.onnx"),
        ("detect a.csv --set 'rules=[{scorers: [tadgan]}]'", 2, "set detector.tadgan.model"),
        ("evaluate a.csv --labels labels.csv --method forest", 2, "names none of the series"),
        ("evaluate a.csv --labels a.csv", 1, "series, start and end"),
        ("evaluate a.csv --labels swapped.csv", 1, "line 2 needs two times"),
    ],
)
def test_a_mistake_gets_its_cause(run, words, status, message):
    wave(300).to_csv("a.csv", index=False)
    Path("labels.csv").write_text(f"series,start,end\nb,{at(1)},{at(2)}\n")
    Path("swapped.csv").write_text(f"series,start,end\na,{at(2)},{at(1)}\n")
    assert message in run(*shlex.split(words), status=status)


def test_commands_that_score_no_stream_need_no_model(run, monkeypatch):
    wave(300).to_csv("a.csv", index=False)
    Path("labels.csv").write_text(f"start,end\n{at(1)},{at(2)}\n")
    monkeypatch.setenv("STREAMDETECT_DETECTOR__TADGAN__MODEL", "elsewhere.onnx")
    assert run("analyze", "a.csv", "--format=csv").startswith("series,")
    assert "CAUGHT" in run("evaluate", "a.csv", "--labels=labels.csv", "--method=forest")


def test_no_label_is_lost_or_out_of_place_unnoticed(run, caplog):
    for name in "ab":
        wave(101).to_csv(f"{name}.csv", index=False)
    rows = f"a,{at(1)},{at(2)}\n,{at(5)},{at(6)}\na,{at(500)},{at(600)}\n"
    Path("labels.csv").write_text("series,start,end\n" + rows)
    options = "--labels=labels.csv", "--method=forest", "--format=json"
    overlap = json.loads(run("evaluate", "a.csv", *options))["overlap"]
    assert overlap["tp"] + overlap["fn"] == 3
    assert "1 intervals of 'a' lie outside its data" in caplog.text
    assert "name no series" in run("evaluate", "a.csv", "b.csv", *options, status=2)


@pytest.mark.parametrize("method", ["forest", "tadgan"])
def test_a_short_channel_or_series_does_not_hide_the_others(model_path, method, caplog):
    frame, model = wave(flat=600, seed=1).assign(series="a"), model_path if method == "tadgan" else None
    found = hindsight.detect(frame, model)
    mixed = pd.concat([frame.assign(rare=frame.value[:10]), wave(10).assign(series="b")])
    assert len(found)
    pd.testing.assert_frame_equal(hindsight.detect(mixed, model), found)
    assert "Passed over the channel 'rare'" in caplog.text and "Passed over 'b'" in caplog.text


def test_a_series_far_slower_than_the_model_is_refused(run, model_path):
    wave()[::7].to_csv("a.csv", index=False)
    message = run("analyze", "a.csv", "--method=tadgan", "--model", model_path, status=1)
    assert "about every 1m, and 'a' has one every 7m" in message
    wave().to_csv("b.csv", index=False)
    run("train", "a.csv", "b.csv", "--out=m.onnx", *QUICK)
    assert [profile.series for profile in load_model("m.onnx").card.profiles] == ["b"]


def test_one_model_holds_each_channel_as_the_stream_will_see_it(run):
    frame = wave(300)
    frame.rename(columns={"value": "load"}).assign(sent_total=(60 * frame.value).cumsum()).to_csv(
        "a.csv", index=False
    )
    for _ in range(2):  # The first time the config's model is missing, and the second it is replaced.
        run("train", "a.csv", "--out", "m.onnx", "--set", "detector.tadgan.model=m.onnx", *QUICK)
    means = {profile.channel: round(profile.scaling.mean) for profile in load_model("m.onnx").card.profiles}
    assert means == {"load": 50, "sent_total": 50}


def test_the_topic_gives_the_same_model_as_the_file(run, broker, client):
    wave(300).to_csv("a.csv", index=False)
    kafka = f"--set=kafka.bootstrap_servers={broker}", f"--set=input.topic=train-{uuid.uuid4().hex}"
    kafka += (f"--set=kafka.client={client}",)
    assert "does not exist" in run("train", "--from-topic", "--out=topic.onnx", *kafka, status=2)
    run("replay", "a.csv", *kafka)
    run("train", "--from-topic", "--out=topic.onnx", *kafka, *QUICK)
    run("train", "a.csv", "--out=file.onnx", *QUICK)
    assert Path("topic.onnx").read_bytes() == Path("file.onnx").read_bytes()


def test_the_python_calls_take_any_usual_frame_and_name_a_wrong_one():
    frame = plateau()
    moments = pd.to_datetime(frame.timestamp, unit="s")
    found = hindsight.detect(frame)
    for same in (
        frame[::-1],
        frame.assign(timestamp=moments.astype(str)),
        frame[["value"]].set_index(moments),
        frame.set_index(moments),
        frame.set_index(moments).value,
    ):
        pd.testing.assert_frame_equal(hindsight.detect(same), found)
    with pytest.raises(UsageError, match="needs a column `timestamp`"):
        hindsight.detect(frame[["value"]])
    with pytest.raises(UsageError, match="no finite number"):
        hindsight.detect(frame.assign(value=np.inf))
    with pytest.raises(UsageError, match="must be a pandas DataFrame"):
        hindsight.detect("a.csv")
    with pytest.raises(UsageError, match="that `analyze` gives"):
        hindsight.plot(found)
    with pytest.raises(UsageError, match=r"threshold\.kind"):
        hindsight.fit_detect(frame, threshold={"kind": "high"})


@pytest.mark.parametrize("score", [{"combine": "sum"}, {"lambda_rec": 0.5}, {"critic_smoothing": 50}])
def test_a_model_and_settings_of_the_release_give_what_they_gave_then(score):
    frame = wave(flat=600, seed=1, period=7)
    then = hindsight.detect(frame, RELEASED, score=score, threshold={"window_portion": 0.75})
    [(_, start, end, score)] = then.to_numpy()
    assert (start.timestamp(), end.timestamp(), score) == (at(553), at(676), pytest.approx(1.470, abs=0.01))
    [(_, start, end, _)] = hindsight.detect(frame, RELEASED).to_numpy()
    assert start.timestamp() < at(610) < end.timestamp()


@pytest.mark.parametrize("row", [30, 600, 1_170])
def test_the_forecaster_finds_a_flat_cycle_even_near_an_end(model_path, row):
    found = hindsight.detect(wave(flat=row, seed=1), model_path, score={"lambda_forecast": 1})
    [(_, start, end, _)] = found.to_numpy()
    assert start.timestamp() < at(row + 10) < end.timestamp()


def test_a_constant_series_has_no_interval(model_path):
    constant = wave().assign(value=50.0)
    assert hindsight.detect(constant, model_path).empty and hindsight.detect(constant).empty


def test_what_orion_has_no_case_for():
    values = np.array([7.0, 4, 7, 4, 9, 2, 3, 3])
    modes = preparation.aggregate(np.array([0, 1, 2, 3, 4, 20, 21, 22]), values, 10, "mode")[1]
    np.testing.assert_array_equal(modes, [4, np.nan, 3])
    np.testing.assert_array_equal(preparation.impute(modes, 0, "linear"), [4, 3.5, 3])
    assert intervals.above_constant(np.array([1.0, 12, 14, 1, 1, 11]), 10) == [(1, 3, 9), (5, 5, 11)]
    jittered = np.arange(500) * MINUTE + np.random.default_rng(0).integers(0, 2_000_000, 500)
    assert preparation.infer_interval([jittered]) == MINUTE


@pytest.mark.skipif(not TAXI.exists(), reason="the NYC taxi series is not at hand")
def test_the_tutorial_runs(run, monkeypatch):
    monkeypatch.setenv("STREAMDETECT_TRAIN__STEPS", "2")
    monkeypatch.setattr(hindsight, "fit", partial(hindsight.fit, steps=2))
    pd.read_csv(TAXI)[::8].to_csv("nyc_taxi.csv", index=False)
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/analysis.md").read_text(), re.DOTALL)
    outputs, names = [], {}
    for language, text in blocks:
        if language == "python":
            exec(text, names)
        for line in text.replace("\\\n", "").splitlines() if language == "sh" else ():
            if line.startswith("streamdetect"):
                outputs.append(run(*shlex.split(line)[1:]))
    assert sum("nyc_taxi" in output for output in outputs) == 4
    assert Path("taxi.png").stat().st_size > 10_000

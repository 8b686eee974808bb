"""Rules that name their own models."""

import json
import shutil
from pathlib import Path

import msgspec
import numpy as np
import onnxruntime
import pytest

from streamdetect import Detector
from streamdetect.engine.core import Engine
from streamdetect.tadgan.scorer import TadganScorer
from tests.tadgan.conftest import RELEASED, wave
from tests.tadgan.test_live import anomalies, batch, configured, retrained

FRAMES = {"slow": wave(400, flat=300, seed=1), "fast": wave(400, flat=300, seed=1, period=7)}


def rules_for(**models):
    return [{"match": {"name": name}, "model": str(m), "scorers": ["tadgan"]} for name, m in models.items()]


@pytest.mark.parametrize("has_default", [False, True])
def test_each_series_is_scored_as_if_its_model_were_the_only_one(model_path, has_default):
    default = retrained(model_path) if has_default else None
    config = configured(default, rules_for(slow=model_path, fast=RELEASED))
    points, engine, events = batch(**FRAMES, other=FRAMES["slow"]), Engine(config), []
    for start in range(0, len(points), 100):
        events += engine.step(points[start : start + 100])
        engine = Engine.restore(config, engine.snapshot())
    assert not engine.config_changed
    for name, model in (("slow", model_path), ("fast", RELEASED)):
        alone = anomalies(configured(model), **{name: FRAMES[name]})
        assert alone and [event for event in events if event.series == name] == alone
    others = anomalies(configured(default, []), other=FRAMES["slow"])
    assert [event for event in events if event.series == "other"] == others


def test_a_replaced_file_restarts_only_its_own_series(model_path, tmp_path):
    path = shutil.copy(model_path, tmp_path)
    rules, points = rules_for(slow=path, fast=RELEASED), batch(**FRAMES)
    engine = Engine(configured(None, rules))
    engine.step(points[:400])
    assert configured(None, rules).rules == engine.config.rules
    shutil.copy(retrained(model_path), path)
    new = configured(None, rules)
    assert new.rules != engine.config.rules  # Which is what a reload asks.
    engine.reconfigure(new, 0)
    seen = engine.score(points[400:402])[1]
    assert dict(zip(seen.series, np.isnan(seen.score), strict=True)) == {"slow": True, "fast": False}


def test_many_rules_and_engines_share_one_session(tmp_path, monkeypatch):
    opened, session = [], onnxruntime.InferenceSession
    path = retrained(Path(shutil.copy(RELEASED, tmp_path)))
    monkeypatch.setattr(onnxruntime, "InferenceSession", lambda *given: opened.append(1) or session(*given))
    config = configured(path, rules_for(a=path, b=path))
    engines = [Engine(config) for _ in range(3)]
    assert engines and len(opened) <= 2  # One of them checked the file.


def test_detect_and_a_saved_detector_take_a_relative_path(run, model_path):
    shutil.copy(model_path, "slow.onnx"), shutil.copy(RELEASED, "fast.onnx")
    rules = rules_for(slow="slow.onnx", fast="fast.onnx")
    detector, events = Detector(rules=rules), []
    for name, frame in FRAMES.items():
        frame.to_csv(f"{name}.csv", index=False)
        detector.update_many(name, frame.timestamp[:290], frame.value[:290])
        detector.save("detector.state")
        detector = Detector.load("detector.state")
        events += detector.update_many(name, frame.timestamp[290:], frame.value[290:])
    out = run("detect", "slow.csv", "fast.csv", "--format=jsonl", f"--set=rules={json.dumps(rules)}")
    assert {event.series for event in events} == set(FRAMES)
    assert {json.loads(line)["id"] for line in out.splitlines()} == {event.id for event in events}


def test_state_from_when_there_was_one_model_stays_warm(model_path, monkeypatch):
    def as_released(self, channels, save=TadganScorer.save):
        [fields] = msgspec.msgpack.decode(save(self, channels)["channels"])
        return {"model": fields[11], "channels": msgspec.msgpack.encode([fields[:11]])}

    engine, points = Engine(config := configured(model_path)), batch(a=FRAMES["slow"])
    engine.step(points[:290])
    monkeypatch.setattr(TadganScorer, "save", as_released)
    events = Engine.restore(config, engine.snapshot()).step(points[290:])
    assert events and events == engine.step(points[290:])

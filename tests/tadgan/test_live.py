import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
from msgspec.structs import replace

from streamdetect.config import Config
from streamdetect.engine.core import Engine
from streamdetect.tadgan.files import load_model, read_model, save_model
from streamdetect.tadgan.frozen import FrozenModel
from streamdetect.tadgan.training import export
from streamdetect.types.errors import StreamdetectError
from streamdetect.types.points import Batch, Source
from tests.tadgan.conftest import RELEASED, START, wave

ALONE = [{"scorers": ["tadgan"]}]


def configured(model, rules=ALONE, **tadgan):
    config = Config.model_validate({"detector": {"tadgan": {"model": model, **tadgan}}, "rules": rules})
    read_model(config)
    return config


def retrained(path):
    """The same network under another checksum."""
    model = load_model(path)
    other = export.freeze(onnx.load_from_string(model.content), replace(model.card, preset="other"))
    save_model(other, path := path.with_name("retrained.onnx"))
    return path


def batch(**frames):
    index = np.repeat(np.arange(len(frames)), [len(frame) for frame in frames.values()])
    time, value = (np.concatenate([f[name] for f in frames.values()]) for name in ("timestamp", "value"))
    whole = Batch(list(map(Source, frames)), index, (time * 1e6).astype(np.int64), value, index >= 0)
    return whole[np.argsort(whole.time, kind="stable")]


def anomalies(config, **frames):
    return [event for event in Engine(config).step(batch(**frames)) if event.kind == "anomaly"]


@pytest.mark.parametrize("stride", [1, 4, 10])
def test_a_flat_cycle_is_one_event(model_path, stride):
    events = anomalies(configured(model_path, stride=stride), a=wave(flat=600, seed=1))
    assert len({event.id for event in events}) == 1
    assert 600 <= (events[0].time.timestamp() - START) / 60 < 620
    assert {event.scorer for event in events} == {"tadgan"}
    assert events[-1].reason == "recovered"


@pytest.mark.parametrize(("hold", "alerting"), [(False, [200, 400, 1_000, 3_300]), (True, None)])
def test_a_recurring_shape_alerts_twice_and_then_only_if_larger_or_forgotten(model_path, hold, alerting):
    frame, starts = wave(3_400, seed=1), [200, 400, 600, 800, 1_000, 3_300]
    for start in starts:
        frame.loc[start : start + 9, "value"] += 60 if start == 1_000 else 15
    config = configured(model_path, [ALONE[0] | {"hold_level_shift": hold}])
    engine, points, events = Engine(config), batch(a=frame), []
    for start in range(0, len(points), 500):
        events += engine.step(points[start : start + 500])
        engine = Engine.restore(config, engine.snapshot())
    opened = [(event.time.timestamp() - START) // 6_000 * 100 for event in events if event.type == "opened"]
    assert opened == (alerting or starts)


def test_a_model_of_the_release_scores_the_stream():
    events = anomalies(configured(RELEASED), a=wave(flat=600, seed=1, period=7))
    assert len({event.id for event in events}) == 1 and events[-1].reason == "recovered"
    assert 600 <= (events[0].time.timestamp() - START) / 60 < 620


def test_rules_choose_the_scorers(model_path):
    rules = [{"match": {"name": name}, "scorers": [name]} for name in ("forest", "tadgan")]
    frame = wave(flat=700, seed=1)
    events = anomalies(configured(model_path, rules), forest=frame, tadgan=frame, both=frame)
    opened = [(event.series, event.scorer) for event in events if event.type == "opened"]
    assert len(opened) == 3 and {("forest", "forest"), ("tadgan", "tadgan")} < set(opened)
    assert [event for event in events if event.series == "forest"] == anomalies(Config(), forest=frame)


@pytest.mark.parametrize("size", [7, 37, 500])
def test_scores_depend_on_no_batch_size_other_series_or_restart(model_path, size):
    config, frame = configured(model_path), wave(400, flat=300, seed=1)
    events, whole = Engine(config).score(batch(a=frame))
    mixed, engine, scores, found = batch(b=wave(400, seed=2), a=frame), Engine(config), [], []
    for start in range(0, len(mixed), size):
        new, seen = engine.score(mixed[start : start + size])
        found += new
        scores += [score for name, score in zip(seen.series, seen.score, strict=True) if name == "a"]
        engine = Engine.restore(config, engine.snapshot())
    np.testing.assert_array_equal(scores, whole.score)
    assert events and found == events


def test_a_model_can_be_added_changed_and_removed_between_runs(model_path):
    points, engine = batch(a=wave(seed=1)), Engine(Config())
    configs = configured(model_path), configured(retrained(model_path)), Config()
    engine.step(points[:300])
    for start, config in zip((300, 600, 900), configs, strict=True):
        engine = Engine.restore(config, engine.snapshot())
        events, seen = engine.score(points[start : start + 300])
        assert not events and np.isfinite(seen.score[-1])
        assert np.isnan(seen.score[0]) == bool(config.detector.tadgan.model)


def test_timing_alone_is_no_anomaly_and_finer_points_are_aggregated(model_path):
    usual = wave(seed=1)
    jitter = usual.assign(timestamp=usual.timestamp + np.random.default_rng(0).uniform(-3, 3, len(usual)))
    fine = usual.loc[usual.index.repeat(4)].assign(timestamp=START + 15 * np.arange(4 * len(usual)))
    for frame in (jitter, usual.drop([300, 400, *range(600, 633)]), fine):
        events, seen = Engine(configured(model_path)).score(batch(a=frame))
        assert not [event for event in events if event.kind == "anomaly"]
        assert np.isfinite(seen.score[-300:]).all()


def test_the_model_is_silent_on_a_series_that_it_does_not_fit(model_path, caplog):
    noise = wave().assign(value=np.random.default_rng(0).normal(50, 6, 1_200))
    events, seen = Engine(configured(model_path)).score(batch(a=noise, b=wave().eval("value = value * 1e6")))
    assert not events and np.isnan(seen.score).all()
    assert caplog.text.count("does not fit") == 2


@pytest.mark.parametrize(("step", "too_slow"), [(4, False), (5, True)])
def test_a_series_too_slow_for_the_model_is_named(model_path, caplog, step, too_slow):
    Engine(configured(model_path)).step(batch(a=wave()[::step]))
    assert ("too far apart" in caplog.text) == too_slow


def test_a_lasting_change_becomes_the_new_normal(model_path):
    frame = wave(seed=1)
    frame.loc[400:, "value"] += 30
    events = anomalies(configured(model_path), a=frame)
    assert len({event.id for event in events}) == 1 and events[-1].reason == "new_normal"


def test_scoring_needs_no_pytorch(tmp_path):
    program = "import sys; sys.modules['torch'] = None; from streamdetect.cli import main; sys.exit(main())"
    wave(300, flat=200, seed=1, period=7).to_csv(data := tmp_path / "a.csv", index=False)
    detect = "detect", data, "--format", "jsonl", "--set", f"detector.tadgan.model={RELEASED}"
    detect += "--set", f"rules={json.dumps(ALONE)}"  # Or the forest would open the event first.
    done = subprocess.run([sys.executable, "-c", program, *detect], capture_output=True, text=True)
    assert json.loads(done.stdout.splitlines()[0])["scorer"] == "tadgan"


def test_a_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(StreamdetectError, match=r"pip install 'streamdetect\[onnx\]'"):
        FrozenModel(RELEASED.read_bytes())
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, export.__name__)
    monkeypatch.delattr(export.__name__)
    wave(300).to_csv("a.csv", index=False)
    assert "pip install 'streamdetect[train]'" in run("train", "a.csv", "--out=m.onnx", status=1)

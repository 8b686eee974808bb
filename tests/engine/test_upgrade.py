"""The first release's models go on from whatever situation they were saved in."""

from pathlib import Path

import msgspec
import numpy as np
import pytest

from streamdetect import Detector
from streamdetect.config import Config
from streamdetect.config.detector import ForestConfig
from streamdetect.detector.learning import UNBORN
from streamdetect.engine.core import Engine
from streamdetect.engine.migrations import layouts_2
from streamdetect.engine.migrations.models_2 import Owner, convert_models
from tests.engine.saved_situations import BACK, END, SAVED, TIMES, feed, situations
from tests.points import of_type

PATH = Path(__file__).parent / "situations-0.1.0.state"


def restored():
    """As a daemon would, under today's defaults."""
    return Engine.restore(Config(), msgspec.msgpack.decode(PATH.read_bytes())[-1])


@pytest.fixture(params=["the saved settings", "the defaults"])
def detector(request):
    detector = Detector.load(PATH)
    if request.param == "the defaults":
        detector._engine = restored()
    return detector


def go_on(detector, name, values=None, end=END):
    events = feed(detector, name, situations()[name] if values is None else values, SAVED, end)
    return [event for event in events if event.kind == "anomaly"]


def row(event):
    return int(np.searchsorted(TIMES, event.time.timestamp()))


def test_new_defaults_are_no_change_of_config():
    engine = restored()
    published = engine.open_events()
    assert engine.migrated and not engine.config_changed
    assert engine.reconcile(published, 0) == []
    assert engine.open_events() == published != []


def test_the_conversion_is_deterministic():
    first, second = restored()._ensemble.forest, restored()._ensemble.forest
    channels = range(sum(values.shape[1] for values in situations().values()))
    assert first.save(channels) == second.save(channels)


@pytest.mark.parametrize("name", ["constant", "ramp", "sparse", "gap", "hourly", "adopted step", "young"])
def test_what_goes_on_as_before_is_quiet(detector, name):
    assert go_on(detector, name, end=SAVED + 300) == []


@pytest.mark.parametrize("name", ["constant", "gap", "adopted step"])
def test_a_spike_on_the_next_point_is_caught(detector, name):
    values = situations()[name]
    values[SAVED] += 8
    assert [event.type for event in go_on(detector, name, values, SAVED + 1)] == ["opened"]


def test_the_next_hourly_job_is_missed(detector):
    values = situations()["hourly"]
    values[SAVED + 2 : SAVED + 4] -= 40
    (event,) = of_type(go_on(detector, "hourly", values, SAVED + 30))
    assert event.direction == "down"


@pytest.mark.parametrize("name", ["outage", "settling outage"])
def test_an_outage_stays_open_until_it_recovers(detector, name):
    (closing,) = [event for event in go_on(detector, name) if event.type != "updated"]
    assert closing.reason == "recovered"
    assert row(closing) > BACK


def test_a_step_that_was_settling_becomes_the_new_normal(detector):
    events = go_on(detector, "settling step", end=SAVED + 300)
    assert [event.reason for event in events if event.type != "updated"] == ["new_normal"]


def test_an_open_event_keeps_its_peak_and_its_channels(detector):
    (saved,) = [event for event in detector.open_events if event.series == "pump"]
    values = situations()["pump"]
    values[SAVED : SAVED + 5, 1] -= 300
    (closing,) = go_on(detector, "pump", values, SAVED + 100)
    assert (closing.reason, closing.value, closing.channels) == ("recovered", saved.value, saved.channels)
    assert closing.channels[0].name == "pressure"


def test_an_event_that_only_readers_know_takes_nothing_from_an_earlier_peak():
    engine = restored()
    (event,) = [event for event in engine.open_events() if event.series == "pump"]
    engine.reconcile([], 0)
    peak = engine._index.tracks[engine._index.slot_of["pump"]]["peak"]
    peak["time_left"], peak["blame"]["shares"] = 1e9, 0.1
    engine.reconcile([event], 0)
    assert peak["time_left"] == 0
    assert engine._pipeline.blame(engine._index.slot_of["pump"], peak["blame"]) == event.channels


def test_a_model_that_was_about_to_start_afresh_still_does():
    saved = np.zeros(1, layouts_2.MODEL)
    saved["born"], saved["ring"]["count"] = -1, 640
    assert convert_models(saved, [Owner(0, 900, 1, False)], ForestConfig())["born"] == UNBORN

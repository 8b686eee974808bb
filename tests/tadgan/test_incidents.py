"""TadGAN's verdicts as evidence, in a fleet that is too large for each event to page."""

from dataclasses import replace

import pytest

from streamdetect.engine.core import Engine
from streamdetect.incidents.local import LocalStage
from streamdetect.types.points import Source
from tests.tadgan.conftest import START, wave
from tests.tadgan.test_live import batch, configured


def damped(model, scorers, factor):
    """The events and pages when the cycles of one host of four shrink by `factor`, from minute 400 on."""
    frames = {str(number): wave(480, seed=number + 1) for number in range(24)}
    for frame in list(frames.values())[:6]:
        frame.loc[400:439, "value"] = 50 + factor * (frame.value[400:440] - 50)
    sources = [Source("load", (("cpu", name), ("host", f"h{int(name) // 6}"))) for name in frames]
    stage = LocalStage(engine := Engine(configured(model, [{"scorers": scorers}])))
    events = stage.follow(engine.step(replace(batch(**frames), sources=sources)) + engine.sweep())
    events += stage.finish(engine.finish())
    return events, [incident for incident in stage.take_incidents() if incident.type == "opened"]


@pytest.mark.parametrize("scorers", [["tadgan"], ["forest", "tadgan"]])
def test_a_healthy_fleet_does_not_page(model_path, scorers):
    assert damped(model_path, scorers, 1) == ([], [])


@pytest.mark.parametrize("scorers", [["tadgan"], ["forest", "tadgan"]])
def test_the_events_of_one_host_are_one_page(model_path, scorers):
    events, [page] = damped(model_path, scorers, 0)
    assert len({event.id for event in events}) == 6
    assert page.scope == {"host": "h0"} and 400 <= (page.time.timestamp() - START) / 60 < 420


def test_deviations_too_slight_for_an_event_add_up(model_path):
    events, [page] = damped(model_path, ["tadgan"], 0.84)
    assert page.scope == {"host": "h0"} and not [event for event in events if event.time <= page.time]

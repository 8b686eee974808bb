"""What `Detector.save` wrote in a release opens with all that it had learned."""

from pathlib import Path

import numpy as np
import pytest

from streamdetect import Detector
from tests.engine.saved_fleet import DAY, END, JOB, SAVED, TIMES, feed, fleet
from tests.points import of_type


@pytest.fixture(params=["as released", "saved again"])
def detector(request, tmp_path):
    released = Detector.load(Path(__file__).parent / "detector-0.1.0.state")
    if request.param == "as released":
        return released
    released.save(tmp_path / "state")
    return Detector.load(tmp_path / "state")


def opened(events):
    return [(event.series, int(np.searchsorted(TIMES, event.time.timestamp()))) for event in of_type(events)]


def test_every_series_and_open_event_is_there(detector):
    assert set(detector._engine.inspector.series()) == set(fleet())
    assert detector.warming_up == ["young"]
    assert {(e.series, e.kind) for e in detector.open_events} == {
        ("outage", "anomaly"),
        ("silent", "no_data"),
    }


def test_its_events_close_and_its_patterns_stay_quiet(detector):
    ids = {event.id for event in detector.open_events}
    events = feed(detector, fleet(), SAVED, END)
    assert opened(events) == []
    assert {event.id: event.reason for event in events if event.type == "closed"} == dict.fromkeys(
        ids, "recovered"
    )
    assert detector.warming_up == []


@pytest.mark.parametrize(
    ("name", "change", "expected"),
    [("daily", -50, 140), ("cycle", -25, 100), ("requests_total", 200_000, 10)],
)
def test_it_alerts_on_the_very_next_point(detector, name, change, expected):
    values = fleet()
    values[name][SAVED] += change  # The first two stay inside their series' range.
    events = feed(detector, values, SAVED, SAVED + 1)
    assert opened(events) == [(name, SAVED)]
    assert of_type(events)[0].expected == pytest.approx(expected, rel=0.1)


def test_a_silent_series_alerts_on_its_return(detector):
    values = fleet()
    values["silent"][SAVED] *= 10
    assert opened(feed(detector, values, SAVED, SAVED + 1)) == [("silent", SAVED)]


def test_it_misses_the_very_next_nightly_job(detector):
    values, night = fleet(), 9 * DAY + JOB
    values["daily"][night] -= 60
    ((name, row),) = opened(feed(detector, values, SAVED, END))
    assert name == "daily"
    assert night <= row <= night + 4

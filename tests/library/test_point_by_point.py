"""The quick way of `Detector.update`, against batches of one point."""

import pickle
from dataclasses import astuple

import numpy as np
import pytest

from streamdetect import Detector
from streamdetect.engine.point_by_point import PointByPoint
from streamdetect.types.times import HOUR, MINUTE, SECOND

SPRING = 1_774_700_000 * SECOND  # Half a day before Berlin's clocks change.


def messy_points(seed):
    random, points = np.random.default_rng(seed), []
    for step in range(700):
        time, noise = SPRING + step * 2 * MINUTE, random.normal(size=6)
        fault = 30 * (300 <= step < 310 or step in (450, 600))
        points += [("cpu", time, 50 + noise[i] + fault, {"host": f"web-{i}"}) for i in random.permutation(2)]
        points.append(("pump", time, {"flow": 9 + noise[2] - fault / 4, "heat": noise[3]}, None))
        points.append(("sent_total", time, step % (3 if 500 < step < 540 else 700) * 100 + noise[4], None))
        points.append(("bucketed", time, noise[5] + fault, None))
        if step < 200 or 260 < step < 400:
            late = HOUR * (random.random() < 0.02)
            points.append(("flaky", time - late, np.nan if random.random() < 0.02 else noise[0], None))
    return points


def run(points):
    rules = [{"match": {"name": "bucketed"}, "aggregate": {"interval": "10m"}}]
    detector = Detector(keep_scores=True, keep_incidents=True, timezone="Europe/Berlin", rules=rules)
    said = []
    for number, point in enumerate(points):
        said.append(detector.update(*point))
        if number == 1500:
            detector = pickle.loads(pickle.dumps(detector))
        if number == 2000:
            first = next(event for events in said for event in events if event.name == "cpu")
            said.append(detector.feedback(first, "fine"))
    return said, detector.take_incidents(), astuple(detector.take_scores()), detector.skipped


@pytest.mark.parametrize("seed", range(2))
def test_each_call_gives_the_same_events_and_all_give_the_same_incidents_and_scores(seed, monkeypatch):
    *quick, scores, skipped = run(messy_points(seed))
    monkeypatch.setattr(PointByPoint, "_is_possible", lambda _: False)
    *plain, plain_scores, plain_skipped = run(messy_points(seed))
    assert {event.kind for events in plain[0] for event in events} == {"anomaly", "no_data"}
    assert plain[1]
    assert (quick, skipped) == (plain, plain_skipped)
    np.testing.assert_equal(scores, plain_scores)

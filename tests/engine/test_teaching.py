"""A warm start from history."""

import numpy as np
import pytest

from streamdetect.engine.core import Engine
from streamdetect.types.points import Kind
from streamdetect.types.times import DAY, HOUR, MINUTE
from tests.points import START, by_time, engine, noise, of_type, rows, series

TIMES = START + np.arange(4200) * 5 * MINUTE
PAST, ODD = 3000, 3960  # At ODD, the night shows a daytime value.
NOW = int(TIMES[PAST])


def daily(seed=0):
    values = noise(TIMES.size, seed) + 20 * np.sin(2 * np.pi * (TIMES - START) / DAY)
    values[1500] += 80
    values[ODD : ODD + 6] += 30
    return values


def opened(events):
    assert {event.kind for event in events} <= {"anomaly"}
    return rows(of_type(events), TIMES)


def learned(detector, name="cpu"):
    return detector.inspector.facts(name, NOW).points


@pytest.mark.parametrize("live", [0, 3, 24])
def test_history_and_then_live_points_give_what_all_in_order_would(live):
    batch, detector, whole = series(daily(), TIMES), engine(), engine()
    detector.step(batch[PAST : PAST + live], NOW)
    assert detector.teach(batch[:PAST], NOW) == detector.sweep(NOW + HOUR) == []
    whole.step(batch[: PAST + live], NOW)
    events, scores = detector.score(batch[PAST + live :], NOW)
    wanted, wanted_scores = whole.score(batch[PAST + live :], NOW)
    assert (events, opened(events), detector.skipped) == (wanted, [ODD], {})
    np.testing.assert_array_equal(scores.expected, wanted_scores.expected)


@pytest.mark.parametrize("overlap", [0, 150, 400])
@pytest.mark.parametrize("shape", ["gauge", "channels", "untyped counter", "buckets", "sum"])
def test_history_teaches_a_series_between_its_live_points(shape, overlap):
    rules = {
        "buckets": [{"aggregate": {"interval": "10m"}}],
        "sum": [{"aggregate": {"by": [], "members": False}}],
    }
    past = batch = series(daily(), TIMES)
    if shape == "channels":
        past = batch = series(np.column_stack([daily(), noise(TIMES.size, 1)]), TIMES, channels="ab")
    elif shape == "untyped counter":
        past, batch = (series(np.cumsum(daily()), TIMES, kind=kind) for kind in (Kind.COUNTER, Kind.UNTYPED))
    detector, start = engine(rules=rules.get(shape, [])), ODD - 320

    def between(points, first, end):
        return points[(points.time >= TIMES[first]) & (points.time < TIMES[end])]

    detector.step(between(batch, start, ODD - 20), NOW)
    events, edges = [], np.linspace(0, start + overlap, 11).astype(int)
    for turn in range(10):
        events += detector.teach(between(past, edges[turn], edges[turn + 1]), NOW)
        detector = Engine.restore(detector.config, detector.snapshot())
        events += detector.step(between(batch, ODD - 20 + turn, ODD - 19 + turn), NOW)
    events += detector.step(between(batch, ODD - 10, ODD - 9), NOW)
    name = "cpu:sum" if shape == "sum" else "cpu"
    assert ODD - 50 <= learned(detector, name) * (1 + (shape == "buckets")) <= ODD - 9
    (row,) = opened(events + detector.step(between(batch, ODD - 9, ODD + 100), NOW))
    assert ODD <= row <= ODD + 2


@pytest.mark.parametrize("size", [7, 1000])
def test_live_points_that_history_has_covered_are_neither_late_nor_learned_twice(size):
    batch, detector = series(daily(), TIMES), engine()
    detector.teach(batch[: ODD - 50], NOW)
    events = [
        e
        for i in range(ODD - 80, ODD + 50, size)
        for e in detector.step(batch[i : min(i + size, ODD + 50)], NOW)
    ]
    assert (opened(events), detector.skipped, learned(detector)) == ([ODD], {}, ODD + 50)


def test_history_that_a_series_has_seen_is_skipped_and_counted():
    batch, detector = series(daily(), TIMES), engine()
    detector.step(batch[:PAST], NOW)
    detector.teach(batch[100:1100], NOW)
    detector.step(batch[PAST : PAST + 1], NOW)
    assert (detector.skipped, learned(detector)) == ({"known": 1000}, PAST + 1)


def test_a_longer_history_replaces_a_shorter_one_and_a_second_copy_adds_nothing():
    batch, detector = series(daily(), TIMES), engine()
    for start in (2800, 0, 0):
        detector.teach(batch[start:PAST], NOW)
    detector.step(batch[PAST : PAST + 1], NOW)
    assert PAST - 8 <= learned(detector) <= PAST + 1


def test_history_from_another_level_pages_nobody():
    values, detector = noise(TIMES.size), engine()
    values[PAST + 100 :] += 500
    batch = series(values, TIMES)
    detector.step(batch[PAST + 200 : PAST + 600], NOW)
    detector.teach(batch[:PAST], NOW)
    assert detector.step(batch[PAST + 600 :], NOW) == []


def test_pupils_are_forgotten():
    detector = engine()
    empty = len(detector.snapshot())
    detector.teach(by_time(series(noise(100)), series(noise(100), name="ended")), NOW)
    assert len(detector.snapshot()) > empty
    assert detector.sweep(NOW + 2 * DAY) == []
    assert len(detector.snapshot()) == empty

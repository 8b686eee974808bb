"""A snapshot that is drawn while the engine goes on holds the state of the moment at which it began."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdetect.config import Config
from streamdetect.engine import saving
from streamdetect.engine.core import Engine
from streamdetect.types.times import DAY
from tests.points import START, by_time, minutes, noise, series

CONFIG = Config(rules=[{"match": {"name": "orders"}, "aggregate": {"interval": "2m"}}])
LENGTH, SAVED = 420, 300


def fleet():
    values = [noise(LENGTH, seed) for seed in range(40)]
    for seed, each in enumerate(values):
        each[280 + 3 * seed : 290 + 3 * seed] += 30
    late = minutes(LENGTH)[SAVED + 2 :]
    return by_time(
        *(series(each, host=str(n)) for n, each in enumerate(values)),
        series(noise(LENGTH), name="orders"),
        series(noise(290), name="ends"),
        series(noise(LENGTH), name="grows", channels=["a"]),
        series(noise(late.size), late, name="grows", channels=["b"]),
        series(noise(late.size), late, name="newcomer"),
    )


FLEET = fleet()
BEFORE, AFTER = (FLEET[(FLEET.time >= minutes(LENGTH)[SAVED]) == later] for later in (False, True))


def drawn_while_stepping(draws, order):
    """The snapshot as it is taken at once, and as it is drawn between steps."""
    engine = Engine(CONFIG)
    engine.step(BEFORE)
    at_once, gradual, parts = engine.snapshot(), engine.start_snapshot(), []
    for count, source in zip(draws, order, strict=False):
        parts += [part for _, part in zip(range(count), gradual, strict=False)]
        engine.step(AFTER[AFTER.index == source])
    engine.sweep(START + 30 * DAY)  # Every series expires, and others take the slots.
    engine.step(series(noise(50), name="usurper"))
    return Engine.restore(CONFIG, at_once), Engine.restore(CONFIG, [*parts, *gradual])


def future(engine):
    events, scores = engine.score(AFTER)
    order = np.argsort(scores.series, kind="stable")
    recent = [engine.inspector.recent_points(each).value.tobytes() for each in sorted(set(scores.series))]
    return events, engine.sweep(START + DAY), scores.score[order].tobytes(), recent


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 1), max_size=12), st.permutations(range(len(FLEET.sources))))
def test_later_points_do_not_reach_it(draws, order):
    at_once, gradual = drawn_while_stepping(draws, order)
    assert at_once.open_events()
    assert future(gradual) == future(at_once)


def test_they_would_without_the_protection(monkeypatch):
    monkeypatch.setattr(saving.Saver, "protect", lambda *_: None)
    at_once, gradual = drawn_while_stepping([0, 0], [39, 20])
    assert future(gradual) != future(at_once)


@pytest.mark.parametrize("touched, parts", [([], 0), ([39], 1), (range(20), 2)])
def test_a_step_saves_little_more_than_it_touches(monkeypatch, touched, parts):
    engine = Engine(CONFIG)
    engine.step(BEFORE)
    gradual, sealed = engine.start_snapshot(), []
    monkeypatch.setattr(saving, "seal", sealed.append)
    engine.step(AFTER[np.isin(AFTER.index, touched)])
    assert (len(sealed), bool(next(gradual))) == (parts, True)

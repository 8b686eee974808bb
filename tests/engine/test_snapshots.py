"""Saved state: damage, newer formats, config changes, and the published events as the truth."""

import numpy as np
import pytest

from streamdetect.config import Config
from streamdetect.engine import snapshot
from streamdetect.engine.core import Engine
from streamdetect.types.errors import DamagedStateError, NewerStateError
from streamdetect.types.times import HOUR
from tests.points import START, by_time, engine, noise, of_type, rows, series

NOW = START + 20 * HOUR


def history():
    """An outage from row 780 to 850, and a spike at 1200."""
    values = noise(1400)
    values[780:850] = 0
    values[1200] += 20
    return series(values)


def in_mid_outage():
    detector = engine()
    (opened,) = detector.step(history()[:800], NOW)
    return detector, opened


def test_every_damaged_byte_and_missing_part_is_noticed():
    header, group = in_mid_outage()[0].snapshot()
    flipped = [
        group[:i] + bytes([group[i] ^ 4]) + group[i + 1 :] for i in [*range(12), *range(12, len(group), 97)]
    ]
    for parts in [
        [],
        [header],
        [group],
        [header, group[:-1]],
        [header, b""],
        *([header, part] for part in flipped),
    ]:
        with pytest.raises(DamagedStateError):
            Engine.restore(Config(), parts)


def test_a_newer_format_is_refused_as_such(monkeypatch):
    with monkeypatch.context() as later_release:
        later_release.setattr(snapshot, "FORMAT", snapshot.FORMAT + 1)
        parts = engine().snapshot()
    with pytest.raises(NewerStateError, match="run the newer release again"):
        Engine.restore(Config(), parts)


@pytest.mark.parametrize(
    "changed",
    [
        {"detector": {"sensitivity": 0.4}},
        {"detector": {"timezone": "Asia/Tokyo"}},
        {"detector": {"forest": {"n_trees": 40, "max_depth": 6, "window_size": 32, "sample_frac": 0.5}}},
        {"rules": [{"match": {"name": "other"}, "ignore": True}, {"min_deviation": 3}]},
    ],
)
def test_a_config_change_keeps_the_model_and_the_open_event(changed):
    before, opened = in_mid_outage()
    after = Engine.restore(Config.model_validate(changed), before.snapshot())
    assert after.config_changed
    assert after.reconcile([opened], NOW) == []
    events = after.step(history()[800:], NOW)
    assert (events[0].id, events[0].reason) == (opened.id, "recovered")
    assert rows(of_type(events)) == [1200]


@pytest.mark.parametrize("rule", [{"ignore": True}, {"type": "counter"}, {"aggregate": {"interval": "5m"}}])
def test_a_series_whose_values_change_meaning_is_closed_and_starts_over(rule):
    before, opened = in_mid_outage()
    after = Engine.restore(Config(rules=[rule]), before.snapshot())
    (closed,) = after.reconcile([opened], NOW)
    assert (closed.id, closed.revision, closed.reason) == (opened.id, 2, "config_changed")
    assert sum(after.census().values()) == 0


def test_an_open_event_without_state_is_closed():
    (closed,) = engine().reconcile([in_mid_outage()[1]], NOW)
    assert (closed.type, closed.reason) == ("closed", "state_lost")


def test_an_event_that_the_replay_missed_stays_open_until_live_points_close_it():
    detector, opened = engine(), in_mid_outage()[1]
    detector.step(history()[:780], NOW)
    assert detector.reconcile([opened], NOW) == []
    (closed,) = detector.step(series(noise(900))[780:], NOW)
    assert (closed.id, closed.reason, closed.value) == (opened.id, "recovered", opened.value)


def test_an_event_that_was_never_published_opens_anew_on_a_live_point():
    detector, opened = in_mid_outage()
    assert detector.reconcile([], NOW) == []
    first = detector.step(history()[800:], NOW)[0]
    assert (first.type, rows([first])) == ("opened", [800])
    assert first.id != opened.id


def test_a_published_silence_outlives_lost_state():
    before = engine()
    before.step(series(noise(100)), NOW)
    (opened,) = before.sweep(NOW + HOUR)
    after = engine()
    assert after.reconcile([opened], NOW + HOUR) == []
    (closed,) = after.step(series(noise(101))[100:], NOW + 2 * HOUR)
    assert (closed.id, closed.reason) == (opened.id, "recovered")


def test_parts_stay_small_enough_for_a_kafka_message():
    detector = engine()
    times = START + np.arange(700) * HOUR
    detector.step(by_time(*(series(noise(700, seed), times, host=str(seed)) for seed in range(50))))
    assert max(map(len, detector.snapshot())) < 512 * 1024

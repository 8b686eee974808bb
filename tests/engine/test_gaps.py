"""Under `gaps_as_zero`, a gap is scored while it lasts, and just as its end would have scored it."""

import numpy as np
import pytest

from streamdetect import Detector
from streamdetect.config import Config
from streamdetect.engine.core import Engine
from streamdetect.types.times import DAY, HOUR, MINUTE, SECOND, to_micros
from tests.points import START, by_time, detect, engine, noise, of_type, series


def counted(interval="1m", method="count"):
    return [
        {
            "match": {"name": "orders"},
            "aggregate": {"interval": interval, "method": method},
            "gaps_as_zero": True,
        }
    ]


def orders(interval=MINUTE, gap=30, **labels):
    """Forty an interval, which stop after 700 intervals. Also gives the row at which they return."""
    times = START + np.cumsum(np.random.default_rng(0).exponential(interval / 40, 32_000)).astype(np.int64)
    times[28_000:] += gap * interval
    return series(np.ones(times.size), times, "orders", **labels), 28_000


def anomalies(events):
    return [event for event in events if event.kind == "anomaly"]


@pytest.mark.parametrize(("text", "interval"), [("10s", 10 * SECOND), ("1m", MINUTE), ("1h", HOUR)])
@pytest.mark.parametrize("method", ["count", "sum"])
@pytest.mark.parametrize("delay", [0, 20 * MINUTE])
def test_orders_that_stop_alert_soon_and_as_in_a_backtest(text, interval, method, delay):
    (batch, back), config = orders(interval), Config(rules=counted(text, method))
    detector, stop, opened_at = Engine(config), int(batch.time[back - 1]), None
    events = detector.step(batch[:back], stop + delay)
    for tick in range(1, 60):
        events += detector.sweep(stop + delay + tick * interval // 2)
        opened_at = opened_at or (of_type(events) and tick / 2)
        detector = Engine.restore(config, detector.snapshot()) if tick % 7 == 0 else detector
    events += detector.step(batch[back:], stop + delay + 30 * interval)
    assert 0 < opened_at <= 6
    (opened,) = of_type(events)
    assert stop < to_micros(opened.time) <= stop + opened_at * interval
    assert anomalies(events) == anomalies(detect(batch, rules=config.rules))
    assert not detector.skipped


@pytest.mark.parametrize("gap", [40, 2000])
def test_so_does_a_series_with_several_channels_and_no_buckets(gap):
    times = START + (np.arange(900) + gap * (np.arange(900) >= 700)) * MINUTE
    batch, rules = series(np.c_[noise(900), noise(900, 1)], times, channels="ab"), [{"gaps_as_zero": True}]
    detector = engine(rules=rules)
    events = detector.step(batch[:1400], int(times[699])) + detector.sweep(int(times[699]) + 3 * MINUTE)
    assert len(of_type(events)) == 1
    events += detector.sweep(int(times[700]) - 1) + detector.step(batch[1400:], int(times[700]))
    assert anomalies(events) == anomalies(detect(batch, rules=rules))


@pytest.mark.parametrize("longer", [HOUR, 30 * DAY])
def test_orders_that_end_before_their_file_alert(longer):
    batch, back = orders()
    stop, detector = batch.time[back - 1], engine(rules=counted())
    others = np.arange(START, stop + longer, 5 * MINUTE)
    events = detector.step(by_time(batch[:back], series(np.zeros(others.size), others)))
    (opened,) = of_type(events + detector.sweep() + detector.finish())
    assert stop < to_micros(opened.time) <= stop + 4 * MINUTE


def test_a_series_that_is_read_before_it_makes_no_zeros():
    batch, detector = orders(gap=0)[0], engine(rules=counted())
    events = detector.step(batch[:20_000]) + detector.step(series(np.zeros(2000))) + detector.sweep()
    assert anomalies(events + detector.step(batch[20_000:])) == []


def test_our_own_outage_makes_no_zeros():
    batch, back = orders(gap=0)
    detector, stop = engine(rules=counted()), int(batch.time[back - 1])
    detector.step(batch[:back], stop)
    detector.excuse_no_data(stop + HOUR)
    assert detector.sweep(stop + HOUR + 20 * SECOND) + detector.step(batch[back:], stop + 61 * MINUTE) == []
    assert not detector.skipped


def test_points_for_buckets_that_were_scored_as_zero_are_late():
    batch, back = orders(gap=0)
    detector, stop = engine(rules=counted()), int(batch.time[back - 1])
    events = detector.step(batch[:back], stop) + detector.sweep(stop + 10 * MINUTE)
    events += detector.step(batch[back:], stop + 10 * MINUTE)
    assert [event.direction for event in of_type(events)] == ["down"]
    assert 300 < detector.skipped["late"] < 400


def test_series_give_their_events_in_the_same_order_after_a_restore():
    config = Config(rules=counted())
    detector = Engine(config)
    detector.step(series(noise(10), name="gone"), START - 30 * DAY)
    for host in "abc":
        batch, back = orders(host=host)
        detector.step(batch[:back], START)
        detector.sweep(START)  # It frees the first slot for the second host.
    restored = Engine.restore(config, detector.snapshot())
    events = detector.sweep(START + 10 * MINUTE)
    assert len(of_type(events)) == 3
    assert restored.sweep(START + 10 * MINUTE) == events


def test_a_detector_keeps_the_scores_of_the_zeros():
    (batch, back), detector = orders(), Detector(rules=counted(), keep_scores=True)
    detector.update_many("orders", batch.time[:back], batch.value[:back])
    assert of_type(detector.check_silence(int(batch.time[back - 1]) + 10 * MINUTE))
    assert detector.take_scores().value[-8:].tolist() == [0] * 8

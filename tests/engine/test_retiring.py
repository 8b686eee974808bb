from streamdetect.types.times import MINUTE
from tests.points import START, by_time, engine, noise, series


def test_a_retired_series_closes_as_replaced_unless_it_was_heard_since():
    detector = engine()
    detector.step(by_time(series(noise(100), pod="old"), series(noise(200), pod="other")))
    (silence,) = detector.sweep()
    (closing,) = detector.retire([silence.series, 'cpu{pod="other"}', "unknown"], START + 150 * MINUTE)
    assert (closing.id, closing.type, closing.reason) == (silence.id, "closed", "replaced")
    assert detector.census() == {"warming": 0, "watched": 1, "silent": 0}

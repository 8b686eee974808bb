"""Spikes, steps and broken patterns, each of which must give its events and no others."""

import numpy as np

from streamdetect.types.times import DAY, HOUR, MINUTE, SECOND


def plateau(make):
    values = np.sin(np.linspace(0, 200, 1000))
    values[400:425] = 0
    return make.case(values, (400, 424), scaled=False, closes=(425, 520, "recovered"))


def _broken_cycle(make, breakage):
    period = int(make.random.choice([10, 13, 24, 37, 50, 100, 144, 200]))
    height = make.random.choice([10, 20, 100])
    at = -(-make.usual // period) * period
    phase = 2 * np.pi * np.arange(at + period + 900) / period
    values = np.sin(phase)
    values[at : at + period] = breakage(phase[at : at + period])
    return make.case(
        height * values + make.random.normal(size=values.size),
        (at, at + period + 5),
        closes=(at, at + period + 120, "recovered"),
    )


def flattened_cycle(make):
    return _broken_cycle(make, lambda phase: 0)


def inverted_cycle(make):
    return _broken_cycle(make, lambda phase: -np.sin(phase))


def hurried_cycle(make):
    return _broken_cycle(make, lambda phase: np.sin(2 * phase))


def spike(make):
    values, at = make.noise(400), make.usual
    values[at] = 8 * make.sign
    return make.case(
        values,
        (at, at),
        closes=(at + 1, at + 60, "recovered"),
        direction="up" if make.sign > 0 else "down",
        expected=(make.level - make.sigma, make.level + make.sigma),
    )


def spike_on_a_pattern(make):
    values, at = make.noise(1000), make.usual + 600
    values[at] = 12 * make.sign
    steps, period = np.arange(values.size), make.random.choice([12, 31, 60, 0])
    pattern = make.random.choice([5, 15, 40]) * np.sin(2 * np.pi * steps / period) if period else steps / 10
    return make.case(values + pattern, (at, at))


def blatant_spike_when_young(make):
    at = make.pick(50, 50, int(make.random.integers(51, 256)))
    values = make.random.normal(size=at + 300)
    values[at] = make.pick(60, 200, 10_000) * make.sign
    return make.case(values, (at, at))


def spike_when_the_grace_period_is_over(make):
    values = make.random.normal(size=600)
    values[256] = 30 * make.sign
    return make.case(values, (256, 256))


def _junk_then_spike(make, junk_at):
    """The junk may be an event of its own."""
    values, at = make.level + make.sigma * make.noise(300), make.usual
    sentinels = (0, -1, -9999, 65_535, 2**32 - 1, -(2**31), 2.0**63, 3.4e38)
    values[junk_at] = make.pick(*(junk for junk in sentinels if abs(junk - make.level) > 1000 * make.sigma))
    values[at : at + make.pick(1, 5)] += make.pick(60, 200, 500) * make.sign * make.sigma
    return make.case(values, (at, at), scaled=False, judged_from=junk_at + 1)


def junk_first_then_spike(make):
    return _junk_then_spike(make, 0)


def junk_then_spike(make):
    # An event has 60 points in which to close, so the junk keeps that far from the spike.
    return _junk_then_spike(make, int(make.random.integers(1, make.pick(10, 256, make.usual - 60))))


def tenfold_spikes_at_random(make):
    if make.step < SECOND:  # Hours of these are too many points.
        make.step = make.pick(5, 30, 120, 900) * SECOND
    hours = make.random.uniform(2, 4 if make.step == SECOND else 15, 4)
    # At slow steps they are further apart, so that each event has its 60 points in which to close.
    gaps = [max(make.row(hours=gap), int(make.random.integers(70, 200))) for gap in hours]
    spikes = (make.usual + np.cumsum([0, *gaps])).tolist()
    values = make.busy(sum(gaps) + 100)
    values[spikes] *= 10
    return make.case(values, *((at, at) for at in spikes), scaled=False)


def _step(make, after):
    values = make.noise(after)
    values[make.usual :] += 6 * make.sign
    return values, make.usual


def lasting_step(make):
    if make.step < SECOND:  # The series ends within the step's first hour.
        values, at = _step(make, make.rows_that_last(1))
        return make.case(values, (at, at + 5), stays_open=True)
    earliest, latest = max(200, make.row(hours=1)), max(600, make.row(hours=2))
    values, at = _step(make, latest + 800)
    later = at + latest + 400
    values[later] = 6 * make.sign + 8 * make.pick(-1, 1)
    return make.case(values, (at, at + 5), (later, later), closes=(at + earliest, at + latest, "new_normal"))


def step_held_open_by_a_rule(make):
    values, at = _step(make, max(1400, make.rows_that_last(3)))
    return make.case(values, (at, at + 5), rules=({"hold_level_shift": True},), stays_open=True)


def same_incident_twice(make):
    values, at, length = make.noise(1600), make.usual, int(make.random.choice([1, 20, 100, 200]))
    for start in (at, at + 1000):
        values[start : start + length] += 10 * make.sign
    return make.case(values, (at, at + 2), (at + 1000, at + 1002))


def same_spike_twice(make):
    values, at = make.noise(1300), make.usual
    values[[at, at + 1000]] = 8 * make.sign
    return make.case(values, (at, at), (at + 1000, at + 1000))


def huge_spike_then_small(make):
    values, at = make.noise(800), make.usual
    values[at], values[at + 500] = 10_000, 8
    return make.case(values, (at, at), (at + 500, at + 500), closes=(at + 1, at + 60, "recovered"))


def daytime_value_at_night(make):
    times, hours, values = make.days(30, (30 * MINUTE, HOUR)) if make.step >= 30 * MINUTE else make.days(10)
    pattern = make.daily(hours)
    at, length = times.size - make.row(2, -2), make.row(hours=make.random.choice([0, 1, 2])) or 1
    pattern[at : at + length] = pattern.max() * 0.8
    return make.case(values + pattern, (at, at + 2), times=times, judged_from=make.row(2))


def missed_nightly_job(make):
    days = 30 if make.step >= 30 * MINUTE else 10
    times, _, noise = make.days(days, (30 * MINUTE, HOUR) if days > 10 else (10 * SECOND, MINUTE, 5 * MINUTE))
    values = noise + make.job(times, DAY, 2 * HOUR)
    night = slice(make.row(days - 3), make.row(days - 2))
    values[night] = noise[night]
    at = make.row(days - 3, 2)
    return make.case(values, (at, at + make.row(hours=1) + 2), times=times, judged_from=make.row(3))


def louder_noise(make):
    values, at = make.noise(1200), make.usual
    values[at:] *= 4
    return make.case(values, (at, at + 40))


def stuck_sensor(make):
    values, at = make.noise(1200), make.usual
    values[at : at + int(make.random.choice([60, 200, 1200]))] = values[at - 1] / 2
    return make.case(values, (at, at + 40))


def slow_climb(make):
    values, at = make.noise(1200), make.usual
    values[at:] += np.arange(1200) / 20
    return make.case(values, (at, at + 200))


def constant_then_off(make):
    values, at = np.full(make.usual + 700, 37.3 * make.sigma), make.usual
    values[at : at + int(make.random.choice([1, 10, 700]))] *= 1 + 0.1 * make.sign
    return make.case(values, (at, at), scaled=False)


def zeros_then_burst(make):
    values, at = np.zeros(make.usual + 700), make.usual
    values[at : at + 10] = make.random.poisson(20, 10) * make.sigma
    return make.case(values, (at, at), scaled=False)


def rare_counts_then_many(make):
    values, at = make.random.poisson(make.random.choice([0.1, 0.3, 0.6]), make.usual + 300), make.usual
    values[at] = 30
    return make.case(values, (at, at), scaled=False)


def channels_come_apart(make):
    size = make.usual + 1500
    if make.sign > 0:
        load = np.sin(np.arange(size) / make.random.uniform(5, 60))
    else:
        load = np.convolve(make.random.normal(size=size + 39), np.hanning(40), "valid")
        load = np.tanh(load / load.std())  # Bounded, so that it breaks no record by itself.
    # One channel is mirrored between two crossings of its middle: it neither jumps nor leaves its range.
    crossings = np.flatnonzero(load[:-1] * load[1:] < 0) + 1
    at = int(crossings[crossings >= make.usual][0])
    end = int(crossings[crossings >= at + 100][0])
    mirrored = load.copy()
    mirrored[at:end] *= -1
    height = make.pick(15, 30, 100)
    first, second, *others = make.random.normal(size=(2 + make.pick(0, 1, 6), size))
    channels = {f"other{i}": make.level + make.sigma * other for i, other in enumerate(others)}
    channels["second"] = make.pick(0.01, 1, 50) * (200 + make.pick(-1, 1) * height * mirrored + second)
    return make.case(height * load + first, (at, end - 1), channels=channels, blames=("first", "second"))


MUST_ALERT = (
    plateau, flattened_cycle, inverted_cycle, hurried_cycle, spike, spike_on_a_pattern,
    blatant_spike_when_young, spike_when_the_grace_period_is_over, junk_first_then_spike, junk_then_spike,
    tenfold_spikes_at_random, lasting_step, step_held_open_by_a_rule, same_incident_twice, same_spike_twice,
    huge_spike_then_small, daytime_value_at_night, missed_nightly_job, louder_noise, stuck_sensor, slow_climb,
    constant_then_off, zeros_then_burst, rare_counts_then_many, channels_come_apart,
)  # fmt: skip

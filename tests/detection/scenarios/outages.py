"""Series that fall to 0 or rise tenfold. In each, 0 lies far outside the noise of that hour."""

import numpy as np

from streamdetect.types.times import HOUR, MINUTE
from tests.detection.scenarios.maker import LEAST_USUAL, MONDAY, daylight, weekend


def outage(make):
    values, at = make.busy(900), make.usual
    values[at : at + 200] = 0
    return make.case(values, (at, at + 2), scaled=False, closes=(at + 200, at + 300, "recovered"))


def _ongoing(make, values, at, within=2, **more):
    return make.case(values, (at, at + within), scaled=False, severity="critical", stays_open=True, **more)


def _ongoing_on_a_level(make, factor):
    values = make.busy(make.rows_that_last(24))
    values[make.usual :] *= factor
    return _ongoing(make, values, make.usual)


def ongoing_fall_to_zero(make):
    return _ongoing_on_a_level(make, 0)


def ongoing_tenfold_rise(make):
    return _ongoing_on_a_level(make, 10)


def ongoing_outage_of_counts(make):
    means = np.full(make.usual + make.rows_that_last(24), make.pick(30, 100, 2000))
    means[make.usual :] *= 0 if make.sign < 0 else 10
    return _ongoing(make, make.random.poisson(means), make.usual, judged_from=make.usual - LEAST_USUAL)


def ongoing_outage_on_a_daily_cycle(make):
    _, hours, noise = make.days_after(make.pick(3, 8), 2)
    at = make.usual + make.row(hours=make.random.uniform(0, 24))
    means = make.pick(20, 100) * (1 + make.pick(1, 4, 9) * daylight(hours))
    means[at:] *= 0 if make.sign < 0 else 10
    values = make.pick(make.random.poisson(means), make.sigma * means * (1 + noise / 20))
    return _ongoing(make, values[: at + make.row(1)], at, 6, judged_from=_shortly_before(make, at, 2))


def _shortly_before(make, at, settled_days):
    """Noise is allowed a few events over a long history, and a pattern needs some days to be learned."""
    return max(make.row(settled_days), at - LEAST_USUAL)


def _traffic_stops(make, means, at, settled_days):
    end = at + max(make.row(hours=2), 7)
    values = make.random.poisson(means[: end + 300])
    values[at:end] = 0
    return make.case(values, (at, at + 6), scaled=False, judged_from=_shortly_before(make, at, settled_days))


def no_traffic_in_a_quiet_hour(make):
    _, hours, _ = make.days_after(8, 2)
    means = make.pick(10, 20, 50) * (1 + make.pick(9, 99) * daylight(hours) ** 2)
    return _traffic_stops(make, means, make.usual + make.row(hours=make.random.uniform(0, 3)), 2)


def no_traffic_on_a_quiet_weekend(make):
    make.start = MONDAY
    times, hours, _ = make.days(37, (MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR))
    means = make.pick(20, 200) * (1 + 9 * daylight(hours)) * np.where(weekend(times), make.pick(0.1, 0.25), 1)
    at = make.row(make.pick(26, 27, 33, 34), make.random.uniform(10, 14))
    return _traffic_stops(make, means, at, 19)


def share_rises_by_day(make):
    """By night, one failure among a few requests is a larger share than the incident's."""
    _, hours, _ = make.days_after(10, 1)
    requests = 1 + make.random.poisson(make.pick(1, 3) + make.pick(400, 2000) * daylight(hours) ** 2)
    at = make.usual + make.row(hours=make.random.uniform(11, 13))
    chance = np.full(hours.size, make.pick(0.01, 0.02, 0.04))
    chance[at : at + max(make.row(hours=1), 7)] += 0.13
    shares = make.random.binomial(requests, chance) / requests * make.pick(1, 100)
    morning, evening = (make.usual + make.row(hours=hour) for hour in (8, 21))
    return make.case(shares[:evening], (at, at + 6), scaled=False, judged_from=morning)


MUST_ALERT = (
    outage, ongoing_fall_to_zero, ongoing_tenfold_rise, ongoing_outage_of_counts,
    ongoing_outage_on_a_daily_cycle, no_traffic_in_a_quiet_hour, no_traffic_on_a_quiet_weekend,
    share_rises_by_day,
)  # fmt: skip

"""Series that move steadily towards a limit."""

import numpy as np

from streamdetect.types.times import DAY, SECOND


def _percentage(make):
    name = make.pick("disk_used_percent", "memory_usage_percent", "inodes_used_percent")
    return make.random.uniform(5, 80), 100, {"name": name, "bounds": (-np.inf, 100)}


def _free_space(make):
    name = make.pick("disk_free_bytes", "node_filesystem_free_bytes")
    return 10 ** make.random.uniform(8, 13), 0, {"name": name, "bounds": (0, np.inf)}


def _ruled(make):
    about = {"name": "connections", "rules": ({"limit": 500},), "bounds": (-np.inf, 500)}
    return make.random.uniform(20, 400), 500, about


def _towards(make, kind, count, reached):
    """`count` values on a line that meets the limit on the row `reached`."""
    first, limit, about = kind(make)
    slope = (limit - first) / reached
    # At most a quarter of an hour's growth, so that the time of arrival can be known.
    sigma = abs(slope) * DAY / make.step * make.pick(0, 0.001, 0.004, 0.01)
    values = first + slope * np.arange(count) + sigma * make.random.normal(size=count)
    return np.clip(values, *about["bounds"]), about


def _limit_ahead(make, kind):
    if make.step < 10 * SECOND:  # More than a day of these is too many points.
        make.step = make.pick(5, 30, 120, 900) * SECOND
    reached = make.usual + make.row(hours=make.random.uniform(28, 48))
    values, about = _towards(make, kind, reached + 1, reached)
    window = (reached - make.row(hours=26), reached - make.row(hours=6))
    return make.case(values, window, scaled=False, says="will reach", **about)


def percentage_fills(make):
    return _limit_ahead(make, _percentage)


def free_space_runs_out(make):
    return _limit_ahead(make, _free_space)


def limit_of_a_rule_ahead(make):
    return _limit_ahead(make, _ruled)


def _far_from_the_limit(make, kind):
    """It ends at most half way there, and at least five days short."""
    count = make.usual + 2000
    values, about = _towards(make, kind, count, count + max(count, make.row(5)) * make.pick(1, 3, 10))
    return make.case(values, scaled=False, **about)


def far_from_a_named_limit(make):
    return _far_from_the_limit(make, make.pick(_percentage, _free_space))


def far_from_the_limit_of_a_rule(make):
    return _far_from_the_limit(make, _ruled)


MUST_ALERT = (percentage_fills, free_space_runs_out, limit_of_a_rule_ahead)
MUST_STAY_QUIET = (far_from_a_named_limit, far_from_the_limit_of_a_rule)

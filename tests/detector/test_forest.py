"""The flat trees against recursion over lists and against chance, and what a forest must isolate."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamdetect.detector import forest
from streamdetect.detector.constants import SAMPLES
from streamdetect.detector.features import DIMENSIONS
from streamdetect.detector.forest import CUT, FEATURE, HIGH, LOW
from streamdetect.detector.jit import kernel
from streamdetect.detector.model import SHARED
from streamdetect.hindsight import whole_forest
from tests.detector.common import quickly, record, seeds

draw = kernel(forest.draw)
grow = kernel(forest.grow)
isolation = kernel(forest.isolation)
keep = kernel(forest.keep)
path = kernel(forest.path)
refit = kernel(forest.refit)


DEPTH = 4


@cache
def mean_cuts(count):
    """To isolate one of `count` samples, where a cut is as likely in one gap as in another."""
    if count < 2:
        return 0.0
    return 1 + sum(2 * side / count * mean_cuts(side) for side in range(1, count)) / (count - 1)


def grown(samples, seed):
    tree, scratch = record(forest.tree_dtype(DEPTH)), record(SHARED)
    scratch["scaled"][:, : len(samples)], scratch["order"] = samples.T, range(SAMPLES)
    order = scratch["order"][: len(samples)]
    grow(tree, scratch["scaled"], order, np.array([seed], np.uint64), scratch["ends"])
    return tree


def fitted(windows, trees=200):
    sample, grove = record(forest.SAMPLE), np.zeros(trees, forest.tree_dtype(6))
    for window in windows.astype(np.float32):
        keep(sample, window, 1)
    refit(grove, sample, 0.5, 1e-9, record(SHARED))
    scratch = np.zeros(DIMENSIONS, np.float32)
    return lambda window: isolation(grove, sample, np.array(window, np.float32), scratch)


def test_draws_are_uniform_and_independent():
    state = np.zeros(1, np.uint64)
    draws = np.array([draw(state) for _ in range(20_000)])
    assert np.sort(draws) == pytest.approx(np.linspace(0, 1, draws.size), abs=0.015)
    assert abs(np.corrcoef(draws[1:], draws[:-1])[0, 1]) < 0.03


def test_usual_paths_are_close_to_the_exact_ones():
    """The usual formula takes a logarithm for a harmonic number, which is short by under 1 / (n - 1)."""
    for count, usual in enumerate(forest.USUAL_PATHS):
        assert usual == pytest.approx(mean_cuts(count), abs=1 / (count - 1) if count > 2 else 0)


@quickly
@given(seeds, st.integers(2, SAMPLES), st.sampled_from([1, 2, 256]))
def test_each_node_has_the_range_of_the_samples_that_reach_it(seed, count, levels):
    samples = np.random.default_rng(seed).integers(256 - levels, 256, (count, DIMENSIONS))
    tree = grown(samples, seed)

    def check(node, members):
        if node >= 2**DEPTH:
            assert tree["leaves"][node - 2**DEPTH] == len(members)
            return
        feature, low, cut, high = tree["nodes"][node, [FEATURE, LOW, CUT, HIGH]]
        values = members[:, feature]
        if len(members):
            assert (low, high) == (values.min(), values.max())
            assert low == high or low <= cut < high
        check(2 * node, members[values <= cut])
        check(2 * node + 1, members[values > cut])

    check(1, samples)


@quickly
@given(seeds)
def test_the_path_is_the_mean_of_walks_with_random_cuts(seed):
    random, walks = np.random.default_rng(seed), 20_000
    tree = grown(random.integers(80, 160, (60, DIMENSIONS)), seed)
    for point in random.integers(40, 200, (5, DIMENSIONS), np.int32):
        node, together, cuts = 1, np.ones(walks, bool), np.zeros(walks)
        for _ in range(DEPTH):
            feature, low, cut, high = tree["nodes"][node, [FEATURE, LOW, CUT, HIGH]].tolist()
            # A cut anywhere among the samples and the point isolates it if it misses the samples.
            place = random.uniform(min(low, point[feature]), max(high, point[feature]) + 1, walks)
            cuts += together
            together &= (low <= place) & (place <= high + 1)
            node = 2 * node + (int(point[feature]) > cut)
        cuts += together * forest.USUAL_PATHS[tree["leaves"][node - 2**DEPTH]]
        assert path(tree, point) == pytest.approx(cuts.mean(), abs=0.12)


@quickly
@given(st.integers(1, 9), st.integers(SAMPLES, 3 * SAMPLES))
def test_the_sample_is_spread_evenly_over_the_newest_points(stride, count):
    sample, ages = record(forest.SAMPLE), np.arange(count * stride)
    for age in ages:  # In two digits, as a packed number holds only eight bits.
        keep(sample, np.resize(np.float32([age // 256, age % 256]), DIMENSIONS), stride * SAMPLES)
    digits = (sample["windows"].astype(np.int32) << 16).view(np.float32)
    assert sorted(256 * digits[:, 0] + digits[:, 1], reverse=True) == ages[::-stride][:SAMPLES].tolist()


@quickly
@given(seeds, st.integers(0, DIMENSIONS - 1), st.sampled_from([-1, 1]))
def test_a_far_value_is_isolated_sooner_than_the_furthest_sample(seed, feature, side):
    windows = np.random.default_rng(seed).normal(size=(SAMPLES, DIMENSIONS))
    isolation, furthest = fitted(windows), windows[np.argmax(side * windows[:, feature])]
    scores = [isolation(furthest + side * by * np.eye(DIMENSIONS)[feature]) for by in (0, 1, 10, 1000)]
    assert (np.diff(scores) > 0).all()
    assert np.median([isolation(window) for window in windows]) == pytest.approx(1, abs=0.3)


@quickly
@given(seeds)
def test_a_gap_and_an_unusual_combination_stand_out(seed):
    random = np.random.default_rng(seed)
    windows = random.choice([-1, 1], (2 * SAMPLES, 1)) + random.normal(0, 0.1, (2 * SAMPLES, DIMENSIONS))
    isolation = fitted(windows[:SAMPLES])
    ordinary = max(isolation(window) for window in windows[SAMPLES:])
    assert isolation(np.zeros(DIMENSIONS)) > ordinary
    assert isolation(np.resize([-1, 1], DIMENSIONS)) > ordinary  # Each feature alone is at its most usual.


def test_a_forest_of_one_repeated_window_isolates_any_other():
    isolation = fitted(np.ones((SAMPLES, DIMENSIONS)))
    assert isolation(np.full(DIMENSIONS, 1.1)) > 2 * isolation(np.ones(DIMENSIONS))


def test_the_whole_series_forest_matches_a_recursive_one():
    random, size, trees = np.random.default_rng(0), 24, 600
    windows = random.normal(size=(40, 3)).astype(np.float32)
    windows[7] += 6

    def lengths(members, points, depth):
        if len(members) < 2 or depth == DEPTH:
            return np.full(len(points), depth + forest.USUAL_PATHS[len(members)])
        feature = random.integers(3)
        cut = random.uniform(members[:, feature].min(), members[:, feature].max())
        found = np.zeros(len(points))
        for side in (np.less_equal, np.greater):
            here = side(points[:, feature], cut)
            found[here] = lengths(members[side(members[:, feature], cut)], points[here], depth + 1)
        return found

    slow = np.mean([lengths(random.permutation(windows)[:size], windows, 0) for _ in range(trees)], axis=0)
    paths = whole_forest.mean_paths(windows, np.zeros(1, whole_forest.tree_dtype(DEPTH)), trees, size, 0)
    assert paths == pytest.approx((1 + slow) / (1 + mean_cuts(size)), abs=0.06)
    assert paths.argmin() == 7

"""The flat trees against recursion over lists, and the tracker against a plain reading of its rules."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamdetect.detector import forest, tracker
from streamdetect.detector.model import isolation, views
from streamdetect.detector.rows import CALM_POINTS, POLICY, ROW, VERDICT
from streamdetect.types.times import MINUTE

quickly = settings(max_examples=40, deadline=None, derandomize=True)


def expected_cuts(count):
    return 0 if count < 2 else 1 if count == 2 else 2 * (math.log(count - 1) + 0.5772157) - 2 + 2 / count


def grown(samples, size, depth, seed):
    """A tree, and the samples that it drew."""
    tree, order = np.zeros(1, forest.tree_dtype(samples.shape[1], depth))[0], np.arange(len(samples))
    forest.grow(
        tree, samples, size, np.array([seed], np.uint64), order, np.zeros((2 ** (depth + 1), 2), np.int64)
    )
    return tree, samples[order[:size]].tolist()


def naive_path(tree, members, point, node=1):
    feature, cut = tree["feature"][node], tree["cut"][node]
    if feature < 0:
        return 1 + expected_cuts(len(members))
    sides = [[m for m in members if m[feature] <= cut], [m for m in members if m[feature] > cut]]
    assert all(sides)
    right = int(point[feature] > cut)
    return 1 + naive_path(tree, sides[right], point, 2 * node + right)


@quickly
@given(st.integers(0, 2**32), st.integers(2, 40), st.sampled_from([1, 2, 1000]))
def test_paths_match_recursion(seed, size, levels):
    random = np.random.default_rng(seed)
    samples = random.integers(levels, size=(40, 5)).astype(np.float32)
    tree, members = grown(samples, size, 4, seed)
    assert tree["highest"].tolist() == np.max(members, axis=0).tolist()
    for point in random.uniform(-1, levels + 1, (20, 5)).astype(np.float32):
        assert forest.path(tree, point) == pytest.approx(
            naive_path(tree, members, point) / (1 + expected_cuts(size))
        )


def test_an_outlier_has_the_shortest_mean_path():
    samples = np.random.default_rng(0).normal(size=(40, 5)).astype(np.float32)
    samples[7] += 6
    trees = [grown(samples, 40, 4, seed)[0] for seed in range(50)]
    assert np.argmin([sum(forest.path(tree, point) for tree in trees) for point in samples]) == 7


@quickly
@given(st.integers(0, 2**32))
def test_isolation_matches_its_formula(seed):
    random = np.random.default_rng(seed)
    samples = np.maximum(1, random.lognormal(0, 0.3, (30, views.COUNT))).astype(np.float32)
    grew = [grown(samples, 12, 3, seed + number) for number in range(4)]
    point, votes = random.lognormal(0, 0.6, views.COUNT).astype(np.float32), []
    for tree, members in grew:
        logs = np.log(np.maximum(1, point / np.max(members, axis=0)))
        both = min(logs[views.AVERAGED].max(), logs[~views.AVERAGED].max())
        beyond = logs.max() + isolation.AGREEMENT * (logs.sum() - logs.max()) + isolation.BOTH * both
        share = naive_path(tree, members, point) / (1 + expected_cuts(12))
        damped = beyond / (1 + beyond / isolation.LOUDEST) + isolation.UNDAMPED * beyond
        votes.append(damped - isolation.PATH * math.log(share))
    assert isolation.isolation(np.array([tree for tree, _ in grew]), point) == pytest.approx(
        np.mean(votes), abs=1e-5
    )


@quickly
@given(st.lists(st.tuples(st.sampled_from([0.2, 1.5, 9.0]), st.integers(1, 45)), max_size=12))
def test_the_tracker_matches_a_plain_reading_of_its_rules(stretches):
    surprises = [surprise for surprise, length in stretches for _ in range(length)]
    expected, last_hot, critical = [], None, False
    for i, surprise in enumerate(surprises):
        if surprise > 1:
            if last_hot is None or (surprise > tracker.CRITICAL and not critical):
                expected.append((i, tracker.OPENED if last_hot is None else tracker.UPDATED))
                critical = surprise > tracker.CRITICAL
            last_hot = i
        elif last_hot is not None and i - last_hot == CALM_POINTS:
            expected.append((i, tracker.RECOVERED))
            last_hot = None
    state, row, verdict, policy = (np.zeros(1, dtype)[0] for dtype in (tracker.TRACK, ROW, VERDICT, POLICY))
    row["step"], policy["strictness"] = MINUTE, 1
    changes = [tracker.advance(state, row, verdict, surprise, False, policy) for surprise in surprises]
    assert [(i, change) for i, change in enumerate(changes) if change] == expected

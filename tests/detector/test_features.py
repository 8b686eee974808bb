"""Features against pandas, and their peaks against sorting."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamdetect.detector import features, peaks
from streamdetect.detector.constants import BLOCK_POINTS, BLOCKS, FLOOR, GATE, LONG, QUICK, RECENT
from streamdetect.detector.features import COUNT, LEVEL, RESIDUAL, SEASONAL, SIDED
from streamdetect.detector.jit import kernel
from streamdetect.types.times import MINUTE
from tests.detector.common import quickly, record, seeds

describe = kernel(features.describe)
rank = kernel(peaks.rank)


WINDOW = 40


def described(values, residuals, most=1e9):
    """The features of the last point. The first only sets the level."""
    averages, seen = record(features.AVERAGES), np.zeros(COUNT, np.float32)
    features.rest(averages, float(values[0]))
    for value, residual, step in zip(values[1:], residuals[1:], np.abs(np.diff(values)), strict=True):
        seen[LEVEL], seen[RESIDUAL], seen[SEASONAL] = value, residual, 2 * residual
        describe(averages, seen, float(step), WINDOW, (most, most))
    return seen


def fading(values, span):
    return pd.Series(values).ewm(alpha=1 / span, adjust=False).mean().iloc[-1]


def average(values, span):
    """The plain mean, until there are `span` values."""
    return fading([np.mean(values[:span]), *values[span:]], span)


@quickly
@given(seeds, st.integers(WINDOW, 2 * LONG))
def test_sided_features_match_pandas(seed, count):
    values, residuals = np.random.default_rng(seed).normal(size=(2, count))
    residuals[0] = 0
    expected = {
        "level": values[-1],
        "jump": values[-1] - fading(values[:-1], QUICK),
        "step": values[-1] - average(values[:-1], RECENT),
        "burst": fading(values, QUICK) - average(values, WINDOW),
        "drift": average(values, RECENT) - average(values, LONG),
        "residual": residuals[-1],
        "residual_jump": residuals[-1] - fading(residuals[:-1], QUICK),
        "residual_run": fading(residuals, QUICK),
        "residual_mean": fading(residuals, WINDOW),
        "seasonal": fading(2 * residuals, QUICK),
    }
    seen = described(values, residuals)
    assert dict(zip(features.SIDED_NAMES, seen, strict=False)) == pytest.approx(expected, abs=1e-5)
    assert seen[SIDED : 2 * SIDED].tolist() == (-seen[:SIDED]).tolist()


@pytest.mark.parametrize("count", [1, 2, 100])
def test_a_higher_value_lowers_no_sided_feature_and_moves_no_other(count):
    """The values cross the limits at which the averages stop following."""
    history = np.random.default_rng(0).normal(size=count) + np.arange(count) / 10
    windows = [np.append(history, value) for value in np.linspace(-20, 30, 51)]
    changes = np.diff([described(values, values, 5.0) for values in windows], axis=0)
    assert [name for i, name in enumerate(features.SIDED_NAMES) if changes[:, i].min() < -1e-5] == []
    np.testing.assert_array_equal(np.nan_to_num(changes[:, 2 * SIDED :]), 0)


def test_a_huge_value_is_soon_forgotten():
    values = np.zeros(LONG + 4 * RECENT)
    values[LONG] = 1e9
    assert np.abs(described(values, values, 5.0)[:SIDED]).max() < 0.1


def test_roughness_and_smoothness_tell_a_change_of_noise():
    def ending(factor):
        values = np.random.default_rng(0).normal(size=600) * np.where(np.arange(600) < 560, 1, factor)
        return described(values, values)[[features.ROUGHNESS, features.SMOOTHNESS]]

    assert ending(1) == pytest.approx([0, 1], abs=0.4)
    assert ending(5)[0] > 2
    assert ending(0.1)[1] > 3


@quickly
@given(seeds, st.sampled_from([50, 1500, 2 * BLOCKS * BLOCK_POINTS]))
def test_blocks_hold_the_peaks_of_equal_stretches_up_to_the_present(seed, count):
    seen = np.random.default_rng(seed).normal(size=(count, COUNT)).astype(np.float32)
    seen[1::2, SEASONAL] = np.nan
    kept, ends = record(peaks.PEAKS), []
    peaks.begin(kept, 0)
    for age, row in enumerate(seen, 1):
        peaks.note(kept, row)
        if kept["filled"] >= kept["length"]:
            length = kept["length"]
            peaks.close_block(kept, age * MINUTE, MINUTE, age)
            ends = [*(ends[::2] if kept["length"] > length else ends or [0]), age][-BLOCKS - 1 :]
    expected = [np.nanmax(block, axis=0) for block in np.split(seen, ends)[1:-1]]
    np.testing.assert_array_equal(kept["blocks"][: kept["count"]], expected)
    assert kept["length"] <= BLOCK_POINTS
    assert ends[-1] - ends[0] >= 0.9 * min(count, BLOCKS * BLOCK_POINTS)


def ranked(blocks):
    kept = record(peaks.PEAKS, count=len(blocks))
    kept["blocks"][: len(blocks)] = blocks
    rank(kept, 1e-9, np.zeros((), peaks.SORTED))
    return kept


@quickly
@given(seeds, st.integers(RECENT, BLOCKS))
def test_ranks_match_sorting(seed, count):
    blocks = np.random.default_rng(seed).uniform(5, 9, (count, COUNT)).astype(np.float32)
    blocks[: count - 8, SEASONAL] = -np.inf  # It had no opinion at first.
    kept = ranked(blocks)
    for feature, column in enumerate(blocks.T):
        falling = sorted(column[np.isfinite(column)], reverse=True)
        expected = np.array([falling[place] for place in (0, 2, len(falling) // 4, len(falling) // 2)])
        expected -= {LEVEL: 1, SIDED + LEVEL: -1}.get(feature, 0) * kept["centre"]
        margin = kept["ranks"][:, feature] - expected
        assert np.ptp(margin) < 1e-5
        assert 0 < margin[0] < 12 * FLOOR
    assert kept["per_gate"] * kept["ranks"][peaks.QUARTILE] * GATE == pytest.approx(1, rel=1e-5)


@quickly
@given(seeds, st.integers(-1000, 1000))
def test_ranks_do_not_depend_on_the_level(seed, offset):
    blocks = np.random.default_rng(seed).uniform(5, 9, (BLOCKS, COUNT))
    moved = blocks.copy()
    moved[:, [LEVEL, SIDED + LEVEL]] += offset, -offset
    assert ranked(moved)["ranks"] == pytest.approx(ranked(blocks)["ranks"], abs=1e-3)


def test_a_feature_with_too_few_peaks_has_no_say_and_a_flat_one_can_be_divided_by():
    blocks = np.zeros((BLOCKS, COUNT))
    blocks[:-2, SEASONAL] = -np.inf
    kept = ranked(blocks)
    assert np.flatnonzero(kept["per_gate"] == 0).tolist() == [SEASONAL]
    assert (kept["ranks"] > 0).all()

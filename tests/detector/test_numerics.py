"""The small arithmetic, against numpy."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamdetect.detector import numerics
from tests.detector.common import quickly

floats = st.floats(allow_nan=False)
sizes = st.floats(1e-30, 1e33)


@quickly
@given(floats, floats, floats)
def test_clip_and_median(a, b, c):
    assert numerics.clip(a, abs(b)) == np.clip(a, -abs(b), abs(b))
    assert numerics.median(a, b, c) == sorted([a, b, c])[1]


@quickly
@given(sizes, st.sampled_from([-1, 1]))
def test_a_packed_value_fits_two_bytes_and_is_rounded_to_eight_bits(size, sign):
    packed, (_, exponent) = numerics.to_bfloat(sign * size), math.frexp(size)
    assert -(2**15) <= packed < 2**15
    assert abs(numerics.from_bfloat(packed) - sign * size) <= 1.001 * 2.0 ** (exponent - 9)
    assert numerics.to_bfloat(numerics.from_bfloat(packed)) == packed


def test_the_rough_logarithm_joins_the_powers_of_two_with_straight_lines():
    powers = np.arange(-100, 101)
    values = 2 ** np.append(powers, np.random.default_rng(0).uniform(-100, 100, 500))
    expected = np.interp(values, 2.0**powers, powers)
    assert [numerics.rough_log2(value) for value in values] == pytest.approx(expected, abs=2e-4)

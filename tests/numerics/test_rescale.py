import numpy as np
import pytest

from circletool.numerics.fixed_functions import reciprocal, reciprocal_of_one
from circletool.numerics.fixed_point import Rescale, Rounding, multiply


@pytest.mark.parametrize(
    ("rounding", "want"),
    [
        (Rounding.DOUBLE, [1, 1, 0, -1, 2]),
        (Rounding.FLOAT, [0, 1, 0, -1, 1]),
        (Rounding.SINGLE, [0, 1, 0, 0, 1]),
        (Rounding.WIDE, [0, 1, 0, 0, 1]),
    ],
)
def test_each_rounding_of_an_eighth(rounding, want):
    assert Rescale(1 / 8, rounding)([3, 4, -3, -4, 11]).tolist() == want


def test_double_rounding_in_one_shift_equals_the_plain_formula():
    rng = np.random.default_rng(0)
    powers = 2.0 ** np.arange(-34, 30)
    ratios = np.concatenate([powers, -powers, powers * rng.uniform(0.5, 1, powers.size), [0]])
    ties = np.outer([-3, -1, 1, 3], 2 ** np.arange(32)).reshape(-1, 1) + np.arange(-2, 3)
    values = np.append(ties, rng.integers(-(2**31), 2**31, 500))[:, None]
    rescale = Rescale(ratios)
    np.testing.assert_array_equal(rescale(values), multiply(values, rescale.multiplier, rescale.exponent))


def test_both_reciprocals_follow_the_real_one():
    values = [1, 2, 3, 2**19, 2**31 - 1, 2**32 + 5, 3**30]
    assert [reciprocal_of_one(value) for value in values] == reciprocal(values).tolist()
    np.testing.assert_allclose(reciprocal(values), [2 ** (30 + v.bit_length()) / v for v in values], rtol=1e-8)

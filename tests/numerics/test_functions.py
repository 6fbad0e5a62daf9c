import math

import numpy as np
import pytest

from circletool.numerics import fixed_functions as fixed
from circletool.numerics.special import erf
from circletool.numerics.tables import in_float64, interpolate, sigmoid16, table16, tanh16


def test_fixed_point_functions_give_the_runtimes_words():
    assert fixed.exp_negative(-(2**26), 5) == 790015308
    assert fixed.one_over_one_plus(2**30) == 1431655762
    assert fixed.inverse_sqrt(1000) == (271637587, -2)
    assert fixed.log(3 * 2**19) == 73726624
    assert fixed.sigmoid(4096, 3, bits=16) == 23952
    assert fixed.tanh(4096, 3, bits=16) == 24964


@pytest.mark.parametrize(("bits", "tolerance"), [(16, 5e-4), (32, 1e-6)])
@pytest.mark.parametrize("integer_bits", [0, 3, 6])
def test_fixed_point_functions_follow_the_real_ones(bits, tolerance, integer_bits):
    words = np.linspace(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1, 1001).astype(np.int64)
    real, one = words / 2 ** (bits - 1 - integer_bits), 2 ** (bits - 1)
    sigmoid = 1 / (1 + np.exp(-real))
    np.testing.assert_allclose(fixed.sigmoid(words, integer_bits, bits) / one, sigmoid, atol=tolerance)
    np.testing.assert_allclose(fixed.tanh(words, integer_bits, bits) / one, np.tanh(real), atol=tolerance)


def test_inverse_sqrt_covers_every_width():
    values = np.array([1, 2, 3, 1000, 2**29 - 1, 2**29, 2**31 - 1])
    multiplier, exponent = fixed.inverse_sqrt(values)
    np.testing.assert_allclose(multiplier * 2.0 ** (exponent - 31), values**-0.5, rtol=1e-5)


def test_sigmoid16_and_tanh16_follow_the_real_functions():
    words = np.arange(-200_000, 200_000, 97)
    np.testing.assert_allclose(sigmoid16(words), 32768 / (1 + np.exp(-words / 12288)), atol=1.5)
    np.testing.assert_allclose(tanh16(words), 32768 * np.tanh(words / 12288), atol=2.5)


@pytest.mark.parametrize(("dtype", "entries"), [("float64", [24967, 20815]), ("float32", [24966, 20816])])
def test_table16_depends_on_its_float_type(dtype, entries):
    assert table16(in_float64(np.exp), 10 / 65535, 32767, 2 / 65535, dtype).sum() == 1694030
    table = table16(lambda v: 1 / (1 + v), 1 / 65535, -32768, 2 / 65535, dtype)
    assert interpolate(table, [(160 - 256) * 128, (294 - 256) * 128]).tolist() == entries


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_erf(dtype):
    x = np.concatenate([np.linspace(-7, 7, 20_001), np.geomspace(1e-30, 1, 2000), [np.inf, -np.inf]]).astype(dtype)
    np.testing.assert_array_max_ulp(erf(x), np.array([math.erf(v) for v in x], dtype), 2)
    assert np.isnan(erf(np.array(np.nan, dtype)))

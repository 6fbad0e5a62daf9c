"""The fast output stages against the formulas in Python's own integers, on every accumulator within its bound."""

from fractions import Fraction
from math import floor, frexp

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from circletool.backends.numpy.requantize import FloatFormula, requantize
from circletool.backends.numpy.workspace import Workspace
from circletool.ir import DType
from circletool.numerics.fixed_point import Rescale, Rounding
from circletool.primitives import Requantization


def nearest_away(value):
    return int(np.sign(value)) * floor(abs(value) + Fraction(1, 2))


def by_hand(total, ratio, rounding):
    if rounding is Rounding.FLOAT:
        return nearest_away(Fraction(total * ratio))
    fraction, exponent = frexp(ratio)
    multiplier = nearest_away(Fraction(fraction) * 2**31)
    if multiplier == 2**31:
        multiplier, exponent = 2**30, exponent + 1
    if exponent < -31:
        return 0
    if rounding is Rounding.SINGLE:
        return floor(Fraction(total * multiplier, 2 ** (31 - exponent)) + Fraction(1, 2))
    high = floor(Fraction(total * 2 ** max(exponent, 0) * multiplier, 2**31) + Fraction(1, 2))
    return nearest_away(Fraction(high, 2 ** max(-exponent, 0)))


def requantized(target, bias, bound, acc):
    stage = requantize(target, np.array([bias]), np.array([float(bound)]), Workspace())
    return stage, applied(stage, np.array(acc, np.float64).reshape(-1, 1))[:, 0]


def applied(stage, acc):
    calls, store = stage.bind(acc)
    for call in calls:
        call()
    store(result := np.empty(acc.shape, stage.dtype))
    return result


def target_of(ratio, rounding, zero_point, relu, dtype="int8"):
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    return Requantization(Rescale([ratio], rounding), zero_point, zero_point if relu else least, most, DType(dtype))


ROUNDINGS = [Rounding.DOUBLE, Rounding.SINGLE, Rounding.FLOAT]


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("ratio", [1 / 8, 3 / 8, 0.5, 1.0, 2.5, 0.3, 0.1, 1 - 2**-40, 0.0], ids=str)
def test_ties_and_large_ratios(ratio, relu, rounding):
    target, acc = target_of(ratio, rounding, -3, relu), range(-1400, 1401)
    want = [min(max(by_hand(total + 5, ratio, rounding) - 3, target.low), 127) for total in acc]
    assert requantized(target, 5, 1400, acc)[1].tolist() == want


@given(
    st.floats(-40, 0),
    st.sampled_from(ROUNDINGS),
    st.integers(0, 255),
    st.booleans(),
    st.sampled_from(["int8", "uint8"]),
    st.integers(-(2**29), 2**29),
)
def test_both_sides_of_every_threshold_at_any_scale(power, rounding, offset, relu, dtype, bias):
    ratio, zero_point, bound = 2.0**power, np.iinfo(dtype).min + offset, 2**30
    target = target_of(ratio, rounding, zero_point, relu, dtype)
    thresholds = (round((level + 0.5) / ratio) - bias for level in range(-256, 256, 5))
    acc = [min(max(threshold + near, -bound), bound) for threshold in thresholds for near in range(-2, 3)]
    want = [min(max(by_hand(total + bias, ratio, rounding) + zero_point, target.low), target.high) for total in acc]
    assert requantized(target, bias, bound, acc)[1].tolist() == want


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("relu", [False, True])
def test_ordinary_layers_get_a_float_formula(rounding, relu):
    assert isinstance(requantized(target_of(0.00271, rounding, -9, relu), 777, 10**6, [0])[0], FloatFormula)


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_float32_lines_are_exact_on_every_accumulator(rounding):
    rng, acc = np.random.default_rng(0), np.arange(-70_000, 70_000)[:, None]
    ratios, bias = rng.uniform(0.002, 0.01, 24), rng.integers(-50_000, 50_000, 24)
    target = Requantization(Rescale(ratios, rounding), -128, -128, 127, DType.INT8)
    stage = requantize(target, bias, np.full(24, 70_000.0), Workspace())
    result = applied(stage, np.repeat(acc, 24, axis=1).astype(np.float32))
    assert stage.precision is np.float32
    np.testing.assert_array_equal(result, target(acc + bias))


def test_an_accumulator_that_overflows_wraps_as_on_the_device():
    target = target_of(2.0**-24, Rounding.DOUBLE, 0, relu=False)
    assert requantized(target, 2**31 - 1, 10, [0, 1])[1].tolist() == [127, -128]

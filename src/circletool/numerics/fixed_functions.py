"""The exponential, reciprocals, roots and logarithm that integer kernels compute in fixed point.

A value has `bits` bits. With `integer_bits` = k it is in the format Qk, so that `a` stands for a / 2**(bits - 1 - k).
Results are in Q0 and held in int64, unless stated.
"""

from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from circletool.ir import Array
from circletool.numerics.fixed_point import Rescale, Rounding, high_multiply, multiply, rounding_shift, saturate, wide

Fixed = TypeVar("Fixed", int, Array)

# Constants have 32 bits; `_constant` rounds them to fewer.
_THIRD = 715827883
_EXP_MINUS_EIGHTH = 1895147668
_EXP_MINUS_POWERS = {-2: 1672461947, -1: 1302514674, 0: 790015084, 1: 290630308, 2: 39332535, 3: 720401, 4: 242}
NEWTON_START, NEWTON_SLOPE = 1515870810, -1010580540
"""48/17 and -32/17, with two integer bits."""
_SQRT_HALF = 1518500250
_FOURTH_ROOT_OF_HALF = 1805811301
_LOG_TWO = 1488522236


def bit_length(values: ArrayLike) -> Array:
    """The number of significant bits of each integer from 0 to 2**53."""
    return wide(np.frexp(np.asarray(values, np.float64))[1])


def exp_negative(values: ArrayLike, integer_bits: int, bits: int = 32) -> Array:
    """gemmlowp's exp_on_negative_values: exp(a) for a <= 0."""
    a, point = wide(values), bits - 1 - integer_bits
    quarter = 1 << (point - 2)
    rest = (a & (quarter - 1)) - quarter
    result = _exp_of_last_quarter(rest << integer_bits, bits)
    for power, factor in _EXP_MINUS_POWERS.items():
        if power < integer_bits:
            scaled = high_multiply(result, _constant(factor, bits), bits)
            result = np.where((rest - a) >> (point + power) & 1, scaled, result)
    return np.where(a == 0, 2 ** (bits - 1) - 1, np.where(a < -32 << point, 0, result))


def one_over_one_plus(values: ArrayLike, bits: int = 32) -> Array:
    """gemmlowp's one_over_one_plus_x_for_x_in_0_1."""
    return saturate(2 * _two_over_one_plus(wide(values), bits), bits)


def reciprocal(values: ArrayLike) -> Array:
    """GetReciprocal: 2**(bit_length(v) - 1) / v for integers v > 0, from their leading 32 bits."""
    spare = 32 - bit_length(values)
    return one_over_one_plus((wide(values) << np.maximum(spare, 0) >> np.maximum(-spare, 0)) - 2**31)


def reciprocal_of_one(value: int) -> int:
    """`reciprocal` of a single value, without NumPy's call overhead."""
    return min(2 * _two_over_one_plus((value << 32 >> value.bit_length()) - 2**31, 32), 2**31 - 1)


def quotient(dividends: Array, divisors: Array, rescale: Rescale) -> Array:
    """reference_ops::DivElementwise: the rescaled quotient of integers, through the divisor's reciprocal."""
    numerator, divisor = dividends * np.sign(divisors), np.maximum(np.abs(divisors), 1)
    headroom = 31 - bit_length(np.where(numerator < 0, ~numerator, numerator))
    unscaled = high_multiply(numerator << headroom, reciprocal(divisor))
    shift = headroom + bit_length(divisor) - 1 - rescale.exponent
    if rescale.rounding is not Rounding.DOUBLE:
        return multiply(unscaled, rescale.multiplier, -np.clip(shift, -30, 32), Rounding.SINGLE)
    product = high_multiply(unscaled, rescale.multiplier)
    # From 32 on the C++ shift is undefined, but both runtimes give this.
    overshifted = (product >> (shift & 31)) + (product >= 0)
    exact = rounding_shift(product << np.maximum(-shift, 0), np.clip(shift, 0, 31))
    return np.where(shift < 32, exact, overshifted)


def sigmoid(values: ArrayLike, integer_bits: int, bits: int = 32) -> Array:
    """gemmlowp's logistic."""
    a = wide(values)
    positive = one_over_one_plus(exp_negative(-np.abs(a), integer_bits, bits), bits)
    return np.where(a == 0, 2 ** (bits - 2), np.where(a > 0, positive, 2 ** (bits - 1) - 1 - positive))


def tanh(values: ArrayLike, integer_bits: int, bits: int = 32) -> Array:
    """gemmlowp's tanh."""
    a = wide(values)
    ratio = _two_over_one_plus(exp_negative(-np.abs(a), integer_bits + 1, bits), bits)
    return np.asarray(np.sign(a) * saturate(4 * (ratio - 2 ** (bits - 3)), bits))


def inverse_sqrt(values: ArrayLike) -> tuple[Array, Array]:
    """GetInvSqrtQuantizedMultiplierExp: 1 / sqrt(v) for integers v < 2**31, as a multiplier and an exponent."""
    v = np.maximum(wide(values), 1)
    pairs = (29 - bit_length(v)) >> 1
    half = rounding_shift(((v << 2 * np.maximum(pairs, 0)) >> 2 * np.maximum(-pairs, 0)) >> 1, 1)
    root = wide(2**28)
    for _ in range(5):
        cube = saturate(64 * high_multiply(high_multiply(root, root), root), 32)
        root = saturate(8 * (high_multiply(3 * 2**27, root) - high_multiply(half, cube)), 32)
    multiplier = high_multiply(root, _SQRT_HALF) << np.maximum(pairs - 11, 0)
    return np.where(v == 1, 2**31 - 1, multiplier), np.where(v == 1, 0, np.minimum(pairs - 11, 0))


def log(values: ArrayLike) -> Array:
    """log_x_for_x_greater_than_or_equal_to_1: the natural logarithm, from Q12.19 to Q5.26."""
    s = wide(values)
    # Two ways to write s as a power of sqrt(2) times a fraction; the rational function takes the smaller fraction.
    i, j = 32 - bit_length(s), 31 - bit_length(high_multiply(s, _SQRT_HALF))
    fraction = np.minimum(saturate(2 * high_multiply(s << (i - 1), _SQRT_HALF), 32), saturate(s << j, 32))
    power = np.maximum(((12 - i) << 25) + 2**23, ((12 - j) << 25) - 2**23)
    mean, q = (fraction + _FOURTH_ROOT_OF_HALF + 1) >> 1, 2 * (fraction - _FOURTH_ROOT_OF_HALF)
    q2 = high_multiply(q, q)
    numerator = high_multiply(q, fraction) + high_multiply(high_multiply(q, q2), 117049297)
    denominator = high_multiply(mean, 1057819769 + q + high_multiply(127690142, q2)) + high_multiply(638450708, q)
    ratio = high_multiply(rounding_shift(numerator, 6), one_over_one_plus(denominator))
    return saturate(2 * (high_multiply(power, _LOG_TWO) + ratio), 32)


def _constant(value: int, bits: int) -> int:
    return value if bits == 32 else int(rounding_shift(value, 32 - bits))


def _exp_of_last_quarter(fraction: Array, bits: int) -> Array:
    """gemmlowp's exp_on_interval_between_negative_one_quarter_and_0_excl: the Taylor series around -1/8."""
    u = fraction + 2 ** (bits - 4)
    u2 = high_multiply(u, u, bits)
    u3, u4 = high_multiply(u2, u, bits), high_multiply(u2, u2, bits)
    tail = rounding_shift(high_multiply(rounding_shift(u4, 2) + u3, _constant(_THIRD, bits), bits) + u2, 1)
    centre = _constant(_EXP_MINUS_EIGHTH, bits)
    return saturate(centre + high_multiply(centre, u + tail, bits), bits)


def _two_over_one_plus(fraction: Fixed, bits: int) -> Fixed:
    """The Newton-Raphson iterations of gemmlowp's one_over_one_plus_x_for_x_in_0_1, in Q2. No product can saturate."""
    tie, point = 1 << (bits - 2), bits - 1
    half = (fraction + (1 << point)) >> 1
    guess: Fixed = _constant(NEWTON_START, bits) + ((half * _constant(NEWTON_SLOPE, bits) + tie) >> point)
    for _ in range(3):
        error = (1 << (bits - 3)) - ((half * guess + tie) >> point)
        guess = guess + 4 * ((guess * error + tie) >> point)
    return guess

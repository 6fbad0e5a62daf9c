"""Multiplying integers by a real ratio, in each of the ways that the runtimes round.

These are the plain formulas, evaluated in int64. Every argument may be a number or an array.
"""

from enum import StrEnum
from functools import cached_property
from math import log2

import numpy as np
from numpy.typing import ArrayLike

from circletool.errors import InvalidModelError
from circletool.ir import Array


class Rounding(StrEnum):
    DOUBLE = "double"
    """MultiplyByQuantizedMultiplier: the product is rounded (ties up), and then the shift (ties away from zero)."""
    SINGLE = "single"
    """MultiplyByQuantizedMultiplier under TFLITE_SINGLE_ROUNDING: one rounding, ties up."""
    WIDE = "wide"
    """MultiplyByQuantizedMultiplier for a 64-bit accumulator: a 15-bit multiplier and one rounding, ties up."""
    FLOAT = "float"
    """The ratio itself in float64 and one rounding, ties away from zero."""


def wide(values: ArrayLike) -> Array:
    """The values as int64."""
    return np.asarray(values, np.int64)


def round_away(values: ArrayLike) -> Array:
    """Round to nearest with ties away from zero, as TfLiteRound and C's `round` do, keeping the float type."""
    values = np.asarray(values)
    whole = np.trunc(values)
    return np.asarray(whole + np.trunc(2 * (values - whole))) if np.isfinite(values).all() else _round_finite(values)


def _round_finite(values: Array) -> Array:
    finite = np.isfinite(values)
    return np.where(finite, round_away(np.where(finite, values, 0)), values)


def saturate(values: ArrayLike, bits: int) -> Array:
    return np.asarray(np.clip(wide(values), -(2 ** (bits - 1)), 2 ** (bits - 1) - 1))


def wrap(values: ArrayLike, bits: int) -> Array:
    """The low `bits` as a signed number."""
    return np.asarray((wide(values) << (64 - bits)) >> (64 - bits))


def round_to_int32(values: ArrayLike, offset: ArrayLike = 0) -> Array:
    """Round, cast and add in int32 as x86-64 does, where NaN and whatever does not fit become INT32_MIN."""
    rounded = round_away(values)
    return wrap(wide(np.where(np.abs(rounded) < 2**31, rounded, -(2**31))) + offset, 32)


def high_multiply(a: ArrayLike, b: ArrayLike, bits: int = 32) -> Array:
    """gemmlowp's SaturatingRoundingDoublingHighMul: the product of two Q0 numbers, with ties rounded up."""
    return np.asarray(np.minimum((wide(a) * wide(b) + 2 ** (bits - 2)) >> (bits - 1), 2 ** (bits - 1) - 1))


def rounding_shift(values: ArrayLike, count: ArrayLike) -> Array:
    """gemmlowp's RoundingDivideByPOT: divide by 2**count, with ties away from zero."""
    values, count = wide(values), wide(count)
    return np.asarray((values + ((1 << count) >> 1) - ((values < 0) & (count > 0))) >> count)


def truncating_divide(dividends: Array, divisors: Array | int) -> Array:
    """C's integer division, which rounds toward zero."""
    return np.asarray((dividends - np.fmod(dividends, divisors)) // divisors)


def quantize_multiplier(ratio: ArrayLike) -> tuple[Array, Array]:
    """QuantizeMultiplier: (m, e) with ratio ≈ m * 2**(e - 31) and 2**30 <= m < 2**31, or (0, 0) for a tiny ratio."""
    fraction, exponent = np.frexp(np.asarray(ratio, np.float64))
    multiplier = wide(round_away(fraction * 2**31))
    carried = multiplier == 2**31
    multiplier, exponent = multiplier >> carried, wide(exponent) + carried
    return np.where(exponent < -31, 0, multiplier), np.where(exponent < -31, 0, exponent)


def narrow_multiplier(multiplier: ArrayLike) -> Array:
    """DownScaleInt32ToInt16Multiplier: a 31-bit multiplier rounded to 15 bits."""
    return np.asarray(np.minimum((wide(multiplier) + 2**15) >> 16, 2**15 - 1))


def multiply(
    values: ArrayLike, multiplier: ArrayLike, exponent: ArrayLike, rounding: Rounding = Rounding.DOUBLE
) -> Array:
    """MultiplyByQuantizedMultiplier: values * multiplier * 2**(exponent - 31), in any of the integer roundings."""
    values, exponent = wide(values), wide(exponent)
    if rounding is Rounding.DOUBLE:
        product = high_multiply(wrap(values << np.maximum(exponent, 0), 32), multiplier)
        return rounding_shift(product, np.maximum(-exponent, 0))
    multiplier, shift = (
        (narrow_multiplier(multiplier), 15 - exponent) if rounding is Rounding.WIDE else (multiplier, 31 - exponent)
    )
    return np.asarray((values * wide(multiplier) + ((1 << shift) >> 1)) >> shift)


def is_held(ratio: Array, rounding: Rounding) -> Array:
    """Whether the ratio has a quantized multiplier whose shift is defined in C++."""
    return np.asarray(np.abs(ratio) < (2.0**15 if rounding is Rounding.WIDE else 2.0**31) * (1 - 2.0**-32))


def ratio_in_effect(ratio: Array, rounding: Rounding) -> Array:
    """The ratio that x86-64 applies if `is_held` is false: a shift count wraps, and infinity and NaN give 0."""
    if rounding is Rounding.FLOAT:
        return ratio
    multiplier, exponent = quantize_multiplier(np.where(np.isfinite(ratio), ratio, 0))
    if rounding is Rounding.DOUBLE:
        exponent = exponent % 32
    elif rounding is Rounding.WIDE:
        exponent = 15 - (15 - exponent) % 64
    else:
        multiplier, exponent = np.where(multiplier, 2**31 - 1, 0), wide(30)
    return np.asarray(multiplier * 2.0 ** (exponent - 31))


class Rescale:
    """Multiplies integers by a ratio, or by one ratio per index of the last axis.

    A `divisor` is folded into the quantized multiplier, truncating it, as QuantizedMeanOrSum does.
    """

    def __init__(self, ratio: ArrayLike, rounding: Rounding = Rounding.DOUBLE, divisor: int = 1) -> None:
        ratio = np.asarray(ratio, np.float64)
        if rounding is not Rounding.FLOAT and not is_held(ratio, rounding).all():
            raise InvalidModelError(f"its scales give the ratio {np.abs(ratio).max():g}, which no multiplier holds")
        self.ratio: Array = np.asarray(ratio / divisor)
        self.rounding = rounding
        self.multiplier, self.exponent = quantize_multiplier(np.where(np.isfinite(ratio), ratio, 0))
        if divisor > 1:
            shift = np.minimum(min(divisor.bit_length() - 1, 32), 31 + self.exponent)
            self.multiplier, self.exponent = wide((self.multiplier << shift) // divisor), wide(self.exponent - shift)

    @classmethod
    def of(cls, multiplier: ArrayLike, exponent: ArrayLike, rounding: Rounding = Rounding.DOUBLE) -> "Rescale":
        """From a multiplier that is already quantized, as TOSA's are."""
        rescale = cls(0, rounding)
        rescale.multiplier, rescale.exponent = wide(multiplier), wide(exponent)
        rescale.ratio = np.asarray(rescale.multiplier * 2.0 ** (rescale.exponent - 31))
        return rescale

    def __call__(self, values: ArrayLike) -> Array:
        if self.rounding is Rounding.FLOAT:
            return wide(np.clip(np.nan_to_num(round_away(wide(values) * self.ratio)), -(2.0**62), 2.0**62))
        if self.rounding is not Rounding.DOUBLE:
            return multiply(values, self.multiplier, self.exponent, self.rounding)
        to_top, below_zero, ties, down = self._both_roundings
        product: Array = wide(values) << to_top
        product >>= 32
        product *= self.multiplier
        product += (product >> 63) & below_zero
        product += ties
        product >>= down
        return np.asarray(product)

    @cached_property
    def _both_roundings(self) -> tuple[Array, Array, Array, Array]:
        """Constants that merge the two roundings of DOUBLE into one addition and one shift, which halves the passes."""
        left, right = np.maximum(self.exponent, 0), np.maximum(-self.exponent, 0)
        ties = 2**30 + ((1 << right) >> 1 << 31)
        return wide(32 + left), np.where(right > 0, -(2**31), 0), wide(ties), wide(31 + right)


def power_of_two(scale: float) -> int | None:
    """CheckedLog2: the exponent, if the scale is nearly a power of two."""
    if scale <= 0:
        return None
    exponent = log2(scale)
    return round(exponent) if abs(exponent - round(exponent)) < 1e-3 else None

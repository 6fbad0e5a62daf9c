"""Smooth activations."""

from collections.abc import Callable
from dataclasses import dataclass
from math import frexp

import numpy as np

from circletool.backends.numpy.float_functions import erf_gelu, tanh_gelu
from circletool.ir import Array, DType, Quantization
from circletool.numerics import fixed_functions
from circletool.numerics.curves import Sigmoid16
from circletool.numerics.fixed_point import (
    high_multiply,
    multiply,
    narrow_multiplier,
    power_of_two,
    quantize_multiplier,
    rounding_shift,
    saturate,
)
from circletool.numerics.special import erf
from circletool.numerics.tables import RealFunction, in_float64
from circletool.ops import CIRCLE, Op, Operand, Prepared
from circletool.ops.circle.common.elementwise import float_function, is_near, real_lookup, sampled, tabulated
from circletool.ops.circle.common.types import FLOATS, QUANTIZED
from circletool.ops.context import AS_ON_X86

_REALS = (*FLOATS, *QUANTIZED)
_SATURATED = 2**30


@dataclass(frozen=True, slots=True)
class _Curve:
    """LOGISTIC or TANH, in each of the ways that the runtimes evaluate it."""

    real: RealFunction
    fixed: Callable[[Array, int], Array]
    shift: int
    """From Q0.31 to the LSBs of an 8-bit result."""
    is_tanh: bool
    powers: tuple[int, ...]
    """An int16 scale that is nearly 2**power counts as exactly that."""


_SIGMOID = _Curve(lambda real: 1 / (1 + in_float64(np.exp)(-real)), fixed_functions.sigmoid, 23, False, (-12,))
_TANH = _Curve(in_float64(np.tanh), fixed_functions.tanh, 24, True, (-12, -11))


@CIRCLE.operator("LOGISTIC", _REALS, scales="fixed")
def logistic(op: Op, x: Operand) -> Prepared:
    """The sigmoid, 1 / (1 + exp(-x))."""
    if x.dtype.is_float:
        return float_function(x, "logistic")
    usual = Quantization(2**-15, 0) if x.dtype is DType.INT16 else Quantization(1 / 256, x.dtype.bounds[0])
    return _saturating(op, x, usual, _SIGMOID)


@CIRCLE.operator("TANH", _REALS, scales="fixed")
def tanh(op: Op, x: Operand) -> Prepared:
    """The hyperbolic tangent."""
    if x.dtype.is_float:
        return float_function(x, "tanh")
    return _saturating(op, x, Quantization(2.0 ** (1 - x.dtype.bits), 128 if x.dtype is DType.UINT8 else 0), _TANH)


@CIRCLE.operator("ELU", (*FLOATS, DType.INT8), scales="free")
def elu(op: Op, x: Operand) -> Prepared:
    """x above zero, and exp(x) - 1 below it."""
    if x.dtype.is_float:
        return float_function(x, "elu")
    below = in_float64(np.expm1) if op.arithmetic.elu_uses_expm1 else lambda real: in_float64(np.exp)(real) - 1
    return real_lookup(op, x, lambda real: np.where(real < 0, below(real), real))


@CIRCLE.operator("GELU", _REALS, scales="free")
def gelu(op: Op, x: Operand, *, approximate: bool = False) -> Prepared:
    """x times the normal distribution function of x, or its approximation through tanh."""
    if x.dtype.is_float:
        return float_function(x, "tanh_gelu" if approximate else "gelu")
    function = tanh_gelu(in_float64(np.tanh)) if approximate else erf_gelu(in_float64(lambda real: 1 + erf(real)))
    return real_lookup(op, x, function)


@CIRCLE.operator("HARD_SWISH", (*FLOATS, DType.INT8, DType.UINT8), scales="free")
def hard_swish(op: Op, x: Operand) -> Prepared:
    """x * relu6(x + 3) / 6."""
    if x.dtype.is_float:
        return float_function(x, "hard_swish")
    result = op.quantized_output(x.dtype, x.shape)
    real = np.dtype(op.arithmetic.constant_precision).type
    fine_scale = real(op.quantization(x).scale) / real(128)
    ratios = fine_scale / np.array([op.quantization(result).scale, 3 / 32768], real)
    # QuantizeMultiplier makes 0 of infinity and NaN.
    ratios[~np.isfinite(ratios)] = 0
    op.support(ratios[0] < 1 and ratios[1] < 2**30, f"an input scale as large as {fine_scale * 128:g} with this result")
    multipliers, exponents = quantize_multiplier(ratios)
    (to_result, to_gate), (result_exponent, gate_exponent) = narrow_multiplier(multipliers), exponents

    def function(centered: Array) -> Array:
        """reference_ops::HardSwish."""
        fine = centered * 128
        if gate_exponent > 0:
            gate = saturate(2 * high_multiply(saturate(fine << (gate_exponent - 1), 16), to_gate, 16), 16)
        else:
            gate = _shift16(high_multiply(fine, to_gate, 16), -gate_exponent)
        product = ((gate + 32768) >> 1) * high_multiply(fine, to_result, 16)
        return _shift16(np.sign(product) * (np.abs(product) >> 15), -result_exponent)

    return tabulated(op, x, result, function)


def _shift16(values: Array, count: Array) -> Array:
    """RoundingDivideByPOT on int16, whose mask overflows from 16 on, so that it rounds everything away from zero."""
    return rounding_shift(values, count) if count < 16 else np.where(values < 0, -1, 1)


def _saturating(op: Op, x: Operand, usual: Quantization, curve: _Curve) -> Prepared:
    """The fixed-point kernels give the `usual` quantization, whatever the result states."""
    scale, result = op.quantization(x).scale, op.quantized_output(x.dtype, x.shape, usual)
    target = op.quantization(result)
    if not is_near(target, usual):
        op.notes.append(f"TFLite Micro assumes that the result has {usual}")
    if x.dtype is DType.INT16 and is_near(target, usual):
        return tabulated(op, x, result, _sigmoid16(op, scale, curve))
    if x.dtype is not DType.INT16 and not op.arithmetic.uses_table:
        offset, radius = usual.zero_point - target.zero_point, _radius(op, scale)
        return tabulated(op, x, result, lambda centered: _fixed_point8(centered, scale, radius, curve) + offset)
    return tabulated(op, x, result, sampled(op, x, result, curve.real, interpolates=False))


def _radius(op: Op, scale: float) -> int:
    """CalculateInputRadius. Below the scale 2**-28 its shift is negative, and x86-64 uses the count's low six bits."""
    _, shift = frexp(scale * 2**27)
    if shift >= 0:
        return (15 << 27) >> shift
    fault = f"the input's scale, {scale:.3g}, makes a shift negative"
    op.require_defined(shift % 64 > 30, fault)
    op.dead_scales.append(f"{fault} and saturates every value; {AS_ON_X86}")
    return -1 if shift % 64 == 63 else 0


def _fixed_point8(centered: Array, scale: float, radius: int, curve: _Curve) -> Array:
    """reference_integer_ops::Logistic and Tanh for int8."""
    multiplier, exponent = quantize_multiplier(scale * 2**27)
    inside = rounding_shift(curve.fixed(multiply(centered, multiplier, exponent), 4), curve.shift)
    return np.select([centered <= -radius, centered >= radius], [-_SATURATED, _SATURATED], inside)


def _sigmoid16(op: Op, scale: float, curve: _Curve) -> Sigmoid16:
    """The input multiplier and shift of the int16 reference_integer_ops::Logistic and Tanh."""
    if (power := power_of_two(scale)) is not None and power in curve.powers:
        scale = 2.0**power
    multiplier, shift = min(3 * 4096 * scale, 2**30), 0
    while multiplier <= 16383.5 and shift <= 30:
        multiplier, shift = 2 * multiplier, shift + 1
    op.require_defined(multiplier >= 1, f"the input's scale, {scale:.3g}, gives the multiplier 0")
    return Sigmoid16(int(multiplier), shift, curve.is_tanh)

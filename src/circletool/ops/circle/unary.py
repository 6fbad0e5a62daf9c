"""Mathematical functions of one operand."""

from math import sqrt as real_sqrt

import numpy as np

from circletool.backends.numpy.float_functions import rsqrt as real_rsqrt
from circletool.ir import Array, DType
from circletool.numerics.fixed_functions import inverse_sqrt
from circletool.numerics.fixed_point import Rescale, multiply, round_to_int32
from circletool.numerics.tables import in_float64
from circletool.ops import CIRCLE, Op, Operand, Prepared
from circletool.ops.circle.common.elementwise import (
    float_function,
    note_unlike_quantization,
    plain,
    real_lookup,
    rescaled,
    sampled,
    tabulated,
)
from circletool.ops.circle.common.types import FLOATS, INDICES

_REALS = (*FLOATS, DType.INT8, DType.INT16)


@CIRCLE.operator("ABS", (*_REALS, DType.INT32), scales="free")
def abs_(op: Op, x: Operand) -> Prepared:
    """The absolute value."""
    if x.dtype.is_float:
        return float_function(x, "abs")
    if x.dtype is not DType.INT8 and not (x.dtype is DType.INT16 and x.quantization):
        return plain(x, np.abs)
    result = op.quantized_output(x.dtype, x.shape)
    # The kernels do not rescale between equal scales, even if both are 0.
    rescale = Rescale(1) if op.quantization(x).scale == op.quantization(result).scale else rescaled(op, x, result)
    return tabulated(op, x, result, lambda centered: rescale(np.abs(centered)))


@CIRCLE.operator("NEG", (*_REALS, *INDICES), scales={DType.INT16: "same"})
def neg(op: Op, x: Operand) -> Prepared:
    """-x; quantized values are negated without regard to their zero point."""
    note_unlike_quantization(op, x)
    if x.quantization and x.quantization.zero_points.any():
        op.notes.append("it negates the quantized values, which ignores the zero point")
    return float_function(x, "negate") if x.dtype.is_float else plain(x, np.negative)


@CIRCLE.operator("SIGN", (*FLOATS, DType.FLOAT64, DType.INT32))
def sign(op: Op, x: Operand) -> Prepared:
    """1 above zero, -1 below it, and otherwise 0."""
    return plain(x, np.sign)


@CIRCLE.operator("FLOOR", FLOATS)
def floor(op: Op, x: Operand) -> Prepared:
    """Round down."""
    return float_function(x, "floor")


@CIRCLE.operator("CEIL", FLOATS)
def ceil(op: Op, x: Operand) -> Prepared:
    """Round up."""
    return float_function(x, "ceil")


@CIRCLE.operator("ROUND", FLOATS)
def round_(op: Op, x: Operand) -> Prepared:
    """Round to nearest, with ties to even."""
    return float_function(x, "round")


@CIRCLE.operator("SQUARE", FLOATS)
def square(op: Op, x: Operand) -> Prepared:
    """x * x."""
    return float_function(x, "square")


@CIRCLE.operator("SIN", FLOATS)
def sin(op: Op, x: Operand) -> Prepared:
    """The sine of radians."""
    return float_function(x, "sin")


@CIRCLE.operator("COS", FLOATS)
def cos(op: Op, x: Operand) -> Prepared:
    """The cosine of radians."""
    return float_function(x, "cos")


@CIRCLE.operator("EXP", _REALS, scales="free")
def exp(op: Op, x: Operand) -> Prepared:
    """e ** x."""
    if x.dtype.is_float:
        return float_function(x, "exp")
    return real_lookup(op, x, in_float64(np.exp), saturates=True)


@CIRCLE.operator("LOG", _REALS, scales="free")
def log(op: Op, x: Operand) -> Prepared:
    """The natural logarithm; a quantized result is the lowest value where the logarithm is undefined."""
    if x.dtype.is_float:
        return float_function(x, "log")
    result = op.quantized_output(x.dtype, x.shape)
    target = op.quantization(result)
    least = np.float32(x.dtype.bounds[0] - target.zero_point) * target.scales[0]
    return real_lookup(op, x, lambda real: np.where(real > 0, in_float64(np.log)(real), least))


@CIRCLE.operator("SQRT", _REALS, scales="free")
def sqrt(op: Op, x: Operand) -> Prepared:
    """The square root."""
    if x.dtype.is_float:
        return float_function(x, "sqrt")
    result = op.quantized_output(x.dtype, x.shape)
    source, target = op.quantization(x), op.quantization(result)

    def function(centered: Array) -> Array:
        roots = np.sqrt(np.maximum(centered, 0).astype(np.float32) * source.scale)
        return round_to_int32(np.trunc(roots / target.scale), target.zero_point) - target.zero_point

    return tabulated(op, x, result, function, refuses_negatives=True)


@CIRCLE.operator("RSQRT", _REALS, scales="free")
def rsqrt(op: Op, x: Operand) -> Prepared:
    """1 / sqrt(x)."""
    if x.dtype.is_float:
        return float_function(x, "rsqrt")
    result = op.quantized_output(x.dtype, x.shape)
    source, target = op.quantization(x), op.quantization(result)
    if x.dtype is DType.INT16 and op.arithmetic.uses_table:
        most = np.float32(32767) * target.scales[0]
        table = sampled(op, x, result, lambda real: np.where(real > 0, real_rsqrt(real), most))
        return tabulated(op, x, result, table, refuses_negatives=True)
    root_scale = float(np.dtype(op.arithmetic.constant_precision).type(real_sqrt(source.scale)))
    op.require_defined(
        not 0 < root_scale * target.scale <= 2**-31,
        f"the scales {source.scale:.3g} and {target.scale:.3g} give a ratio that no multiplier holds",
    )
    rescale = op.rescale(1, root_scale * target.scale)

    def function(centered: Array) -> Array:
        """RsqrtEvalQuantized."""
        multiplier, exponent = inverse_sqrt(centered)
        root = multiply(1, multiplier, exponent + 20, rescale.rounding)
        return np.where(
            centered > 0, multiply(root, rescale.multiplier, rescale.exponent - 20, rescale.rounding), 2**30
        )

    return tabulated(op, x, result, function, refuses_negatives=True)

"""Activations made of straight pieces: the RELU family."""

import numpy as np

from circletool.ir import Array, DType, TensorType
from circletool.numerics.fixed_point import Rescale, wide
from circletool.ops import CIRCLE, Lazy, Op, Operand, Prepared
from circletool.ops.circle.common.elementwise import (
    in_float32,
    note_unlike_quantization,
    pair_kernel,
    paired,
    plain,
    rescaled,
    scales_and_zero_points,
    tabulated,
    to_stored,
)
from circletool.ops.circle.common.fused import stored_range
from circletool.ops.circle.common.types import FLOATS, QUANTIZED

_REALS = (*FLOATS, *QUANTIZED)


@CIRCLE.operator("RELU", _REALS)
def relu(op: Op, x: Operand) -> Prepared:
    """max(x, 0)."""
    return _clamp(op, x, 0, np.inf)


@CIRCLE.operator("RELU6", _REALS)
def relu6(op: Op, x: Operand) -> Prepared:
    """x held between 0 and 6."""
    if op.numerics.relu6_rescales or x.dtype not in (DType.INT8, DType.INT16):
        return _clamp(op, x, 0, 6)
    result = op.quantized_output(x.dtype, x.shape, op.quantization(x))
    note_unlike_quantization(op, x)
    low, high = np.array(stored_range(x, 0, 6), x.dtype.numpy)
    return Prepared(result, lambda data: data.clip(low, high), batchable=True)


@CIRCLE.operator("RELU_N1_TO_1", _REALS)
def relu_n1_to_1(op: Op, x: Operand) -> Prepared:
    """x held between -1 and 1."""
    return _clamp(op, x, -1, 1)


@CIRCLE.operator("RELU_0_TO_1", _REALS)
def relu_0_to_1(op: Op, x: Operand) -> Prepared:
    """x held between 0 and 1."""
    return _clamp(op, x, 0, 1)


@CIRCLE.operator("LEAKY_RELU", _REALS)
def leaky_relu(op: Op, x: Operand, *, alpha: float = 0.2) -> Prepared:
    """x above zero, and alpha * x below it."""
    alpha = float(np.float32(alpha))
    if x.dtype.is_float:
        return plain(x, lambda data: _leak(data, np.array(alpha, np.float32)))
    result = op.quantized_output(x.dtype, x.shape)
    above, below = rescaled(op, x, result), rescaled(op, x, result, abs(alpha))
    sign = -1 if alpha < 0 else 1
    return tabulated(op, x, result, lambda centred: np.where(centred >= 0, above(centred), sign * below(centred)))


@CIRCLE.operator("PRELU", _REALS)
def prelu(op: Op, x: Operand, alpha: Operand) -> Prepared:
    """x above zero, and alpha * x below it, where alpha broadcasts."""
    op.require_dtype(alpha, x.dtype, *([DType.INT8] if x.dtype is DType.INT16 else []))
    if x.dtype.is_float:
        return paired(x, alpha, TensorType(x.dtype, op.broadcast(x, alpha)), in_float32(x, _leak))
    source, result = op.quantization(x), op.quantized_output(x.dtype, op.broadcast(x, alpha))
    per_channel = alpha.quantization and alpha.quantization.per_channel
    scales, zero_points = scales_and_zero_points(op, alpha)
    above, store = rescaled(op, x, result), to_stored(result)
    below = Rescale(source.scale * scales.astype(np.float64) / op.quantization(result).scale, op.numerics.rounding)

    def formula(centred: Array, slopes: Array) -> Array:
        return store(np.where(centred >= 0, above(centred), below(centred * slopes)))

    if per_channel:
        return paired(x, alpha, result, lambda a, b: formula(wide(a) - source.zero_point, wide(b - zero_points)))
    return paired(x, alpha, result, Lazy(lambda: pair_kernel(x, alpha, result, formula)))


def _leak(data: Array, slopes: Array) -> Array:
    # Several times faster than np.where, whose branches cannot be predicted here.
    return np.asarray(np.maximum(data, 0) + np.minimum(data, 0) * slopes)


def _clamp(op: Op, x: Operand, low: float, high: float) -> Prepared:
    if x.dtype.is_float:
        least, most = np.array([low, high], np.float32)
        return plain(x, lambda data: data.clip(least, most))
    result = op.quantized_output(x.dtype, x.shape)
    rescale, zero_point = rescaled(op, x, result), op.quantization(result).zero_point
    first, last = (bound - zero_point for bound in stored_range(result, low, high))
    return tabulated(op, x, result, lambda centred: rescale(centred).clip(first, last))

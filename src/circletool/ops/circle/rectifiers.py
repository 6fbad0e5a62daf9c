"""Piecewise linear activations: the RELU family."""

from dataclasses import replace

import numpy as np

from circletool.ir import DType, TensorType
from circletool.numerics.curves import TwoSlopes
from circletool.numerics.fixed_point import round_to_int32, wide
from circletool.ops import CIRCLE, Op, Operand, Prepared
from circletool.ops.circle.common.elementwise import (
    float_function,
    note_unlike_quantization,
    paired,
    rescaled,
    scales_and_zero_points,
    tabulated,
)
from circletool.ops.circle.common.fused import overflows_int32, quantized_range, requantization
from circletool.ops.circle.common.types import FLOATS, QUANTIZED
from circletool.ops.context import AS_ON_X86
from circletool.primitives import Binary, Clamp, Clip, Prelu, Requantize

_REALS = (*FLOATS, *QUANTIZED)


@CIRCLE.operator("RELU", _REALS, scales="free")
def relu(op: Op, x: Operand) -> Prepared:
    """max(x, 0)."""
    return _clamp(op, x, 0, np.inf)


@CIRCLE.operator("RELU6", _REALS, scales={DType.INT8: "same", DType.INT16: "same", DType.UINT8: "free"})
def relu6(op: Op, x: Operand) -> Prepared:
    """x clamped between 0 and 6."""
    if op.arithmetic.relu6_rescales or x.dtype not in (DType.INT8, DType.INT16):
        return _clamp(op, x, 0, 6)
    result = op.quantized_output(x.dtype, x.shape, op.quantization(x))
    note_unlike_quantization(op, x)
    source, least = op.quantization(x), x.dtype.bounds[0]
    if not _overflows(op, source.scale, 0, 6):
        return Prepared.of(Clip(x.type, result, Clamp(*quantized_range(x, 0, 6))))
    # Relu6Quantized tests its upper bound first, and that has overflowed to the least value.
    zero, offset = source.zero_point, op.quantization(result).zero_point
    return tabulated(op, x, result, lambda centered: np.where(centered + zero > least, least, zero) - offset)


@CIRCLE.operator("RELU_N1_TO_1", _REALS, scales="free")
def relu_n1_to_1(op: Op, x: Operand) -> Prepared:
    """x clamped between -1 and 1."""
    return _clamp(op, x, -1, 1)


@CIRCLE.operator("RELU_0_TO_1", _REALS, scales="free")
def relu_0_to_1(op: Op, x: Operand) -> Prepared:
    """x clamped between 0 and 1."""
    return _clamp(op, x, 0, 1)


@CIRCLE.operator("LEAKY_RELU", _REALS, scales="free")
def leaky_relu(op: Op, x: Operand, *, alpha: float = 0.2) -> Prepared:
    """x above zero, and alpha * x below it."""
    alpha = float(np.float32(alpha))
    if x.dtype.is_float:
        return float_function(x, "leaky_relu", alpha)
    result = op.quantized_output(x.dtype, x.shape)
    slopes = TwoSlopes(rescaled(op, x, result), rescaled(op, x, result, abs(alpha)), negates=alpha < 0)
    return tabulated(op, x, result, slopes)


@CIRCLE.operator("PRELU", _REALS, scales="free")
def prelu(op: Op, x: Operand, alpha: Operand) -> Prepared:
    """x above zero, and alpha * x below it, where alpha broadcasts."""
    op.require_dtype(alpha, x.dtype, *([DType.INT8] if x.dtype is DType.INT16 else []))
    if x.dtype.is_float:
        result = TensorType(x.dtype, op.broadcast(x, alpha))
        return paired(x, alpha, result, Binary(x.type, alpha.type, result, "prelu", Clamp()))
    source, result = op.quantization(x), op.quantized_output(x.dtype, op.broadcast(x, alpha))
    scales, zero_points = scales_and_zero_points(op, alpha)
    stage = requantization(result, rescaled(op, x, result))
    negative = op.rescale(source.scale * scales.astype(np.float64), op.quantization(result).scale)
    primitive = Prelu(x.type, alpha.type, result, source.zero_point, wide(zero_points), stage, negative)
    return paired(x, alpha, result, primitive)


def _clamp(op: Op, x: Operand, low: float, high: float) -> Prepared:
    if x.dtype.is_float:
        return Prepared.of(Clip(x.type, x.type, Clamp(low, high)))
    result = op.quantized_output(x.dtype, x.shape)
    first, last = _bounds(op, result, low, high)
    stage = replace(requantization(result, rescaled(op, x, result)), low=first, high=last)
    return Prepared.of(Requantize(x.type, result, op.quantization(x).zero_point, stage))


def _bounds(op: Op, result: TensorType, low: float, high: float) -> tuple[int, int]:
    """QuantizedReluX casts them to int32 without a check. If they cross, the upper one wins and is cast again."""
    target, (least, most) = op.quantization(result), result.dtype.bounds
    if not _overflows(op, target.scale, low, high):
        return quantized_range(result, low, high)
    first, last = round_to_int32(np.array([low, high], np.float32) / target.scales[0], target.zero_point).tolist()
    first, last = max(least, first), most if high == np.inf else min(most, last)
    wrapped = int(np.array(last).astype(result.dtype.numpy))
    return (first, last) if first <= last else (wrapped, wrapped)


def _overflows(op: Op, scale: float, low: float, high: float) -> bool:
    if overflows := overflows_int32(scale, low, high):
        op.dead_scales.append(f"its bounds overflow int32 at the scale {scale:.3g}; {AS_ON_X86}")
    return overflows

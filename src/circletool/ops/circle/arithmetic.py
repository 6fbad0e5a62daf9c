"""Sums, differences, products and quotients, which rescale quantized operands."""

from collections.abc import Callable
from functools import reduce
from typing import Literal

import numpy as np

from circletool.backends.numpy.elementwise import as_divisor, in_float32
from circletool.backends.numpy.output_stage import clamp_in_place
from circletool.errors import InputError
from circletool.ir import Array, DType, TensorType
from circletool.numerics.fixed_point import Rescale, Rounding, power_of_two, truncating_divide, wide
from circletool.ops import CIRCLE, Op, Operand, Prepared
from circletool.ops.circle.common.elementwise import paired, to_quantized
from circletool.ops.circle.common.fused import Activation, activation_clamp, requantization
from circletool.ops.circle.common.types import FLOATS, INDICES, QUANTIZED
from circletool.ops.context import DEAD_SCALE, FAINT_SCALE
from circletool.primitives import Binary, QuantizedBinary

_NUMBERS = (*FLOATS, *QUANTIZED, *INDICES)
_Operation = Literal["add", "subtract", "multiply", "divide"]


@CIRCLE.operator("ADD", _NUMBERS, scales="free")
def add(
    op: Op, a: Operand, b: Operand, *, fused_activation_function: Activation = "NONE", pot_scale_int16: bool = False
) -> Prepared:
    """a + b."""
    if a.dtype is DType.INT32 and fused_activation_function != "NONE":
        op.notes.append("TFLite Micro ignores the fused activation of an int32 ADD")
    if not op.arithmetic.applies_activation:
        fused_activation_function = "NONE"
    return _add_or_subtract(op, a, b, "add", fused_activation_function, pot_scale_int16)


@CIRCLE.operator("SUB", _NUMBERS, scales="free")
def sub(
    op: Op, a: Operand, b: Operand, *, fused_activation_function: Activation = "NONE", pot_scale_int16: bool = False
) -> Prepared:
    """a - b."""
    return _add_or_subtract(op, a, b, "subtract", fused_activation_function, pot_scale_int16)


@CIRCLE.operator("MUL", (*_NUMBERS, DType.UINT32, DType.COMPLEX64), scales="free")
def mul(op: Op, a: Operand, b: Operand, *, fused_activation_function: Activation = "NONE") -> Prepared:
    """a * b."""
    if not _is_quantized(op, a, b):
        return _unquantized(op, a, b, "multiply", fused_activation_function)
    result, scale_a, scale_b, scale = _scales(op, a, b)
    return _quantized(op, a, b, result, "multiply", op.rescale(scale_a * scale_b, scale), fused_activation_function)


# The quantizer leaves it in float32, because a divisor that rounds to zero would end the run.
@CIRCLE.operator("DIV", _NUMBERS)
def div(op: Op, a: Operand, b: Operand, *, fused_activation_function: Activation = "NONE") -> Prepared:
    """a / b; plain integers round toward zero."""
    if _is_quantized(op, a, b):
        result, scale_a, scale_b, scale = _scales(op, a, b)
        if 0 < (least := min(scale_a, scale_b, scale)) < FAINT_SCALE:
            ratio = scale_a / scale_b / scale
            fits = ratio < 2**-32 or 2 ** (a.dtype.bits - 33) <= ratio < 2 ** (31 - a.dtype.bits)
            op.require_defined(fits, f"the scale {least:.3g} puts a shift out of range")
        return _quantized(op, a, b, result, "divide", op.rescale(scale_a, scale_b * scale), fused_activation_function)
    if a.dtype.is_float:
        return _unquantized(op, a, b, "divide", fused_activation_function)
    result = TensorType(a.dtype, op.broadcast(a, b))
    clamp = clamp_in_place(activation_clamp(result, fused_activation_function), a.dtype)
    return paired(a, b, result, lambda x, y: clamp(truncating_divide(x, as_signed_divisor(x, y))))


@CIRCLE.operator("SQUARED_DIFFERENCE", (*FLOATS, *QUANTIZED, DType.INT32), scales="free")
def squared_difference(op: Op, a: Operand, b: Operand) -> Prepared:
    """(a - b) ** 2."""
    if not _is_quantized(op, a, b):
        return paired(a, b, TensorType(a.dtype, op.broadcast(a, b)), in_float32(a, lambda x, y: np.square(x - y)))
    result, scale_a, scale_b, scale = _scales(op, a, b)
    left_shift = 0 if a.dtype is DType.INT16 else 7
    common, inputs = _common_scale(op, scale_a, scale_b, left_shift)
    rescale = op.rescale(common * common, scale)
    return _quantized(op, a, b, result, "squared_difference", rescale, "NONE", inputs, left_shift)


@CIRCLE.operator("ADD_N", (*FLOATS, DType.INT8, DType.INT32))
def add_n(op: Op, first: Operand, *others: Operand) -> Prepared:
    """The sum of tensors of one shape."""
    op.require_same_dtype(first, *others)
    for x in others:
        op.require_shape(x, first.shape)
    batchable = not any(x.is_constant for x in (first, *others))
    if first.dtype is not DType.INT8:
        return Prepared(first.type, lambda *arrays: reduce(np.add, arrays), batchable=batchable)
    source, result = op.quantization(first), op.quantized_output(first.dtype, first.shape)
    op.require_type(all(op.quantization(x) == source for x in others), "its operands must be quantized alike")
    stage, offset = sum_output_stage(op, first, result), (1 + len(others)) * source.zero_point
    return Prepared(result, lambda *arrays: stage(wide(arrays).sum(0) - offset), batchable=batchable)


def sum_output_stage(op: Op, x: Operand, result: TensorType) -> Callable[[Array], Array]:
    """The output stage of TFLite Micro's int8 reference_ops::AddN and CumSum, for accumulators without zero points."""
    source, quantized = op.quantization(x), to_quantized(result)
    if source.zero_point:
        op.notes.append("its accumulators start from the quantized value 0, not the zero point, as TFLite Micro's do")
    rescale = _from_common_scale(op, source.scale / 2**19, result)
    unbounded = Rescale(np.divide(source.scale, op.quantization(result).scale), Rounding.FLOAT)

    def stage(total: Array) -> Array:
        acc = total - source.zero_point
        # From 4096 on, the runtime's 32 bits overflow.
        return quantized(np.where(np.abs(acc) < 4096, rescale(acc << 19), unbounded(acc)))

    return stage


def as_signed_divisor(dividends: Array, divisors: Array) -> Array:
    """LiteRT wraps or saturates the one quotient that overflows, depending on its place in the tensor."""
    if ((dividends == np.iinfo(dividends.dtype).min) & (divisors == -1)).any():
        raise InputError(f"{np.iinfo(dividends.dtype).min} is divided by -1, which overflows {dividends.dtype}")
    return as_divisor(divisors)


def _is_quantized(op: Op, a: Operand, b: Operand) -> bool:
    """int16 without any quantization is a plain integer; 8 bits never are."""
    op.require_same_dtype(a, b)
    if a.dtype is DType.INT16:
        return any(x.quantization for x in (a, b, op.output()))
    return a.dtype in QUANTIZED


def _unquantized(op: Op, a: Operand, b: Operand, operation: _Operation, activation: Activation) -> Prepared:
    result = TensorType(a.dtype, op.broadcast(a, b))
    op.support(activation == "NONE" or a.dtype is not DType.COMPLEX64, "an activation on complex numbers")
    return paired(a, b, result, Binary(a.type, b.type, result, operation, activation_clamp(result, activation)))


def _scales(op: Op, a: Operand, b: Operand) -> tuple[TensorType, float, float, float]:
    """The result's type, and the scales of a, b and the result."""
    scale_a, scale_b = op.quantization(a).scale, op.quantization(b).scale
    scale = op.quantization(op.quantized_output(a.dtype, ())).scale
    return op.quantized_output(a.dtype, op.broadcast(a, b)), scale_a, scale_b, scale


def _quantized(
    op: Op,
    a: Operand,
    b: Operand,
    result: TensorType,
    operation: _Operation | Literal["squared_difference"],
    rescale: Rescale,
    activation: Activation,
    input_rescales: tuple[Rescale, Rescale] | None = None,
    left_shift: int = 0,
) -> Prepared:
    zero_points = op.quantization(a).zero_point, op.quantization(b).zero_point
    stage = requantization(result, rescale, activation)
    primitive = QuantizedBinary(a.type, b.type, result, operation, zero_points, stage, input_rescales, left_shift)
    return paired(a, b, result, primitive)


def _add_or_subtract(
    op: Op, a: Operand, b: Operand, operation: _Operation, activation: Activation, may_shift: bool
) -> Prepared:
    if not _is_quantized(op, a, b):
        return _unquantized(op, a, b, operation, activation)
    result, scale_a, scale_b, scale = _scales(op, a, b)
    if may_shift and op.arithmetic.adds_by_shifting and (shifts := _shifts(a, b, result)):
        # The largest multiplier leaves 16-bit values as they are, so only RoundingDivideByPOT remains.
        first, second = (Rescale.of(2**31 - 1, -shift) for shift in shifts)
        return _quantized(op, a, b, result, operation, Rescale(1), activation, (first, second))
    left_shift = 15 if a.dtype is DType.INT16 else 20
    common, inputs = _common_scale(op, scale_a, scale_b, left_shift)
    if operation == "subtract" and scale < DEAD_SCALE:
        op.require_defined(not 0 < scale <= common, f"the result's scale, {scale:.3g}, makes a shift negative")
    return _quantized(
        op, a, b, result, operation, _from_common_scale(op, common, result), activation, inputs, left_shift
    )


def _common_scale(op: Op, scale_a: float, scale_b: float, left_shift: int) -> tuple[float, tuple[Rescale, Rescale]]:
    """CalculateOpDataAdd: the common scale, and the multiplier that takes each left-shifted operand to it."""
    twice_largest = 2 * max(scale_a, scale_b)
    return twice_largest / 2**left_shift, (op.rescale(scale_a, twice_largest), op.rescale(scale_b, twice_largest))


def _from_common_scale(op: Op, common: float, result: TensorType) -> Rescale:
    """A ratio above 1 overflows, so it is accepted only for a result whose scale is near zero (DEAD_SCALE)."""
    scale = op.quantization(result).scale
    op.support(common < scale or scale < DEAD_SCALE, f"a result's scale as far below its operands' as {scale:g}")
    return op.rescale(common, scale)


def _shifts(a: Operand, b: Operand, result: TensorType) -> tuple[int, int] | None:
    """How far to shift each int16 operand right, if one has the result's scale and all scales are powers of two."""
    quantizations = [x.quantization for x in (a, b, result) if x.quantization and not x.quantization.zero_point]
    powers = [power for quantization in quantizations if (power := power_of_two(quantization.scale)) is not None]
    if a.dtype is not DType.INT16 or len(powers) < 3:
        return None
    shift_a, shift_b = (powers[2] - power for power in powers[:2])
    return (shift_a, shift_b) if min(shift_a, shift_b) == 0 and max(shift_a, shift_b) < 32 else None

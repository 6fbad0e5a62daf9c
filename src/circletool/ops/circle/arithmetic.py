"""Sums, differences, products and quotients, which rescale quantized operands."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from circletool.errors import InputError
from circletool.ir import Array, DType, TensorType
from circletool.numerics.fixed_functions import bit_length, reciprocal
from circletool.numerics.fixed_point import Rescale, Rounding, high_multiply, power_of_two, rounding_shift, wide
from circletool.ops import CIRCLE, Kernel, Lazy, Op, Operand, Prepared
from circletool.ops.circle.common.elementwise import checked, in_float32, pair_kernel, paired, to_stored
from circletool.ops.circle.common.fused import Activation, clamp_in_place
from circletool.ops.circle.common.types import FLOATS, INDICES, QUANTIZED

_NUMBERS = (*FLOATS, *QUANTIZED, *INDICES)


@CIRCLE.operator("ADD", _NUMBERS)
def add(
    op: Op, a: Operand, b: Operand, *, fused_activation_function: Activation = "NONE", pot_scale_int16: bool = False
) -> Prepared:
    """a + b."""
    if a.dtype is DType.INT32 and fused_activation_function != "NONE":
        op.notes.append("TFLite Micro ignores the fused activation of an int32 ADD")
        if not op.numerics.int32_add_activates:
            fused_activation_function = "NONE"
    return _add_or_subtract(op, a, b, np.add, fused_activation_function, pot_scale_int16)


@CIRCLE.operator("SUB", _NUMBERS)
def sub(
    op: Op, a: Operand, b: Operand, *, fused_activation_function: Activation = "NONE", pot_scale_int16: bool = False
) -> Prepared:
    """a - b."""
    return _add_or_subtract(op, a, b, np.subtract, fused_activation_function, pot_scale_int16)


@CIRCLE.operator("MUL", (*_NUMBERS, DType.UINT32, DType.COMPLEX64))
def mul(op: Op, a: Operand, b: Operand, *, fused_activation_function: Activation = "NONE") -> Prepared:
    """a * b."""
    if not _is_quantized(op, a, b):
        return _unquantized(op, a, b, np.multiply, fused_activation_function)
    result, scale_a, scale_b, scale = _scales(op, a, b)
    rescale = Rescale(scale_a * scale_b / scale, op.numerics.rounding)
    return _quantized(a, b, result, lambda x, y: rescale(x * y), fused_activation_function)


@CIRCLE.operator("DIV", _NUMBERS)
def div(op: Op, a: Operand, b: Operand, *, fused_activation_function: Activation = "NONE") -> Prepared:
    """a / b; plain integers round toward zero."""
    if not _is_quantized(op, a, b):
        divide = _divide_integers if a.dtype.is_integer else np.divide
        return _unquantized(op, a, b, divide, fused_activation_function)
    result, scale_a, scale_b, scale = _scales(op, a, b)
    rescale, zero_point = Rescale(scale_a / (scale_b * scale)), op.quantization(b).zero_point
    prepared = _quantized(a, b, result, lambda x, y: _quotient(x, y, rescale), fused_activation_function)
    return checked(prepared, lambda _, y: as_divisor(y, zero_point))


@CIRCLE.operator("SQUARED_DIFFERENCE", (*FLOATS, *QUANTIZED, DType.INT32))
def squared_difference(op: Op, a: Operand, b: Operand) -> Prepared:
    """(a - b) ** 2."""
    if not _is_quantized(op, a, b):
        return paired(a, b, TensorType(a.dtype, op.broadcast(a, b)), in_float32(a, lambda x, y: np.square(x - y)))
    result, scale_a, scale_b, scale = _scales(op, a, b)
    step, (align_a, align_b) = _common_step([scale_a, scale_b], 0 if a.dtype is DType.INT16 else 7)
    rescale = Rescale(step * step / scale, op.numerics.rounding)
    return _quantized(a, b, result, lambda x, y: rescale(np.square(align_a(x) - align_b(y))), "NONE")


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
    finish, offset = stored_sum(op, first, result), (1 + len(others)) * source.zero_point
    return Prepared(result, lambda *arrays: finish(wide(arrays).sum(0) - offset), batchable=batchable)


def stored_sum(op: Op, x: Operand, result: TensorType) -> Callable[[Array], Array]:
    """From sums of int8 values less their zero point to the result, as TFLite Micro's ADD_N and CUMSUM do."""
    source, store = op.quantization(x), to_stored(result)
    if source.zero_point:
        op.notes.append("its sums start from a stored 0 and not from the zero point, as TFLite Micro's do")
    step = source.scale / 2**19
    rescale = _from_common_step(op, step, result)
    unbounded = Rescale(source.scale / op.quantization(result).scale, Rounding.FLOAT)

    def finish(sums: Array) -> Array:
        steps = sums - source.zero_point
        # From 4096 steps on, the runtime's 32 bits overflow.
        return store(np.where(np.abs(steps) < 4096, rescale(steps << 19), unbounded(steps)))

    return finish


def as_divisor(values: Array, zero_point: int = 0) -> Array:
    """The integers themselves, none of which may stand for zero."""
    if (values == zero_point).any():
        raise InputError("an integer is divided by zero")
    return values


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


def _unquantized(op: Op, a: Operand, b: Operand, function: Kernel, activation: Activation) -> Prepared:
    result = TensorType(a.dtype, op.broadcast(a, b))
    if activation == "NONE" and a.dtype is not DType.FLOAT32:
        return paired(a, b, result, function)
    op.support(a.dtype is not DType.COMPLEX64, "an activation on complex numbers")
    clamp = clamp_in_place(result, activation, finite=True)
    return paired(a, b, result, lambda x, y: clamp(function(x, y)))


def _scales(op: Op, a: Operand, b: Operand) -> tuple[TensorType, float, float, float]:
    """The result's type, and the scales of a, b and the result."""
    scale_a, scale_b = op.quantization(a).scale, op.quantization(b).scale
    scale = op.quantization(op.quantized_output(a.dtype, ())).scale
    return op.quantized_output(a.dtype, op.broadcast(a, b)), scale_a, scale_b, scale


def _quantized(
    a: Operand, b: Operand, result: TensorType, steps: Callable[[Array, Array], Array], activation: Activation
) -> Prepared:
    store = to_stored(result, activation)
    return paired(a, b, result, Lazy(lambda: pair_kernel(a, b, result, lambda x, y: store(steps(x, y)))))


def _add_or_subtract(
    op: Op, a: Operand, b: Operand, combine: np.ufunc, activation: Activation, may_shift: bool
) -> Prepared:
    if not _is_quantized(op, a, b):
        return _unquantized(op, a, b, combine, activation)
    result, scale_a, scale_b, _ = _scales(op, a, b)
    if may_shift and op.numerics.adds_by_shifting and (shifts := _shifts(a, b, result)):
        return _quantized(
            a, b, result, lambda x, y: combine(rounding_shift(x, shifts[0]), rounding_shift(y, shifts[1])), activation
        )
    step, (align_a, align_b) = _common_step([scale_a, scale_b], 15 if a.dtype is DType.INT16 else 20)
    rescale = _from_common_step(op, step, result)
    return _quantized(a, b, result, lambda x, y: rescale(combine(align_a(x), align_b(y))), activation)


def _common_step(scales: list[float], extra_bits: int) -> tuple[float, list[Callable[[Array], Array]]]:
    """A scale finer than the operands', and for each of them the function that converts to it."""
    twice_largest = 2 * max(scales)

    def aligner(scale: float) -> Callable[[Array], Array]:
        rescale = Rescale(scale / twice_largest)
        return lambda centred: rescale(centred << extra_bits)

    return twice_largest / 2**extra_bits, [aligner(scale) for scale in scales]


def _from_common_step(op: Op, step: float, result: TensorType) -> Rescale:
    scale = op.quantization(result).scale
    op.support(step < scale, f"a result's scale as far below its operands' as {scale:g}")
    return Rescale(step / scale, op.numerics.rounding)


def _shifts(a: Operand, b: Operand, result: TensorType) -> tuple[int, int] | None:
    """How far to shift each int16 operand right, if one has the result's scale and all scales are powers of two."""
    quantizations = [x.quantization for x in (a, b, result) if x.quantization and not x.quantization.zero_point]
    powers = [power for quantization in quantizations if (power := power_of_two(quantization.scale)) is not None]
    if a.dtype is not DType.INT16 or len(powers) < 3:
        return None
    shift_a, shift_b = (powers[2] - power for power in powers[:2])
    return (shift_a, shift_b) if min(shift_a, shift_b) == 0 and max(shift_a, shift_b) < 32 else None


def _divide_integers(x: Array, y: Array) -> Array:
    return np.asarray((x - np.fmod(x, as_signed_divisor(x, y))) // y)


def _quotient(x: Array, y: Array, rescale: Rescale) -> Array:
    numerator, divisor = x * np.sign(y), np.maximum(np.abs(y), 1)
    headroom = 31 - bit_length(np.where(numerator < 0, ~numerator, numerator))
    product = high_multiply(high_multiply(numerator << headroom, reciprocal(divisor)), rescale.multiplier)
    shift = headroom + bit_length(divisor) - 1 - rescale.exponent
    # From 32 on the C++ shift is undefined, but both runtimes give this.
    overshifted = (product >> (shift & 31)) + (product >= 0)
    exact = rounding_shift(product << np.maximum(-shift, 0), np.clip(shift, 0, 31))
    return np.where(shift < 32, exact, overshifted)

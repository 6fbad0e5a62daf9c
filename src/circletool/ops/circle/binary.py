"""Operators on two operands that never rescale: they ignore scales and zero points."""

from typing import Literal

import numpy as np

from circletool.backends.numpy.elementwise import as_divisor
from circletool.errors import InputError
from circletool.ir import Array, DType, TensorType
from circletool.ops import CIRCLE, Kernel, Op, Operand, Prepared
from circletool.ops.circle.arithmetic import as_signed_divisor
from circletool.ops.circle.common.elementwise import note_unlike_quantization, paired
from circletool.ops.circle.common.types import FLOATS, INDICES, QUANTIZED
from circletool.primitives import Binary, Clamp

_ORDERED = (*FLOATS, DType.BFLOAT16, *QUANTIZED, *INDICES)
_DIVISIBLE = (DType.FLOAT32, DType.INT8, DType.INT16, *INDICES)
_BITS = (*QUANTIZED, DType.UINT16, DType.INT32, DType.UINT32)


@CIRCLE.operator("MAXIMUM", _ORDERED, scales="same")
def maximum(op: Op, a: Operand, b: Operand) -> Prepared:
    """The larger of a and b."""
    return _extreme(op, a, b, "maximum")


@CIRCLE.operator("MINIMUM", _ORDERED, scales="same")
def minimum(op: Op, a: Operand, b: Operand) -> Prepared:
    """The smaller of a and b."""
    return _extreme(op, a, b, "minimum")


@CIRCLE.operator("POW", (DType.FLOAT32, DType.INT32))
def pow_(op: Op, a: Operand, b: Operand) -> Prepared:
    """a ** b."""
    return _without_rescaling(op, a, b, _integer_power if a.dtype.is_integer else np.power)


@CIRCLE.operator("FLOOR_DIV", _DIVISIBLE)
def floor_div(op: Op, a: Operand, b: Operand) -> Prepared:
    """a / b, rounded down."""
    if a.dtype.is_integer:
        return _without_rescaling(op, a, b, lambda x, y: x // as_signed_divisor(x, y))
    return _without_rescaling(op, a, b, lambda x, y: np.floor(np.divide(x, y, dtype=np.float64)).astype(np.float32))


@CIRCLE.operator("FLOOR_MOD", _DIVISIBLE)
def floor_mod(op: Op, a: Operand, b: Operand) -> Prepared:
    """The remainder of a / b, with the sign of b."""
    return _without_rescaling(op, a, b, (lambda x, y: x % as_divisor(y)) if a.dtype.is_integer else np.mod)


@CIRCLE.operator("ATAN2", (*FLOATS, DType.FLOAT64))
def atan2(op: Op, y: Operand, x: Operand) -> Prepared:
    """The angle of the point (x, y), from -pi to pi."""
    return _without_rescaling(op, y, x, np.arctan2)


@CIRCLE.operator("BITWISE_XOR", _BITS)
def bitwise_xor(op: Op, a: Operand, b: Operand) -> Prepared:
    """a ^ b."""
    return _without_rescaling(op, a, b, np.bitwise_xor)


@CIRCLE.operator("RIGHT_SHIFT", _BITS)
def right_shift(op: Op, x: Operand, count: Operand) -> Prepared:
    """x >> count, with the count clamped between 0 and one less than the type's width."""
    most = x.dtype.bits - 1
    return _without_rescaling(op, x, count, lambda values, counts: values >> counts.clip(0, most))


def _without_rescaling(op: Op, a: Operand, b: Operand, function: Kernel) -> Prepared:
    return paired(a, b, _result(op, a, b), function)


def _extreme(op: Op, a: Operand, b: Operand, operation: Literal["maximum", "minimum"]) -> Prepared:
    result = _result(op, a, b)
    return paired(a, b, result, Binary(a.type, b.type, result, operation, Clamp()))


def _result(op: Op, a: Operand, b: Operand) -> TensorType:
    op.require_same_dtype(a, b)
    note_unlike_quantization(op, a, b)
    return a.with_shape(op.broadcast(a, b))


def _integer_power(bases: Array, exponents: Array) -> Array:
    if (exponents < 0).any():
        raise InputError(f"an integer is raised to the negative power {exponents.min()}")
    return np.asarray(bases**exponents)

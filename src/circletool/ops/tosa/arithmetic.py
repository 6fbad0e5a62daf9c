"""Element-wise arithmetic."""

from functools import partial

import numpy as np

from circletool.backends.numpy.unpredictable import narrowed, refuse
from circletool.ir import Array, DType
from circletool.ops import TOSA, Const, Op, Operand, Prepared
from circletool.ops.tosa.rules import ARITHMETIC, FLOATS, NUMBERS, NanMode, like, paired, single, zero_point

LARGER = {"PROPAGATE": np.maximum, "IGNORE": np.fmax}
SMALLER = {"PROPAGATE": np.minimum, "IGNORE": np.fmin}


@TOSA.operator("ADD", ARITHMETIC)
def add(op: Op, a: Operand, b: Operand) -> Prepared:
    """a + b."""
    return Prepared(paired(op, a, b), np.add if a.dtype.is_float else partial(_in_int32, np.add))


@TOSA.operator("SUB", ARITHMETIC)
def sub(op: Op, a: Operand, b: Operand) -> Prepared:
    """a - b."""
    return Prepared(paired(op, a, b), np.subtract if a.dtype.is_float else partial(_in_int32, np.subtract))


@TOSA.operator("ABS", ARITHMETIC)
def abs(op: Op, x: Operand) -> Prepared:
    """The absolute value."""
    return Prepared(like(op, x), np.abs if x.dtype.is_float else partial(_in_int32, np.abs))


@TOSA.operator("MAXIMUM", ARITHMETIC)
def maximum(op: Op, a: Operand, b: Operand, *, nan_mode: NanMode = "PROPAGATE") -> Prepared:
    """The larger of each pair."""
    return Prepared(paired(op, a, b), LARGER[nan_mode])


@TOSA.operator("MINIMUM", ARITHMETIC)
def minimum(op: Op, a: Operand, b: Operand, *, nan_mode: NanMode = "PROPAGATE") -> Prepared:
    """The smaller of each pair."""
    return Prepared(paired(op, a, b), SMALLER[nan_mode])


@TOSA.operator("MUL", NUMBERS, keeps_type=False, literals={"shift": DType.INT8})
def mul(op: Op, a: Operand, b: Operand, shift: Const | None = None) -> Prepared:
    """a * b; integers give int32, and an int32 product can be shifted right with rounding."""
    product = paired(op, a, b, None if a.dtype.is_float else DType.INT32)
    count = int(single(op, shift, DType.INT8))
    op.require(count == 0 or a.dtype is DType.INT32, f"shift is {count}, but must be 0 for {a.dtype}")
    if not count:
        return Prepared(product, partial(np.multiply, dtype=product.dtype.numpy))

    def run(first: Array, second: Array) -> Array:
        refuse(np.array(not 0 < count < 64), "shift", np.array(count), "outside 0 to 63")
        # Rounding after all but one bit of the shift cannot overflow int64.
        return narrowed(((np.multiply(first, second, dtype=np.int64) >> (count - 1)) + 1) >> 1, DType.INT32)

    return Prepared(product, run)


@TOSA.operator("INTDIV", (DType.INT32,))
def intdiv(op: Op, a: Operand, b: Operand) -> Prepared:
    """a / b, rounded toward zero."""

    def run(dividend: Array, divisor: Array) -> Array:
        refuse(divisor == 0, "b", divisor, "a divisor")
        # No quotient of two int32 values is so near an integer that float64 would round it onto one.
        return narrowed(np.divide(dividend, divisor, dtype=np.float64).astype(np.int64), DType.INT32)

    return Prepared(paired(op, a, b), run)


@TOSA.operator("POW", FLOATS)
def pow(op: Op, a: Operand, b: Operand) -> Prepared:
    """a to the power b; both must be finite, and a positive, or zero with b positive."""

    def run(base: Array, exponent: Array) -> Array:
        refuse(~np.isfinite(base) | (base < 0), "a", base, "not a finite base of at least 0")
        refuse(~np.isfinite(exponent), "b", exponent, "not a finite exponent")
        refuse((base == 0) & (exponent <= 0), "b", exponent, "with a base of 0")
        return np.asarray(np.power(base, exponent, dtype=np.float64), base.dtype)

    return Prepared(paired(op, a, b), run)


@TOSA.operator("NEGATE", NUMBERS)
def negate(op: Op, x: Operand, input_zp: Const | None = None, output_zp: Const | None = None) -> Prepared:
    """-x; int8 and int16 saturate."""
    negated = like(op, x)
    offset = zero_point(op, input_zp, x.dtype) + zero_point(op, output_zp, x.dtype)
    if x.dtype in ARITHMETIC:
        return Prepared(negated, np.negative if x.dtype.is_float else partial(_in_int32, np.negative))
    low, high = x.dtype.bounds
    return Prepared(negated, lambda data: np.subtract(offset, data, dtype=np.int32).clip(low, high).astype(data.dtype))


def _in_int32(function: np.ufunc, *arrays: Array) -> Array:
    return narrowed(function(*arrays, dtype=np.int64), DType.INT32)

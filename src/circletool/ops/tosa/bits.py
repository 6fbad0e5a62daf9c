"""Bitwise operators and shifts."""

from collections.abc import Callable

import numpy as np

from circletool.backends.numpy.unpredictable import require_within
from circletool.ir import Array, DType
from circletool.ops import TOSA, Op, Operand, Prepared
from circletool.ops.tosa.rules import INTEGERS, like, paired


@TOSA.operator("BITWISE_AND", INTEGERS)
def bitwise_and(op: Op, a: Operand, b: Operand) -> Prepared:
    """a & b."""
    return Prepared(paired(op, a, b), np.bitwise_and)


@TOSA.operator("BITWISE_OR", INTEGERS)
def bitwise_or(op: Op, a: Operand, b: Operand) -> Prepared:
    """a | b."""
    return Prepared(paired(op, a, b), np.bitwise_or)


@TOSA.operator("BITWISE_XOR", INTEGERS)
def bitwise_xor(op: Op, a: Operand, b: Operand) -> Prepared:
    """a ^ b."""
    return Prepared(paired(op, a, b), np.bitwise_xor)


@TOSA.operator("BITWISE_NOT", INTEGERS)
def bitwise_not(op: Op, x: Operand) -> Prepared:
    """~x."""
    return Prepared(like(op, x), np.invert)


@TOSA.operator("CLZ", (DType.INT32,))
def clz(op: Op, x: Operand) -> Prepared:
    """Count the leading zero bits."""
    return Prepared(
        like(op, x), lambda data: (32 - np.frexp(data.view(np.uint32).astype(np.float64))[1]).astype(np.int32)
    )


@TOSA.operator("LOGICAL_LEFT_SHIFT", INTEGERS)
def logical_left_shift(op: Op, a: Operand, b: Operand) -> Prepared:
    """a << b; the bits that leave the type are lost."""
    return _shift(op, a, b, np.left_shift)


@TOSA.operator("LOGICAL_RIGHT_SHIFT", INTEGERS)
def logical_right_shift(op: Op, a: Operand, b: Operand) -> Prepared:
    """a >> b, filling with zeros."""
    unsigned = np.dtype(f"u{a.dtype}")
    return _shift(op, a, b, lambda values, counts: (values.view(unsigned) >> counts.view(unsigned)).view(values.dtype))


@TOSA.operator("ARITHMETIC_RIGHT_SHIFT", INTEGERS)
def arithmetic_right_shift(op: Op, a: Operand, b: Operand, *, round: bool = False) -> Prepared:
    """a >> b, keeping the sign; with `round`, to the nearest, ties up."""

    def rounding(values: Array, counts: Array) -> Array:
        return np.asarray((values >> counts) + ((values >> np.maximum(counts - 1, 0)) & (counts > 0)))

    return _shift(op, a, b, rounding if round else np.right_shift)


def _shift(op: Op, a: Operand, b: Operand, function: Callable[[Array, Array], Array]) -> Prepared:
    def run(values: Array, counts: Array) -> Array:
        require_within("b", counts, 0, a.dtype.bits - 1)
        return function(values, counts)

    return Prepared(paired(op, a, b), run)

"""Comparisons, logic and selection."""

import numpy as np

from circletool.ir import DType
from circletool.ops import TOSA, Op, Operand, Prepared
from circletool.ops.tosa.rules import ARITHMETIC, BOOL, NUMBERS, broadcast, like, paired, result


@TOSA.operator("EQUAL", ARITHMETIC, keeps_type=False)
def equal(op: Op, a: Operand, b: Operand) -> Prepared:
    """a == b."""
    return Prepared(paired(op, a, b, DType.BOOL), np.equal)


@TOSA.operator("GREATER", ARITHMETIC, keeps_type=False)
def greater(op: Op, a: Operand, b: Operand) -> Prepared:
    """a > b."""
    return Prepared(paired(op, a, b, DType.BOOL), np.greater)


@TOSA.operator("GREATER_EQUAL", ARITHMETIC, keeps_type=False)
def greater_equal(op: Op, a: Operand, b: Operand) -> Prepared:
    """a >= b."""
    return Prepared(paired(op, a, b, DType.BOOL), np.greater_equal)


@TOSA.operator("LOGICAL_AND", BOOL)
def logical_and(op: Op, a: Operand, b: Operand) -> Prepared:
    """True where both are."""
    return Prepared(paired(op, a, b), np.logical_and)


@TOSA.operator("LOGICAL_OR", BOOL)
def logical_or(op: Op, a: Operand, b: Operand) -> Prepared:
    """True where either is."""
    return Prepared(paired(op, a, b), np.logical_or)


@TOSA.operator("LOGICAL_XOR", BOOL)
def logical_xor(op: Op, a: Operand, b: Operand) -> Prepared:
    """True where exactly one is."""
    return Prepared(paired(op, a, b), np.logical_xor)


@TOSA.operator("LOGICAL_NOT", BOOL)
def logical_not(op: Op, x: Operand) -> Prepared:
    """True where x is false."""
    return Prepared(like(op, x), np.logical_not)


@TOSA.operator("SELECT", (*NUMBERS, *BOOL), main="a")
def select(op: Op, condition: Operand, a: Operand, b: Operand) -> Prepared:
    """a where the condition holds, and b elsewhere."""
    op.require_dtype(condition, DType.BOOL)
    op.require_same_dtype(a, b)
    return Prepared(result(op, a.dtype, broadcast(op, condition, a, b)), np.where)

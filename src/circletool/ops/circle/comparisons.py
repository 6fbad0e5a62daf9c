"""Comparisons, and logic on their results."""

import numpy as np

from circletool.backends.numpy.elementwise import pairwise
from circletool.ir import Array, DType, TensorType
from circletool.ops import CIRCLE, Lazy, Op, Operand, Prepared
from circletool.ops.circle.common.elementwise import note_unlike_quantization, paired, plain
from circletool.ops.circle.common.types import FLOATS, INDICES, QUANTIZED

_ORDERED = (*FLOATS, DType.BFLOAT16, *QUANTIZED, *INDICES)
_EQUATABLE = (*_ORDERED, DType.BOOL, DType.STRING)


@CIRCLE.operator("EQUAL", _EQUATABLE, keeps_type=False, scales="same")
def equal(op: Op, a: Operand, b: Operand) -> Prepared:
    """a == b."""
    return _compare(op, a, b, np.equal)


@CIRCLE.operator("NOT_EQUAL", _EQUATABLE, keeps_type=False, scales="same")
def not_equal(op: Op, a: Operand, b: Operand) -> Prepared:
    """a != b."""
    return _compare(op, a, b, np.not_equal)


@CIRCLE.operator("LESS", _ORDERED, keeps_type=False, scales="same")
def less(op: Op, a: Operand, b: Operand) -> Prepared:
    """a < b."""
    return _compare(op, a, b, np.less)


@CIRCLE.operator("LESS_EQUAL", _ORDERED, keeps_type=False, scales="same")
def less_equal(op: Op, a: Operand, b: Operand) -> Prepared:
    """a <= b."""
    return _compare(op, a, b, np.less_equal)


@CIRCLE.operator("GREATER", _ORDERED, keeps_type=False, scales="same")
def greater(op: Op, a: Operand, b: Operand) -> Prepared:
    """a > b."""
    return _compare(op, a, b, np.greater)


@CIRCLE.operator("GREATER_EQUAL", _ORDERED, keeps_type=False, scales="same")
def greater_equal(op: Op, a: Operand, b: Operand) -> Prepared:
    """a >= b."""
    return _compare(op, a, b, np.greater_equal)


@CIRCLE.operator("LOGICAL_AND", [DType.BOOL])
def logical_and(op: Op, a: Operand, b: Operand) -> Prepared:
    """a and b."""
    return paired(a, b, _truth_values(op, a, b), np.logical_and)


@CIRCLE.operator("LOGICAL_OR", [DType.BOOL])
def logical_or(op: Op, a: Operand, b: Operand) -> Prepared:
    """a or b."""
    return paired(a, b, _truth_values(op, a, b), np.logical_or)


@CIRCLE.operator("LOGICAL_NOT", [DType.BOOL])
def logical_not(op: Op, x: Operand) -> Prepared:
    """not x."""
    return plain(x, np.logical_not)


def _truth_values(op: Op, a: Operand, b: Operand) -> TensorType:
    op.require_same_dtype(a, b)
    return TensorType(DType.BOOL, op.broadcast(a, b))


def _compare(op: Op, a: Operand, b: Operand, relation: np.ufunc) -> Prepared:
    result = _truth_values(op, a, b)
    if a.dtype not in QUANTIZED or not (a.quantization or b.quantization):
        return paired(a, b, result, relation)
    first, second = op.quantization(a), op.quantization(b)
    if a.dtype is DType.INT16 and relation not in (np.equal, np.not_equal):
        note_unlike_quantization(op, a, b)
        return paired(a, b, result, relation)
    largest = max(first.scale, second.scale)
    op.support(largest < 2.0 ** (22 - a.dtype.bits), f"comparing at a scale as large as {largest:g}")
    # ComparisonWithScaling compares real values rounded to 1/256.
    real_a, real_b = op.rescale(first.scale), op.rescale(second.scale)

    def formula(x: Array, y: Array) -> Array:
        return np.asarray(relation(real_a((x - first.zero_point) << 8), real_b((y - second.zero_point) << 8)))

    return paired(a, b, result, Lazy(lambda: pairwise(a, b, result, formula)))

"""Operators that combine the elements along one axis."""

import numpy as np

from circletool.backends.numpy.unpredictable import require_within
from circletool.ir import Array, DType
from circletool.ops import TOSA, Op, Operand, Prepared
from circletool.ops.tosa.arithmetic import LARGER, SMALLER
from circletool.ops.tosa.rules import ARITHMETIC, BOOL, FLOATS, FP8, INTEGERS, NUMBERS, NanMode, require_axis, result


@TOSA.operator("REDUCE_ALL", BOOL)
def reduce_all(op: Op, x: Operand, *, axis: int) -> Prepared:
    """Whether all along the axis are true; the axis stays, with size 1."""
    return _reduction(op, x, axis, np.logical_and)


@TOSA.operator("REDUCE_ANY", BOOL)
def reduce_any(op: Op, x: Operand, *, axis: int) -> Prepared:
    """Whether any along the axis is true; the axis stays, with size 1."""
    return _reduction(op, x, axis, np.logical_or)


@TOSA.operator("REDUCE_MAX", NUMBERS)
def reduce_max(op: Op, x: Operand, *, axis: int, nan_mode: NanMode = "PROPAGATE") -> Prepared:
    """The largest along the axis, which stays with size 1."""
    return _reduction(op, x, axis, LARGER[nan_mode])


@TOSA.operator("REDUCE_MIN", NUMBERS)
def reduce_min(op: Op, x: Operand, *, axis: int, nan_mode: NanMode = "PROPAGATE") -> Prepared:
    """The smallest along the axis, which stays with size 1."""
    return _reduction(op, x, axis, SMALLER[nan_mode])


@TOSA.operator("REDUCE_PRODUCT", FLOATS)
def reduce_product(op: Op, x: Operand, *, axis: int) -> Prepared:
    """The product along the axis, which stays with size 1."""
    return _reduction(op, x, axis, np.multiply, np.float64)


@TOSA.operator("REDUCE_SUM", ARITHMETIC)
def reduce_sum(op: Op, x: Operand, *, axis: int) -> Prepared:
    """The sum along the axis, which stays with size 1."""
    summed = _reduction(op, x, axis, np.add, np.float64)
    if x.dtype.is_float:
        return summed
    low, high = x.dtype.bounds

    def run(data: Array) -> Array:
        if max(-int(data.min()), int(data.max())) * data.shape[axis] > high:
            require_within("the sum up to x", data.cumsum(axis, np.int64), low, high, "the range of int32")
        return np.asarray(data.sum(axis, np.int32, keepdims=True))

    return Prepared(summed.result, run)


@TOSA.operator("ARGMAX", (*FLOATS, *FP8, *INTEGERS), keeps_type=False)
def argmax(op: Op, x: Operand, *, axis: int, nan_mode: NanMode = "PROPAGATE") -> Prepared:
    """The int32 index of the first largest value along the axis, which is dropped."""
    require_axis(op, x, axis)
    indices = result(op, DType.INT32, x.shape[:axis] + x.shape[axis + 1 :])
    op.require_type(x.dtype is not DType.INT32, "int32 values need int64 indices")
    skips_nan = nan_mode == "IGNORE" and x.dtype.is_float

    def run(data: Array) -> Array:
        data = data.astype(np.float32, copy=False) if x.dtype.is_float else data
        ranked = data == np.fmax.reduce(data, axis, keepdims=True) if skips_nan else data
        return np.asarray(ranked.argmax(axis), np.int32)

    return Prepared(indices, run)


def _reduction(op: Op, x: Operand, axis: int, combine: np.ufunc, accumulator: type | None = None) -> Prepared:
    require_axis(op, x, axis)

    def run(data: Array) -> Array:
        return np.asarray(combine.reduce(data, axis, accumulator, keepdims=True), data.dtype)

    return Prepared(result(op, x.dtype, (*x.shape[:axis], 1, *x.shape[axis + 1 :])), run)

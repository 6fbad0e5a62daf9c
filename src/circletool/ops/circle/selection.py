"""Operators that choose, find or order elements by their values."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from circletool.ir import Array, DType, TensorType
from circletool.ops import CIRCLE, Const, Op, Operand, Prepared
from circletool.ops.circle.common.data_movement import all_non_constant, moved, scalar
from circletool.ops.circle.common.elementwise import broadcasts_per_sample
from circletool.ops.circle.common.types import ANY, FLOATS, INDICES, INTEGERS

_ORDERED = (*FLOATS, *INTEGERS)


@CIRCLE.operator("SELECT", ANY, main="x", scales="same")
def select(op: Op, condition: Operand, x: Operand, y: Operand) -> Prepared:
    """x where the condition holds, else y. There is a condition for each element, for each row, or one for all."""
    op.require_dtype(condition, DType.BOOL)
    result = moved(op, x, x.shape, y)
    if condition.size == x.size == y.size == 1:
        return Prepared(result, lambda holds, a, b: (a if holds.all() else b).reshape(x.shape))
    op.require_shape(y, x.shape)
    op.require(condition.shape in (x.shape, x.shape[:1], ()), f"the condition {condition} does not suit {x}")
    spread = (..., *[None] * (x.rank - condition.rank))
    batchable = condition.rank > 0 and all_non_constant(condition, x, y)
    return Prepared(result, lambda holds, a, b: np.where(holds[spread], a, b), batchable=batchable)


@CIRCLE.operator("SELECT_V2", ANY, main="x", scales="same")
def select_v2(op: Op, condition: Operand, x: Operand, y: Operand) -> Prepared:
    """x where the condition holds, else y; all three broadcast."""
    op.require_dtype(condition, DType.BOOL)
    op.require_same_dtype(x, y)
    result = moved(op, x, op.broadcast(condition, x, y), y)
    return Prepared(result, np.where, batchable=broadcasts_per_sample(result, condition, x, y))


@CIRCLE.operator("WHERE", (DType.BOOL, *_ORDERED), keeps_type=False)
def where(op: Op, condition: Operand) -> Prepared:
    """The coordinates of the elements that are not zero, one to a row."""
    most = TensorType(DType.INT64, (condition.size, condition.rank))
    return Prepared(most, lambda data: np.argwhere(data).astype(np.int64, copy=False), dynamic=True)


@CIRCLE.operator("UNIQUE", _ORDERED, results="several", scales="same")
def unique(op: Op, x: Operand, *, idx_out_type: Literal["INT32", "INT64"] = "INT32") -> Prepared:
    """The distinct values in the order that they first appear, and where each element is among them."""
    op.require_rank(x, 1)
    places = TensorType(DType.of(idx_out_type), x.shape)

    def run(data: Array) -> tuple[Array, Array]:
        _, firsts, inverse = np.unique(data, return_index=True, return_inverse=True, equal_nan=False)
        return data[np.sort(firsts)], firsts.argsort().argsort()[inverse].astype(places.dtype.numpy)

    return Prepared([moved(op, x, x.shape), places], run, dynamic=True)


@CIRCLE.operator("TOPK_V2", _ORDERED, results="several", scales="same", literals={"k": DType.INT32})
def top_k(op: Op, x: Operand, k: Const) -> Prepared:
    """The k greatest values of the last axis, greatest first, and their indices; of equal values the earlier wins."""
    index_type = op.output_dtype(DType.INT32, index=1)
    op.require_dtype(k, DType.INT16, *INDICES)
    op.require_type(index_type in (DType.INT16, *INDICES), f"the indices cannot be {index_type}")
    op.require(x.rank, f"x must not be a scalar, got {x}")
    count, size = scalar(op, k), x.shape[-1]
    op.require(0 <= count <= size, f"k is {count}, but the last axis of {x} has size {size}")
    op.require(size - 1 <= index_type.bounds[1], f"{index_type} cannot index the last axis of {x}")
    shape = (*x.shape[:-1], count)

    def run(data: Array) -> tuple[Array, Array]:
        indices = descending_order(data)[..., :count]
        return np.take_along_axis(data, indices, -1), indices.astype(index_type.numpy)

    return Prepared([moved(op, x, shape), TensorType(index_type, shape)], run, batchable=x.rank > 1)


def descending_order(values: Array) -> Array:
    """The indices that sort the last axis from greatest to least, with equal values in their own order."""
    return np.argsort(-values if values.dtype.kind == "f" else ~values, kind="stable")


@CIRCLE.operator("BUCKETIZE", (DType.FLOAT32, DType.FLOAT64, *INDICES), keeps_type=False)
def bucketize(op: Op, x: Operand, *, boundaries: Sequence[float]) -> Prepared:
    """For each element, how many of the sorted boundaries are not greater."""
    edges: Array = np.array(boundaries, np.float32)
    op.require_type((edges[:-1] <= edges[1:]).all(), "boundaries must be sorted")
    # LiteRT compares integers as float32.
    compared_as = np.float64 if x.dtype is DType.FLOAT64 else np.float32

    def run(data: Array) -> Array:
        return np.asarray(np.searchsorted(edges, data.astype(compared_as, copy=False), "right"), np.int32)

    return Prepared(TensorType(DType.INT32, x.shape), run, batchable=x.rank > 0)

"""Operators that write or combine elements at given indices."""

from math import prod

import numpy as np

from circletool.errors import InputError
from circletool.ir import Array, DType
from circletool.ir.dtypes import finite_bounds
from circletool.ops import CIRCLE, Ints, Op, Operand, Prepared
from circletool.ops.circle.common.data_movement import (
    all_non_constant,
    check_indices,
    flat_positions,
    moved,
    require_one_element,
    scalar,
    sizes,
    zero,
)
from circletool.ops.circle.common.types import ANY, FLOATS, INDICES, INTEGERS

_SEGMENTED = (DType.FLOAT32, *INDICES)


@CIRCLE.operator("SCATTER_ND", (*FLOATS, *INTEGERS, DType.BOOL), main="updates", literals={"indices": DType.INT32})
def scatter_nd(op: Op, indices: Operand, updates: Operand, shape: Ints) -> Prepared:
    """Add `updates` into zeros of this shape, at the slices that the rows of `indices` point at."""
    op.require_dtype(indices, *INDICES)
    op.require(indices.rank, f"indices must not be a scalar, got {indices}")
    whole, depth = sizes(op, shape), indices.shape[-1]
    op.require(depth <= len(whole), f"indices {indices} have {depth} coordinates, but the result has {len(whole)} axes")
    indexed, rest = whole[:depth], whole[depth:]
    op.require_shape(updates, (*indices.shape[:-1], *rest))

    def run(coordinates: Array, values: Array) -> Array:
        sums = np.zeros((prod(indexed), *rest), values.dtype)
        np.add.at(sums, flat_positions("indices", coordinates, indexed), values)
        return sums.reshape(whole)

    return Prepared(moved(op, updates, whole), run)


@CIRCLE.operator("SPARSE_TO_DENSE", ANY, main="values", scales="same", literals={"indices": DType.INT32})
def sparse_to_dense(op: Op, indices: Operand, shape: Ints, values: Operand, default_value: Operand) -> Prepared:
    """A tensor of `default_value`, with `values` at `indices`; for a repeated index the last value counts."""
    op.require_dtype(indices, *INDICES)
    op.require_same_dtype(values, default_value)
    op.require_rank(indices, 0, 1, 2)
    require_one_element(op, default_value)
    count, depth = (*indices.shape, 1, 1)[:2]
    op.require(values.shape in ((), (count,)), f"values must be a scalar or have shape [{count}], got {values}")
    op.require_shape(shape, (depth,))
    whole = sizes(op, shape)

    def run(coordinates: Array, given: Array, default: Array) -> Array:
        if coordinates.ndim < 2:
            check_indices("indices", coordinates, whole[0])
        positions = flat_positions("indices", coordinates.reshape(count, depth), whole)
        dense = np.full(prod(whole), default.reshape(()), default.dtype)
        places, latest = np.unique(positions[::-1], return_index=True)
        dense[places] = np.broadcast_to(given, count)[::-1][latest]
        return dense.reshape(whole)

    return Prepared(moved(op, values, whole, default_value), run)


@CIRCLE.operator("MATRIX_DIAG", ANY, scales={DType.INT16: "same"})
def matrix_diag(op: Op, diagonal: Operand) -> Prepared:
    """Square matrices of zeros (not zero points), with the last axis of `diagonal` on their diagonals."""
    op.require(diagonal.rank, f"diagonal must not be a scalar, got {diagonal}")
    size = diagonal.shape[-1]

    def run(values: Array) -> Array:
        return _with_diagonal(np.full((*values.shape, size), zero(diagonal.dtype), values.dtype), values)

    return Prepared(moved(op, diagonal, (*diagonal.shape, size)), run, batchable=diagonal.rank > 1)


@CIRCLE.operator("MATRIX_SET_DIAG", ANY, scales="same")
def matrix_set_diag(op: Op, x: Operand, diagonal: Operand) -> Prepared:
    """Replace the diagonals of the matrices in the last two axes."""
    result = moved(op, x, x.shape, diagonal)
    op.require(x.rank >= 2, f"x must have at least 2 axes, got {x}")
    op.require_shape(diagonal, (*x.shape[:-2], min(x.shape[-2:])))
    batchable = x.rank > 2 and all_non_constant(x, diagonal)
    return Prepared(result, lambda data, values: _with_diagonal(data.copy(), values), batchable=batchable)


def _with_diagonal(matrices: Array, values: Array) -> Array:
    positions = np.arange(values.shape[-1])
    matrices[..., positions, positions] = values
    return matrices


@CIRCLE.operator("SEGMENT_SUM", _SEGMENTED)
def segment_sum(op: Op, x: Operand, segment_ids: Ints) -> Prepared:
    """Sum the rows that have the same id; the ids must be sorted."""
    op.require(x.rank, f"x must not be a scalar, got {x}")
    op.require_shape(segment_ids, x.shape[:1])
    ids = segment_ids.value
    if (wrong := np.flatnonzero(ids < np.concatenate([[0], ids[:-1]]))).size:
        raise InputError(f"segment_ids[{wrong[0]}] is {ids[wrong[0]]}, but the ids must rise from 0")
    result = x.with_shape((int(ids.max(initial=-1)) + 1, *x.shape[1:]))

    def run(data: Array) -> Array:
        sums = np.zeros(result.shape, data.dtype)
        np.add.at(sums, ids, data)
        return sums

    return Prepared(result, run)


@CIRCLE.operator("UNSORTED_SEGMENT_SUM", _SEGMENTED, literals={"segment_ids": DType.INT32})
def unsorted_segment_sum(op: Op, x: Operand, segment_ids: Operand, num_segments: Ints) -> Prepared:
    """Sum the slices that have the same id; a negative id drops its slice."""
    return _segments(op, x, segment_ids, num_segments, np.add, 0)


@CIRCLE.operator("UNSORTED_SEGMENT_PROD", _SEGMENTED, literals={"segment_ids": DType.INT32})
def unsorted_segment_prod(op: Op, x: Operand, segment_ids: Operand, num_segments: Ints) -> Prepared:
    """Multiply the slices that have the same id; a negative id drops its slice."""
    return _segments(op, x, segment_ids, num_segments, np.multiply, 1)


@CIRCLE.operator("UNSORTED_SEGMENT_MAX", _SEGMENTED, literals={"segment_ids": DType.INT32})
def unsorted_segment_max(op: Op, x: Operand, segment_ids: Operand, num_segments: Ints) -> Prepared:
    """The maximum of the slices that have the same id; an empty segment has the least finite value."""
    return _segments(op, x, segment_ids, num_segments, np.fmax, finite_bounds(x.dtype)[0])


@CIRCLE.operator("UNSORTED_SEGMENT_MIN", _SEGMENTED, literals={"segment_ids": DType.INT32})
def unsorted_segment_min(op: Op, x: Operand, segment_ids: Operand, num_segments: Ints) -> Prepared:
    """The minimum of the slices that have the same id; an empty segment has the greatest finite value."""
    return _segments(op, x, segment_ids, num_segments, np.fmin, finite_bounds(x.dtype)[1])


def _segments(
    op: Op, x: Operand, segment_ids: Operand, num_segments: Ints, combine: np.ufunc, start: float
) -> Prepared:
    op.require_dtype(segment_ids, *INDICES)
    op.require(
        x.shape[: segment_ids.rank] == segment_ids.shape, f"segment_ids {segment_ids} must match the first axes of {x}"
    )
    count = scalar(op, num_segments)
    op.require(count >= 0, f"num_segments must not be negative, got {count}")
    result = x.with_shape((count, *x.shape[segment_ids.rank :]))

    def run(data: Array, ids: Array) -> Array:
        check_indices("segment_ids", ids, count, negative_allowed=True)
        combined, used = np.full(result.shape, start, data.dtype), ids >= 0
        combine.at(combined, ids[used], data[used])
        return combined

    return Prepared(result, run)

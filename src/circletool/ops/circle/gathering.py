"""Operators that read elements at given indices."""

from math import prod

import numpy as np

from circletool.ir import Array, DType, Shape, TensorType
from circletool.ops import CIRCLE, Op, Operand, Prepared
from circletool.ops.circle.moving import all_vary, check_indices, flat_positions
from circletool.ops.circle.types import ANY, GGML, INDICES


@CIRCLE.operator("GATHER", (*ANY, *GGML), keeps_type=False)
def gather(op: Op, x: Operand, indices: Operand, *, axis: int = 0, batch_dims: int = 0) -> Prepared:
    """Pick slices along an axis; the first `batch_dims` axes pair each part of x with its own indices."""
    op.require_dtype(indices, DType.INT16, *INDICES)
    axis = op.axis(axis, x.rank)
    batch_rank = batch_dims + indices.rank if batch_dims < 0 else batch_dims
    op.require(
        0 <= batch_rank <= min(axis, indices.rank), f"batch_dims {batch_dims} does not suit axis {axis} and {indices}"
    )
    batch = x.shape[:batch_rank]
    op.require(indices.shape[:batch_rank] == batch, f"{x} and {indices} differ in their {batch_rank} batch axes")
    size = x.shape[axis]
    shape = (*x.shape[:axis], *indices.shape[batch_rank:], *x.shape[axis + 1 :])
    if indices.is_constant:
        check_indices("indices", indices.value, size)

    def run(data: Array, picks: Array) -> Array:
        check_indices("indices", picks, size)
        if not batch:
            return np.asarray(data.take(picks, axis), data.dtype)
        data = data.reshape(prod(batch), prod(x.shape[batch_rank:axis]), size, prod(x.shape[axis + 1 :]))
        picks = picks.reshape(prod(batch), 1, prod(indices.shape[batch_rank:]), 1)
        return np.take_along_axis(data, picks, 2).reshape(shape)

    if axis:
        samplewise = not batch and all_vary(x) and indices.is_constant
    else:
        samplewise = x.is_constant and indices.rank > 0
    return Prepared(_picked(x, shape), run, samplewise=samplewise)


def _picked(x: Operand, shape: Shape) -> TensorType:
    return TensorType(DType.FLOAT32, shape) if x.dtype in GGML else x.with_shape(shape)


@CIRCLE.operator("GATHER_ND", ANY)
def gather_nd(op: Op, x: Operand, indices: Operand) -> Prepared:
    """Pick the slices that the rows of the last axis of `indices` point at."""
    op.require_dtype(indices, DType.INT16, *INDICES)
    op.require(x.rank and indices.rank, f"neither {x} nor {indices} may be a scalar")
    depth = indices.shape[-1]
    op.require(depth <= x.rank, f"indices {indices} have {depth} coordinates, but {x} has {x.rank} axes")
    indexed, rest = x.shape[:depth], x.shape[depth:]
    if indices.is_constant:
        check_indices("indices", indices.value, indexed)

    def run(data: Array, coordinates: Array) -> Array:
        positions = flat_positions("indices", coordinates, indexed)
        return np.asarray(data.reshape(prod(indexed), *rest).take(positions, 0), data.dtype)

    return Prepared(x.with_shape((*indices.shape[:-1], *rest)), run, samplewise=x.is_constant and indices.rank > 1)

"""Operators that read elements at given indices, or backwards."""

from math import prod

import numpy as np

from circletool.errors import InputError
from circletool.ir import Array, DType, TensorType
from circletool.ops import CIRCLE, Ints, Op, Operand, Prepared
from circletool.ops.circle.common.data_movement import all_non_constant, check_indices, flat_positions, moved
from circletool.ops.circle.common.types import ANY, GGML, INDICES


@CIRCLE.operator("GATHER", (*ANY, *GGML), keeps_type=False, scales="same", literals={"indices": DType.INT32})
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

    result = TensorType(DType.FLOAT32, shape) if x.dtype in GGML else moved(op, x, shape)
    stacks_x = axis > 0 and not batch and indices.is_constant
    stacks_indices = axis == 0 and indices.rank > 0 and x.is_constant
    return Prepared(result, run, batchable=stacks_x or stacks_indices)


@CIRCLE.operator("GATHER_ND", ANY, scales="same", literals={"indices": DType.INT32})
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

    return Prepared(moved(op, x, (*indices.shape[:-1], *rest)), run, batchable=x.is_constant and indices.rank > 1)


@CIRCLE.operator("REVERSE_V2", ANY, scales="same")
def reverse(op: Op, x: Operand, axes: Ints) -> Prepared:
    """Reverse the order along the given axes."""
    op.require(axes.rank <= 1 and axes.size <= x.rank, f"axes must list at most {x.rank} axes, got {axes}")
    flipped = tuple(op.axis(axis, x.rank) for axis in axes.tolist())
    op.require(len(set(flipped)) == len(flipped), f"axes {axes.tolist()} repeats an axis")
    return Prepared(
        moved(op, x, x.shape),
        lambda data: np.flip(data, flipped) if flipped else data,
        batchable=x.rank > 0 and 0 not in flipped,
    )


@CIRCLE.operator("REVERSE_SEQUENCE", ANY, scales="same", literals={"lengths": DType.INT32})
def reverse_sequence(op: Op, x: Operand, lengths: Operand, *, seq_dim: int, batch_dim: int = 0) -> Prepared:
    """For each index i of `batch_dim`, reverse the first lengths[i] elements along `seq_dim`."""
    op.require_dtype(lengths, *INDICES)
    axes = op.axis(batch_dim, x.rank), op.axis(seq_dim, x.rank)
    op.require(axes[0] != axes[1], f"seq_dim and batch_dim are both axis {axes[0]}")
    op.require_shape(lengths, (x.shape[axes[0]],))

    def run(data: Array, counts: Array) -> Array:
        sequences = np.moveaxis(data, axes, (0, 1))
        batch, size = sequences.shape[:2]
        if (wrong := np.flatnonzero((counts < 0) | (counts > size))).size:
            raise InputError(f"lengths[{wrong[0]}] is {counts[wrong[0]]}, but the sequences have {size} elements")
        positions, ends = np.arange(size), counts[:, None]
        sources = np.where(positions < ends, ends - 1 - positions, positions)
        return np.moveaxis(sequences[np.arange(batch)[:, None], sources], (0, 1), axes)

    return Prepared(moved(op, x, x.shape), run, batchable=axes[0] == 0 and all_non_constant(x, lengths))

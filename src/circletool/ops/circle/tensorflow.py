"""TensorFlow operators that its converter leaves in a model as custom operators, and that ONE's compiler resolves."""

from itertools import product
from math import prod

import numpy as np

from circletool.backends.numpy.padded_input import tap_positions
from circletool.ir import Array, DType, TensorType
from circletool.limits import limits
from circletool.numerics import special
from circletool.ops import CIRCLE, Ints, Op, Operand, Prepared
from circletool.ops.circle.arithmetic import add
from circletool.ops.circle.common.elementwise import plain
from circletool.ops.circle.common.types import FLOATS, INDICES
from circletool.ops.circle.common.windows import Padding, padded_window
from circletool.ops.circle.products import batch_matmul
from circletool.ops.circle.reductions import reduce_all
from circletool.primitives import Axis, Window
from circletool.primitives.windows import output_shape


@CIRCLE.operator("CUSTOM:AddV2", (*FLOATS, *INDICES))
def add_v2(op: Op, a: Operand, b: Operand) -> Prepared:
    """TensorFlow's name for an ADD that is not quantized."""
    return add(op, a, b)


@CIRCLE.operator("CUSTOM:All", [DType.BOOL])
def custom_all(op: Op, x: Operand, axes: Ints, *, keep_dims: bool = False) -> Prepared:
    """TensorFlow's name for REDUCE_ALL."""
    return reduce_all(op, x, axes, keep_dims=bool(keep_dims))


@CIRCLE.operator("CUSTOM:Erf", FLOATS)
def erf(op: Op, x: Operand) -> Prepared:
    """The error function."""
    return plain(x, special.erf)


@CIRCLE.operator("CUSTOM:MatMul", FLOATS)
def mat_mul(op: Op, a: Operand, b: Operand, *, transpose_a: bool = False, transpose_b: bool = False) -> Prepared:
    """The product of two matrices, each transposed first if its option says so."""
    op.require_same_dtype(a, b)
    op.require_rank(a, 2)
    op.require_rank(b, 2)
    return batch_matmul(op, a, b, adjoint_lhs=bool(transpose_a), adjoint_rhs=bool(transpose_b))


@CIRCLE.operator("CUSTOM:MatrixBandPart", (*FLOATS, DType.FLOAT64, *INDICES, DType.BOOL))
def matrix_band_part(op: Op, x: Operand, num_lower: Ints, num_upper: Ints) -> Prepared:
    """Keep so many diagonals below and above the main one of each matrix, or all if negative, and zero the rest."""
    op.require(x.rank >= 2, f"x must have rank 2 or more, got {x}")
    op.require(num_lower.size == num_upper.size == 1, f"the counts must be scalars, got {num_lower} and {num_upper}")
    (lower,), (upper,), (rows, columns) = num_lower.tolist(), num_upper.tolist(), x.shape[-2:]
    op.require(lower <= rows and upper <= columns, f"{lower} diagonals below and {upper} above do not fit in {x}")

    def run(data: Array) -> Array:
        above_lower_edge = np.triu(data, -lower) if lower >= 0 else data
        return np.tril(above_lower_edge, upper) if upper >= 0 else above_lower_edge

    return Prepared(x.type, run, batchable=x.rank > 2)


@CIRCLE.operator("CUSTOM:MaxPoolWithArgmax", FLOATS, results="several")
def max_pool_with_argmax(
    op: Op,
    x: Operand,
    *,
    ksize: tuple[int, ...],
    strides: tuple[int, ...] = (1, 1, 1, 1),
    padding: Padding = "VALID",
    include_batch_in_index: bool = False,
) -> Prepared:
    """The first largest value in each window of NHWC images, and its index in the flattened image or batch."""
    op.require_rank(x, 4)
    for name, sizes in (("ksize", ksize), ("strides", strides)):
        op.require_type(len(sizes) == 4 and sizes[0] == sizes[3] == 1, f"{name} must be [1, height, width, 1]")
    index_type = op.output_dtype(DType.INT64, index=1)
    op.require_type(index_type in INDICES, f"the indices must be int32 or int64, got {index_type}")
    window = padded_window(op, x.shape[1:3], ksize[1:3], strides[1:3], (1, 1), padding)
    shape = output_shape(x.shape[0], window, x.shape[3])
    limits.check_terms(prod(shape), prod(min(axis.kernel, 2 * axis.size) for axis in window))

    def run(data: Array) -> tuple[Array, Array]:
        largest, positions = first_maxima(data, window)
        indices = positions if include_batch_in_index else positions % max(prod(x.shape[1:]), 1)
        return largest, indices.astype(index_type.numpy)

    return Prepared([x.with_shape(shape), TensorType(index_type, shape)], run, batchable=not include_batch_in_index)


def first_maxima(data: Array, window: Window) -> tuple[Array, Array]:
    """Each window's maximum and its index in the flattened batch. Padding takes no part."""
    shape = output_shape(len(data), window, data.shape[3])
    largest, found = np.zeros(shape, data.dtype), np.full(shape, -1, np.int64)
    positions = np.arange(data.size).reshape(data.shape)
    for (to_rows, rows), (to_columns, columns) in product(*map(_taps, window)) if data.size else ():
        best, at, candidates = largest[:, to_rows, to_columns], found[:, to_rows, to_columns], data[:, rows, columns]
        wins = (best < candidates) | (at < 0)
        np.copyto(best, candidates, where=wins)
        np.copyto(at, positions[:, rows, columns], where=wins)
    return largest, found


def _taps(axis: Axis) -> list[tuple[slice, slice]]:
    """For each tap of the window, the outputs for which it lies inside the input, and the elements that it reads."""
    taps = range(max(0, axis.before - axis.size), min(axis.kernel, axis.before + axis.size))
    return [tap_positions(axis, tap, axis.output, axis.size) for tap in taps]

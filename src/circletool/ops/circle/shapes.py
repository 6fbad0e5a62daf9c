"""Operators that give elements another shape, or that compute with shapes."""

from collections.abc import Sequence
from math import prod
from typing import Literal

import numpy as np

from circletool.ir import MAX_RANK, Array, DType, Shape, TensorType
from circletool.ops import CIRCLE, Const, Ints, Op, Operand, Prepared
from circletool.ops.circle.common.data_movement import moved, scalar, sizes
from circletool.ops.circle.common.types import ANY, INDICES
from circletool.primitives import Transpose


@CIRCLE.operator("RESHAPE", ANY, scales="same", literals={"shape": DType.INT32})
def reshape(op: Op, x: Operand, shape: Const | None = None, *, new_shape: Sequence[int] | None = None) -> Prepared:
    """Give the elements another shape, in which one size may be -1."""
    if shape is not None and shape.rank == 1:
        op.require_dtype(shape, *INDICES)
        op.require(shape.size <= MAX_RANK, f"shape has {shape.size} axes")
        wanted = shape.tolist()
    elif new_shape:
        # Old converters write a scalar's shape as [0].
        wanted = [] if list(new_shape) == [0] and x.size == 1 else list(new_shape)
    else:
        wanted = list(op.output().shape or ())
    return _reshaped(op, x, _fitted(op, x, wanted))


def _fitted(op: Op, x: Operand, wanted: list[int]) -> Shape:
    op.require(len(wanted) <= MAX_RANK, f"the new shape has {len(wanted)} axes")
    op.require(min(wanted, default=0) >= -1 and wanted.count(-1) <= 1, f"{wanted} is not a shape with at most one -1")
    given = [size for size in wanted if size != -1]
    # If both sides are empty, the inferred size makes their other axes hold equally many elements.
    inferred = x.size // prod(given) if prod(given) else prod(filter(None, x.shape)) // prod(filter(None, given))
    shape = tuple(inferred if size == -1 else size for size in wanted)
    op.require(prod(shape) == x.size, f"{x} cannot take the shape {wanted}")
    return shape


def _reshaped(op: Op, x: Operand, shape: Sequence[int]) -> Prepared:
    return Prepared(moved(op, x, shape), lambda data: data.reshape(shape), reshapes=True)


@CIRCLE.operator("SQUEEZE", ANY, scales="same")
def squeeze(op: Op, x: Operand, *, squeeze_dims: Sequence[int] = ()) -> Prepared:
    """Drop the given axes of size 1, or all of them."""
    axes = {op.axis(axis, x.rank) for axis in squeeze_dims} or {i for i, size in enumerate(x.shape) if size == 1}
    for axis in axes:
        op.require(x.shape[axis] == 1, f"axis {axis} of {x} cannot be dropped, as its size is not 1")
    return _reshaped(op, x, [size for axis, size in enumerate(x.shape) if axis not in axes])


@CIRCLE.operator("EXPAND_DIMS", ANY, scales="same")
def expand_dims(op: Op, x: Operand, axis: Ints) -> Prepared:
    """Insert an axis of size 1."""
    at = op.axis(scalar(op, axis), x.rank + 1)
    return _reshaped(op, x, (*x.shape[:at], 1, *x.shape[at:]))


@CIRCLE.operator("TRANSPOSE", ANY, scales="same")
def transpose(op: Op, x: Operand, perm: Ints) -> Prepared:
    """Reorder the axes: axis i of the result is axis perm[i] of x."""
    op.require_shape(perm, (x.rank,))
    order = [op.axis(axis, x.rank) for axis in perm.tolist()]
    op.require(len(set(order)) == x.rank, f"perm {perm.tolist()} repeats an axis")
    result = moved(op, x, [x.shape[axis] for axis in order])
    return Prepared.of(Transpose(x.type, result, x.shape, tuple(order)), batchable=order[:1] == [0])


@CIRCLE.operator("SHAPE", ANY, keeps_type=False, scales="same")
def shape(op: Op, x: Operand, *, out_type: Literal["INT32", "INT64", "FLOAT32"] = "INT32") -> Prepared:
    """The sizes of the axes."""
    # FLOAT32 is the schema's default, which a file has if it leaves the type to the output tensor.
    dtype = op.output_dtype(DType.INT32) if out_type == "FLOAT32" else DType.of(out_type)
    op.require_type(dtype in INDICES, f"the result must be int32 or int64, not {dtype}")
    return _described(dtype, x.shape)


@CIRCLE.operator("RANK", ANY, keeps_type=False, scales="same")
def rank(op: Op, x: Operand) -> Prepared:
    """The number of axes."""
    return _described(DType.INT32, x.rank)


def _described(dtype: DType, description: Shape | int) -> Prepared:
    values: Array = np.array(description, dtype.numpy)
    return Prepared(TensorType(dtype, values.shape), lambda _: values.copy(), needs_data=False)


@CIRCLE.operator("BROADCAST_ARGS", INDICES, main="a")
def broadcast_args(op: Op, a: Ints, b: Ints) -> Prepared:
    """The shape that two shapes broadcast to."""
    op.require_same_dtype(a, b)
    first, second = sizes(op, a), sizes(op, b)
    length = max(len(first), len(second))
    left, right = (np.array((1,) * (length - len(shape)) + shape, a.dtype.numpy) for shape in (first, second))
    fits = (left == right) | (left == 1) | (right == 1)
    op.require(fits.all(), f"the shapes {list(first)} and {list(second)} do not broadcast")
    return Prepared(TensorType(a.dtype, (length,)), lambda: np.where(left == 1, right, left))

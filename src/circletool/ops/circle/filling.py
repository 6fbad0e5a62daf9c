"""Operators that make a tensor by repeating or counting."""

from math import ceil

import numpy as np

from circletool.ir import Array, DType, TensorType
from circletool.ops import CIRCLE, Const, Ints, Op, Operand, Prepared
from circletool.ops.circle.common.data_movement import moved, rearranged, require_one_element, scalar, sizes, zero
from circletool.ops.circle.common.types import ANY, INDICES


@CIRCLE.operator("FILL", ANY, scales="same")
def fill(op: Op, shape: Ints, value: Operand) -> Prepared:
    """A tensor of this shape that holds one value everywhere."""
    require_one_element(op, value)
    result = moved(op, value, sizes(op, shape))
    return Prepared(result, lambda given: np.full(result.shape, given.reshape(()), given.dtype))


@CIRCLE.operator("ZEROS_LIKE", ANY)
def zeros_like(op: Op, x: Operand) -> Prepared:
    """Zeros in the shape of x; a quantized result holds 0, not its zero point."""
    value = zero(x.dtype)
    return Prepared(x.type, lambda data: np.full(data.shape, value, data.dtype), batchable=x.rank > 0)


@CIRCLE.operator("BROADCAST_TO", ANY, scales="same")
def broadcast_to(op: Op, x: Operand, shape: Ints) -> Prepared:
    """Repeat x along new leading axes and along its axes of size 1."""
    wanted = sizes(op, shape)
    fits = all(size in (1, target) for size, target in zip(x.shape[::-1], wanted[::-1], strict=False))
    op.require(fits and x.rank <= len(wanted), f"{x} does not broadcast to {list(wanted)}")
    return Prepared(moved(op, x, wanted), lambda data: np.broadcast_to(data, wanted))


@CIRCLE.operator("CUSTOM:BroadcastTo", ANY, scales="same")
def custom_broadcast_to(op: Op, x: Operand, shape: Ints) -> Prepared:
    """BROADCAST_TO as the custom operator that older converters write."""
    return broadcast_to(op, x, shape)


@CIRCLE.operator("TILE", ANY, scales="same")
def tile(op: Op, x: Operand, multiples: Ints) -> Prepared:
    """Repeat x whole, the given number of times along each axis."""
    op.require_shape(multiples, (x.rank,))
    counts = sizes(op, multiples)
    result = moved(op, x, [size * count for size, count in zip(x.shape, counts, strict=True)])
    return rearranged(result, lambda data: np.tile(data, counts), batchable=counts[:1] == (1,))


@CIRCLE.operator("RANGE", (DType.FLOAT32, *INDICES), main="start")
def range_(op: Op, start: Const, limit: Const, delta: Const) -> Prepared:
    """Count from `start` up to, but not including, `limit`."""
    op.require_same_dtype(start, limit, delta)
    require_one_element(op, start, limit, delta)
    first, stop, increment = (x.value.reshape(())[()] for x in (start, limit, delta))
    op.require(
        (first <= stop and increment > 0) or (first >= stop and increment < 0),
        f"a delta of {increment} does not lead from {first} to {stop}",
    )
    if start.dtype.is_integer:
        count = -((int(first) - int(stop)) // int(increment))
    else:
        op.require(
            np.isfinite(length := (stop - first) / increment),
            f"the range from {first} to {stop} by {increment} does not end",
        )
        count = ceil(length)

    def run() -> Array:
        # The runtimes add delta repeatedly, so floats accumulate the same rounding errors here.
        terms = np.full(count, increment)
        terms[:1] = first
        return terms.cumsum(dtype=terms.dtype)

    return Prepared(TensorType(start.dtype, (count,)), run)


@CIRCLE.operator("ONE_HOT", ANY, main="on_value", scales="same", literals={"indices": DType.INT32})
def one_hot(
    op: Op, indices: Operand, depth: Ints, on_value: Operand, off_value: Operand, *, axis: int = -1
) -> Prepared:
    """Turn each index into `depth` values along a new axis; one that is out of range gives only `off_value`."""
    op.require_dtype(indices, *INDICES)
    op.require_same_dtype(on_value, off_value)
    require_one_element(op, on_value, off_value)
    axis, count = op.axis(axis, indices.rank + 1), scalar(op, depth)
    op.require(count >= 0, f"depth must not be negative, got {count}")
    before, after = indices.shape[:axis], indices.shape[axis:]

    def run(picks: Array, on: Array, off: Array) -> Array:
        classes = np.arange(count).reshape(count, *[1] * len(after))
        return np.where(np.expand_dims(picks, axis) == classes, on.reshape(()), off.reshape(()))

    batchable = axis > 0 and on_value.is_constant and off_value.is_constant
    return rearranged(moved(op, on_value, (*before, count, *after), off_value), run, batchable)

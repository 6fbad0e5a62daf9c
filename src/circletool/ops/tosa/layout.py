"""Operators that only move elements."""

import builtins
from math import prod

import numpy as np

from circletool.ir import Array, DType
from circletool.ir.graph import UPGRADED_FULLY_CONNECTED
from circletool.ops import TOSA, Const, Op, Operand, Prepared
from circletool.ops.tosa.rules import (
    MOVABLE,
    like,
    require_axis,
    require_symmetric,
    require_vector,
    result,
    shape_values,
    single,
)


@TOSA.operator("IDENTITY", (*MOVABLE, DType.INT4, DType.INT48))
def identity(op: Op, x: Operand) -> Prepared:
    """x itself; this is also how a variable is read."""
    return Prepared(like(op, x), lambda data: require_symmetric("x", data, x.dtype))


@TOSA.operator("CONCAT", MOVABLE)
def concat(op: Op, *parts: Operand, axis: int) -> Prepared:
    """Join tensors along an axis."""
    op.require_type(parts, "it has no input")
    first = parts[0]
    op.require_same_dtype(*parts)
    require_axis(op, first, axis)
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    for part in parts:
        fits = part.rank == first.rank and (part.shape[:axis], part.shape[axis + 1 :]) == (before, after)
        op.require(fits, f"{first} and {part} differ in more than axis {axis}")
    joined = result(op, first.dtype, (*before, sum(part.shape[axis] for part in parts), *after))
    return Prepared(joined, lambda *arrays: np.concatenate(arrays, axis))


@TOSA.operator("PAD", MOVABLE, literals={"padding": DType.SHAPE})
def pad(op: Op, x: Operand, padding: Const, pad_const: Const | None = None) -> Prepared:
    """Surround x with a constant; `padding` is flat, with the counts before and after for each axis."""
    _require_axes(op, x)
    counts = shape_values(op, padding, 2 * x.rank)
    require_vector(op, "padding", counts, 2 * x.rank, 0)
    padded = result(op, x.dtype, [sum(sizes) for sizes in zip(counts[::2], x.shape, counts[1::2], strict=True)])
    fill, inside = single(op, pad_const, x.dtype), _window(counts[::2], list(x.shape))

    def run(data: Array) -> Array:
        output = np.full(padded.shape, fill, data.dtype)
        output[inside] = data
        return output

    return Prepared(padded, run)


@TOSA.operator("RESHAPE", (*MOVABLE, DType.INT48), literals={"new_shape": DType.SHAPE})
def reshape(op: Op, x: Operand, new_shape: Const) -> Prepared:
    """The same elements in another shape; int48 only in what a FULLY_CONNECTED of 0.80 is upgraded to."""
    if x.dtype is DType.INT48:
        upgraded = op.operator and op.operator.extras.get("location") == {"text": UPGRADED_FULLY_CONNECTED}
        op.require_type(upgraded, "TOSA has no RESHAPE of int48; RESCALE it first")
        op.notes.append("TOSA 1.0 has no RESHAPE of int48, which this FULLY_CONNECTED of 0.80 needs")
    sizes = shape_values(op, new_shape, new_shape.size)
    op.require(prod(sizes) == x.size, f"new_shape {sizes} does not hold the {x.size} elements of {x}")
    return Prepared(result(op, x.dtype, sizes), lambda data: data.reshape(sizes))


@TOSA.operator("REVERSE", MOVABLE)
def reverse(op: Op, x: Operand, *, axis: int) -> Prepared:
    """Reverse the order along an axis."""
    require_axis(op, x, axis)
    return Prepared(like(op, x), lambda data: np.flip(data, axis))


@TOSA.operator("SLICE", MOVABLE, literals={"start": DType.SHAPE, "size": DType.SHAPE})
def slice(op: Op, x: Operand, start: Const, size: Const) -> Prepared:
    """The block of this size that begins at `start`."""
    _require_axes(op, x)
    starts, sizes = shape_values(op, start, x.rank), shape_values(op, size, x.rank)
    inside = all(
        0 <= begin < begin + count <= whole for begin, count, whole in zip(starts, sizes, x.shape, strict=True)
    )
    op.require(inside, f"start {starts} and size {sizes} are not a block within {x}")
    window = _window(starts, sizes)
    return Prepared(result(op, x.dtype, sizes), lambda data: data[window])


@TOSA.operator("TILE", MOVABLE, literals={"multiples": DType.SHAPE})
def tile(op: Op, x: Operand, multiples: Const) -> Prepared:
    """Repeat the whole of x along each axis."""
    _require_axes(op, x)
    counts = shape_values(op, multiples, x.rank)
    tiled = result(op, x.dtype, [size * count for size, count in zip(x.shape, counts, strict=True)])
    return Prepared(tiled, lambda data: np.tile(data, counts))


@TOSA.operator("TRANSPOSE", MOVABLE)
def transpose(op: Op, x: Operand, *, perms: tuple[int, ...]) -> Prepared:
    """Reorder the axes: axis i of the result is axis perms[i] of x."""
    _require_axes(op, x)
    require_vector(op, "perms", perms, x.rank, 0)
    op.require(sorted(perms) == list(range(x.rank)), f"perms {list(perms)} is not an order of the axes of {x}")
    return Prepared(result(op, x.dtype, [x.shape[axis] for axis in perms]), lambda data: data.transpose(perms))


def _require_axes(op: Op, x: Operand) -> None:
    op.require(x.rank, f"{x.name} must have at least one axis, got {x}")


def _window(starts: list[int], sizes: list[int]) -> tuple[builtins.slice, ...]:
    return tuple(builtins.slice(start, start + size) for start, size in zip(starts, sizes, strict=True))

"""Operators that put elements around or between those of a tensor."""

from typing import Literal, TypeAlias

import numpy as np

from circletool.backends.numpy.movement import padded
from circletool.ir import Array, Shape
from circletool.ops import CIRCLE, Ints, Op, Operand, Prepared
from circletool.ops.circle.common.data_movement import moved, require_one_element, window, zero
from circletool.ops.circle.common.types import ANY
from circletool.primitives import Pad

Margins: TypeAlias = list[tuple[int, int]]
"""For each axis, how many elements go before and after."""


@CIRCLE.operator("PAD", ANY, scales="same")
def pad(op: Op, x: Operand, paddings: Ints, value: Operand | None = None) -> Prepared:
    """Surround x with zeros, or with `value`; `paddings` has a row (before, after) for each axis."""
    values = [] if value is None else [value]
    op.require_same_dtype(x, *values)
    require_one_element(op, *values)
    default = None if values else default_padding(op, x)
    margins = margins_of(op, paddings, x.rank)

    result, batchable = moved(op, x, _grown(x.shape, margins), *values), margins[:1] == [(0, 0)]
    if value and not value.is_constant:
        return Prepared(result, lambda data, given: padded(data, margins, given.reshape(())))
    fill = values[0].value.reshape(()) if default is None else default
    return Prepared.of(Pad(x.type, result, tuple(margins), fill), batchable)


@CIRCLE.operator("PADV2", ANY, scales="same")
def padv2(op: Op, x: Operand, paddings: Ints, value: Operand | None = None) -> Prepared:
    """Surround x with `value`; `paddings` has a row (before, after) for each axis."""
    return pad(op, x, paddings, value)


@CIRCLE.operator("MIRROR_PAD", ANY, scales="same")
def mirror_pad(op: Op, x: Operand, paddings: Ints, *, mode: Literal["REFLECT", "SYMMETRIC"] = "REFLECT") -> Prepared:
    """Surround x with its mirror image, which repeats the edge if the mode is SYMMETRIC."""
    margins = margins_of(op, paddings, x.rank)
    for axis, (size, margin) in enumerate(zip(x.shape, margins, strict=True)):
        most = max(size - (mode == "REFLECT"), 0)
        op.require(max(margin) <= most, f"{mode} can pad axis {axis} of {x} by at most {most}, not by {max(margin)}")

    def run(data: Array) -> Array:
        return np.pad(data, margins, "reflect" if mode == "REFLECT" else "symmetric") if margins else data

    return Prepared(moved(op, x, _grown(x.shape, margins)), run, batchable=margins[:1] == [(0, 0)])


@CIRCLE.operator("DILATE", ANY, scales="same")
def dilate(op: Op, x: Operand, dilations: Ints, value: Operand) -> Prepared:
    """Spread the elements `dilations` apart, with `value` between them."""
    op.require_same_dtype(x, value)
    require_one_element(op, value)
    op.require_shape(dilations, (x.rank,))
    factors = dilations.tolist()
    op.require(min(factors, default=1) > 0, f"dilations {factors} must be positive")
    shape = [max((size - 1) * factor + 1, 0) for size, factor in zip(x.shape, factors, strict=True)]

    def run(data: Array, given: Array) -> Array:
        result = np.full(shape, given.reshape(()), data.dtype)
        result[window(slice(None, None, factor) for factor in factors)] = data
        return result

    return Prepared(moved(op, x, shape, value), run)


def margins_of(op: Op, paddings: Ints, axes: int) -> Margins:
    op.require_shape(paddings, (axes, 2))
    rows = paddings.value.tolist()
    op.require(min(paddings.tolist(), default=0) >= 0, f"paddings {rows} must not be negative")
    return [(before, after) for before, after in rows]


def default_padding(op: Op, x: Operand) -> Array:
    """The result's zero point. The runtimes ignore that of a type wider than 16 bits."""
    quantization = op.output().quantization or x.quantization
    if quantization is None or not x.dtype.is_integer or x.dtype.bits > 16:
        return zero(x.dtype)
    low, high = x.dtype.bounds
    op.support(np.unique(quantization.zero_points).size <= 1, "padding with a zero point for each channel")
    op.require_type(low <= quantization.zero_point <= high, "the result has a zero point outside its type")
    return np.array(quantization.zero_point, x.dtype.numpy)


def _grown(shape: Shape, margins: Margins) -> Shape:
    return tuple(before + size + after for size, (before, after) in zip(shape, margins, strict=True))

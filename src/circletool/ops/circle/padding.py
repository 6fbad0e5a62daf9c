"""Operators that put elements around or between those of a tensor."""

import numpy as np

from circletool.ir import Array, Shape
from circletool.ops import CIRCLE, Ints, Op, Operand, Prepared
from circletool.ops.circle.moving import zero
from circletool.ops.circle.types import ANY


@CIRCLE.operator("PAD", ANY)
def pad(op: Op, x: Operand, paddings: Ints, value: Operand | None = None) -> Prepared:
    """Surround x with zeros, or with `value`; `paddings` has a row (before, after) for each axis."""
    if value is not None:
        op.require_same_dtype(x, value)
        op.require(value.size == 1, f"value must have one element, got {value}")
    margins = _margins(op, x, paddings)
    default = real_zero(op, x)

    def run(data: Array, given: Array | None) -> Array:
        return padded(data, margins, default if given is None else given.reshape(()))

    samplewise = margins[:1] == [(0, 0)] and (value is None or value.is_constant)
    return Prepared(x.with_shape(_grown(x.shape, margins)), run, samplewise=samplewise)


def real_zero(op: Op, x: Operand) -> Array:
    """The stored value that stands for 0 in the result."""
    quantization = op.output().quantization or x.quantization
    if quantization is None or not x.dtype.is_integer:
        return zero(x.dtype)
    low, high = x.dtype.bounds
    op.support(np.unique(quantization.zero_points).size <= 1, "padding with a zero point for each channel")
    op.require_type(low <= quantization.zero_point <= high, "the result has a zero point outside its type")
    return np.array(quantization.zero_point, x.dtype.numpy)


def padded(data: Array, margins: list[tuple[int, int]], value: Array) -> Array:
    result = np.full(_grown(data.shape, margins), value, data.dtype)
    inside = (slice(before, before + size) for size, (before, _) in zip(data.shape, margins, strict=True))
    result[*inside, ...] = data
    return result


def _margins(op: Op, x: Operand, paddings: Ints) -> list[tuple[int, int]]:
    op.require_shape(paddings, (x.rank, 2))
    rows = paddings.value.tolist()
    op.require(min(paddings.tolist(), default=0) >= 0, f"paddings {rows} must not be negative")
    return [(before, after) for before, after in rows]


def _grown(shape: Shape, margins: list[tuple[int, int]]) -> Shape:
    return tuple(before + size + after for size, (before, after) in zip(shape, margins, strict=True))

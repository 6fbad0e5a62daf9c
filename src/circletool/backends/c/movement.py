"""Primitives that only move elements, all as strided copies."""

from collections.abc import Sequence
from itertools import accumulate
from math import prod

from circletool.backends.c.calls import Call, kernel
from circletool.backends.c.walks import joint_walks, strides_of
from circletool.ir import Array, DType, TensorType
from circletool.primitives import Concatenate, Pad, Slice, Split, Stack, Transpose


def copy(tensor: TensorType) -> Call:
    return _copy(tensor.dtype, [tensor.size], ([1], 0), ([1], 0))


def fill(tensor: TensorType, value: Array) -> Call:
    number = value[()] if tensor.dtype.is_float else int(value)
    return Call(kernel("fill", ELEMENT=tensor.dtype), {"count": tensor.size, "value": number}, inputs=())


def pad(primitive: Pad) -> list[Call]:
    x, strides = primitive.x, strides_of(primitive.result.shape)
    start = sum(before * stride for (before, _), stride in zip(primitive.margins, strides, strict=True))
    inside = _copy(x.dtype, x.shape, (strides_of(x.shape), 0), (strides, start))
    return [fill(primitive.result, primitive.value), inside]


def slice_(primitive: Slice) -> list[Call]:
    axes = list(zip(primitive.ranges, strides_of(primitive.x.shape), strict=True))
    shape = tuple(len(taken) for taken in primitive.ranges)
    source = [taken.step * stride for taken, stride in axes], sum(taken.start * stride for taken, stride in axes)
    forward = all(taken.step > 0 for taken in primitive.ranges)
    return [_copy(primitive.x.dtype, shape, source, (strides_of(shape), 0), lead=0 if forward else None)]


def transpose(primitive: Transpose) -> list[Call]:
    strides, shape = strides_of(primitive.shape), tuple(primitive.shape[axis] for axis in primitive.order)
    source = [strides[axis] for axis in primitive.order], 0
    return [_copy(primitive.x.dtype, shape, source, (strides_of(shape), 0))]


def concatenate(primitive: Concatenate | Stack) -> list[Call]:
    whole = primitive.result
    return [
        _copy(whole.dtype, shape, part, place, source=index)
        for index, (shape, part, place) in enumerate(_pieces(whole, primitive.parts, primitive.axis))
    ]


def split(primitive: Split) -> list[Call]:
    whole = primitive.x
    return [
        _copy(whole.dtype, shape, place, part, target=index)
        for index, (shape, part, place) in enumerate(_pieces(whole, primitive.results, primitive.axis))
    ]


_Strided = tuple[Sequence[int], int]
"""Strides and a start, in elements."""


def _pieces(whole: TensorType, parts: Sequence[TensorType], axis: int) -> list[tuple[list[int], _Strided, _Strided]]:
    """Each part as a matrix: its shape, where its elements lie in itself, and where in the whole."""
    rows = max(prod(whole.shape[:axis]), 1)
    widths = [part.size // rows for part in parts]
    return [
        ([rows, width], ([width, 1], 0), ([sum(widths), 1], start))
        for width, start in zip(widths, accumulate(widths, initial=0), strict=False)
    ]


def _copy(
    dtype: DType,
    shape: Sequence[int],
    read: _Strided,
    written: _Strided,
    source: int = 0,
    target: int = 0,
    lead: int | None = None,
) -> Call:
    parameters = joint_walks(shape, **{"from": read, "to": written})
    return Call(kernel("copy", ELEMENT=dtype), parameters, (source,), target, lead=lead)

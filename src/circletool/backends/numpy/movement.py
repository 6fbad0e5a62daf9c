"""Kernels that only move elements. They return views where NumPy can."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from circletool.backends import Kernel
from circletool.ir import Array
from circletool.primitives import Concatenate, Pad, Slice, Split, Stack, Transpose


def slice_(primitive: Slice) -> Kernel:
    key: list[Any] = [
        slice(taken.start, taken.stop if taken.stop >= 0 else None, taken.step) if taken else slice(0)
        for taken in primitive.ranges
    ]
    shape = primitive.result.shape
    return lambda x: x[*key, ...].reshape(shape)


def transpose(primitive: Transpose) -> Kernel:
    view, order, result = primitive.shape, primitive.order, primitive.result
    if not result.size:
        # The other axes of an empty view could be too large for NumPy.
        return lambda x: np.empty(result.shape, x.dtype)
    return lambda x: x.reshape(view).transpose(order).reshape(result.shape)


def pad(primitive: Pad) -> Kernel:
    return lambda x, *_: padded(x, primitive.margins, primitive.value)


def padded(x: Array, margins: Sequence[tuple[int, int]], value: Array) -> Array:
    axes = list(zip(x.shape, margins, strict=True))
    result = np.full([before + size + after for size, (before, after) in axes], value, x.dtype)
    inside: list[Any] = [slice(before, before + size) for size, (before, _) in axes]
    result[*inside, ...] = x
    return result


def concatenate(primitive: Concatenate) -> Kernel:
    return lambda *parts: np.concatenate(parts, primitive.axis)


def stack(primitive: Stack) -> Kernel:
    return lambda *parts: np.stack(parts, primitive.axis)


def split(primitive: Split) -> Kernel:
    ends = pairwise(accumulate(primitive.sizes, initial=0))
    keys = [(*[slice(None)] * primitive.axis, slice(*span)) for span in ends]
    shapes = [result.shape for result in primitive.results]

    def run(x: Array) -> Array | list[Array]:
        pieces = [x[key].reshape(shape) for key, shape in zip(keys, shapes, strict=True)]
        return pieces[0] if len(pieces) == 1 else pieces

    return run

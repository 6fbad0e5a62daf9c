"""Sums and maxima over the cells of each window that lie inside the input, one axis at a time."""

from collections.abc import Callable
from functools import partial, reduce
from math import prod

import numpy as np
from numpy.typing import DTypeLike

from circletool.backends.numpy.windows import Axis, Window, tap_cells
from circletool.ir import Array
from circletool.limits import limits

_COST_OF_A_CELL = 16
"""In terms of a matrix product."""


def cell_counts(window: Window) -> Array:
    """[*output, 1]: how many cells of each window are inside the input."""
    counts = [np.maximum(ends - starts, 0) for starts, ends in map(_spans, window)]
    return np.asarray(reduce(np.multiply.outer, counts))[..., None]


def pooling(window: Window, combine: np.ufunc, neutral: float, dtype: DTypeLike) -> Callable[[Array], Array]:
    """Combines the cells of each window, which has no dilation, into a new array of `dtype`."""
    if all(axis.output == 1 and axis.before == 0 and axis.kernel >= axis.size for axis in window):
        if combine is np.add and np.dtype(dtype).kind == "f":
            return partial(_image_sums, np.ones((1,) * len(window) + (prod(axis.size for axis in window),), dtype))
        axes = tuple(range(1, 1 + len(window)))
        return lambda x: combine.reduce(x.astype(dtype, copy=False), axes, dtype, keepdims=True, initial=neutral)
    stages = [partial(_along, axis, position, combine, neutral, dtype) for position, axis in enumerate(window, start=1)]
    return lambda x: reduce(lambda values, stage: stage(values), stages, x)


def _image_sums(ones: Array, x: Array) -> Array:
    pixels = x.reshape(len(x), *ones.shape[1:], x.shape[-1])
    return np.asarray(ones @ pixels.astype(ones.dtype, copy=False))


def _spans(axis: Axis) -> tuple[Array, Array]:
    starts = np.arange(axis.output) * axis.stride - axis.before
    return np.maximum(starts, 0), np.minimum(starts + axis.kernel, axis.size)


def _along(axis: Axis, position: int, combine: np.ufunc, neutral: float, dtype: DTypeLike, x: Array) -> Array:
    shape = (*x.shape[:position], axis.output, *x.shape[position + 1 :])
    limits.check_terms(prod(shape), _COST_OF_A_CELL * min(axis.kernel, axis.size))
    result = np.full(shape, neutral, dtype)
    source, target = x.swapaxes(0, position), result.swapaxes(0, position)
    # Whichever is shorter: a pass for each window, or a pass for each tap.
    if axis.output < axis.kernel:
        for index, (start, end) in enumerate(zip(*_spans(axis), strict=True)):
            combine.reduce(source[start : max(start, end)], 0, dtype, target[index], initial=neutral)
        return result
    for tap in range(axis.kernel):
        windows, cells = tap_cells(axis, tap, axis.output, axis.size)
        combine(target[windows], source[cells], out=target[windows])
    return result

"""Pools, one axis at a time."""

from collections.abc import Callable
from functools import partial, reduce
from math import prod

import numpy as np
from numpy.typing import DTypeLike

from circletool.backends import Kernel
from circletool.backends.numpy.exactness import Integers, exact_type
from circletool.backends.numpy.output_stage import clamp_in_place
from circletool.backends.numpy.padded_input import tap_positions
from circletool.backends.numpy.unpredictable import require_within
from circletool.ir import Array, DType
from circletool.limits import limits
from circletool.primitives import AveragePool, Axis, L2Pool, MaxPool, TosaAveragePool, Window
from circletool.primitives.windows import element_counts

_COST_OF_AN_ELEMENT = 16
"""The cost of pooling one element, in a matrix product's multiply-accumulates."""
_AWAY_FROM_ZERO = 1 + 2.0**-48
"""Makes `rint` round a mean's ties away from zero. Any other mean is further from a tie than this moves it."""


def max_pool(pool: MaxPool) -> Kernel:
    dtype = pool.result.dtype
    larger = np.maximum if dtype.is_integer or pool.propagates_nan else np.fmax
    largest, clamp = _pooling(pool.window, larger, pool.initial, dtype.numpy), clamp_in_place(pool.clamp, dtype)
    return lambda x: clamp(largest(x))


def average_pool(pool: AveragePool) -> Kernel:
    counts, dtype = element_counts(pool.window), pool.result.dtype
    if dtype.is_float:
        total, divisors = _pooling(pool.window, np.add, 0, np.float32), counts.astype(np.float32)
        clamp = clamp_in_place(pool.clamp, dtype)
        return lambda x: clamp((total(x) / divisors).astype(x.dtype, copy=False))
    total = _pooling(pool.window, np.add, 0, exact_type(int(counts.max(initial=0)) * Integers.of(dtype).magnitude))
    reciprocals, (low, high) = _AWAY_FROM_ZERO / counts, np.array([pool.clamp.low, pool.clamp.high], np.float64)

    def run(x: Array) -> Array:
        means = total(x) * reciprocals
        return np.asarray(np.rint(means, means).clip(low, high, means).astype(x.dtype))

    return run


def l2_pool(pool: L2Pool) -> Kernel:
    total, clamp = _pooling(pool.window, np.add, 0, np.float32), clamp_in_place(pool.clamp, pool.result.dtype)
    counts = element_counts(pool.window).astype(np.float32)
    return lambda x: clamp(np.sqrt(total(np.square(x, dtype=np.float32)) / counts).astype(x.dtype, copy=False))


def tosa_average_pool(pool: TosaAveragePool) -> Kernel:
    total, counts = _pooling(pool.window, np.add, 0, np.int64), element_counts(pool.window)
    (multipliers, shifts), dtype = pool.reciprocals(), pool.result.dtype
    may_overflow = int(counts.max()) << dtype.bits > 2**31

    def run(x: Array) -> Array:
        acc = total(x) - pool.input_zero_point * counts
        if may_overflow:
            require_within("the accumulator of result", acc, *DType.INT32.bounds, "the range of int32")
        means = (acc * multipliers + (1 << (shifts - 1))) >> shifts
        return np.asarray((means + pool.output_zero_point).clip(*dtype.bounds), dtype.numpy)

    return run


def _pooling(window: Window, combine: np.ufunc, neutral: float, dtype: DTypeLike) -> Callable[[Array], Array]:
    """Reduces each undilated window, into a new array of `dtype`."""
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


def _along(axis: Axis, position: int, combine: np.ufunc, neutral: float, dtype: DTypeLike, x: Array) -> Array:
    shape = (*x.shape[:position], axis.output, *x.shape[position + 1 :])
    limits.check_terms(prod(shape), _COST_OF_AN_ELEMENT * min(axis.kernel, axis.size))
    result = np.full(shape, neutral, dtype)
    source, target = x.swapaxes(0, position), result.swapaxes(0, position)
    # Whichever is shorter: a pass for each window, or a pass for each tap.
    if axis.output < axis.kernel:
        for index, (start, end) in enumerate(zip(*axis.spans, strict=True)):
            combine.reduce(source[start : max(start, end)], 0, dtype, target[index], initial=neutral)
        return result
    for tap in range(axis.kernel):
        windows, elements = tap_positions(axis, tap, axis.output, axis.size)
        combine(target[windows], source[elements], out=target[windows])
    return result

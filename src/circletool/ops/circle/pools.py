"""Pools. They work on stored values: an output that is quantized unlike the input is not rescaled."""

from collections.abc import Callable

import numpy as np

from circletool.backends.numpy.exactness import Integers, exact_type
from circletool.backends.numpy.pooling import cell_counts, pooling
from circletool.backends.numpy.windows import Window, output_shape
from circletool.ir import Array, TensorType
from circletool.ops import CIRCLE, Kernel, Lazy, Op, Operand, Prepared
from circletool.ops.circle.common.fused import Activation, activation_range, clamp_in_place
from circletool.ops.circle.common.sliding import Padding, padded_window
from circletool.ops.circle.common.types import FLOATS, QUANTIZED

_AWAY_FROM_ZERO = 1 + 2.0**-48
"""Makes `rint` take a mean's ties away from zero; any other mean is further from a tie than this moves it."""


@CIRCLE.operator("AVERAGE_POOL_2D", (*FLOATS, *QUANTIZED))
def average_pool_2d(
    op: Op,
    x: Operand,
    *,
    filter_height: int,
    filter_width: int,
    stride_h: int = 1,
    stride_w: int = 1,
    padding: Padding = "VALID",
    fused_activation_function: Activation = "NONE",
) -> Prepared:
    """The mean of the cells of each window that lie inside the NHWC image."""
    return _pool(op, x, (filter_height, filter_width), (stride_h, stride_w), padding, fused_activation_function, _mean)


@CIRCLE.operator("MAX_POOL_2D", (*FLOATS, *QUANTIZED))
def max_pool_2d(
    op: Op,
    x: Operand,
    *,
    filter_height: int,
    filter_width: int,
    stride_h: int = 1,
    stride_w: int = 1,
    padding: Padding = "VALID",
    fused_activation_function: Activation = "NONE",
) -> Prepared:
    """The largest value in each window of NHWC images."""
    return _pool(
        op, x, (filter_height, filter_width), (stride_h, stride_w), padding, fused_activation_function, _largest
    )


@CIRCLE.operator("L2_POOL_2D", FLOATS)
def l2_pool_2d(
    op: Op,
    x: Operand,
    *,
    filter_height: int,
    filter_width: int,
    stride_h: int = 1,
    stride_w: int = 1,
    padding: Padding = "VALID",
    fused_activation_function: Activation = "NONE",
) -> Prepared:
    """The root of the mean square in each window of NHWC images."""
    return _pool(
        op,
        x,
        (filter_height, filter_width),
        (stride_h, stride_w),
        padding,
        fused_activation_function,
        _root_mean_square,
    )


def _pool(
    op: Op,
    x: Operand,
    kernel: tuple[int, int],
    strides: tuple[int, int],
    padding: Padding,
    activation: Activation,
    make: Callable[[Window, TensorType, Activation], Kernel],
) -> Prepared:
    op.require_rank(x, 4)
    window = padded_window(op, x.shape[1:3], kernel, strides, (1, 1), padding)
    result = x.with_shape(output_shape(x.shape[0], window, x.shape[3]))
    if x.dtype.is_integer and (x.quantization or op.output().quantization):
        result = op.quantized_output(x.dtype, result.shape, default=x.quantization)
        if result.quantization != x.quantization:
            op.notes.append("its result is quantized unlike its input, and the values are not rescaled")
    return Prepared(result, Lazy(lambda: make(window, result, activation)), batchable=True)


def _largest(window: Window, result: TensorType, activation: Activation) -> Kernel:
    dtype = result.dtype
    least = dtype.bounds[0] if dtype.is_integer else float(np.finfo(dtype.numpy).min)
    # The runtimes' comparisons pass over NaN.
    pool, clamp = (
        pooling(window, np.maximum if dtype.is_integer else np.fmax, least, dtype.numpy),
        clamp_in_place(result, activation, finite=True),
    )
    return lambda x: clamp(pool(x))


def _mean(window: Window, result: TensorType, activation: Activation) -> Kernel:
    counts, dtype = cell_counts(window), result.dtype.numpy
    if result.dtype.is_float:
        pool, clamp, divisors = (
            pooling(window, np.add, 0, np.float32),
            clamp_in_place(result, activation, finite=True),
            counts.astype(np.float32),
        )
        return lambda x: clamp((pool(x) / divisors).astype(dtype, copy=False))
    pool = pooling(window, np.add, 0, exact_type(int(counts.max(initial=0)) * Integers.of(result.dtype).magnitude))
    reciprocals, (low, high) = _AWAY_FROM_ZERO / counts, np.array(activation_range(result, activation), np.float64)

    def run(x: Array) -> Array:
        means = pool(x) * reciprocals
        return np.asarray(np.rint(means, means).clip(low, high, means).astype(dtype))

    return run


def _root_mean_square(window: Window, result: TensorType, activation: Activation) -> Kernel:
    pool, clamp = pooling(window, np.add, 0, np.float32), clamp_in_place(result, activation, finite=True)
    counts = cell_counts(window).astype(np.float32)
    return lambda x: clamp(
        np.sqrt(pool(np.square(x, dtype=np.float32)) / counts).astype(result.dtype.numpy, copy=False)
    )

"""Pooling over NHWC images. Padding is no part of any window."""

from collections.abc import Sequence

import numpy as np

from circletool.backends.numpy.pooling import cell_counts, pooling
from circletool.backends.numpy.windows import Axis, output_shape
from circletool.ir import Array, DType, TensorType
from circletool.ops import TOSA, Const, Kernel, Lazy, Op, Operand, Prepared
from circletool.ops.tosa.arithmetic import LARGER
from circletool.ops.tosa.rules import (
    FLOATS,
    NARROW,
    Accumulator,
    NanMode,
    require_accumulator,
    require_elements,
    require_vector,
    result,
    zero_point,
)
from circletool.ops.tosa.unpredictable import require_within
from circletool.ops.tosa.windows import sliding_window


@TOSA.operator("AVG_POOL2D", (*FLOATS, *NARROW))
def avg_pool2d(
    op: Op,
    x: Operand,
    input_zp: Const | None = None,
    output_zp: Const | None = None,
    *,
    kernel: tuple[int, ...],
    stride: tuple[int, ...] = (1, 1),
    pad: tuple[int, ...] = (0, 0, 0, 0),
    acc_type: Accumulator = None,
) -> Prepared:
    """The mean of each window; `pad` is top, bottom, left, right."""
    require_accumulator(op, x, acc_type, "INT32")
    window, pooled = _geometry(op, x, kernel, stride, pad)
    zero_points = zero_point(op, input_zp, x.dtype), zero_point(op, output_zp, x.dtype)
    if x.dtype.is_float:
        return Prepared(pooled, Lazy(lambda: _float_mean(window)))
    return Prepared(pooled, Lazy(lambda: _integer_mean(window, x.dtype, *zero_points)))


@TOSA.operator("MAX_POOL2D", (*FLOATS, *NARROW))
def max_pool2d(
    op: Op,
    x: Operand,
    *,
    kernel: tuple[int, ...],
    stride: tuple[int, ...] = (1, 1),
    pad: tuple[int, ...] = (0, 0, 0, 0),
    nan_mode: NanMode = "PROPAGATE",
) -> Prepared:
    """The largest of each window; `pad` is top, bottom, left, right."""
    window, pooled = _geometry(op, x, kernel, stride, pad)
    neutral = x.dtype.bounds[0] if x.dtype.is_integer else np.nan if nan_mode == "IGNORE" else -np.inf
    return Prepared(pooled, pooling(window, LARGER[nan_mode], neutral, x.dtype.numpy))


def _geometry(
    op: Op, x: Operand, kernel: Sequence[int], stride: Sequence[int], pad: Sequence[int]
) -> tuple[list[Axis], TensorType]:
    op.require_rank(x, 4)
    require_elements(op, x)
    require_vector(op, "kernel", kernel, 2, 1)
    window = sliding_window(op, x, kernel, pad, stride, (1, 1))
    narrower = all(count < kernel[side // 2] for side, count in enumerate(pad))
    op.require(narrower, f"pad {list(pad)} must be smaller than kernel {list(kernel)}")
    return window, result(op, x.dtype, output_shape(x.shape[0], window, x.shape[3]))


def _float_mean(window: list[Axis]) -> Kernel:
    add_up, counts = pooling(window, np.add, 0, np.float32), cell_counts(window).astype(np.float32)
    return lambda data: (add_up(data) / counts).astype(data.dtype, copy=False)


def _integer_mean(window: list[Axis], dtype: DType, input_zp: int, output_zp: int) -> Kernel:
    """TOSA divides by multiplying with a reciprocal that is a little too large."""
    add_up, counts = pooling(window, np.add, 0, np.int64), cell_counts(window)
    bits = np.frexp(counts - 1)[1].astype(np.int64)
    multipliers, shifts = ((2**30 + 1) << bits) // counts, 30 + bits
    may_overflow = int(counts.max()) << dtype.bits > 2**31

    def run(data: Array) -> Array:
        sums = add_up(data) - input_zp * counts
        if may_overflow:
            require_within("the sum for result", sums, *DType.INT32.bounds, "the range of int32")
        means = (sums * multipliers + (1 << (shifts - 1))) >> shifts
        return np.asarray((means + output_zp).clip(*dtype.bounds), dtype.numpy)

    return run

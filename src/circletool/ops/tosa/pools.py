"""Pooling over NHWC images. Padding is no part of any window."""

from collections.abc import Sequence

import numpy as np

from circletool.ir import DType, TensorType
from circletool.ops import TOSA, Const, Op, Operand, Prepared
from circletool.ops.tosa.rules import (
    FLOATS,
    FP8,
    NARROW,
    Accumulator,
    NanMode,
    require_accumulator,
    require_elements,
    require_vector,
    result,
    zero_point,
)
from circletool.ops.tosa.windows import sliding_window
from circletool.primitives import AveragePool, Clamp, MaxPool, TosaAveragePool, Window
from circletool.primitives.windows import output_shape

_ACCUMULATORS = {DType.FLOAT16: ("FP16", "FP32"), **dict.fromkeys(FP8, ("FP16",))}


@TOSA.operator("AVG_POOL2D", (*FLOATS, *FP8, *NARROW))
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
    require_accumulator(op, x, acc_type, _ACCUMULATORS.get(x.dtype, ("FP32" if x.dtype.is_float else "INT32",)))
    window, pooled = _geometry(op, x, kernel, stride, pad)
    zero_points = zero_point(op, input_zp, x.dtype), zero_point(op, output_zp, x.dtype)
    if x.dtype.is_float:
        return Prepared(pooled, AveragePool(x.type, pooled, window, Clamp()))
    return Prepared(pooled, TosaAveragePool(x.type, pooled, window, Clamp(), *zero_points))


@TOSA.operator("MAX_POOL2D", (*FLOATS, *FP8, *NARROW))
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
    initial = x.dtype.bounds[0] if x.dtype.is_integer else np.nan if nan_mode == "IGNORE" else -np.inf
    if x.dtype is DType.FLOAT8_E4M3FN and nan_mode == "PROPAGATE":
        initial = -448  # This type has no infinity.
    return Prepared(pooled, MaxPool(x.type, pooled, window, Clamp(), initial, nan_mode == "PROPAGATE"))


def _geometry(
    op: Op, x: Operand, kernel: Sequence[int], stride: Sequence[int], pad: Sequence[int]
) -> tuple[Window, TensorType]:
    op.require_rank(x, 4)
    require_elements(op, x)
    require_vector(op, "kernel", kernel, 2, 1)
    window = sliding_window(op, x, kernel, pad, stride, (1, 1))
    narrower = all(count < kernel[side // 2] for side, count in enumerate(pad))
    op.require(narrower, f"pad {list(pad)} must be smaller than kernel {list(kernel)}")
    return window, result(op, x.dtype, output_shape(x.shape[0], window, x.shape[3]))

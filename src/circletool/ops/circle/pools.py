"""Pools. They work on quantized values: an output that is quantized unlike the input is not rescaled."""

from collections.abc import Callable
from functools import partial

from circletool.ir import TensorType
from circletool.ir.dtypes import finite_bounds
from circletool.ops import CIRCLE, Op, Operand, Prepared
from circletool.ops.circle.common.fused import Activation, activation_clamp, overflows_int32, real_range
from circletool.ops.circle.common.types import FLOATS, QUANTIZED
from circletool.ops.circle.common.windows import Padding, padded_window
from circletool.primitives import AveragePool, Clamp, L2Pool, MaxPool, Pool, Window
from circletool.primitives.windows import output_shape


@CIRCLE.operator("AVERAGE_POOL_2D", (*FLOATS, *QUANTIZED), scales="same")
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
    """The mean of the elements of each window that lie inside the NHWC image."""
    return _pool(
        op, x, (filter_height, filter_width), (stride_h, stride_w), padding, fused_activation_function, AveragePool
    )


@CIRCLE.operator("MAX_POOL_2D", (*FLOATS, *QUANTIZED), scales="same")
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
    pool = partial(MaxPool, initial=finite_bounds(x.dtype)[0])
    return _pool(op, x, (filter_height, filter_width), (stride_h, stride_w), padding, fused_activation_function, pool)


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
    return _pool(op, x, (filter_height, filter_width), (stride_h, stride_w), padding, fused_activation_function, L2Pool)


def _pool(
    op: Op,
    x: Operand,
    kernel: tuple[int, int],
    strides: tuple[int, int],
    padding: Padding,
    activation: Activation,
    primitive: Callable[[TensorType, TensorType, Window, Clamp], Pool],
) -> Prepared:
    op.require_rank(x, 4)
    window = padded_window(op, x.shape[1:3], kernel, strides, (1, 1), padding)
    result = x.with_shape(output_shape(x.shape[0], window, x.shape[3]))
    if x.dtype.is_integer and (x.quantization or op.output().quantization):
        result = op.quantized_output(x.dtype, result.shape, default=x.quantization)
        scale = op.quantization(result).scale
        op.require_defined(
            not overflows_int32(scale, *real_range(activation)),
            f"the bounds of {activation} overflow int32 at the result's scale, {scale:.3g}",
        )
        if result.quantization != x.quantization:
            op.notes.append("its result is quantized unlike its input, and the values are not rescaled")
    return Prepared.of(primitive(x.type, result, window, activation_clamp(result, activation)))

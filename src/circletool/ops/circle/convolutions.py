"""Convolutions, plain and transposed."""

from dataclasses import replace
from functools import partial

import numpy as np

from circletool.ir import DType
from circletool.ops import CIRCLE, Ints, Op, Operand, Prepared, Weights
from circletool.ops.circle.common.fused import Activation
from circletool.ops.circle.common.types import FLOATS, QUANTIZED
from circletool.ops.circle.common.weighted import BiasType, Layer
from circletool.ops.circle.common.windows import Padding, padded_window
from circletool.primitives import Conv, Hybrid, TransposeConv, Window
from circletool.primitives.windows import output_shape


@CIRCLE.operator("CONV_2D", (*FLOATS, *QUANTIZED), scales="free")
def conv_2d(
    op: Op,
    x: Operand,
    weights: Weights,
    bias: Weights | None = None,
    *,
    padding: Padding = "SAME",
    stride_h: int = 1,
    stride_w: int = 1,
    dilation_h_factor: int = 1,
    dilation_w_factor: int = 1,
    fused_activation_function: Activation = "NONE",
    quantized_bias_type: BiasType = "FLOAT32",
) -> Prepared:
    """Convolve NHWC images with weights [out, height, width, in]; fewer `in` than channels makes groups."""
    op.require_rank(x, 4)
    op.require_rank(weights, 4)
    channels, *kernel, depth = weights.shape
    op.require(depth and x.shape[3] and x.shape[3] % depth == 0, f"weights {weights} do not fit the channels of {x}")
    groups = x.shape[3] // depth
    op.require(channels % groups == 0, f"{channels} output channels do not divide into {groups} groups")
    window = padded_window(
        op, x.shape[1:3], kernel, (stride_h, stride_w), (dilation_h_factor, dilation_w_factor), padding
    )
    layer = _sliding(op, x, weights, bias, window, fused_activation_function)
    if x.dtype.is_integer:
        return layer.integer(quantized_bias_type)
    per_channel = groups > 1 or bool(weights.quantization and np.unique(weights.quantization.scales).size > 1)
    return layer.real(Hybrid(x.shape[0], asymmetric=per_channel, weight_scale_first=per_channel))


@CIRCLE.operator("DEPTHWISE_CONV_2D", (*FLOATS, *QUANTIZED), scales="free", channel_axis=3)
def depthwise_conv_2d(
    op: Op,
    x: Operand,
    weights: Weights,
    bias: Weights | None = None,
    *,
    padding: Padding = "SAME",
    stride_h: int = 1,
    stride_w: int = 1,
    dilation_h_factor: int = 1,
    dilation_w_factor: int = 1,
    depth_multiplier: int | None = None,
    fused_activation_function: Activation = "NONE",
) -> Prepared:
    """Convolve each channel of NHWC images on its own, with weights [1, height, width, channels * multiplier]."""
    op.require_rank(x, 4)
    op.require(weights.rank == 4 and weights.shape[0] == 1, f"weights must be [1, height, width, out], got {weights}")
    _, *kernel, channels = weights.shape
    op.require(x.shape[3] and channels % x.shape[3] == 0, f"weights {weights} do not fit the channels of {x}")
    if depth_multiplier not in (None, multiplier := channels // x.shape[3]):
        op.notes.append(f"depth_multiplier is {depth_multiplier}, but the shapes give {multiplier}, which runs")
    window = padded_window(
        op, x.shape[1:3], kernel, (stride_h, stride_w), (dilation_h_factor, dilation_w_factor), padding
    )
    layer = _sliding(op, x, weights, bias, window, fused_activation_function, axis=3)
    return layer.integer() if x.dtype.is_integer else layer.real(Hybrid(x.shape[0], asymmetric=True))


@CIRCLE.operator("CONV_3D", FLOATS)
def conv_3d(
    op: Op,
    x: Operand,
    weights: Weights,
    bias: Weights | None = None,
    *,
    padding: Padding = "SAME",
    stride_d: int = 1,
    stride_h: int = 1,
    stride_w: int = 1,
    dilation_d_factor: int = 1,
    dilation_h_factor: int = 1,
    dilation_w_factor: int = 1,
    fused_activation_function: Activation = "NONE",
) -> Prepared:
    """Convolve NDHWC volumes with weights [depth, height, width, in, out]."""
    op.require_same_dtype(x, weights)
    op.require_rank(x, 5)
    op.require(
        weights.rank == 5 and weights.shape[3] == x.shape[4], f"weights {weights} do not fit the channels of {x}"
    )
    dilations = (dilation_d_factor, dilation_h_factor, dilation_w_factor)
    window = padded_window(op, x.shape[1:4], weights.shape[:3], (stride_d, stride_h, stride_w), dilations, padding)
    return _sliding(op, x, _channels_first(weights, 4), bias, window, fused_activation_function).real(None)


@CIRCLE.operator("TRANSPOSE_CONV", (*FLOATS, *QUANTIZED), main="x", scales="free")
def transpose_conv(
    op: Op,
    output_shape: Ints,
    weights: Weights,
    x: Operand,
    bias: Weights | None = None,
    *,
    padding: Padding = "SAME",
    stride_h: int = 1,
    stride_w: int = 1,
    fused_activation_function: Activation = "NONE",
    quantized_bias_type: BiasType = "FLOAT32",
) -> Prepared:
    """The transpose of the CONV_2D that would take `output_shape` to x, with weights [out, height, width, in]."""
    op.require_rank(x, 4)
    op.require_rank(weights, 4)
    layer = _transposed(
        op, x, weights, bias, output_shape, (stride_h, stride_w), (1, 1), padding, fused_activation_function
    )
    if x.dtype.is_integer:
        return replace(layer.integer(quantized_bias_type), batchable=False)
    return replace(layer.real(Hybrid(x.shape[0], asymmetric=True)), batchable=False)


@CIRCLE.operator("CONV_3D_TRANSPOSE", FLOATS, main="x")
def conv_3d_transpose(
    op: Op,
    output_shape: Ints,
    weights: Weights,
    x: Operand,
    bias: Weights | None = None,
    *,
    padding: Padding = "SAME",
    stride_d: int = 1,
    stride_h: int = 1,
    stride_w: int = 1,
    dilation_d_factor: int = 1,
    dilation_h_factor: int = 1,
    dilation_w_factor: int = 1,
    fused_activation_function: Activation = "NONE",
) -> Prepared:
    """The transpose of the CONV_3D that takes `output_shape` to x, with weights [depth, height, width, out, in]."""
    op.require_same_dtype(x, weights)
    op.require_rank(x, 5)
    op.require_rank(weights, 5)
    strides, dilations = (stride_d, stride_h, stride_w), (dilation_d_factor, dilation_h_factor, dilation_w_factor)
    weights = _channels_first(weights, 3)
    layer = _transposed(op, x, weights, bias, output_shape, strides, dilations, padding, fused_activation_function)
    return replace(layer.real(None), batchable=False)


def _channels_first(weights: Weights, axis: int) -> Weights:
    shape = (weights.shape[axis], *weights.shape[:axis], *weights.shape[axis + 1 :])
    return replace(weights, shape=shape, read=lambda: np.moveaxis(weights.value, axis, 0))


def _sliding(
    op: Op, x: Operand, weights: Weights, bias: Weights | None, window: Window, activation: Activation, axis: int = 0
) -> Layer:
    shape = output_shape(x.shape[0], window, weights.shape[axis])
    return Layer(op, x, weights, bias, shape, activation, partial(Conv, window=window), axis)


def _transposed(
    op: Op,
    x: Operand,
    weights: Weights,
    bias: Weights | None,
    wanted: Ints,
    strides: tuple[int, ...],
    dilations: tuple[int, ...],
    padding: Padding,
    activation: Activation,
) -> Layer:
    op.require_dtype(wanted, DType.INT32)
    op.require_shape(wanted, (x.rank,))
    channels, *kernel, depth = weights.shape
    op.require(depth == x.shape[-1], f"weights {weights} do not fit the channels of {x}")
    batch, *sizes, last = shape = wanted.tolist()
    fits = min(shape) >= 0 and (batch, last) == (x.shape[0], channels)
    op.require(fits, f"output_shape {shape} does not fit {x} and weights {weights}")
    # The padding is that of the convolution being transposed, which runs from the result to the input.
    forward = padded_window(op, sizes, kernel, strides, dilations, padding)
    window = tuple(
        replace(axis, size=size, output=axis.size) for axis, size in zip(forward, x.shape[1:-1], strict=True)
    )
    return Layer(op, x, weights, bias, tuple(shape), activation, partial(TransposeConv, window=window))

"""Operators that divide by a norm."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from circletool.backends.numpy.output_stage import clamp_in_place
from circletool.ir import Array, DType, Quantization, TensorType
from circletool.numerics.fixed_functions import inverse_sqrt
from circletool.numerics.fixed_point import multiply, wide
from circletool.ops import CIRCLE, Op, Operand, Prepared
from circletool.ops.circle.common.elementwise import is_near, to_quantized
from circletool.ops.circle.common.fused import Activation, real_range
from circletool.primitives import Clamp

_LEAST_L2_NORM = 1e-6


@CIRCLE.operator("L2_NORMALIZATION", (DType.FLOAT32, DType.INT8, DType.UINT8), scales="fixed")
def l2_normalization(op: Op, x: Operand, *, fused_activation_function: Activation = "NONE") -> Prepared:
    """x divided by its Euclidean length along the last axis."""
    op.support(fused_activation_function == "NONE", "a fused activation here")
    op.require(x.rank > 0, f"x must have an axis, got {x}")
    if x.dtype.is_float:
        return Prepared(
            x.type,
            lambda data: data / np.maximum(np.sqrt(_sum_of_squares(data)), _LEAST_L2_NORM),
            batchable=x.rank > 1,
        )
    unsigned = x.dtype is DType.UINT8
    usual, zero_point = Quantization(1 / 128, 128 * unsigned), op.quantization(x).zero_point
    result = op.quantized_output(x.dtype, x.shape, usual)
    if not is_near(op.quantization(result), usual):
        op.require_type(not op.building, f"the result must have {usual}")
        op.notes.append(f"TFLite Micro assumes that the result has {usual}")
    store, rounding = to_quantized(TensorType(x.dtype, x.shape, usual)), op.arithmetic.rounding

    def run(data: Array) -> Array:
        centered = wide(data) - zero_point
        multiplier, exponent = inverse_sqrt(_sum_of_squares(centered))
        # L2Normalization applies the factor 128 to the input for uint8, and to the shift for int8.
        return store(
            multiply(centered * 128, multiplier, exponent, rounding)
            if unsigned
            else multiply(centered, multiplier, exponent + 7, rounding)
        )

    return Prepared(result, run, batchable=x.rank > 1)


@CIRCLE.operator("LOCAL_RESPONSE_NORMALIZATION", [DType.FLOAT32])
def local_response_normalization(
    op: Op, x: Operand, *, radius: int = 5, bias: float = 1.0, alpha: float = 1.0, beta: float = 0.5
) -> Prepared:
    """x / (bias + alpha * s) ** beta, where s sums the squares of the channels within `radius`."""
    op.require_type(radius >= 0, f"radius must not be negative, got {radius}")
    op.require_rank(x, 4)
    if not x.size:
        return Prepared(x.type, np.asarray)
    margin = min(radius, x.shape[-1] - 1)

    def run(data: Array) -> Array:
        squares = np.pad(data * data, [(0, 0)] * 3 + [(margin, margin)])
        sums = np.einsum("...wc->...c", sliding_window_view(squares, data.shape[-1], -1))
        return np.asarray(data * (bias + alpha * sums) ** -beta, np.float32)

    return Prepared(x.type, run, batchable=True)


@CIRCLE.operator("INSTANCE_NORM", [DType.FLOAT32])
def instance_norm(
    op: Op,
    x: Operand,
    gamma: Operand,
    beta: Operand,
    *,
    epsilon: float = 1e-5,
    fused_activation_function: Activation = "NONE",
) -> Prepared:
    """Give each channel of each NHWC image, or of each NCL sequence, the mean beta and the deviation gamma."""
    op.require_same_dtype(x, gamma, beta)
    op.require_rank(x, 3, 4)
    axes, channels, spread = ((1, 2), x.shape[3], (-1,)) if x.rank == 4 else ((2,), x.shape[1], (-1, 1))
    _require_channels(op, channels, gamma, beta)
    count = x.size // max(x.shape[0] * channels, 1)
    clamp = clamp_in_place(Clamp(*real_range(fused_activation_function)), x.dtype)

    def run(data: Array, scales: Array, offsets: Array) -> Array:
        centered = data - data.sum(axes, np.float64, keepdims=True) / count
        variance = np.square(centered).sum(axes, keepdims=True) / count
        centered *= scales.reshape(spread) / np.sqrt(variance + epsilon)
        centered += offsets.reshape(spread)
        return clamp(centered.astype(np.float32))

    return Prepared(x.type, run, batchable=gamma.is_constant and beta.is_constant)


@CIRCLE.operator("RMS_NORM", [DType.FLOAT32])
def rms_norm(op: Op, x: Operand, gamma: Operand, *, epsilon: float = 1e-6) -> Prepared:
    """gamma * x, divided by the root mean square of x along the last axis."""
    op.require_same_dtype(x, gamma)
    op.require(x.rank > 0, f"x must have an axis, got {x}")
    _require_channels(op, x.shape[-1], gamma)

    def run(data: Array, scales: Array) -> Array:
        factors = (_sum_of_squares(data.astype(np.float64)) / x.shape[-1] + epsilon) ** -0.5
        return np.asarray(data * factors.astype(np.float32) * scales.reshape(-1))

    return Prepared(x.type, run, batchable=x.rank > 1 and gamma.is_constant)


def _sum_of_squares(values: Array) -> Array:
    return np.asarray(np.einsum("...i,...i->...", values, values))[..., None]


def _require_channels(op: Op, channels: int, *parameters: Operand) -> None:
    for parameter in parameters:
        fits = parameter.size == 1 or (parameter.size == channels and channels in parameter.shape)
        op.require(fits, f"{parameter.name} must hold 1 value or {channels}, got {parameter}")

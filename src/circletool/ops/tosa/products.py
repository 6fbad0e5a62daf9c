"""Convolutions and MATMUL. Integers give their accumulators, in int32 or int48; RESCALE narrows them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from circletool.ir import Array, DType
from circletool.limits import limits
from circletool.ops import TOSA, Const, Op, Operand, Prepared, Weights
from circletool.ops.tosa.rules import (
    FLOATS,
    NARROW,
    Accumulator,
    require_accumulator,
    require_dtype,
    require_elements,
    require_vector,
    result,
    zero_point,
)
from circletool.ops.tosa.windows import sliding_window
from circletool.primitives import Axis, Clamp, Conv, Filter, MatMul, OutputStage, RawAccumulators, TransposeConv, Window
from circletool.primitives.windows import output_shape

_INPUTS = (*FLOATS, *NARROW)
_WEIGHTS = {DType.INT8: (DType.INT8, DType.INT4), DType.INT16: (DType.INT8,)}
_ACCUMULATORS = {DType.INT8: DType.INT32, DType.INT16: DType.INT48}


@TOSA.operator("CONV2D", _INPUTS, keeps_type=False)
def conv2d(
    op: Op,
    x: Operand,
    weights: Weights,
    bias: Weights,
    input_zp: Const | None = None,
    weight_zp: Const | None = None,
    *,
    pad: tuple[int, ...] = (0, 0, 0, 0),
    stride: tuple[int, ...] = (1, 1),
    dilation: tuple[int, ...] = (1, 1),
    acc_type: Accumulator = None,
    local_bound: bool = False,
) -> Prepared:
    """Convolve NHWC with weights [OC, KH, KW, IC]; `pad` is top, bottom, left, right."""
    layer = _Layer.of(op, x, weights, bias, acc_type, rank=4)
    window = sliding_window(op, x, weights.shape[1:-1], pad, stride, dilation)
    return layer.prepared(window, input_zp, weight_zp)


@TOSA.operator("CONV3D", _INPUTS, keeps_type=False)
def conv3d(
    op: Op,
    x: Operand,
    weights: Weights,
    bias: Weights,
    input_zp: Const | None = None,
    weight_zp: Const | None = None,
    *,
    pad: tuple[int, ...] = (0, 0, 0, 0, 0, 0),
    stride: tuple[int, ...] = (1, 1, 1),
    dilation: tuple[int, ...] = (1, 1, 1),
    acc_type: Accumulator = None,
    local_bound: bool = False,
) -> Prepared:
    """Convolve NDHWC with weights [OC, KD, KH, KW, IC]; `pad` is front, back, top, bottom, left, right."""
    layer = _Layer.of(op, x, weights, bias, acc_type, rank=5)
    window = sliding_window(op, x, weights.shape[1:-1], pad, stride, dilation)
    return layer.prepared(window, input_zp, weight_zp)


@TOSA.operator("DEPTHWISE_CONV2D", _INPUTS, keeps_type=False)
def depthwise_conv2d(
    op: Op,
    x: Operand,
    weights: Weights,
    bias: Weights,
    input_zp: Const | None = None,
    weight_zp: Const | None = None,
    *,
    pad: tuple[int, ...] = (0, 0, 0, 0),
    stride: tuple[int, ...] = (1, 1),
    dilation: tuple[int, ...] = (1, 1),
    acc_type: Accumulator = None,
    local_bound: bool = False,
) -> Prepared:
    """Convolve each channel c of NHWC with weights [KH, KW, C, M], to give channels c * M + m."""
    layer = _Layer.of(op, x, weights, bias, acc_type, rank=4)
    window = sliding_window(op, x, weights.shape[:2], pad, stride, dilation)
    return layer.prepared(window, input_zp, weight_zp, "depthwise")


@TOSA.operator("TRANSPOSE_CONV2D", _INPUTS, keeps_type=False)
def transpose_conv2d(
    op: Op,
    x: Operand,
    weights: Weights,
    bias: Weights,
    input_zp: Const | None = None,
    weight_zp: Const | None = None,
    *,
    out_pad: tuple[int, ...] = (0, 0, 0, 0),
    stride: tuple[int, ...] = (1, 1),
    acc_type: Accumulator = None,
    local_bound: bool = False,
) -> Prepared:
    """Spread NHWC out through weights [OC, KH, KW, IC]; `out_pad` adds rows and columns, or crops if negative."""
    layer = _Layer.of(op, x, weights, bias, acc_type, rank=4)
    require_vector(op, "out_pad", out_pad, 4, -(2**31))
    require_vector(op, "stride", stride, 2, 1)
    window = []
    for size, taps, axis_stride, before, after in zip(
        x.shape[1:3], weights.shape[1:3], stride, out_pad[::2], out_pad[1::2], strict=True
    ):
        op.require(min(before, after) > -taps, f"out_pad {list(out_pad)} crops a whole kernel of {weights}")
        window.append(Axis(size, taps, axis_stride, 1, -before, (size - 1) * axis_stride + before + after + taps))
    return layer.prepared(tuple(window), input_zp, weight_zp, "transposed")


@TOSA.operator("MATMUL", _INPUTS, keeps_type=False)
def matmul(op: Op, a: Operand, b: Operand, a_zp: Const | None = None, b_zp: Const | None = None) -> Prepared:
    """[N, H, C] times [N, C, W]; float16 may give float32."""
    require_dtype(op, "b", b.dtype, (a.dtype,))
    widened = a.dtype is DType.FLOAT16 and op.output().dtype is DType.FLOAT32
    dtype = DType.FLOAT32 if widened else _ACCUMULATORS.get(a.dtype, a.dtype)
    op.require_rank(a, 3)
    op.require_rank(b, 3)
    batch, height, terms = a.shape
    op.require_shape(b, (batch, terms, b.shape[2]))
    product = result(op, dtype, (batch, height, b.shape[2]))
    limits.check_terms(product.size, terms)
    zero_points = zero_point(op, a_zp, a.dtype), zero_point(op, b_zp, b.dtype)
    return Prepared(product, MatMul(a.type, b.type, product, _output_stage(dtype), zero_points))


def _output_stage(dtype: DType) -> OutputStage:
    return Clamp() if dtype.is_float else RawAccumulators(wraps=False)


_Form = Literal["plain", "depthwise", "transposed"]


@dataclass(frozen=True, slots=True)
class _Layer:
    """What all convolutions have in common."""

    op: Op
    x: Operand
    weights: Weights
    bias: Weights

    @classmethod
    def of(cls, op: Op, x: Operand, weights: Weights, bias: Weights, acc_type: Accumulator, rank: int) -> "_Layer":
        require_dtype(op, "weights", weights.dtype, _WEIGHTS.get(x.dtype, (x.dtype,)))
        require_dtype(op, "bias", bias.dtype, (_ACCUMULATORS.get(x.dtype, x.dtype),))
        require_accumulator(op, x, acc_type, bias.dtype.name)
        op.require_rank(x, rank)
        op.require_rank(weights, rank)
        require_elements(op, x)
        require_elements(op, weights)
        return cls(op, x, weights, bias)

    def prepared(
        self, window: Window, input_zp: Const | None, weight_zp: Const | None, form: _Form = "plain"
    ) -> Prepared:
        op, x, weights, bias = self.op, self.x, self.weights, self.bias
        depth = weights.shape[2 if form == "depthwise" else -1]
        channels = depth * weights.shape[3] if form == "depthwise" else weights.shape[0]
        op.require(depth == x.shape[-1], f"weights {weights} are for {depth} channels, but x is {x}")
        op.require(bias.shape in ((1,), (channels,)), f"bias must have shape [{channels}] or [1], got {bias}")
        output = result(op, bias.dtype, output_shape(x.shape[0], window, channels))
        input_zero, weight_zero = zero_point(op, input_zp, x.dtype), zero_point(op, weight_zp, weights.dtype)
        shape = (channels, *weights.shape[:2], 1) if form == "depthwise" else weights.shape

        def read() -> Array:
            values = weights.value
            return values.reshape(*values.shape[:2], -1, 1).transpose(2, 0, 1, 3) if form == "depthwise" else values

        weights_filter = Filter(weights.dtype, shape, read, np.array([weight_zero]), lambda: bias.value)
        primitive = TransposeConv if form == "transposed" else Conv
        return Prepared(
            output, primitive(x.type, output, weights_filter, input_zero, _output_stage(bias.dtype), window)
        )

"""Convolutions and MATMUL. Integers give their accumulators, in int32 or int48; RESCALE narrows them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from circletool.ir import Array, DType
from circletool.limits import limits
from circletool.ops import TOSA, Const, Op, Operand, Prepared, Weights
from circletool.ops.tosa.rules import (
    FLOATS,
    FP8,
    NARROW,
    Accumulator,
    require_accumulator,
    require_dtype,
    require_elements,
    require_symmetric,
    require_vector,
    require_version_1_1,
    result,
    zero_point,
)
from circletool.ops.tosa.windows import sliding_window
from circletool.primitives import Axis, Clamp, Conv, Filter, MatMul, OutputStage, RawAccumulators, TransposeConv, Window
from circletool.primitives.windows import output_shape

_INPUTS = (*FLOATS, *FP8, *NARROW)
_WEIGHTS = {DType.INT8: (DType.INT8, DType.INT4), DType.INT16: (DType.INT8,)}
_ACCUMULATORS = {DType.INT8: DType.INT32, DType.INT16: DType.INT48}
_PRODUCTS = {**_ACCUMULATORS, DType.BFLOAT16: DType.FLOAT32, **dict.fromkeys(FP8, DType.FLOAT16)}
"""What MATMUL gives, where that is not its operands' type."""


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
    """[N, H, C] times [N, C, W]; fp8 gives float16, bfloat16 gives float32, and float16 may give either."""
    require_dtype(op, "b", b.dtype, FP8 if a.dtype in FP8 else (a.dtype,))
    widened = a.dtype.is_float and op.output().dtype is DType.FLOAT32
    dtype = DType.FLOAT32 if widened else _PRODUCTS.get(a.dtype, a.dtype)
    if a.dtype in FP8 and (widened or b.dtype is not a.dtype):
        require_version_1_1(op, f"{a.dtype} times {b.dtype} to {dtype}")
    op.require(min(a.rank, b.rank) >= 2, f"{a} and {b} must have at least two axes")
    height, terms = a.shape[-2:]
    op.require_shape(b, (*b.shape[:-2], terms, b.shape[-1]))
    batch = op.broadcast(a.with_shape(a.shape[:-2]), b.with_shape(b.shape[:-2]))
    product = result(op, dtype, (*batch, height, b.shape[-1]))
    if not (a.rank == b.rank == 3 and a.shape[0] == b.shape[0]):
        require_version_1_1(op, f"broadcasting {a} with {b}")
    limits.check_terms(product.size, terms)
    zero_points = zero_point(op, a_zp, a.dtype), zero_point(op, b_zp, b.dtype)
    return Prepared(product, MatMul(a.type, b.type, product, _output_stage(dtype), zero_points))


def _output_stage(dtype: DType) -> OutputStage:
    return Clamp() if dtype.is_float else RawAccumulators(wraps=False)


def _require_float_types(op: Op, x: Operand, weights: Weights, bias: Weights, acc_type: Accumulator) -> None:
    """1.0 has one result type for each input type; 1.1 mixes the types of input, weights and result."""
    require_dtype(op, "weights", weights.dtype, (*FLOATS, *FP8))
    usual = ("FP16",) if x.dtype in FP8 else ("FP16", "FP32") if x.dtype is DType.FLOAT16 else ("FP32",)
    types = (x.dtype, DType.FLOAT16 if x.dtype in FP8 else x.dtype)
    if (weights.dtype, bias.dtype) == types and acc_type in (None, *usual):
        return
    require_dtype(op, "bias", bias.dtype, (DType.FLOAT32,) if DType.FLOAT32 in (x.dtype, weights.dtype) else FLOATS)
    require_accumulator(op, x, acc_type, ("FP32",) if bias.dtype is DType.FLOAT32 else ("FP16", "BF16", "FP32"))
    require_version_1_1(op, f"{x.dtype} by {weights.dtype} to {bias.dtype} in {acc_type or 'FP32'}")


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
        if x.dtype.is_float:
            _require_float_types(op, x, weights, bias, acc_type)
        else:
            require_dtype(op, "weights", weights.dtype, _WEIGHTS[x.dtype])
            require_dtype(op, "bias", bias.dtype, (_ACCUMULATORS[x.dtype],))
            require_accumulator(op, x, acc_type, (bias.dtype.name,))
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
            values = require_symmetric("weights", weights.value, weights.dtype)
            return values.reshape(*values.shape[:2], -1, 1).transpose(2, 0, 1, 3) if form == "depthwise" else values

        weights_filter = Filter(weights.dtype, shape, read, np.array([weight_zero]), lambda: bias.value)
        primitive = TransposeConv if form == "transposed" else Conv
        return Prepared(
            output, primitive(x.type, output, weights_filter, input_zero, _output_stage(bias.dtype), window)
        )

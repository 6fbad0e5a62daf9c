"""A method for each TOSA operator. Generated from their definitions by scripts/generate_builder.py."""

from __future__ import annotations

from typing import Literal, TypeAlias, Unpack

from circletool.builder.assembly import CommonKeywords, DTypes, Names, ResultKeywords, Shapes
from circletool.builder.base import BaseBuilder, Body
from circletool.builder.constants import Value, Values
from circletool.ir import Tensor

Accumulator: TypeAlias = Literal["INT32", "INT48", "FP16", "BF16", "FP32", None]
NanMode: TypeAlias = Literal["PROPAGATE", "IGNORE"]


class TosaMethods(BaseBuilder[str]):
    def abs(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The absolute value."""
        return self._one("ABS", x, **result)

    def add(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """a + b."""
        return self._one("ADD", a, b, **result)

    def argmax(
        self, x: Value, *, axis: int, nan_mode: NanMode = "PROPAGATE", **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """The int32 index of the first largest value along the axis, which is dropped."""
        return self._one("ARGMAX", x, axis=axis, nan_mode=nan_mode, **result)

    def arithmetic_right_shift(
        self, a: Value, b: Value, *, round: bool = False, **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """a >> b, keeping the sign; with `round`, to the nearest, ties up."""
        return self._one("ARITHMETIC_RIGHT_SHIFT", a, b, round=round, **result)

    def avg_pool2d(
        self,
        x: Value,
        input_zp: Value | None = None,
        output_zp: Value | None = None,
        *,
        kernel: tuple[int, ...],
        stride: tuple[int, ...] = (1, 1),
        pad: tuple[int, ...] = (0, 0, 0, 0),
        acc_type: Accumulator = None,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """The mean of each window; `pad` is top, bottom, left, right."""
        return self._one(
            "AVG_POOL2D", x, input_zp, output_zp, kernel=kernel, stride=stride, pad=pad, acc_type=acc_type, **result
        )

    def bitwise_and(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """a & b."""
        return self._one("BITWISE_AND", a, b, **result)

    def bitwise_not(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """~x."""
        return self._one("BITWISE_NOT", x, **result)

    def bitwise_or(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """a | b."""
        return self._one("BITWISE_OR", a, b, **result)

    def bitwise_xor(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """a ^ b."""
        return self._one("BITWISE_XOR", a, b, **result)

    def cast(
        self,
        x: Value,
        dtype: DTypes = None,
        *,
        input_unsigned: bool = False,
        name: Names = None,
        shape: Shapes = None,
        **result: Unpack[CommonKeywords],
    ) -> Tensor:
        """Convert to `dtype`: floats round half to even and saturate, and a narrower integer keeps the low bits."""
        return self._one("CAST", x, input_unsigned=input_unsigned, name=name, dtype=dtype, shape=shape, **result)

    def ceil(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """Round up."""
        return self._one("CEIL", x, **result)

    def clamp(
        self,
        x: Value,
        *,
        min_val: float,
        max_val: float,
        nan_mode: NanMode = "PROPAGATE",
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """Keep x between two values; with nan_mode IGNORE, NaN becomes the lower."""
        return self._one("CLAMP", x, min_val=min_val, max_val=max_val, nan_mode=nan_mode, **result)

    def clz(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """Count the leading zero bits."""
        return self._one("CLZ", x, **result)

    def concat(self, *parts: Values, axis: int, **result: Unpack[ResultKeywords]) -> Tensor:
        """Join tensors along an axis."""
        return self._one("CONCAT", *parts, axis=axis, **result)

    def cond_if(
        self,
        condition: Value,
        *arguments: Values,
        then: Body | None = None,
        else_: Body | None = None,
        then_graph: str | None = None,
        else_graph: str | None = None,
        **result: Unpack[ResultKeywords],
    ) -> list[Tensor]:
        """Call one of two graphs with the arguments."""
        return self._calling(
            "COND_IF",
            condition,
            *arguments,
            then=then,
            else_=else_,
            then_graph=then_graph,
            else_graph=else_graph,
            **result,
        )

    def conv2d(
        self,
        x: Value,
        weights: Value,
        bias: Value,
        input_zp: Value | None = None,
        weight_zp: Value | None = None,
        *,
        pad: tuple[int, ...] = (0, 0, 0, 0),
        stride: tuple[int, ...] = (1, 1),
        dilation: tuple[int, ...] = (1, 1),
        acc_type: Accumulator = None,
        local_bound: bool = False,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """Convolve NHWC with weights [OC, KH, KW, IC]; `pad` is top, bottom, left, right."""
        return self._one(
            "CONV2D",
            x,
            weights,
            bias,
            input_zp,
            weight_zp,
            pad=pad,
            stride=stride,
            dilation=dilation,
            acc_type=acc_type,
            local_bound=local_bound,
            **result,
        )

    def conv3d(
        self,
        x: Value,
        weights: Value,
        bias: Value,
        input_zp: Value | None = None,
        weight_zp: Value | None = None,
        *,
        pad: tuple[int, ...] = (0, 0, 0, 0, 0, 0),
        stride: tuple[int, ...] = (1, 1, 1),
        dilation: tuple[int, ...] = (1, 1, 1),
        acc_type: Accumulator = None,
        local_bound: bool = False,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """Convolve NDHWC with weights [OC, KD, KH, KW, IC]; `pad` is front, back, top, bottom, left, right."""
        return self._one(
            "CONV3D",
            x,
            weights,
            bias,
            input_zp,
            weight_zp,
            pad=pad,
            stride=stride,
            dilation=dilation,
            acc_type=acc_type,
            local_bound=local_bound,
            **result,
        )

    def cos(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The cosine of radians."""
        return self._one("COS", x, **result)

    def depthwise_conv2d(
        self,
        x: Value,
        weights: Value,
        bias: Value,
        input_zp: Value | None = None,
        weight_zp: Value | None = None,
        *,
        pad: tuple[int, ...] = (0, 0, 0, 0),
        stride: tuple[int, ...] = (1, 1),
        dilation: tuple[int, ...] = (1, 1),
        acc_type: Accumulator = None,
        local_bound: bool = False,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """Convolve each channel c of NHWC with weights [KH, KW, C, M], to give channels c * M + m."""
        return self._one(
            "DEPTHWISE_CONV2D",
            x,
            weights,
            bias,
            input_zp,
            weight_zp,
            pad=pad,
            stride=stride,
            dilation=dilation,
            acc_type=acc_type,
            local_bound=local_bound,
            **result,
        )

    def equal(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """a == b."""
        return self._one("EQUAL", a, b, **result)

    def erf(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The error function."""
        return self._one("ERF", x, **result)

    def exp(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """e to the power x."""
        return self._one("EXP", x, **result)

    def fft2d(
        self,
        real: Value,
        imaginary: Value,
        *,
        inverse: bool = False,
        local_bound: bool = False,
        **result: Unpack[ResultKeywords],
    ) -> list[Tensor]:
        """The real and imaginary parts of the transform; the inverse is not divided by H * W."""
        return self._several("FFT2D", real, imaginary, inverse=inverse, local_bound=local_bound, **result)

    def floor(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """Round down."""
        return self._one("FLOOR", x, **result)

    def gather(self, values: Value, indices: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """result[n, w] = values[n, indices[n, w]], for values [N, K, C] and indices [N, W]."""
        return self._one("GATHER", values, indices, **result)

    def greater(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """a > b."""
        return self._one("GREATER", a, b, **result)

    def greater_equal(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """a >= b."""
        return self._one("GREATER_EQUAL", a, b, **result)

    def identity(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """x itself; this is also how a variable is read."""
        return self._one("IDENTITY", x, **result)

    def intdiv(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """a / b, rounded toward zero."""
        return self._one("INTDIV", a, b, **result)

    def log(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The natural logarithm."""
        return self._one("LOG", x, **result)

    def logical_and(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """True where both are."""
        return self._one("LOGICAL_AND", a, b, **result)

    def logical_left_shift(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """a << b; the bits that leave the type are lost."""
        return self._one("LOGICAL_LEFT_SHIFT", a, b, **result)

    def logical_not(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """True where x is false."""
        return self._one("LOGICAL_NOT", x, **result)

    def logical_or(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """True where either is."""
        return self._one("LOGICAL_OR", a, b, **result)

    def logical_right_shift(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """a >> b, filling with zeros."""
        return self._one("LOGICAL_RIGHT_SHIFT", a, b, **result)

    def logical_xor(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """True where exactly one is."""
        return self._one("LOGICAL_XOR", a, b, **result)

    def matmul(
        self, a: Value, b: Value, a_zp: Value | None = None, b_zp: Value | None = None, **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """[N, H, C] times [N, C, W]; fp8 gives float16, bfloat16 gives float32, and float16 may give either."""
        return self._one("MATMUL", a, b, a_zp, b_zp, **result)

    def maximum(
        self, a: Value, b: Value, *, nan_mode: NanMode = "PROPAGATE", **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """The larger of each pair."""
        return self._one("MAXIMUM", a, b, nan_mode=nan_mode, **result)

    def max_pool2d(
        self,
        x: Value,
        *,
        kernel: tuple[int, ...],
        stride: tuple[int, ...] = (1, 1),
        pad: tuple[int, ...] = (0, 0, 0, 0),
        nan_mode: NanMode = "PROPAGATE",
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """The largest of each window; `pad` is top, bottom, left, right."""
        return self._one("MAX_POOL2D", x, kernel=kernel, stride=stride, pad=pad, nan_mode=nan_mode, **result)

    def minimum(
        self, a: Value, b: Value, *, nan_mode: NanMode = "PROPAGATE", **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """The smaller of each pair."""
        return self._one("MINIMUM", a, b, nan_mode=nan_mode, **result)

    def mul(self, a: Value, b: Value, shift: Value | None = None, **result: Unpack[ResultKeywords]) -> Tensor:
        """a * b; integers give int32, and an int32 product can be shifted right with rounding."""
        return self._one("MUL", a, b, shift, **result)

    def negate(
        self, x: Value, input_zp: Value | None = None, output_zp: Value | None = None, **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """-x; int8 and int16 saturate."""
        return self._one("NEGATE", x, input_zp, output_zp, **result)

    def pad(self, x: Value, padding: Value, pad_const: Value | None = None, **result: Unpack[ResultKeywords]) -> Tensor:
        """Surround x with a constant; `padding` is flat, with the counts before and after for each axis."""
        return self._one("PAD", x, padding, pad_const, **result)

    def pow(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """a to the power b; both must be finite, and a positive, or zero with b positive."""
        return self._one("POW", a, b, **result)

    def reciprocal(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """1 / x."""
        return self._one("RECIPROCAL", x, **result)

    def reduce_all(self, x: Value, *, axis: int, **result: Unpack[ResultKeywords]) -> Tensor:
        """Whether all along the axis are true; the axis stays, with size 1."""
        return self._one("REDUCE_ALL", x, axis=axis, **result)

    def reduce_any(self, x: Value, *, axis: int, **result: Unpack[ResultKeywords]) -> Tensor:
        """Whether any along the axis is true; the axis stays, with size 1."""
        return self._one("REDUCE_ANY", x, axis=axis, **result)

    def reduce_max(
        self, x: Value, *, axis: int, nan_mode: NanMode = "PROPAGATE", **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """The largest along the axis, which stays with size 1."""
        return self._one("REDUCE_MAX", x, axis=axis, nan_mode=nan_mode, **result)

    def reduce_min(
        self, x: Value, *, axis: int, nan_mode: NanMode = "PROPAGATE", **result: Unpack[ResultKeywords]
    ) -> Tensor:
        """The smallest along the axis, which stays with size 1."""
        return self._one("REDUCE_MIN", x, axis=axis, nan_mode=nan_mode, **result)

    def reduce_product(self, x: Value, *, axis: int, **result: Unpack[ResultKeywords]) -> Tensor:
        """The product along the axis, which stays with size 1."""
        return self._one("REDUCE_PRODUCT", x, axis=axis, **result)

    def reduce_sum(self, x: Value, *, axis: int, **result: Unpack[ResultKeywords]) -> Tensor:
        """The sum along the axis, which stays with size 1."""
        return self._one("REDUCE_SUM", x, axis=axis, **result)

    def rescale(
        self,
        x: Value,
        multiplier: Value,
        shift: Value,
        input_zp: Value | None = None,
        output_zp: Value | None = None,
        *,
        scale32: bool | None = None,
        rounding_mode: Literal["SINGLE_ROUND", "DOUBLE_ROUND", "INEXACT_ROUND"] = "SINGLE_ROUND",
        per_channel: bool = False,
        input_unsigned: bool = False,
        output_unsigned: bool = False,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """(x - input_zp) * multiplier / 2**shift + output_zp, rounded and saturated to `dtype`."""
        return self._one(
            "RESCALE",
            x,
            multiplier,
            shift,
            input_zp,
            output_zp,
            scale32=scale32,
            rounding_mode=rounding_mode,
            per_channel=per_channel,
            input_unsigned=input_unsigned,
            output_unsigned=output_unsigned,
            **result,
        )

    def reshape(self, x: Value, new_shape: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The same elements in another shape; int48 only in what a FULLY_CONNECTED of 0.80 is upgraded to."""
        return self._one("RESHAPE", x, new_shape, **result)

    def resize(
        self,
        x: Value,
        scale: Value,
        offset: Value,
        border: Value,
        *,
        mode: Literal["NEAREST", "BILINEAR"] = "NEAREST",
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """Resample NHWC by scale [y_n, y_d, x_n, x_d]; integer BILINEAR results are y_n * x_n times too large."""
        return self._one("RESIZE", x, scale, offset, border, mode=mode, **result)

    def reverse(self, x: Value, *, axis: int, **result: Unpack[ResultKeywords]) -> Tensor:
        """Reverse the order along an axis."""
        return self._one("REVERSE", x, axis=axis, **result)

    def rfft2d(self, x: Value, *, local_bound: bool = False, **result: Unpack[ResultKeywords]) -> list[Tensor]:
        """The real and imaginary parts of a real signal's transform, each [N, H, W / 2 + 1]."""
        return self._several("RFFT2D", x, local_bound=local_bound, **result)

    def rsqrt(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """1 / sqrt(x)."""
        return self._one("RSQRT", x, **result)

    def scatter(self, values: Value, indices: Value, updates: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """A copy of values [N, K, C] with result[n, indices[n, w]] = updates[n, w]; no row may be set twice."""
        return self._one("SCATTER", values, indices, updates, **result)

    def select(self, condition: Value, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """a where the condition holds, and b elsewhere."""
        return self._one("SELECT", condition, a, b, **result)

    def sigmoid(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """1 / (1 + exp(-x))."""
        return self._one("SIGMOID", x, **result)

    def sin(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The sine of radians."""
        return self._one("SIN", x, **result)

    def slice(self, x: Value, start: Value, size: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The block of this size that begins at `start`."""
        return self._one("SLICE", x, start, size, **result)

    def sub(self, a: Value, b: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """a - b."""
        return self._one("SUB", a, b, **result)

    def table(self, x: Value, table: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """Look int8 up among 256 entries, or interpolate int16 between 513 to give int32 with 7 fraction bits."""
        return self._one("TABLE", x, table, **result)

    def tanh(self, x: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """The hyperbolic tangent."""
        return self._one("TANH", x, **result)

    def tile(self, x: Value, multiples: Value, **result: Unpack[ResultKeywords]) -> Tensor:
        """Repeat the whole of x along each axis."""
        return self._one("TILE", x, multiples, **result)

    def transpose(self, x: Value, *, perms: tuple[int, ...], **result: Unpack[ResultKeywords]) -> Tensor:
        """Reorder the axes: axis i of the result is axis perms[i] of x."""
        return self._one("TRANSPOSE", x, perms=perms, **result)

    def transpose_conv2d(
        self,
        x: Value,
        weights: Value,
        bias: Value,
        input_zp: Value | None = None,
        weight_zp: Value | None = None,
        *,
        out_pad: tuple[int, ...] = (0, 0, 0, 0),
        stride: tuple[int, ...] = (1, 1),
        acc_type: Accumulator = None,
        local_bound: bool = False,
        **result: Unpack[ResultKeywords],
    ) -> Tensor:
        """Spread NHWC out through weights [OC, KH, KW, IC]; `out_pad` adds rows and columns, or crops if negative."""
        return self._one(
            "TRANSPOSE_CONV2D",
            x,
            weights,
            bias,
            input_zp,
            weight_zp,
            out_pad=out_pad,
            stride=stride,
            acc_type=acc_type,
            local_bound=local_bound,
            **result,
        )

    def while_loop(
        self,
        *carried: Values,
        cond: Body | None = None,
        body: Body | None = None,
        cond_graph: str | None = None,
        body_graph: str | None = None,
        **result: Unpack[ResultKeywords],
    ) -> list[Tensor]:
        """Pass the values through the body for as long as the condition graph gives true."""
        return self._calling(
            "WHILE_LOOP", *carried, cond=cond, body=body, cond_graph=cond_graph, body_graph=body_graph, **result
        )

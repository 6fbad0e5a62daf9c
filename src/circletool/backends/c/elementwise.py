"""Element-wise primitives: a small kernel for one element, inside the loop of `map.c` or `broadcast.c`."""

from dataclasses import replace

import numpy as np

from circletool.backends.c import int8
from circletool.backends.c.calls import Call, Fields, InnerKernel, kernel, support
from circletool.backends.c.stages import bounds, one_rescale, output_stage
from circletool.backends.c.walks import broadcast_strides, joint_walks
from circletool.ir import Array, DType, TensorType
from circletool.numerics.curves import Interpolated, Sigmoid16, TwoSlopes
from circletool.numerics.tables import sigmoid_samples
from circletool.primitives import (
    Binary,
    Clip,
    Dequantize,
    FloatFunction,
    Lookup,
    Pairwise,
    Prelu,
    Quantize,
    QuantizedBinary,
    Requantize,
    Unary,
)

_OPERATIONS = {"maximum": "LARGER", "minimum": "SMALLER"}
_LIBRARY_FUNCTIONS = {"abs": "fabsf", "round": "rintf"} | {
    name: f"{name}f" for name in ("ceil", "cos", "exp", "floor", "log", "sin", "sqrt", "tanh")
}


def lookup(primitive: Lookup) -> list[Call]:
    x, mapped = primitive.x, _mapped(primitive, _compact_curve(primitive) or _table(primitive))
    if not primitive.refuses_negatives:
        return [mapped]
    return [check_range(x, np.array([primitive.input_zero_point]), np.array([x.dtype.bounds[1]])), mapped]


def check_range(x: TensorType, low: Array, high: Array) -> Call:
    """The bounds repeat along the elements."""
    low, high = low.astype(x.dtype.numpy), high.astype(x.dtype.numpy)
    parameters: Fields = {"count": x.size, "period": low.size, "low": low, "high": high}
    return Call(kernel("check_range", ELEMENT=x.dtype), parameters, output=None)


def requantize(primitive: Requantize) -> list[Call]:
    dtype = primitive.result.dtype
    support(primitive.output_stage.rescale.multiplier.size == 1, "a scale for each channel")
    stage, fields = output_stage(primitive.output_stage, dtype)
    function = kernel("requantize", TOTAL=DType.INT64, OUTPUT=dtype, STAGE=stage)
    return [_mapped(primitive, (function, {"input_zero_point": primitive.input_zero_point, "stage": fields}))]


def clip(primitive: Clip) -> list[Call]:
    dtype = primitive.result.dtype
    stage, fields = output_stage(primitive.clamp, dtype)
    function = kernel("requantize", TOTAL=dtype, OUTPUT=dtype, STAGE=stage)
    return [_mapped(primitive, (function, {"input_zero_point": 0, "stage": fields}))]


def quantize(primitive: Quantize) -> list[Call]:
    scale, zero_point = _scale_and_zero_point(primitive)
    low, high = (bound - zero_point for bound in primitive.result.dtype.bounds)
    fields: Fields = {"scale": scale, "zero_point": zero_point, "low": low, "high": high}
    return [_mapped(primitive, (kernel("quantize"), fields))]


def dequantize(primitive: Dequantize) -> list[Call]:
    scale, zero_point = _scale_and_zero_point(primitive)
    return [_mapped(primitive, (kernel("dequantize"), {"scale": scale, "zero_point": zero_point}))]


def float_function(primitive: FloatFunction) -> list[Call]:
    function = kernel("float_function", FUNCTION=_LIBRARY_FUNCTIONS.get(primitive.name, primitive.name.upper()))
    return [_mapped(primitive, (function, {"alpha": np.float32(primitive.alpha)}))]


def binary(primitive: Binary) -> list[Call]:
    dtype, operation = primitive.result.dtype, _OPERATIONS.get(primitive.operation, primitive.operation.upper())
    support(dtype not in (DType.INT64, DType.UINT32), f"the type {dtype}")
    function = kernel("arithmetic", ELEMENT=dtype, TOTAL=dtype if dtype.is_float else DType.INT64, OPERATION=operation)
    return [_paired(primitive, (function, bounds(primitive.clamp, dtype)))]


def quantized_binary(primitive: QuantizedBinary) -> list[Call]:
    support(primitive.operation != "divide", "quantized operands")
    if call := int8.add(primitive):
        return [call]
    dtype, rescales = primitive.result.dtype, primitive.input_rescales
    stage, stage_fields = output_stage(primitive.output_stage, dtype)
    (rounding, first), (_, second) = map(one_rescale, rescales or [primitive.output_stage.rescale] * 2)
    function = kernel(
        "quantized_arithmetic",
        OUTPUT=dtype,
        OPERATION=primitive.operation.upper(),
        RESCALES_INPUTS=rescales is not None,
        RESCALE=rounding,
        STAGE=stage,
    )
    fields: Fields = {
        "a_zero_point": primitive.zero_points[0],
        "b_zero_point": primitive.zero_points[1],
        "stage": stage_fields,
    }
    inputs: Fields = {"left_shift": primitive.left_shift, "a_rescale": first, "b_rescale": second} if rescales else {}
    return [_paired(primitive, (function, {**fields, **inputs}))]


def prelu(primitive: Prelu) -> list[Call]:
    support(primitive.negative_rescale.multiplier.size == 1, "a scale for each slope")
    dtype = primitive.result.dtype
    stage, positive = output_stage(primitive.output_stage, dtype)
    _, negative = output_stage(replace(primitive.output_stage, rescale=primitive.negative_rescale), dtype)
    zero_points = {
        "input_zero_point": primitive.input_zero_point,
        "slope_zero_point": primitive.slope_zero_points.item(),
    }
    function = kernel("prelu", OUTPUT=dtype, STAGE=stage)
    return [_paired(primitive, (function, {**zero_points, "positive": positive, "negative": negative}))]


def _table(primitive: Lookup) -> InnerKernel:
    index = DType.UINT8 if primitive.x.dtype.bits == 8 else DType.UINT16
    return kernel("lookup", INDEX=index, OUTPUT=primitive.result.dtype), {"table": primitive.table()}


def _compact_curve(primitive: Lookup) -> InnerKernel | None:
    """An int16 function without its table of 128 KiB, if it has such a form."""
    curve, zero_points = primitive.function, (primitive.input_zero_point, primitive.output_zero_point)
    if not primitive.x.dtype is primitive.result.dtype is DType.INT16:
        return None
    if isinstance(curve, TwoSlopes):
        (rounding, positive), (_, negative) = one_rescale(curve.positive), one_rescale(curve.negative)
        slopes: Fields = {"positive": positive, "negative": negative, "negative_sign": -1 if curve.negates else 1}
        fields: Fields = {"input_zero_point": zero_points[0], "output_zero_point": zero_points[1], **slopes}
        return kernel("two_slopes", RESCALE=rounding), fields
    if isinstance(curve, Interpolated) and not any(zero_points):
        return kernel("interpolated"), {"samples": curve.samples.astype(np.int16)}
    if isinstance(curve, Sigmoid16) and not any(zero_points):
        fields = {"samples": sigmoid_samples().astype(np.uint16), "multiplier": curve.multiplier, "shift": curve.shift}
        return kernel("sigmoid_or_tanh", CURVE="tanh16" if curve.tanh else "sigmoid16"), fields
    return None


def _scale_and_zero_point(primitive: Quantize | Dequantize) -> tuple[np.float32, int]:
    support(primitive.scales.size == 1, "a scale for each channel")
    return np.float32(primitive.scales.item()), int(primitive.zero_points.item())


def _mapped(primitive: Unary, function: InnerKernel) -> Call:
    x, result = primitive.x, primitive.result
    loop = kernel("map", INPUT=x.dtype, OUTPUT=result.dtype, FUNCTION=function[0])
    # C lets only bytes alias another type.
    in_place = x.dtype is result.dtype or result.dtype.bits == 8
    return Call(loop, {"count": x.size, "function": function[1]}, lead=0 if in_place else None)


def _paired(primitive: Pairwise, function: InnerKernel) -> Call:
    a, b, result = primitive.a, primitive.b, primitive.result
    loop = kernel("broadcast", A=a.dtype, B=b.dtype, OUTPUT=result.dtype, FUNCTION=function[0])
    strides = {name: (broadcast_strides(x.shape, result.shape), 0) for name, x in (("a", a), ("b", b))}
    parameters: Fields = {**joint_walks(result.shape, **strides), "function": function[1]}
    replaceable = tuple(i for i, x in enumerate((a, b)) if (x.dtype, x.size) == (result.dtype, result.size))
    return Call(loop, parameters, (0, 1), lead=0, replaceable=replaceable)

"""Float functions, and the operators between floats and integers."""

from collections.abc import Callable
from functools import partial, reduce
from math import pi, sqrt

import numpy as np

from circletool.backends.numpy.elementwise import quantize as quantize_kernel
from circletool.ir import Array, DType, Tensor
from circletool.primitives import Clamp, Dequantize, FloatFunction, Quantize
from circletool.transforms.emitting import NoEquivalentError
from circletool.transforms.to_tosa.emitter import LARGEST_FLOAT, Emitter, Value
from circletool.transforms.to_tosa.layout import looked_up
from circletool.transforms.to_tosa.rules import Source, operator_rule, primitive_rule


def divide(emit: Emitter, a: Value, b: Tensor) -> Tensor:
    return emit.map("MUL", a, emit("RECIPROCAL", b))


def square(emit: Emitter, x: Tensor) -> Tensor:
    return emit("MUL", x, x)


def square_root(emit: Emitter, x: Tensor) -> Tensor:
    return emit("RECIPROCAL", emit("RSQRT", x))


def product(emit: Emitter, *factors: Value) -> Tensor:
    first, second, *rest = factors
    return reduce(partial(emit.map, "MUL"), rest, emit.map("MUL", first, second))


def below_zero(emit: Emitter, x: Tensor, negative: Tensor, otherwise: Tensor) -> Tensor:
    return emit.map("SELECT", emit.map("GREATER", 0, x), negative, otherwise)


def with_sign_of(emit: Emitter, x: Tensor, magnitude: Tensor) -> Tensor:
    return below_zero(emit, x, emit("NEGATE", magnitude), magnitude)


def _round_to_even(emit: Emitter, x: Tensor) -> Tensor:
    """From 2**23 on, every float32 is whole already."""
    small = emit.map("GREATER", 2**23, emit("ABS", x))
    whole = emit.cast(emit.map("SELECT", small, x, 0), DType.INT32)
    return emit("SELECT", small, emit.cast(whole, x.dtype), x)


def _gelu(emit: Emitter, x: Tensor) -> Tensor:
    return product(emit, x, 0.5, emit.map("ADD", emit("ERF", emit.map("MUL", x, sqrt(0.5))), 1))


def _tanh_gelu(emit: Emitter, x: Tensor) -> Tensor:
    cubic = emit("ADD", x, product(emit, x, x, x, 0.044715))
    return product(emit, x, 0.5, emit.map("ADD", emit("TANH", emit.map("MUL", cubic, sqrt(2 / pi))), 1))


_COMPOSED: dict[str, Callable[[Emitter, Tensor], Tensor]] = {
    "elu": lambda emit, x: below_zero(emit, x, emit.map("SUB", emit("EXP", x), 1), x),
    "gelu": _gelu,
    "hard_swish": lambda emit, x: product(emit, x, emit.clamp(emit.map("ADD", x, 3), Clamp(0, 6)), 1 / 6),
    "logistic": lambda emit, x: emit("SIGMOID", x),
    "round": _round_to_even,
    "sqrt": square_root,
    "square": square,
    "tanh_gelu": _tanh_gelu,
}
"""The other names are TOSA's."""


@primitive_rule
def float_function(emit: Emitter, function: FloatFunction, x: Tensor) -> Tensor:
    if function.name == "leaky_relu":
        return below_zero(emit, x, emit.map("MUL", x, function.alpha), x)
    return _COMPOSED[function.name](emit, x) if function.name in _COMPOSED else emit(function.name.upper(), x)


@operator_rule("CAST DEQUANTIZE")
def cast(emit: Emitter, source: Source, x: Tensor) -> Tensor:
    """circle rounds a float toward zero, and makes 0 of NaN. TOSA casts only integers to and from bool."""
    dtype = source.result.dtype
    if x.dtype.is_float and dtype is DType.BOOL:
        return emit("LOGICAL_NOT", emit.map("EQUAL", x, 0))
    if x.dtype.is_float and dtype.is_integer:
        x = _without_nan(emit, x)
        x = below_zero(emit, x, emit("CEIL", x), emit("FLOOR", x))
    if x.dtype is DType.BOOL and dtype.is_float:
        x = emit.cast(x, DType.INT8)
    if source.kind == "DEQUANTIZE" and x.dtype.is_integer:
        raise NoEquivalentError("with blockwise scales")
    return emit.cast(x, dtype)


@primitive_rule
def dequantize(emit: Emitter, conversion: Dequantize, x: Tensor) -> Tensor:
    x = emit.cast(x, DType.FLOAT32)
    x = emit.map("SUB", x, conversion.zero_points) if conversion.zero_points.any() else x
    return emit.map("MUL", x, conversion.scales)


@primitive_rule
def quantize(emit: Emitter, conversion: Quantize, x: Tensor) -> Tensor:
    """TOSA has no division, and a product with 1 / scale rounds differently near ties.

    So the floor of that product, which is the result or 1 below it, is corrected by a table of thresholds.
    """
    if conversion.scales.size > 1:
        raise NoEquivalentError("with a scale for each channel")
    (low, high), scale = conversion.result.dtype.bounds, float(conversion.scales.item())
    if not 2.0**-100 < scale < 2.0**100:
        raise NoEquivalentError(f"with the scale {scale:g}")
    x = _without_nan(emit, x)
    position = emit.map("ADD", emit.map("MUL", x, 1 / scale), conversion.zero_points.item() - low)
    index = emit.cast(emit("FLOOR", emit.clamp(position, Clamp(0, high - low - 1))), DType.INT32)
    reaches_next = emit("GREATER_EQUAL", x, looked_up(emit, _thresholds(conversion), DType.FLOAT32, index))
    level = emit("ADD", index, emit.cast(reaches_next, DType.INT32))
    return emit.cast(emit.map("ADD", level, low), conversion.result.dtype)


def _thresholds(conversion: Quantize) -> Array:
    """For each quantized value but the lowest, the least float that reaches it, by bisection."""
    kernel, (low, high) = quantize_kernel(conversion), conversion.result.dtype.bounds
    levels = np.arange(low + 1, high + 1)
    steps = levels - conversion.zero_points.item()
    below, reached = (((steps + side) * conversion.scales.item()).astype(np.float32) for side in (-0.75, -0.25))
    while (np.nextafter(below, LARGEST_FLOAT) < reached).any():
        middle = below + (reached - below) / 2
        reaches = kernel(middle).ravel() >= levels
        below, reached = np.where(reaches, below, middle), np.where(reaches, middle, reached)
    return np.asarray(reached)


def _without_nan(emit: Emitter, x: Tensor) -> Tensor:
    return emit.map("SELECT", emit("EQUAL", x, x), x, 0)

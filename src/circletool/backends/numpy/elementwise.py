"""Element-wise kernels. Functions of 8- and 16-bit integers are tabulated."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from circletool.backends import Kernel
from circletool.backends.numpy.output_stage import clamp_in_place
from circletool.errors import InputError
from circletool.ir import Array, DType, TensorType
from circletool.numerics.fixed_functions import quotient
from circletool.numerics.fixed_point import wide
from circletool.primitives import Binary, Clip, Dequantize, Lookup, Prelu, Quantize, QuantizedBinary, Requantize
from circletool.primitives.elementwise import every_value

Formula: TypeAlias = Callable[[Array, Array], Array]

_LEAST_FOR_PAIR_TABLE = 32
"""Elements. Graphs with thousands of smaller operators should not pay 64 KiB and a millisecond for each."""
_JUST_UNDER_HALF = np.nextafter(np.float32(0.5), np.float32(0))
"""Adding this and truncating rounds every float32 as C's `round` does; adding 0.5 does not."""


def lookup(primitive: Lookup) -> Kernel:
    tabulated, zero_point = _tabulated(primitive.table(), primitive.x.dtype), primitive.input_zero_point

    def checked(x: Array) -> Array:
        if (least := x.min(initial=zero_point)) < zero_point:
            raise InputError(f"the value {least} is below the zero point {zero_point}, so it has no square root")
        return np.asarray(tabulated(x))

    return checked if primitive.refuses_negatives else tabulated


def requantize(primitive: Requantize) -> Kernel:
    stage, zero_point, dtype = primitive.output_stage, primitive.input_zero_point, primitive.x.dtype
    if dtype.bits <= 16 and stage.rescale.multiplier.size == 1:
        return _tabulated(stage(every_value(dtype) - zero_point), dtype)
    return lambda x: stage(wide(x) - zero_point)


def clip(primitive: Clip) -> Kernel:
    low, high = np.array([primitive.clamp.low, primitive.clamp.high], primitive.x.dtype.numpy)
    return lambda x: x.clip(low, high)


def quantize(primitive: Quantize) -> Kernel:
    scales, dtype = primitive.scales, primitive.result.dtype
    low, high = (bound - primitive.zero_points for bound in dtype.bounds)
    zero_points, stored = primitive.zero_points.astype(np.int32), dtype.numpy

    def run(x: Array) -> Array:
        scaled = np.asarray(x / scales)
        scaled.clip(low, high, out=scaled)
        scaled += np.copysign(_JUST_UNDER_HALF, scaled)
        # NaN becomes 0 or -2**31, by processor; either leaves the zero point in the low bits.
        return np.asarray(scaled.astype(np.int32) + zero_points).astype(stored)

    return run


def dequantize(primitive: Dequantize) -> Kernel:
    scales, zero_points = primitive.scales, primitive.zero_points
    return lambda x: (x - zero_points) * scales


def binary(primitive: Binary) -> Kernel:
    operation = primitive.operation
    function: Kernel = in_float32(primitive.a, leak) if operation == "prelu" else getattr(np, operation)
    clamp = clamp_in_place(primitive.clamp, primitive.result.dtype)
    return (lambda a, b: clamp(function(a, b))) if primitive.clamp.is_active else function


def quantized_binary(primitive: QuantizedBinary) -> Kernel:
    stage, operation, (a_zero, b_zero) = primitive.output_stage, primitive.operation, primitive.zero_points

    def formula(a: Array, b: Array) -> Array:
        a, b = a - a_zero, b - b_zero
        if rescales := primitive.input_rescales:
            a, b = rescales[0](a << primitive.left_shift), rescales[1](b << primitive.left_shift)
        if operation == "divide":
            return stage.quantized(quotient(a, b, stage.rescale))
        return stage(np.square(a - b) if operation == "squared_difference" else getattr(np, operation)(a, b))

    kernel = pairwise(primitive.a, primitive.b, primitive.result, formula)
    return (lambda a, b: kernel(a, as_divisor(b, b_zero))) if operation == "divide" else kernel


def prelu(primitive: Prelu) -> Kernel:
    stage, negative = primitive.output_stage, primitive.negative_rescale

    def formula(x: Array, slopes: Array) -> Array:
        x, slopes = x - primitive.input_zero_point, slopes - primitive.slope_zero_points
        return stage.quantized(np.where(x >= 0, stage.rescale(x), negative(x * slopes)))

    if negative.multiplier.ndim:
        return lambda x, slopes: formula(wide(x), wide(slopes))
    return pairwise(primitive.a, primitive.b, primitive.result, formula)


def leak(values: Array, slopes: Array) -> Array:
    # Several times faster than np.where, whose branches cannot be predicted here.
    return np.asarray(np.maximum(values, 0) + np.minimum(values, 0) * slopes)


def pairwise(a: TensorType, b: TensorType, result: TensorType, formula: Formula) -> Kernel:
    """`formula` takes two int64 arrays. For 8-bit operands it is tabulated over all pairs of values."""
    if a.dtype.bits != 8 or b.dtype.bits != 8 or result.size < _LEAST_FOR_PAIR_TABLE:
        return lambda first, second: formula(wide(first), wide(second))
    table, row = formula(every_value(a.dtype)[:, None], every_value(b.dtype)).reshape(-1), np.uint16(256)
    return lambda first, second: look_up(table, first.view(np.uint8).astype(np.uint16) * row + second.view(np.uint8))


def look_up(table: Array, indices: Array) -> Array:
    """For indices that are in range. Wrapping never happens, but it is twice as fast as checking."""
    return table.take(indices, mode="wrap")


def in_float32(x: TensorType, function: Kernel) -> Kernel:
    """Compute float16 and bfloat16 in float32, and round once."""
    if not x.dtype.is_float or x.dtype.bits >= 32:
        return function
    return lambda *arrays: np.asarray(function(*(array.astype(np.float32) for array in arrays))).astype(x.dtype.numpy)


def as_divisor(values: Array, zero_point: int = 0) -> Array:
    """Return the integers, or raise if one of them stands for zero."""
    if (values == zero_point).any():
        raise InputError("an integer is divided by zero")
    return values


def _tabulated(table: Array, dtype: DType) -> Kernel:
    unsigned = np.dtype(f"u{dtype.numpy.itemsize}")
    return lambda x, *_: look_up(table, x.view(unsigned))

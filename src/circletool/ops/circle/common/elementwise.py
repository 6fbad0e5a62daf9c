"""What operators that work element by element share: each states a plain formula, and these make its kernel."""

from collections.abc import Callable
from dataclasses import replace
from math import isclose

import numpy as np

from circletool.ir import Array, DType, Quantization, TensorType
from circletool.numerics.fixed_point import Rescale, wide
from circletool.numerics.tables import RealFunction, interpolate, table8, table16
from circletool.ops import Kernel, Lazy, Op, Operand, Prepared
from circletool.ops.circle.common.fused import Activation, activation_range

_LEAST_FOR_PAIR_TABLE = 32
"""Elements. Graphs with thousands of smaller operators should not pay 64 KiB and a millisecond for each."""


def in_float32(x: TensorType, function: Kernel) -> Kernel:
    """Compute float16 and bfloat16 in float32, and round once."""
    if not x.dtype.is_float or x.dtype.bits >= 32:
        return function
    return lambda *arrays: np.asarray(function(*(array.astype(np.float32) for array in arrays))).astype(x.dtype.numpy)


def plain(x: Operand, function: Kernel) -> Prepared:
    """A function of unquantized values that keeps their type and shape."""
    return Prepared(x.type, in_float32(x, function), batchable=True)


def to_stored(result: TensorType, activation: Activation = "NONE") -> Callable[[Array], Array]:
    """From steps of the result's scale to its stored values."""
    low, high = activation_range(result, activation)
    zero_point = result.quantization.zero_point if result.quantization else 0
    return lambda steps: np.asarray(np.minimum(np.maximum(steps + zero_point, low), high), result.dtype.numpy)


def look_up(table: Array, indices: Array) -> Array:
    """For indices that are in range. Wrapping never happens, but it is twice as fast as checking."""
    return table.take(indices, mode="wrap")


def tabulated(op: Op, x: Operand, result: TensorType, steps: Callable[[Array], Array]) -> Prepared:
    """`steps` takes 8- or 16-bit values less their zero point, and gives the result less its own."""
    zero_point = op.quantization(x).zero_point

    def make() -> Kernel:
        table, unsigned = to_stored(result)(steps(_every_value(x.dtype) - zero_point)), _unsigned(x.dtype)
        return lambda data: look_up(table, data.view(unsigned))

    return Prepared(result, Lazy(make), batchable=True)


def sampled(op: Op, x: Operand, result: TensorType, function: RealFunction, coarse: bool = True) -> Prepared:
    """A real function of a quantized tensor, from the float32 table that the runtimes sample.

    Their int16 table is `coarse`: it has 513 entries and no zero points. Without that, every value is sampled.
    """
    source, target = op.quantization(x), op.quantization(result)
    coarse = coarse and x.dtype is DType.INT16 and source.zero_point == target.zero_point == 0

    def steps(centred: Array) -> Array:
        if coarse:
            return interpolate(table16(function, source.scale, 0, target.scale, np.float32), centred)
        return table8(function, centred, source.scale, target.scale)

    return tabulated(op, x, result, steps)


def rescaled(op: Op, x: Operand, result: TensorType, factor: float = 1.0) -> Rescale:
    """From steps of `x`, times `factor`, to steps of the result."""
    return Rescale(op.quantization(x).scale * factor / op.quantization(result).scale, op.numerics.rounding)


def scales_and_zero_points(op: Op, x: Operand) -> tuple[Array, Array]:
    """In float32, shaped to broadcast against `x`."""
    if x.quantization is None or not x.quantization.per_channel:
        quantization = op.quantization(x)
        return np.array(quantization.scale, np.float32), np.array(quantization.zero_point, np.float32)
    op.channel_quantization(x, op.axis(x.quantization.axis if x.rank > 1 else 0, x.rank))
    scales, zero_points = x.quantization.along(x.rank)
    return scales, zero_points.astype(np.float32)


def paired(a: Operand, b: Operand, result: TensorType, run: Kernel | Lazy) -> Prepared:
    """An operator on two operands that broadcast."""
    batchable = result.rank > 0 and all(
        (x.rank < result.rank or x.shape[0] == 1) if x.is_constant else x.rank == result.rank for x in (a, b)
    )
    in_step = len({x.shape[:1] for x in (a, b) if not x.is_constant}) == 1
    return Prepared(result, run, batchable=batchable and in_step)


def pair_kernel(a: Operand, b: Operand, result: TensorType, formula: Callable[[Array, Array], Array]) -> Kernel:
    """`formula` takes both operands less their zero points, and gives stored values."""
    zero_a, zero_b = (x.quantization.zero_point if x.quantization else 0 for x in (a, b))

    def compute(first: Array, second: Array) -> Array:
        return formula(wide(first) - zero_a, wide(second) - zero_b)

    if a.dtype.bits != 8 or b.dtype.bits != 8 or result.size < _LEAST_FOR_PAIR_TABLE:
        return compute
    table, row = compute(_every_value(a.dtype)[:, None], _every_value(b.dtype)).reshape(-1), np.uint16(256)
    return lambda first, second: look_up(table, first.view(np.uint8).astype(np.uint16) * row + second.view(np.uint8))


def checked(prepared: Prepared, check: Callable[..., object]) -> Prepared:
    """Let `check` see the kernel's arrays first, so that it can raise InputError."""

    def make() -> Kernel:
        kernel = prepared.kernel()

        def run(*arrays: Array) -> object:
            check(*arrays)
            return kernel(*arrays)

        return run

    return replace(prepared, run=Lazy(make))


def note_unlike_quantization(op: Op, *operands: Operand) -> None:
    """For operators that pick among stored values without rescaling them."""
    if len({op.output().quantization, *(x.quantization for x in operands)} - {None}) > 1:
        op.notes.append("its tensors are quantized differently, but it works on their stored values")


def is_near(quantization: Quantization, wanted: Quantization) -> bool:
    """Loose enough that ONE's 1/255 and 1/32767 count as 1/256 and 1/32768."""
    return quantization.zero_point == wanted.zero_point and isclose(quantization.scale, wanted.scale, rel_tol=0.01)


def _unsigned(dtype: DType) -> np.dtype[np.generic]:
    return np.dtype(f"u{dtype.numpy.itemsize}")


def _every_value(dtype: DType) -> Array:
    """In the order of their bit patterns."""
    return wide(np.arange(256**dtype.numpy.itemsize, dtype=_unsigned(dtype)).view(dtype.numpy))

"""What the definitions of element-wise operators share."""

from collections.abc import Callable
from math import isclose

import numpy as np

from circletool.backends.numpy.elementwise import in_float32
from circletool.ir import Array, DType, Quantization, TensorType
from circletool.numerics.curves import Interpolated
from circletool.numerics.fixed_point import Rescale
from circletool.numerics.tables import RealFunction, table8
from circletool.ops import Kernel, Lazy, Op, Operand, Prepared
from circletool.ops.circle.common.fused import requantization
from circletool.primitives import FloatFunction, Lookup, Primitive
from circletool.primitives.float_functions import FunctionName


def plain(x: Operand, function: Kernel) -> Prepared:
    """A function of unquantized values that keeps their type and shape."""
    return Prepared(x.type, in_float32(x, function), batchable=True)


def float_function(x: Operand, name: FunctionName, alpha: float = 0.0) -> Prepared:
    return Prepared.of(FloatFunction(x.type, x.type, name, alpha))


def to_quantized(result: TensorType) -> Callable[[Array], Array]:
    """Adds the result's zero point to integers at its scale, and saturates them."""
    return requantization(result, Rescale(1)).quantized


def tabulated(
    op: Op, x: Operand, result: TensorType, function: Callable[[Array], Array], refuses_negatives: bool = False
) -> Prepared:
    """`function` takes 8- or 16-bit values minus their zero point, and gives the result minus its zero point."""
    zero_points = op.quantization(x).zero_point, op.quantization(result).zero_point
    return Prepared.of(Lookup(x.type, result, function, *zero_points, refuses_negatives))


def sampled(
    op: Op, x: Operand, result: TensorType, function: RealFunction, interpolates: bool = True, saturates: bool = False
) -> Callable[[Array], Array]:
    """A real function, for `tabulated`, as the runtimes sample it in float32.

    Their int16 table (LUTPopulate) has 513 entries and no zero points. Otherwise every value is sampled.
    A sample must fit int32, unless the function `saturates`: EXP passes any bound at ordinary scales too.
    """
    source, target = op.quantization(x), op.quantization(result)
    centered = np.append(np.linspace(*x.dtype.bounds, 256).round() - source.zero_point, 1).astype(np.float32)
    peak = np.float32(1) if saturates else np.abs(function(centered * source.scales[0])).max()
    op.require_defined(
        peak * (1 / target.scales[0]) < 2**31, f"its table overflows int32 at the result's scale, {target.scale:.3g}"
    )
    if interpolates and x.dtype is DType.INT16 and source.zero_point == target.zero_point == 0:
        return Interpolated(function, source.scale, target.scale)
    return lambda centered: table8(function, centered, source.scale, target.scale)


def real_lookup(op: Op, x: Operand, function: RealFunction, saturates: bool = False) -> Prepared:
    result = op.quantized_output(x.dtype, x.shape)
    return tabulated(op, x, result, sampled(op, x, result, function, saturates=saturates))


def rescaled(op: Op, x: Operand, result: TensorType, factor: float = 1.0) -> Rescale:
    """From the scale of `x`, times `factor`, to that of the result."""
    return op.rescale(op.quantization(x).scale * factor, op.quantization(result).scale)


def scales_and_zero_points(op: Op, x: Operand) -> tuple[Array, Array]:
    """In float32, shaped to broadcast against `x`."""
    if x.quantization is None or not x.quantization.per_channel:
        quantization = op.quantization(x)
        return np.array(quantization.scale, np.float32), np.array(quantization.zero_point, np.float32)
    op.channel_quantization(x, op.axis(x.quantization.axis if x.rank > 1 else 0, x.rank))
    scales, zero_points = x.quantization.along(x.rank)
    return scales, zero_points.astype(np.float32)


def paired(a: Operand, b: Operand, result: TensorType, run: Primitive | Kernel | Lazy) -> Prepared:
    """An operator on two operands that broadcast."""
    return Prepared(result, run, batchable=broadcasts_per_sample(result, a, b))


def broadcasts_per_sample(result: TensorType, *operands: Operand) -> bool:
    """Whether the non-constant operands have the result's axis 0, and the constants only repeat along it."""
    return result.rank > 0 and all(
        (x.rank < result.rank or x.shape[0] == 1)
        if x.is_constant
        else (x.rank, x.shape[:1]) == (result.rank, result.shape[:1])
        for x in operands
    )


def note_unlike_quantization(op: Op, *operands: Operand) -> None:
    """For operators that pick among quantized values without rescaling them."""
    if len({op.output().quantization, *(x.quantization for x in operands)} - {None}) > 1:
        op.notes.append(
            "its tensors are quantized differently, but it works on their quantized values without rescaling"
        )


def is_near(quantization: Quantization, wanted: Quantization) -> bool:
    """Loose enough that ONE's 1/255 and 1/32767 count as 1/256 and 1/32768."""
    return quantization.zero_point == wanted.zero_point and isclose(quantization.scale, wanted.scale, rel_tol=0.01)

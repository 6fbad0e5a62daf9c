"""Lowers element-wise primitives."""

from collections.abc import Iterator
from math import ceil, log2

import numpy as np

from circletool import primitives
from circletool.backends.native import instructions, output_stages
from circletool.backends.native.coverage import require
from circletool.backends.native.instructions import ELEMENTS, Function, Instruction, Operands, Operation
from circletool.backends.native.memory import Address, constant, grid_offsets, offsets
from circletool.backends.native.output_stages import ESTIMATE_MARGIN, ONE
from circletool.ir import Array, DType
from circletool.numerics.fixed_point import Rounding
from circletool.primitives.elementwise import every_value

_QUANTIZED = (DType.INT8, DType.UINT8, DType.INT16)
_ARITHMETIC = ("add", "subtract", "multiply")
_WIDEST_MARGIN = 2**10
"""With a wider margin, too many estimates would need the exact formula."""


def lookup(primitive: primitives.Lookup, x: Address, y: Address) -> Iterator[Instruction]:
    require(not primitive.refuses_negatives)
    yield _tabulated(primitive, primitive.table(), x, y)


def requantize(primitive: primitives.Requantize, x: Address, y: Address) -> Iterator[Instruction]:
    stage, dtype, channels = primitive.output_stage, primitive.x.dtype, primitive.output_stage.rescale.multiplier.size
    is_tosa = isinstance(primitive, primitives.TosaRescale)
    if dtype in _QUANTIZED and not is_tosa:
        yield _tabulated(primitive, stage(every_value(dtype) - primitive.input_zero_point), x, y)
        return
    require(dtype is DType.INT32 and stage.dtype is primitive.result.dtype)
    exact, domain = output_stages.exact(stage, output_stages.multipliers(stage.rescale, channels)), None
    if isinstance(primitive, primitives.TosaRescale):
        require(primitive.shifts.min() >= 2)
        domain = constant(np.stack(primitive.domain(), axis=1), np.int64)
    bias, rows = constant(np.full(channels, -primitive.input_zero_point), np.int64), primitive.x.size // channels
    yield instructions.Requantize(x, None, bias, domain, y, ELEMENTS[stage.dtype], rows, channels, exact)


def clip(primitive: primitives.Clip, x: Address, y: Address) -> Iterator[Instruction]:
    dtype, clamp = primitive.x.dtype, primitive.clamp
    if dtype in _QUANTIZED:
        yield _tabulated(primitive, every_value(dtype).clip(clamp.low, clamp.high).astype(dtype.numpy), x, y)
        return
    require(dtype is DType.FLOAT32)
    yield _with_scalar(primitive, x, Operation.MULTIPLY, 1, y, clamp)


def float_function(primitive: primitives.FloatFunction, x: Address, y: Address) -> Iterator[Instruction]:
    require(primitive.x.dtype is DType.FLOAT32 and primitive.name.upper() in (*Function.__members__, "LEAKY_RELU"))
    if primitive.name == "leaky_relu":
        yield _with_scalar(primitive, x, Operation.PRELU, primitive.alpha, y, primitives.Clamp())
    else:
        yield instructions.FloatFunction(x, y, Function[primitive.name.upper()], primitive.x.size)


def quantize(primitive: primitives.Quantize, x: Address, y: Address) -> Iterator[Instruction]:
    dtype = primitive.result.dtype
    require(primitive.scales.size == 1 and dtype in _QUANTIZED)
    zero_point, scale = int(primitive.zero_points.item()), primitive.scales.item()
    yield instructions.Quantize(x, y, ELEMENTS[dtype], primitive.x.size, zero_point, *dtype.bounds, scale)


def dequantize(primitive: primitives.Dequantize, x: Address, y: Address) -> Iterator[Instruction]:
    dtype = primitive.x.dtype
    require(primitive.scales.size == 1 and dtype in _QUANTIZED)
    zero_point, scale = int(primitive.zero_points.item()), primitive.scales.item()
    yield instructions.Dequantize(x, y, ELEMENTS[dtype], primitive.x.size, zero_point, scale)


def binary(primitive: primitives.Binary, a: Address, b: Address, y: Address) -> Iterator[Instruction]:
    require(primitive.result.dtype is DType.FLOAT32 and primitive.operation in (*_ARITHMETIC, "divide", "prelu"))
    yield instructions.FloatBinary(_operands(primitive, a, b, y), primitive.clamp.low, primitive.clamp.high)


def quantized_binary(
    primitive: primitives.QuantizedBinary, a: Address, b: Address, y: Address
) -> Iterator[Instruction]:
    stage, rescales = primitive.output_stage, primitive.input_rescales or ()
    require(primitive.operation in _ARITHMETIC and all(rescale.rounding is not Rounding.FLOAT for rescale in rescales))
    table = output_stages.multipliers(stage.rescale, 1)
    inputs = np.concatenate([output_stages.multipliers(rescale, 1) for rescale in rescales]) if rescales else None
    estimate, margin = _estimate(primitive, table, inputs)
    yield instructions.QuantizedBinary(
        _operands(primitive, a, b, y),
        None if inputs is None else constant(inputs),
        estimate,
        ELEMENTS[stage.dtype],
        *primitive.zero_points,
        primitive.left_shift,
        margin,
        output_stages.exact(stage, table),
    )


def _estimate(primitive: primitives.QuantizedBinary, table: Array, inputs: Array | None) -> tuple[Address | None, int]:
    """A `struct binary_estimate`, and a power of two that is more than twice its error."""
    stage = primitive.output_stage
    if not output_stages.can_estimate(stage, table, 255 * 255 if inputs is None else 255 << primitive.left_shift + 1):
        return None, 0
    slope, positive, negative = (ONE * column.item() for column in output_stages.line(table, stage.rescale.rounding))
    scales, margin = [0, 0, slope], ESTIMATE_MARGIN
    if inputs is not None:
        first, second = output_stages.line(inputs, Rounding.DOUBLE)[0] * 2**primitive.left_shift * slope
        scales = [first, -second if primitive.operation == "subtract" else second, 0]
        # Each input rescale is off by less than 1. The two terms can cancel, so their three roundings are bounded by
        # their own size, and near zero the sign, and so the offset, may be the wrong one. The last roundings add 3.
        error = 2 * slope + 3 * 255 * (first + second) / 2**24 + (positive - negative) + 3
        margin = 2 ** ceil(log2(2 * error + 2))
    shift = stage.zero_point * ONE + margin / 2
    usable = margin <= _WIDEST_MARGIN
    return constant([*scales, positive + shift, negative + shift], np.float32) if usable else None, margin


def _operands(
    primitive: primitives.Binary | primitives.QuantizedBinary, a: Address, b: Address, y: Address
) -> Operands:
    """Neighbouring axes along which the operands broadcast alike are merged, and the last one is a row."""
    shape, size = primitive.result.shape, primitive.result.dtype.numpy.itemsize
    padded = [(1,) * (len(shape) - x.rank) + x.shape for x in primitive.inputs]
    merged: list[tuple[int, bool, bool]] = []
    for length, first, second in zip(shape, *padded, strict=True):
        if merged and merged[-1][1:] == (first > 1, second > 1):
            merged[-1] = (merged[-1][0] * length, first > 1, second > 1)
        elif length > 1:
            merged.append((length, first > 1, second > 1))
    *outer, (width, *steps) = merged or [(1, True, True)]
    tables = []
    for operand, step in enumerate(steps, start=1):
        axes: list[tuple[int, int]] = []
        stride = size * (width if step else 1)
        for axis in reversed(outer):
            axes.insert(0, (axis[0], stride * axis[operand]))
            stride *= axis[0] if axis[operand] else 1
        tables.append(grid_offsets(*axes))
    operation = Operation[primitive.operation.upper()]
    return Operands(a, b, tables[0], tables[1], y, steps[0], steps[1], primitive.result.size // width, width, operation)


def _with_scalar(
    primitive: primitives.Unary, x: Address, operation: Operation, scalar: float, y: Address, clamp: primitives.Clamp
) -> Instruction:
    first = offsets([0])
    operands = Operands(x, constant(scalar, np.float32), first, first, y, 1, 0, 1, primitive.x.size, operation)
    return instructions.FloatBinary(operands, clamp.low, clamp.high)


def _tabulated(primitive: primitives.Unary, table: Array, x: Address, y: Address) -> Instruction:
    return instructions.Lookup(
        x, constant(table), y, primitive.x.dtype.numpy.itemsize, table.itemsize, primitive.x.size
    )

"""Lowers pools, sums and softmax."""

from collections.abc import Iterator
from math import inf, prod

import numpy as np

from circletool import primitives
from circletool.backends.native import instructions, output_stages
from circletool.backends.native.coverage import require
from circletool.backends.native.instructions import ELEMENTS, Instruction, Operation
from circletool.backends.native.memory import Address, constant, offsets, scratch
from circletool.ir import DType
from circletool.limits import limits

_MOST_VISITS = 64
"""How often a pool may read each input element. Beyond this NumPy wins, as it pools one axis at a time."""
_FEWEST_CHANNELS, _MOST_NARROW_VISITS = 4, 2**14
"""With fewer channels, most lanes of a vector are idle, so NumPy wins on all but a small image."""


def pool(primitive: primitives.AveragePool | primitives.MaxPool, x: Address, y: Address) -> Iterator[Instruction]:
    dtype, clamp = primitive.x.dtype, primitive.clamp
    spans = [np.stack(axis.spans, axis=1) for axis in primitive.window]
    area = prod(min(axis.kernel, axis.size) for axis in primitive.window)
    require(all((span[:, 0] < span[:, 1]).all() for span in spans))
    require(area * primitive.result.size <= _MOST_VISITS * primitive.x.size and _sum_fits(dtype, area))
    require(primitive.x.shape[-1] >= _FEWEST_CHANNELS or area * primitive.result.size <= _MOST_NARROW_VISITS)
    limits.check_terms(primitive.result.size, area)
    operation, initial = Operation.AVERAGE, 0.0
    if isinstance(primitive, primitives.MaxPool):
        require(dtype.is_integer or (not primitive.propagates_nan and np.isfinite(primitive.initial)))
        operation, initial = Operation.MAXIMUM, primitive.initial
    least, most = dtype.bounds if dtype.is_integer else (-inf, inf)
    images, height, width, channels = primitive.x.shape
    yield instructions.Pool(
        x,
        offsets(spans[0]),
        offsets(spans[1]),
        y,
        ELEMENTS[dtype],
        operation,
        images,
        height,
        width,
        channels,
        len(spans[0]),
        len(spans[1]),
        max(clamp.low, least),
        min(clamp.high, most),
        initial,
    )


def reduce(primitive: primitives.Reduce, x: Address, y: Address) -> Iterator[Instruction]:
    """Only sums and means over adjacent axes."""
    axes, shape, count, stage = primitive.axes, primitive.x.shape, primitive.count, primitive.output_stage
    require(primitive.operation in ("sum", "mean") and axes and axes[-1] - axes[0] == len(axes) - 1)
    dtype, sizes = primitive.x.dtype, (prod(shape[: axes[0]]), count, prod(shape[axes[-1] + 1 :]))
    require(dtype is DType.FLOAT32 or (stage and _sum_fits(dtype, count)))
    if not stage:
        yield instructions.Sum(x, y, ELEMENTS[dtype], *sizes, count if primitive.operation == "mean" else 1)
        return
    accumulators, bias = scratch(4 * primitive.result.size), constant(-count * primitive.input_zero_point, np.int64)
    exact = output_stages.exact(stage, output_stages.multipliers(stage.rescale, 1))
    yield instructions.Sum(x, accumulators, ELEMENTS[dtype], *sizes, 1)
    yield instructions.Requantize(accumulators, None, bias, None, y, ELEMENTS[dtype], primitive.result.size, 1, exact)


def softmax(
    primitive: primitives.Softmax | primitives.Softmax8 | primitives.Softmax16, x: Address, y: Address
) -> Iterator[Instruction]:
    exponentials, reciprocals, beta = None, None, 1.0
    if isinstance(primitive, primitives.Softmax):
        require(0 < (beta := primitive.beta) < inf)
    elif isinstance(primitive, primitives.Softmax8):
        exponentials = constant(primitive.exp_table()[1], np.int32)
    else:
        table = primitive.exp_of_distances()
        require(table[0] > 0 and table.min() >= 0)
        exponentials, reciprocals = constant(table, np.int32), constant(primitive.reciprocal_table(), np.int16)
    elements, depth = (ELEMENTS[primitive.x.dtype], ELEMENTS[primitive.result.dtype]), primitive.x.shape[-1]
    yield instructions.Softmax(x, exponentials, reciprocals, y, *elements, primitive.x.size // depth, depth, beta)


def _sum_fits(dtype: DType, count: int) -> bool:
    return dtype.is_float or (dtype.bits <= 16 and count < 2 ** (31 - dtype.bits))

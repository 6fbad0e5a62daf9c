"""Lowers matrix products. The right operand is packed on each run, unless it is one constant matrix."""

from collections.abc import Iterator
from math import prod

import numpy as np

from circletool.backends.native import output_stages
from circletool.backends.native.coverage import require
from circletool.backends.native.instruction_sets import InstructionSet
from circletool.backends.native.instructions import (
    ELEMENTS,
    Element,
    Instruction,
    PackWeights,
    PadInput,
    Product,
    ProductKind,
    packed_size,
)
from circletool.backends.native.memory import LARGEST_BUFFER, Address, constant, grid_offsets, scratch
from circletool.backends.native.patches import Source
from circletool.backends.native.weights import pack
from circletool.ir import Array, DType, TensorType
from circletool.limits import limits
from circletool.primitives import Clamp, Filter, FullyConnected, MatMul, Requantization

_MOST_MATRICES = 256
_FEWEST_ROWS, _MOST_PACKED_FOR_FEW_ROWS = 8, 2**15
"""With fewer rows, packing a large right operand takes longer than NumPy's whole product."""


def as_fully_connected(product: MatMul, b: Array) -> FullyConnected:
    matrix = b.reshape(b.shape[-2:])
    matrix = matrix if product.transpose_b else matrix.T
    weights = Filter(product.b.dtype, matrix.shape, lambda: matrix, np.array(product.zero_points[1:]))
    return FullyConnected(product.a, product.result, weights, product.zero_points[0], product.output_stage)


def matmul(product: MatMul, a: Address, b: Address, y: Address, target: InstructionSet) -> Iterator[Instruction]:
    *batch, rows, columns = product.result.shape
    depth, stage, dtype = product.depth, product.output_stage, product.a.dtype
    require(dtype is product.b.dtype is product.result.dtype and dtype is not DType.INT16)
    require(prod(batch) <= _MOST_MATRICES and 4 * product.a.size <= LARGEST_BUFFER)
    require(rows >= _FEWEST_ROWS or product.b.size <= _MOST_PACKED_FOR_FEW_ROWS)
    limits.check_terms(product.result.size, depth)
    element, is_float = ELEMENTS[dtype], dtype.is_float
    size, tap_count = (4, depth) if is_float else (target.padded_size, -(-depth // target.dot_depth))
    kind = ProductKind.FLOAT_MATRIX if is_float else ProductKind.INTEGER_MATRIX
    tables = grid_offsets((rows, depth * size)), grid_offsets((tap_count, 4))
    weights, bias = scratch(packed_size(target, element, columns, depth)), scratch(4 * columns)
    multiply = Product(a, *tables, weights, bias, None, y, None, kind, rows, tap_count, columns, columns * element.size)
    strides = (depth * element.size, element.size) if product.transpose_b else (element.size, columns * element.size)
    packing, correction = PackWeights(b, weights, bias, element, columns, depth, *strides, 0, 0), None
    if isinstance(stage, Clamp):
        multiply = multiply._replace(bias=constant(np.zeros(columns, np.float32)), low=stage.low, high=stage.high)
    else:
        require(isinstance(stage, Requantization))
        assert isinstance(stage, Requantization)
        table = output_stages.multipliers(stage.rescale, columns)
        require(output_stages.can_estimate(stage, table, depth * 255 * 255))
        source = Source(a, element, product.zero_points[0])
        b_zero = product.zero_points[1] - 128 * (element is Element.UINT8)
        a, a_zero = scratch(product.a.size * size), source.padded_zero_point(target)
        yield PadInput(source.address, a, element, 1, source.zero_point, 1, 0, 0, 0, 1, 0, 0, product.a.size, 0)
        packing = packing._replace(bias_base=depth * a_zero * b_zero, zero_point=a_zero)
        if b_zero:
            zeros = pack(target, np.full((1, 1, depth), b_zero, np.int8)).weights
            correction = multiply._replace(
                weights=zeros, bias=constant(0, np.int32), output=scratch(4 * rows), channels=1, output_stride=4
            )
        multiply = multiply._replace(
            row_corrections=correction and correction.output,
            estimates=output_stages.estimates(stage, table, target),
            requantization=output_stages.exact(stage, table),
        )
    for index, (left, right) in enumerate(zip(_matrices(product.a, batch), _matrices(product.b, batch), strict=True)):
        yield packing._replace(input=b + right * depth * columns * element.size)
        if correction:
            yield correction._replace(input=a + left * rows * depth * size)
        yield multiply._replace(input=a + left * rows * depth * size, output=y + index * rows * columns * element.size)


def _matrices(operand: TensorType, batch: list[int]) -> list[int]:
    """For each matrix of the result, the index of the operand's."""
    own = operand.shape[:-2]
    indices: list[int] = np.broadcast_to(np.arange(prod(own)).reshape(own), batch).reshape(-1).tolist()
    return indices

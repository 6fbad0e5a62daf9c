"""Gathering and scattering rows."""

import numpy as np

from circletool.backends.numpy.unpredictable import refuse, require_within
from circletool.ir import Array, DType
from circletool.ops import TOSA, Op, Operand, Prepared
from circletool.ops.tosa.rules import BOOL, FP8, NUMBERS, like, require_dtype, result


@TOSA.operator("GATHER", (*NUMBERS, *FP8, *BOOL), literals={"indices": DType.INT32})
def gather(op: Op, values: Operand, indices: Operand) -> Prepared:
    """result[n, w] = values[n, indices[n, w]], for values [N, K, C] and indices [N, W]."""
    picked = _rows_shape(op, values, indices)

    def run(data: Array, rows: Array) -> Array:
        return data.reshape(-1, picked[-1]).take(_flat_rows(data, rows), axis=0)

    return Prepared(result(op, values.dtype, picked), run)


@TOSA.operator("SCATTER", (*NUMBERS, *FP8, *BOOL), literals={"indices": DType.INT32})
def scatter(op: Op, values: Operand, indices: Operand, updates: Operand) -> Prepared:
    """A copy of values [N, K, C] with result[n, indices[n, w]] = updates[n, w]; no row may be set twice."""
    op.require_same_dtype(values, updates)
    op.require_shape(updates, _rows_shape(op, values, indices))

    def run(data: Array, rows: Array, new: Array) -> Array:
        positions = _flat_rows(data, rows)
        repeated = np.ones(rows.shape, bool)
        repeated.flat[np.unique(positions, return_index=True)[1]] = False
        refuse(repeated, "indices", rows, "a row that an earlier index sets too")
        copy = np.array(data, order="C")
        copy.reshape(-1, data.shape[-1])[positions] = new
        return copy

    return Prepared(like(op, values), run)


def _rows_shape(op: Op, values: Operand, indices: Operand) -> tuple[int, int, int]:
    require_dtype(op, "indices", indices.dtype, (DType.INT32,))
    op.require_rank(values, 3)
    op.require_rank(indices, 2)
    op.require(indices.shape[0] == values.shape[0], f"values {values} and indices {indices} differ in batch size")
    return values.shape[0], indices.shape[1], values.shape[2]


def _flat_rows(data: Array, rows: Array) -> Array:
    batch, count, _ = data.shape
    require_within("indices", rows, 0, count - 1)
    return np.asarray(rows + np.arange(batch)[:, None] * count)

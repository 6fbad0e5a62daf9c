"""Operators that look rows up in a table."""

from collections.abc import Callable
from math import prod
from typing import Literal

import numpy as np

from circletool.errors import InputError
from circletool.ir import Array, DType, QuantizationDetails, TensorType
from circletool.ops import CIRCLE, Ints, Lazy, Op, Operand, Prepared
from circletool.ops.circle.common.data_movement import check_indices, flat_positions, moved, sizes, zero
from circletool.ops.circle.common.types import ANY, FLOATS, INDICES
from circletool.ops.circle.quantization import block_shape
from circletool.ops.context import TypeMismatchError

_PACKED = (DType.INT4, DType.INT2)
_HYBRID = (DType.INT8, DType.UINT8, *_PACKED)


@CIRCLE.operator(
    "EMBEDDING_LOOKUP", (*ANY, DType.INT2), main="table", keeps_type=False, scales="same", literals={"ids": DType.INT32}
)
def embedding_lookup(op: Op, ids: Operand, table: Operand) -> Prepared:
    """Pick rows of a table; a quantized table gives real values if the result's dtype is a float."""
    op.require_dtype(ids, *INDICES)
    op.require_rank(ids, 1)
    op.require(table.rank >= 2, f"table must have at least 2 axes, got {table}")
    quantization = table.quantization
    needs_scales = quantization and (quantization.per_channel or table.dtype in _PACKED)
    dtype = op.output_dtype(DType.FLOAT32 if needs_scales else table.dtype)
    shape = (ids.size, *table.shape[1:])

    def pick(picks: Array, rows: Array) -> Array:
        check_indices("ids", picks, len(rows))
        return rows.take(picks, 0)

    if dtype is table.dtype:
        return Prepared(moved(op, table, shape), pick, batchable=table.is_constant)
    op.require_type(dtype in FLOATS and table.dtype in _HYBRID, f"the result is {dtype}, but table is {table}")
    details = quantization and quantization.details
    read_scales = _block_scales(op, table, details) if details else _row_scales(op, table)

    def make() -> Callable[[Array, Array], Array]:
        scales = read_scales().astype(np.float32)
        blocks = scales.shape[1]

        def run(picks: Array, rows: Array) -> Array:
            # Old converters store symmetric int8 weights under the type uint8.
            quantized = pick(picks, rows).view(np.int8).reshape(picks.size, blocks, prod(shape[1:]) // max(blocks, 1))
            real: Array = quantized * scales[picks, :, None]
            return real.astype(dtype.numpy, copy=False).reshape(picks.size, *shape[1:])

        return run

    return Prepared(TensorType(dtype, shape), Lazy(make), batchable=table.is_constant)


def _row_scales(op: Op, table: Operand) -> Callable[[], Array]:
    scales, _ = op.channel_quantization(table, 0)
    op.support(
        table.quantization and not table.quantization.zero_points.any(), "a table with a zero point other than 0"
    )
    return lambda: scales[:, None]


def _block_scales(op: Op, table: Operand, details: QuantizationDetails) -> Callable[[], Array]:
    op.support(details.kind == "BlockwiseQuantization" and table.rank == 2, f"{details.kind} on the table {table}")
    scales, (height, width) = details.fields.get("scales"), block_shape(op, table, details)
    shape = (table.shape[0] // height, table.shape[1] // width)
    if scales is None or not scales.is_constant or not scales.dtype.is_float or scales.type.size != prod(shape):
        raise TypeMismatchError(f"the table {table} needs a constant with {prod(shape)} scales, one for each block")
    return lambda: np.reshape(scales.values(), shape).repeat(height, 0)


@CIRCLE.operator(
    "EMBEDDING_LOOKUP_SPARSE", [DType.FLOAT32], main="table", literals={"ids": DType.INT32, "indices": DType.INT32}
)
def embedding_lookup_sparse(
    op: Op,
    ids: Operand,
    indices: Operand,
    dense_shape: Ints,
    weights: Operand,
    table: Operand,
    *,
    combiner: Literal["SUM", "MEAN", "SQRTN"] = "SUM",
) -> Prepared:
    """Weigh the rows `ids` of a table, and combine those whose `indices` differ only in the last coordinate."""
    op.require_dtype(ids, *INDICES)
    op.require_dtype(indices, *INDICES)
    op.require_same_dtype(table, weights)
    op.require_rank(ids, 1)
    op.require_shape(weights, ids.shape)
    op.require_shape(indices, (ids.size, dense_shape.size))
    op.require(table.rank >= 2 and dense_shape.size, f"table {table} needs 2 axes, and dense_shape {dense_shape} one")
    groups, row = sizes(op, dense_shape)[:-1], table.shape[1:]

    def run(picks: Array, coordinates: Array, factors: Array, rows: Array) -> Array:
        check_indices("ids", picks, len(rows))
        group = flat_positions("indices", coordinates[:, :-1], groups)
        sums, totals = np.zeros((prod(groups), prod(row)), np.float32), np.zeros(prod(groups), np.float32)
        np.add.at(sums, group, rows[picks].reshape(picks.size, prod(row)) * factors[:, None])
        if combiner != "SUM":
            np.add.at(totals, group, factors if combiner == "MEAN" else factors * factors)
            used = np.unique(group)
            sums[used] /= (totals if combiner == "MEAN" else np.sqrt(totals))[used, None]
        return sums.reshape(*groups, *row)

    return Prepared(TensorType(DType.FLOAT32, (*groups, *row)), run)


@CIRCLE.operator(
    "HASHTABLE_LOOKUP",
    ANY,
    main="values",
    results="several",
    scales={DType.INT16: "same"},
    literals={"ids": DType.INT32, "keys": DType.INT32},
)
def hashtable_lookup(op: Op, ids: Operand, keys: Operand, values: Operand) -> Prepared:
    """For each id, the row of `values` with that key, or zeros; and whether there was one. Keys must be sorted."""
    op.require_dtype(ids, *INDICES)
    op.require_same_dtype(ids, keys)
    op.require_rank(ids, 1)
    op.require(values.rank, f"values must not be a scalar, got {values}")
    op.require_shape(keys, values.shape[:1])
    result = moved(op, values, (ids.size, *values.shape[1:]))

    def run(wanted: Array, known: Array, rows: Array) -> tuple[Array, Array]:
        if (wrong := np.flatnonzero(known[1:] <= known[:-1]) + 1).size:
            raise InputError(f"keys[{wrong[0]}] is {known[wrong[0]]}, but the keys must rise")
        places = np.searchsorted(known, wanted)
        hits = np.searchsorted(known, wanted, "right") > places
        found = np.full(result.shape, zero(values.dtype), rows.dtype)
        found[hits] = rows[places[hits]]
        return found, hits.astype(np.uint8)

    return Prepared([result, TensorType(DType.UINT8, ids.shape)], run)

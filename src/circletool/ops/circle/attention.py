"""circle's operators for decoding with a transformer."""

from typing import Literal

import numpy as np

from circletool.errors import InputError
from circletool.ir import Array, DType
from circletool.ops import CIRCLE, Op, Operand, Prepared, State
from circletool.ops.circle.common.data_movement import require_one_element

_CACHE_BLOCK = 32
"""onert reads its caches in blocks of this many rows, as far as the position after the current one."""


@CIRCLE.operator("ROPE", [DType.FLOAT32])
def rope(
    op: Op, x: Operand, sin: Operand, cos: Operand, *, mode: Literal["GPT_NEOX", "GPT_J"] = "GPT_NEOX"
) -> Prepared:
    """Rotate the two halves of the last axis into each other, by the angles of the tables' first row."""
    op.support(mode == "GPT_NEOX", f"the mode {mode}, which no runtime computes,")
    op.require_same_dtype(x, sin, cos)
    op.require_rank(x, 4)
    depth = x.shape[-1]
    op.require(depth % 2 == 0, f"the last axis of x must have an even size, got {x}")
    for table in (sin, cos):
        op.require_rank(table, 4)
        op.require(table.shape[-1] == depth <= table.size, f"{table.name} must have rows of {depth}, got {table}")
    if max(sin.size, cos.size) > depth:
        op.notes.append("its tables have several rows, but ONE's runtimes use the first for every position")

    def run(data: Array, sines: Array, cosines: Array) -> Array:
        return _rotated(data, sines.ravel()[:depth], cosines.ravel()[:depth])

    return Prepared(x.type, run)


@CIRCLE.operator("ATTENTION", [DType.FLOAT32], literals={"position": DType.INT32})
def attention(
    op: Op,
    x: Operand,
    query_weights: Operand,
    key_weights: Operand,
    value_weights: Operand,
    output_weights: Operand,
    cos: Operand,
    sin: Operand,
    mask: Operand,
    key_cache: State,
    value_cache: State,
    position: Operand,
) -> Prepared:
    """One time step of Llama's attention, which writes its key and its value into the caches at `position`."""
    weights = (query_weights, key_weights, value_weights, output_weights)
    for matrix in weights:
        op.support(matrix.dtype is DType.FLOAT32, f"{matrix.name} of type {matrix.dtype}")
    op.require_same_dtype(x, cos, sin, mask, key_cache, value_cache)
    op.require_dtype(position, DType.INT64, DType.INT32)
    op.require_rank(x, 3)
    op.require_rank(key_cache, 4)
    width, (_, length, heads, depth) = x.shape[2], key_cache.shape
    op.support(x.shape[:2] == (1, 1), f"more than one token at a time, as in {x},")
    op.require(heads and depth and depth % 2 == 0, f"key_cache must have heads of an even size, got {key_cache}")
    op.support(heads * depth >= width, "attention with fewer heads for keys than for queries")
    op.require(heads * depth == width, f"the heads of key_cache {key_cache} do not add up to the width of x {x}")
    for operands, shape in (
        (weights, (width, width)),
        ((cos, sin), (1, 1, depth)),
        ((mask,), (1, 1, 1, length)),
        ((key_cache, value_cache), (1, length, heads, depth)),
    ):
        for operand in operands:
            op.require_shape(operand, shape)
    require_one_element(op, position)

    def run(data: Array, *arrays: Array) -> Array:
        *projections, joining, cosines, sines, masks, keys, values, where = arrays
        if not 0 <= (at := where.item()) < length:
            raise InputError(f"position {at} is outside a cache of {length} rows")
        query, key, value = ((matrix @ data[0, 0]).reshape(heads, depth) for matrix in projections)
        keys[0, at], values[0, at] = _rotated(key, sines[0], cosines[0]), value
        rows = _CACHE_BLOCK * -(-(at + 2) // _CACHE_BLOCK)
        scores = keys[0, :rows].transpose(1, 0, 2) @ _rotated(query, sines[0], cosines[0])[:, :, None]
        scores = scores[:, :, 0] / np.sqrt(np.float32(depth)) + masks[0, 0, :, :rows]
        shares = np.exp(scores - scores.max(axis=1, keepdims=True))
        shares /= shares.sum(axis=1, keepdims=True)
        attended = shares[:, None, :] @ values[0, :rows].transpose(1, 0, 2)
        return np.reshape(joining @ attended.reshape(width), x.shape)

    return Prepared(x.type, run, pure=False)


def _rotated(data: Array, sines: Array, cosines: Array) -> Array:
    first, second = np.split(data, 2, axis=-1)
    return np.asarray(data * cosines + np.concatenate([-second, first], axis=-1) * sines)
